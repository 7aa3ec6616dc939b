"""The impact of a plan, as plain data: the harm that it does to pods, and never harm that was there."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from nodeplan.cluster.pods import WorkloadKey
from nodeplan.kube.resources import (
    CRON_JOBS,
    DAEMON_SETS,
    DEPLOYMENTS,
    DISRUPTION_BUDGETS,
    STATEFUL_SETS,
    VOLUMES,
    Resource,
)
from nodeplan.scheduling.capacity.proposal import Proposed
from nodeplan.scheduling.findings.model import Findings
from nodeplan.scheduling.framework.obstacles import AddNodes
from nodeplan.scheduling.simulator.room import Loads, Room, Verdict, WorkloadRoom
from nodeplan.text import counted, listed

IDLE_KINDS = (CRON_JOBS, DEPLOYMENTS, STATEFUL_SETS)
"""The kinds that are checked even while they have no pod."""
_MAY_HIDE_HARM = {kind.plural for kind in (DAEMON_SETS, VOLUMES, *IDLE_KINDS)}


class PodOutcome(StrEnum):
    """Worst first. A pod gets the first that fits."""

    EVICTED = "evicted"
    DAEMON_REMOVED = "daemon_removed"
    STRANDED = "stranded"
    MISPLACED = "misplaced"

    @property
    def words(self) -> str:
        return "removed by DaemonSet" if self is PodOutcome.DAEMON_REMOVED else self.value

    @property
    def disrupts(self) -> bool:
        return self is not PodOutcome.MISPLACED


def _timed(outcome: PodOutcome, after_seconds: int | None) -> str:
    return f"{outcome.words} after {after_seconds} s" if after_seconds else outcome.words


class PodImpact(Struct, frozen=True, gc=False):
    pod: str
    """`namespace/name`."""
    node: str
    workload: str
    outcome: PodOutcome
    after_seconds: int | None
    """When the pod is deleted; None if it keeps running."""
    reason: str

    def __str__(self) -> str:
        return f"{self.pod} on {self.node}: {_timed(self.outcome, self.after_seconds)}: {self.reason}"


@dataclass(frozen=True, slots=True)
class WorkloadImpact:
    """The pods of one workload that share an outcome."""

    workload: str
    outcome: PodOutcome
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
    """A workload that has no pod now, and would have no node for its next."""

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
    """The pods that do not tolerate a node's new NoSchedule taint, which evicts nothing."""

    node: str
    taint: str
    pods: tuple[str, ...]
    """Each `namespace/name`."""


class Impact(Struct, frozen=True, omit_defaults=True):
    """What a plan does to pods. The default has nothing to report."""

    known: bool = True
    cause: str = ""
    """Why it is not known."""
    pods: tuple[PodImpact, ...] = ()
    """Worst outcome first."""
    budgets: tuple[BrokenBudget, ...] = ()
    gains: tuple[DaemonGain, ...] = ()
    volumes: tuple[LostVolume, ...] = ()
    stranded_workloads: tuple[StrandedWorkload, ...] = ()
    staying: tuple[StayingPods, ...] = ()
    room: Room = Room()
    findings: Findings = Findings()
    not_checked: tuple[str, ...] = ()
    unread: tuple[str, ...] = ()
    """The kinds other than pods that could not be read, as RBAC names them."""
    could_hurt: bool = False
    """False where the plan only opens nodes."""
    may_hide_harm: bool = False
    """Whether something that could not be read might be hurt."""
    proposed: tuple[Proposed, ...] = ()
    """The workloads that the manifests and releases create or change."""
    proposed_pods: int | None = None
    """How many of `room.moving` are theirs. None if there is no such workload."""
    add: tuple[AddNodes, ...] = ()
    """The fewest nodes with which those workloads find room."""
    load: Loads = {}
    """Before and after. Empty where no pod moves, or too many do."""

    @property
    def is_empty(self) -> bool:
        return self == Impact()

    @property
    def verdict(self) -> Verdict:
        return self.room.verdict

    @property
    def needs_consent(self) -> bool:
        return (
            self.may_hide_harm
            or bool(self.stranded_workloads or self.room.preempted)
            or any(pod.outcome.disrupts for pod in self.pods)
        )

    @property
    def harms(self) -> list[str]:
        """A sentence for each thing that needs consent."""
        return self.harms_beyond(Impact(unread=self.unread, room=replace(self.room, preempted=())))

    def harms_beyond(self, reviewed: "Impact") -> list[str]:
        """The harms that consent to `reviewed` does not cover. A pod is known by its name."""
        stranded = {pod.pod for pod in reviewed.pods if pod.outcome.disrupts}
        deleted = {pod.pod for pod in reviewed.pods if pod.after_seconds is not None}
        workloads = {idle.workload for idle in reviewed.stranded_workloads}
        return [
            *(
                str(pod)
                for pod in self.pods
                if pod.outcome.disrupts
                and pod.pod not in (stranded if pod.after_seconds is None else deleted)
            ),
            *(str(idle) for idle in self.stranded_workloads if idle.workload not in workloads),
            *self._unchecked_since(reviewed),
            *self.room.worse_than(reviewed.room),
        ]

    def _unchecked_since(self, reviewed: "Impact") -> Iterator[str]:
        if not reviewed.known and reviewed.may_hide_harm:
            return
        if not self.known:
            if self.may_hide_harm:
                yield f"The pods cannot be checked: {' '.join(self.cause.split())}"
            return
        lost = [kind for kind in self.unread if kind in _MAY_HIDE_HARM and kind not in reviewed.unread]
        if self.may_hide_harm and not reviewed.may_hide_harm:
            lost = lost or list(self.unread) or ["a pod's spec or template"]
        if lost and self.could_hurt:
            yield f"Harm cannot be ruled out, since {', '.join(lost)} cannot be read"

    @property
    def summary(self) -> str:
        if not self.known:
            return f"Impact unknown: {' '.join(self.cause.split())}"
        found = ", ".join(self._findings())
        if self.may_hide_harm:
            return f"Impact partly unknown: {found or 'no harm found in what could be read'}"
        return found or "No pod is hurt"

    @property
    def headline(self) -> str:
        line = self.summary if self.may_hide_harm or not self.known else f"Impact: {self.summary}"
        if staying := len({pod for group in self.staying for pod in group.pods}):
            verbs = "does not tolerate a new taint and stays", "do not tolerate a new taint and stay"
            line += f"; {counted(staying, 'pod')} {verbs[staying > 1]}"
        return line

    def _findings(self) -> Iterator[str]:
        counts = Counter(pod.outcome for pod in self.pods)
        for each in (each for each in PodOutcome if counts[each]):
            meaning = " (no node to restart on)" if each is PodOutcome.STRANDED else ""
            yield f"{counted(counts[each], 'pod')} {each.words}{meaning}"
        if self.stranded_workloads:
            idle = counted(len(self.stranded_workloads), "workload")
            yield f"{idle} stranded (no pod now, no node for the next)"
        if self.budgets:
            yield f"{counted(len(self.budgets), 'disruption budget')} broken"
        if self.volumes:
            yield f"{counted(len(self.volumes), 'volume')} left with no node"
        # A drain's evictions are no outcome, and "No pod is hurt" must not stand above them.
        started = sum(len(gain.nodes) for gain in self.gains) + (self.proposed_pods or 0)
        if not counts and (displaced := self.room.moving - started + len(self.room.lost)) > 0:
            yield f"{counted(displaced, 'pod')} to move"
        if self.room.preempted:
            yield f"{counted(len(self.room.preempted), 'pod')} preempted"
        if short := sum(each.room in (Verdict.NO_ROOM, Verdict.TIGHT) for each in self.proposed):
            yield f"{counted(short, 'workload')} short of room"

    def without_details_of(self, workloads: Collection[WorkloadKey]) -> "Impact":
        """With only the verdicts on these workloads, since the rest may quote the values of a release."""
        if not workloads or self.proposed_pods is None:
            return self
        names, hidden = set(map(str, workloads)), "The details are not saved, as they come from Helm values"
        rooms = (
            WorkloadRoom(each.workload, each.verdict, ()) if each.workload in names else each
            for each in self.room.workloads
        )
        found = (
            replace(each, message=hidden, fix=None, ready_after=each.ready)
            if each.workload in workloads
            else each
            for each in self.findings
        )
        room = replace(
            self.room, workloads=tuple(rooms), unknown=(f"{hidden}.",) if self.room.unknown else ()
        )
        autoscaling = tuple(each for each in room.autoscaling if each.workload not in names)
        return replace(
            self,
            room=room.with_autoscaling(autoscaling),
            findings=replace(self.findings, found=tuple(found), autoscaling=autoscaling),
            proposed=tuple(each for each in self.proposed if each.workload not in workloads),
        )

    def by_workload(self) -> list[WorkloadImpact]:
        """One entry for each workload and outcome, worst outcome first."""
        groups: dict[tuple[str, PodOutcome], list[PodImpact]] = defaultdict(list)
        for pod in self.pods:
            groups[pod.workload, pod.outcome].append(pod)
        return [
            WorkloadImpact(workload, outcome, tuple(pods)) for (workload, outcome), pods in groups.items()
        ]

    def as_json(self) -> dict[str, Any]:
        """Keys to merge into a plan's JSON. A list that is not known is null."""
        pods = [
            {
                "pod": pod.pod,
                "node": pod.node,
                "outcome": pod.outcome.value,
                "after_seconds": pod.after_seconds,
                "reason": pod.reason,
            }
            for pod in self.pods
        ]

        def listing(found: tuple[Struct, ...], *sources: Resource) -> Any:
            is_whole = self.known and not any(kind.plural in self.unread for kind in sources)
            return to_builtins(list(found)) if found or is_whole else None

        return {
            "impact": pods if self.known else None,
            "broken_budgets": listing(self.budgets, DISRUPTION_BUDGETS),
            "daemon_gains": listing(self.gains, DAEMON_SETS),
            "lost_volumes": listing(self.volumes, VOLUMES),
            "stranded_workloads": listing(self.stranded_workloads, *IDLE_KINDS),
            "staying_pods": listing(self.staying),
            "impact_summary": self.summary,
            "not_judged": list(self.not_checked),
            "needs_consent": self.needs_consent,
            "proposed": [each.as_json() for each in self.proposed],
            "add": to_builtins(list(self.add)),
            **self.room.as_json(),
            **self.findings.as_json(),
        }
