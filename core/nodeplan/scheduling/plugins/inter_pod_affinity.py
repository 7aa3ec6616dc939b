"""InterPodAffinity: the pods that a pod must or would like to be near, or away from."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nodeplan.cluster.namespaces import NAME_LABEL
from nodeplan.kube.needs import PodRule
from nodeplan.kube.resources import NAMESPACES
from nodeplan.scheduling.framework.filters import Filter, Rivals, Rule, Step, pods_near
from nodeplan.scheduling.framework.obstacles import Advice, Cause, Obstacle
from nodeplan.scheduling.framework.pod_to_place import PodOnNodes, PodToPlace, Score
from nodeplan.scheduling.snapshot.node_arrays import MOST, Domains, Mask, Numbers, Scores
from nodeplan.scheduling.snapshot.occupancy import Occupancy
from nodeplan.scheduling.snapshot.pod_info import Query

_WEIGHT = 200


@dataclass(frozen=True, slots=True)
class PodAffinity(Filter):
    rules: tuple[PodRule, ...]
    domains: tuple[Domains, ...]
    partners: Query
    """The pods that match all the rules."""
    is_own_partner: bool

    @property
    def query(self) -> Query:
        return self.partners

    def is_first(self, occupancy: Occupancy) -> bool:
        """Whether the pod is the first of a group that wants to be together, and so may start anywhere."""
        counts = occupancy.count(self.partners)
        return self.is_own_partner and not any(counts[domains.has_key].any() for domains in self.domains)

    def refuses(self, occupancy: Occupancy) -> Mask:
        counts, is_first = occupancy.count(self.partners), self.is_first(occupancy)
        lacking = [~domains.has_key if is_first else domains.around(counts) == 0 for domains in self.domains]
        refused: Mask = np.any(lacking, axis=0)
        return refused

    def obstacles(self, occupancy: Occupancy, position: int) -> Iterator[Obstacle]:
        wanted = " and ".join(
            f"a pod with {rule.selector} in the same {rule.topology_key}" for rule in self.rules
        )
        fixes = (
            Advice(f"run such a pod beside {occupancy.nodes.nodes[position].name}"),
            Advice("relax the pod affinity"),
        )
        yield Obstacle(Cause.POD_AFFINITY, f"its pod affinity needs {wanted}", fixes, effort=1.5)

    def bound(self, rivals: Rivals) -> int | None:
        # Only the first of its group can lose nodes: to a partner that is placed before it.
        return 0 if self.is_first(rivals.emptied) and rivals.include(self.partners) else None


@dataclass(frozen=True, slots=True)
class PodAntiAffinity(Filter):
    """The pod's own anti-affinity, or that of others toward it."""

    rule: PodRule
    domains: Domains
    rivals: Query

    @property
    def query(self) -> Query:
        return self.rivals

    def refuses(self, occupancy: Occupancy) -> Mask:
        counts = occupancy.count(self.rivals)
        if self.domains.are_single_nodes:
            return (counts > 0) & self.domains.has_key
        return self.domains.around(counts) > 0

    def obstacles(self, occupancy: Occupancy, position: int) -> Iterator[Obstacle]:
        key, selector = self.rule.topology_key, str(self.rule.selector) or "any labels"
        rivals = pods_near(occupancy, self.rivals, self.domains.of_node == self.domains.of_node[position])
        if self.step is Step.POD_ANTI_AFFINITY:
            message = f"its anti-affinity keeps it from pods with {selector} in the same {key}"
        else:
            message = f"another pod's anti-affinity keeps pods with {selector} out of its {key}"
        fixes = f"add a node with another {key}", f"move {rivals}", "relax the anti-affinity"
        yield Obstacle(Cause.POD_AFFINITY, message, tuple(map(Advice, fixes)), effort=1.5)

    def bound(self, rivals: Rivals) -> Numbers | int | None:
        if self.domains.are_single_nodes:
            return 1
        # One rival spoils a whole domain. Which one is not known, so no domain is relied on.
        return ~self.domains.has_key * np.int64(MOST) if rivals.include(self.rivals) else None


def rules(subject: PodOnNodes) -> Iterator[Rule]:
    needs, domains, matching = subject.pod.needs, subject.nodes.domains, subject.infos.matching
    if terms := tuple(map(subject.resolved, needs.affinity)):
        partners, topologies = matching(terms, True), tuple(domains(term.topology_key) for term in terms)
        reason = "node(s) didn't match pod affinity rules"
        yield PodAffinity(Step.POD_AFFINITY, reason, terms, topologies, partners, partners.test(subject.info))
    for rule in map(subject.resolved, needs.anti_affinity):
        reason, rivals = "node(s) didn't match pod anti-affinity rules", matching((rule,), True)
        yield PodAntiAffinity(Step.POD_ANTI_AFFINITY, reason, rule, domains(rule.topology_key), rivals)


def filters_of_other_pods(subject: PodOnNodes) -> Iterator[Filter]:
    reason = "node(s) didn't satisfy existing pods anti-affinity rules"
    for term in subject.infos.terms_toward(subject.info):
        if term.weight is None:
            domains, holders = subject.nodes.domains(term.rule.topology_key), subject.infos.holding(term)
            yield PodAntiAffinity(Step.EXISTING_ANTI_AFFINITY, reason, term.rule, domains, holders)


def unknown_rules(subject: PodOnNodes) -> Iterator[str]:
    if not subject.state.has(NAMESPACES):
        needs, others = subject.pod.needs, subject.infos.rules_choosing_namespaces()
        toward = [rule for rule in others if rule.selector and rule.selector.matches(subject.info.labels)]
        chosen = (rule.namespace_selector for rule in (*needs.affinity, *needs.anti_affinity, *toward))
        if any(selector and selector.keys - {NAME_LABEL} for selector in chosen):
            yield "A pod affinity depends on the labels of namespaces, which could not be read."


def scores(subject: PodOnNodes) -> Iterator[Score]:
    infos = subject.infos
    own = [(weight, subject.resolved(rule)) for weight, rule in subject.pod.needs.preferred_pods]
    wishes = [
        *((weight, rule, infos.matching((rule,), True)) for weight, rule in own),
        *(
            (term.weight, term.rule, infos.holding(term))
            for term in infos.terms_toward(subject.info)
            if term.weight
        ),
    ]

    def score(_: PodToPlace, occupancy: Occupancy, nodes: Numbers) -> Scores:
        pull = np.zeros(len(nodes))
        for weight, rule, query in wishes:
            pull += weight * subject.nodes.domains(rule.topology_key).around(occupancy.count(query))[nodes]
        points: Scores = _WEIGHT / max(pull.max() - pull.min(), 1) * pull
        return points

    if wishes:
        yield score
