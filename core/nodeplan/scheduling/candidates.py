"""A pod that needs a node, with every check that the scheduler would make of it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import groupby
from operator import attrgetter

import numpy as np

from nodeplan.cluster.namespaces import NAME_LABEL
from nodeplan.cluster.pods import Pod
from nodeplan.cluster.state import ClusterState
from nodeplan.kube.constraints import CORDON, Constraints
from nodeplan.kube.needs import DEFAULT_SCHEDULER, PodRule, Spread
from nodeplan.kube.node import Node
from nodeplan.kube.resources import NAMESPACES
from nodeplan.scheduling import filters, obstacles
from nodeplan.scheduling.filters import Check, Fixed, Step
from nodeplan.scheduling.footprints import Footprint, InUse, Query, claims_of
from nodeplan.scheduling.loss import Loss
from nodeplan.scheduling.node_arrays import Mask
from nodeplan.scheduling.obstacles import Cause, Obstacle
from nodeplan.scheduling.occupancy import Occupancy
from nodeplan.scheduling.volume_rules import VolumeRuleReader

_SKEWED = "node(s) didn't match pod topology spread constraints"
_IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by "
    "another pod"
)


@dataclass(frozen=True)
class Setting:
    """A cluster with some nodes out of service."""

    state: ClusterState
    occupancy: Occupancy
    """Only for its nodes and footprints. A check is given the occupancy to go by."""
    lost: Mask
    loss: Loss
    nominated: Sequence[Pod]
    """Pending pods that have preempted others, and wait for that room."""
    _candidates: dict[tuple[Footprint, bool, str], "Candidate"] = field(default_factory=dict)
    node_checks: dict[Constraints, list[Check]] = field(default_factory=dict)
    """Shared by all pods that choose their nodes alike."""

    @cached_property
    def present(self) -> Mask:
        return ~self.lost if self.loss is Loss.REMOVED else self.occupancy.nodes.everywhere

    def candidate(self, pod: Pod, *, is_new: bool) -> "Candidate":
        """One for all pods that are alike. `is_new` is for a replacement that does not exist yet."""
        key = self.occupancy.footprints.of(pod), is_new, pod.nominated_node and pod.uid
        if key not in self._candidates:
            self._candidates[key] = Candidate(self, pod, is_new=is_new)
        return self._candidates[key]


class Candidate:
    def __init__(self, setting: Setting, pod: Pod, *, is_new: bool) -> None:
        self.setting, self.pod, self.needs = setting, pod, pod.needs
        self._nodes, self._footprints = setting.occupancy.nodes, setting.occupancy.footprints
        self.footprint = self._footprints.of(pod)
        volumes = VolumeRuleReader(setting.state, self._nodes, pod, is_new=is_new).rules
        self.doubts = volumes.doubts
        """Rules that are left out, so that a node may pass here and not in the cluster."""
        self.mysteries = list(self._mysteries())
        """What makes even a refusal mean nothing."""
        self.failures = [*self._contradictions(), *volumes.failures]
        """What fails it on every node, with the scheduler's words."""
        if (node_checks := setting.node_checks.get(self.needs.constraints)) is None:
            node_checks = setting.node_checks[self.needs.constraints] = list(self._node_checks())
        self._own_checks = [*node_checks, *self._room_checks(), *volumes.checks, *self._pod_checks()]
        self.suitable = setting.present & (not self.failures)
        """The nodes that no fixed check refuses."""
        for check in self._own_checks:
            if isinstance(check, Fixed):
                self.suitable &= ~check.refused
        self._nominated = [
            it for it in setting.nominated if it.needs.priority >= self.needs.priority and it.uid != pod.uid
        ]
        self._stance_count = -1
        self._catch_up()

    @property
    def checks(self) -> list[Check]:
        """In the scheduler's order."""
        self._catch_up()
        return self._checks

    @property
    def depends_on_others(self) -> bool:
        return any(check.spans_nodes for check in self.varying)

    def may_preempt(self, lowest_priority: int) -> bool:
        needs = self.needs
        return needs.preempts and needs.priority > lowest_priority and not needs.constraints.node_name

    @property
    def varying(self) -> list[Check]:
        self._catch_up()
        return self._varying

    def views(self, occupancy: Occupancy) -> list[Occupancy]:
        """A node must pass with the nominated pods on it, and without."""
        if not self._nominated:
            return [occupancy]
        reserved = occupancy.fork()
        for pod in self._nominated:
            reserved.add(pod, self._nodes.positions[pod.nominated_node])
        return [reserved, occupancy]

    def feasible(self, occupancy: Occupancy, checks: Sequence[Check] | None = None) -> Mask:
        """With `checks`, as if those were the only ones that vary."""
        refused = ~self.suitable
        for view in self.views(occupancy):
            for check in self.varying if checks is None else checks:
                refused |= check.refuses(view)
        return ~refused

    def first_refusals(self, occupancy: Occupancy) -> Iterator[tuple[Check, Occupancy, Mask]]:
        """Each check with the nodes that report it: those that no earlier step has refused."""
        left = self.setting.present
        for view in self.views(occupancy):
            for step, checks in groupby(self.checks, attrgetter("step")):
                reached = left
                for check in checks:
                    refused = check.refuses(view) & (left if step is Step.SPREAD else reached)
                    left = left & ~refused
                    if refused.any():
                        yield check, view, refused

    def reasons(self, occupancy: Occupancy) -> dict[str, int]:
        """The counts of a FailedScheduling event. What fails the whole pod counts for every node."""
        if not (total := int(self.setting.present.sum())):
            return {"no nodes available to schedule pods": 0}
        if self.failures:
            return {self.failures[0][0]: total}
        by_reason: dict[str, Mask] = {}
        for check, _, refused in self.first_refusals(occupancy):
            by_reason[check.reason] = refused | by_reason.get(check.reason, False)
        return dict(Counter({reason: int(nodes.sum()) for reason, nodes in by_reason.items()}).most_common())

    def resolved(self, rule: PodRule) -> PodRule:
        return rule.of_pod(self.pod.namespace, self.footprint.labels)

    def peers(self, spread: Spread) -> Query:
        rule = self.resolved(spread.rule)
        if rule.selector is not None and not rule.selector.requirements:
            # Here alone, an empty selector counts no pod.
            rule = PodRule(rule.topology_key, None)
        return self._footprints.matching((rule,), False)

    def eligible(self, spread: Spread) -> Mask:
        """The nodes that its policies let a spread constraint count."""
        nodes = self.setting.present
        if spread.honors_affinity:
            nodes = nodes & self._nodes.selected(self.needs.constraints)
        return nodes & ~self._tainted if spread.honors_taints else nodes

    def _catch_up(self) -> None:
        """Other pods' anti-affinities become known as their replacements do."""
        if self._stance_count == self._footprints.stance_count:
            return
        self._stance_count = self._footprints.stance_count
        self.stances = self._footprints.stances_toward(self.footprint)
        reason, holding = "node(s) didn't satisfy existing pods anti-affinity rules", self._footprints.holding
        repelled = [
            filters.Apart(
                Step.EXISTING_ANTI_AFFINITY,
                reason,
                it.rule,
                self._nodes.domains(it.rule.topology_key),
                holding(it),
            )
            for it in self.stances
            if it.weight is None
        ]
        checks = [*self._own_checks, *repelled]
        if self.needs.constraints.node_name:
            # It skips the scheduler, and meets only what its kubelet checks.
            checks = [check for check in checks if check.step <= Step.RESOURCES]
        self._checks = sorted(checks, key=attrgetter("step"))
        self._varying: list[Check] = [check for check in self._checks if not isinstance(check, Fixed)]

    def _mysteries(self) -> Iterator[str]:
        needs = self.needs
        if needs.unreadable:
            yield f"The spec of {self.pod.full_name} cannot be read: {needs.unreadable}"
        if needs.scheduler != DEFAULT_SCHEDULER:
            yield f"It is placed by the scheduler {needs.scheduler}, whose rules are not known."
        if needs.gated:
            yield "It has scheduling gates, so waits for whatever removes them."
        if not self.setting.state.has(NAMESPACES):
            others = self._footprints.rules_choosing_namespaces()
            toward = [it for it in others if it.selector and it.selector.matches(self.footprint.labels)]
            chosen = (rule.namespace_selector for rule in (*needs.affinity, *needs.anti_affinity, *toward))
            if any(selector and selector.keys - {NAME_LABEL} for selector in chosen):
                yield "A pod affinity depends on the labels of namespaces, which could not be read."

    @cached_property
    def _named_nodes(self) -> set[str] | None:
        """The only nodes that are tried, if every term of the node affinity names some."""
        affinity, names = self.needs.constraints.affinity, set[str]()
        for term in affinity.terms if affinity else ():
            lists = [set(it.values) for it in term.match_fields if it.operator == "In"]
            if not lists:
                return None
            names |= set.intersection(*lists)
        return names if affinity and affinity.terms else None

    def _contradictions(self) -> Iterator[tuple[str, Obstacle]]:
        if self._named_nodes == set():
            message = "its node affinity names different nodes in one term"
            yield "pod affinity terms conflict", Obstacle(Cause.NODE_NAME, message, "correct its matchFields")

    @cached_property
    def _tainted(self) -> Mask:
        constraints = self.needs.constraints
        tainted = self._nodes.tainted(constraints.tolerations)
        is_barred = not all(map(constraints.tolerates, self.setting.loss.taints))
        return tainted | self.setting.lost if is_barred else tainted

    def _node_checks(self) -> Iterator[Check]:
        constraints, nodes = self.needs.constraints, self._nodes
        if names := {constraints.node_name} if constraints.node_name else self._named_nodes:
            reason = "node(s) didn't satisfy plugin(s) [NodeAffinity]"
            if constraints.node_name:
                reason = "node(s) didn't match the requested node name"
            message = f"it may run only on {', '.join(sorted(names))}"
            tied = Obstacle(Cause.NODE_NAME, message, "let it run on other nodes", effort=20)
            yield Fixed(Step.NAMED_NODES, reason, ~nodes.named(*names), lambda _: [tied])
        if not constraints.tolerates(CORDON):
            closed = (
                nodes.cordoned | self.setting.lost if self.setting.loss is Loss.DRAINED else nodes.cordoned
            )
            yield Fixed(Step.UNSCHEDULABLE, "node(s) were unschedulable", closed, obstacles.cordon_obstacles)
        explain = partial(obstacles.taint_obstacles, constraints)
        yield Fixed(Step.TAINTS, "node(s) had untolerated taint(s)", self._tainted, explain)
        yield Fixed(
            Step.NODE_AFFINITY,
            "node(s) didn't match Pod's node affinity/selector",
            ~nodes.selected(Constraints(constraints.selector, constraints.affinity)),
            partial(obstacles.selector_obstacles, constraints),
        )

    def _room_checks(self) -> Iterator[Check]:
        holding, tags = self._footprints.holding, self.footprint.tags
        for exclusive in self.needs.exclusives:
            step, reason, what = Step.DISKS, "node(s) had no available disk", "the disk"
            if exclusive.is_port:
                step, what = Step.PORTS, "host port"
                reason = "node(s) didn't have free ports for the requested pod ports"
            for mark in exclusive.clashes:
                yield filters.Taken(step, reason, f"{what} {exclusive.name}", holding(mark))
        for (name, _), (row, amount) in zip(
            (*self.pod.requests, ("pods", 1)), self.footprint.amounts, strict=True
        ):
            reason = "Too many pods" if name == "pods" else f"Insufficient {name}"
            yield filters.Request(Step.RESOURCES, reason, name, row, amount)
        for claim in claims_of(self.pod):
            if InUse(claim) in tags:
                what = f"the ReadWriteOncePod claim {claim}"
                yield filters.Taken(Step.CLAIM_IN_USE, _IN_USE, what, holding(InUse(claim)), anywhere=True)
        for driver, row in self._nodes.driver_rows.items():
            if volumes := tuple(volume for volume in self.footprint.volumes if volume.row == row):
                yield filters.VolumeLimit(
                    Step.VOLUME_LIMITS, "node(s) exceed max volume count", driver, volumes
                )

    def _pod_checks(self) -> Iterator[Check]:
        needs, domains_of, matching = self.needs, self._nodes.domains, self._footprints.matching
        keyed = [domains_of(spread.rule.topology_key).has_key for spread in needs.spread]
        for spread in needs.spread:
            rule, domains = self.resolved(spread.rule), domains_of(spread.rule.topology_key)
            explain = partial(_missing_key, rule.topology_key)
            yield Fixed(Step.SPREAD, f"{_SKEWED} (missing required label)", ~domains.has_key, explain)
            eligible = self.eligible(spread) & np.all(keyed, axis=0)
            counted = np.flatnonzero(np.bincount(domains.of_node[eligible]))
            is_own_peer = self._footprints.matches(rule, self.footprint)
            yield filters.Skew(
                Step.SPREAD, _SKEWED, spread, domains, self.peers(spread), eligible, counted, is_own_peer
            )
        if rules := tuple(map(self.resolved, needs.affinity)):
            partners, topologies = matching(rules, True), tuple(domains_of(it.topology_key) for it in rules)
            reason = "node(s) didn't match pod affinity rules"
            yield filters.Together(
                Step.POD_AFFINITY, reason, rules, topologies, partners, partners.test(self.footprint)
            )
        for rule in map(self.resolved, needs.anti_affinity):
            reason, domains = "node(s) didn't match pod anti-affinity rules", domains_of(rule.topology_key)
            yield filters.Apart(Step.POD_ANTI_AFFINITY, reason, rule, domains, matching((rule,), True))


def _missing_key(key: str, node: Node) -> Iterator[Obstacle]:
    message = f"the node lacks the label {key}, which its topology spread needs"
    yield Obstacle(Cause.LABEL, message, f"give {node.name} the label {key}", key, 1.1)
