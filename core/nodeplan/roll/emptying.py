"""The first half of a wave: cordon its nodes, drain them side by side, and make sure that they are empty."""

from collections.abc import Sequence

from msgspec.structs import replace

from nodeplan.cluster.nodes import read_node
from nodeplan.errors import NodeplanError
from nodeplan.kube.node import Node
from nodeplan.maintenance.drain import DrainRefused, why_skipped
from nodeplan.maintenance.eviction import DrainState
from nodeplan.maintenance.evictor import pods_on
from nodeplan.maintenance.preview import Previewer
from nodeplan.plan.checks import NoRoom
from nodeplan.plan.inputs import Snapshot, read_snapshot
from nodeplan.plan.maintenance import build_drain_from, read_previewer
from nodeplan.plan.model import Plan
from nodeplan.plan.results import ApplyResult
from nodeplan.roll.context import Context
from nodeplan.roll.events import NodeFailed
from nodeplan.roll.record import NodeRecord, Step
from nodeplan.roll.settings import Wait
from nodeplan.roll.waiting import require_no_new_pending, uid_digest, until
from nodeplan.roll.waves import lacking_room
from nodeplan.scheduling.room import Verdict
from nodeplan.tasks import concurrently
from nodeplan.text import listed

_MOST_DRAINS = 3
"""A pod can arrive between the plan and the cordon, or come back."""
_READS_AT_ONCE = 16


class NotEmpty(NodeplanError):
    title = "Not drained"


async def look(context: Context) -> tuple[Snapshot, Previewer]:
    async def read() -> tuple[Snapshot, Previewer]:
        snapshot = await read_snapshot(context.backend)
        return snapshot, await read_previewer(snapshot, context.record.settings.drain)

    return await until(read, context.record.settings.ready_timeout, context.on_wait)


async def build_wave(names: Sequence[str], snapshot: Snapshot, previewer: Previewer) -> Plan:
    plan = await build_drain_from(names, snapshot, previewer)
    assert plan.drain, "it is a drain"
    cordons = tuple(replace(step, keeps_note=True) for step in plan.cordons)
    return replace(plan, cordons=cordons, drain=replace(plan.drain, side_by_side=True))


async def empty(
    context: Context, nodes: Sequence[NodeRecord], plan: Plan, previewer: Previewer
) -> dict[str, Node]:
    """Returns only with every node recorded as running, and then seen cordoned and empty."""
    names, record = [node.name for node in nodes], context.record
    # A pod that is tied to its node gets a place only when that opens again.
    is_resumed = any(node.step is not Step.WAITING for node in nodes)
    may_stay_pending = is_resumed and Verdict.NO_ROOM in record.settings.accept_room
    for attempt in range(_MOST_DRAINS):
        if attempt:
            snapshot, previewer = await look(context)
            plan = await build_wave(names, snapshot, previewer)
        may_stay_pending = may_stay_pending or plan.impact.verdict is Verdict.NO_ROOM
        result = await _drain(context, nodes, plan, previewer)
        assert result.drain, "it is a drain"
        faults = {it.node: f"{it.pod}: {it.message}" for it in result.drain.remaining}
        if result.drain.stopped or any(it.state is not DrainState.LEFT for it in result.drain.remaining):
            _fail(context, nodes, faults | {it.subject: it.cause for it in result.failures})
            raise NotEmpty(result.summary)
        if faults:
            continue
        if not may_stay_pending:
            await require_no_new_pending(context.backend, record, context.on_wait)
        await _record_running(context, nodes)
        live, faults = await _verify(context, nodes)
        if not faults:
            return live
    _fail(context, nodes, faults)
    raise NotEmpty(f"{listed(sorted(faults))} did not stay cordoned and empty, in {_MOST_DRAINS} drains.")


async def _drain(
    context: Context, nodes: Sequence[NodeRecord], plan: Plan, previewer: Previewer
) -> ApplyResult:
    assert plan.drain, "it is a drain"
    record, live = context.record, previewer.state.nodes
    if replaced := [node.name for node in nodes if live[node.name].uid != node.uid]:
        raise NotEmpty(f"{listed(replaced)} was replaced by another node of its name during the drain.")
    if plan.drain.obstacles:
        raise DrainRefused(" ".join(plan.drain.obstacles))
    if not record.settings.accepts(plan.impact.room, 1):
        raise NoRoom(f"{listed(plan.drain.nodes)}: {lacking_room(plan.impact.room).reason}")
    evicted = plan.evicted
    for node in nodes:
        if node.step is Step.WAITING:
            node.was_cordoned = live[node.name].spec.unschedulable
            node.was_ready = live[node.name].readiness == "Ready"
        context.move(node, Step.DRAINING, "cordoning and draining")
        for pod in previewer.state.pods_on(node.name):
            # A Job's pod may just finish, and nothing replaces the others.
            if pod.uid in evicted and pod.controller_kind not in ("", "Job", "DaemonSet"):
                record.displaced.setdefault(pod.workload, previewer.replicas.ready[pod.workload])
    await context.save()
    return await context.execute(plan)


async def _record_running(context: Context, nodes: Sequence[NodeRecord]) -> None:
    record = context.record
    if context.wait is Wait.REPLACED and not record.known:
        record.known = [uid_digest(node) for node in (await read_snapshot(context.backend)).nodes.values()]
    for node, live in zip(nodes, await _read(context, nodes), strict=True):
        node.step, node.boot_id = Step.RUNNING, live.status.node_info.boot_id
    await context.save()


async def _verify(context: Context, nodes: Sequence[NodeRecord]) -> tuple[dict[str, Node], dict[str, str]]:
    """The nodes as they are, and by name what is wrong with any."""
    options = context.record.settings.drain
    pods = await pods_on(context.backend, [node.name for node in nodes])
    faults = {
        it.node: f"{it.full_name} is on it" for it in pods if not (it.finished or why_skipped(it, options))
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
        node.step = Step.DRAINING
        if cause := faults.get(node.name):
            node.failure = cause
            context.on_event(NodeFailed(node.name, cause))
