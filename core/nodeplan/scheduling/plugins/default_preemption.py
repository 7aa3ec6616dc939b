"""DefaultPreemption: which pods the scheduler would delete to make room for one of higher priority."""

from collections import Counter
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from nodeplan.cluster.budgets import Budget
from nodeplan.cluster.pods import Pod
from nodeplan.scheduling.framework.filters import Filter, Step
from nodeplan.scheduling.framework.pod_to_place import PodToPlace
from nodeplan.scheduling.plugins.node_resources import ResourceFit
from nodeplan.scheduling.snapshot.node_arrays import Mask, Numbers
from nodeplan.scheduling.snapshot.occupancy import Occupancy

_MOST_TRIED = 20
"""Nodes whose victims are worked out pod by pod. Where there are more, an estimate picks them."""
Cost = tuple[int, int, int, int]
"""Broken budgets, the top priority among the victims, their sum, and minus the start of the top one."""
_PER_VICTIM = 2**31
"""Added to each priority in the sum, as the scheduler does, so that fewer victims cost less."""
_COMPARED = 100
"""The scheduler stops once it has this many nodes, or a tenth of all. It starts at random."""


class Preemption(NamedTuple):
    position: int
    victims: list[Pod]
    cost: Cost


def preempt(to_place: PodToPlace, occupancy: Occupancy, dice: Random) -> Preemption | None:
    """The cheapest preemption for a pod that no node takes as it is. Changes nothing."""
    requests = [each for each in to_place.varying if isinstance(each, ResourceFit)]
    others = [each for each in to_place.varying if not isinstance(each, ResourceFit)]
    is_only_full = to_place.feasible(occupancy, others) & all(
        each.step is not Step.POD_AFFINITY for each in others
    )
    free, priority = to_place.occupancies(occupancy)[0].free, to_place.needs.priority

    def on_node(position: int) -> Preemption | None:
        lower = [pod for pod in occupancy.pods_on(position).values() if pod.needs.priority < priority]
        spare = {fit.resource: int(free[fit.row, position]) - fit.amount for fit in requests}
        for pod in lower:
            _hold(spare, pod, -1)
        if min(spare.values()) < 0:
            return None
        lower.sort(key=lambda pod: (-pod.needs.priority, pod.started, dice.random()))
        protected = _beyond_budgets(to_place, lower)
        lower.sort(key=lambda pod: pod.uid not in protected)
        if is_only_full[position]:
            victims = _too_large(lower, spare)
        else:
            victims = _in_the_way(lower, to_place, occupancy.fork(), position)
        return Preemption(position, victims, _cost(victims, protected)) if victims else None

    possible = np.flatnonzero(_worth_trying(to_place, occupancy, requests, others))
    found: list[Preemption] = []
    if len(possible) <= _MOST_TRIED:
        found += filter(None, map(on_node, possible.tolist()))
    else:
        for estimate, position in _cheapest_first(occupancy, possible, priority, requests, free, dice):
            if len(found) == _MOST_TRIED or any(best.cost <= estimate for best in found):
                break
            found += filter(None, [on_node(position)])
    return min(found, key=lambda each: (each.cost, dice.random()), default=None)


def _worth_trying(
    to_place: PodToPlace, occupancy: Occupancy, requests: Sequence[ResourceFit], others: Sequence[Filter]
) -> Mask:
    """The nodes that are large enough, and where all else that is in the way may be a lower pod."""
    below, priority = occupancy.infos.below, to_place.needs.priority
    possible = to_place.suitable & (occupancy.count(below(priority, None)) > 0)
    for request in requests:
        possible &= occupancy.nodes.allocatable[request.row] >= request.amount
    for each in others:
        if each.step is Step.POD_AFFINITY:
            possible &= to_place.feasible(occupancy, [each])
        elif each.query:
            possible &= ~each.refuses(occupancy) | (occupancy.count(below(priority, each.query)) > 0)
    return possible


def _cost(victims: Sequence[Pod], protected: set[str]) -> Cost:
    priorities = [victim.needs.priority for victim in victims]
    top = max(priorities)
    started = min(victim.started for victim in victims if victim.needs.priority == top)
    broken = sum(victim.uid in protected for victim in victims)
    return broken, top, sum(priorities) + _PER_VICTIM * len(victims), -started


def _hold(spare: dict[str, int], pod: Pod, sign: int) -> None:
    spare["pods"] -= sign
    for name, amount in pod.requests:
        if name in spare:
            spare[name] -= sign * amount


def _too_large(pods: Sequence[Pod], spare: dict[str, int]) -> list[Pod]:
    """`_in_the_way`, far quicker, for a node on which only resources are short."""
    victims = []
    for pod in pods:
        _hold(spare, pod, 1)
        if min(spare.values()) < 0:
            _hold(spare, pod, -1)
            victims.append(pod)
    return victims


def _in_the_way(pods: Sequence[Pod], to_place: PodToPlace, trial: Occupancy, position: int) -> list[Pod]:
    """Takes all the pods away, and then puts back each that leaves room for the pod to place."""
    for pod in pods:
        trial.remove(pod, position)
    victims = []
    for pod in pods if to_place.feasible(trial)[position] else ():
        trial.add(pod, position)
        if not to_place.feasible(trial)[position]:
            trial.remove(pod, position)
            victims.append(pod)
    return victims


def _beyond_budgets(to_place: PodToPlace, pods: Sequence[Pod]) -> set[str]:
    spent: Counter[Budget] = Counter()
    beyond = set()
    for pod in pods:
        for budget in to_place.subject.state.budgets.covering(pod):
            spent[budget] += 1
            if spent[budget] > budget.allowed:
                beyond.add(pod.uid)
    return beyond


def _cheapest_first(
    occupancy: Occupancy,
    positions: Numbers,
    priority: int,
    requests: Sequence[ResourceFit],
    free: Numbers,
    dice: Random,
) -> Iterator[tuple[Cost, int]]:
    """Each node whose lower pods hold enough, with its cost by resources alone. Sorted within each batch."""
    positions = np.roll(positions, dice.randrange(len(positions)))
    wanted = max(_COMPARED, len(positions) // 10)
    rows, amounts = [fit.row for fit in requests], np.array([[fit.amount] for fit in requests])
    while len(positions):
        batch: list[tuple[Cost, int]] = []
        while len(positions) and len(batch) < wanted:
            some, positions = positions[:wanted], positions[wanted:]
            batch += _costs(occupancy, some, priority, rows, free[:, some][rows] - amounts)
        del batch[wanted:]
        yield from sorted(batch, key=lambda costed: (costed[0], dice.random()))


def _costs(
    occupancy: Occupancy, positions: Numbers, priority: int, rows: list[int], spare: Numbers
) -> Iterator[tuple[Cost, int]]:
    """Takes all lower pods away, and puts back on every node its first, then its second, and so on."""
    tables = [occupancy.ranking(position) for position in positions.tolist()]
    pods, nodes = np.concatenate(tables), np.repeat(np.arange(len(tables)), list(map(len, tables)))
    is_lower = pods[:, -2] < priority
    pods, nodes = pods[is_lower], nodes[is_lower]
    turns = np.arange(len(nodes)) - np.searchsorted(nodes, nodes)
    table = np.zeros((turns.max() + 1, len(rows) + 2, len(tables)), np.int64)
    table[turns, :, nodes] = pods[:, [*rows, -2, -1]]
    held, priorities, starts = table[:, :-2], table[:, -2], table[:, -1]
    spare = spare + held.sum(axis=0)
    is_enough = spare.min(axis=0) >= 0
    if not is_enough.any():
        return
    is_victim = np.zeros(priorities.shape, np.bool_)
    for turn, amounts in enumerate(held):
        is_victim[turn] = (amounts > spare).any(axis=0)
        spare -= amounts * ~is_victim[turn]
    first = is_victim.argmax(axis=0), np.arange(len(tables))
    # A node with no victim here has some other pod in the way, of any priority.
    top = np.where(is_victim.any(axis=0), priorities[first], -_PER_VICTIM)
    total = ((priorities + _PER_VICTIM) * is_victim).sum(axis=0)
    found = np.stack((top, total, -starts[first], positions))[:, is_enough]
    for highest, summed, lateness, position in found.T.tolist():
        yield (0, highest, summed, lateness), position
