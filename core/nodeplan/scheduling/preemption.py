"""Which pods the scheduler would delete to make room for one of higher priority."""

from collections import Counter
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from nodeplan.cluster.budgets import Budget
from nodeplan.cluster.pods import Pod
from nodeplan.scheduling.candidates import Candidate
from nodeplan.scheduling.filters import Check, Request, Step
from nodeplan.scheduling.node_arrays import Mask
from nodeplan.scheduling.occupancy import Occupancy
from nodeplan.scheduling.victim_costs import PER_VICTIM, Cost, cheapest_first

_MOST_TRIED = 20
"""Nodes whose victims are worked out pod by pod. Where there are more, an estimate picks them."""


class Preemption(NamedTuple):
    position: int
    victims: list[Pod]
    cost: Cost


def preempt(candidate: Candidate, occupancy: Occupancy, dice: Random) -> Preemption | None:
    """For a pod that no node takes as it is. Changes nothing."""
    requests = [check for check in candidate.varying if isinstance(check, Request)]
    others = [check for check in candidate.varying if not isinstance(check, Request)]
    is_only_full = candidate.feasible(occupancy, others) & all(
        it.step is not Step.POD_AFFINITY for it in others
    )
    free, priority = candidate.views(occupancy)[0].free, candidate.needs.priority

    def on_node(position: int) -> Preemption | None:
        lower = [pod for pod in occupancy.pods_on(position).values() if pod.needs.priority < priority]
        spare = {it.resource: int(free[it.row, position]) - it.amount for it in requests}
        for pod in lower:
            _hold(spare, pod, -1)
        if min(spare.values()) < 0:
            return None
        lower.sort(key=lambda pod: (-pod.needs.priority, pod.started, dice.random()))
        protected = _beyond_budgets(candidate, lower)
        lower.sort(key=lambda pod: pod.uid not in protected)
        if is_only_full[position]:
            victims = _too_large(lower, spare)
        else:
            victims = _in_the_way(lower, candidate, occupancy.fork(), position)
        return Preemption(position, victims, _cost(victims, protected)) if victims else None

    possible = np.flatnonzero(_worth_trying(candidate, occupancy, requests, others))
    found: list[Preemption] = []
    if len(possible) <= _MOST_TRIED:
        found += filter(None, map(on_node, possible.tolist()))
    else:
        for estimate, position in cheapest_first(occupancy, possible, priority, requests, free, dice):
            if len(found) == _MOST_TRIED or any(it.cost <= estimate for it in found):
                break
            found += filter(None, [on_node(position)])
    return min(found, key=lambda it: (it.cost, dice.random()), default=None)


def _worth_trying(
    candidate: Candidate, occupancy: Occupancy, requests: Sequence[Request], others: Sequence[Check]
) -> Mask:
    """The nodes that are large enough, and where all else that is in the way may be a lower pod."""
    below, priority = occupancy.footprints.below, candidate.needs.priority
    possible = candidate.suitable & (occupancy.count(below(priority, None)) > 0)
    for request in requests:
        possible &= occupancy.nodes.allocatable[request.row] >= request.amount
    for check in others:
        if check.step is Step.POD_AFFINITY:
            possible &= candidate.feasible(occupancy, [check])
        elif check.query:
            possible &= ~check.refuses(occupancy) | (occupancy.count(below(priority, check.query)) > 0)
    return possible


def _cost(victims: Sequence[Pod], protected: set[str]) -> Cost:
    priorities = [victim.needs.priority for victim in victims]
    top = max(priorities)
    started = min(victim.started for victim in victims if victim.needs.priority == top)
    broken = sum(victim.uid in protected for victim in victims)
    return broken, top, sum(priorities) + PER_VICTIM * len(victims), -started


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


def _in_the_way(pods: Sequence[Pod], candidate: Candidate, trial: Occupancy, position: int) -> list[Pod]:
    """Takes all the pods away, and then puts back each that leaves the candidate its place."""
    for pod in pods:
        trial.remove(pod, position)
    victims = []
    for pod in pods if candidate.feasible(trial)[position] else ():
        trial.add(pod, position)
        if not candidate.feasible(trial)[position]:
            trial.remove(pod, position)
            victims.append(pod)
    return victims


def _beyond_budgets(candidate: Candidate, pods: Sequence[Pod]) -> set[str]:
    spent: Counter[Budget] = Counter()
    beyond = set()
    for pod in pods:
        for budget in candidate.setting.state.budgets.covering(pod):
            spent[budget] += 1
            if spent[budget] > budget.allowed:
                beyond.add(pod.uid)
    return beyond
