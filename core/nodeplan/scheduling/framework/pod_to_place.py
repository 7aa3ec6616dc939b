"""A pod that needs a node, with every filter and score that the scheduler would give it."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from random import Random
from typing import NamedTuple

import numpy as np

from nodeplan.cluster.pods import Pod
from nodeplan.cluster.state import ClusterState
from nodeplan.kube.needs import DEFAULT_SCHEDULER, PodRule
from nodeplan.scheduling.framework.filters import Filter, Rule, SkippedRule, StaticFilter, Step, Unschedulable
from nodeplan.scheduling.snapshot.node_arrays import Mask, NodeArrays, Numbers, OutOfService, Scores
from nodeplan.scheduling.snapshot.occupancy import Occupancy
from nodeplan.scheduling.snapshot.pod_info import PodInfo, PodInfos
from nodeplan.text import listed

Score = Callable[["PodToPlace", Occupancy, Numbers], Scores]
"""Gives the points of the nodes at those positions."""
_PACKING_SCHEDULER = "gke.io/optimize-utilization-scheduler"
"""GKE's name for the default scheduler when it is set to fill nodes."""
_NOISE = np.frombuffer(Random(0).randbytes(8192), np.uint8) / 256


class PodOnNodes(NamedTuple):
    """What a plugin may read for a pod, if its rules are to hold in every scenario."""

    pod: Pod
    info: PodInfo
    is_new: bool
    """A replacement that does not exist yet."""
    state: ClusterState
    nodes: NodeArrays
    infos: PodInfos

    def resolved(self, rule: PodRule) -> PodRule:
        return rule.of_pod(self.pod.namespace, self.info.labels)


class Profile(NamedTuple):
    """The plugins, by when they must be asked again."""

    lasting: Sequence[Callable[[PodOnNodes], Iterable[Rule]]]
    by_scenario: Sequence[Callable[["PodToPlace"], Iterable[Filter | SkippedRule]]]
    """Their rules depend on which nodes are out of service."""
    of_other_pods: Callable[[PodOnNodes], Iterable[Filter]]
    """Asked again when a new pod brings an affinity term that no other had."""
    scores: Sequence[Callable[[PodOnNodes], Iterable[Score]]]
    emptiness: Callable[[PodOnNodes], Score]
    """The score that counts against a node where the scheduler packs."""
    unknown_rules: Sequence[Callable[[PodOnNodes], Iterable[str]]]


class PodRules:
    """The rules of all pods that are alike, as far as they hold in every scenario."""

    def __init__(self, subject: PodOnNodes, profile: Profile) -> None:
        self.subject, self._profile = subject, profile
        rules = [rule for plugin in profile.lasting for rule in plugin(subject)]
        self.filters = [rule for rule in rules if isinstance(rule, Filter)]
        self.varying = _varying(sorted(self.filters, key=attrgetter("step")))
        self.varies_by_resources_alone = _are_resources(self.varying)
        self.failures = [rule for rule in rules if isinstance(rule, Unschedulable)]
        self.skipped = [rule.message for rule in rules if isinstance(rule, SkippedRule)]
        scheduler = subject.pod.needs.scheduler
        self.packs = scheduler == _PACKING_SCHEDULER
        self.other_scheduler = (
            ""
            if self.packs or scheduler == DEFAULT_SCHEDULER
            else f"It is placed by the scheduler {scheduler}, whose rules are not known."
        )
        self.unknown = [
            *self._unknown(),
            *(rule for plugin in profile.unknown_rules for rule in plugin(subject)),
        ]
        self.suitable = _passing(self.filters, subject.nodes.everywhere & (not self.failures))
        self._term_count = -1
        self._scores: list[Score] | None = None

    @property
    def of_other_pods(self) -> list[Filter]:
        if self._term_count != self.subject.infos.term_count:
            self._term_count, self._scores = self.subject.infos.term_count, None
            self._of_other_pods = list(self._profile.of_other_pods(self.subject))
        return self._of_other_pods

    @property
    def scores(self) -> list[Score]:
        if self._scores is None:
            self._scores = [score for plugin in self._profile.scores for score in plugin(self.subject)]
        return self._scores

    @cached_property
    def emptiness(self) -> Score:
        return self._profile.emptiness(self.subject)

    def _unknown(self) -> Iterator[str]:
        pod = self.subject.pod
        if pod.needs.unreadable:
            yield f"The spec of {pod.full_name} cannot be read: {pod.needs.unreadable}"
        if self.other_scheduler:
            yield self.other_scheduler
        if fields := pod.needs.unheard_of:
            yield f"It has {listed(fields, 3)}, which nodeplan has never heard of."
        if pod.needs.gated:
            yield "It has scheduling gates, so waits for whatever removes them."


def _varying(filters: Iterable[Filter]) -> list[Filter]:
    return [each for each in filters if not isinstance(each, StaticFilter)]


def _are_resources(filters: Iterable[Filter]) -> bool:
    return all(each.step is Step.RESOURCES for each in filters)


def _passing(filters: Iterable[Filter], nodes: Mask) -> Mask:
    for each in filters:
        if isinstance(each, StaticFilter):
            nodes = nodes & ~each.refused
    return nodes


@dataclass(frozen=True)
class ClusterView:
    """A cluster with some nodes out of service."""

    state: ClusterState
    profile: Profile
    occupancy: Occupancy
    """Only for its nodes and pod infos. A filter is given the occupancy to go by."""
    out: OutOfService
    nominated: Sequence[Pod]
    """Pending pods that have preempted others, and wait for that room."""
    rules: dict[tuple[PodInfo, bool], PodRules]
    """Shared by all views of the same nodes."""
    _pods: dict[tuple[PodInfo, bool, str], "PodToPlace"] = field(default_factory=dict)
    _of_scenario: dict[Hashable, tuple[list[Filter], Mask, list[str]]] = field(default_factory=dict)

    def to_place(self, pod: Pod, *, is_new: bool) -> "PodToPlace":
        """One for all pods that are alike. `is_new` is for a replacement that does not exist yet."""
        nodes, infos = self.occupancy.nodes, self.occupancy.infos
        info = infos.of(pod)
        if (found := self._pods.get(key := (info, is_new, pod.nominated_node and pod.uid))) is None:
            if (rules := self.rules.get((info, is_new))) is None:
                subject = PodOnNodes(pod, info, is_new, self.state, nodes, infos)
                rules = self.rules[info, is_new] = PodRules(subject, self.profile)
            found = self._pods[key] = PodToPlace(pod, rules, self)
        return found

    def of_scenario(self, pod: "PodToPlace") -> tuple[list[Filter], Mask, list[str]]:
        """The filters that depend on the lost nodes, the nodes that pass the static ones, and doubts."""
        needs = pod.needs
        key = (pod.info, pod.subject.is_new) if needs.spread or needs.device_claims else needs.constraints
        if key not in self._of_scenario:
            rules = [each for plugin in self.profile.by_scenario for each in plugin(pod)]
            filters = [rule for rule in rules if isinstance(rule, Filter)]
            skipped = [rule.message for rule in rules if isinstance(rule, SkippedRule)]
            self._of_scenario[key] = filters, _passing(filters, self.out.present), skipped
        return self._of_scenario[key]


class PodToPlace:
    def __init__(self, pod: Pod, rules: PodRules, view: ClusterView) -> None:
        self.pod, self.needs, self.out, self._rules = pod, pod.needs, view.out, rules
        self.subject, self.info = rules.subject, rules.subject.info
        self.failures = rules.failures
        self.unknown_rules = rules.unknown
        """What makes even a refusal mean nothing."""
        self._of_scenario, passing, skipped = view.of_scenario(self)
        self.skipped_rules = rules.skipped + skipped if skipped else rules.skipped
        self.suitable = rules.suitable & passing
        """The nodes that no static filter refuses."""
        self.nominated = [
            other
            for other in view.nominated
            if other.needs.priority >= self.needs.priority and other.uid != pod.uid
        ]
        self._of_other_pods: list[Filter] | None = None

    @property
    def filters(self) -> list[Filter]:
        """In the scheduler's order."""
        filters = [*self._rules.filters, *self._of_scenario, *self._rules.of_other_pods]
        if self.needs.constraints.node_name:
            # It skips the scheduler, and meets only what its kubelet checks.
            filters = [each for each in filters if each.step <= Step.RESOURCES]
        return sorted(filters, key=attrgetter("step"))

    @property
    def varying(self) -> list[Filter]:
        """The filters whose answer depends on other pods."""
        rules = self._rules
        if self._of_other_pods is not rules.of_other_pods:
            self._of_other_pods = rules.of_other_pods
            is_plain = not (self._of_other_pods or self.needs.spread or self.needs.constraints.node_name)
            self._varying = rules.varying if is_plain else _varying(self.filters)
        return self._varying

    @property
    def depends_on_others(self) -> bool:
        return not self.needs_only_resources and any(each.spans_nodes for each in self.varying)

    @property
    def needs_only_resources(self) -> bool:
        """Whether other pods matter to it only by what they request."""
        varying, rules = self.varying, self._rules
        return not self.nominated and (
            rules.varies_by_resources_alone if varying is rules.varying else _are_resources(varying)
        )

    @property
    def tainted(self) -> Mask:
        """The nodes with a taint that the pod does not tolerate, the scenario's included."""
        return self.out.tainted(self.needs.constraints, self.subject.nodes)

    def may_preempt(self, lowest_priority: int) -> bool:
        needs = self.needs
        return needs.preempts and needs.priority > lowest_priority and not needs.constraints.node_name

    def occupancies(self, occupancy: Occupancy) -> list[Occupancy]:
        """Those that a node must pass: with the nominated pods on it, and without."""
        if not self.nominated:
            return [occupancy]
        reserved = occupancy.fork()
        for pod in self.nominated:
            reserved.add(pod, occupancy.nodes.positions[pod.nominated_node])
        return [reserved, occupancy]

    def feasible(self, occupancy: Occupancy, filters: Sequence[Filter] | None = None) -> Mask:
        """The nodes that take the pod. With `filters`, as if those were the only ones that vary."""
        refused = ~self.suitable
        for seen in self.occupancies(occupancy):
            for each in self.varying if filters is None else filters:
                refused |= each.refuses(seen)
        return ~refused

    def lacks_room_anyway(self, occupancy: Occupancy, unknown_rules: Iterable[str]) -> bool:
        """Whether only its scheduler is unknown, and resources are short, which no scheduler can help."""
        if any(rule != self._rules.other_scheduler for rule in unknown_rules):
            return False
        nodes = self.suitable if self.suitable.any() else ~(self.out.lost | self.subject.nodes.cordoned)
        for each in self.varying:
            if each.step is Step.RESOURCES:
                nodes = nodes & ~each.refuses(occupancy)
        return not nodes.any()

    def choose(
        self, occupancy: Occupancy, dice: Random, noise: float, *, is_contrary: bool = False
    ) -> int | None:
        """The best feasible node. `noise` is the most points that chance adds to a score."""
        feasible = self.feasible(occupancy)
        nodes = feasible.nonzero()[0]
        if len(nodes) < 2:
            return int(nodes[0]) if len(nodes) else None
        nodes = _searched(nodes, self.out.node_count, dice)
        total = noise * _NOISE.take(nodes + dice.randrange(len(_NOISE)), mode="wrap")
        emptiness = self._rules.emptiness(self, occupancy, nodes)
        total += emptiness if self._rules.packs == is_contrary else -emptiness
        for score in self._rules.scores:
            total += score(self, occupancy, nodes)
        return int(nodes[total.argmax()])

    def first_refusals(self, occupancy: Occupancy) -> Iterator[tuple[Filter, Occupancy, Mask]]:
        """Each filter with the nodes that report it: those that no earlier step has refused."""
        left = self.out.present
        for seen in self.occupancies(occupancy):
            for step, filters in groupby(self.filters, attrgetter("step")):
                reached = left
                for each in filters:
                    refused = each.refuses(seen) & (left if step is Step.SPREAD else reached)
                    left = left & ~refused
                    if refused.any():
                        yield each, seen, refused

    def reasons(self, occupancy: Occupancy) -> dict[str, int]:
        """The counts of a FailedScheduling event. What fails the whole pod counts for every node."""
        if not self.out.node_count:
            return {"no nodes available to schedule pods": 0}
        if self.failures:
            return {self.failures[0].reason: self.out.node_count}
        by_reason: dict[str, Mask] = {}
        for each, _, refused in self.first_refusals(occupancy):
            by_reason[each.reason] = refused | by_reason.get(each.reason, False)
        return dict(Counter({reason: int(nodes.sum()) for reason, nodes in by_reason.items()}).most_common())


def _searched(feasible: Numbers, node_count: int, dice: Random) -> Numbers:
    """The nodes that get a score. In a large cluster the search stops early, and starts anywhere."""
    enough = max(100, node_count * max(5, 50 - node_count // 125) // 100)
    if len(feasible) <= enough:
        return feasible
    start = dice.randrange(len(feasible))
    return np.concatenate(
        (feasible[start : start + enough], feasible[: max(0, start + enough - len(feasible))])
    )
