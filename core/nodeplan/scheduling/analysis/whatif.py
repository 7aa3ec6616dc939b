"""What would happen if nodes were drained, removed, failed or added, or if workloads were deployed."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from nodeplan.cluster.health.load import Fullness
from nodeplan.cluster.pods import WorkloadKey
from nodeplan.cluster.state import ClusterState
from nodeplan.kube.node import Node
from nodeplan.kube.topology import zone_of
from nodeplan.scheduling.analysis.load import loads, node_loads
from nodeplan.scheduling.capacity.growth import Growth, dead_zones, fewest_nodes_to_add, models_of
from nodeplan.scheduling.capacity.placing import Placing
from nodeplan.scheduling.capacity.proposal import Proposal, Proposed
from nodeplan.scheduling.capacity.settling import settled_state
from nodeplan.scheduling.capacity.sizes import knowing
from nodeplan.scheduling.findings.judge import Judge, room_beside
from nodeplan.scheduling.findings.model import Findings, Handling, Harm
from nodeplan.scheduling.simulator.outcome import Outcome
from nodeplan.scheduling.simulator.room import Loads, Room
from nodeplan.scheduling.simulator.scenario import Loss, Scenario
from nodeplan.scheduling.simulator.simulation import Simulation

_MOST_GROWN = 3
"""Of many scenarios, so many of the worst that are short of room get nodes to add."""
_MOST_PASSES = 6


class Answer(Struct, frozen=True):
    """What comes of one scenario."""

    name: str
    nodes: tuple[str, ...]
    room: Room
    findings: Findings
    unavailable: tuple[str, ...] = ()
    """If the nodes fail: the workloads that have a ready pod now, and would have none."""
    load: Loads = {}
    """Empty for a quick answer."""
    proposed: tuple[Proposed, ...] = ()
    growth: Growth | None = None
    """None if it was not searched for."""
    node_loads: tuple[tuple[Node, Fullness], ...] = ()
    """Each node with its requests afterwards. Empty for a quick answer."""
    added: frozenset[str] = frozenset()
    """The names of the nodes that the question added."""

    @property
    def severity(self) -> tuple[int, ...]:
        """Sorts the worst first."""
        room = self.room
        effects = [finding.effect for finding in self.findings]
        return (
            *(-effects.count(effect) for effect in Harm if effect.is_grave),
            room.verdict.rank,
            -effects.count(Harm.INTERRUPTED),
            -room.pending[1],
            -len(self.unavailable),
            -len(room.preempted),
            -room.moving,
        )

    def as_json(self) -> dict[str, Any]:
        named = {"name": self.name, "nodes": list(self.nodes)}
        growth = self.growth.as_json() if self.growth is not None else dict.fromkeys(Growth().as_json())
        rest = {"unavailable": list(self.unavailable), "proposed": [each.as_json() for each in self.proposed]}
        return named | self.room.as_json() | self.findings.as_json() | rest | growth


@dataclass(frozen=True)
class _Step:
    """One part of a question. The next starts from the cluster that it leaves."""

    simulation: Simulation
    scenario: Scenario
    outcome: Outcome

    def with_load(self, answer: Answer) -> Answer:
        return replace(answer, load=loads(self.simulation, self.outcome), node_loads=node_loads(self.outcome))

    def growth(self, like: Collection[str]) -> Growth:
        models = models_of(self.simulation, self.scenario.losses, like) if self.outcome.tally.unplaced else {}
        return fewest_nodes_to_add(self.simulation, self.scenario, self.outcome, models)


class WhatIf:
    """A cluster that is prepared once for any number of questions.

    Before each, the nodes of `base` are added, those of `without` removed, and the proposal is carried out.
    """

    def __init__(
        self,
        state: ClusterState,
        base: Scenario | None = None,
        without: Collection[str] = (),
        proposal: Proposal | None = None,
    ) -> None:
        self._base, self._without, self._proposal = base or Scenario(), without, proposal
        self._original = state = knowing(state, self._base.added)
        self._steps: list[_Step] = []
        self._unbuilt = self._base
        """What `_state` lacks of the base."""
        if without:
            simulation, scenario = Simulation.of(state), self._base | Scenario.losing(without, Loss.REMOVED)
            self._steps.append(step := _Step(simulation, scenario, simulation.run(scenario)))
            state, self._unbuilt = settled_state(simulation, step.outcome), Scenario()
        self._before_proposal, self._deployed = state, None
        if proposal:
            placing, added, self._unbuilt = Placing(state, proposal), self._unbuilt, Scenario()
            self._deployed = placing.run(added)
            self._steps.append(_Step(placing.simulation, added, self._deployed))

    @cached_property
    def _state(self) -> ClusterState:
        return self._deployed.state_after() if self._deployed else self._before_proposal

    @cached_property
    def _simulation(self) -> Simulation:
        return Simulation.of(self._state).with_nodes(self._unbuilt)

    @cached_property
    def _judge(self) -> Judge:
        return Judge(self._simulation)

    @cached_property
    def _so_far(self) -> Answer:
        """Of the removal and the proposal. Of the removal, only the harm that lasts counts."""
        room, findings, deployed = Room(), Findings(), self._deployed
        if self._without:
            step = self._steps[0]
            found = Judge(step.simulation).findings(step.outcome, Handling(evicts=False))
            findings = replace(
                found, found=tuple(each for each in found if each.effect is not Harm.INTERRUPTED)
            )
            room = room_beside(step.outcome.room, findings)
        if deployed:
            room, findings = (
                room.then(room_beside(deployed.room, deployed.findings)),
                findings.then(deployed.findings),
            )
        return Answer("Proposal", (), room, findings, proposed=deployed.proposed if deployed else ())

    def proposed(self) -> Answer:
        """With no node lost afterwards."""
        last = self._steps[-1]
        return self._grown(last.with_load(self._so_far), None)

    def lose(self, names: Collection[str], loss: Loss, name: str = "") -> Answer:
        return self._grown(*self._lose(names, loss, name, with_load=True))

    def pending(self) -> Answer:
        return self._grown(*self._ask("Pending pods", Scenario(places_pending=True)))

    def each(
        self,
        named: Mapping[str, Sequence[str]],
        loss: Loss,
        on_start: Callable[[int], None] = lambda done: None,
    ) -> list[Answer]:
        """The answer for each group of nodes, worst first. `on_start` is told how many are done."""
        answers, short = [], []
        for done, (name, nodes) in enumerate(named.items()):
            on_start(done)
            answer, step = self._lose(nodes, loss, name, with_load=len(named) <= 20)
            if any(each.outcome.tally.unplaced for each in (*self._steps, step)):
                short.append(answer)
            else:
                answers.append(self._grown(answer, step))
        for place, answer in enumerate(sorted(short, key=_worst_first)):
            is_grown = place < _MOST_GROWN
            answers.append(
                self._grown(answer, self._step(Scenario.losing(answer.nodes, loss))) if is_grown else answer
            )
        return sorted(answers, key=_worst_first)

    def _lose(
        self, names: Collection[str], loss: Loss, name: str, *, with_load: bool
    ) -> tuple[Answer, _Step]:
        unavailable = self._unavailable(set(names)) if loss is Loss.FAILED else ()
        answer, step = self._ask(name or ", ".join(names), Scenario.losing(names, loss), with_load=with_load)
        return replace(answer, nodes=tuple(names), unavailable=unavailable), step

    def _step(self, scenario: Scenario) -> _Step:
        simulation = self._simulation
        return _Step(simulation, scenario, simulation.run(scenario))

    def _ask(self, name: str, scenario: Scenario, *, with_load: bool = True) -> tuple[Answer, _Step]:
        step, so_far = self._step(scenario), self._so_far
        findings = self._judge.findings(step.outcome)
        room = so_far.room.then(room_beside(step.outcome.room, findings))
        answer = Answer(name, (), room, so_far.findings.then(findings), proposed=so_far.proposed)
        return step.with_load(answer) if with_load else answer, step

    def _grown(self, answer: Answer, last: _Step | None) -> Answer:
        """With the fewest nodes for the first step that is short of room, then for the next, and so on."""
        asked, total, like = self, Growth(), self._original.nodes
        for _ in range(_MOST_PASSES):
            steps, found = [*asked._steps, *filter(None, [last])], Growth()
            for step in steps:
                if (found := found | step.growth(like)).add:
                    break
            total = total._replace(beyond_help=(), uncreated={}) | found
            if not found.add or len(steps) == 1:
                break
            base, taken = self._base, {*like, *(new.node.name for new in self._base.added)}
            for each in total.add:
                base |= Scenario.adding(each.count, like[each.like], taken)
            asked = WhatIf(self._original, base, self._without, self._proposal)
            last = last and asked._step(asked._with_its_zones(last.scenario))
        added = frozenset(new.node.name for new in self._base.added)
        return replace(answer, findings=total.fixing(answer.findings), growth=total, added=added)

    def _with_its_zones(self, scenario: Scenario) -> Scenario:
        """Where a whole zone fails, so do the nodes that were added to it."""
        failed = {name for name, loss in scenario.losses.items() if loss is Loss.FAILED}
        nodes = self._state.nodes.values()
        zones = dead_zones([node for node in nodes if node.name in self._original.nodes], failed)
        return scenario | Scenario.losing(
            (node.name for node in nodes if zone_of(node) in zones), Loss.FAILED
        )

    @cached_property
    def _ready_on(self) -> Mapping[WorkloadKey, set[str]]:
        nodes = defaultdict(set)
        for pod in self._state.pods:
            if pod.ready and pod.is_held and pod.leaves_in_a_drain and not pod.terminating:
                nodes[pod.workload].add(pod.node)
        return nodes

    def _unavailable(self, names: set[str]) -> tuple[str, ...]:
        present = {
            pod.workload for name in names for pod in self._state.pods_on(name)
        } & self._ready_on.keys()
        return tuple(sorted(str(workload) for workload in present if self._ready_on[workload] <= names))


def _worst_first(answer: Answer) -> tuple[tuple[int, ...], str]:
    return answer.severity, answer.name
