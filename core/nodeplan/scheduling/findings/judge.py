"""Turning the outcome of a scenario into one finding for each workload that it harms."""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

from nodeplan.cluster.pods import WorkloadKey
from nodeplan.kube.resources import DISRUPTION_BUDGETS
from nodeplan.scheduling.capacity.autoscaling import Autoscaling
from nodeplan.scheduling.findings import controllers
from nodeplan.scheduling.findings.budgets import BudgetJudge
from nodeplan.scheduling.findings.control_plane import ControlPlane
from nodeplan.scheduling.findings.dependents import Dependents
from nodeplan.scheduling.findings.disruption import Disruptions
from nodeplan.scheduling.findings.effects import finding_of
from nodeplan.scheduling.findings.idle import IdleWorkloads
from nodeplan.scheduling.findings.leaving import (
    disruptions_of,
    mark_autoscaling,
    mark_refused,
    mark_unplaced,
    without_uncreated,
)
from nodeplan.scheduling.findings.model import (
    EXPENDABLE_BELOW,
    WHOLE_CLUSTER,
    Finding,
    FindingCause,
    Findings,
    Handling,
    Harm,
    worst_of_each,
)
from nodeplan.scheduling.findings.node_controller import NodeController
from nodeplan.scheduling.simulator.outcome import Outcome, verdict_of
from nodeplan.scheduling.simulator.room import Room, Scaling, Verdict
from nodeplan.scheduling.simulator.scenario import Loss
from nodeplan.scheduling.simulator.simulation import Simulation

_NEVER_CREATED = (FindingCause.ORDERED_READY, FindingCause.EVICTIONS_PAUSED)


class Judge:
    """Prepared once for a simulation, and good for its forks."""

    def __init__(self, simulation: Simulation, *, with_autoscalers: bool = True) -> None:
        """Without `with_autoscalers`, no node is taken to be added."""
        self._autoscaling = Autoscaling(simulation) if with_autoscalers else None
        self._state = simulation.state
        self._dependents = Dependents(self._state)
        self._node_controller = NodeController(self._state.nodes.values())
        self._control_plane = ControlPlane(self._state)
        self._with_pods = {
            key for key, pods in self._state.replicas.pods.items() if pods and pods[0].leaves_in_a_drain
        }
        self._idle = IdleWorkloads(simulation, self._with_pods)

    def findings(self, outcome: Outcome, handling: Handling | None = None) -> Findings:
        handling, losses = handling or Handling(), outcome.displacement.scenario.losses
        stopped = {name for name, loss in losses.items() if loss is not Loss.DRAINED}
        autoscaling = self._autoscaling.of(outcome) if self._autoscaling else {}
        disruptions, by_design = self._disruptions(outcome, handling, stopped, autoscaling)
        if roomier := without_uncreated(outcome, disruptions):
            disruptions, _ = self._disruptions(roomier, handling, stopped, autoscaling)
        needed_as = self._dependents.needed_as
        of_pods = (
            finding_of(each, outcome, handling, needed_as.get(key, "")) for key, each in disruptions.items()
        )
        found = worst_of_each(
            (
                *filter(None, of_pods),
                *self._control_plane.findings(losses.keys() if handling.restarts_nodes else stopped, stopped),
                *self._idle.findings(outcome, handling),
                *_of_all(outcome),
            )
        )
        unaffected = len(self._with_pods) - sum(finding.workload in self._with_pods for finding in found)
        shortage = _shortage(
            outcome, by_design | {key for key, each in autoscaling.items() if each.should_add}
        )
        return Findings(found, unaffected, shortage, self._not_checked, tuple(autoscaling.values()))

    def _disruptions(
        self,
        outcome: Outcome,
        handling: Handling,
        stopped: Collection[str],
        autoscaling: Mapping[WorkloadKey, Scaling],
    ) -> tuple[Disruptions, set[WorkloadKey]]:
        """With the workloads whose pods stay Pending by design."""
        disruptions = disruptions_of(outcome, handling)
        by_design = mark_unplaced(outcome, disruptions)
        mark_autoscaling(disruptions, autoscaling, has_groups=bool(self._state.node_groups))
        mark_refused(outcome, disruptions)
        self._node_controller.mark(outcome.displacement, disruptions.values())
        self._follow_controllers(outcome, disruptions, handling)
        if self._dependents.refuse_replacements(disruptions, stopped):
            self._follow_controllers(outcome, disruptions, handling)
        return disruptions, by_design

    def _follow_controllers(self, outcome: Outcome, disruptions: Disruptions, handling: Handling) -> None:
        """What the pods that are stuck mean for a StatefulSet's order, and then for budgets."""
        for each in disruptions.values():
            controllers.wait_in_order(each)
        shared = outcome.displacement
        closed = {node.name for node in shared.before.nodes.members(shared.view.out.lost)}
        BudgetJudge(self._state, handling.surged, closed).judge(disruptions.values())

    @cached_property
    def _not_checked(self) -> tuple[str, ...]:
        cause = self._state.unread.get(DISRUPTION_BUDGETS)
        of_budgets = [f"Disruption budgets are not checked, as they cannot be read: {cause}"] if cause else []
        return *of_budgets, *self._dependents.not_checked()


def _of_all(outcome: Outcome) -> Iterator[Finding]:
    shared = outcome.displacement
    for doubt in (outcome.cannot_tell or (shared.unknowns.of_all if shared.moving else ()))[:1]:
        nodes = tuple(shared.scenario.losses)
        yield Finding(WHOLE_CLUSTER, Harm.UNKNOWN, FindingCause.NOT_SIMULATED, 0, 0, nodes, doubt.rstrip("."))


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
    return room.in_doubt(doubts).with_autoscaling(findings.autoscaling)
