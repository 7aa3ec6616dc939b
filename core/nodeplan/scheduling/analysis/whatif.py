"""What would happen if nodes were drained, removed or failed."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from nodeplan.cluster.pods import WorkloadKey
from nodeplan.cluster.state import ClusterState
from nodeplan.scheduling.analysis.load import Loads, loads
from nodeplan.scheduling.findings.judge import Judge, room_beside
from nodeplan.scheduling.findings.model import Findings, Harm
from nodeplan.scheduling.simulator.room import Room
from nodeplan.scheduling.simulator.scenario import Loss, Scenario
from nodeplan.scheduling.simulator.simulation import Simulation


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
        return named | self.room.as_json() | self.findings.as_json() | {"unavailable": list(self.unavailable)}


class WhatIf:
    """A cluster that is prepared once for any number of questions, each asked on top of `base`."""

    def __init__(self, state: ClusterState, base: Scenario | None = None) -> None:
        self._state = state
        self._simulation = Simulation.of(state).with_nodes(base or Scenario())
        self._judge = Judge(self._simulation)

    def lose(self, names: Collection[str], loss: Loss, name: str = "", *, is_quick: bool = False) -> Answer:
        unavailable = self._unavailable(set(names)) if loss is Loss.FAILED else ()
        answer = self._ask(name or ", ".join(names), Scenario.losing(names, loss), is_quick)
        return replace(answer, nodes=tuple(names), unavailable=unavailable)

    def pending(self) -> Answer:
        return self._ask("Pending pods", Scenario(places_pending=True), False)

    def _ask(self, name: str, scenario: Scenario, is_quick: bool) -> Answer:
        outcome = self._simulation.run(scenario, is_quick=is_quick)
        findings = self._judge.findings(outcome)
        load = {} if is_quick else loads(self._simulation, outcome)
        return Answer(name, (), room_beside(outcome.room, findings), findings, load=load)

    def each(self, named: Mapping[str, Sequence[str]], loss: Loss) -> list[Answer]:
        """The answer for each group of nodes, worst first."""
        answers = (self.lose(nodes, loss, name, is_quick=len(named) > 20) for name, nodes in named.items())
        return sorted(answers, key=lambda answer: (answer.severity, answer.name))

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
