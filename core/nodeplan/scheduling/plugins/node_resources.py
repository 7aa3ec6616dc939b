"""NodeResourcesFit and NodeResourcesBalancedAllocation: what a pod requests, beside what is free."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nodeplan.kube.version import NEWEST_KNOWN
from nodeplan.scheduling.framework.filters import Filter, Rivals, Rule, Step
from nodeplan.scheduling.framework.obstacles import Advice, Amount, Cause, FreeRoom, LowerRequest, Obstacle
from nodeplan.scheduling.framework.pod_to_place import PodOnNodes, PodToPlace, Score
from nodeplan.scheduling.snapshot.node_arrays import POD_COUNT, Mask, Numbers, Scores
from nodeplan.scheduling.snapshot.occupancy import Occupancy

_SCORES_THE_GAIN = (1, 36)
"""From this release, a node gets points for the change in its balance, and not for the balance afterwards."""


@dataclass(frozen=True, slots=True)
class ResourceFit(Filter):
    resource: str
    row: int
    amount: int

    def refuses(self, occupancy: Occupancy) -> Mask:
        refused: Mask = occupancy.free[self.row] < self.amount
        return refused

    def obstacles(self, occupancy: Occupancy, position: int) -> Iterator[Obstacle]:
        name, free = occupancy.nodes.nodes[position].name, int(occupancy.free[self.row, position])
        if self.row == POD_COUNT:
            fix = Advice(f"move a pod off {name}, or raise its maxPods")
            yield Obstacle(Cause.RESOURCE, "the node is at its limit of pods", (fix,), self.resource, 0.9)
            return
        whole, wanted = (
            int(occupancy.nodes.allocatable[self.row, position]),
            Amount(self.resource, self.amount),
        )
        lower = (LowerRequest(Amount(self.resource, free)),) if free > 0 else ()
        short = 0.9 * min(1, 1 - free / self.amount)
        if whole < self.amount:
            message, effort = f"the whole node has less than {wanted}", short + (0.5 if whole else 4)
            yield Obstacle(Cause.RESOURCE, message, lower, self.resource, effort, new_node=wanted)
        else:
            fixes = FreeRoom(name, Amount(self.resource, self.amount - free)), *lower
            yield Obstacle(Cause.RESOURCE, f"less than {wanted} is free", fixes, self.resource, short)

    def bound(self, rivals: Rivals) -> Numbers:
        fillers: Numbers = np.maximum(rivals.free[self.row] - self.amount, 0) // rivals.largest[self.row] + 1
        return fillers


def rules(subject: PodOnNodes) -> Iterator[Rule]:
    for (name, _), (row, amount) in zip(
        (*subject.pod.requests, ("pods", 1)), subject.info.amounts, strict=True
    ):
        reason = "Too many pods" if name == "pods" else f"Insufficient {name}"
        yield ResourceFit(Step.RESOURCES, reason, name, row, amount)


def least_allocated(subject: PodOnNodes) -> Score:
    scored, sizes = np.array([[float(amount)] for amount in subject.pod.needs.scored]), subject.nodes.sizes

    def score(_: PodToPlace, occupancy: Occupancy, nodes: Numbers) -> Scores:
        used = np.minimum((occupancy.scored.take(nodes, axis=1) + scored) / sizes.take(nodes, axis=1), 1)
        points: Scores = -50 * (used[0] + used[1])
        return points

    return score


def scores(subject: PodOnNodes) -> Iterator[Score]:
    requests, sizes = dict(subject.pod.requests), subject.nodes.sizes
    asked = np.array([[float(requests.get(name, 0))] for name in ("cpu", "memory")])

    def balance(_: PodToPlace, occupancy: Occupancy, nodes: Numbers, asked: Scores | int = asked) -> Scores:
        left = np.maximum((occupancy.free[:2].take(nodes, axis=1) - asked) / sizes.take(nodes, axis=1), 0)
        points: Scores = -50 * np.abs(left[0] - left[1])
        return points

    def gain(pod: PodToPlace, occupancy: Occupancy, nodes: Numbers) -> Scores:
        return (balance(pod, occupancy, nodes) - balance(pod, occupancy, nodes, 0)) / 2

    if asked.any():
        yield gain if (subject.state.version or NEWEST_KNOWN) >= _SCORES_THE_GAIN else balance
