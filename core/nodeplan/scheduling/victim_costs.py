"""What preemption would cost on many nodes at once, going by resources alone."""

from collections.abc import Iterator, Sequence
from random import Random

import numpy as np

from nodeplan.scheduling.filters import Request
from nodeplan.scheduling.node_arrays import Numbers
from nodeplan.scheduling.occupancy import Occupancy

Cost = tuple[int, int, int, int]
"""Broken budgets, the top priority among the victims, their sum, and minus the start of the top one."""
PER_VICTIM = 2**31
"""Added to each priority in the sum, as the scheduler does, so that fewer victims cost less."""
_COMPARED = 100
"""The scheduler stops once it has this many nodes, or a tenth of all. It starts at random."""


def cheapest_first(
    occupancy: Occupancy,
    positions: Numbers,
    priority: int,
    requests: Sequence[Request],
    free: Numbers,
    dice: Random,
) -> Iterator[tuple[Cost, int]]:
    """Each node whose lower pods hold enough, with its cost. Sorted within each batch."""
    positions = np.roll(positions, dice.randrange(len(positions)))
    wanted = max(_COMPARED, len(positions) // 10)
    rows, amounts = [it.row for it in requests], np.array([[it.amount] for it in requests])
    while len(positions):
        batch: list[tuple[Cost, int]] = []
        while len(positions) and len(batch) < wanted:
            some, positions = positions[:wanted], positions[wanted:]
            batch += _costs(occupancy, some, priority, rows, free[:, some][rows] - amounts)
        del batch[wanted:]
        yield from sorted(batch, key=lambda it: (it[0], dice.random()))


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
    top = np.where(is_victim.any(axis=0), priorities[first], -PER_VICTIM)
    total = ((priorities + PER_VICTIM) * is_victim).sum(axis=0)
    found = np.stack((top, total, -starts[first], positions))[:, is_enough]
    for highest, summed, lateness, position in found.T.tolist():
        yield (0, highest, summed, lateness), position
