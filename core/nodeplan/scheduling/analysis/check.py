"""A cluster's weaknesses: what each drain, node failure, zone failure and rollout would do."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from msgspec.structs import replace

from nodeplan.cluster.namespaces import NAMESPACE_LABELS_KIND
from nodeplan.cluster.pods import WorkloadKey
from nodeplan.cluster.state import ClusterState
from nodeplan.cluster.workloads import Workload
from nodeplan.errors import NodeplanError
from nodeplan.kube.resources import PODS
from nodeplan.kube.topology import zone_of
from nodeplan.kube.version import release_of
from nodeplan.scheduling.capacity.growth import Growth, fewest_nodes_to_add
from nodeplan.scheduling.findings.judge import Judge
from nodeplan.scheduling.findings.model import Finding, FindingCause, Harm
from nodeplan.scheduling.findings.unplaced import why_unplaced
from nodeplan.scheduling.framework.obstacles import Advice
from nodeplan.scheduling.simulator.room import Verdict
from nodeplan.scheduling.simulator.scenario import Loss, Scenario
from nodeplan.scheduling.simulator.simulation import Simulation
from nodeplan.text import counted, listed

BY_NAMESPACE = "namespace"
_MOST_SEARCHES = 12
_KUBELET_SKEW = 3
"""How many minor versions a kubelet may be behind the API server."""


class Trigger(StrEnum):
    """The most ordinary first."""

    DRAIN = "drain"
    ROLLOUT = "rollout"
    NODE_FAILURE = "node_failure"
    ZONE_FAILURE = "zone_failure"

    @property
    def words(self) -> str:
        return self.replace("_", " ")


class Weakness(NamedTuple):
    finding: Finding
    trigger: Trigger
    places: tuple[str, ...]
    """The nodes or zones, each of which is enough. None for a rollout."""
    scenario: Scenario
    """One that shows it."""

    @property
    def when(self) -> str:
        return f"{self.trigger.words}: {listed(self.places, 1)}" if self.places else self.trigger.words

    def as_json(self) -> dict[str, Any]:
        zones = self.places if self.trigger is Trigger.ZONE_FAILURE else ()
        return self.finding.as_json() | {"trigger": self.trigger.value, "zones": list(zones)}


class Checkup(NamedTuple):
    weaknesses: Sequence[Weakness]
    """Worst first."""
    tried: dict[Trigger, int]
    notes: Sequence[str]
    not_checked: Sequence[str]
    simulation: Simulation
    accepted: int = 0

    @property
    def workloads(self) -> set[WorkloadKey]:
        return {each.finding.workload for each in self.weaknesses}

    def narrowed(self, namespaces: Collection[str], accepted: Collection[str]) -> "Checkup":
        """With only these namespaces, if any are given, and without each accepted `namespace/name`."""
        keys = ((each, each.finding.workload) for each in self.weaknesses)
        chosen = [each for each, key in keys if not namespaces or key.namespace in namespaces or not key.name]
        kept = [each for each in chosen if each.finding.workload.full_name not in accepted]
        return self._replace(weaknesses=kept, accepted=len(chosen) - len(kept))

    def with_fixes(self) -> "Checkup":
        """With the fewest nodes to add as the fix of each shortage, for the worst few scenarios."""
        growths: dict[int, Growth] = {}

        def fixed(each: Weakness) -> Weakness:
            if each.finding.cause is not FindingCause.NO_ROOM:
                return each
            if id(each.scenario) not in growths and len(growths) < _MOST_SEARCHES:
                growths[id(each.scenario)] = fewest_nodes_to_add(self.simulation, each.scenario)
            return each._replace(finding=growths.get(id(each.scenario), Growth()).fixed(each.finding))

        return self._replace(weaknesses=list(map(fixed, self.weaknesses)))

    def reaches(self, effect: Harm) -> bool:
        return any(each.finding.effect.rank <= effect.rank for each in self.weaknesses)


def check_cluster(state: ClusterState, advance: Callable[[], None] = lambda: None) -> Checkup:
    """`advance` is called for each hundredth of the work. Raises NodeplanError without the pods."""
    if not state.has(PODS):
        raise NodeplanError(f"Nothing can be checked without the pods. {state.unread[PODS]}")
    simulation = Simulation.of(state)
    judge, zones = Judge(simulation), dict[str, list[str]]()
    for node in state.nodes.values():
        zones.setdefault(zone_of(node), []).append(node.name)
    losses = [
        *((Trigger.DRAIN, name, Scenario.losing([name])) for name in state.nodes),
        # A cluster of one node, or in one zone, is not built to outlast it.
        *(
            (Trigger.NODE_FAILURE, name, Scenario.losing([name], Loss.FAILED))
            for name in state.nodes
            if len(state.nodes) > 1
        ),
        *(
            (Trigger.ZONE_FAILURE, zone, Scenario.losing(zones[zone], Loss.FAILED))
            for zone in zones
            if zone and len(zones) > 1
        ),
    ]
    deployments = [each for each in state.workloads.values() if each.kind == "Deployment" and each.replicas]
    total, found, not_checked = len(losses) + len(deployments), list[Weakness](), tuple[str, ...]()

    def report(done: int) -> None:
        for _ in range(100 * done // total - 100 * (done - 1) // total):
            advance()

    for done, (trigger, place, scenario) in enumerate(losses, 1):
        findings = judge.findings(simulation.run(scenario))
        found += (Weakness(finding, trigger, (place,), scenario) for finding in findings)
        not_checked = findings.not_checked
        report(done)
    for done, deployment in enumerate(deployments, len(losses) + 1):
        found += _stuck_rollout(simulation, deployment)
        report(done)
    tried = {trigger: sum(each[0] is trigger for each in losses) for trigger in Trigger}
    notes = [
        *simulation.unknowns.of_version,
        *_skew(state),
        *([] if tried[Trigger.NODE_FAILURE] else ["No node was failed: there is no other."]),
        *([] if tried[Trigger.ZONE_FAILURE] else ["No zone was failed: the nodes are not in several."]),
    ]
    return Checkup(
        _once_each(found), tried | {Trigger.ROLLOUT: len(deployments)}, notes, not_checked, simulation
    )


def _once_each(found: Iterable[Weakness]) -> list[Weakness]:
    """A weakness is a workload and a cause. It keeps its worst effect, at the most ordinary trigger."""
    alike: dict[tuple[WorkloadKey, FindingCause, bool], list[Weakness]] = {}
    for each in found:
        alike.setdefault(
            (each.finding.workload, each.finding.cause, each.trigger is Trigger.ROLLOUT), []
        ).append(each)

    def rank(each: Weakness) -> tuple[int, bool, int]:
        return each.finding.effect.rank, not each.finding.is_certain, list(Trigger).index(each.trigger)

    def merged(group: list[Weakness]) -> Weakness:
        first = min(group, key=lambda each: (rank(each), each.finding.ready_after))
        same = [each for each in group if rank(each) == rank(first)]
        nodes = tuple(sorted({node for each in same for node in each.finding.nodes}))
        places = tuple(sorted({place for each in same for place in each.places}))
        return first._replace(finding=replace(first.finding, nodes=nodes), places=places)

    weaknesses = sorted(map(merged, alike.values()), key=lambda each: (each.finding.severity, rank(each)))
    worst = {each.finding.workload: each for each in reversed(weaknesses)}
    # Every StatefulSet waits for a dead node, which adds nothing to a weakness that is as bad.
    return [
        each
        for each in weaknesses
        if each.finding.cause is not FindingCause.DEAD_NODE or each is worst[each.finding.workload]
    ]


def _stuck_rollout(simulation: Simulation, deployment: Workload) -> Iterator[Weakness]:
    """A rollout that may take no pod away must first place one more, beside all that run."""
    key, ready = deployment.key, simulation.state.replicas.ready[deployment.key]
    if deployment.rollout_steps[1] or not ready or deployment.needs.unreadable:
        return
    scenario = Scenario(proposed=(simulation.replacements.of_next_revision(key),))
    outcome = simulation.run(scenario)
    if outcome.verdict is Verdict.NO_ROOM and key in outcome.tally.examples:
        why = why_unplaced(*outcome.tally.examples[key])
        message = f"Its rollout cannot place the extra pod. {why.message}"
        fix = (
            Advice("Set maxUnavailable: 1")
            if deployment.replicas > 1
            else why.fix or Advice("Use the strategy Recreate")
        )
        yield Weakness(
            Finding(key, Harm.BLOCKED, why.cause, ready, ready, (), message, fix),
            Trigger.ROLLOUT,
            (),
            scenario,
        )


def _skew(state: ClusterState) -> Iterator[str]:
    following = state.version[1] + 1 if state.version else 0
    releases = {name: release_of(node.status.node_info.kubelet_version) for name, node in state.nodes.items()}
    if behind := sorted(
        name for name, release in releases.items() if release and release[1] < following - _KUBELET_SKEW
    ):
        yield (
            f"Upgrade {counted(len(behind), 'kubelet')} before the control plane goes to 1.{following}, "
            f"which needs at least 1.{following - _KUBELET_SKEW}: {listed(behind)}."
        )


def team_of(state: ClusterState, key: WorkloadKey, by: str) -> str:
    """The workload's namespace, or a label's value on it, on its pods or on its namespace. May be empty."""
    if by == BY_NAMESPACE:
        return key.namespace
    owner, pods = state.workloads.get(key), state.replicas.pods.get(key, [])
    sources = (
        *((dict(owner.own_labels), dict(owner.labels)) if owner else ()),
        *(dict(pod.labels) for pod in pods[:1]),
        state.of(NAMESPACE_LABELS_KIND).get(key.namespace, {}),
    )
    return next((labels[by] for labels in sources if by in labels), "")
