"""The pieces from which a workload's finding is put together."""

from dataclasses import dataclass, field
from typing import NamedTuple

from nodeplan.cluster.operators import Operator
from nodeplan.cluster.pods import Pod, WorkloadKey
from nodeplan.cluster.replicas import is_starting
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
    ready: int
    operator: Operator | None = None
    leaving: list[Pod] = field(default_factory=list)
    evicted: list[Pod] = field(default_factory=list)
    """Those of them that go through the Eviction API."""
    stuck: dict[str, Why] = field(default_factory=dict)
    """By UID, the leaving pods that no ready pod replaces."""
    awaiting: dict[str, Why] = field(default_factory=dict)
    """By UID, those whose replacements wait for a node that an autoscaler should add."""
    lingering: set[str] = field(default_factory=set)
    """The UIDs of those that stay on a dead node, and so neither fail nor are replaced."""
    is_slowed: bool = False
    """Whether the node controller evicts them at its reduced rate."""
    held: set[str] = field(default_factory=set)
    """The UIDs of the pods that a budget never lets go, in the order of evictions that harms most."""
    spared: int = 0
    """How many of the ready pods that leave are, at any moment, not yet evicted or replaced already."""
    preempted: Why | None = None
    blocked: Judgement | None = None
    doubt: Why | None = None

    @property
    def going(self) -> list[Pod]:
        """The ready pods that leave."""
        return [pod for pod in self.leaving if pod.ready and not pod.terminating]

    @property
    def starting(self) -> list[Pod]:
        pods = self.pods if self.ready < len(self.pods) else ()
        return [pod for pod in pods if not pod.ready and is_starting(pod)]

    @property
    def missing(self) -> list[Why]:
        """For each pod that goes and is not replaced, the cause."""
        return [cause for uid, cause in self.stuck.items() if uid not in self.held]

    @property
    def can_scale(self) -> bool:
        """Whether another replica can be advised. One that has data or an operator may not bear a second."""
        has_no_data = not any(pod.claims for pod in self.pods)
        return self.key.kind == "Deployment" and has_no_data and not (self.owner and self.owner.operator)

    @property
    def ready_after(self) -> int:
        """A pod that is starting makes up for one that is lost."""
        gone = self.stuck.keys() - self.held
        starting = sum(pod.uid not in gone for pod in self.starting) if gone else 0
        return max(self.ready - max(sum(pod.uid in gone for pod in self.going) - starting, 0), 0)

    @property
    def fewest_ready(self) -> int:
        """At the worst moment."""
        return min(self.ready - len(self.going) + self.spared, self.ready_after)


Disruptions = dict[WorkloadKey, Disruption]
