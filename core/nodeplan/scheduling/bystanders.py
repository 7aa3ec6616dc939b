"""Pending pods that stay out of a replay until something happens on a node."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from nodeplan.cluster.pods import Pod
from nodeplan.scheduling.candidates import Setting
from nodeplan.scheduling.occupancy import Occupancy


class Bystanders:
    def __init__(self, setting: Setting, crowded_out: Sequence[Sequence[Pod]] = ()) -> None:
        """`crowded_out` has the pods for which every node is too full, with those that are alike together."""
        self._setting, self._crowded_out = setting, crowded_out
        self.nominated: dict[int, list[Pod]] = defaultdict(list)
        for pod in setting.nominated:
            self.nominated[setting.occupancy.nodes.positions[pod.nominated_node]].append(pod)

    def let_in(self, occupancy: Occupancy, position: int, started: Container[str]) -> Iterator[Pod]:
        """Those that fit in what a preemption has left over on the node."""
        free = occupancy.free[:, position].tolist()
        for alike in self._crowded_out:
            count = min(free[row] // amount for row, amount in occupancy.footprints.of(alike[0]).amounts)
            if count > 0 and self._setting.candidate(alike[0], is_new=False).suitable[position]:
                yield from islice((pod for pod in alike if pod.uid not in started), count)

    def pushed_off(self, occupancy: Occupancy, position: int, priority: int) -> Iterator[Pod]:
        """Those that were nominated to the node, and whose room a pod of that priority has taken."""
        if outranked := [pod for pod in self.nominated.get(position, ()) if pod.needs.priority < priority]:
            later = occupancy.fork()
            for pod in occupancy.pods_on(position).values():
                if pod.terminating:
                    later.remove(pod, position)
            for pod in outranked:
                if not self._setting.candidate(pod, is_new=False).feasible(later)[position]:
                    yield replace(pod, nominated_node="")
