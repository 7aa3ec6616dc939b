"""The first half of a wave: cordon its nodes, drain them side by side, and make sure that they are empty."""

import socket
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace as with_fields

from msgspec.structs import replace

from nodeplan.cluster.backend.errors import Forbidden
from nodeplan.cluster.backend.replies import decode
from nodeplan.cluster.health.conditions import faults as bad_conditions
from nodeplan.cluster.kind import read_kind
from nodeplan.cluster.nodes import read_node, read_nodes
from nodeplan.cluster.operators import Fate, has_built_in_owner, operator_of
from nodeplan.cluster.pods import Pod
from nodeplan.cluster.state import ClusterState
from nodeplan.cluster.storage import ATTACHMENT_KIND, CLAIM_KIND, VOLUME_KIND
from nodeplan.errors import NodeplanError
from nodeplan.kube.node import Field, Node, Wire
from nodeplan.kube.resources import CLAIMS, NODES, VOLUMES
from nodeplan.nodes.drain.evictor import DrainState, pods_on
from nodeplan.nodes.drain.preview import Previewer, why_skipped
from nodeplan.nodes.hold import hold_keys
from nodeplan.operations.roll.command import Command, open_log
from nodeplan.operations.roll.context import Context, NodeFailed
from nodeplan.operations.roll.limits import control_plane_nodes, why_unhealthy
from nodeplan.operations.roll.node_health import ready_node_pods
from nodeplan.operations.roll.preview import RollStopped, retired_by
from nodeplan.operations.roll.record import CommandRun, NodeRecord, Step
from nodeplan.operations.roll.settings import Wait
from nodeplan.operations.roll.shown import as_shown, plan_inventory
from nodeplan.operations.roll.successors import uid_digest, wanted_successor
from nodeplan.operations.roll.waiting import NotYet, require_no_new_pending, require_replacements, until
from nodeplan.plan.build.inputs import NodeListing, read_node_listing
from nodeplan.plan.build.maintenance import build_drain_from, read_previewer
from nodeplan.plan.model import Plan
from nodeplan.plan.results import ApplyResult
from nodeplan.scheduling.findings.model import EXPENDABLE_BELOW
from nodeplan.scheduling.simulator.room import Verdict
from nodeplan.tasks import concurrently
from nodeplan.text import listed

# Waiting until evicted pods' volumes have left a node. An earlier reboot can strand them there.


class _Attached(Wire, frozen=True):
    name: str = ""


class _Status(Wire, frozen=True):
    volumes_in_use: tuple[str, ...] = ()
    volumes_attached: tuple[_Attached, ...] = ()


class _NodeVolumes(Wire, frozen=True):
    status: _Status = _Status()


def note_leaving_volumes(
    context: Context, node: NodeRecord, state: ClusterState, evicted: Collection[str]
) -> None:
    """Records the volumes of the evicted pods, less those that a pod which stays also uses."""
    pods, claims, volumes = state.pods_on(node.name), state.of(CLAIM_KIND), state.of(VOLUME_KIND)
    leaving = _claims(pod for pod in pods if pod.uid in evicted)
    leaving -= _claims(pod for pod in pods if pod.uid not in evicted)
    for kind in (CLAIMS, VOLUMES):
        if leaving and kind in state.unread:
            context.warn_once(f"Volumes may still be attached when the command runs: {state.unread[kind]}")
    for name in (claims[key].volume for key in leaving if key in claims and claims[key].volume):
        volume = volumes.get(name)
        is_csi = volume and volume.driver
        node.volumes[name] = f"kubernetes.io/csi/{volume.driver}^{volume.handle}" if volume and is_csi else ""


def _claims(pods: Iterable[Pod]) -> set[str]:
    return {f"{pod.namespace}/{claim}" for pod in pods for claim in pod.claims}


async def wait_for_detach(context: Context, nodes: Sequence[NodeRecord]) -> None:
    """A node that is down cannot unmount anything, and nothing detaches in a mock cluster."""
    backend = context.backend
    waiting = [node for node in nodes if node.volumes and node.was_ready]
    if waiting and not backend.target.live:
        volumes = listed(sorted(name for node in waiting for name in node.volumes), 3)
        context.warn_once(f"On a cluster, the roll would wait for the volume {volumes} to detach.")
        return

    async def are_detached() -> None:
        try:
            attachments = set((await read_kind(backend, ATTACHMENT_KIND)).values())
        except Forbidden as error:
            attachments = set()
            context.warn_once(f"Only a node's own status tells whether its volumes are detached: {error}")
        for node in waiting:
            status = decode(await backend.get(NODES, node.name), _NodeVolumes).status
            reported = {*status.volumes_in_use, *(volume.name for volume in status.volumes_attached)}
            if attached := [
                name
                for name, in_status in sorted(node.volumes.items())
                if in_status in reported or (node.name, name) in attachments
            ]:
                raise NotYet(f"the volume {listed(attached, 3)} to detach from {node.name}")

    if waiting:
        await until(are_detached, context.record.settings.ready_timeout, context.on_wait)


_MOST_DRAINS = 3
"""A pod can arrive between the plan and the cordon, or come back."""
_READS_AT_ONCE = 16
_REPLACING = ("ReplicaSet", "StatefulSet")


class NotEmpty(NodeplanError):
    title = "Not drained"


async def read_cluster(context: Context) -> tuple[NodeListing, Previewer]:
    async def read() -> tuple[NodeListing, Previewer]:
        listing = await read_node_listing(context.backend)
        return listing, await read_previewer(listing, context.record.settings.drain, is_for_roll=True)

    return await until(read, context.record.settings.ready_timeout, context.on_wait)


async def build_wave(
    context: Context, names: Sequence[str], listing: NodeListing, previewer: Previewer
) -> Plan:
    # Better to stop for the inventory now than with the nodes drained and serviced.
    await plan_inventory(context, names, with_fields(listing, state=previewer.state))
    plan = await build_drain_from(names, listing, previewer)
    cordons = tuple(
        replace(step, keeps_note=True, holds=_holds(context, listing.nodes[step.name]))
        for step in plan.cordons
    )
    return replace(plan, cordons=cordons)


def _holds(context: Context, node: Node) -> tuple[str, ...]:
    """None for a machine that is to go, and none that the inventory has a say in."""
    if context.record.settings.wait is Wait.REPLACED:
        return ()
    resolved = context.inventory and context.inventory.resolve(node.name, node)
    declared = {*resolved.values[Field.ANNOTATION], *resolved.absent[Field.ANNOTATION]} if resolved else set()
    return tuple(key for key in hold_keys(node) if key not in declared)


async def drain_wave(
    context: Context, nodes: Sequence[NodeRecord], plan: Plan, previewer: Previewer
) -> dict[str, Node]:
    """Drains a wave. Returns only with every node recorded as running, and seen cordoned and empty."""
    names, record = [node.name for node in nodes], context.record
    # After an accepted shortage, pods get a place only when the node opens again.
    is_resumed = any(node.step is not Step.WAITING for node in nodes)
    may_stay_pending = is_resumed and Verdict.NO_ROOM in record.settings.accept_room
    for attempt in range(_MOST_DRAINS):
        if attempt:
            listing, previewer = await read_cluster(context)
            plan = await build_wave(context, names, listing, previewer)
        may_stay_pending = may_stay_pending or plan.impact.findings.shortage is Verdict.NO_ROOM
        result = await _drain(context, nodes, plan, previewer)
        assert result.drain, "it is a drain"
        faults = {event.node: f"{event.pod}: {event.message}" for event in result.drain.remaining}
        if result.drain.stopped or any(
            event.state is not DrainState.LEFT for event in result.drain.remaining
        ):
            _fail(context, nodes, faults | {failure.subject: failure.cause for failure in result.failures})
            raise NotEmpty(result.summary)
        if faults:
            continue
        await require_replacements(context.backend, record, context.on_wait)
        if not may_stay_pending:
            await require_no_new_pending(context.backend, record, context.on_wait, set())
        await wait_for_detach(context, nodes)
        await _wait_for_control_plane(context, nodes, previewer.state)
        await _record_running(context, nodes)
        live, faults = await _verify(context, nodes)
        if not faults:
            return live
    _fail(context, nodes, faults)
    raise NotEmpty(f"{listed(sorted(faults))} did not stay cordoned and empty, in {_MOST_DRAINS} drains.")


async def _drain(
    context: Context, nodes: Sequence[NodeRecord], plan: Plan, previewer: Previewer
) -> ApplyResult:
    record, live = context.record, previewer.state.nodes
    if replaced := [node.name for node in nodes if live[node.name].uid != node.uid]:
        raise NotEmpty(f"{listed(replaced)} was replaced by another node of its name during the drain.")
    if (decision := plan.decision(record.settings.consent)).objections:
        raise RollStopped(decision)
    plan = as_shown(context, plan)
    for node in nodes:
        node.command = None
        _note_before(context, node, plan, previewer)
        context.move(node, Step.DRAINING, "cordoning and draining")
    await context.save()
    return await context.execute(plan)


def _note_before(context: Context, node: NodeRecord, plan: Plan, previewer: Previewer) -> None:
    """Records what must be as it was before the roll goes on."""
    record, state, evicted = context.record, previewer.state, plan.evicted
    live, pods = state.nodes[node.name], state.pods_on(node.name)
    if node.step is Step.WAITING:
        node.was_cordoned, node.was_ready = live.spec.unschedulable, live.readiness == "Ready"
        node.faults, node.node_pods = tuple(bad_conditions(live)), {}
    # A command that runs again may have left a pod unready the first time, which is still waited for.
    node.node_pods |= ready_node_pods(pod for pod in pods if pod.uid not in evicted)
    if context.wait is Wait.REPLACED:
        node.pool = node.pool or wanted_successor(live, record, context.inventory)
    note_leaving_volumes(context, node, state, evicted)
    for pod in pods:
        if (workload := state.workloads.get(pod.workload)) and workload.min_ready_seconds:
            record.min_ready[str(pod.workload)] = workload.min_ready_seconds
        operator, name = operator_of(pod), str(pod.workload)
        # A Job's pod may just finish, and nothing is sure to replace the others.
        is_replaced = pod.controller_kind not in ("", "Job", "DaemonSet") and not (
            operator and operator.fate is Fate.LOST
        )
        if pod.uid in evicted and is_replaced and pod.needs.priority >= EXPENDABLE_BELOW:
            record.displaced.setdefault(name, state.replicas.ready[pod.workload])
            if has_built_in_owner(pod):
                if pod.controller_kind in _REPLACING:
                    record.pod_counts.setdefault(name, len(state.replicas.pods[pod.workload]))
            elif operator and operator.serves and name not in record.operated:
                record.operated.append(name)


async def _wait_for_control_plane(context: Context, nodes: Sequence[NodeRecord], state: ClusterState) -> None:
    """A drain takes long enough for another member to fail since the wave was planned."""
    members = control_plane_nodes(state, retired_by(context.record))
    others = sorted(members - {node.name for node in nodes})

    async def are_healthy() -> None:
        live, pods = await read_nodes(context.backend), await pods_on(context.backend, others)
        for name in filter(live.__contains__, others):
            if why := why_unhealthy(live[name], (pod for pod in pods if pod.node == name)):
                raise NotYet(f"the control plane: {why}")

    if others and any(node.name in members and state.nodes[node.name].readiness == "Ready" for node in nodes):
        await until(are_healthy, context.record.settings.ready_timeout, context.on_wait)


async def _record_running(context: Context, nodes: Sequence[NodeRecord]) -> None:
    record = context.record
    if context.wait is Wait.REPLACED and not record.known:
        record.known = [
            uid_digest(node) for node in (await read_node_listing(context.backend)).nodes.values()
        ]
    for node, live in zip(nodes, await _read(context, nodes), strict=True):
        node.step, node.boot_id = Step.RUNNING, live.status.node_info.boot_id
        if isinstance(context.service, Command):
            log = context.log_of(node.name).absolute()
            node.command = CommandRun(socket.gethostname(), str(log))
            # A resume can then tell that no command has it open. The command's start reports a failure.
            with suppress(OSError):
                open_log(log).close()
    await context.save()


async def _verify(context: Context, nodes: Sequence[NodeRecord]) -> tuple[dict[str, Node], dict[str, str]]:
    """The nodes as they are, and by name what is wrong with any."""
    options = context.record.settings.drain
    pods = await pods_on(context.backend, [node.name for node in nodes])
    faults = {
        pod.node: f"{pod.full_name} is on it"
        for pod in pods
        if not (pod.finished or why_skipped(pod, options))
    }
    found = await _read(context, nodes)
    for node, live in zip(nodes, found, strict=True):
        if live.uid != node.uid or not live.spec.unschedulable:
            faults[node.name] = "it was replaced" if live.uid != node.uid else "something has uncordoned it"
    return {node.name: node for node in found}, faults


async def _read(context: Context, nodes: Sequence[NodeRecord]) -> list[Node]:
    return await concurrently(lambda node: read_node(context.backend, node.name), nodes, _READS_AT_ONCE)


def _fail(context: Context, nodes: Sequence[NodeRecord], faults: dict[str, str]) -> None:
    for node in nodes:
        node.step, node.command = Step.DRAINING, None
        if cause := faults.get(node.name):
            node.failure = cause
            context.on_event(NodeFailed(node.name, cause))
