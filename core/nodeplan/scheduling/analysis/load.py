"""How full each zone and pool is, now and after a scenario."""

from collections import defaultdict
from collections.abc import Sequence

from nodeplan.cluster.health.load import Fullness
from nodeplan.kube.node import Node
from nodeplan.kube.resources import PODS
from nodeplan.kube.topology import pool_of, zone_of
from nodeplan.scheduling.simulator.outcome import Outcome
from nodeplan.scheduling.simulator.room import Load, Loads, Requested
from nodeplan.scheduling.simulator.simulation import Simulation
from nodeplan.scheduling.snapshot.node_arrays import CPU, MEMORY
from nodeplan.scheduling.snapshot.occupancy import Occupancy


def loads(simulation: Simulation, outcome: Outcome | None = None) -> Loads:
    """The load now, and after the outcome's likely replay. Empty where pods cannot be read or placed."""
    state, before = simulation.state, simulation.occupancy
    if not state.has(PODS) or (outcome and outcome.cannot_tell):
        return {}
    after = outcome.likely_replay.occupancy if outcome else before
    nodes = after.nodes
    lost = (outcome.displacement.view.out if outcome else simulation.out).lost
    open_now = {name for name, node in state.nodes.items() if node.is_schedulable}

    def load(name: str, members: Sequence[int]) -> Load:
        now = [at for at in members if nodes.nodes[at].name in open_now]
        later = [at for at in members if nodes.nodes[at].is_schedulable and not lost[at]]
        return Load(name, _requested(before, now), _requested(after, later))

    found = {}
    for by, group_of in (("zone", zone_of), ("pool", pool_of)):
        groups = defaultdict(list)
        for position, node in enumerate(nodes.nodes):
            groups[group_of(node)].append(position)
        if any(groups):
            found[by] = [
                load(name, groups[name]) for name in sorted(groups, key=lambda name: (not name, name))
            ]
    return found or {"cluster": [load("all", range(len(nodes)))]}


def node_loads(outcome: Outcome) -> tuple[tuple[Node, Fullness], ...]:
    """Each node, the added ones too, with the cpu and memory that are requested after the likely replay."""
    if outcome.cannot_tell:
        return ()
    after, rows = outcome.likely_replay.occupancy, [CPU, MEMORY]
    wholes = after.nodes.allocatable[rows]
    amounts = zip(after.nodes.nodes, wholes.T.tolist(), (wholes - after.free[rows]).T.tolist(), strict=True)
    return tuple(
        (node, Fullness({"cpu": whole[0], "memory": whole[1]}, {"cpu": taken[0], "memory": taken[1]}))
        for node, whole, taken in amounts
    )


def _requested(occupancy: Occupancy, positions: list[int]) -> Requested:
    def share(row: int) -> float | None:
        whole = int(occupancy.nodes.allocatable[row, positions].sum())
        return (whole - int(occupancy.free[row, positions].sum())) / whole if whole else None

    return Requested(len(positions), share(CPU), share(MEMORY))
