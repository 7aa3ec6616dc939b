"""One way that a proposal can go: its controllers act side by side, and the scheduler places their pods."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from nodeplan.cluster.pods import Pod, WorkloadKey
from nodeplan.cluster.replicas import is_starting
from nodeplan.scheduling.capacity.changes import Change
from nodeplan.scheduling.capacity.controllers import Controller, Goal, controller_of
from nodeplan.scheduling.capacity.quotas import Quotas
from nodeplan.scheduling.findings.disruption import Why, why
from nodeplan.scheduling.findings.model import FindingCause
from nodeplan.scheduling.framework.pod_to_place import PodToPlace
from nodeplan.scheduling.simulator.replay import Displacement, Move, Option, Replay

_STAYS_STALLED = 0.75
"""The chance, in each round, that a controller which has fallen behind does not go on yet."""


class Setting(NamedTuple):
    """What all replays of one proposal share."""

    displacement: Displacement
    """Its moves are the pods that must find a node, and the Pending ones that compete with them."""
    goals: Sequence[tuple[Change, Goal]]
    quotas: Quotas
    moves: Mapping[str, Move]
    """By UID."""


class Progress(NamedTuple):
    """How far one workload has come once nothing moves."""

    placed: int
    ready: int
    """Its pods of any template."""
    refusal: Why | None
    """Why the API server refuses its next pod."""
    waits_for: Pod | None


class RolloutReplay(Replay):
    """The number decides the order of the workloads, and how soon pods stop and start."""

    def __init__(self, setting: Setting, number: int) -> None:
        self._setting, self.quotas = setting, setting.quotas.fork()
        self._templates = {
            template.pod.uid: template
            for change, _ in setting.goals
            for template in (change.new, change.old)
            if template
        }
        self._live: dict[WorkloadKey, dict[str, Pod]] = {}
        self._running: dict[str, int] = {}
        """The nodes of the pods that had one from the start."""
        self._ready: set[str] = set()
        self._terminating: dict[str, tuple[Pod, int]] = {}
        self._refusals: dict[WorkloadKey, Why] = {}
        self._refused: set[PodToPlace] = set()
        """The kinds of pod that have found no node since anything last changed."""
        self._events, self._has_freed, self._has_changed = 0, False, False
        self._lingers, self._is_slow, self._is_eager = number % 2 == 1, number % 5 > 2, number % 4 < 2
        self._stalls, self._has_deleted = number > 4 and number % 3 != 1, False
        super().__init__(setting.displacement, number)

    def _play(self) -> None:
        self.dice, self.occupancy = self._dice, self._shared.before.fork()
        pending = [move for move in self._shared.moves if move.is_waiting]
        for change, goal in self._setting.goals:
            pods = (*goal.kept.values(), *goal.outdated.values(), *goal.surplus)
            self._live[change.workload.key] = {pod.uid: pod for pod in pods}
            for pod in pods:
                position = self.occupancy.nodes.positions.get(pod.node)
                if position is None or pod.uid not in self.occupancy.pods_on(position):
                    pending.append(self._move(replace(pod, node="", nominated_node="")))
                    continue
                self._running[pod.uid] = position
                if pod.ready or is_starting(pod):
                    self._ready.add(pod.uid)
        for move in pending:
            self._start(move)
        self._controllers = [controller_of(change, goal, self) for change, goal in self._setting.goals]
        order = self._in_order(self._controllers)
        if self._number % 3 == 1:
            for controller in order:
                self._run([controller])
        self._run(order)

    def _in_order(self, controllers: list[Controller]) -> list[Controller]:
        """As the files have them, as packs worst and best, or shuffled."""
        if self._number > 4:
            return self._dice.sample(controllers, len(controllers))
        by_size = sorted(controllers, key=lambda each: each.change.new.pod.needs.scored)
        return [controllers, by_size, by_size[::-1], controllers[::-1], by_size[::-1]][self._number]

    def _run(self, controllers: Sequence[Controller]) -> None:
        """In rounds, until one changes nothing and leaves no controller behind."""
        before, stalled = None, dict[Controller, Iterator[None]]()
        while before != (now := (self._events, len(self._ready), len(self._placed), len(self.unplaced))):
            resumed, stalled = stalled, {}
            steps = []
            for each in controllers:
                if each in resumed and self._dice.random() < _STAYS_STALLED:
                    stalled[each] = resumed[each]
                else:
                    steps.append((each, resumed.get(each) or each.sync()))
            while steps:
                at = self._dice.randrange(len(steps)) if self._number % 3 == 2 else 0
                self._has_deleted = False
                if next(steps[at][1], True):
                    del steps[at]
                elif self._has_deleted and self._stalls and self._dice.random() < 0.5:
                    # Others may take the room of its old pod before it creates the new one.
                    stalled.update([steps.pop(at)])
                if self._has_freed and self._is_eager:
                    self._try_again()
            before = None if stalled or resumed else now
            self._try_again()
            self._end_victims()
            if self._lingering:
                self._note_change()
            self._lingering, self._victims_linger = [], self._number % 3 != 1
            for uid in list(self._terminating):
                self._finish(*self._terminating.pop(uid))
            self._try_again()
            starting = [uid for uid in self.positions if uid not in self._ready]
            count = self._dice.randint(1, len(starting)) if self._is_slow and starting else len(starting)
            self._ready.update(starting[:count])

    def _try_again(self) -> None:
        self._has_freed = False
        self._work()
        # Else each of many workloads that lack room would be tried again after every other one.
        if self._has_changed:
            self._has_changed = False
            self._retry()

    def _note_change(self) -> None:
        self._refused.clear()
        self._has_changed = True

    def _choose(self, to_place: PodToPlace) -> int | None:
        if to_place in self._refused:
            return None
        if (position := super()._choose(to_place)) is None:
            self._refused.add(to_place)
        else:
            self._note_change()
        return position

    def _preempt(self, option: Option) -> int | None:
        if (position := super()._preempt(option)) is not None:
            self._note_change()
        return position

    def _move(self, pod: Pod) -> Move:
        """It is no harm if a pod of an old template stays Pending."""
        if found := self._setting.moves.get(pod.uid):
            return found
        return Move(pod, None, (Option(pod, self._shared.view.to_place(pod, is_new=True)),), is_waiting=True)

    def create(self, pod: Pod) -> bool:
        room = self.quotas.room_for(pod)
        if refusal := self._templates[pod.uid.rpartition(" ")[0]].refusal:
            self._refusals[pod.workload] = why(
                FindingCause.REFUSED, refusal, "Change the manifest, or that rule"
            )
        elif room and not room[0]:
            self._refusals[pod.workload] = why(
                FindingCause.QUOTA, room[1], "Raise the quota, or request less"
            )
        else:
            self._refusals.pop(pod.workload, None)
            self.quotas.charge(pod)
            self._live[pod.workload][pod.uid] = pod
            self._events += 1
            self._start(self._move(pod))
            return True
        return False

    def delete(self, pod: Pod) -> None:
        self._events, self._has_deleted = self._events + 1, True
        del self._live[pod.workload][pod.uid]
        uid, position = self._locate(pod)
        if position is None:
            self.unplaced = [entry for entry in self.unplaced if entry[0].pod.uid != pod.uid]
            self.quotas.charge(pod, -1)
            return
        held = self.occupancy.pods_on(position)[uid]
        if self._lingers:
            self.occupancy.remove(held, position)
            self.occupancy.add(held := replace(held, deleted_at=0), position)
            self._terminating[pod.uid] = held, position
            self._note_change()
        else:
            self._finish(held, position)

    def _finish(self, pod: Pod, position: int) -> None:
        if pod.uid in self.occupancy.pods_on(position):
            self.occupancy.remove(pod, position)
        self.quotas.charge(pod, -1)
        self._events += 1
        self._has_freed = True
        self._note_change()
        self._cannot_preempt.clear()
        self._wake(self._shared.bystanders.let_in(self.occupancy, position, self.started), False)

    def is_gone(self, pod: Pod) -> bool:
        return pod.uid not in self._terminating and pod.uid not in self._live[pod.workload]

    def _locate(self, pod: Pod) -> tuple[str, int | None]:
        """The UID and the node of the pod, or of its replacement if it was preempted."""
        for uid in (pod.uid, f"{pod.uid}+"):
            position = self.positions.get(uid, self._running.get(uid))
            held = None if position is None else self.occupancy.pods_on(position).get(uid)
            if held and not held.terminating:
                return uid, position
        return pod.uid, None

    def node_of(self, pod: Pod) -> int | None:
        return self._locate(pod)[1]

    def is_ready(self, pod: Pod) -> bool:
        uid, position = self._locate(pod)
        return position is not None and uid in self._ready

    def uncreated(self, goal: Goal) -> Iterator[Pod]:
        return (pod for pod in goal.new.values() if pod.uid not in self._live[pod.workload])

    def progress(self) -> Iterator[Progress]:
        """In the order of the goals."""
        for controller, (change, goal) in zip(self._controllers, self._setting.goals, strict=True):
            live = self._live[key := change.workload.key]
            wanted = (pod for pod in (*goal.kept.values(), *goal.new.values()) if pod.uid in live)
            yield Progress(
                sum(self.node_of(pod) is not None for pod in wanted),
                sum(map(self.is_ready, live.values())),
                self._refusals.get(key),
                controller.waits_for,
            )
