"""What keeps a node in the cluster."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from nodeplan.cluster.pods import Pod, WorkloadKey
from nodeplan.kube.node import Node
from nodeplan.kube.topology import is_control_plane
from nodeplan.scheduling.findings.model import FindingCause, Findings, Harm

_HOLDS = ("karpenter.sh/do-not-disrupt", "cluster-autoscaler.kubernetes.io/scale-down-disabled")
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
                return f"{self.workload}, which losing a {lost} would then harm more"
            case KeepCause.NOT_TRIED:
                return "the search, which had not come to them"
        return f"{self.workload}, {self.detail}" if self.workload else self.detail


class SizeLimit(NamedTuple):
    """An autoscaler's minimum for a group of nodes."""

    nodes: frozenset[str]
    removable: int
    keeper: Keeper


def standing_keeper(node: Node, pods: Iterable[Pod]) -> Keeper | None:
    """What keeps the node whatever room there is."""
    if is_control_plane(node):
        return Keeper(KeepCause.CONTROL_PLANE)
    if hold := next((key for key in _HOLDS if node.annotations.get(key) == "true"), None):
        return Keeper(KeepCause.HOLD, detail=f"the annotation {hold}")
    for pod in pods:
        if pod.do_not_evict and pod.is_held and not pod.terminating:
            return Keeper(
                KeepCause.HOLD, pod.workload, f"which is marked {pod.do_not_evict.rpartition('/')[2]}"
            )
    return None


def keeper_of_findings(findings: Findings, fits: bool) -> Keeper | None:
    """What speaks against a drain with these findings."""
    for finding in findings:
        if finding.cause is FindingCause.NO_ROOM:
            return Keeper(KeepCause.ROOM)
        if finding.effect.is_grave or (not fits and finding.effect is not Harm.INTERRUPTED):
            cause = KeepCause.UNKNOWN if finding.effect is Harm.UNKNOWN else KeepCause.HARM
            detail = f"which would be {finding.effect}: {finding.message[0].lower()}{finding.message[1:]}"
            return Keeper(
                cause, finding.workload, detail, finding.cause in _IN_ANY_CHOICE and finding.is_certain
            )
    return None if fits else Keeper(KeepCause.ROOM)
