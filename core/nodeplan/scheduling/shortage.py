"""Why no node takes a pod: what is short, and which nodes come nearest."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from nodeplan.kube.quantity import spell_amount
from nodeplan.scheduling.candidates import Candidate
from nodeplan.scheduling.filters import Request, Step
from nodeplan.scheduling.node_arrays import POD_COUNT, Mask
from nodeplan.scheduling.obstacles import Cause, Obstacle
from nodeplan.scheduling.occupancy import Occupancy


class NearNode(Struct, frozen=True):
    node: str
    obstacles: tuple[Obstacle, ...]
    """All that it has, not only the first."""

    def __str__(self) -> str:
        return f"{self.node}: {'; '.join(obstacle.message for obstacle in self.obstacles)}"


def lacking_resources(candidate: Candidate, occupancy: Occupancy) -> Iterator[str]:
    """Nothing unless some node would take the pod if it were less full."""
    requests = [check for check in candidate.varying if isinstance(check, Request)]
    suiting = candidate.feasible(occupancy, [it for it in candidate.varying if not isinstance(it, Request)])
    if not suiting.any():
        return
    view = candidate.views(occupancy)[0]
    short = [check for check in requests if check.refuses(view)[suiting].any()]
    everywhere = [check for check in short if check.refuses(view)[suiting].all()]
    for check in everywhere:
        most = spell_amount(check.resource, max(int(view.free[check.row][suiting].max()), 0))
        if check.row == POD_COUNT:
            yield "every node that suits it is at its limit of pods"
        else:
            yield f"needs {check.spell(check.amount)}; the most free on a node that suits it is {most}"
    if short and not everywhere:
        wanted = ("a place for one more pod" if it.row == POD_COUNT else it.spell(it.amount) for it in short)
        yield f"needs {' and '.join(wanted)}; no node that suits it has all of that free"


def nearest_nodes(
    candidate: Candidate, occupancy: Occupancy, most: int, *, compared: int, among: Mask | None = None
) -> list[NearNode]:
    """Those that need the least change. Only `compared` nodes, chosen by a rough measure, are looked at."""
    view = candidate.views(occupancy)[0]
    refusals = [(check, check.refuses(view)) for check in candidate.checks]
    distance = np.zeros(len(view.nodes))
    for check, refused in refusals:
        if isinstance(check, Request):
            distance += np.clip(1 - view.free[check.row] / check.amount, 0, 1)
            distance += 4 * (view.nodes.allocatable[check.row] == 0)
        else:
            distance += refused * (
                5 if check.step in (Step.NAMED_NODES, Step.VOLUME_BINDING, Step.VOLUME_ZONE) else 1.1
            )
    choice = np.flatnonzero((~candidate.setting.lost if among is None else among) & (distance > 0))
    near = []
    for position in choice[np.argsort(distance[choice], kind="stable")[:compared]].tolist():
        found = (
            it for check, refused in refusals if refused[position] for it in check.obstacles(view, position)
        )
        # A pod whose anti-affinity is to its own kind meets the same rule from both sides.
        distinct: dict[str, Obstacle] = {}
        for obstacle in found:
            distinct.setdefault(
                obstacle.fix if obstacle.cause is Cause.POD_AFFINITY else obstacle.message, obstacle
            )
        near.append(NearNode(view.nodes.nodes[position].name, tuple(distinct.values())))
    return sorted(near, key=lambda it: sum(obstacle.effort for obstacle in it.obstacles))[:most]


def what_is_short(candidate: Candidate, occupancy: Occupancy) -> tuple[str, ...]:
    if candidate.failures:
        return (candidate.failures[0][1].message,)
    if lacking := tuple(lacking_resources(candidate, occupancy)):
        return lacking
    nearest = nearest_nodes(candidate, occupancy, 1, compared=4)
    return tuple(f"no node suits it; the nearest is {node}" for node in nearest) or ("no node is left",)
