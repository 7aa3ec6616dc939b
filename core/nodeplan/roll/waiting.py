"""What a roll waits for: nodes that come back, and pods that find a node and become ready."""

import asyncio
import zlib
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from typing import TypeVar

from nodeplan.backend.errors import Unavailable
from nodeplan.backend.protocol import Backend
from nodeplan.cluster.pods import POD_KIND, Pod, list_pods
from nodeplan.cluster.reading import read_kind
from nodeplan.cluster.state import read_state
from nodeplan.errors import NodeplanError
from nodeplan.kube.node import Node
from nodeplan.kube.resources import DEPLOYMENTS, REPLICA_SETS, STATEFUL_SETS
from nodeplan.maintenance.pacing import Pace
from nodeplan.roll.limits import is_control_plane
from nodeplan.roll.record import NodeRecord, Record
from nodeplan.tasks import concurrently
from nodeplan.text import listed

_Result = TypeVar("_Result")
_MOST_SEPARATE_LISTS = 4
_SCALED = (DEPLOYMENTS, STATEFUL_SETS, REPLICA_SETS)


class NotYet(Exception):
    """Its text is what is still missing."""


class TimedOut(NodeplanError):
    title = "Timed out"


class PodsPending(NodeplanError):
    title = "Pods are Pending"


async def until(
    look: Callable[[], Awaitable[_Result]], seconds: float, on_wait: Callable[[str], None] = lambda what: None
) -> _Result:
    """Looks again while that raises NotYet, or the server is away, as it is while it reboots."""
    pace, said, last = Pace(), "", "the server to answer"
    try:
        async with asyncio.timeout(seconds or None):
            while True:
                try:
                    return await look()
                except NotYet as missing:
                    last = str(missing)
                except Unavailable as error:
                    last = f"the server to answer ({error})"
                if last != said and pace.idle > 1:
                    on_wait(said := last)
                await pace.rest()
    except TimeoutError:
        raise TimedOut(f"--ready-timeout, {seconds:g} s, ran out while waiting for {last}.") from None


def uid_digest(node: Node) -> str:
    return f"{zlib.crc32(node.uid.encode()):08x}"


def successor_of(
    old: NodeRecord, like: Node | None, nodes: Mapping[str, Node], record: Record
) -> Node | None:
    """A Ready node that has joined since the command began: of the same name, or else the most alike."""
    known, names = set(record.known), {node.name for node in record.in_progress}
    new = [node for node in nodes.values() if uid_digest(node) not in known]
    fitting = [node for node in new if node.name == old.name] or [
        node
        for node in new
        if node.name not in names and (like is None or is_control_plane(node) == is_control_plane(like))
    ]
    ready = [node for node in fitting if node.readiness == "Ready"]
    return max(
        ready, key=lambda it: len(it.labels.items() & like.labels.items()) if like else 0, default=None
    )


def count_pending(pods: Iterable[Pod]) -> dict[str, int]:
    return dict(Counter(pod.workload for pod in pods if _wants_a_node(pod)))


def _wants_a_node(pod: Pod) -> bool:
    return pod.is_unscheduled and not pod.needs.gated


async def require_no_new_pending(backend: Backend, record: Record, on_wait: Callable[[str], None]) -> None:
    """Waits for the pods that lack a node now, and for no later ones: a busy cluster always has some."""

    async def new_pending() -> list[Pod]:
        pods = (await read_kind(backend, POD_KIND, "spec.nodeName=")).values()
        counts = count_pending(pods)
        return [
            it
            for it in pods
            if _wants_a_node(it) and counts[it.workload] > record.pending.get(it.workload, 0)
        ]

    pods = await until(new_pending, record.settings.ready_timeout, on_wait)
    uids = {pod.uid for pod in pods}

    async def placed() -> None:
        pods[:] = [pod for pod in await new_pending() if pod.uid in uids]
        if pods:
            raise NotYet(f"a node for {listed([pod.full_name for pod in pods], 3)}")

    try:
        if pods:
            await until(placed, record.settings.pending_timeout, on_wait)
    except TimedOut:
        raise PodsPending(
            f"New pods have been Pending for {record.settings.pending_timeout:g} s (--pending-timeout): "
            f"{listed([pod.full_name for pod in pods])}. `nodeplan why` says what they lack."
        ) from None


async def wait_for_workloads(backend: Backend, record: Record, on_wait: Callable[[str], None]) -> None:
    """Until each that was displaced has as many ready pods as before, or as many as it now asks for."""
    wanted, pace = dict(record.displaced), Pace()

    async def ready_again() -> None:
        ready = Counter(
            it.workload for it in await _pods_of(backend, wanted) if it.ready and not it.terminating
        )
        await require_no_new_pending(backend, record, on_wait)
        if any(ready[name] < count for name, count in wanted.items()) and pace.idle > 2:
            wanted.update(await _asked_for(backend, wanted))
            pace.moved()
        if short := [
            f"{name} ({ready[name]} of {count})" for name, count in wanted.items() if ready[name] < count
        ]:
            raise NotYet(f"ready pods of {listed(short, 3)}")

    await until(ready_again, record.settings.ready_timeout, on_wait)


async def _pods_of(backend: Backend, workloads: Collection[str]) -> list[Pod]:
    namespaces = {name.partition(" ")[2].partition("/")[0] for name in workloads}
    if len(namespaces) > _MOST_SEPARATE_LISTS:
        return await list_pods(backend)
    lists = await concurrently(
        lambda namespace: read_kind(backend, POD_KIND, f"metadata.namespace={namespace}"),
        namespaces,
        _MOST_SEPARATE_LISTS,
    )
    return [pod for pods in lists for pod in pods.values()]


async def _asked_for(backend: Backend, wanted: Mapping[str, int]) -> dict[str, int]:
    """A workload may have been scaled down or deleted since."""
    state = await read_state(backend, {}, _SCALED)
    kinds = {kind.kind for kind in _SCALED if state.has(kind)}
    return {
        name: min(count, state.workloads[name].replicas if name in state.workloads else 0)
        for name, count in wanted.items()
        if name.partition(" ")[0] in kinds and (backend.target.live or name in state.workloads)
    }
