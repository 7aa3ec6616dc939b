"""Which pods the scheduler would delete to make room for one of higher priority."""

from collections import Counter
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from nodeplan.cluster.budgets import Budget
from nodeplan.cluster.pods import Pod
from nodeplan.scheduling.candidates import Candidate
from nodeplan.scheduling.filters import Request, Step
from nodeplan.scheduling.occupancy import Occupancy

_SMALL_CLUSTER, _COMPARED_IF_SMALL, _COMPARED_IF_LARGE = 100, 20, 3
"""The scheduler compares at least 100 nodes, from a random start. Here that would take too long."""


class Preemption(NamedTuple):
    position: int
    victims: list[Pod]
    broken_budgets: int

    @property
    def cost(self) -> tuple[float, ...]:
        priorities = [victim.needs.priority for victim in self.victims]
        top = max(priorities)
        started = min(victim.created for victim in self.victims if victim.needs.priority == top)
        return self.broken_budgets, top, sum(it + 2**31 for it in priorities), -started


def preempt(candidate: Candidate, occupancy: Occupancy, dice: Random) -> Preemption | None:
    """For a pod that no node takes as it is. Changes nothing."""
    requests = [check for check in candidate.varying if isinstance(check, Request)]
    others = [check for check in candidate.varying if not isinstance(check, Request)]
    possible = candidate.feasible(occupancy, [check for check in others if check.step is Step.POD_AFFINITY])
    for request in requests:
        possible &= occupancy.nodes.allocatable[request.row] >= request.amount
    is_only_full = candidate.feasible(occupancy, others) & all(
        it.step is not Step.POD_AFFINITY for it in others
    )
    free, priority = candidate.views(occupancy)[0].free, candidate.needs.priority
    positions = np.flatnonzero(possible).tolist()
    start = dice.randrange(len(positions) or 1)
    found: list[Preemption] = []
    for position in positions[start:] + positions[:start]:
        lower = [pod for pod in occupancy.pods_on(position).values() if pod.needs.priority < priority]
        spare = {it.resource: int(free[it.row, position]) - it.amount for it in requests}
        for pod in lower:
            _hold(spare, pod, -1)
        if not lower or min(spare.values()) < 0:
            continue
        lower.sort(key=lambda pod: (-pod.needs.priority, pod.created))
        protected = _beyond_budgets(candidate, lower)
        lower.sort(key=lambda pod: pod.uid not in protected)
        if is_only_full[position]:
            victims = _too_large(lower, spare)
        else:
            victims = _in_the_way(lower, candidate, occupancy.fork(), position)
        if victims:
            found.append(Preemption(position, victims, sum(pod.uid in protected for pod in victims)))
        if len(found) == (
            _COMPARED_IF_SMALL if len(occupancy.nodes) <= _SMALL_CLUSTER else _COMPARED_IF_LARGE
        ):
            break
    return min(found, key=lambda option: option.cost, default=None)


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
