"""Replaying a displacement until its verdict is known, and summing the replays up."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from nodeplan.scheduling.candidates import Candidate
from nodeplan.scheduling.filters import Step
from nodeplan.scheduling.occupancy import Occupancy
from nodeplan.scheduling.plenty import has_plenty
from nodeplan.scheduling.replay import Displacement, Move, Replay
from nodeplan.scheduling.room import PodNote, Room, Verdict, WorkloadRoom
from nodeplan.scheduling.shortage import what_is_short


def replay_count(pods: int, nodes: int) -> int:
    """Many where they are cheap. With thousands of pods, chance evens out within each."""
    return max(5, min(48 if nodes <= 100 else 16, 10_000 // max(pods, 1)))


def _verdict(failed: int, replays: int, is_in_doubt: bool) -> Verdict:
    if replays and failed == replays:
        return Verdict.NO_ROOM
    return Verdict.UNKNOWN if is_in_doubt else Verdict.TIGHT if failed else Verdict.FITS


class Tally:
    """With `is_quick`, it stops once the verdict of the whole is plain, so those of workloads say less."""

    def __init__(self, displacement: Displacement, *, is_quick: bool) -> None:
        self._displacement = displacement
        self._moves = {
            move.pod.uid: move for move in displacement.moves if move.options and not move.is_waiting
        }
        self._moving = len(self._moves)
        self._pending: list[Counter[str]] = []
        """For each replay, the pods that it left without a node, by workload."""
        self._examples: dict[str, tuple[Candidate, Occupancy]] = {}
        self._preempted: dict[str, PodNote] = {}
        if has_plenty(displacement):
            return
        is_certain = is_quick and any(map(self._is_hopeless, self._moves.values()))
        for number in range(replay_count(len(displacement.moves), len(displacement.before.nodes))):
            self._count(Replay(displacement, number))
            if is_quick and (is_certain or self._is_decided()):
                break

    def room(self, unknown: Sequence[str], quotas: Mapping[str, str]) -> Room:
        """`unknown` has what puts every pod in doubt, and `quotas` what does so by namespace."""
        by_workload = defaultdict(list)
        for move in self._moves.values():
            by_workload[move.pod.workload].append(move)
        workloads = [
            self._of_workload(name, moves, bool(unknown), quotas) for name, moves in by_workload.items()
        ]
        workloads.sort(key=lambda it: (it.verdict.rank, it.workload))
        doubts = [
            *(unknown if workloads else ()),
            *(doubt for it in workloads for doubt in it.named_doubts),
        ]
        totals = [pending.total() for pending in self._pending]
        failed = sum(map(bool, totals))
        verdict = _verdict(failed, len(totals), bool(doubts))
        if verdict is Verdict.FITS and any(victim.has_no_owner for victim in self._preempted.values()):
            verdict = Verdict.TIGHT
        return Room(
            verdict=verdict,
            moving=self._moving,
            pending=(min(totals, default=0), max(totals, default=0)),
            replays=len(totals),
            failed_replays=failed,
            workloads=tuple(workloads),
            preempted=tuple(note for _, note in sorted(self._preempted.items())),
            unknown=tuple(doubts),
        )

    def _is_decided(self) -> bool:
        """Whether it is tight, or the orders that pack worst and best both fall short by several pods."""
        totals = [pending.total() for pending in self._pending]
        return min(totals) == 0 < max(totals) or (len(totals) >= 3 and min(totals) >= 3)

    def _is_hopeless(self, move: Move) -> bool:
        """Whether it has no node even with the first choice, so that every replay fails."""
        shared = self._displacement

        def has_chance(candidate: Candidate) -> bool:
            local = [check for check in candidate.varying if check.step <= Step.RESOURCES]
            return bool(candidate.feasible(shared.emptied, [] if may_preempt else local).any())

        may_preempt = any(it.pod.needs.priority > shared.lowest_priority for it in shared.moves)
        return not move.mysteries and not any(has_chance(option.candidate) for option in move.options)

    def _count(self, replay: Replay) -> None:
        for move, by in replay.preempted:
            pod = move.pod
            reason = f"{by.workload} has a higher priority"
            if move.options:
                self._moves.setdefault(pod.uid, move)
            else:
                reason += (
                    ", and no other node takes its place"
                    if pod.controller
                    else ", and nothing creates it again"
                )
            self._preempted.setdefault(pod.full_name, PodNote(pod.full_name, pod.node, pod.workload, reason))
        pending: Counter[str] = Counter()
        for move, option in replay.unplaced:
            if not (move.is_waiting or move.mysteries):
                pending[move.pod.workload] += 1
                self._examples.setdefault(move.pod.workload, (option.candidate, replay.occupancy))
        self._pending.append(pending)

    def _of_workload(
        self, name: str, moves: Sequence[Move], is_in_doubt: bool, quotas: Mapping[str, str]
    ) -> WorkloadRoom:
        counts = [pending[name] for pending in self._pending]
        doubts = tuple(dict.fromkeys(doubt for move in moves for doubt in _doubts(move, quotas)))
        verdict = _verdict(sum(map(bool, counts)), len(counts), is_in_doubt or bool(doubts))
        pods = tuple(sorted(move.pod.full_name for move in moves))
        if name not in self._examples:
            return WorkloadRoom(name, verdict, pods, unknown=doubts)
        candidate, occupancy = self._examples[name]
        short = what_is_short(candidate, occupancy)
        return WorkloadRoom(name, verdict, pods, max(counts), candidate.reasons(occupancy), short, doubts)


def _doubts(move: Move, quotas: Mapping[str, str]) -> Iterator[str]:
    yield from move.mysteries
    yield from (doubt for option in move.options for doubt in option.candidate.doubts)
    if move.pod.namespace in quotas:
        yield quotas[move.pod.namespace]
