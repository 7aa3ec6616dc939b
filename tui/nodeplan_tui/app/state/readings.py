"""How the nodes are doing, kept current: their pods, usage, health and cordons."""

import asyncio
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from operator import add, sub

from nodeplan.cluster.backend.errors import BackendError, NotFound
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.health.conditions import is_under_pressure
from nodeplan.cluster.health.load import Amounts, Fullness, allocatable_of, read_usage
from nodeplan.cluster.live_state import LiveState
from nodeplan.cluster.pods import WorkloadKey
from nodeplan.inventory.diff.node_diff import NodeDiff
from nodeplan.kube.node import Node, NodeMetadata
from nodeplan.kube.resources import PODS
from nodeplan.nodes.cordon import Closure, closure_of
from nodeplan.nodes.report import read_closure

_USAGE_SECONDS = 15
"""How often metrics-server asks the kubelets, by default."""
_NO_AMOUNTS: tuple[int, ...] = (0,) * 5
"""A node's cpu and memory, what is requested of each, and 1 if that is not known."""


@dataclass
class Entry:
    """All that the app knows of one node at this moment."""

    diff: NodeDiff
    readings: "Readings"

    @property
    def node(self) -> Node:
        """An empty one for a node that is only declared."""
        return self.diff.live or Node(NodeMetadata(self.diff.name))

    @cached_property
    def fullness(self) -> Fullness:
        return self.readings.fullness(self.node)

    @property
    def is_overloaded(self) -> bool:
        return self.diff.name in self.readings.overloaded

    @property
    def closure(self) -> Closure | None:
        return self.readings.closure(self.node)


class Readings:
    def __init__(self, nodes: Mapping[str, Node], on_change: Callable[[], None]) -> None:
        self.live: LiveState | None = None
        """The one store of pods, and of all else that the scheduler looks at."""
        self.usage: dict[str, Amounts] = {}
        self.usage_error: BackendError | None = None
        """Stays None where there is no metrics API at all."""
        self.not_ready: set[str] = set()
        self.under_pressure: set[str] = set()
        self.overloaded: set[str] = set()
        self._nodes = nodes
        self._reloaded: set[str] = set()
        self._uncounted: set[str] = set()
        self._counted: dict[str, tuple[int, ...]] = {}
        self._totals = _NO_AMOUNTS
        self._on_change = on_change
        self._closures: dict[str, tuple[object, Closure | None]] = {}
        self._unexplained: set[str] = set()
        self._explained: set[str] = set()
        self._has_unexplained = asyncio.Event()
        self._tried = asyncio.Event()
        self._restart_wanted = asyncio.Event()
        self._announced: object = None
        self._usage_reads = 0

    @property
    def has_pods(self) -> bool:
        """A part of a list, or one that has stopped, would show nodes emptier than they are."""
        return self.live is not None and self.live.is_listed(PODS) and PODS not in self.live.unread

    @property
    def pods_error(self) -> str:
        return self.live.unread.get(PODS, "") if self.live else ""

    @property
    def is_listed(self) -> bool:
        return self._tried.is_set()

    async def listed(self) -> LiveState:
        """Once each kind has been listed, or has failed."""
        while self.live is None or not self._tried.is_set():
            await self._tried.wait()
        return self.live

    def fullness(self, node: Node) -> Fullness:
        load = self.live.load(node.name) if self.live and self.has_pods else None
        requested = load.requests if load and load.is_complete else None
        return Fullness(allocatable_of(node), requested, self.usage.get(node.name))

    @property
    def schedulable(self) -> Fullness:
        """The cpu and memory of all the nodes that take pods. A change costs work for its own node only."""
        if not self.has_pods:
            return Fullness({}, None)
        while self._uncounted:
            name = self._uncounted.pop()
            old, new = self._counted.pop(name, _NO_AMOUNTS), _NO_AMOUNTS
            if (node := self._nodes.get(name)) and node.is_schedulable:
                whole, taken, _ = self.fullness(node)
                amounts = (
                    each.get(resource, 0) for each in (whole, taken or {}) for resource in ("cpu", "memory")
                )
                new = self._counted[name] = (*amounts, taken is None)
            self._totals = tuple(map(sub, map(add, self._totals, new), old))
        cpu, memory, cpu_taken, memory_taken, unknown = self._totals
        return Fullness(
            {"cpu": cpu, "memory": memory}, None if unknown else {"cpu": cpu_taken, "memory": memory_taken}
        )

    def nodes_running(self, is_sought: Callable[[WorkloadKey], object]) -> set[str]:
        return self.live.nodes_running(is_sought) if self.live else set()

    def closure(self, node: Node) -> Closure | None:
        if not node.spec.unschedulable:
            return None
        known = self._closures.get(node.name)
        return known[1] if known and known[0] == _cordon_facts(node) else closure_of(node)

    def restart(self) -> None:
        """Lists everything again."""
        self._tried.clear()
        self._restart_wanted.set()

    def notice(self, touched: Collection[str]) -> None:
        reloaded = self.live.take_touched() if self.live else set()
        self._reloaded |= reloaded
        self._uncounted.update(touched, reloaded)
        for name in touched:
            node = self._nodes.get(name)
            for names, holds in (
                (self.not_ready, node and node.readiness != "Ready"),
                (self.under_pressure, node and is_under_pressure(node)),
            ):
                (names.add if holds else names.discard)(name)
            if not (node and node.spec.unschedulable):
                self._closures.pop(name, None)
            elif self._closures.get(name, (None,))[0] != _cordon_facts(node):
                self._unexplained.add(name)
                self._has_unexplained.set()

    def take_explained(self) -> set[str]:
        """The nodes of whose cordon or overload something new is known since the last call."""
        explained, self._explained = self._explained, set()
        return explained

    def take_reloaded(self, *, with_usage: bool) -> Collection[str]:
        """The nodes whose requests, and if asked whose usage, may have changed since the last call."""
        touched, self._reloaded = self._reloaded, set()
        before, self._announced = self._announced, (self.has_pods, with_usage and self._usage_reads)
        if before != self._announced:
            return self._nodes.keys()
        return touched if self.has_pods else ()

    async def run(self, backend: Backend) -> None:
        """Until it is cancelled."""
        while True:
            self._restart_wanted.clear()
            self.live = LiveState(backend, self._on_change)
            self._uncounted.update(self._nodes)
            self._on_change()
            async with asyncio.TaskGroup() as tasks:
                jobs = (
                    self._follow_usage(backend),
                    self._explain_cordons(backend),
                    self._await_lists(self.live),
                )
                running = [tasks.create_task(job) for job in (self.live.run(), *jobs)]
                await self._restart_wanted.wait()
                for task in running:
                    task.cancel()
            self._tried.clear()

    async def _await_lists(self, live: LiveState) -> None:
        await live.listed()
        self._tried.set()
        self._on_change()

    async def _follow_usage(self, backend: Backend) -> None:
        while True:
            try:
                self.usage, self.usage_error = await read_usage(backend), None
            except BackendError as error:
                self.usage.clear()
                self.usage_error = None if isinstance(error, NotFound) else error
            self._usage_reads += 1
            found = {
                name
                for name in self.usage.keys() & self._nodes.keys()
                if self.fullness(self._nodes[name]).is_overloaded
            }
            self._explained |= found ^ self.overloaded
            self.overloaded = found
            self._on_change()
            await asyncio.sleep(_USAGE_SECONDS)

    async def _explain_cordons(self, backend: Backend) -> None:
        while await self._has_unexplained.wait():
            while self._unexplained:
                if node := self._nodes.get(self._unexplained.pop()):
                    self._closures[node.name] = _cordon_facts(node), await read_closure(backend, node)
                    self._explained.add(node.name)
                    self._on_change()
            self._has_unexplained.clear()


def _cordon_facts(node: Node) -> object:
    return node.uid, node.spec, closure_of(node)
