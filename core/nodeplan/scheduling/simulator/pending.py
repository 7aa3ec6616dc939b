"""Which of the pods that are Pending already take part when others move, and which of them may preempt."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from random import Random

from nodeplan.cluster.pods import Pod
from nodeplan.kube.constraints import CORDON
from nodeplan.scheduling.framework.filters import Step
from nodeplan.scheduling.framework.pod_to_place import ClusterView, PodToPlace
from nodeplan.scheduling.plugins.default_preemption import preempt
from nodeplan.scheduling.plugins.inter_pod_affinity import PodAffinity
from nodeplan.scheduling.plugins.node_resources import ResourceFit
from nodeplan.scheduling.plugins.pod_topology_spread import TopologySpread
from nodeplan.scheduling.simulator.replay import Displacement, Move, waiting_move
from nodeplan.scheduling.snapshot.node_arrays import Mask
from nodeplan.scheduling.snapshot.occupancy import Occupancy


class PendingPods:
    """The Pending pods, sorted once for all scenarios by whether a move can give them what they lack."""

    def __init__(self, view: ClusterView, pending: Iterable[Pod], lowest_priority: int) -> None:
        occupancy = view.occupancy
        self._alike: dict[PodToPlace, list[Pod]] = defaultdict(list)
        for pod in pending:
            if not pod.needs.gated:
                self._alike[view.to_place(pod, is_new=False)].append(pod)
        possible = [kind for kind in self._alike if large_enough(kind).any()]
        self._competing = dict.fromkeys(kind for kind in possible if _has_chance(kind, occupancy))
        self.crowded_out = [self._alike[kind] for kind in possible if kind not in self._competing]
        strong = [kind for kind in possible if kind.may_preempt(lowest_priority) and not kind.unknown_rules]
        self._fitting = {kind for kind in strong if kind.feasible(occupancy).any()}
        # What a pod can preempt as things are is no harm of a change.
        self._blocked = {
            kind: _allowed_by_others(kind, occupancy)
            for kind in strong
            if kind not in self._fitting and not preempt(kind, occupancy, Random(0))
        }

    def moves(self, displaced: Displacement) -> Iterator[Move]:
        freed = dict.fromkeys(kind for kind in self._blocked if self._is_freed(kind, displaced))
        for kind in self._competing | freed:
            for pod in self._alike[kind]:
                yield waiting_move(pod, displaced.view, may_preempt=kind in freed or kind in self._fitting)

    def _is_freed(self, before: PodToPlace, displaced: Displacement) -> bool:
        """Whether the moves may open a node to a pod that could not even preempt."""
        view = displaced.view
        left = list({move.position for move in displaced.moves if move.position is not None})
        is_shut_out = view.out.lost[left].all() and not before.needs.constraints.tolerates(CORDON)
        if is_shut_out and not before.depends_on_others:
            return False
        after = view.to_place(before.pod, is_new=False)
        allowed = _allowed_by_others(after, displaced.emptied)
        if allowed[left].any() or (allowed & ~self._blocked[before]).any():
            return True
        arriving = {option.to_place.info for move in displaced.moves for option in move.options}
        queries = [each.query for each in after.varying if isinstance(each, TopologySpread | PodAffinity)]
        return any(query.counts(info) for query in queries for info in arriving)


def large_enough(to_place: PodToPlace) -> Mask:
    """The nodes that would take the pod if they were empty."""
    nodes, allocatable = to_place.suitable, to_place.subject.nodes.allocatable
    for each in to_place.varying:
        if isinstance(each, ResourceFit):
            nodes = nodes & (allocatable[each.row] >= each.amount)
    return nodes


def _has_chance(to_place: PodToPlace, occupancy: Occupancy) -> bool:
    """Whether a node has room for it, or will once it is drained."""
    checks = [each for each in to_place.varying if each.step in (Step.PORTS, Step.RESOURCES)]
    return to_place.needs.constraints.tolerates(CORDON) or bool(to_place.feasible(occupancy, checks).any())


def _allowed_by_others(to_place: PodToPlace, occupancy: Occupancy) -> Mask:
    return to_place.feasible(occupancy, [each for each in to_place.varying if each.spans_nodes])
