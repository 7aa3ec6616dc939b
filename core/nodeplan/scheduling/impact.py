"""The impact of a plan: the harm that it does to pods, and never harm that was there already."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from nodeplan.cluster.pods import Pod
from nodeplan.cluster.state import Workloads
from nodeplan.kube.constraints import barring_taints
from nodeplan.kube.node import Node
from nodeplan.kube.resources import DAEMON_SETS, DISRUPTION_BUDGETS, VOLUMES, Resource
from nodeplan.scheduling.harm import (
    BrokenBudget,
    DaemonGain,
    LostVolume,
    Outcome,
    PodImpact,
    WorkloadImpact,
)
from nodeplan.scheduling.pod_impact import Judge
from nodeplan.text import counted, listed

_NEVER_JUDGED = (
    "Capacity, inter-pod affinity, topology spread and selectors inside custom resources are not judged."
)
_UNREAD = {
    DAEMON_SETS: "DaemonSets could not be read, so their node affinity and gains are not judged",
    DISRUPTION_BUDGETS: "Disruption budgets could not be read, so they are not judged",
    VOLUMES: "Volumes could not be read, so their node affinity is not judged",
}


@dataclass(frozen=True, slots=True)
class Impact:
    known: bool = True
    cause: str = ""
    """Why it is not known."""
    pods: tuple[PodImpact, ...] = ()
    """Worst outcome first."""
    budgets: tuple[BrokenBudget, ...] = ()
    gains: tuple[DaemonGain, ...] = ()
    volumes: tuple[LostVolume, ...] = ()
    not_judged: tuple[str, ...] = ()
    unread: frozenset[Resource] = frozenset()
    """The kinds other than pods that could not be read."""
    may_hide_harm: bool = False
    """Whether something that could not be read might be hurt."""

    @property
    def needs_consent(self) -> bool:
        return self.may_hide_harm or any(pod.outcome.disrupts for pod in self.pods)

    @property
    def summary(self) -> str:
        if not self.known:
            return f"Impact unknown: {' '.join(self.cause.split())}"
        counts = Counter(pod.outcome for pod in self.pods)
        parts = [
            f"{counted(counts[outcome], 'pod')} {outcome.words}" for outcome in Outcome if counts[outcome]
        ]
        if self.budgets:
            parts.append(f"{counted(len(self.budgets), 'disruption budget')} broken")
        if self.volumes:
            parts.append(f"{counted(len(self.volumes), 'volume')} left with no node")
        if self.may_hide_harm:
            return f"Impact partly unknown: {', '.join(parts) or 'no harm found in what could be read'}"
        return ", ".join(parts) or "No pod is hurt"

    def by_workload(self) -> list[WorkloadImpact]:
        """One entry for each workload and outcome, worst outcome first."""
        groups: dict[tuple[str, Outcome], list[PodImpact]] = defaultdict(list)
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

        def listing(resource: Resource, found: Iterable[BrokenBudget | DaemonGain | LostVolume]) -> Any:
            return [one._asdict() for one in found] if self.known and resource not in self.unread else None

        return {
            "impact": pods if self.known else None,
            "broken_budgets": listing(DISRUPTION_BUDGETS, self.budgets),
            "daemon_gains": listing(DAEMON_SETS, self.gains),
            "lost_volumes": listing(VOLUMES, self.volumes),
            "impact_summary": self.summary,
            "not_judged": list(self.not_judged),
            "needs_consent": self.needs_consent,
        }


NO_IMPACT = Impact()
"""Of a plan in which no change could matter."""


def _barring(node: Node) -> set[tuple[str, str, str]]:
    return {(taint.key, taint.value, taint.effect) for taint in barring_taints(node)}


def could_matter(before: Node, after: Node) -> bool:
    """Whether pods are worth reading. Any label can matter: a new one may fail a NotIn or DoesNotExist."""
    return before.labels != after.labels or _barring(before) != _barring(after)


def _could_hurt(before: Node, after: Node) -> bool:
    return before.labels != after.labels or not _barring(after) <= _barring(before)


def unknown_impact(cause: str, nodes: Mapping[str, Node], changed: Mapping[str, Node]) -> Impact:
    """For when pods cannot be read. Only a plan that merely lifts taints is then known to be harmless."""
    risky = any(_could_hurt(nodes[name], after) for name, after in changed.items() if name in nodes)
    return Impact(known=False, cause=cause, may_hide_harm=risky)


def assess(nodes: Mapping[str, Node], changed: Mapping[str, Node], workloads: Workloads) -> Impact:
    """`nodes` is the whole cluster now, and `changed` the nodes that the plan touches, as it leaves them."""
    changed = {
        name: after for name, after in changed.items() if name in nodes and could_matter(nodes[name], after)
    }
    if not changed:
        return NO_IMPACT
    judge = Judge(nodes, changed, workloads)
    hurt: dict[Outcome, list[PodImpact]] = {outcome: [] for outcome in Outcome}
    deleted = []
    for pod in workloads.pods:
        if verdict := judge.verdict(pod):
            outcome, after_seconds = verdict.outcome, verdict.after_seconds
            hurt[outcome].append(
                PodImpact(pod.full_name, pod.node, pod.workload, outcome, after_seconds, verdict.reason)
            )
            if pod.ready and after_seconds is not None:
                deleted.append(pod)
    relabelled = {name for name, after in changed.items() if after.labels != nodes[name].labels}
    daemons = [pod for pod in workloads.pods if pod.is_daemon and pod.node in changed]
    return Impact(
        pods=tuple(pod for pods in hurt.values() for pod in sorted(pods, key=attrgetter("pod"))),
        budgets=_broken_budgets(deleted, workloads),
        gains=tuple(_gains(judge, daemons, workloads)),
        volumes=tuple(_lost_volumes(judge, workloads)),
        not_judged=tuple(_not_judged(daemons, workloads)),
        unread=frozenset(workloads.unread),
        may_hide_harm=(DAEMON_SETS in workloads.unread and any(pod.node in relabelled for pod in daemons))
        or (VOLUMES in workloads.unread and _may_strand_claims(judge, relabelled, workloads.pods)),
    )


def _broken_budgets(deleted: Iterable[Pod], workloads: Workloads) -> tuple[BrokenBudget, ...]:
    lost = Counter(budget for pod in deleted for budget in workloads.budgets.covering(pod))
    return tuple(
        sorted(
            BrokenBudget(budget.full_name, budget.allowed, count)
            for budget, count in lost.items()
            if count > budget.allowed
        )
    )


def _gains(judge: Judge, daemons: Iterable[Pod], workloads: Workloads) -> Iterator[DaemonGain]:
    # A pod that outlived a NoSchedule taint is still there when the taint is lifted.
    occupied: dict[str, int] = defaultdict(int)
    for pod in daemons:
        occupied[pod.workload] |= judge.before.bits[pod.node]
    for workload, template in sorted(workloads.daemon_sets.items()):
        if (
            gained := judge.after.accepting(template)
            & ~judge.before.accepting(template)
            & ~occupied[workload]
        ):
            yield DaemonGain(workload, tuple(sorted(node.name for node in judge.after.members(gained))))


def _lost_volumes(judge: Judge, workloads: Workloads) -> Iterator[LostVolume]:
    for volume in workloads.volumes:
        if judge.before.matching(volume.affinity) and not judge.after.matching(volume.affinity):
            yield LostVolume(volume.name, volume.claim, str(volume.affinity))


def _may_strand_claims(judge: Judge, relabelled: Iterable[str], pods: Iterable[Pod]) -> bool:
    """An unseen volume may tie a pod to any one node that accepts it, by any label."""
    touched = sum(judge.before.bits[name] for name in relabelled)
    return any(
        judge.before.accepting(constraints) & (touched | ~judge.after.accepting(constraints))
        for constraints in {pod.constraints for pod in pods if pod.claims}
    )


def _not_judged(daemons: Sequence[Pod], workloads: Workloads) -> Iterator[str]:
    for resource, cause in workloads.unread.items():
        yield f"{_UNREAD[resource]}: {cause}"
    missing = sorted({pod.workload for pod in daemons} - workloads.daemon_sets.keys())
    if missing and DAEMON_SETS not in workloads.unread:
        yield f"The node affinity of {listed(missing)} is not judged: only the pods were found."
    yield _NEVER_JUDGED
