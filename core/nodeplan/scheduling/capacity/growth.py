"""The fewest nodes to add so that the pods of a scenario find room."""

from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from nodeplan.cluster.pods import WorkloadKey
from nodeplan.kube.node import Node
from nodeplan.kube.topology import HOST_LABEL, instance_type_of, is_control_plane, pool_of, zone_of
from nodeplan.scheduling.findings.model import EXPENDABLE_BELOW, Finding, FindingCause, Findings
from nodeplan.scheduling.framework.filters import Step
from nodeplan.scheduling.framework.obstacles import AddNodes, Grow
from nodeplan.scheduling.plugins.pod_topology_spread import TopologySpread
from nodeplan.scheduling.simulator.outcome import Outcome
from nodeplan.scheduling.simulator.replay import Option
from nodeplan.scheduling.simulator.scenario import Loss, Scenario
from nodeplan.scheduling.simulator.simulation import Simulation
from nodeplan.scheduling.snapshot.occupancy import Occupancy

_MOST_ROUNDS, MOST_MODELS = 24, 60

_IsAllowed = Callable[[Mapping[str, int], str], bool]
"""Whether so many copies of each node may be added, where the last copy is of the one named."""


class Growth(NamedTuple):
    add: tuple[AddNodes, ...] = ()
    helped: frozenset[WorkloadKey] = frozenset()
    """The workloads whose pods all find room with those nodes."""
    beyond_help: tuple[WorkloadKey, ...] = ()
    """Those that lack pods with any more nodes like the cluster's."""
    uncreated: Mapping[WorkloadKey, str] = {}
    """Those of them whose pods are not even created then, each with the cause and its fix."""
    enough: Mapping[WorkloadKey, tuple[AddNodes, ...]] = {}
    """For a workload that the added nodes of one pool cure by themselves, those nodes."""

    def __or__(self, later: "Growth") -> "Growth":
        """With the nodes that are still needed once these are there."""
        counts = Counter({each.like: each.count for each in self.add})
        counts.update({each.like: each.count for each in later.add})
        add = {each.like: replace(each, count=counts[each.like]) for each in (*self.add, *later.add)}
        beyond = {*self.beyond_help, *later.beyond_help}
        helped, uncreated = (self.helped | later.helped) - beyond, {**self.uncreated, **later.uncreated}
        enough = {} if self.add and later.add else self.enough or later.enough
        return Growth(tuple(add.values()), helped, tuple(sorted(beyond, key=str)), uncreated, enough)

    def fixed(self, finding: Finding) -> Finding:
        """With these nodes as the fix if they cure the workload, and it has no fix that costs less."""
        is_cured = finding.cause is FindingCause.NO_ROOM or (
            finding.cause is FindingCause.PINNED and not finding.fix
        )
        is_helped = is_cured and finding.workload in self.helped
        nodes = self.enough.get(finding.workload, self.add)
        return replace(finding, fix=Grow(nodes)) if is_helped else finding

    def fixing(self, findings: Findings) -> Findings:
        return replace(findings, found=tuple(map(self.fixed, findings.found)))

    def as_json(self) -> dict[str, Any]:
        add = [
            {"count": each.count, "like": each.like, "pool": each.pool, "zone": each.zone}
            for each in self.add
        ]
        return {"add": add, "more_nodes_cannot_help": list(map(str, self.beyond_help))}


def fewest_nodes_to_add(
    simulation: Simulation,
    scenario: Scenario,
    outcome: Outcome | None = None,
    models: Mapping[str, Node] | None = None,
    is_allowed: _IsAllowed = lambda counts, like: True,
) -> Growth:
    """Every replay was run with the nodes that it names, and failed with one fewer of any kind.

    `models` are the nodes to copy, by name, in place of one of each kind that the cluster has.
    """
    outcome = outcome or simulation.run(scenario)
    if not (short := _short(outcome)):
        return Growth(beyond_help=tuple(sorted(outcome.uncreated, key=str)), uncreated=outcome.uncreated)
    lacking = short.keys() | outcome.uncreated.keys()
    models = models_of(simulation, scenario.losses, simulation.state.nodes) if models is None else models
    search = _Search(simulation, scenario, partial(outcome.again, simulation), models, is_allowed)
    counts: Counter[str] = Counter()
    for _ in range(_MOST_ROUNDS):
        if not (more := search.estimate(counts, outcome)):
            break
        counts += more
        outcome = search.run(counts)
    left = _short(outcome)
    for name in sorted(counts, key=counts.__getitem__):
        outcome = search.trim(counts, name, left) or outcome
    add = tuple(
        AddNodes(counts[name], name, pool_of(node), zone_of(node))
        for name, node in search.models.items()
        if counts[name]
    )
    # With room, a quota may be what stops a workload.
    beyond = left.keys() | outcome.uncreated.keys()
    helped = frozenset(lacking - beyond)
    return Growth(add, helped, tuple(sorted(beyond, key=str)), outcome.uncreated, search.by_pool(add, helped))


def enough_for_each(growths: Iterable[Growth]) -> list[AddNodes]:
    """Of each kind of node, the most that one scenario needs. Fewer might do for them all."""
    wanted = sorted((each for growth in growths for each in growth.add), key=lambda each: each.count)
    return list({each.like: each for each in wanted}.values())


def _unplaced(outcome: Outcome) -> Iterator[Option]:
    for unplaced, _ in outcome.tally.unplaced.values():
        yield from (option for _, option in unplaced if option.pod.needs.priority >= EXPENDABLE_BELOW)


def _short(outcome: Outcome) -> Counter[WorkloadKey]:
    """For each workload, the most pods that a replay left without a node."""
    return Counter(option.pod.workload for option in _unplaced(outcome))


class _Search:
    def __init__(
        self,
        simulation: Simulation,
        scenario: Scenario,
        run: Callable[[Scenario], Outcome],
        models: Mapping[str, Node],
        is_allowed: _IsAllowed,
    ) -> None:
        self._run, self._scenario = run, scenario
        self._taken = {*simulation.occupancy.nodes.positions, *(new.node.name for new in scenario.added)}
        self.models, self._is_allowed = models, is_allowed

    def run(self, counts: Mapping[str, int]) -> Outcome:
        scenario = self._scenario
        for like, count in counts.items():
            scenario |= Scenario.adding(count, self.models[like], self._taken)
        return self._run(scenario)

    def estimate(self, counts: Counter[str], outcome: Outcome) -> Counter[str]:
        """More nodes for the pods that are still left over: each time, the kind that takes most of them."""
        if not (
            left := sorted(
                _unplaced(outcome), key=lambda option: [-amount for _, amount in option.pod.requests]
            )
        ):
            return Counter()
        trial = self.run(counts + Counter(self.models.keys())).displacement
        fresh = {
            new.like: trial.before.nodes.positions[new.node.name]
            for new in trial.scenario.added
            if new.like in self.models
        }
        # The pods that did find a node decide what a spread or an affinity still allows.
        placed = next(iter(outcome.tally.unplaced.values()))[1]
        more: Counter[str] = Counter()

        def filling(like: str) -> list[Option]:
            occupancy, position, taken, refused = trial.emptied.fork(), fresh[like], [], set()
            for option in left:
                if option.to_place not in refused:
                    pod = trial.view.to_place(option.pod, is_new=option.to_place.subject.is_new)
                    local = [each for each in pod.varying if each.step is not Step.SPREAD]
                    if pod.feasible(occupancy, local)[position] and _spread_allows(
                        option, placed, self.models[like]
                    ):
                        occupancy.add(option.pod, position)
                        taken.append(option)
                    else:
                        refused.add(option.to_place)
            return taken

        while left:
            allowed = (
                like for like in self.models if self._is_allowed(counts + more + Counter([like]), like)
            )
            filled = ((like, filling(like)) for like in allowed)
            like, taken = max(filled, key=lambda each: len(each[1]), default=("", []))
            if not taken:
                break
            more[like] += 1
            gone = {option.pod.uid for option in taken}
            left = [option for option in left if option.pod.uid not in gone]
        return more

    def by_pool(
        self, add: Collection[AddNodes], helped: frozenset[WorkloadKey]
    ) -> dict[WorkloadKey, tuple[AddNodes, ...]]:
        """So that a workload that lacks cpu is not told to buy the GPUs that another one needs."""
        pools, enough = dict.fromkeys(each.pool for each in add), dict[WorkloadKey, tuple[AddNodes, ...]]()
        for pool in pools if len(pools) > 1 else ():
            nodes = tuple(each for each in add if each.pool == pool)
            outcome = self.run({each.like: each.count for each in nodes})
            enough = dict.fromkeys(helped.difference(_short(outcome), outcome.uncreated), nodes) | enough
        return enough

    def trim(self, counts: Counter[str], like: str, left: Counter[WorkloadKey]) -> Outcome | None:
        """Lowers one count as far as that leaves no more pods without a node. None if it stays."""
        too_few, step, lowest = -1, 1, None
        while counts[like] - too_few > 1:
            tried = max(counts[like] - step, (counts[like] + too_few) // 2)
            if _short(outcome := self.run({**counts, like: tried})) - left:
                too_few = tried
            else:
                counts[like], step, lowest = tried, 2 * step, outcome
        return lowest


def _spread_allows(option: Option, placed: Occupancy, model: Node) -> bool:
    """Whether the pod's spread would let it into the domains of a node like this one."""
    position = placed.nodes.positions[model.name]
    wide = (
        each
        for each in option.to_place.varying
        if isinstance(each, TopologySpread) and not each.domains.are_single_nodes
    )
    return not any(each.refuses(placed)[position] for each in wide)


def models_of(simulation: Simulation, losses: Mapping[str, Loss], like: Container[str]) -> dict[str, Node]:
    """One node of each pool, zone and size, smallest first. None is in a zone that has failed."""
    nodes, out = simulation.occupancy.nodes, simulation.out
    failed = {name for name, loss in losses.items() if loss is Loss.FAILED}
    dead = dead_zones(nodes.members(out.present), failed)
    kinds: dict[object, Node] = {}

    def preference(at: int) -> tuple[object, ...]:
        """A node that stays is the better example, and one with devices costs most."""
        has_devices = any(nodes.allocatable[row, at] for name, row in nodes.rows.items() if "/" in name)
        return has_devices, out.lost[at] or nodes.nodes[at].name in losses, *nodes.sizes[:, at]

    for position in sorted(range(len(nodes)), key=preference):
        node = nodes.nodes[position]
        if node.name in like and not is_control_plane(node) and zone_of(node) not in dead:
            pool = pool_of(node) or _shared_labels(node)
            taints = frozenset(
                taint.identity for taint in node.taints if not taint.key.startswith("node.kubernetes.io/")
            )
            size = instance_type_of(node) or nodes.allocatable[: len(nodes.rows), position].tobytes()
            kinds.setdefault((pool, zone_of(node), size, taints), node)
    return {node.name: node for node in list(kinds.values())[:MOST_MODELS]}


def _shared_labels(node: Node) -> frozenset[tuple[str, str]]:
    return frozenset(
        (key, value)
        for key, value in node.labels.items()
        if value not in (node.name, node.labels.get(HOST_LABEL))
    )


def dead_zones(nodes: Collection[Node], failed: Collection[str]) -> set[str]:
    """The zones whose several nodes have all failed."""
    sizes, down = (
        Counter(map(zone_of, nodes)),
        Counter(zone_of(node) for node in nodes if node.name in failed),
    )
    return {
        zone for zone in down if zone and down[zone] == sizes[zone] and (down[zone] > 1 or len(sizes) > 1)
    }
