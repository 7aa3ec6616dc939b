"""A proof that there is so much room that no order, and no choice of nodes, can leave a pod Pending.

A pod is left over only if others have spoiled every node that would have taken it. That cannot happen where
it takes more pods to spoil those nodes than there are pods to place.
"""

import numpy as np

from nodeplan.scheduling.candidates import Candidate
from nodeplan.scheduling.filters import Apart, Check, Request, Skew, Step, Together
from nodeplan.scheduling.node_arrays import Numbers
from nodeplan.scheduling.replay import Displacement


def has_plenty(displacement: Displacement) -> bool:
    moves = [move for move in displacement.moves if move.options]
    everyone = {option.candidate for move in moves for option in move.options}
    largest: dict[int, int] = {}
    for candidate in everyone:
        for row, amount in candidate.footprint.amounts:
            largest[row] = max(largest.get(row, 0), amount)
    displaced = {option.candidate for move in moves if not move.is_waiting for option in move.options}
    return all(_outlasts(it, displacement, largest, len(moves) - 1) for it in displaced)


def _outlasts(candidate: Candidate, displacement: Displacement, largest: dict[int, int], others: int) -> bool:
    emptied = displacement.emptied
    wide = [it for it in candidate.varying if isinstance(it, Skew) and not it.domains.are_single_nodes]
    narrow = [check for check in candidate.varying if not any(check is it for it in wide)]
    if len(wide) > 1 or not all(_is_spoiled_node_by_node(check, displacement) for check in narrow):
        return False
    # For each node, the fewest pods that can spoil it.
    spoilers: Numbers = candidate.feasible(emptied, narrow) * np.int64(others + 1)
    free = candidate.views(emptied)[0].free
    for check in narrow:
        if isinstance(check, Request):
            spoilers = np.minimum(
                spoilers, np.maximum(free[check.row] - check.amount, 0) // largest[check.row] + 1
            )
        elif not isinstance(check, Together):
            spoilers = np.minimum(spoilers, 1)
    if not wide:
        return bool(spoilers.sum() > others)
    # Whichever domain ends up emptiest lets the pod in, so each must keep a node.
    (skew,) = wide
    has_floor = len(skew.counted) >= max(skew.spread.min_domains, 1) and not candidate.setting.nominated
    return has_floor and bool(skew.domains.totals(spoilers * skew.eligible)[skew.counted].min() > others)


def _is_spoiled_node_by_node(check: Check, displacement: Displacement) -> bool:
    """Whether a pod that is placed can close no node but its own."""
    if isinstance(check, Together):
        return not check.is_first(displacement.emptied)
    if isinstance(check, Apart):
        return check.domains.are_single_nodes
    return check.step is not Step.CLAIM_IN_USE
