"""What comes of a scenario: replays until the verdict is known, and words only when they are asked for."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from nodeplan.cluster.pods import NO_OWNER, Pod, WorkloadKey
from nodeplan.kube.constraints import UNREACHABLE
from nodeplan.kube.node import Node
from nodeplan.kube.resources import PODS
from nodeplan.scheduling.framework.pod_to_place import PodToPlace
from nodeplan.scheduling.simulator.replay import Displacement, Move, Option, Replay, RoughReplay
from nodeplan.scheduling.simulator.room import PodNote, Room, Verdict, WorkloadRoom
from nodeplan.scheduling.simulator.scenario import Loss, Scenario
from nodeplan.scheduling.simulator.shortage import what_is_short
from nodeplan.scheduling.simulator.shortcut import always_ends_alike, has_plenty
from nodeplan.scheduling.simulator.unknowns import ASSUMPTION, unreadable_pods
from nodeplan.scheduling.snapshot.occupancy import Occupancy

if TYPE_CHECKING:
    from nodeplan.scheduling.simulator.simulation import Simulation

_SMALL = 100
"""Up to this many nodes, the scheduler scores all of them."""
_STALLED = "a {} replaces it only once the pod or its node is deleted"
_NEVER_EVICTED = "it tolerates an unreachable node for good, so nothing replaces it"


def replay_count(pods: int, nodes: int) -> int:
    """Many where they are cheap. With thousands of pods, chance evens out within each."""
    return max(6, min(48 if nodes <= _SMALL else 16, 10_000 // max(pods, 1)))


def verdict_of(pending: Sequence[int], is_in_doubt: bool) -> Verdict:
    """From how many pods each replay left without a node."""
    if pending and all(pending):
        return Verdict.NO_ROOM
    return Verdict.UNKNOWN if is_in_doubt else Verdict.TIGHT if any(pending) else Verdict.FITS


def _note(pod: Pod, reason: str) -> PodNote:
    return PodNote(pod.full_name, pod.node, str(pod.workload), reason)


class Tally:
    """The replays of one scenario, summed up."""

    def __init__(self, displacement: Displacement) -> None:
        self.moves = {move.pod.uid: move for move in displacement.moving}
        """With the victims of preemption."""
        self.pending: list[Counter[WorkloadKey]] = []
        """For each replay, the pods that it left without a node, by workload."""
        self.examples: dict[WorkloadKey, tuple[PodToPlace, Occupancy]] = {}
        """A pod that was left without a node, and the cluster that refused it."""
        self.preempted: dict[str, tuple[Move, Pod]] = {}
        """By name, each victim with the pod that pushed it out."""
        self.unplaced: dict[WorkloadKey, tuple[list[tuple[Move, Option]], Occupancy]] = {}
        """For each workload, the pods that its worst replay left without a node, and that replay's end."""
        self.victims: dict[WorkloadKey, list[tuple[Move, Pod]]] = {}
        """For each workload, the pods that its worst replay preempted."""
        self.preempted_in: Counter[WorkloadKey] = Counter()
        """For each workload, in how many replays it had a victim."""
        self.first: Replay | None = None

    @property
    def totals(self) -> list[int]:
        return [pending.total() for pending in self.pending]

    def count(self, replay: Replay) -> None:
        self.first = self.first or replay
        victims, unplaced = defaultdict(list), defaultdict(list)
        for move, by in replay.preempted:
            if move.options:
                self.moves.setdefault(move.pod.uid, move)
            self.preempted.setdefault(move.pod.full_name, (move, by))
            victims[move.pod.workload].append((move, by))
        for move, option in replay.unplaced:
            if not move.is_waiting and move.is_refused_for_sure(option.to_place, replay.occupancy):
                unplaced[move.pod.workload].append((move, option))
                self.examples.setdefault(move.pod.workload, (option.to_place, replay.occupancy))
        self.pending.append(Counter({key: len(pods) for key, pods in unplaced.items()}))
        self.preempted_in.update(victims.keys())
        self.victims |= {
            key: pods for key, pods in victims.items() if len(pods) > len(self.victims.get(key, ()))
        }
        for key, pods in unplaced.items():
            if key not in self.unplaced or len(pods) > len(self.unplaced[key][0]):
                self.unplaced[key] = pods, replay.occupancy


class Outcome:
    def __init__(self, displacement: Displacement, *, stops_at_first_miss: bool = False) -> None:
        self.displacement, self._stops_at_first_miss = displacement, stops_at_first_miss

    def again(self, simulation: "Simulation", scenario: Scenario) -> "Outcome":
        """Of the same kind of question, asked with another scenario."""
        return simulation.run(scenario)

    @property
    def uncreated(self) -> Mapping[WorkloadKey, str]:
        """The proposed workloads that lack pods for another cause than room, each with that cause."""
        return {}

    def with_moves(self, moves: Sequence[Move]) -> "Outcome":
        """Of the same scenario, if these were the pods that move."""
        shared = dataclasses.replace(self.displacement, moves=moves)
        return Outcome(shared)

    @cached_property
    def verdict(self) -> Verdict:
        if self.cannot_tell:
            return Verdict.UNKNOWN
        is_in_doubt = bool(self.doubts or (self.tally.moves and self.displacement.unknowns.of_all))
        verdict = verdict_of(self.tally.totals, is_in_doubt)
        loses_a_pod = any(move.pod.controller is None for move, _ in self.tally.preempted.values())
        return Verdict.TIGHT if verdict is Verdict.FITS and loses_a_pod else verdict

    @cached_property
    def doubts(self) -> Mapping[str, tuple[str, ...]]:
        """By UID, what puts the verdict of a pod in doubt. Most pods have no entry."""
        of = self.displacement.unknowns.of
        return {uid: doubts for uid, move in self.tally.moves.items() if (doubts := tuple(of(move)))}

    @cached_property
    def dead_drained(self) -> Mapping[str, Node]:
        """The drained nodes that are NotReady."""
        losses, nodes = self.displacement.scenario.losses, self.displacement.view.state.nodes
        drained = (nodes[name] for name, loss in losses.items() if loss is Loss.DRAINED and name in nodes)
        return {node.name: node for node in drained if node.readiness == "NotReady"}

    @cached_property
    def tally(self) -> Tally:
        shared, tally = self.displacement, Tally(self.displacement)
        if self.cannot_tell or not self._needs_room or has_plenty(shared):
            return tally
        count = 1 if always_ends_alike(shared) else replay_count(len(shared.moves), len(shared.before.nodes))
        usual = count - count // 4
        for number in range(count):
            # No picture shows whether the scheduler is set to pack. That can cost a `fits`, and earn none.
            if number >= usual and not any(tally.totals[:usual]):
                tally.count(Replay(shared, number - usual + 1, is_contrary=True))
            else:
                tally.count(Replay(shared, number))
            if self._stops_at_first_miss and tally.pending[-1]:
                break
        return tally

    @cached_property
    def likely_replay(self) -> Replay:
        """The pods go as a drain evicts them, and chance only breaks ties."""
        shared = self.displacement
        return self.tally.first or (
            Replay(shared, 0) if len(shared.before.nodes) <= _SMALL else RoughReplay(shared)
        )

    @cached_property
    def room(self) -> Room:
        return self._room(names_workloads=True)

    @property
    def brief_room(self) -> Room:
        """The room, without a line for each workload where all of them fit."""
        return self._room(names_workloads=self.verdict is not Verdict.FITS)

    def _room(self, *, names_workloads: bool) -> Room:
        shared, tally, lost = self.displacement, self.tally, tuple(self._lost())
        if self.cannot_tell or not self._needs_room:
            newer = shared.unknowns.of_version
            return Room(
                self.verdict, len(shared.moving), lost=lost, unknown=self.cannot_tell, assumptions=newer
            )
        by_workload = defaultdict(list)
        for move in tally.moves.values() if names_workloads else ():
            by_workload[move.pod.workload].append(move)
        workloads = [self._of_workload(key, moves) for key, moves in by_workload.items()]
        workloads.sort(key=lambda each: (each.verdict.rank, each.workload))
        named = (doubt for each in workloads for doubt in each.named_doubts)
        return Room(
            verdict=self.verdict,
            moving=len(shared.moving),
            pending=(min(tally.totals, default=0), max(tally.totals, default=0)),
            replays=len(tally.pending),
            failed_replays=sum(map(bool, tally.totals)),
            workloads=tuple(workloads),
            preempted=tuple(_preempted(*tally.preempted[name]) for name in sorted(tally.preempted)),
            returning=tuple(filter(None, map(self._returning, shared.moving))),
            lost=lost,
            unknown=(*(shared.unknowns.of_all if workloads else ()), *named),
            assumptions=tuple(self._assumptions()),
        )

    @cached_property
    def _needs_room(self) -> bool:
        shared = self.displacement
        return bool(shared.moving) or any(move.is_waiting and move.may_preempt for move in shared.moves)

    @cached_property
    def cannot_tell(self) -> tuple[str, ...]:
        """What makes even a replay mean nothing."""
        shared = self.displacement
        state, nodes = shared.view.state, shared.before.nodes
        if not state.has(PODS):
            return (f"Pods could not be read: {state.unread.get(PODS)}",)
        # The owner or the node of such a pod may be what cannot be read.
        suspects = (*(move.pod for move in shared.moves if move.pod.node), *shared.pending)
        if not shared.moving and (unseen := (*state.missing_pods, *unreadable_pods(suspects))):
            return unseen
        has_no_sizes = nodes.nodes and not nodes.allocatable[: len(nodes.rows)].any()
        return ("No node reports its allocatable.",) if self._needs_room and has_no_sizes else ()

    def _of_workload(self, key: WorkloadKey, moves: Sequence[Move]) -> WorkloadRoom:
        unknowns, counts = self.displacement.unknowns, [pending[key] for pending in self.tally.pending]
        doubts = tuple(dict.fromkeys(doubt for move in moves for doubt in self.doubts.get(move.pod.uid, ())))
        verdict = verdict_of(counts, bool(unknowns.of_all or doubts))
        pods = tuple(sorted(move.pod.full_name for move in moves))
        if key not in self.tally.examples:
            return WorkloadRoom(str(key), verdict, pods, unknown=doubts)
        to_place, occupancy = self.tally.examples[key]
        reasons, short = to_place.reasons(occupancy), what_is_short(to_place, occupancy)
        return WorkloadRoom(str(key), verdict, pods, max(counts), reasons, short, doubts)

    def _assumptions(self) -> Iterator[str]:
        shared = self.displacement
        if kinds := sorted(
            shared.replacements.untemplated & {move.pod.controller_kind for move in shared.moving}
        ):
            unread = " and ".join(f"{kind}s" for kind in kinds)
            yield f"{unread} could not be read, so a replacement is taken to ask what its pod asks."
        yield from shared.unknowns.of_version
        yield ASSUMPTION

    def _lost(self) -> Iterator[PodNote]:
        shared = self.displacement
        for move in shared.moves:
            pod = move.pod
            if pod.node and pod.controller is None and not (pod.mirror or pod.terminating):
                yield _note(pod, NO_OWNER)
            elif move.is_on_dead_node and shared.replacements.waits_for_end(pod):
                yield _note(pod, _STALLED.format(pod.controller_kind))
        for name, loss in shared.scenario.losses.items():
            for pod in shared.before.pods_on(shared.before.nodes.positions[name]).values():
                if (
                    loss is Loss.FAILED
                    and pod.leaves_in_a_drain
                    and not pod.constraints.eviction([UNREACHABLE])
                ):
                    yield PodNote(pod.full_name, name, str(pod.workload), _NEVER_EVICTED)

    def _returning(self, move: Move) -> PodNote | None:
        (new, to_place), nodes = move.options[0], self.displacement.before.nodes
        lost, evicting = to_place.out.lost, nodes.evicting(new.constraints.tolerations)
        if not (move.pod.node and np.count_nonzero(to_place.suitable & (lost | evicting))):
            return None
        feasible = to_place.feasible(self.displacement.emptied)
        if new.constraints.node_name and feasible.any():
            reason = f"its template names {new.constraints.node_name}, so its replacement comes back"
        elif back := nodes.members(feasible & lost):
            reason = f"it tolerates the cordon, so its replacement may come back to {back[0].name}"
        elif back := nodes.members(feasible & evicting):
            eviction = new.constraints.eviction(back[0].taints)
            reason = f"its replacement may go to {back[0].name} and be evicted again: {eviction}"
        else:
            return None
        return _note(move.pod, reason)


def _preempted(victim: Move, by: Pod) -> PodNote:
    reason = f"{by.workload} has a higher priority"
    if not victim.options:
        reason += (
            ", and no other node takes its place"
            if victim.pod.controller
            else ", and nothing creates it again"
        )
    return _note(victim.pod, reason)
