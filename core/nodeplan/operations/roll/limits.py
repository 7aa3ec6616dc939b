"""Which nodes may be out of service together, by every rule that needs no simulation."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from nodeplan.cluster.budgets import Budget
from nodeplan.cluster.operators import Release, operator_of
from nodeplan.cluster.pods import Pod, WorkloadKey
from nodeplan.cluster.state import ClusterState
from nodeplan.kube.node import Node
from nodeplan.kube.topology import is_control_plane, zone_of
from nodeplan.nodes.drain.preview import Previewer
from nodeplan.plan.policy import Flag, Objection
from nodeplan.scheduling.findings.control_plane import ControlPlane
from nodeplan.scheduling.findings.model import Findings
from nodeplan.text import counted, listed


def control_plane_nodes(state: ClusterState, retired: Collection[str] = ()) -> set[str]:
    """`retired` has the UIDs of nodes that were replaced, and so are not missed."""
    members = ControlPlane(state).etcd_nodes
    return {
        name
        for name, node in state.nodes.items()
        if (name in members or is_control_plane(node)) and node.uid not in retired
    }


def why_unhealthy(node: Node, pods: Iterable[Pod]) -> str:
    """Why no other control-plane node may go while this one is as it is. Empty if one may."""
    if node.readiness != "Ready":
        return f"the control-plane node {node.name} is down already"
    for pod in pods:
        if pod.mirror and not pod.ready and pod.phase != "Succeeded":
            cause = f" ({pod.waiting})" if pod.waiting else ""
            return f"the static pod {pod.full_name} on the control-plane node {node.name} is not ready{cause}"
    return ""


class Limit(StrEnum):
    """Where several keep nodes out of a wave, the first of them is named."""

    ROOM = "room"
    BUDGET = "budget"
    REPLICAS = "replicas"
    CONTROL_PLANE = "control_plane"
    MAX_UNAVAILABLE = "max_unavailable"
    ZONE = "zone"
    DRAIN = "drain"
    LAST = "last"
    RESUMED = "resumed"


class Obstacle(NamedTuple):
    limit: Limit
    reason: str
    objections: tuple[Objection, ...] = ()
    """What keeps a node from going even alone."""
    findings: Findings = Findings()
    """What the drain of that node would do."""

    @classmethod
    def of(cls, limit: Limit, *objections: Objection) -> "Obstacle":
        return cls(limit, " ".join(map(str, objections)), objections)


@dataclass(slots=True)
class Demand:
    """The ready pods that would be evicted."""

    budgets: Counter[Budget] = field(default_factory=Counter)
    workloads: Counter[WorkloadKey] = field(default_factory=Counter)

    def add(self, other: "Demand") -> None:
        self.budgets.update(other.budgets)
        self.workloads.update(other.workloads)


class Limits:
    def __init__(
        self,
        previewer: Previewer,
        most: int,
        retired: Collection[str],
        pods_on: Callable[[str], Collection[Pod]],
    ) -> None:
        """`retired` has the UIDs of nodes that were replaced, and so are not missed."""
        self._previewer, self._most, self._pods_on = previewer, most, pods_on
        self._nodes, self._budgets = previewer.state.nodes, previewer.state.budgets
        self._replicas = previewer.state.replicas
        counting = [node for node in self._nodes.values() if node.uid not in retired]
        self.not_ready = {node.name for node in counting if node.readiness != "Ready"}
        self.down = self.not_ready | {node.name for node in counting if node.spec.unschedulable}
        self._control_plane = control_plane_nodes(previewer.state, retired)
        self._unhealthy = {
            name: why
            for name in sorted(self._control_plane)
            if (why := why_unhealthy(self._nodes[name], previewer.state.pods_on(name)))
        }
        self._zones = {name: zone_of(node) for name, node in self._nodes.items()}
        self._demands: dict[str, tuple[int, Demand]] = {}
        self._healing: set[Budget] = set()
        """The budgets that an operator opens once its data is safe again."""

    def serviced(self, names: Collection[str]) -> None:
        """Counts these nodes as Ready again. Those that were cordoned still narrow the waves."""
        self.not_ready.difference_update(names)
        for name in names:
            self._unhealthy.pop(name, None)

    def demand(self, name: str) -> Demand:
        pods = self._pods_on(name)
        # Until its own wave, a node only gains pods.
        if name not in self._demands or self._demands[name][0] != len(pods):
            ready = [pod for pod in pods if pod.ready and not pod.terminating and self._previewer.evicts(pod)]
            for pod in ready:
                if (operator := operator_of(pod)) and operator.release is Release.HEALING:
                    self._healing.update(self._budgets.covering(pod))
            self._demands[name] = (
                len(pods),
                Demand(
                    Counter(budget for pod in ready for budget in self._budgets.covering(pod)),
                    Counter(pod.workload for pod in ready if pod.controller_kind != "Job"),
                ),
            )
        return self._demands[name][1]

    def spent_budget(self, name: str) -> Budget | None:
        """A budget of the node's pods that allows no eviction until more of them are ready."""
        return next((budget for budget in self.demand(name).budgets if not self._allowed(budget)), None)

    def against(self, name: str) -> Obstacle | None:
        """What keeps a node from going even alone. Other cordoned nodes do not: they still run pods."""
        if name not in self.not_ready:
            if len(self.not_ready) >= self._most:
                down = listed(sorted(self.not_ready), 3)
                reason = (
                    f"--max-unavailable is {self._most:,}, and that is used up by what is not Ready: {down}. "
                    "Fix that first, or roll it too"
                )
                more = Flag("--max-unavailable", str(len(self.not_ready) + 1))
                return Obstacle.of(Limit.MAX_UNAVAILABLE, Objection("Nodes", reason, (more,)))
            others = (why for other, why in self._unhealthy.items() if other != name)
            if name in self._control_plane and (why := next(others, "")):
                return Obstacle.of(Limit.CONTROL_PLANE, Objection("Control plane", f"{why}. Fix it first"))
        return None

    def against_growing(self, wave: Sequence[str], name: str = "") -> Obstacle | None:
        """Why --max-unavailable keeps this node out of the wave, or, without a name, any healthy node."""
        others = self.down.difference(wave)
        if len(wave) + len(others) + (name not in others) <= self._most:
            return None
        reason = f"--max-unavailable is {self._most:,}"
        if others and len(wave) < self._most:
            reason += f", less what is down or cordoned already: {listed(sorted(others), 3)}"
        return Obstacle(Limit.MAX_UNAVAILABLE, reason)

    def against_joining(self, wave: Sequence[str], taken: Demand, name: str) -> Obstacle | None:
        if (zone := self._zones[wave[0]]) != self._zones[name]:
            return Obstacle(Limit.ZONE, f"a wave holds one zone, and no other node is left {_in(zone)}")
        if name in self._control_plane and not self._control_plane.isdisjoint(wave):
            return Obstacle(
                Limit.CONTROL_PLANE, f"a wave holds one control-plane node, and {name} is another"
            )
        demand = self.demand(name)
        # A budget that one node alone exceeds slows its drain as much in any wave.
        for budget, pods in demand.budgets.items():
            if budget in taken.budgets and taken.budgets[budget] + pods > (allowed := self._allowed(budget)):
                allows = f"budget {budget.full_name} allows {counted(allowed, 'disruption')}"
                return Obstacle(
                    Limit.BUDGET, f"{allows}, and with {name} it would be {taken.budgets[budget] + pods}"
                )
        for workload, pods in demand.workloads.items():
            if workload in taken.workloads:
                left = self._replicas.ready[workload] - taken.workloads[workload] - pods
                if left < max(self._previewer.majority_of(workload), 1):
                    what = "the majority" if left > 0 else "every ready pod"
                    return Obstacle(Limit.REPLICAS, f"with {name}, it would take {what} of {workload}")
        return self.against_growing(wave, name) or self.against(name)

    def _allowed(self, budget: Budget) -> int:
        """A budget that never allows an eviction allows one after a surge, or once its operator lifts it."""
        return 1 if budget not in self._healing and self._replicas.never_allows(budget) else budget.allowed


def _in(zone: str) -> str:
    return f"in {zone}" if zone else "that has none"
