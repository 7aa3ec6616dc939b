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

_MOST_NODES_COMPARED = 8
"""The scheduler also compares only some nodes, from a random start."""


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
    possible = candidate.suitable.copy()
    for check in candidate.varying:
        if isinstance(check, Request):
            possible &= occupancy.nodes.allocatable[check.row] >= check.amount
        elif check.step is Step.POD_AFFINITY:
            possible &= ~check.refuses(occupancy)
    positions = np.flatnonzero(possible).tolist()
    dice.shuffle(positions)
    found: list[Preemption] = []
    for position in positions:
        if option := _on_node(candidate, occupancy, position):
            found.append(option)
            if len(found) == _MOST_NODES_COMPARED:
                break
    return min(found, key=lambda option: option.cost, default=None)


def _on_node(candidate: Candidate, occupancy: Occupancy, position: int) -> Preemption | None:
    priority = candidate.needs.priority
    lower = [pod for pod in occupancy.pods_on(position).values() if pod.needs.priority < priority]
    if not lower or not _frees_enough(candidate, occupancy, position, lower):
        return None
    trial = occupancy.fork()
    for pod in lower:
        trial.remove(pod, position)
    if not candidate.feasible(trial)[position]:
        return None
    lower.sort(key=lambda pod: (-pod.needs.priority, pod.created))
    protected = _beyond_budgets(candidate, lower)
    victims = []
    for pod in sorted(lower, key=lambda pod: pod.uid not in protected):
        trial.add(pod, position)
        if not candidate.feasible(trial)[position]:
            trial.remove(pod, position)
            victims.append(pod)
    return Preemption(position, victims, sum(pod.uid in protected for pod in victims)) if victims else None


def _frees_enough(candidate: Candidate, occupancy: Occupancy, position: int, pods: Sequence[Pod]) -> bool:
    freed: Counter[str] = Counter(pods=len(pods))
    for pod in pods:
        for name, amount in pod.requests:
            freed[name] += amount
    requests = (check for check in candidate.varying if isinstance(check, Request))
    return all(int(occupancy.free[it.row, position]) + freed[it.resource] >= it.amount for it in requests)


def _beyond_budgets(candidate: Candidate, pods: Sequence[Pod]) -> set[str]:
    spent: Counter[Budget] = Counter()
    beyond = set()
    for pod in pods:
        for budget in candidate.setting.state.budgets.covering(pod):
            spent[budget] += 1
            if spent[budget] > budget.allowed:
                beyond.add(pod.uid)
    return beyond
