"""What a roll waits for: pods that are created, find a node and become available."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from contextlib import suppress
from typing import TypeVar

from nodeplan.cluster.backend.errors import BackendError, Unavailable
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.health.events import read_failed_create
from nodeplan.cluster.kind import read_kind
from nodeplan.cluster.pods import POD_KIND, Pod, WorkloadKey, list_pods
from nodeplan.cluster.state import ClusterState, read_state
from nodeplan.errors import NodeplanError
from nodeplan.kube.resources import CONFIG_MAPS, DEPLOYMENTS, NODE_POOLS, REPLICA_SETS, STATEFUL_SETS
from nodeplan.operations.roll.record import Record
from nodeplan.scheduling.findings.model import EXPENDABLE_BELOW, FindingCause
from nodeplan.scheduling.simulator.room import Scaling
from nodeplan.scheduling.simulator.scenario import Scenario
from nodeplan.tasks import Pace, concurrently
from nodeplan.text import listed

_Result = TypeVar("_Result")
_MOST_SEPARATE_LISTS = 4
_MOST_CAUSES = 3
_SCALED = (DEPLOYMENTS, STATEFUL_SETS, REPLICA_SETS)
_SCALED_KINDS = {"ReplicationController", *(kind.kind for kind in _SCALED)}
_SECONDS_TO_CREATE = 30


class NotYet(Exception):
    """Its text is what is still missing."""


class TimedOut(NodeplanError):
    title = "Timed out"


class PodsPending(NodeplanError):
    title = "Pods are Pending"


class NotReplaced(NodeplanError):
    title = "Pods were not replaced"


async def until(
    check: Callable[[], Awaitable[_Result]],
    seconds: float,
    on_wait: Callable[[str], None] = lambda what: None,
) -> _Result:
    """Repeats a check while it raises NotYet, or while the server is away, as in a reboot."""
    pace, said, last = Pace(), "", "the server to answer"
    try:
        async with asyncio.timeout(seconds or None):
            while True:
                try:
                    return await check()
                except NotYet as missing:
                    last = str(missing)
                except Unavailable as error:
                    last = f"the server to answer ({error})"
                if last != said and pace.idle > 1:
                    on_wait(said := last)
                await pace.rest()
    except TimeoutError:
        raise TimedOut(f"--ready-timeout, {seconds:g} s, ran out while waiting for {last}.") from None


def count_pending(pods: Iterable[Pod]) -> dict[str, int]:
    return dict(Counter(str(pod.workload) for pod in pods if _wants_a_node(pod)))


def _wants_a_node(pod: Pod) -> bool:
    return pod.is_unscheduled and not pod.needs.gated and pod.needs.priority >= EXPENDABLE_BELOW


async def require_no_new_pending(
    backend: Backend, record: Record, on_wait: Callable[[str], None], pinned: set[str]
) -> None:
    """Waits for the pods that lack a node now, and for no later ones: a busy cluster always has some.

    `pinned` gathers the UIDs of those that only wait for their own node or zone, which are let be.
    """

    async def new_pending() -> list[Pod]:
        pods = (await read_kind(backend, POD_KIND, "spec.nodeName=")).values()
        counts = count_pending(pods)
        return [
            pod
            for pod in pods
            if _wants_a_node(pod)
            and pod.uid not in pinned
            and counts[str(pod.workload)] > record.pending.get(str(pod.workload), 0)
        ]

    pods = await until(new_pending, record.settings.ready_timeout, on_wait)
    uids, examined, pace = {pod.uid for pod in pods}, set[str](), Pace()

    async def placed() -> None:
        pods[:] = [pod for pod in await new_pending() if pod.uid in uids]
        if refused := {pod.uid for pod in pods if pod.waiting or pace.idle > 1} - examined:
            pinned.update(await asyncio.to_thread(_pinned, await read_state(backend), refused))
            examined.update(refused)
            pods[:] = [pod for pod in pods if pod.uid not in pinned]
        if pods:
            raise NotYet(f"a node for {listed([pod.full_name for pod in pods], 3)}")

    settings, started, had_room = record.settings, time.monotonic(), False
    while pods:
        with suppress(TimedOut):
            await until(placed, settings.pending_timeout, on_wait)
            return
        waited, limit = time.monotonic() - started, "--pending-timeout"
        answers = await _autoscaling(backend, {pod.workload for pod in pods})
        hopeless = [each for each in answers or () if not (each.should_add or each.coming)]
        # With no answer, a new node has room for them by now, and the scheduler gets one more turn.
        is_coming = answers is not None and not hopeless and bool(answers or not had_room)
        had_room = not answers
        if is_coming and 0 < settings.ready_timeout <= waited:
            is_coming, limit = False, "--ready-timeout"
        if not is_coming:
            said = "".join(f" {each.message}." for each in (hopeless or answers or ())[:1])
            raise PodsPending(
                f"New pods have been Pending for {waited:.0f} s ({limit}): "
                f"{listed([pod.full_name for pod in pods])}.{said} `nodeplan why` says what they lack."
            )
        on_wait(f"the autoscaler to add a node for {listed([pod.full_name for pod in pods], 3)}")


async def _autoscaling(backend: Backend, workloads: Collection[WorkloadKey]) -> list[Scaling] | None:
    """The answers for those of the workloads that lack room. None if no autoscaler's groups can be read."""
    groups = await read_state(backend, {}, (NODE_POOLS, CONFIG_MAPS))
    if not groups.node_groups:
        return None
    # Here, so that `roll --status` does not pay for numpy.
    from nodeplan.scheduling.capacity.autoscaling import Autoscaling
    from nodeplan.scheduling.simulator.simulation import Simulation

    state = await read_state(backend)
    answers = await asyncio.to_thread(lambda: Autoscaling(Simulation.of(state)).of_pending())
    return [answer for key, answer in answers.items() if key in workloads]


def _pinned(state: ClusterState, uids: Collection[str]) -> list[str]:
    """The UIDs of those Pending pods that are tied to a node which is out of service."""
    # Here, so that `roll --status` does not pay for numpy.
    from nodeplan.scheduling.findings.unplaced import why_unplaced
    from nodeplan.scheduling.simulator.simulation import Simulation

    closed = [name for name, node in state.nodes.items() if node.spec.unschedulable]
    view = Simulation.of(state).run(Scenario.draining(closed, state.pods, ())).displacement.view
    to_place = {pod.uid: view.to_place(pod, is_new=False) for pod in state.pods_on("") if pod.uid in uids}
    return [
        uid
        for uid, pod in to_place.items()
        if not pod.failures and why_unplaced(pod, view.occupancy).cause is FindingCause.PINNED
    ]


async def require_replacements(backend: Backend, record: Record, on_wait: Callable[[str], None]) -> None:
    """Waits until each evicted pod has a replacement. A pod that was never created is not Pending either."""
    wanted, pace = _by_workload(record.pod_counts), Pace()
    short: list[WorkloadKey] = []

    async def exist() -> None:
        pods = [pod for pod in await _pods_of(backend, wanted) if not pod.finished]
        counts = Counter(pod.workload for pod in pods if not pod.terminating)
        # A StatefulSet may create no pod until the one before it is ready, or has gone.
        in_turn = {
            pod.workload
            for pod in pods
            if pod.controller_kind == "StatefulSet" and (pod.terminating or not pod.ready)
        }
        if any(counts[name] < count for name, count in wanted.items()) and pace.idle > 0.5:
            wanted.update(await _asked_for(backend, wanted))
        short[:] = [name for name, count in wanted.items() if counts[name] < count and name not in in_turn]
        if short:
            raise NotYet(f"new pods of {listed(list(map(str, short)), 3)} to be created")

    async def check() -> bool:
        with suppress(NotYet):
            await exist()
        return bool(short)

    # A server that is away is a matter for --ready-timeout.
    is_short = await until(check, record.settings.ready_timeout, on_wait)
    if not is_short:
        return
    try:
        await until(exist, seconds := record.settings.pending_timeout, on_wait)
    except TimedOut:
        raise NotReplaced(
            f"{listed(list(map(str, short)))} did not replace the evicted pods within {seconds:g} s "
            f"(--pending-timeout), so the command was not run.{await _failed_creates(backend, short)}"
        ) from None


async def _failed_creates(backend: Backend, workloads: Collection[WorkloadKey]) -> str:
    """What the controllers say of the pods that they cannot create, as sentences to append."""
    known, said = (await read_state(backend, {}, _SCALED)).workloads, ""
    for workload in [known[name] for name in workloads if name in known][:_MOST_CAUSES]:
        cause = workload.failed_create
        if workload.kind == "StatefulSet":
            try:
                cause = await read_failed_create(backend, workload.kind, workload.namespace, workload.name)
            except BackendError as error:
                said += f" The events of {workload} would say why, but cannot be read: {error}"
        said += f" {workload} has FailedCreate: {cause}" if cause else ""
    return said


async def wait_for_workloads(
    backend: Backend, record: Record, on_wait: Callable[[str], None], warn: Callable[[str], None]
) -> None:
    """Waits until each displaced workload has as many available pods as before, or as it now asks for."""
    wanted, min_ready, pace = _by_workload(record.displaced), _by_workload(record.min_ready), Pace()
    operated = set(map(WorkloadKey.stored_as, record.operated))
    scaled = {name for name in wanted if name.kind in _SCALED_KINDS} - operated
    # Nobody knows whether these owners replace a pod at all.
    unsure, pinned, settings = wanted.keys() - scaled - operated, set[str](), record.settings
    patience = min(
        filter(None, (settings.pending_timeout, settings.ready_timeout / 2)), default=_SECONDS_TO_CREATE
    )
    give_up = time.monotonic() + patience

    async def ready_again() -> None:
        pods = await _pods_of(backend, wanted)
        ready = Counter(pod.workload for pod in pods if pod.is_available(min_ready.get(pod.workload, 0)))
        await require_no_new_pending(backend, record, on_wait, pinned)
        if any(ready[name] < wanted[name] for name in scaled) and pace.idle > 2:
            wanted.update(await _asked_for(backend, {name: wanted[name] for name in scaled}))
            pace.moved()
        coming = {pod.workload for pod in pods if not (pod.ready or pod.finished)}
        for name in sorted(unsure - coming) if time.monotonic() > give_up else ():
            if ready[name] < wanted[name]:
                wanted[name] = 0
                warn(f"{name} made no new pod within {patience:g} s, so the roll goes on without one.")
        if short := [
            f"{name} ({ready[name]} of {count}{' past minReadySeconds' if name in min_ready else ''})"
            for name, count in wanted.items()
            if ready[name] < count
        ]:
            raise NotYet(f"ready pods of {listed(short, 3)}")

    try:
        await until(ready_again, settings.ready_timeout, on_wait)
    except TimedOut:
        # So that --resume does not wait for them again.
        for name in unsure:
            del record.displaced[str(name)]
        raise


def _by_workload(stored: Mapping[str, int]) -> dict[WorkloadKey, int]:
    return {WorkloadKey.stored_as(text): number for text, number in stored.items()}


async def _pods_of(backend: Backend, workloads: Collection[WorkloadKey]) -> list[Pod]:
    namespaces = {workload.namespace for workload in workloads}
    if len(namespaces) > _MOST_SEPARATE_LISTS:
        return await list_pods(backend)
    lists = await concurrently(
        lambda namespace: read_kind(backend, POD_KIND, f"metadata.namespace={namespace}"),
        namespaces,
        _MOST_SEPARATE_LISTS,
    )
    return [pod for pods in lists for pod in pods.values()]


async def _asked_for(backend: Backend, wanted: Mapping[WorkloadKey, int]) -> dict[WorkloadKey, int]:
    """A workload may have been scaled down or deleted since."""
    state = await read_state(backend, {}, _SCALED)
    kinds = {kind.kind for kind in _SCALED if state.has(kind)}
    return {
        name: min(count, state.workloads[name].replicas if name in state.workloads else 0)
        for name, count in wanted.items()
        if name.kind in kinds
    }
