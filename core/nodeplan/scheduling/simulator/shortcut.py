"""A proof that there is so much room that no order, and no choice of nodes, can leave a pod Pending.

A pod is left over only if others have spoiled every node that would have taken it. That cannot happen where
it takes more pods to spoil those nodes than there are pods to place.
"""

from collections import Counter
from collections.abc import Collection

import numpy as np

from nodeplan.scheduling.framework.filters import Rivals
from nodeplan.scheduling.framework.pod_to_place import PodToPlace
from nodeplan.scheduling.plugins.pod_topology_spread import TopologySpread
from nodeplan.scheduling.simulator.replay import Displacement, Move


def always_ends_alike(displacement: Displacement) -> bool:
    """Whether every order leaves out the same pods: no node suits some, and the others have plenty."""
    hopeless = {
        move
        for move in displacement.moving
        if not (move.unknown_rules or any(option.to_place.suitable.any() for option in move.options))
    }
    return bool(hopeless) and has_plenty(displacement, but=hopeless)


def has_plenty(displacement: Displacement, but: Collection[Move] = ()) -> bool:
    moves = [move for move in displacement.moves if move.options and move not in but]
    emptied = displacement.emptied
    arriving = Counter(option.to_place.info for move in moves for option in move.options)
    largest = dict(sorted({amount for info in arriving for amount in info.amounts}))
    # A Pending pod may stay so, unless it would preempt instead.
    needy = {option.to_place for move in moves if move.may_preempt for option in move.options}
    simple = [pod for pod in needy if pod.needs_only_resources]
    if simple:
        # Most often, the nodes that suit them all would do even if each were as large as the largest.
        spoilers = np.all([pod.suitable for pod in simple], axis=0) * np.int64(len(moves))
        for row, amount in largest.items():
            spoilers = np.minimum(spoilers, np.maximum(emptied.free[row], 0) // amount)
        if spoilers.sum() >= len(moves):
            needy.difference_update(simple)
    return all(
        _outlasts(
            pod,
            Rivals(pod.info, arriving, largest, emptied, pod.occupancies(emptied)[0].free),
            len(moves) - 1,
        )
        for pod in needy
    ) and not _may_push_off(displacement)


def _outlasts(pod: PodToPlace, rivals: Rivals, count: int) -> bool:
    """Whether the pod keeps a node wherever `count` rivals go."""
    wide = [
        each for each in pod.varying if isinstance(each, TopologySpread) and not each.domains.are_single_nodes
    ]
    rest = [each for each in pod.varying if not any(each is spread for spread in wide)]
    spoilers = pod.feasible(rivals.emptied, rest) * np.int64(count + 1)
    for each in rest:
        if (bound := each.bound(rivals)) is not None:
            spoilers = np.minimum(spoilers, bound)
    if not wide:
        return bool(spoilers.sum() > count)
    return len(wide) == 1 and not pod.nominated and wide[0].weakest_domain(spoilers) > count


def _may_push_off(displacement: Displacement) -> bool:
    """Whether a nominated pod would lose its room if every higher pod that can went to its node."""
    emptied, bystanders = displacement.emptied, displacement.bystanders
    for position, nominated in bystanders.nominated.items():
        lowest = min(pod.needs.priority for pod in nominated)
        options = (option for move in displacement.moves for option in move.options[-1:])
        if higher := [
            pod
            for pod, to_place in options
            if pod.needs.priority > lowest and to_place.feasible(emptied)[position]
        ]:
            crowded = emptied.fork()
            for pod in higher:
                crowded.add(pod, position)
            if any(bystanders.pushed_off(crowded, position, max(pod.needs.priority for pod in higher))):
                return True
    return False
