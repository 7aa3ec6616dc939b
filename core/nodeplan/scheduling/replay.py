"""One way that things can go: displaced pods leave, and their replacements are placed in some order."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from random import Random
from typing import NamedTuple

from msgspec.structs import replace

from nodeplan.cluster.pods import Pod
from nodeplan.scheduling.bystanders import Bystanders
from nodeplan.scheduling.candidates import Candidate, Setting
from nodeplan.scheduling.loss import Loss
from nodeplan.scheduling.occupancy import Occupancy
from nodeplan.scheduling.preemption import preempt
from nodeplan.scheduling.replacements import Replacement, Replacements
from nodeplan.scheduling.scoring import Scorer

_TIES, _UNKNOWN_SCORES = 2.0, 25.0
"""Points of chance. The first covers rounding. Every fourth replay has the second, for images on nodes."""


class Option(NamedTuple):
    pod: Pod
    candidate: Candidate


@dataclass(frozen=True, slots=True, eq=False)
class Move:
    """A pod that leaves, a pod that needs a node, or the one in place of the other."""

    pod: Pod
    position: int | None
    """Of the node that it leaves."""
    options: tuple[Option, ...]
    """What the new pod may be. None if nothing replaces it."""
    mysteries: tuple[str, ...] = ()
    """Why it means nothing if it finds no node."""
    is_waiting: bool = False
    """It was Pending before, so it is no harm if it stays so."""
    may_preempt: bool = True
    is_stuck: bool = False
    """The old pod never finishes terminating."""

    @property
    def overlaps(self) -> bool:
        """Whether the new pod is made while the old one still terminates."""
        return self.pod.controller_kind != "StatefulSet"


@dataclass(frozen=True)
class Displacement:
    """What all replays of one scenario share."""

    setting: Setting
    replacements: Replacements
    before: Occupancy
    moves: Sequence[Move]
    lowest_priority: int
    bystanders: Bystanders
    scorer: Callable[[Candidate], Scorer] = field(default_factory=lambda: cache(Scorer))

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
        return any(it.candidate.depends_on_others for move in self.moves for it in move.options)

    @cached_property
    def orders(self) -> list[list[Move]]:
        """Those that pack worst and best. The first replay goes as a drain evicts, and later ones shuffle."""
        moves, whole = list(self.moves), self.before.nodes.allocatable.max(axis=1, initial=1).tolist()
        choices = cache(lambda candidate: int(candidate.feasible(self.emptied).sum()))

        def size(move: Move) -> float:
            amounts = (it for option in move.options for it in option.candidate.footprint.amounts)
            return float(sum(amount / whole[row] for row, amount in amounts))

        by_size = sorted(moves, key=size)
        by_choice = sorted(
            moves, key=lambda move: (sum(choices(it.candidate) for it in move.options), -size(move))
        )
        return [by_size, by_size[::-1], by_choice, by_choice[::-1]]


def move_of(
    pod: Pod, position: int | None, setting: Setting, replacements: Replacements, *, is_stuck: bool = False
) -> Move:
    is_gone = setting.loss is not Loss.DRAINED and position is not None and setting.lost[position]
    if pod.controller is None or pod.mirror or (pod.is_daemon and is_gone):
        return Move(pod, position, (), is_stuck=is_stuck)
    if not pod.is_daemon:
        replacement = replacements.of(pod)
    elif node := setting.state.nodes.get(pod.node):
        replacement = replacements.of_daemon(pod, node)
    else:
        replacement = Replacement(())
    options = tuple(Option(new, setting.candidate(new, is_new=True)) for new in replacement.pods)
    mysteries = [replacement.mystery, *(it for option in options for it in option.candidate.mysteries)]
    if position is not None:
        status = setting.occupancy.nodes.nodes[position].status
        listed = status.allocatable or status.capacity
        if foreign := [name for name, _ in pod.requests if "/" in name and name not in listed]:
            mysteries.append(f"It runs without its node listing {foreign[0]}, so an extender may place it.")
    return Move(pod, position, options, tuple(filter(None, mysteries)), is_stuck=is_stuck)


def waiting_move(pod: Pod, setting: Setting, *, may_preempt: bool) -> Move:
    option = Option(pod, setting.candidate(pod, is_new=False))
    return Move(pod, None, (option,), is_waiting=True, may_preempt=may_preempt)


def _leave(occupancy: Occupancy, move: Move, *, is_gone: bool) -> None:
    if move.position is not None and move.pod.uid in occupancy.pods_on(move.position):
        occupancy.remove(move.pod, move.position)
        if not is_gone:
            occupancy.add(replace(move.pod, deleted_at=0), move.position)


class Replay:
    """The same number always gives the same replay."""

    def __init__(self, displacement: Displacement, number: int) -> None:
        self.unplaced: list[tuple[Move, Option]] = []
        self.preempted: list[tuple[Move, Pod]] = []
        """Each victim that was not moving anyway, with the pod that pushed it out."""
        self.started = {move.pod.uid for move in displacement.moves}
        """The UIDs of the pods that took part."""
        self._shared, self._dice = displacement, Random(number)
        self._noise = _UNKNOWN_SCORES if number % 4 == 3 else _TIES
        self._is_rolled_out = number % 2
        self._placed: dict[str, tuple[Move, Option]] = {}
        self._queue: deque[tuple[Move, Option]] = deque()
        self._cannot_preempt: set[Candidate] = set()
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
            self._queue.append((move, move.options[-self._is_rolled_out]))
            self._work()

    def _retry(self) -> None:
        """A refused pod is tried again whenever something has changed."""
        placed = -1
        while self.unplaced and placed != len(self._placed):
            placed = len(self._placed)
            self._queue.extend(sorted(self.unplaced, key=lambda it: -it[1].pod.needs.priority))
            self.unplaced = []
            self._work()

    def _work(self) -> None:
        while self._queue:
            move, option = entry = self._queue.popleft()
            pod, candidate = option
            feasible = candidate.feasible(self.occupancy)
            position = self._shared.scorer(candidate).choose(
                self.occupancy, feasible, self._dice, self._noise
            )
            must_preempt = position is None
            if must_preempt and move.may_preempt:
                position = self._preempt(option)
            if position is None:
                self.unplaced.append(entry)
            else:
                self.occupancy.add(pod, position)
                self._placed[pod.uid] = entry
                bystanders = self._shared.bystanders
                if position in bystanders.nominated:
                    self._wake(bystanders.pushed_off(self.occupancy, position, pod.needs.priority), True)
                if must_preempt:
                    self._wake(bystanders.let_in(self.occupancy, position, self.started), False)

    def _wake(self, pods: Iterable[Pod], may_preempt: bool) -> None:
        for pod in pods:
            if pod.uid not in self.started:
                self.started.add(pod.uid)
                move = waiting_move(pod, self._shared.setting, may_preempt=may_preempt)
                self._queue.append((move, move.options[0]))

    def _preempt(self, option: Option) -> int | None:
        shared, (pod, candidate) = self._shared, option
        if not candidate.may_preempt(shared.lowest_priority) or candidate in self._cannot_preempt:
            return None
        if (found := preempt(candidate, self.occupancy, self._dice)) is None:
            if not candidate.depends_on_others:
                self._cannot_preempt.add(candidate)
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
                move = move_of(replace(victim, node=node), None, shared.setting, shared.replacements)
                self.preempted.append((move, pod))
                self._queue.extend((move, it) for it in move.options[:1])
        return found.position
