"""How full each zone and pool is, now and after a scenario."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct

from nodeplan.kube.resources import PODS
from nodeplan.kube.topology import pool_of, zone_of
from nodeplan.scheduling.simulator.outcome import Outcome
from nodeplan.scheduling.simulator.simulation import Simulation
from nodeplan.scheduling.snapshot.node_arrays import CPU, MEMORY
from nodeplan.scheduling.snapshot.occupancy import Occupancy


class Requested(Struct, frozen=True):
    """What pods request of some schedulable nodes, as shares of their allocatable. None if they have none."""

    nodes: int
    cpu: float | None
    memory: float | None


class Load(Struct, frozen=True):
    name: str
    """The zone or pool. Empty for the nodes that are in none."""
    now: Requested
    after: Requested


Loads = Mapping[str, Sequence[Load]]
"""By `zone` and `pool`, where the nodes have them. A cluster with neither is one group, by `cluster`."""


def loads(simulation: Simulation, outcome: Outcome | None = None) -> Loads:
    """The load now, and after the outcome's likely replay. Empty where pods cannot be read or placed."""
    state, before = simulation.state, simulation.occupancy
    if not state.has(PODS) or (outcome and outcome.cannot_tell):
        return {}
    after = outcome.likely_replay.occupancy if outcome else before
    nodes = after.nodes
    closed = nodes.cordoned | outcome.displacement.view.out.lost if outcome else nodes.cordoned

    def load(name: str, members: Sequence[int]) -> Load:
        now = [at for at in members if nodes.nodes[at].name in state.nodes and not nodes.cordoned[at]]
        return Load(
            name, _requested(before, now), _requested(after, [at for at in members if not closed[at]])
        )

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


def _requested(occupancy: Occupancy, positions: list[int]) -> Requested:
    def share(row: int) -> float | None:
        whole = int(occupancy.nodes.allocatable[row, positions].sum())
        return (whole - int(occupancy.free[row, positions].sum())) / whole if whole else None

    return Requested(len(positions), share(CPU), share(MEMORY))
