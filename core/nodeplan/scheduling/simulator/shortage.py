"""Why no node takes a pod: what is short, and which nodes come nearest."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from nodeplan.scheduling.framework.filters import Step
from nodeplan.scheduling.framework.obstacles import Amount, Cause, Obstacle
from nodeplan.scheduling.framework.pod_to_place import PodToPlace
from nodeplan.scheduling.plugins.node_resources import ResourceFit
from nodeplan.scheduling.simulator.room import Shortage
from nodeplan.scheduling.snapshot.node_arrays import Mask
from nodeplan.scheduling.snapshot.occupancy import Occupancy


class NearNode(Struct, frozen=True):
    node: str
    obstacles: tuple[Obstacle, ...]
    """All of the node's, not only the first."""

    def __str__(self) -> str:
        return f"{self.node}: {'; '.join(obstacle.message for obstacle in self.obstacles)}"


def lacking_resources(to_place: PodToPlace, occupancy: Occupancy) -> Iterator[Shortage]:
    """The shortages, if some node would take the pod were it less full."""
    requests = [each for each in to_place.varying if isinstance(each, ResourceFit)]
    suiting = to_place.feasible(
        occupancy, [each for each in to_place.varying if not isinstance(each, ResourceFit)]
    )
    seen = to_place.occupancies(occupancy)[0]
    short = [fit for fit in requests if fit.refuses(seen)[suiting].any()]
    everywhere = [fit for fit in short if fit.refuses(seen)[suiting].all()]
    for fit in everywhere:
        yield Shortage((Amount(fit.resource, fit.amount),), max(int(seen.free[fit.row][suiting].max()), 0))
    if short and not everywhere:
        yield Shortage(tuple(Amount(fit.resource, fit.amount) for fit in short))


def nearest_nodes(
    to_place: PodToPlace, occupancy: Occupancy, most: int, *, compared: int, among: Mask | None = None
) -> list[NearNode]:
    """The nodes that need the least change, among `compared` that a rough measure chooses."""
    seen = to_place.occupancies(occupancy)[0]
    refusals = [(each, each.refuses(seen)) for each in to_place.filters]
    distance = np.zeros(len(seen.nodes))
    for each, refused in refusals:
        if isinstance(each, ResourceFit):
            distance += np.clip(1 - seen.free[each.row] / each.amount, 0, 1)
            distance += 4 * (seen.nodes.allocatable[each.row] == 0)
        else:
            distance += refused * (
                5 if each.step in (Step.NAMED_NODES, Step.VOLUME_BINDING, Step.VOLUME_ZONE) else 1.1
            )
    choice = np.flatnonzero((~to_place.out.lost if among is None else among) & (distance > 0))
    near = []
    for position in choice[np.argsort(distance[choice], kind="stable")[:compared]].tolist():
        found = (
            obstacle
            for each, refused in refusals
            if refused[position]
            for obstacle in each.obstacles(seen, position)
        )
        # A pod whose anti-affinity is to its own kind meets the same rule from both sides.
        distinct: dict[object, Obstacle] = {}
        for obstacle in found:
            distinct.setdefault(
                obstacle.fixes if obstacle.cause is Cause.POD_AFFINITY else obstacle.message, obstacle
            )
        near.append(NearNode(seen.nodes.nodes[position].name, tuple(distinct.values())))
    return sorted(near, key=lambda node: sum(obstacle.effort for obstacle in node.obstacles))[:most]


def what_is_short(to_place: PodToPlace, occupancy: Occupancy) -> tuple[Shortage | str, ...]:
    if to_place.failures:
        return (to_place.failures[0].obstacle.message,)
    if lacking := tuple(lacking_resources(to_place, occupancy)):
        return lacking
    nearest = nearest_nodes(to_place, occupancy, 1, compared=4)
    return tuple(f"no node suits it; the nearest is {node}" for node in nearest) or ("no node is left",)
