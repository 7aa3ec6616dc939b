"""Which of the pods that are Pending already take part when others move, and which of them may preempt."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from random import Random

from nodeplan.cluster.pods import Pod
from nodeplan.kube.constraints import CORDON
from nodeplan.scheduling.candidates import Candidate, Setting
from nodeplan.scheduling.filters import Request, Skew, Step, Together
from nodeplan.scheduling.node_arrays import Mask
from nodeplan.scheduling.occupancy import Occupancy
from nodeplan.scheduling.preemption import preempt
from nodeplan.scheduling.replay import Displacement, Move, waiting_move


class Waiting:
    """Most lack something that no move gives, and are sorted out once for all scenarios."""

    def __init__(self, setting: Setting, pending: Iterable[Pod], lowest_priority: int) -> None:
        occupancy = setting.occupancy
        self._alike: dict[Candidate, list[Pod]] = defaultdict(list)
        for pod in pending:
            if not pod.needs.gated:
                self._alike[setting.candidate(pod, is_new=False)].append(pod)
        possible = [it for it in self._alike if _large_enough(it).any()]
        self._competing = dict.fromkeys(it for it in possible if _has_chance(it, occupancy))
        self.crowded_out = [self._alike[it] for it in possible if it not in self._competing]
        strong = [it for it in possible if it.may_preempt(lowest_priority) and not it.mysteries]
        self._fitting = {it for it in strong if it.feasible(occupancy).any()}
        # What a pod can preempt as things are is no harm of a change.
        self._blocked = {
            it: _allowed_by_others(it, occupancy)
            for it in strong
            if it not in self._fitting and not preempt(it, occupancy, Random(0))
        }

    def moves(self, displaced: Displacement) -> Iterator[Move]:
        freed = dict.fromkeys(it for it in self._blocked if self._is_freed(it, displaced))
        for candidate in self._competing | freed:
            may_preempt = candidate in freed or candidate in self._fitting
            for pod in self._alike[candidate]:
                yield waiting_move(pod, displaced.setting, may_preempt=may_preempt)

    def _is_freed(self, before: Candidate, displaced: Displacement) -> bool:
        """Whether the moves may open a node to a pod that could not even preempt."""
        setting = displaced.setting
        left = list({move.position for move in displaced.moves if move.position is not None})
        is_shut_out = setting.lost[left].all() and not before.needs.constraints.tolerates(CORDON)
        if is_shut_out and not before.depends_on_others:
            return False
        after = setting.candidate(before.pod, is_new=False)
        allowed = _allowed_by_others(after, displaced.emptied)
        if allowed[left].any() or (allowed & ~self._blocked[before]).any():
            return True
        arriving = {it.candidate.footprint for move in displaced.moves for it in move.options}
        return any(
            check.query.counts(footprint)
            for check in after.varying
            if isinstance(check, Skew | Together)
            for footprint in arriving
        )


def _large_enough(candidate: Candidate) -> Mask:
    nodes, allocatable = candidate.suitable, candidate.setting.occupancy.nodes.allocatable
    for check in candidate.varying:
        if isinstance(check, Request):
            nodes = nodes & (allocatable[check.row] >= check.amount)
    return nodes


def _has_chance(candidate: Candidate, occupancy: Occupancy) -> bool:
    """Whether a node has room for it, or will once it is drained."""
    checks = [it for it in candidate.varying if it.step in (Step.PORTS, Step.RESOURCES)]
    return candidate.needs.constraints.tolerates(CORDON) or bool(candidate.feasible(occupancy, checks).any())


def _allowed_by_others(candidate: Candidate, occupancy: Occupancy) -> Mask:
    return candidate.feasible(occupancy, [check for check in candidate.varying if check.spans_nodes])
