"""The pieces from which a workload's finding is put together."""

from dataclasses import dataclass, field
from typing import NamedTuple

from nodeplan.cluster.operators import Operator
from nodeplan.cluster.pods import Pod, WorkloadKey
from nodeplan.cluster.workloads import Workload
from nodeplan.scheduling.findings.model import FindingCause, Harm
from nodeplan.scheduling.framework.obstacles import Advice, Fix


class Why(NamedTuple):
    cause: FindingCause
    message: str
    fix: Fix | None = None
    is_certain: bool = True


def why(cause: FindingCause, message: str, fix: str = "", *, is_certain: bool = True) -> Why:
    return Why(cause, message, Advice(fix) if fix else None, is_certain)


Judgement = tuple[Harm, Why]


@dataclass
class Disruption:
    """What a scenario does to the pods of one workload. Each step of the judge adds to it."""

    key: WorkloadKey
    owner: Workload | None
    pods: list[Pod]
    """All that it has now."""
    operator: Operator | None
    leaving: list[Pod] = field(default_factory=list)
    evicted: list[Pod] = field(default_factory=list)
    """Those of them that go through the Eviction API."""
    stuck: dict[str, Why] = field(default_factory=dict)
    """By UID, the leaving pods that no ready pod replaces."""
    spared: int = 0
    """How many of the ready pods that leave are, at any moment, not yet evicted or replaced already."""
    preempted: Why | None = None
    blocked: Judgement | None = None
    doubt: Why | None = None

    @property
    def ready(self) -> int:
        return sum(pod.ready for pod in self.pods)

    @property
    def going(self) -> list[Pod]:
        """The ready pods that leave."""
        return [pod for pod in self.leaving if pod.ready and not pod.terminating]

    @property
    def ready_after(self) -> int:
        return max(self.ready - sum(pod.uid in self.stuck for pod in self.going), 0)

    @property
    def fewest_ready(self) -> int:
        """At the worst moment."""
        return min(self.ready - len(self.going) + self.spared, self.ready_after)
