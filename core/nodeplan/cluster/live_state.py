"""A cluster's state, kept current. An event costs work for its own object only."""

import asyncio
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import aclosing
from typing import Any, NamedTuple

from nodeplan.cluster.backend.errors import BackendError, Forbidden
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.kind import Item, Kind
from nodeplan.cluster.pods import Pod, WorkloadKey
from nodeplan.cluster.state import KINDS, ClusterState, means_none, read_server_version
from nodeplan.cluster.watch import Arrived, Deleted, Interrupted, Listed, follow
from nodeplan.kube.node import Node
from nodeplan.kube.resources import PODS, Resource

_RELIST_SECONDS, _RETRY_SECONDS = 10.0, 60.0


class Load(NamedTuple):
    requests: Mapping[str, int]
    """What a node's pods hold, in the units of `Node.allocatable`, with their number as `pods`."""
    is_complete: bool
    """False while the node has a pod that cannot be read."""


class LiveState:
    """A cluster's objects but its nodes, kept current. `on_change` runs for each event, so must be quick."""

    def __init__(
        self,
        backend: Backend,
        on_change: Callable[[], None] = lambda: None,
        kinds: Iterable[Resource] = KINDS,
        *,
        relist_seconds: float | None = _RELIST_SECONDS,
    ) -> None:
        self.version = 0
        """Rises whenever something that is kept changes."""
        self.unread: dict[Resource, str] = {}
        """The kinds that cannot be read now, each with the cause. What was last seen of them is kept."""
        self._backend = backend
        self._server_version = ""
        self._on_change = on_change
        self._relist_seconds = relist_seconds
        self._objects: dict[Resource, dict[str, Any]] = {resource: {} for resource in kinds}
        self._tried = {resource: asyncio.Event() for resource in self._objects}
        self._listed: set[Resource] = set()
        self._pods_by_node: dict[str, dict[str, Pod]] = {}
        self._requests: dict[str, Counter[str]] = {}
        self._nodes_by_workload: dict[WorkloadKey, dict[str, str]] = {}
        """The node of each of a workload's pods, by the pod's name."""
        self._unreadable = Counter[str]()
        self._touched: set[str] = set()

    async def run(self) -> None:
        """Until it is cancelled. No failure to read ends it."""
        async with asyncio.TaskGroup() as tasks:
            for resource in self._objects:
                tasks.create_task(self._follow(resource))
            self._server_version = await read_server_version(self._backend, self._objects)

    def is_listed(self, resource: Resource) -> bool:
        """Whether a whole list has arrived."""
        return resource in self._listed

    async def listed(self) -> None:
        """Returns once each kind has been listed, or has failed."""
        for tried in self._tried.values():
            await tried.wait()

    def of(self, kind: Kind[Item]) -> Mapping[str, Item]:
        return self._objects.get(kind.resource, {})

    def pods_on(self, node: str) -> Collection[Pod]:
        return self._pods_by_node.get(node, {}).values()

    def nodes_running(self, is_sought: Callable[[WorkloadKey], object]) -> set[str]:
        """The nodes that have a pod of such a workload."""
        found = (nodes for key, nodes in self._nodes_by_workload.items() if is_sought(key))
        return {node for nodes in found for node in nodes.values()}

    @property
    def pending(self) -> list[Pod]:
        """The pods that wait for a node."""
        return [pod for pod in self.pods_on("") if pod.is_unscheduled]

    def load(self, node: str) -> Load:
        return Load(self._requests.get(node) or Counter(), node not in self._unreadable)

    def take_touched(self) -> set[str]:
        """The nodes whose pods changed since the last call. The empty name stands for those with no node."""
        touched, self._touched = self._touched, set()
        return touched

    def snapshot(self, nodes: Mapping[str, Node]) -> ClusterState:
        """Shares the objects and copies only their indexes. A kind that is not current counts as unread."""
        unread = {
            resource: self.unread.get(resource, "The list is still loading.")
            for resource in self._objects
            if resource in self.unread or resource not in self._listed
        }
        objects = {
            resource: dict(found) for resource, found in self._objects.items() if resource not in unread
        }
        return ClusterState(dict(nodes), objects, unread, self._server_version, self._backend.missing_pods)

    async def _follow(self, resource: Resource) -> None:
        while True:
            events = follow(self._backend, KINDS[resource], relist_seconds=self._relist_seconds)
            try:
                async with aclosing(events):
                    async for event in events:
                        self._absorb(resource, event)
            except BackendError as error:
                if self._relist_seconds is None and isinstance(error, Forbidden) and self.is_listed(resource):
                    # Its owner reads what may not be watched when it needs it.
                    return
                # `unread` has the cause. A right may be granted, or a login renewed, at any time.
                await asyncio.sleep(_RETRY_SECONDS)

    def _absorb(self, resource: Resource, event: Arrived[Any] | Deleted | Listed | Interrupted) -> None:
        before = self.version
        match event:
            case Arrived(items):
                for name, item in items.items():
                    self._store(resource, name, item)
            case Deleted(name):
                self._store(resource, name, None)
            case Interrupted(error) if not means_none(resource, error):
                self.version += self.unread.get(resource) != str(error)
                self.unread[resource] = str(error)
                self._tried[resource].set()
            case _:
                names = event.names if isinstance(event, Listed) else frozenset()
                for name in self._objects[resource].keys() - names:
                    self._store(resource, name, None)
                self.version += self.unread.pop(resource, None) is not None or resource not in self._listed
                self._listed.add(resource)
                self._tried[resource].set()
        if self.version != before:
            self._on_change()

    def _store(self, resource: Resource, name: str, item: Any) -> None:
        stored = self._objects[resource]
        old = stored.get(name)
        if old == item:
            return
        self.version += 1
        if item is None:
            del stored[name]
        else:
            stored[name] = item
        if resource == PODS:
            if old:
                self._count(name, old, -1)
            if item:
                self._count(name, item, 1)

    def _count(self, name: str, pod: Pod, sign: int) -> None:
        self._touched.add(pod.node)
        pods = self._pods_by_node.setdefault(pod.node, {})
        if sign > 0:
            pods[name] = pod
        else:
            del pods[name]
        if pod.needs.unreadable:
            self._unreadable += Counter({pod.node: sign})
        if pod.is_held:
            nodes = self._nodes_by_workload.setdefault(pod.workload, {})
            if sign > 0:
                nodes[name] = pod.node
            elif nodes.pop(name) and not nodes:
                del self._nodes_by_workload[pod.workload]
            if (totals := self._requests.get(pod.node)) is None:
                totals = self._requests[pod.node] = Counter()
            for resource, amount in (*pod.requests, ("pods", 1)):
                totals[resource] += sign * amount
                if not totals[resource]:
                    del totals[resource]
        if not pods:
            del self._pods_by_node[pod.node]
            self._requests.pop(pod.node, None)
