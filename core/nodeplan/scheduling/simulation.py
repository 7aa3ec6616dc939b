"""A cluster that is prepared once, and then asked what would happen if nodes or pods went."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache

from msgspec.structs import replace

from nodeplan.cluster.pods import NO_OWNER, Pod
from nodeplan.cluster.state import ClusterState
from nodeplan.kube.resources import PODS
from nodeplan.scheduling import signs
from nodeplan.scheduling.bystanders import Bystanders
from nodeplan.scheduling.candidates import Setting
from nodeplan.scheduling.harm import DaemonGain
from nodeplan.scheduling.loss import UNREACHABLE, Loss
from nodeplan.scheduling.occupancy import Occupancy
from nodeplan.scheduling.replacements import Replacements
from nodeplan.scheduling.replay import Displacement, Move, Option, Replay, move_of, waiting_move
from nodeplan.scheduling.room import PodNote, Room, Verdict
from nodeplan.scheduling.verdicts import Tally
from nodeplan.scheduling.waiting import Waiting

_STALLED = "a StatefulSet replaces it only once the pod or its node is deleted"
_NEVER_EVICTED = "it tolerates an unreachable node for good, so nothing replaces it"


class Simulation:
    """Only `advance` changes it. It is for one thread at a time."""

    def __init__(self, state: ClusterState) -> None:
        self.state = state
        self.occupancy = Occupancy(state)
        self._nodes = self.occupancy.nodes
        self._replacements = Replacements(state)
        pending = [pod for pod in state.pods if pod.is_unscheduled]
        self._nominated = [pod for pod in pending if pod.nominated_node in state.nodes]
        self._pending = [pod for pod in pending if pod.nominated_node not in state.nodes]
        self._lowest_priority = min((pod.needs.priority for pod in state.pods), default=0)
        self._quotas = signs.exceeded_quotas(state)
        # A roll tries a few waves, and then advances by one of them.
        self._losing = lru_cache(maxsize=4)(self._work_out_loss)

    def setting(self, names: Iterable[str] = (), loss: Loss = Loss.DRAINED) -> Setting:
        return Setting(self.state, self.occupancy, self._nodes.named(*names), loss, self._nominated)

    def pods_on(self, name: str) -> Collection[Pod]:
        """Those that take room there. After `advance`, a replacement has the name of the pod it replaced."""
        return self.occupancy.pods_on(self._nodes.positions[name]).values()

    def drain(self, names: Collection[str]) -> Room:
        """The verdict, and no more detail than it took to find it."""
        return self.lose(names, Loss.DRAINED, is_quick=True)

    def lose(self, names: Collection[str], loss: Loss, *, is_quick: bool = False) -> Room:
        return self._room(self._losing(tuple(names), loss), is_quick=is_quick)

    def evict(
        self, uids: Collection[str], cordoned: Collection[str] = (), gains: Iterable[DaemonGain] = ()
    ) -> Room:
        """For pods that a drain or a taint deletes. `cordoned` names the nodes that are being emptied."""
        leaving = [(pod, pod.node) for pod in self.state.pods if pod.uid in uids and pod.is_held]
        first = self._replacements.first_of_daemon_set
        new = [first(gain.workload, node) for gain in gains for node in gain.nodes]
        return self._room(self._displacing(leaving, cordoned, Loss.DRAINED, new), is_quick=False)

    def place_pending(self) -> Room:
        """For the pods that are Pending now, as after nodes were added."""
        setting = self.setting()
        options = (Option(pod, setting.candidate(pod, is_new=False)) for pod in self._pending)
        moves = [Move(it.pod, None, (it,), tuple(it.candidate.mysteries)) for it in options]
        return self._room(self._displacement(setting, moves), is_quick=False)

    def advance(self, names: Collection[str]) -> None:
        """Goes on as if the nodes were drained and opened again, with the pods placed in one likely way."""
        replay = Replay(self._losing(tuple(names), Loss.DRAINED), 0)
        self._losing.cache_clear()
        self.occupancy.absorb(replay.occupancy)
        self._nominated = [pod for pod in self._nominated if pod.uid not in replay.started]
        self._pending = [pod for pod in self._pending if pod.uid not in replay.started]
        self._pending += [replace(it.pod, node="") for _, it in replay.unplaced]
        del self._waiting

    @cached_property
    def autoscaler(self) -> str:
        return signs.autoscaler_sign(self.state)

    @cached_property
    def unknown(self) -> list[str]:
        """What puts every verdict in doubt."""
        return [*self._nodes.unreadable, *signs.unreadable_pods(self.state.pods)]

    @cached_property
    def _waiting(self) -> Waiting:
        return Waiting(self.setting(), self._pending, self._lowest_priority)

    @cached_property
    def _barred_nominees(self) -> set[str]:
        """The UIDs of nominated pods whose node no longer takes them, as after a plan's taint."""
        setting, positions = self.setting(), self._nodes.positions
        return {
            pod.uid
            for pod in self._nominated
            if not setting.candidate(pod, is_new=False).suitable[positions[pod.nominated_node]]
        }

    def _work_out_loss(self, names: tuple[str, ...], loss: Loss) -> Displacement:
        def leaves(pod: Pod) -> bool:
            if loss is Loss.FAILED:
                return not pod.mirror and pod.constraints.eviction([UNREACHABLE]) is not None
            return loss is Loss.REMOVED or not (pod.mirror or pod.is_daemon)

        leaving = [(pod, name) for name in names for pod in self.pods_on(name) if leaves(pod)]
        return self._displacing(leaving, names, loss)

    def _displacing(
        self, leaving: Iterable[tuple[Pod, str]], names: Collection[str], loss: Loss, new: Sequence[Pod] = ()
    ) -> Displacement:
        released = self._barred_nominees | {it.uid for it in self._nominated if it.nominated_node in names}
        kept = [pod for pod in self._nominated if pod.uid not in released]
        setting = Setting(self.state, self.occupancy, self._nodes.named(*names), loss, kept)
        # In one order, so that `whatif` and `drain` replay alike.
        moves = [self._move(*it, setting) for it in sorted(leaving, key=lambda it: it[0].full_name)]
        options = (Option(pod, setting.candidate(pod, is_new=True)) for pod in new)
        moves[:0] = (Move(new.pod, None, (new,), tuple(new.candidate.mysteries)) for new in options)
        displaced = self._displacement(setting, moves)
        waiting = list(self._waiting.moves(displaced))
        for pod in self._nominated:
            if pod.uid in released:
                waiting.append(waiting_move(replace(pod, nominated_node=""), setting, may_preempt=True))
        return self._displacement(setting, moves + waiting) if waiting else displaced

    def _displacement(self, setting: Setting, moves: Sequence[Move]) -> Displacement:
        bystanders = Bystanders(setting, self._waiting.crowded_out)
        return Displacement(
            setting, self._replacements, self.occupancy, moves, self._lowest_priority, bystanders
        )

    def _move(self, pod: Pod, name: str, setting: Setting) -> Move:
        position = self._nodes.positions.get(name)
        is_stuck = self._is_dead(name, setting) and pod.controller_kind != "StatefulSet"
        if pod.terminating and pod.controller_kind != "StatefulSet":
            # Its replacement was made when it began to terminate.
            return Move(pod, position, (), is_stuck=is_stuck)
        return move_of(replace(pod, node=name), position, setting, self._replacements, is_stuck=is_stuck)

    def _is_dead(self, name: str, setting: Setting) -> bool:
        if setting.loss is not Loss.DRAINED:
            return setting.loss is Loss.FAILED
        node = self.state.nodes.get(name)
        return node is not None and any(taint.key == UNREACHABLE.key for taint in node.taints)

    def _room(self, displacement: Displacement, *, is_quick: bool) -> Room:
        if not self.state.has(PODS):
            return Room(Verdict.UNKNOWN, unknown=(f"Pods could not be read: {self.state.unread.get(PODS)}",))
        moving = [move for move in displacement.moves if move.options and not move.is_waiting]
        lost = tuple(self._lost(displacement))
        if not moving:
            # The owner or the node of such a pod may be what cannot be read.
            suspects = (*(move.pod for move in displacement.moves if move.pod.node), *self._pending)
            if unreadable := tuple(signs.unreadable_pods(suspects)):
                return Room(Verdict.UNKNOWN, lost=lost, unknown=unreadable)
            if not any(move.is_waiting and move.may_preempt for move in displacement.moves):
                return Room(lost=lost)
        if not self._nodes.allocatable[: len(self._nodes.rows)].any() and self.state.nodes:
            return Room(
                Verdict.UNKNOWN, len(moving), lost=lost, unknown=("No node reports its allocatable.",)
            )
        room = Tally(displacement, is_quick=is_quick).room(self.unknown, self._quotas)
        return replace(
            room,
            returning=tuple(note for move in moving if (note := self._returning(move, displacement))),
            lost=lost,
            autoscaler=self.autoscaler,
            assumptions=tuple(self._assumptions(moving)),
        )

    def _assumptions(self, moving: Iterable[Move]) -> Iterator[str]:
        if kinds := sorted(self._replacements.untemplated & {move.pod.controller_kind for move in moving}):
            unread = " and ".join(f"{kind}s" for kind in kinds)
            yield f"{unread} could not be read, so a replacement is taken to ask what its pod asks."
        yield signs.ASSUMPTION

    def _lost(self, displacement: Displacement) -> Iterator[PodNote]:
        setting = displacement.setting
        for move in displacement.moves:
            pod = move.pod
            if not pod.node:
                continue
            if pod.controller is None and not (pod.mirror or pod.terminating):
                yield PodNote(pod.full_name, pod.node, pod.workload, NO_OWNER)
            elif pod.controller_kind == "StatefulSet" and self._is_dead(pod.node, setting):
                yield PodNote(pod.full_name, pod.node, pod.workload, _STALLED)
        for node in self._nodes.members(setting.lost) if setting.loss is Loss.FAILED else ():
            for pod in self.pods_on(node.name):
                if not (pod.mirror or pod.is_daemon or pod.constraints.eviction([UNREACHABLE])):
                    yield PodNote(pod.full_name, node.name, pod.workload, _NEVER_EVICTED)

    def _returning(self, move: Move, displacement: Displacement) -> PodNote | None:
        pod, (new, candidate) = move.pod, move.options[0]
        lost, evicting = displacement.setting.lost, self._nodes.evicting(new.constraints.tolerations)
        if not (candidate.suitable & (lost | evicting)).any():
            return None
        feasible = candidate.feasible(displacement.emptied)
        if new.constraints.node_name and feasible.any():
            reason = f"its template names {new.constraints.node_name}, so its replacement comes back"
        elif back := self._nodes.members(feasible & lost):
            reason = f"it tolerates the cordon, so its replacement may come back to {back[0].name}"
        elif back := self._nodes.members(feasible & evicting):
            eviction = new.constraints.eviction(back[0].taints)
            reason = f"its replacement may go to {back[0].name} and be evicted again: {eviction}"
        else:
            return None
        return PodNote(pod.full_name, pod.node, pod.workload, reason)
