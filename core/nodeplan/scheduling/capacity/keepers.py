"""What keeps a node in the cluster."""

from collections.abc import Collection, Iterator
from enum import StrEnum
from typing import NamedTuple

from nodeplan.cluster.autoscalers import NODE_POOL_LABEL, NodeGroup, Scaler
from nodeplan.cluster.pods import DO_NOT_DISRUPT, NOT_STARTED, Pod, WorkloadKey
from nodeplan.cluster.state import ClusterState
from nodeplan.kube.duration import canonical_duration, parse_duration
from nodeplan.kube.node import Node
from nodeplan.kube.topology import is_control_plane
from nodeplan.scheduling.findings.model import FindingCause, Findings, Harm
from nodeplan.text import continued, counted

_NODE_HOLDS = {
    Scaler.KARPENTER: DO_NOT_DISRUPT,
    Scaler.CLUSTER_AUTOSCALER: "cluster-autoscaler.kubernetes.io/scale-down-disabled",
}
_IN_ANY_CHOICE = (
    FindingCause.NO_OWNER,
    FindingCause.BUDGET,
    FindingCause.TWO_BUDGETS,
    FindingCause.JOB_FAILS,
)


class KeepCause(StrEnum):
    NOT_CHOSEN = "not_chosen"
    CONTROL_PLANE = "control_plane"
    HOLD = "hold"
    MINIMUM_SIZE = "minimum_size"
    HARM = "harm"
    UNKNOWN = "unknown"
    ROOM = "room"
    SURVIVE_NODE = "survive_node"
    SURVIVE_ZONE = "survive_zone"
    NOT_TRIED = "not_tried"


class Keeper(NamedTuple):
    cause: KeepCause
    workload: WorkloadKey | None = None
    detail: str = ""
    is_lasting: bool = False
    """Whether a harm is the same whichever other nodes go."""

    @property
    def holds_in_any_choice(self) -> bool:
        return self.is_lasting or self.cause in (
            KeepCause.NOT_CHOSEN,
            KeepCause.CONTROL_PLANE,
            KeepCause.HOLD,
        )

    def __str__(self) -> str:
        """Follows "kept by"."""
        match self.cause:
            case KeepCause.NOT_CHOSEN:
                return "the selector, which leaves them out"
            case KeepCause.CONTROL_PLANE:
                return "the control plane"
            case KeepCause.ROOM:
                return "the room that the pods need"
            case KeepCause.SURVIVE_NODE | KeepCause.SURVIVE_ZONE:
                lost = self.cause.removeprefix("survive_")
                return f"{self.workload}, which would suffer more if a {lost} then failed"
            case KeepCause.NOT_TRIED:
                return "the search, which had not come to them"
        return f"{self.workload}, {self.detail}" if self.workload else self.detail


class SizeLimit(NamedTuple):
    """An autoscaler's minimum for a group of nodes."""

    nodes: frozenset[str]
    removable: int
    keeper: Keeper


def size_limits(state: ClusterState) -> list[SizeLimit]:
    """The minimum size of each autoscaler's group that has one, and whose nodes could be told."""
    return [_size_limit(group) for group in state.node_groups if group.minimum and group.nodes]


def _size_limit(group: NodeGroup) -> SizeLimit:
    detail = f"the minimum size of {group}, which is {counted(group.minimum, 'node')}"
    names = frozenset(node.name for node in group.nodes)
    return SizeLimit(names, max(len(names) - group.minimum, 0), Keeper(KeepCause.MINIMUM_SIZE, detail=detail))


def standing_keeper(node: Node, pods: Collection[Pod]) -> Keeper | None:
    """What keeps the node whatever room there is. A mark counts whichever autoscaler it is meant for."""
    if is_control_plane(node):
        return Keeper(KeepCause.CONTROL_PLANE)
    return next((hold for scaler in Scaler for hold in _holds(scaler, node, pods)), None)


def autoscaler_keepers(state: ClusterState, node: Node) -> tuple[Scaler, list[Keeper]] | None:
    """The node's autoscaler, with what keeps it from removing the node whatever its flags are."""
    group = next((each for each in state.node_groups if any(n.name == node.name for n in each.nodes)), None)
    if NODE_POOL_LABEL in node.labels:
        scaler = Scaler.KARPENTER
    elif group or any(not (each.pool or each.is_matched) for each in state.node_groups):
        scaler = Scaler.CLUSTER_AUTOSCALER
    else:
        return None
    pods = state.pods_on(node.name)
    keepers = [*_holds(scaler, node, pods), *_budgets(scaler, state, pods)]
    if group and group.is_matched and not (limit := _size_limit(group)).removable:
        keepers.append(limit.keeper)
    return scaler, list(dict.fromkeys(keepers))


def _holds(scaler: Scaler, node: Node, pods: Collection[Pod]) -> Iterator[Keeper]:
    if node.annotations.get(_NODE_HOLDS[scaler]) == "true":
        yield Keeper(KeepCause.HOLD, detail=f"the annotation {_NODE_HOLDS[scaler]}")
    for pod in pods:
        if pod.is_held and not pod.terminating and (mark := _mark(scaler, pod)):
            yield Keeper(KeepCause.HOLD, pod.workload, f"which is marked {mark}")


def _mark(scaler: Scaler, pod: Pod) -> str:
    if scaler is Scaler.CLUSTER_AUTOSCALER:
        holds = pod.leaves_in_a_drain and pod.safe_to_evict in ("false", "on-completion")
        return f"safe-to-evict={pod.safe_to_evict}" if holds else ""
    if pod.do_not_disrupt in ("", "true"):
        return pod.do_not_disrupt and "do-not-disrupt"
    try:
        seconds = parse_duration(canonical_duration(pod.do_not_disrupt))
    except ValueError:
        # Karpenter ignores any other value.
        return ""
    holds = seconds > 0 and (pod.started == NOT_STARTED or pod.created + pod.age < pod.started + seconds)
    return f"do-not-disrupt for {pod.do_not_disrupt} from its start" if holds else ""


def _budgets(scaler: Scaler, state: ClusterState, pods: Collection[Pod]) -> Iterator[Keeper]:
    for pod in pods:
        is_waved_on = scaler is Scaler.CLUSTER_AUTOSCALER and pod.safe_to_evict == "true"
        if pod.ready and pod.leaves_in_a_drain and not (pod.terminating or is_waved_on):
            budgets = state.budgets.covering(pod)
            if scaler is Scaler.KARPENTER and len(budgets) > 1:
                yield Keeper(KeepCause.HARM, pod.workload, "which is under two budgets")
            elif spent := next((budget for budget in budgets if not budget.allowed), None):
                yield Keeper(
                    KeepCause.HARM, pod.workload, f"whose budget {spent.name} allows no eviction now"
                )


def keeper_of_findings(findings: Findings, fits: bool) -> Keeper | None:
    """What speaks against a drain with these findings."""
    for finding in findings:
        if finding.cause is FindingCause.NO_ROOM:
            return Keeper(KeepCause.ROOM)
        if finding.effect.is_grave or (not fits and finding.effect is not Harm.INTERRUPTED):
            cause = KeepCause.UNKNOWN if finding.effect is Harm.UNKNOWN else KeepCause.HARM
            detail = f"which would be {finding.effect}: {continued(finding.message)}"
            return Keeper(
                cause, finding.workload, detail, finding.cause in _IN_ANY_CHOICE and finding.is_certain
            )
    return None if fits else Keeper(KeepCause.ROOM)
