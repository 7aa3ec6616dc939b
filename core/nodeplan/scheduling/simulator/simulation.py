"""A cluster that is prepared once, and then asked about any number of scenarios."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from dataclasses import replace as with_fields
from functools import cached_property

from msgspec.structs import replace

from nodeplan.cluster.pods import Pod
from nodeplan.cluster.state import ClusterState
from nodeplan.kube.constraints import UNREACHABLE
from nodeplan.scheduling.framework.pod_to_place import ClusterView, PodRules
from nodeplan.scheduling.plugins.default_profile import DEFAULT_PROFILE
from nodeplan.scheduling.simulator.outcome import Outcome
from nodeplan.scheduling.simulator.pending import PendingPods
from nodeplan.scheduling.simulator.replacements import Replacements
from nodeplan.scheduling.simulator.replay import (
    Bystanders,
    Displacement,
    Move,
    Replay,
    move_of,
    new_move,
    waiting_move,
)
from nodeplan.scheduling.simulator.scenario import Loss, Scenario
from nodeplan.scheduling.simulator.unknowns import Unknowns
from nodeplan.scheduling.snapshot.node_arrays import OutOfService
from nodeplan.scheduling.snapshot.occupancy import Occupancy
from nodeplan.scheduling.snapshot.pod_info import PodInfo


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """Nothing changes a simulation: `after` gives a fork. It and its forks are for one thread at a time."""

    state: ClusterState
    """As it was read. The occupancy has the nodes and pods of a fork."""
    occupancy: Occupancy
    replacements: Replacements
    unknowns: Unknowns
    out: OutOfService
    pending: Sequence[Pod]
    nominated: Sequence[Pod]
    lowest_priority: int
    _rules: dict[tuple[PodInfo, bool], PodRules] = field(default_factory=dict)

    @classmethod
    def of(cls, state: ClusterState) -> "Simulation":
        occupancy, unscheduled = Occupancy(state), [pod for pod in state.pods if pod.is_unscheduled]
        return cls(
            state,
            occupancy,
            Replacements(state),
            Unknowns(state, occupancy.nodes.unreadable),
            OutOfService.none_of(occupancy.nodes),
            pending=[pod for pod in unscheduled if pod.nominated_node not in state.nodes],
            nominated=[pod for pod in unscheduled if pod.nominated_node in state.nodes],
            lowest_priority=min((pod.needs.priority for pod in state.pods), default=0),
        )

    def run(self, scenario: Scenario, *, stops_at_first_miss: bool = False) -> Outcome:
        """With `stops_at_first_miss`, only `fits` is exact: any other verdict just says that it does not.

        The findings then lack the workloads that only a later replay would leave short of room.
        """
        return Outcome(
            self.with_nodes(scenario)._displacement(scenario), stops_at_first_miss=stops_at_first_miss
        )

    def after(self, what: Scenario | Outcome, number: int = 0) -> "Simulation":
        """The cluster once the pods are placed as in that replay. Lost nodes stay out of service."""
        outcome = what if isinstance(what, Outcome) else self.run(what)
        replay = Replay(outcome.displacement, number) if number else outcome.likely_replay
        view = outcome.displacement.view
        waiting = [pod for pod in self.pending if pod.uid not in replay.started]
        return with_fields(
            self,
            occupancy=replay.occupancy.settled(),
            out=view.out,
            pending=waiting + [replace(option.pod, node="") for _, option in replay.unplaced],
            nominated=[pod for pod in self.nominated if pod.uid not in replay.started],
            _rules=view.rules,
        )

    def reopened(self, names: Iterable[str]) -> "Simulation":
        """With these nodes back in service."""
        return with_fields(self, out=self.out.without(self.occupancy.nodes.named(*names)))

    def with_nodes(self, scenario: Scenario) -> "Simulation":
        """With the scenario's changed and added nodes, before any pod moves."""
        if not (scenario.changed or scenario.added):
            return self
        nodes = self.occupancy.nodes.edited(scenario.changed, scenario.added)
        occupancy = self.occupancy.settled(nodes).fork()
        for node, like in scenario.added:
            for pod in self.pods_on(like):
                if not (pod.leaves_in_a_drain or pod.terminating):
                    own = replace(
                        pod,
                        name=f"{pod.name}-on-{node.name}",
                        uid=f"{pod.uid} on {node.name}",
                        node=node.name,
                    )
                    occupancy.add(own, nodes.positions[node.name])
        return with_fields(self, occupancy=occupancy.settled(), out=self.out.over(nodes), _rules={})

    def pods_on(self, name: str) -> Collection[Pod]:
        """The pods that take room there. A replacement has the name of the pod that it replaced."""
        return self.occupancy.pods_on(self.occupancy.nodes.positions[name]).values()

    @cached_property
    def view(self) -> ClusterView:
        """With no further node out of service."""
        return ClusterView(self.state, DEFAULT_PROFILE, self.occupancy, self.out, self.nominated, self._rules)

    @cached_property
    def _pending_pods(self) -> PendingPods:
        return PendingPods(self.view, self.pending, self.lowest_priority)

    @cached_property
    def _barred_nominees(self) -> set[str]:
        """The UIDs of nominated pods whose node no longer takes them, as after a plan's taint."""
        positions = self.occupancy.nodes.positions
        return {
            pod.uid
            for pod in self.nominated
            if not self.view.to_place(pod, is_new=False).suitable[positions[pod.nominated_node]]
        }

    def _displacement(self, scenario: Scenario) -> Displacement:
        nodes, losses = self.occupancy.nodes, scenario.losses
        masks = [nodes.named(*(name for name in losses if losses[name] is loss)) for loss in Loss]
        released = self._barred_nominees | {pod.uid for pod in self.nominated if pod.nominated_node in losses}
        nominated = [pod for pod in self.nominated if pod.uid not in released]
        view = ClusterView(
            self.state, DEFAULT_PROFILE, self.occupancy, self.out.losing(*masks), nominated, self._rules
        )

        def displacing(moves: Sequence[Move]) -> Displacement:
            bystanders = Bystanders(view, self._pending_pods.crowded_out)
            return Displacement(
                scenario,
                view,
                self.replacements,
                self.unknowns,
                self.pending,
                moves,
                self.lowest_priority,
                bystanders,
            )

        moves = [new_move(pod, view, is_new=True) for pod in scenario.proposed]
        # In one order, so that `whatif` and `drain` replay alike.
        leaving = sorted(self._leaving(scenario), key=lambda pod: pod.full_name)
        positions = {nodes.positions.get(pod.node) for pod in leaving}
        dead = {at for at in positions if at is not None and view.out.is_dead(at, nodes)}
        moves += (self._move(pod, view, dead) for pod in leaving)
        if scenario.places_pending:
            moves += (new_move(pod, view, is_new=False) for pod in self.pending)
        displaced = displacing(moves)
        waiting = [] if scenario.places_pending else list(self._pending_pods.moves(displaced))
        for pod in self.nominated:
            if pod.uid in released:
                waiting.append(waiting_move(replace(pod, nominated_node=""), view, may_preempt=True))
        return displacing(moves + waiting) if waiting else displaced

    def _leaving(self, scenario: Scenario) -> Iterator[Pod]:
        """Each with the name of the node that it is on by now."""
        yield from scenario.evicted
        evicted = {pod.uid for pod in scenario.evicted}
        for name, loss in scenario.losses.items():
            for pod in self.pods_on(name):
                if loss is Loss.FAILED:
                    leaves = not pod.mirror and pod.constraints.eviction([UNREACHABLE]) is not None
                else:
                    leaves = loss is Loss.REMOVED or (pod.leaves_in_a_drain and pod.uid not in scenario.kept)
                if leaves and pod.uid not in evicted:
                    yield pod if pod.node == name else replace(pod, node=name)

    def _move(self, pod: Pod, view: ClusterView, dead: Collection[int]) -> Move:
        position = self.occupancy.nodes.positions.get(pod.node)
        is_dead = position in dead
        if pod.terminating and not self.replacements.waits_for_end(pod):
            # Its replacement was made when it began to terminate.
            return Move(pod, position, (), is_on_dead_node=is_dead)
        return move_of(pod, position, view, self.replacements, is_on_dead_node=is_dead)
