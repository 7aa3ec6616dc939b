"""What comes of a proposal: how many pods of each workload get a node, and which rollouts stick."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from random import Random

import numpy as np
from msgspec import structs
from msgspec.structs import replace

from nodeplan.cluster.pods import Pod, WorkloadKey
from nodeplan.cluster.state import ClusterState
from nodeplan.cluster.workloads import WORKLOAD_KINDS
from nodeplan.kube.constraints import NAME_FIELD
from nodeplan.scheduling.capacity.changes import Change, changes_of
from nodeplan.scheduling.capacity.controllers import Goal, goal_of
from nodeplan.scheduling.capacity.proposal import Proposal, Proposed, Rollout
from nodeplan.scheduling.capacity.rollout import Progress, RolloutReplay, Setting
from nodeplan.scheduling.capacity.settling import settled_state
from nodeplan.scheduling.findings.disruption import Why, why
from nodeplan.scheduling.findings.judge import Judge
from nodeplan.scheduling.findings.model import Finding, FindingCause, Findings, Harm, worst_of_each
from nodeplan.scheduling.findings.unplaced import why_unplaced
from nodeplan.scheduling.framework.filters import Step
from nodeplan.scheduling.simulator.outcome import Outcome, Tally, replay_count, verdict_of
from nodeplan.scheduling.simulator.replay import Move
from nodeplan.scheduling.simulator.room import Room, Scaling, Verdict, WorkloadRoom
from nodeplan.scheduling.simulator.scenario import Scenario
from nodeplan.scheduling.simulator.shortcut import has_plenty
from nodeplan.scheduling.simulator.simulation import Simulation

MOST_TRIED = 1000
"""`more` counts no further where each pod has to be tried, as under a spread."""
_MOST_PLACED = 2000
"""By all further replays of a small proposal."""


class Placing:
    """A proposal that is admitted once, and can then be tried with any added nodes."""

    def __init__(self, state: ClusterState, proposal: Proposal) -> None:
        self.proposal = proposal
        self.changes, state, self._quotas = changes_of(proposal, state)
        own, simulation = {change.workload.key for change in self.changes}, Simulation.of(state)
        # The Pending pods of these workloads are their controllers' to place.
        self.simulation = dataclasses.replace(
            simulation,
            pending=[pod for pod in simulation.pending if pod.workload not in own],
            nominated=[pod for pod in simulation.nominated if pod.workload not in own],
        )

    def run(self, added: Scenario, fork: Simulation | None = None) -> "ProposalOutcome":
        simulation = (fork or self.simulation).with_nodes(added)
        nodes = simulation.occupancy.nodes.nodes
        goals = [
            (change, goal_of(change, nodes, _daemon_pods(change, simulation))) for change in self.changes
        ]
        pods: list[Pod] = []
        doubts = {}
        for change, goal in goals:
            waiting = {pod.uid for pod in change.pods if not pod.node}
            pods += (
                replace(pod, node="", nominated_node="") for pod in goal.kept.values() if pod.uid in waiting
            )
            pods += goal.new.values()
            doubts[change.workload.key] = " ".join(change.doubts)
        shared = simulation.run(Scenario(proposed=tuple(pods))).displacement
        moves = [
            structs.replace(move, doubt=doubt) if (doubt := doubts.get(move.pod.workload)) else move
            for move in shared.moves
        ]
        shared = dataclasses.replace(shared, scenario=added, moves=moves)
        setting = Setting(shared, goals, self._quotas, {move.pod.uid: move for move in moves})
        return ProposalOutcome(self, setting)


def _daemon_pods(change: Change, simulation: Simulation) -> list[Pod]:
    if change.workload.kind != "DaemonSet":
        return []
    key, nodes = change.workload.key, simulation.occupancy.nodes
    added = (
        pod
        for name in nodes.positions
        if name not in simulation.state.nodes
        for pod in simulation.pods_on(name)
    )
    pods = (*change.pods, *(pod for pod in added if pod.workload == key))
    return [pod if pod.node else replace(pod, node=_node_wanted_by(pod)) for pod in pods]


def _node_wanted_by(pod: Pod) -> str:
    terms = pod.constraints.affinity.terms if pod.constraints.affinity else ()
    names = (
        name for term in terms for each in term.match_fields if each.key == NAME_FIELD for name in each.values
    )
    return next(names, "")


def _wanted(change: Change, goal: Goal) -> int:
    return len(goal.kept) + len(goal.new) if change.workload.kind == "DaemonSet" else change.workload.replicas


class ProposalOutcome(Outcome):
    def __init__(self, placing: Placing, setting: Setting) -> None:
        super().__init__(setting.displacement)
        self._placing, self._setting = placing, setting

    def again(self, simulation: Simulation, scenario: Scenario) -> "ProposalOutcome":
        return self._placing.run(scenario, simulation)

    @cached_property
    def _replays(self) -> list[RolloutReplay]:
        shared = self.displacement
        count = replay_count(len(shared.moves), len(shared.before.nodes))
        if self.cannot_tell or not shared.moving or (not self._setting.quotas and has_plenty(shared)):
            count = 1
        elif len(self._setting.goals) > 1:
            # Controllers can overtake each other in more ways than pods can be ordered.
            count = max(count, min(3 * count, _MOST_PLACED // len(shared.moves)))
        return [RolloutReplay(self._setting, number) for number in range(count)]

    @cached_property
    def _progress(self) -> dict[WorkloadKey, Sequence[Progress]]:
        """For each workload, one for each replay."""
        by_workload = zip(*(replay.progress() for replay in self._replays), strict=True)
        return dict(zip((change.workload.key for change, _ in self._setting.goals), by_workload, strict=True))

    @cached_property
    def _missing(self) -> dict[WorkloadKey, list[int]]:
        """For each workload and replay, how many pods are sure to lack. An unknown rule proves nothing."""
        unknown = {move.pod.workload for move in self.displacement.moves if move.unknown_rules}
        return {
            key: [
                0 if key in unknown or self.cannot_tell else _wanted(change, goal) - each.placed
                for each in self._progress[key]
            ]
            for change, goal in self._setting.goals
            for key in [change.workload.key]
        }

    @cached_property
    def _totals(self) -> list[int]:
        """For each replay, the pods that are Pending or were never created."""
        return [sum(counts) for counts in zip(self.tally.totals, *self._missing.values(), strict=True)]

    @cached_property
    def tally(self) -> Tally:
        tally = Tally(self.displacement)
        for replay in self._replays:
            tally.count(replay)
        if self.cannot_tell:
            tally.pending, tally.unplaced, tally.examples = [type(each)() for each in tally.pending], {}, {}
        for change, goal in self._setting.goals:
            # The pods that wait behind a Pending one need room too.
            if found := tally.unplaced.get(change.workload.key):
                replay = next(each for each in self._replays if each.occupancy is found[1])
                moves = (self._setting.moves[pod.uid] for pod in replay.uncreated(goal))
                found[0].extend((move, move.options[0]) for move in moves)
        return tally

    @cached_property
    def likely_replay(self) -> RolloutReplay:
        return self._replays[0]

    @cached_property
    def verdict(self) -> Verdict:
        unknown = bool(self._placing.proposal.unknown)
        return min(super().verdict, verdict_of(self._totals, unknown), key=lambda verdict: verdict.rank)

    @cached_property
    def room(self) -> Room:
        room = replace(super().room, failed_replays=sum(map(bool, self._totals)), assumptions=_ASSUMPTIONS)
        unknown = (f"{key}: {cause}" for key, cause in self._placing.proposal.unknown.items())
        return replace(
            room,
            unknown=(*room.unknown, *unknown),
            assumptions=(*self.displacement.unknowns.of_version, *room.assumptions),
        )

    def _of_workload(self, key: WorkloadKey, moves: Sequence[Move]) -> WorkloadRoom:
        room = super()._of_workload(key, moves)
        if not any(missing := self._missing.get(key, ())):
            return room
        verdict = verdict_of(missing, room.verdict is Verdict.UNKNOWN)
        return replace(room, verdict=verdict, short=room.short or (self._cause(key).message,))

    @property
    def uncreated(self) -> Mapping[WorkloadKey, str]:
        keys = (
            key for key, missing in self._missing.items() if any(missing) and key not in self.tally.unplaced
        )
        return {key: f"{(cause := self._cause(key)).message}. {cause.fix}" for key in keys}

    @cached_property
    def proposed(self) -> tuple[Proposed, ...]:
        """Worst first."""
        verdicts = {each.workload: each.verdict for each in self.room.workloads}
        found = []
        for change, goal in self._setting.goals:
            key, wanted = change.workload.key, _wanted(change, goal)
            placed, missing = [each.placed for each in self._progress[key]], self._missing[key]
            rollout = (
                Rollout.STICKS if all(missing) else Rollout.MAY_STICK if any(missing) else Rollout.FINISHES
            )
            found.append(
                Proposed(
                    key,
                    wanted,
                    (min(placed), max(placed)),
                    0 if min(placed) < wanted or self.cannot_tell else self._more(change),
                    Verdict.UNKNOWN if self.cannot_tell else verdicts.get(str(key), Verdict.FITS),
                    rollout if change.rolls and goal.outdated else Rollout.NONE,
                    sum(bool(pod.node) for pod in change.pods),
                )
            )
        return tuple(sorted(found, key=lambda each: (each.room.rank, each.workload)))

    def _more(self, change: Change) -> int:
        """The fewest in the first replays, which have the orders that pack worst and best."""
        workload = change.workload
        if workload.kind in ("DaemonSet", "Pod") or change.new.refusal:
            return 0
        is_member = workload.kind == "StatefulSet"
        pod = (
            change.of_ordinal(workload.first_ordinal + workload.replicas)
            if is_member
            else change.new.named("more")
        )
        return min(self._more_after(replay, pod) for replay in self._replays[:3])

    def _more_after(self, replay: RolloutReplay, pod: Pod) -> int:
        to_place, occupancy = self.displacement.view.to_place(pod, is_new=True), replay.occupancy
        free, volumes = to_place.occupancies(occupancy)[0].free, to_place.info.volumes
        # Each further pod brings volumes of its own.
        rows = [volume.row for volume in volumes]
        amounts = (*to_place.info.amounts, *((row, rows.count(row)) for row in rows))
        places = (
            np.min([np.maximum(free[row], 0) // amount for row, amount in amounts], axis=0)
            * to_place.suitable
        )
        most = int(places.sum())
        if allowed := replay.quotas.room_for(pod):
            most = min(most, allowed[0])
        rules = [each for each in to_place.varying if each.step not in (Step.RESOURCES, Step.VOLUME_LIMITS)]
        if not rules:
            return most
        occupancy, dice = occupancy.fork(), Random(0)
        for count in range(min(most, MOST_TRIED)):
            if not len(nodes := np.flatnonzero(to_place.feasible(occupancy, rules) & (places > 0))):
                return count
            places[position := int(nodes[dice.randrange(len(nodes))])] -= 1
            occupancy.add(replace(pod, uid=f"{pod.uid} {count}"), position)
        return min(most, MOST_TRIED)

    @cached_property
    def findings(self) -> Findings:
        """Of the proposed workloads, and of those that their pods preempt."""
        others = copy(self)
        others.tally = self.tally
        others.displacement = dataclasses.replace(self.displacement, moves=())
        of_others = Judge(self._placing.simulation).findings(others)
        found = worst_of_each((*of_others, *self._own_findings(of_others.autoscaling)))
        pods = self._placing.simulation.state.replicas.pods
        added = {each.workload for each in found} - {each.workload for each in of_others}
        harmed = sum(bool(pods.get(key)) and key.kind != "DaemonSet" for key in added)
        return replace(of_others, found=found, unaffected=of_others.unaffected - harmed)

    def _own_findings(self, autoscaling: Sequence[Scaling]) -> Iterator[Finding]:
        outlooks = {each.workload: [each.message] for each in autoscaling}
        for key, doubt in self._placing.proposal.unknown.items():
            yield Finding(key, Harm.UNKNOWN, FindingCause.NOT_SIMULATED, 0, 0, (), doubt.rstrip("."))
        rooms = {each.workload: each for each in self.room.workloads}
        for each in self.proposed:
            key, room = each.workload, rooms.get(str(each.workload))
            ready = self._placing.simulation.state.replicas.ready[key]
            after = min(progress.ready for progress in self._progress[key])
            if any(missing := self._missing[key]):
                cause, fewest, most = self._cause(key), *each.placed_range
                count = f"{fewest:,}{f' to {most:,}' if most > fewest else ''} of {each.wanted:,}"
                effect, start = Harm.DEGRADED, f"{count} pods get a node"
                if each.rollout is not Rollout.NONE:
                    effect = Harm.DOWN if ready and not after else Harm.BLOCKED
                    start = f"Its rollout sticks with {count} pods updated"
                message = ". ".join([start, cause.message, *outlooks.get(str(key), ())])
                yield Finding(key, effect, cause.cause, ready, after, (), message, cause.fix, all(missing))
            elif each.room is Verdict.UNKNOWN:
                doubt = next(iter((*(room.unknown if room else ()), *self.room.unknown)))
                yield Finding(
                    key, Harm.UNKNOWN, FindingCause.NOT_SIMULATED, ready, after, (), doubt.rstrip(".")
                )

    def _cause(self, key: WorkloadKey) -> Why:
        worst = min(self._progress[key], key=lambda progress: progress.placed)
        if key in self.tally.examples:
            cause = why_unplaced(*self.tally.examples[key])
            if key.kind == "DaemonSet":
                return cause._replace(
                    fix=why(cause.cause, "", "Free room on its nodes, or raise its priority").fix
                )
            return cause._replace(message=_FOR_NEW_PODS.get(cause.message, cause.message))
        if worst.refusal:
            return worst.refusal
        if worst.waits_for:
            message = f"It waits for {worst.waits_for.name}, which is not ready"
            return why(FindingCause.ORDERED_READY, message, f"Repair or delete {worst.waits_for.name}")
        return why(FindingCause.PREEMPTED, "Its pods are preempted", "Make room, so that no pod is preempted")

    def state_after(self) -> ClusterState:
        """The cluster once the proposal is carried out as in the first replay."""
        state = settled_state(self._placing.simulation, self)
        objects = dict(state.objects)
        for resource in filter(state.has, WORKLOAD_KINDS):
            own = (
                change.workload for change in self._placing.changes if change.workload.kind == resource.kind
            )
            objects[resource] = {**objects[resource], **{each.key.full_name: each for each in own}}
        return dataclasses.replace(state, objects=objects)


_ASSUMPTIONS = (
    "Assumes the default scheduler profile, that no webhook refuses a new pod, and that each gets ready.",
)
_FOR_NEW_PODS = {"No node that is left suits it": "No node suits it"}
