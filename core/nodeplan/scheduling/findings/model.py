"""Findings as plain data."""

from collections import Counter
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import Any

from msgspec import Struct

from nodeplan.cluster.pods import WorkloadKey
from nodeplan.scheduling.framework.obstacles import Fix
from nodeplan.scheduling.simulator.room import Scaling, Verdict
from nodeplan.text import continued

EXPENDABLE_BELOW = -10
"""Cluster Autoscaler adds no node for a pod of a lower priority, so spare capacity is held with such pods."""
WHOLE_CLUSTER = WorkloadKey("Cluster")
"""Stands for the workload where nothing can be said of any."""


class Harm(StrEnum):
    """A finding's effect, worst first."""

    LOST = "lost"
    """Work or data is gone for good."""
    DOWN = "down"
    """It stops serving until a node returns or somebody acts."""
    BLOCKED = "blocked"
    """An eviction or a rollout can never finish."""
    INTERRUPTED = "interrupted"
    """It stops serving until its replacements are ready."""
    DEGRADED = "degraded"
    """It keeps serving, but some of its pods do not come back."""
    UNKNOWN = "unknown"

    @property
    def rank(self) -> int:
        """0 for the worst."""
        return _RANKS[self]

    @property
    def is_grave(self) -> bool:
        return self.rank <= Harm.BLOCKED.rank


_RANKS = {harm: rank for rank, harm in enumerate(Harm)}


class FindingCause(StrEnum):
    NO_ROOM = "no_room"
    NEW_NODE = "new_node"
    PINNED = "pinned"
    LOW_PRIORITY = "low_priority"
    STRANDED = "stranded"
    DAEMON_REMOVED = "daemon_removed"
    NO_OWNER = "no_owner"
    JOB_FAILS = "job_fails"
    WORK_ENDS = "work_ends"
    ONLY_REPLICA = "only_replica"
    ALL_REPLICAS = "all_replicas"
    QUORUM = "quorum"
    PREEMPTED = "preempted"
    ORDERED_READY = "ordered_ready"
    WEBHOOK = "webhook"
    POD_SECURITY = "pod_security"
    DEAD_NODE = "dead_node"
    EVICTIONS_PAUSED = "evictions_paused"
    BUDGET = "budget"
    TWO_BUDGETS = "two_budgets"
    BUDGET_UNHEALTHY = "budget_unhealthy"
    BUDGET_SYNC = "budget_sync"
    OPERATOR = "operator"
    UNKNOWN_OWNER = "unknown_owner"
    QUOTA = "quota"
    REFUSED = "refused"
    NOT_SIMULATED = "not_simulated"


class Finding(Struct, frozen=True, omit_defaults=True):
    workload: WorkloadKey
    effect: Harm
    cause: FindingCause
    ready: int
    ready_after: int
    """Once nothing moves."""
    nodes: tuple[str, ...]
    """Those that its harmed pods are on."""
    message: str
    fix: Fix | None = None
    is_certain: bool = True
    """False where only some replays, or some orders of eviction, do this harm."""
    needed_as: str = ""
    """What others depend on it for, such as `cluster DNS`."""

    @property
    def severity(self) -> tuple[int, bool, bool, str]:
        """Sorts the worst first."""
        return self.effect.rank, not self.needed_as, not self.is_certain, str(self.workload)

    @property
    def why(self) -> str:
        """The message, with what others depend on and a "may" where the harm is not certain."""
        message = self.message if self.is_certain else f"May happen: {continued(self.message)}"
        return (
            f"{message}. It is {self.needed_as}"
            if self.needed_as and self.cause is not FindingCause.WEBHOOK
            else message
        )

    def __str__(self) -> str:
        return f"{self.workload} is {self.effect}: {self.why}"

    def as_json(self) -> dict[str, Any]:
        return {
            "workload": str(self.workload),
            "effect": self.effect.value,
            "cause": self.cause.value,
            "ready": self.ready,
            "ready_after": self.ready_after,
            "nodes": list(self.nodes),
            "message": self.why,
            "fix": str(self.fix or ""),
            "certain": self.is_certain,
        }


class Findings(Struct, frozen=True, omit_defaults=True):
    """One finding for each workload that is harmed, worst first."""

    found: tuple[Finding, ...] = ()
    unaffected: int = 0
    """The other workloads that have pods, DaemonSets aside."""
    shortage: Verdict = Verdict.FITS
    """`room` without the pods that are pinned or expendable, or that an autoscaler should add nodes for.

    Preemption counts as tight. It is never unknown.
    """
    not_checked: tuple[str, ...] = ()
    autoscaling: tuple[Scaling, ...] = ()

    @property
    def needs_new_nodes(self) -> bool:
        """Whether some pod counts on a node that an autoscaler has yet to add."""
        return any(each.should_add for each in self.autoscaling)

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.found)

    @property
    def is_grave(self) -> bool:
        return any(finding.effect.is_grave for finding in self.found)

    @property
    def summary(self) -> str:
        """`1 down, 3 degraded, 31 unaffected`."""
        return ", ".join(filter(None, [count_effects(self.found), f"{self.unaffected:,} unaffected"]))

    def then(self, later: "Findings") -> "Findings":
        """With those of a second step. Each workload keeps its worst."""
        found = worst_of_each((*later.found, *self.found))
        return Findings(
            found,
            max(later.unaffected - len(found) + len(later.found), 0),
            min(self.shortage, later.shortage, key=lambda verdict: verdict.rank),
            tuple(dict.fromkeys(self.not_checked + later.not_checked)),
            self.autoscaling + later.autoscaling,
        )

    def worse_than(self, reviewed: "Findings") -> list[Finding]:
        """The harm that was not shown. What is only unknown is no new harm."""
        shown = {finding.workload: finding.effect for finding in reviewed}
        return [each for each in self.found if each.effect.rank < shown.get(each.workload, Harm.UNKNOWN).rank]

    def as_json(self) -> dict[str, Any]:
        return {
            "findings": [finding.as_json() for finding in self.found],
            "not_checked": list(self.not_checked),
        }


def count_effects(findings: Iterable[Finding]) -> str:
    counts = Counter(finding.effect for finding in findings)
    return ", ".join(f"{counts[effect]:,} {effect}" for effect in Harm if counts[effect])


def worst_of_each(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """One for each workload, worst first."""
    worst: dict[WorkloadKey, Finding] = {}
    for finding in sorted(findings, key=lambda each: each.severity):
        worst.setdefault(finding.workload, finding)
    return tuple(worst.values())


class Handling(Struct, frozen=True):
    """How the pods of a scenario are made to go."""

    evicts: bool = True
    """Through the Eviction API, which keeps to budgets. A taint and a failure do not."""
    surged: frozenset[WorkloadKey] = frozenset()
    """The Deployments that get one more replica first."""
    waits_for_dead_nodes: bool = True
    restarts_nodes: bool = False
    """Whether drained nodes also stop for a while, as in a roll, and their static pods with them."""
    is_for_good: bool = False
    """Whether drained nodes are then deleted."""
