"""What a plugin gives for a pod: filters, a score, and the rules that fail it or cannot be checked."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from nodeplan.kube.node import Node
from nodeplan.scheduling.framework.obstacles import Advice, Cause, Obstacle
from nodeplan.scheduling.snapshot.node_arrays import Mask, Numbers
from nodeplan.scheduling.snapshot.occupancy import Occupancy
from nodeplan.scheduling.snapshot.pod_info import PodInfo, Query
from nodeplan.text import listed


class Step(IntEnum):
    """The order of the filters. A node reports the reasons of the first step that refuses it."""

    NAMED_NODES = 0
    UNSCHEDULABLE = 1
    TAINTS = 2
    NODE_AFFINITY = 3
    PORTS = 4
    RESOURCES = 5
    DISKS = 6
    CLAIM_IN_USE = 7
    VOLUME_LIMITS = 8
    VOLUME_BINDING = 9
    VOLUME_ZONE = 10
    SPREAD = 11
    POD_AFFINITY = 12
    POD_ANTI_AFFINITY = 13
    EXISTING_ANTI_AFFINITY = 14
    DEVICES = 15
    DECLARED_FEATURES = 16


class Rivals(NamedTuple):
    """The pods that look for a node together with one pod, which a filter's `bound` goes by."""

    pod: PodInfo
    arriving: Counter[PodInfo]
    """With that pod."""
    largest: dict[int, int]
    """By row, the most that any of them asks."""
    emptied: Occupancy
    """Before any is placed."""
    free: Numbers
    """What is free then, less what nominated pods hold."""

    def include(self, query: Query) -> bool:
        return any(count > (info is self.pod) and query.counts(info) for info, count in self.arriving.items())


@dataclass(frozen=True, slots=True)
class Filter(ABC):
    step: Step
    reason: str
    """In the scheduler's words."""

    @property
    def spans_nodes(self) -> bool:
        """Whether a pod that comes or goes can open or close a node other than its own."""
        return self.step >= Step.SPREAD or self.step is Step.CLAIM_IN_USE

    @property
    def query(self) -> Query | None:
        """The pods that the filter goes by, unless that is all of them."""
        return None

    @abstractmethod
    def refuses(self, occupancy: Occupancy) -> Mask: ...

    @abstractmethod
    def obstacles(self, occupancy: Occupancy, position: int) -> Iterable[Obstacle]:
        """Why the filter refuses that node."""

    def bound(self, rivals: Rivals) -> Numbers | int | None:
        """For each node, the fewest rivals that can make the filter refuse it. None if no rival can."""
        return 1


@dataclass(frozen=True, slots=True)
class StaticFilter(Filter):
    """A filter that no pod's coming or going changes."""

    refused: Mask
    explain: Callable[[Node], Iterable[Obstacle]] | Obstacle

    def refuses(self, occupancy: Occupancy) -> Mask:
        return self.refused

    def obstacles(self, occupancy: Occupancy, position: int) -> Iterable[Obstacle]:
        explain = self.explain
        return [explain] if isinstance(explain, Obstacle) else explain(occupancy.nodes.nodes[position])


@dataclass(frozen=True, slots=True)
class ExclusiveUse(Filter):
    """A host port, disk or claim that another pod has."""

    what: str
    users: Query
    anywhere: bool = False
    """Whether a user on one node closes all."""

    @property
    def query(self) -> Query:
        return self.users

    def refuses(self, occupancy: Occupancy) -> Mask:
        used = occupancy.count(self.users) > 0
        return occupancy.nodes.everywhere if self.anywhere and used.any() else used

    def obstacles(self, occupancy: Occupancy, position: int) -> Iterator[Obstacle]:
        nodes = occupancy.nodes
        where = nodes.everywhere if self.anywhere else nodes.named(nodes.nodes[position].name)
        users = pods_near(occupancy, self.users, where)
        fix = Advice(f"{'stop' if self.anywhere else 'move'} {users}, which uses {self.what}")
        cause = Cause.PORT if self.step is Step.PORTS else Cause.VOLUME
        yield Obstacle(cause, f"{self.what} is in use", (fix,), effort=1.3)

    def bound(self, rivals: Rivals) -> int | None:
        return 1 if not self.anywhere else 0 if rivals.include(self.users) else None


class Unschedulable(NamedTuple):
    """A rule that fails the pod on every node."""

    reason: str
    """In the scheduler's words."""
    obstacle: Obstacle


class SkippedRule(NamedTuple):
    """A rule that is not checked, so that a node may pass here and not in the cluster."""

    message: str


Rule = Filter | Unschedulable | SkippedRule


def pods_near(occupancy: Occupancy, query: Query, nodes: Mask) -> str:
    """The names of a few pods that the query counts on those nodes."""
    positions = np.flatnonzero(nodes & (occupancy.count(query) > 0))[:3].tolist()
    pods = (pod for position in positions for pod in occupancy.pods_on(position).values())
    return listed([pod.full_name for pod in pods if query.counts(occupancy.infos.of(pod))], 2)
