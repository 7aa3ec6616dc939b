"""A proof that there is so much room that no order, and no choice of nodes, can leave a pod Pending.

A pod is left over only if others have spoiled every node that would have taken it. That cannot happen where
it takes more pods to spoil those nodes than there are pods to place.
"""

from collections import Counter

import numpy as np

from nodeplan.scheduling.candidates import Candidate
from nodeplan.scheduling.filters import Apart, Check, Request, Skew, Taken, Together
from nodeplan.scheduling.footprints import Query
from nodeplan.scheduling.node_arrays import Numbers
from nodeplan.scheduling.replay import Displacement


def has_plenty(displacement: Displacement) -> bool:
    # A Pending pod may stay so, unless it would preempt instead.
    needy = {it.candidate for move in displacement.moves if move.may_preempt for it in move.options}
    return all(map(_Competition(displacement).is_outlasted_by, needy)) and not _may_push_off(displacement)


def _may_push_off(displacement: Displacement) -> bool:
    """Whether a nominated pod would lose its room if every higher pod that can went to its node."""
    emptied, bystanders = displacement.emptied, displacement.bystanders
    for position, nominated in bystanders.nominated.items():
        lowest = min(pod.needs.priority for pod in nominated)
        options = (it for move in displacement.moves for it in move.options[-1:])
        if higher := [
            pod for pod, it in options if pod.needs.priority > lowest and it.feasible(emptied)[position]
        ]:
            crowded = emptied.fork()
            for pod in higher:
                crowded.add(pod, position)
            if any(bystanders.pushed_off(crowded, position, max(pod.needs.priority for pod in higher))):
                return True
    return False


class _Competition:
    def __init__(self, displacement: Displacement) -> None:
        moves = [move for move in displacement.moves if move.options]
        self._emptied = displacement.emptied
        self._others = len(moves) - 1
        self._arriving = Counter(option.candidate.footprint for move in moves for option in move.options)
        self._largest: dict[int, int] = {}
        for row, amount in {amount for footprint in self._arriving for amount in footprint.amounts}:
            self._largest[row] = max(self._largest.get(row, 0), amount)

    def is_outlasted_by(self, candidate: Candidate) -> bool:
        wide = [it for it in candidate.varying if isinstance(it, Skew) and not it.domains.are_single_nodes]
        rest = [check for check in candidate.varying if not any(check is it for it in wide)]
        spoilers: Numbers = candidate.feasible(self._emptied, rest) * np.int64(self._others + 1)
        for check in rest:
            spoilers = self._under(check, candidate, spoilers)
        if not wide:
            return bool(spoilers.sum() > self._others)
        # Whichever domain ends up emptiest lets the pod in, so each must keep a node.
        skew = wide[0]
        if (
            len(wide) > 1
            or len(skew.counted) < max(skew.spread.min_domains, 1)
            or candidate.setting.nominated
        ):
            return False
        return bool(skew.domains.totals(spoilers * skew.eligible)[skew.counted].min() > self._others)

    def _under(self, check: Check, candidate: Candidate, spoilers: Numbers) -> Numbers:
        """For each node, the fewest pods that can spoil it, by this check as well."""
        match check:
            case Request():
                spare = candidate.views(self._emptied)[0].free[check.row] - check.amount
                fillers: Numbers = np.maximum(spare, 0) // self._largest[check.row] + 1
                return np.minimum(spoilers, fillers)
            case Together():
                # Only the first of its group can lose nodes: to a partner that is placed before it.
                return spoilers * (
                    not (check.is_first(self._emptied) and self._rivals(check.partners, candidate))
                )
            case Taken(anywhere=True):
                return spoilers * (not self._rivals(check.users, candidate))
            case Apart() if not check.domains.are_single_nodes:
                # One rival spoils a whole domain. Which one is not known, so no domain is relied on.
                return (
                    spoilers * ~check.domains.has_key if self._rivals(check.rivals, candidate) else spoilers
                )
        return np.minimum(spoilers, 1)

    def _rivals(self, query: Query, candidate: Candidate) -> bool:
        """Whether the query counts any other pod that is to be placed."""
        return any(
            count > (footprint is candidate.footprint) and query.counts(footprint)
            for footprint, count in self._arriving.items()
        )
