"""PodTopologySpread: how evenly a workload's pods must lie over zones or nodes, and how they prefer to."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nodeplan.cluster.workloads import PER_POD_LABELS
from nodeplan.kube.needs import PodRule, Spread
from nodeplan.kube.node import Node
from nodeplan.kube.selectors import Selector, as_requirements
from nodeplan.kube.topology import HOST_LABEL, ZONE_LABELS
from nodeplan.scheduling.framework.filters import Filter, StaticFilter, Step
from nodeplan.scheduling.framework.obstacles import Advice, Cause, Obstacle
from nodeplan.scheduling.framework.pod_to_place import PodOnNodes, PodToPlace, Score
from nodeplan.scheduling.snapshot.node_arrays import Domains, Mask, Numbers, Scores
from nodeplan.scheduling.snapshot.occupancy import Occupancy
from nodeplan.scheduling.snapshot.pod_info import Query

_SKEWED = "node(s) didn't match pod topology spread constraints"
_DEFAULT_SKEWS = {HOST_LABEL: 3, ZONE_LABELS[0]: 5}
_SPREAD_BY_DEFAULT = ("ReplicaSet", "ReplicationController", "StatefulSet")
_WEIGHT = 200


@dataclass(frozen=True, slots=True)
class TopologySpread(Filter):
    spread: Spread
    domains: Domains
    peers: Query
    eligible: Mask
    """The nodes whose pods are counted."""
    counted: Numbers
    """The domains that have such a node."""
    is_own_peer: bool

    @property
    def query(self) -> Query:
        return self.peers

    @property
    def lacks_domains(self) -> bool:
        return len(self.counted) < max(self.spread.min_domains, 1)

    def totals(self, occupancy: Occupancy) -> tuple[Scores, float]:
        """The peers in each domain, and the number that the skew is measured from."""
        totals = self.domains.totals(occupancy.count(self.peers) * self.eligible)
        return totals, 0 if self.lacks_domains else totals[self.counted].min()

    def refuses(self, occupancy: Occupancy) -> Mask:
        totals, floor = self.totals(occupancy)
        over = totals > floor + self.spread.max_skew - self.is_own_peer
        over[0] = False
        return over[self.domains.of_node]

    def obstacles(self, occupancy: Occupancy, position: int) -> Iterator[Obstacle]:
        key, (totals, floor) = self.spread.rule.topology_key, self.totals(occupancy)
        skew = int(totals[self.domains.of_node[position]] + self.is_own_peer - floor)
        if len(self.counted) < self.spread.min_domains:
            where = f"there are {len(self.counted)} domains, and minDomains is {self.spread.min_domains}"
            fix = f"add a node with another {key}"
        else:
            emptiest = occupancy.nodes.nodes[
                np.argmax(self.eligible & (totals[self.domains.of_node] == floor))
            ]
            where = f"{emptiest.labels[key]} has {int(floor)} of its pods"
            fix = f"make room in {key}={emptiest.labels[key]}"
        message = f"the spread over {key} would exceed maxSkew {self.spread.max_skew}: {where}"
        yield Obstacle(Cause.SPREAD, message, (Advice(fix), Advice(f"raise maxSkew to {skew}")), key, 1.4)

    def weakest_domain(self, by_node: Numbers) -> float:
        """The least sum over a counted domain. Whichever ends up emptiest lets the pod in."""
        return (
            0
            if self.lacks_domains
            else float(self.domains.totals(by_node * self.eligible)[self.counted].min())
        )


def filters(pod: PodToPlace) -> Iterator[Filter]:
    subject, spreads = pod.subject, pod.needs.spread
    keyed = [subject.nodes.domains(spread.rule.topology_key).has_key for spread in spreads]
    for spread in spreads:
        rule, domains = subject.resolved(spread.rule), subject.nodes.domains(spread.rule.topology_key)

        def lacks_key(node: Node, key: str = rule.topology_key) -> Iterator[Obstacle]:
            message = f"the node lacks the label {key}, which its topology spread needs"
            yield Obstacle(Cause.LABEL, message, (Advice(f"give {node.name} the label {key}"),), key, 1.1)

        yield StaticFilter(Step.SPREAD, f"{_SKEWED} (missing required label)", ~domains.has_key, lacks_key)
        eligible = _eligible(pod, spread) & np.all(keyed, axis=0)
        counted = np.flatnonzero(np.bincount(domains.of_node[eligible]))
        peers, is_own_peer = _peers(subject, spread), subject.infos.matches(rule, subject.info)
        yield TopologySpread(Step.SPREAD, _SKEWED, spread, domains, peers, eligible, counted, is_own_peer)


def scores(subject: PodOnNodes) -> Iterator[Score]:
    written = subject.pod.needs.preferred_spread
    spreads = [
        (spread, subject.nodes.domains(spread.rule.topology_key), _peers(subject, spread))
        for spread in written or _default_spreads(subject)
    ]

    def score(pod: PodToPlace, occupancy: Occupancy, nodes: Numbers) -> Scores:
        crowding, is_keyed = np.zeros(len(nodes)), np.ones(len(nodes), np.bool_)
        for spread, domains, peers in spreads:
            counts, has_key = occupancy.count(peers), domains.has_key[nodes]
            if domains.are_single_nodes:
                near, size = counts[nodes].astype(np.float64), len(nodes)
            else:
                where = domains.of_node[nodes]
                near = domains.totals(counts * _eligible(pod, spread))[where]
                size = int(np.count_nonzero(np.bincount(where)))
            crowding += (near * math.log(size + 2) + (spread.max_skew - 1)) * has_key
            is_keyed &= has_key
        crowding = crowding.round()
        most = max(crowding.max(), 1)
        points: Scores = _WEIGHT / most * (most + crowding.min() - crowding)
        # A node without a key scores nothing, unless the constraints are the default ones.
        return points * is_keyed if written else points

    if spreads:
        yield score


def _default_spreads(subject: PodOnNodes) -> Iterator[Spread]:
    pod = subject.pod
    if not pod.needs.spread and pod.controller_kind in _SPREAD_BY_DEFAULT:
        shared = {key: value for key, value in pod.labels if key not in PER_POD_LABELS}
        selector = Selector(as_requirements(shared))
        yield from (Spread(PodRule(key, selector), skew) for key, skew in _DEFAULT_SKEWS.items())


def _peers(subject: PodOnNodes, spread: Spread) -> Query:
    rule = subject.resolved(spread.rule)
    # Here alone, an empty selector counts no pod.
    selector = rule.selector if rule.selector and rule.selector.requirements else None
    return subject.infos.matching((PodRule("", selector, rule.namespaces),), False)


def _eligible(pod: PodToPlace, spread: Spread) -> Mask:
    """The nodes that its policies let a spread constraint count."""
    nodes = pod.out.present
    if spread.honors_affinity:
        nodes = nodes & pod.subject.nodes.selected(pod.needs.constraints)
    return nodes & ~pod.tainted if spread.honors_taints else nodes
