"""Turning the outcome of a scenario into one finding for each workload that it harms."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from nodeplan.cluster.operators import Fate, has_unknown_owner, operator_of
from nodeplan.cluster.pods import Pod, WorkloadKey
from nodeplan.kube.constraints import CORDON
from nodeplan.kube.resources import DISRUPTION_BUDGETS
from nodeplan.kube.topology import zone_of
from nodeplan.scheduling.findings import controllers
from nodeplan.scheduling.findings.budgets import BudgetJudge
from nodeplan.scheduling.findings.dependents import Dependents
from nodeplan.scheduling.findings.disruption import Disruption, Judgement, Why, why
from nodeplan.scheduling.findings.model import (
    WHOLE_CLUSTER,
    Finding,
    FindingCause,
    Findings,
    Handling,
    Harm,
    worst_of_each,
)
from nodeplan.scheduling.findings.unplaced import EXPENDABLE_BELOW, why_unplaced
from nodeplan.scheduling.framework.obstacles import Advice
from nodeplan.scheduling.simulator.outcome import Outcome, verdict_of
from nodeplan.scheduling.simulator.pending import large_enough
from nodeplan.scheduling.simulator.room import Room, Verdict
from nodeplan.scheduling.simulator.scenario import Loss
from nodeplan.scheduling.simulator.simulation import Simulation
from nodeplan.scheduling.snapshot.node_arrays import Mask
from nodeplan.text import counted

_Disruptions = dict[WorkloadKey, Disruption]
_CONTROL_PLANE = {"etcd": "the cluster's etcd", "kube-apiserver": "the API server"}
_NEVER_CREATED = (FindingCause.ORDERED_READY, FindingCause.EVICTIONS_PAUSED)
_SKIP_WAIT = "Add --skip-wait-for-delete-timeout 1s"


class Judge:
    """Prepared once for a simulation, and good for its forks."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation, self._state = simulation, simulation.state
        self._dependents = Dependents(self._state)

    def findings(self, outcome: Outcome, handling: Handling | None = None) -> Findings:
        handling = handling or Handling()
        disruptions = self._disruptions(outcome, handling)
        losses, out = outcome.displacement.scenario.losses, outcome.displacement.view.out
        stopped = {name for name, loss in losses.items() if loss is not Loss.DRAINED}
        by_design = self._mark_unplaced(outcome, disruptions)
        self._mark_failed(outcome, disruptions)
        for each in disruptions.values():
            controllers.wait_in_order(each)
        closed = {node.name for node in outcome.displacement.before.nodes.members(out.lost)}
        BudgetJudge(self._state, handling.surged, closed).judge(disruptions.values())
        for key in handling.surged & disruptions.keys():
            disruptions[key].spared = max(disruptions[key].spared, 1)
        self._dependents.refuse_replacements(disruptions, stopped)
        found = worst_of_each(
            (
                *filter(None, (self._finding(each, outcome, handling) for each in disruptions.values())),
                *self._of_control_plane(losses.keys() if handling.restarts_nodes else stopped, stopped),
                *self._of_idle_workloads(outcome, handling),
                *self._of_all(outcome),
            )
        )
        unaffected = len(self._with_pods) - sum(finding.workload in self._with_pods for finding in found)
        return Findings(found, unaffected, _shortage(outcome, by_design), self._not_checked)

    @cached_property
    def _with_pods(self) -> set[WorkloadKey]:
        return {key for key, pods in self._state.replicas.pods.items() if pods and pods[0].leaves_in_a_drain}

    @cached_property
    def _not_checked(self) -> tuple[str, ...]:
        cause = self._state.unread.get(DISRUPTION_BUDGETS)
        of_budgets = [f"Disruption budgets are not checked, as they cannot be read: {cause}"] if cause else []
        return *of_budgets, *self._dependents.not_checked()

    def _disruptions(self, outcome: Outcome, handling: Handling) -> _Disruptions:
        shared, found = outcome.displacement, _Disruptions()
        losses = shared.scenario.losses

        def add(pod: Pod) -> Disruption:
            if (each := found.get(key := pod.workload)) is None:
                pods = self._state.replicas.pods.get(key, [])
                each = found[key] = Disruption(key, self._state.workloads.get(key), pods, None)
            operator = operator_of(pod)
            if each.operator is None or (operator and operator.fate is Fate.LOST):
                each.operator = operator
            each.leaving.append(pod)
            return each

        for move in shared.moves:
            pod, loss = move.pod, losses.get(move.pod.node)
            if move.is_waiting or pod.mirror or (pod.is_daemon and pod.node) or loss is Loss.FAILED:
                continue
            each = add(pod)
            if handling.evicts and pod.node:
                each.evicted.append(pod)
        for name in (name for name, loss in losses.items() if loss is Loss.FAILED):
            for pod in shared.before.pods_on(shared.before.nodes.positions[name]).values():
                if pod.leaves_in_a_drain:
                    add(replace(pod, node=name))
        for key, victims in outcome.tally.victims.items():
            each, by = [add(move.pod) for move, _ in victims][-1], victims[0][1].workload
            is_certain = outcome.tally.preempted_in[key] == len(outcome.tally.pending)
            each.preempted = why(
                FindingCause.PREEMPTED,
                f"{by} preempts it",
                "Make room, so that no pod is preempted",
                is_certain=is_certain,
            )
        return found

    def _mark_unplaced(self, outcome: Outcome, disruptions: _Disruptions) -> set[WorkloadKey]:
        """Returns the workloads whose pods stay Pending by design."""
        by_design = set()
        for key, (unplaced, occupancy) in outcome.tally.unplaced.items():
            causes = {option.to_place: None for _, option in unplaced}
            explained = {pod: why_unplaced(pod, occupancy) for pod in causes}
            if all(cause.cause is not FindingCause.NO_ROOM for cause in explained.values()):
                by_design.add(key)
            is_certain = all(pending[key] == len(unplaced) for pending in outcome.tally.pending)
            for move, option in unplaced if key in disruptions else ():
                disruptions[key].stuck[move.pod.uid] = explained[option.to_place]._replace(
                    is_certain=is_certain
                )
        return by_design

    def _mark_failed(self, outcome: Outcome, disruptions: _Disruptions) -> None:
        nodes, out = outcome.displacement.before.nodes, outcome.displacement.view.out
        if not (failed := {node.name: node for node in nodes.members(out.failed)}):
            return
        is_few = len(failed) + self._not_ready <= 2 < out.node_count
        paused = set() if is_few else controllers.paused_zones(nodes.members(out.present), failed)
        for each in disruptions.values():
            for pod in (pod for pod in each.leaving if pod.node in failed):
                if cause := controllers.on_failed_node(pod, zone_of(failed[pod.node]) in paused):
                    unplaced = each.stuck.get(pod.uid)
                    each.stuck[pod.uid] = (
                        unplaced if unplaced and unplaced.cause is FindingCause.PINNED else cause
                    )

    @cached_property
    def _not_ready(self) -> int:
        return sum(node.readiness == "NotReady" for node in self._state.nodes.values())

    def _finding(self, each: Disruption, outcome: Outcome, handling: Handling) -> Finding | None:
        on_dead_node = self._on_dead_node(each, outcome) if handling.waits_for_dead_nodes else None
        lost = controllers.lost_work(each, self._state)
        if each.operator and each.operator.fate is Fate.MIGRATED:
            judgements = [each.blocked, controllers.virtual_machine(each, self._state)]
        else:
            # A pod that is never evicted is not lost either.
            judgements = [each.blocked or lost, _availability(each)]
        judgements += [on_dead_node, self._doubt(each, outcome)]
        if not (found := [judgement for judgement in judgements if judgement]):
            return None
        effect, cause = each.blocked or min(found, key=lambda judgement: judgement[0].rank)
        is_assumed = has_unknown_owner(each.leaving[0])
        if effect is Harm.INTERRUPTED and (
            is_assumed or (each.doubt and each.doubt.cause is FindingCause.WEBHOOK)
        ):
            effect, cause = found[-1]
        elif is_assumed and cause.cause is not FindingCause.UNKNOWN_OWNER:
            cause = cause._replace(message=f"{cause.message}, assuming that a copy replaces its pod")
        if effect is Harm.LOST and each.preempted and not each.evicted:
            cause = each.preempted._replace(
                cause=cause.cause, message=f"{each.preempted.message}. {cause.message}"
            )
        after = each.ready_after
        if effect is Harm.LOST or (
            effect is Harm.DOWN and each.operator and each.operator.fate is Fate.MIGRATED
        ):
            after = 0
        elif effect is Harm.BLOCKED and each.operator and each.operator.fate is Fate.MIGRATED:
            after = each.ready
        nodes = tuple(sorted({pod.node for pod in each.leaving} - {""}))
        needed_as = self._dependents.needed_as.get(each.key, "")
        return Finding(
            each.key,
            effect,
            cause.cause,
            each.ready,
            after,
            nodes,
            cause.message,
            cause.fix,
            cause.is_certain,
            needed_as,
        )

    def _on_dead_node(self, each: Disruption, outcome: Outcome) -> Judgement | None:
        losses, nodes = outcome.displacement.scenario.losses, self._state.nodes
        for pod in each.evicted if self._not_ready else ():
            node = nodes.get(pod.node)
            if node and node.readiness == "NotReady" and losses.get(pod.node) is Loss.DRAINED:
                if node.is_unreachable:
                    return Harm.BLOCKED, why(
                        FindingCause.DEAD_NODE,
                        "Its node is dead, so its pod never finishes terminating",
                        _SKIP_WAIT,
                    )
                return Harm.UNKNOWN, why(
                    FindingCause.DEAD_NODE,
                    "Its node is NotReady, so its pod may never finish terminating",
                    _SKIP_WAIT,
                )
        return None

    def _doubt(self, each: Disruption, outcome: Outcome) -> Judgement | None:
        if each.doubt:
            return Harm.UNKNOWN, each.doubt
        pod = each.leaving[0]
        if has_unknown_owner(pod):
            message = f"How a {pod.controller_kind} replaces pods is not known. A copy of its pod is assumed"
            return Harm.UNKNOWN, why(FindingCause.UNKNOWN_OWNER, message)
        moves, unknowns = outcome.tally.moves, outcome.displacement.unknowns
        doubts = (doubt for pod in each.leaving if pod.uid in moves for doubt in unknowns.of(moves[pod.uid]))
        return next(
            ((Harm.UNKNOWN, why(FindingCause.NOT_SIMULATED, doubt.rstrip("."))) for doubt in doubts), None
        )

    def _of_all(self, outcome: Outcome) -> Iterator[Finding]:
        shared = outcome.displacement
        for doubt in (outcome.cannot_tell or (shared.unknowns.of_all if shared.moving else ()))[:1]:
            nodes = tuple(shared.scenario.losses)
            yield Finding(
                WHOLE_CLUSTER, Harm.UNKNOWN, FindingCause.NOT_SIMULATED, 0, 0, nodes, doubt.rstrip(".")
            )

    @cached_property
    def _control_plane(self) -> Mapping[str, list[Pod]]:
        members = defaultdict(list)
        for pod in self._state.pods:
            if (
                pod.mirror
                and pod.is_held
                and (name := pod.name.removesuffix(f"-{pod.node}")) in _CONTROL_PLANE
            ):
                members[name].append(pod)
        return members

    def _of_control_plane(self, going: Collection[str], for_good: Collection[str]) -> Iterator[Finding]:
        for name, pods in self._control_plane.items():
            ready = [pod.node for pod in pods if pod.ready]
            needed, left = (
                len(pods) // 2 + 1 if name == "etcd" else 1,
                sum(node not in going for node in ready),
            )
            if left == len(ready) or len(ready) < needed:
                continue
            after = sum(node not in for_good for node in ready)
            effect = Harm.DOWN if after < needed else Harm.INTERRUPTED if left < needed else Harm.DEGRADED
            if effect is not Harm.DEGRADED or after < len(ready):
                cause = FindingCause.QUORUM if left < needed and len(pods) > 1 else FindingCause.PINNED
                message = f"It keeps {left} of {counted(len(pods), 'member')}, and needs {needed}"
                fix = Advice("Run three members that do not fail together") if left < needed else None
                nodes, key = (
                    tuple(sorted(set(ready) & set(going))),
                    WorkloadKey("StaticPod", pods[0].namespace, name),
                )
                yield Finding(
                    key, effect, cause, len(ready), after, nodes, message, fix, needed_as=_CONTROL_PLANE[name]
                )

    @cached_property
    def _idle(self) -> list[tuple[int, WorkloadKey, Mask, bool]]:
        """Each workload with no pod: how many nodes take its next, which, and whether a cordon lets it in."""
        idle, simulation = [], self._simulation
        for key, workload in self._state.workloads.items():
            is_idle = key.kind in ("CronJob", "Deployment", "StatefulSet") and key not in self._with_pods
            if is_idle and not (workload.needs.unreadable or workload.paused):
                pod = simulation.view.to_place(simulation.replacements.first_of(key), is_new=True)
                if count := int(np.count_nonzero(nodes := large_enough(pod))):
                    idle.append((count, key, nodes, pod.needs.constraints.tolerates(CORDON)))
        return sorted(idle, key=lambda each: each[:2])

    def _of_idle_workloads(self, outcome: Outcome, handling: Handling) -> Iterator[Finding]:
        shared = outcome.displacement
        out, known = shared.view.out, len(self._simulation.occupancy.nodes)
        lost_count = int(np.count_nonzero(out.lost))
        for count, key, nodes, bears_cordon in self._idle if shared.scenario.losses else ():
            if count > lost_count:
                return
            if (nodes & ~(out.removed | out.failed if bears_cordon else out.lost)[:known]).any():
                continue
            if (
                len(out.lost) > known
                and large_enough(shared.view.to_place(shared.replacements.first_of(key), is_new=True)).any()
            ):
                continue
            names = tuple(node.name for node in self._simulation.occupancy.nodes.members(nodes))
            for_good = handling.is_for_good or not (nodes & ~out.removed[:known]).any()
            effect = Harm.DOWN if for_good and key.kind == "CronJob" else Harm.DEGRADED
            message = f"Its next pod has no node{'' if for_good else ' until one of these is back'}"
            fix = Advice("Let it run on other nodes") if for_good else None
            yield Finding(
                key,
                effect,
                FindingCause.STRANDED if for_good else FindingCause.PINNED,
                0,
                0,
                names,
                message,
                fix,
            )


def _availability(each: Disruption) -> Judgement | None:
    """The judgement on how many ready pods a workload keeps, in the end and at the worst moment."""
    pod, ready = each.leaving[0], each.ready
    if pod.controller is None or (
        each.operator and each.operator.fate in (Fate.STAYS, Fate.LOST) and not each.stuck
    ):
        return None
    serves = (each.operator is None or each.operator.serves) and pod.needs.priority >= EXPENDABLE_BELOW
    members = each.owner.replicas if each.owner else len(each.pods)
    needed = members // 2 + 1 if each.key.kind == "StatefulSet" and members >= 3 else 1
    # A StatefulSet that lacks a majority already has only its last pod to lose.
    needed = needed if ready >= needed else 1
    if each.stuck:
        cause = min(each.stuck.values(), key=lambda each: each.cause is not FindingCause.NO_ROOM)
        if serves and each.ready_after < needed <= ready:
            return Harm.DOWN, _without_majority(cause, each) if each.ready_after else cause
    if serves and each.key.kind != "Job" and each.fewest_ready < needed <= ready:
        return Harm.INTERRUPTED, _all_at_once(each)
    return (Harm.DEGRADED, cause) if each.stuck else None


def _without_majority(cause: Why, each: Disruption) -> Why:
    fix = cause.fix or Advice("Spread its members, so that a majority is elsewhere")
    return cause._replace(message=f"It loses its majority. {cause.message}", fix=fix)


def _all_at_once(each: Disruption) -> Why:
    if each.preempted and not each.evicted:
        return each.preempted
    if each.ready == 1:
        fix = "Run 2 replicas" if len(each.pods) == 1 and each.key.kind != "DaemonSet" else ""
        return why(FindingCause.ONLY_REPLICA, "Its only ready pod moves", fix)
    fix = (
        "Give it a budget that lets one pod go at a time"
        if each.evicted
        else "Spread its pods over more nodes and zones"
    )
    if each.fewest_ready:
        fix = fix if len(each.going) > 1 else "Repair the members that are not ready"
        return why(
            FindingCause.QUORUM,
            f"Only {each.fewest_ready} of its members stay ready, which is no majority",
            fix,
        )
    return why(FindingCause.ALL_REPLICAS, f"All {each.ready} ready pods go at once", fix)


def _shortage(outcome: Outcome, by_design: Collection[WorkloadKey]) -> Verdict:
    tally = outcome.tally
    short = [
        sum(count for key, count in pending.items() if key not in by_design) for pending in tally.pending
    ]
    preempts = any(move.pod.needs.priority >= EXPENDABLE_BELOW for move, _ in tally.preempted.values())
    verdict = verdict_of(short, is_in_doubt=False)
    return Verdict.TIGHT if verdict is Verdict.FITS and preempts else verdict


def room_beside(room: Room, findings: Findings) -> Room:
    """The room, which is no better than unknown where a controller would not even create the replacements."""
    doubts = tuple(f"{each.workload}: {each.message}." for each in findings if each.cause in _NEVER_CREATED)
    return room.in_doubt(doubts)
