"""Which of the feasible nodes the scheduler prefers, by the weights of its default profile."""

import math
from collections.abc import Iterator
from random import Random

import numpy as np

from nodeplan.kube.needs import PodRule, Spread
from nodeplan.kube.selectors import Selector, as_requirements
from nodeplan.scheduling.candidates import Candidate
from nodeplan.scheduling.node_arrays import Mask, Numbers, Scores
from nodeplan.scheduling.occupancy import Occupancy
from nodeplan.scheduling.replacements import PER_POD_LABELS

_DEFAULT_SKEWS = {"kubernetes.io/hostname": 3, "topology.kubernetes.io/zone": 5}
_SPREAD_BY_DEFAULT = ("ReplicaSet", "ReplicationController", "StatefulSet")
_NOISE = np.frombuffer(Random(0).randbytes(8192), np.uint8) / 256


def _searched(feasible: Numbers, node_count: int, dice: Random) -> Numbers:
    """In a large cluster the search stops early, and starts wherever the last one ended."""
    enough = max(100, node_count * max(5, 50 - node_count // 125) // 100)
    if len(feasible) <= enough:
        return feasible
    start = dice.randrange(len(feasible))
    return np.concatenate(
        (feasible[start : start + enough], feasible[: max(0, start + enough - len(feasible))])
    )


class Scorer:
    def __init__(self, candidate: Candidate) -> None:
        needs, occupancy = candidate.needs, candidate.setting.occupancy
        self._candidate, self._nodes = candidate, occupancy.nodes
        requests = dict(candidate.pod.requests)
        self._asks_nothing = not (requests.get("cpu") or requests.get("memory"))
        self._requests = np.array([[float(requests.get(name, 0))] for name in ("cpu", "memory")])
        self._scored = np.array([[float(amount)] for amount in needs.scored])
        self._reluctance = self._nodes.reluctance(needs.constraints.tolerations)
        self._preference = self._nodes.preference(needs.preferred_nodes) if needs.preferred_nodes else None
        self._spreads = [
            (
                it.max_skew,
                self._nodes.domains(it.rule.topology_key),
                candidate.peers(it),
                candidate.eligible(it),
            )
            for it in needs.preferred_spread or self._default_spreads()
        ]
        footprints = occupancy.footprints
        own = [(weight, candidate.resolved(rule)) for weight, rule in needs.preferred_pods]
        self._wishes = [
            *((weight, rule.topology_key, footprints.matching((rule,), True)) for weight, rule in own),
            *(
                (it.weight, it.rule.topology_key, footprints.holding(it))
                for it in candidate.stances
                if it.weight
            ),
        ]

    def choose(self, occupancy: Occupancy, feasible: Mask, dice: Random, noise: float) -> int | None:
        """`noise` is the most points that chance adds: for ties, and for scores that are not known here."""
        nodes = feasible.nonzero()[0]
        if len(nodes) < 2:
            return int(nodes[0]) if len(nodes) else None
        nodes = _searched(nodes, len(feasible), dice)
        total = noise * _NOISE.take(nodes + dice.randrange(len(_NOISE)), mode="wrap")
        for scores in self._scores(occupancy, nodes):
            total += scores
        return int(nodes[total.argmax()])

    def _default_spreads(self) -> Iterator[Spread]:
        pod = self._candidate.pod
        if not pod.needs.spread and pod.controller_kind in _SPREAD_BY_DEFAULT:
            shared = {key: value for key, value in pod.labels if key not in PER_POD_LABELS}
            selector = Selector(as_requirements(shared))
            yield from (Spread(PodRule(key, selector), skew) for key, skew in _DEFAULT_SKEWS.items())

    def _scores(self, occupancy: Occupancy, nodes: Numbers) -> Iterator[Scores]:
        whole = np.maximum(self._nodes.allocatable[:2].take(nodes, axis=1), 1)
        used = np.minimum((occupancy.scored.take(nodes, axis=1) + self._scored) / whole, 1)
        yield -50 * (used[0] + used[1])
        if not self._asks_nothing:
            left = np.maximum((occupancy.free[:2].take(nodes, axis=1) - self._requests) / whole, 0)
            yield -50 * np.abs(left[0] - left[1])
        for weight, by_node in ((-300, self._reluctance), (200, self._preference)):
            if by_node is not None and (most := by_node[nodes].max()) > 0:
                yield weight / most * by_node[nodes]
        if self._spreads:
            yield self._spread_scores(occupancy, nodes)
        if self._wishes:
            pull = np.zeros(len(nodes))
            for weight, key, query in self._wishes:
                pull += weight * self._nodes.domains(key).around(occupancy.count(query))[nodes]
            yield 200 / max(pull.max() - pull.min(), 1) * pull

    def _spread_scores(self, occupancy: Occupancy, nodes: Numbers) -> Scores:
        crowding = np.zeros(len(nodes))
        ignored = np.zeros(len(nodes), np.bool_)
        for max_skew, domains, peers, eligible in self._spreads:
            counts, has_key = occupancy.count(peers), domains.has_key[nodes]
            if domains.are_single_nodes:
                near, size = counts[nodes].astype(np.float64), len(nodes)
            else:
                where = domains.of_node[nodes]
                near, size = (
                    domains.totals(counts * eligible)[where],
                    int(np.count_nonzero(np.bincount(where))),
                )
            crowding += (near * math.log(size + 2) + (max_skew - 1)) * has_key
            ignored |= ~has_key
        crowding = crowding.round()
        most = max(crowding.max(), 1)
        scores: Scores = 200 / most * (most + crowding.min() - crowding)
        # A node without a key scores nothing, unless the constraints are the default ones.
        return scores * ~ignored if self._candidate.needs.preferred_spread else scores
