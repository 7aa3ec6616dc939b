"""The kinds of thing that an impact reports."""

from dataclasses import dataclass
from enum import StrEnum

from msgspec import Struct

from nodeplan.text import counted, listed


class Outcome(StrEnum):
    """Worst first. A pod gets the first that fits."""

    EVICTED = "evicted"
    DAEMON_REMOVED = "daemon_removed"
    STRANDED = "stranded"
    MISPLACED = "misplaced"

    @property
    def words(self) -> str:
        return "removed by DaemonSet" if self is Outcome.DAEMON_REMOVED else self.value

    @property
    def disrupts(self) -> bool:
        return self is not Outcome.MISPLACED


def _timed(outcome: Outcome, after_seconds: int | None) -> str:
    return f"{outcome.words} after {after_seconds} s" if after_seconds else outcome.words


class PodImpact(Struct, frozen=True, gc=False):
    pod: str
    """`namespace/name`."""
    node: str
    workload: str
    outcome: Outcome
    after_seconds: int | None
    """When the pod is deleted; None if it keeps running."""
    reason: str

    def __str__(self) -> str:
        return f"{self.pod} on {self.node}: {_timed(self.outcome, self.after_seconds)}: {self.reason}"


@dataclass(frozen=True, slots=True)
class WorkloadImpact:
    """The pods of one workload that share an outcome."""

    workload: str
    outcome: Outcome
    pods: tuple[PodImpact, ...]

    @property
    def reason(self) -> str:
        """The first pod's, with a note if others have another."""
        others = len({pod.reason for pod in self.pods}) - 1
        return self.pods[0].reason + (f" (and {counted(others, 'other reason')})" if others else "")

    def __str__(self) -> str:
        soonest = min(pod.after_seconds or 0 for pod in self.pods)
        nodes = listed(sorted({pod.node for pod in self.pods}), 3)
        pods = counted(len(self.pods), "pod")
        return f"{self.workload}: {pods} on {nodes} {_timed(self.outcome, soonest)}: {self.reason}"


class BrokenBudget(Struct, frozen=True, order=True):
    budget: str
    """`namespace/name`."""
    allowed: int
    lost: int
    """Ready pods that the plan deletes."""

    def __str__(self) -> str:
        return (
            f"Disruption budget {self.budget} allows {counted(self.allowed, 'disruption')}, "
            f"but would lose {counted(self.lost, 'ready pod')}"
        )


class DaemonGain(Struct, frozen=True, order=True):
    workload: str
    nodes: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.workload} would start on {counted(len(self.nodes), 'more node')}: {listed(self.nodes)}"


class LostVolume(Struct, frozen=True, order=True):
    volume: str
    claim: str
    """`namespace/name`, or empty if it is not bound."""
    affinity: str

    def __str__(self) -> str:
        claim = f" (claim {self.claim})" if self.claim else ""
        return f"Volume {self.volume}{claim} would match no node: it needs {self.affinity}"


class StrandedWorkload(Struct, frozen=True, order=True):
    """One that has no pod now, and would have no node for its next."""

    kind: str
    namespace: str
    name: str
    reason: str

    @property
    def workload(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"

    def __str__(self) -> str:
        return f"{self.workload} is stranded: {self.reason}"


class StayingPods(Struct, frozen=True, order=True):
    """Those that do not tolerate a node's new NoSchedule taint, which evicts nothing."""

    node: str
    taint: str
    pods: tuple[str, ...]
    """Each `namespace/name`."""
