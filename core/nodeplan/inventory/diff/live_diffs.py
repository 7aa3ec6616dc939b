"""Every node's plan, kept current as events arrive. An event costs work for its own node only."""

import asyncio
from collections import Counter
from collections.abc import Iterable

from nodeplan.cluster.backend.errors import BackendError
from nodeplan.cluster.watch import Arrived, Deleted, Interrupted, Listed, NodeEvent
from nodeplan.errors import NodeplanError
from nodeplan.inventory.diff.differ import Differ
from nodeplan.inventory.diff.node_diff import NodeDiff, SyncState
from nodeplan.kube.node import Node
from nodeplan.kube.scope import NearNames

_NODES_AT_A_TIME = 200


class LiveDiffs:
    def __init__(self) -> None:
        self.planner: Differ | None = None
        self.nodes: dict[str, Node] = {}
        self.plans: dict[str, NodeDiff] = {}
        """Of every live node and, once a list was complete, every declared one."""
        self.totals: Counter[SyncState] = Counter()
        self.is_listed = False
        self.interruption: BackendError | None = None
        self._touched: set[str] = set()
        self._outdated: list[str] = []

    def take_touched(self) -> set[str]:
        """The names whose plan changed, came or went since the last call."""
        touched, self._touched = self._touched, set()
        return touched

    def absorb(self, event: NodeEvent) -> None:
        match event:
            case Arrived(nodes):
                for node in nodes.values():
                    if self.nodes.get(node.name) != node:
                        self.nodes[node.name] = node
                        self._replan([node.name])
            case Deleted(name):
                self.nodes.pop(name, None)
                self._replan([name])
            case Listed(names):
                for name in self.nodes.keys() - names:
                    del self.nodes[name]
                self.is_listed, self.interruption = True, None
                self._replan(self._every_name() - names)
            case Interrupted(error):
                self.interruption = error

    async def use(self, planner: Differ) -> None:
        """Plans every node anew, a part at a time so that the caller's loop stays alive."""
        self.planner = planner
        self._outdated = list(reversed(self.nodes))
        self._replan(self._every_name() - self.nodes.keys())
        while self._outdated:
            self._replan([self._outdated.pop() for _ in range(min(_NODES_AT_A_TIME, len(self._outdated)))])
            await asyncio.sleep(0)

    def _every_name(self) -> set[str]:
        return {*self.plans, *(self.planner.inventory.nodes if self.planner else ())}

    def _replan(self, names: Iterable[str]) -> None:
        planner = self.planner
        declared = planner.inventory.nodes if planner else {}
        near = NearNames(node for name, node in self.nodes.items() if name not in declared)
        for name in names:
            if old := self.plans.pop(name, None):
                self.totals[old.state] -= 1
            if node := self.nodes.get(name):
                self._keep(planner.diff_node(node) if planner else NodeDiff(name, SyncState.UNMANAGED, node))
            elif planner and name in declared and self.is_listed:
                self._keep(planner.diff_missing(name, near))
            self._touched.add(name)

    @property
    def is_current(self) -> bool:
        return self.is_listed and not self.interruption and not self._outdated

    def require_current(self) -> None:
        if self.interruption:
            raise NodeplanError(f"The node list is stale, so nothing can be planned. {self.interruption}")
        if not self.is_current:
            raise NodeplanError("The node list is still loading. Try again when it is complete.")

    def _keep(self, plan: NodeDiff) -> None:
        self.plans[plan.name] = plan
        self.totals[plan.state] += 1
