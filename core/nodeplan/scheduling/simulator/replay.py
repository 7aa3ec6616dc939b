"""One way that things can go: displaced pods leave, and their replacements are placed in some order."""

from collections import defaultdict, deque
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from random import Random
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from nodeplan.cluster.pods import Pod
from nodeplan.scheduling.framework.pod_to_place import ClusterView, PodToPlace
from nodeplan.scheduling.plugins.default_preemption import preempt
from nodeplan.scheduling.simulator.replacements import Replacements
from nodeplan.scheduling.simulator.scenario import Scenario
from nodeplan.scheduling.simulator.unknowns import Unknowns
from nodeplan.scheduling.snapshot.occupancy import Occupancy

_TIES, _UNKNOWN_SCORES = 2.0, 25.0
"""Points of chance. The first covers rounding. Every fourth replay has the second, for unknown scores."""


class Option(NamedTuple):
    pod: Pod
    to_place: PodToPlace


class Move(Struct, frozen=True, eq=False):
    """A pod that leaves, a pod that needs a node, or the one in place of the other."""

    pod: Pod
    position: int | None
    """Of the node that it leaves."""
    options: tuple[Option, ...]
    """What the new pod may be. None if nothing replaces it."""
    unknown_rules: tuple[str, ...] = ()
    """The scheduler's rules for the pod that are not known, so that finding it no node proves nothing."""
    doubt: str = ""
    """What had to be assumed about the replacement."""
    is_waiting: bool = False
    """The pod was Pending before, so it is no harm if it stays so."""
    may_preempt: bool = True
    is_on_dead_node: bool = False
    overlaps: bool = True
    """The new pod is made while the old one still terminates."""

    @property
    def is_stuck(self) -> bool:
        """Whether the old pod never finishes terminating. One that is waited for is taken to be deleted."""
        return self.is_on_dead_node and self.overlaps

    def is_refused_for_sure(self, to_place: PodToPlace, occupancy: Occupancy) -> bool:
        """Whether the cluster too would find no node for a pod that the known rules have refused."""
        return not self.unknown_rules or to_place.lacks_room_anyway(occupancy, self.unknown_rules)


class Bystanders:
    """The Pending pods that stay out of a replay until something happens on a node."""

    def __init__(self, view: ClusterView, crowded_out: Sequence[Sequence[Pod]] = ()) -> None:
        """`crowded_out` has the pods for which every node is too full, with those that are alike together."""
        self._view, self._crowded_out = view, crowded_out
        self.nominated: dict[int, list[Pod]] = defaultdict(list)
        for pod in view.nominated:
            self.nominated[view.occupancy.nodes.positions[pod.nominated_node]].append(pod)

    def let_in(self, occupancy: Occupancy, position: int, started: Container[str]) -> Iterator[Pod]:
        """The pods that fit in what a preemption has left over on the node."""
        free = occupancy.free[:, position].tolist()
        for alike in self._crowded_out:
            count = min(free[row] // amount for row, amount in occupancy.infos.of(alike[0]).amounts)
            if count > 0 and self._view.to_place(alike[0], is_new=False).suitable[position]:
                yield from islice((pod for pod in alike if pod.uid not in started), count)

    def pushed_off(self, occupancy: Occupancy, position: int, priority: int) -> Iterator[Pod]:
        """The pods that were nominated to the node, and whose room a pod of that priority has taken."""
        if outranked := [pod for pod in self.nominated.get(position, ()) if pod.needs.priority < priority]:
            later = occupancy.fork()
            for pod in occupancy.pods_on(position).values():
                if pod.terminating:
                    later.remove(pod, position)
            for pod in outranked:
                if not self._view.to_place(pod, is_new=False).feasible(later)[position]:
                    yield replace(pod, nominated_node="")


@dataclass(frozen=True)
class Displacement:
    """What all replays of one scenario share."""

    scenario: Scenario
    view: ClusterView
    replacements: Replacements
    unknowns: Unknowns
    pending: Sequence[Pod]
    """Before the scenario."""
    moves: Sequence[Move]
    lowest_priority: int
    bystanders: Bystanders

    @property
    def before(self) -> Occupancy:
        return self.view.occupancy

    @cached_property
    def moving(self) -> list[Move]:
        """The moves whose pods must find a node."""
        return [move for move in self.moves if move.options and not move.is_waiting]

    @cached_property
    def emptied(self) -> Occupancy:
        """Once every displaced pod has left, and before any new one is placed."""
        occupancy = self.before.fork()
        for move in self.moves:
            _leave(occupancy, move, is_gone=not move.is_stuck)
        return occupancy

    @cached_property
    def is_entangled(self) -> bool:
        """Whether it matters when the old pods go."""
        return any(option.to_place.depends_on_others for move in self.moves for option in move.options)

    @cached_property
    def orders(self) -> list[list[Move]]:
        """The orders that pack worst and best. Replay 0 goes as a drain evicts, and later ones shuffle."""
        moves, whole = list(self.moves), self.before.nodes.allocatable.max(axis=1, initial=1).tolist()
        choices = cache(lambda to_place: int(to_place.feasible(self.emptied).sum()))

        def size(move: Move) -> float:
            amounts = (amount for option in move.options for amount in option.to_place.info.amounts)
            return float(sum(amount / whole[row] for row, amount in amounts))

        by_size = sorted(moves, key=size)
        by_choice = sorted(
            moves, key=lambda move: (sum(choices(option.to_place) for option in move.options), -size(move))
        )
        return [by_size, by_size[::-1], by_choice, by_choice[::-1]]


def move_of(
    pod: Pod,
    position: int | None,
    view: ClusterView,
    replacements: Replacements,
    *,
    is_on_dead_node: bool = False,
) -> Move:
    nodes = view.occupancy.nodes
    is_gone = position is not None and (view.out.removed[position] or view.out.failed[position])
    if (
        pod.controller is None
        or pod.mirror
        or (pod.is_daemon and (is_gone or pod.node not in nodes.positions))
    ):
        return Move(pod, position, (), is_on_dead_node=is_on_dead_node)
    if pod.is_daemon:
        replacement = replacements.of_daemon(pod, nodes.nodes[nodes.positions[pod.node]])
    else:
        replacement = replacements.of(pod)
    options = tuple(Option(new, view.to_place(new, is_new=True)) for new in replacement.pods)
    unknown = [rule for option in options for rule in option.to_place.unknown_rules]
    if position is not None:
        status = nodes.nodes[position].status
        listed = status.allocatable or status.capacity
        if foreign := [name for name, _ in pod.requests if "/" in name and name not in listed]:
            unknown.append(f"It runs without its node listing {foreign[0]}, so an extender may place it.")
    overlaps = not replacements.waits_for_end(pod)
    return Move(
        pod,
        position,
        options,
        tuple(unknown),
        replacement.doubt,
        is_on_dead_node=is_on_dead_node,
        overlaps=overlaps,
    )


def new_move(pod: Pod, view: ClusterView, *, is_new: bool) -> Move:
    """The move of a pod that leaves no node, and must find one."""
    option = Option(pod, view.to_place(pod, is_new=is_new))
    return Move(pod, None, (option,), tuple(option.to_place.unknown_rules))


def waiting_move(pod: Pod, view: ClusterView, *, may_preempt: bool) -> Move:
    option = Option(pod, view.to_place(pod, is_new=False))
    return Move(pod, None, (option,), is_waiting=True, may_preempt=may_preempt)


def _leave(occupancy: Occupancy, move: Move, *, is_gone: bool) -> None:
    if move.position is not None and move.pod.uid in occupancy.pods_on(move.position):
        occupancy.remove(move.pod, move.position)
        if not is_gone:
            occupancy.add(replace(move.pod, deleted_at=0), move.position)


class Replay:
    """One order of evictions and placements. The same number always gives the same replay."""

    def __init__(self, displacement: Displacement, number: int, *, is_contrary: bool = False) -> None:
        """With `is_contrary`, a scheduler that spreads pods packs them, and the other way round."""
        self.unplaced: list[tuple[Move, Option]] = []
        self.preempted: list[tuple[Move, Pod]] = []
        """Each victim that was not moving anyway, with the pod that pushed it out."""
        self.started = {move.pod.uid for move in displacement.moves}
        """The UIDs of the pods that took part."""
        self._shared, self._dice = displacement, Random(number)
        self._noise = _UNKNOWN_SCORES if number % 4 == 3 else _TIES
        self._number, self._is_contrary = number, is_contrary
        self._placed: dict[str, tuple[Move, Option]] = {}
        self._queue: deque[tuple[Move, Option]] = deque()
        self._cannot_preempt: set[PodToPlace] = set()
        self._victims_linger = number % 3 != 1
        self._lingering: list[tuple[Move, int]] = []
        """The victims that still terminate, each with its node."""
        self.positions: dict[str, int] = {}
        """By UID, where each pod was placed last."""
        self._play()

    def _play(self) -> None:
        displacement, number = self._shared, self._number
        if number == 0:
            order = displacement.moves
        elif number <= len(displacement.orders):
            order = displacement.orders[number - 1]
        else:
            order = self._dice.sample(displacement.moves, len(displacement.moves))
        # Pods that are Pending already were queued before any replacement.
        order = sorted(order, key=lambda move: not move.is_waiting)
        if number % 3 == 2:
            self._all_at_once(sorted(order, key=lambda move: -move.pod.needs.priority))
        elif displacement.is_entangled:
            self._one_by_one(order, lingering=number % 3 == 0)
        else:
            self._all_at_once(order)
        self._end_victims()
        self._retry()

    def _all_at_once(self, order: Sequence[Move]) -> None:
        self.occupancy = self._shared.emptied.fork()
        for move in order:
            self._start(move)

    def _one_by_one(self, order: Sequence[Move], *, lingering: bool) -> None:
        """With `lingering`, the old pods are all still terminating when the last is evicted."""
        self.occupancy = self._shared.before.fork()
        for move in order:
            _leave(self.occupancy, move, is_gone=not (lingering or move.is_stuck))
            if move.overlaps or not lingering:
                self._start(move)
        for move in order if lingering else ():
            _leave(self.occupancy, move, is_gone=not move.is_stuck)
            if not move.overlaps:
                self._start(move)

    def _start(self, move: Move) -> None:
        if move.options:
            self._queue.append((move, move.options[self._number % len(move.options)]))
            self._work()

    def _end_victims(self) -> None:
        """Their replacements come last, and until now the other pods have seen their nodes as full."""
        self._victims_linger = False
        victims = sorted(self._lingering, key=lambda entry: -entry[0].pod.needs.priority)
        for move, _ in victims:
            if move.overlaps:
                self._start(move)
        for move, position in victims:
            if move.pod.uid in self.occupancy.pods_on(position):
                self.occupancy.remove(move.pod, position)
            self._cannot_preempt.clear()
            self._wake(self._shared.bystanders.let_in(self.occupancy, position, self.started), False)
        self._work()
        for move, _ in victims:
            if not move.overlaps:
                self._start(move)

    def _retry(self) -> None:
        """A refused pod is tried again whenever something has changed."""
        placed = -1
        while self.unplaced and placed != len(self._placed):
            placed = len(self._placed)
            self._queue.extend(sorted(self.unplaced, key=lambda entry: -entry[1].pod.needs.priority))
            self.unplaced = []
            self._work()

    def _work(self) -> None:
        while self._queue:
            move, option = entry = self._queue.popleft()
            pod, to_place = option
            position = self._choose(to_place)
            must_preempt = position is None
            if must_preempt and move.may_preempt:
                position = self._preempt(option)
            if position is None:
                self.unplaced.append(entry)
            else:
                self.occupancy.add(pod, position)
                self._placed[pod.uid], self.positions[pod.uid] = entry, position
                bystanders = self._shared.bystanders
                if position in bystanders.nominated:
                    self._wake(bystanders.pushed_off(self.occupancy, position, pod.needs.priority), True)
                if must_preempt:
                    self._wake(bystanders.let_in(self.occupancy, position, self.started), False)

    def _choose(self, to_place: PodToPlace) -> int | None:
        return to_place.choose(self.occupancy, self._dice, self._noise, is_contrary=self._is_contrary)

    def _wake(self, pods: Iterable[Pod], may_preempt: bool) -> None:
        for pod in pods:
            if pod.uid not in self.started:
                self.started.add(pod.uid)
                move = waiting_move(pod, self._shared.view, may_preempt=may_preempt)
                self._queue.append((move, move.options[0]))

    def _preempt(self, option: Option) -> int | None:
        shared, (pod, to_place) = self._shared, option
        if not to_place.may_preempt(shared.lowest_priority) or to_place in self._cannot_preempt:
            return None
        if (found := preempt(to_place, self.occupancy, self._dice)) is None:
            if not to_place.depends_on_others:
                self._cannot_preempt.add(to_place)
            return None
        if any(victim.mirror for victim in found.victims):
            # Deleting a mirror frees nothing: the static pod runs on, and the kubelet refuses the newcomer.
            return None
        node = self.occupancy.nodes.nodes[found.position].name
        for victim in found.victims:
            self.occupancy.remove(victim, found.position)
            if victim.uid in self._placed:
                self._queue.append(self._placed[victim.uid])
            elif not victim.terminating and victim.uid not in self.started:
                move = move_of(replace(victim, node=node), None, shared.view, shared.replacements)
                self.preempted.append((move, pod))
                if self._victims_linger:
                    self.occupancy.add(replace(victim, deleted_at=0), found.position)
                    self._lingering.append((move, found.position))
                else:
                    self._queue.extend((move, option) for option in move.options[:1])
        return found.position


class RoughReplay(Replay):
    """A replay for a large cluster with plenty of room, where scores cost most and decide nothing.

    Each pod that only needs resources takes the next of the emptiest nodes, if that one suits it.
    """

    def __init__(self, displacement: Displacement) -> None:
        emptied = displacement.emptied
        load = (emptied.scored / emptied.nodes.sizes).sum(axis=0)
        load[displacement.view.out.lost | emptied.nodes.cordoned] = np.inf
        self._emptiest: Iterator[int] = iter(load.argsort(kind="stable").tolist())
        super().__init__(displacement, 0)

    def _choose(self, to_place: PodToPlace) -> int | None:
        free, needs = self.occupancy.free, to_place.needs
        if to_place.needs_only_resources and not (needs.preferred_nodes or needs.preferred_pods):
            for position in islice(self._emptiest, 3):
                if to_place.suitable[position] and all(
                    free[row, position] >= amount for row, amount in to_place.info.amounts
                ):
                    return position
        return super()._choose(to_place)
