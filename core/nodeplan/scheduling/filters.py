"""The scheduler's filters. Each check gives the nodes that it refuses, and says why for one of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from nodeplan.kube.needs import PodRule, Spread
from nodeplan.kube.node import Node
from nodeplan.kube.quantity import spell_amount
from nodeplan.scheduling.footprints import Attached, Query
from nodeplan.scheduling.node_arrays import POD_COUNT, Domains, Mask, Numbers, Scores
from nodeplan.scheduling.obstacles import Cause, Obstacle
from nodeplan.scheduling.occupancy import Occupancy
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


@dataclass(frozen=True, slots=True)
class Check(ABC):
    step: Step
    reason: str
    """In the scheduler's words."""

    @property
    def spans_nodes(self) -> bool:
        """Whether a pod that comes or goes can open or close a node other than its own."""
        return self.step >= Step.SPREAD or self.step is Step.CLAIM_IN_USE

    @property
    def query(self) -> Query | None:
        """The pods that it goes by, unless that is all of them."""
        return None

    @abstractmethod
    def refuses(self, occupancy: Occupancy) -> Mask: ...

    @abstractmethod
    def obstacles(self, occupancy: Occupancy, position: int) -> Iterable[Obstacle]:
        """For a node that it refuses."""


@dataclass(frozen=True, slots=True)
class Fixed(Check):
    """One that no pod's coming or going changes."""

    refused: Mask
    explain: Callable[[Node], Iterable[Obstacle]]

    def refuses(self, occupancy: Occupancy) -> Mask:
        return self.refused

    def obstacles(self, occupancy: Occupancy, position: int) -> Iterable[Obstacle]:
        return self.explain(occupancy.nodes.nodes[position])


@dataclass(frozen=True, slots=True)
class Request(Check):
    resource: str
    row: int
    amount: int

    def refuses(self, occupancy: Occupancy) -> Mask:
        refused: Mask = occupancy.free[self.row] < self.amount
        return refused

    def spell(self, amount: int) -> str:
        return f"{spell_amount(self.resource, amount)} {self.resource}"

    def obstacles(self, occupancy: Occupancy, position: int) -> Iterator[Obstacle]:
        name, free = occupancy.nodes.nodes[position].name, int(occupancy.free[self.row, position])
        whole, wanted = int(occupancy.nodes.allocatable[self.row, position]), self.spell(self.amount)
        if self.row == POD_COUNT:
            message, fix = "the node is at its limit of pods", f"move a pod off {name}, or raise its maxPods"
            yield Obstacle(Cause.RESOURCE, message, fix, self.resource, 0.9)
            return
        lower = f"request at most {self.spell(free)}" if free > 0 else ""
        short = 0.9 * min(1, 1 - free / self.amount)
        if whole < self.amount:
            message, effort = f"the whole node has less than {wanted}", short + (0.5 if whole else 4)
            yield Obstacle(Cause.RESOURCE, message, lower, self.resource, effort, new_node=wanted)
        else:
            fix = f"free {self.spell(self.amount - free)} on {name}" + (lower and f", or {lower}")
            yield Obstacle(Cause.RESOURCE, f"less than {wanted} is free", fix, self.resource, short)


def _pods_near(occupancy: Occupancy, query: Query, nodes: Mask) -> str:
    """The names of a few pods that the query counts on those nodes."""
    positions = np.flatnonzero(nodes & (occupancy.count(query) > 0))[:3].tolist()
    pods = (pod for position in positions for pod in occupancy.pods_on(position).values())
    of = occupancy.footprints.of
    return listed([pod.full_name for pod in pods if query.counts(of(pod))], 2)


@dataclass(frozen=True, slots=True)
class Taken(Check):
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
        users = _pods_near(
            occupancy,
            self.users,
            nodes.everywhere if self.anywhere else nodes.named(nodes.nodes[position].name),
        )
        cause = Cause.PORT if self.step is Step.PORTS else Cause.VOLUME
        fix = f"{'stop' if self.anywhere else 'move'} {users}, which uses {self.what}"
        yield Obstacle(cause, f"{self.what} is in use", fix, effort=1.3)


@dataclass(frozen=True, slots=True)
class VolumeLimit(Check):
    driver: str
    volumes: tuple[Attached, ...]

    def refuses(self, occupancy: Occupancy) -> Mask:
        new = np.sum([occupancy.count(occupancy.footprints.holding(it)) == 0 for it in self.volumes], axis=0)
        refused: Mask = (new > 0) & (occupancy.free[self.volumes[0].row] < new)
        return refused

    def obstacles(self, occupancy: Occupancy, position: int) -> Iterator[Obstacle]:
        fix = f"move a pod with such a volume off {occupancy.nodes.nodes[position].name}"
        yield Obstacle(Cause.VOLUME, f"the node can attach no more volumes of {self.driver}", fix)


@dataclass(frozen=True, slots=True)
class Skew(Check):
    spread: Spread
    domains: Domains
    peers: Query
    eligible: Mask
    """The nodes whose pods are counted."""
    counted: Numbers
    """The domains that have such a node."""
    is_own_peer: bool

    @property
    def query(self) -> Query:
        return self.peers

    def totals(self, occupancy: Occupancy) -> tuple[Scores, float]:
        """The peers in each domain, and the number that the skew is measured from."""
        totals = self.domains.totals(occupancy.count(self.peers) * self.eligible)
        is_short = len(self.counted) < max(self.spread.min_domains, 1)
        return totals, 0 if is_short else totals[self.counted].min()

    def refuses(self, occupancy: Occupancy) -> Mask:
        totals, floor = self.totals(occupancy)
        over = totals > floor + self.spread.max_skew - self.is_own_peer
        over[0] = False
        return over[self.domains.of_node]

    def obstacles(self, occupancy: Occupancy, position: int) -> Iterator[Obstacle]:
        key, (totals, floor) = self.spread.rule.topology_key, self.totals(occupancy)
        skew = int(totals[self.domains.of_node[position]] + self.is_own_peer - floor)
        if len(self.counted) < self.spread.min_domains:
            where = f"there are {len(self.counted)} domains, and minDomains is {self.spread.min_domains}"
            fix = f"add a node with another {key}, or raise maxSkew to {skew}"
        else:
            emptiest = occupancy.nodes.nodes[
                np.argmax(self.eligible & (totals[self.domains.of_node] == floor))
            ]
            where = f"{emptiest.labels[key]} has {int(floor)} of its pods"
            fix = f"make room in {key}={emptiest.labels[key]}, or raise maxSkew to {skew}"
        message = f"the spread over {key} would exceed maxSkew {self.spread.max_skew}: {where}"
        yield Obstacle(Cause.SPREAD, message, fix, key, 1.4)


@dataclass(frozen=True, slots=True)
class Together(Check):
    rules: tuple[PodRule, ...]
    domains: tuple[Domains, ...]
    partners: Query
    """The pods that match all the rules."""
    is_own_partner: bool

    @property
    def query(self) -> Query:
        return self.partners

    def is_first(self, occupancy: Occupancy) -> bool:
        """The first pod of a group that wants to be together may start anywhere."""
        counts = occupancy.count(self.partners)
        return self.is_own_partner and not any(counts[it.has_key].any() for it in self.domains)

    def refuses(self, occupancy: Occupancy) -> Mask:
        counts, is_first = occupancy.count(self.partners), self.is_first(occupancy)
        refused: Mask = np.any(
            [~it.has_key if is_first else it.around(counts) == 0 for it in self.domains], axis=0
        )
        return refused

    def obstacles(self, occupancy: Occupancy, position: int) -> Iterator[Obstacle]:
        wanted = " and ".join(f"a pod with {it.selector} in the same {it.topology_key}" for it in self.rules)
        fix = f"run such a pod beside {occupancy.nodes.nodes[position].name}, or relax the pod affinity"
        yield Obstacle(Cause.POD_AFFINITY, f"its pod affinity needs {wanted}", fix, effort=1.5)


@dataclass(frozen=True, slots=True)
class Apart(Check):
    """The pod's own anti-affinity, or that of others toward it."""

    rule: PodRule
    domains: Domains
    rivals: Query

    @property
    def query(self) -> Query:
        return self.rivals

    def refuses(self, occupancy: Occupancy) -> Mask:
        counts = occupancy.count(self.rivals)
        if self.domains.are_single_nodes:
            return (counts > 0) & self.domains.has_key
        return self.domains.around(counts) > 0

    def obstacles(self, occupancy: Occupancy, position: int) -> Iterator[Obstacle]:
        key, selector = self.rule.topology_key, str(self.rule.selector) or "any labels"
        rivals = _pods_near(occupancy, self.rivals, self.domains.of_node == self.domains.of_node[position])
        if self.step is Step.POD_ANTI_AFFINITY:
            message = f"its anti-affinity keeps it from pods with {selector} in the same {key}"
        else:
            message = f"another pod's anti-affinity keeps pods with {selector} out of its {key}"
        fix = f"add a node with another {key}, or move {rivals}, or relax the anti-affinity"
        yield Obstacle(Cause.POD_AFFINITY, message, fix, effort=1.5)
