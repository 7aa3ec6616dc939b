"""What does not change about the nodes while pods move, as arrays with one item a node."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import copy
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nodeplan.cluster.state import ClusterState
from nodeplan.cluster.storage import VOLUME_LIMIT_KIND
from nodeplan.kube.constraints import CORDON, UNREACHABLE, Affinity, Constraints, Toleration
from nodeplan.kube.node import Effect, Node, NodeImage, Taint
from nodeplan.kube.pod_spec import PreferredNodes
from nodeplan.scheduling.snapshot.node_index import NodeIndex, NodeSet

Mask = NDArray[np.bool_]
Numbers = NDArray[np.int64]
Scores = NDArray[np.float64]

CPU, MEMORY, POD_COUNT, UNLISTED = range(4)
"""Rows of `allocatable`. The last stands for every resource that no node has."""
MOST = 2**53
"""Amounts are cut off near here, so that no sum overflows."""


def normalized(points: Scores, weight: float) -> Scores:
    """The points, scaled so that the most is `weight`."""
    most = points.max()
    scaled: Scores = weight / most * points if most > 0 else 0 * points
    return scaled


class Domains(NamedTuple):
    """The values of one topology key, numbered from 1. Nodes without the key are in domain 0."""

    of_node: Numbers
    has_key: Mask
    size: int
    """One more than the highest number."""
    are_single_nodes: bool

    def totals(self, by_node: Numbers) -> Scores:
        """The sum in each domain."""
        return np.bincount(self.of_node, by_node, self.size).astype(np.float64, copy=False)

    def around(self, by_node: Numbers) -> Scores:
        """For each node, the sum over its domain, and 0 where it has none."""
        totals = self.totals(by_node)
        totals[0] = 0
        return totals[self.of_node]


class NodeArrays:
    """The nodes, by position. The masks are remembered and shared, so must not be changed."""

    def __init__(self, state: ClusterState) -> None:
        self.nodes = list(state.nodes.values())
        self.unreadable: list[str] = []
        self.rows = {"cpu": CPU, "memory": MEMORY, "pods": POD_COUNT, "": UNLISTED}
        self.driver_rows: dict[str, int] = {}
        """The rows that hold how many volumes of a CSI driver a node can attach."""
        self.allocatable = self._allocatable(state.of(VOLUME_LIMIT_KIND))
        self.images = cache(self._images)
        self._drivers = [state.of(VOLUME_LIMIT_KIND).get(node.name) for node in self.nodes]
        self._index_nodes()

    def edited(self, changed: Mapping[str, Node], added: Sequence[tuple[Node, str]]) -> "NodeArrays":
        """With other labels and taints, and with new nodes at the end, each like the one it names."""
        edited = copy(self)
        edited.nodes = [*(changed.get(node.name, node) for node in self.nodes), *(node for node, _ in added)]
        models = [self.positions[like] for _, like in added]
        edited.allocatable = np.hstack((self.allocatable, self.allocatable[:, models]))
        for position, ((node, _), model) in enumerate(zip(added, models, strict=True), len(self)):
            if node.status.allocatable != self.nodes[model].status.allocatable:
                amounts = node.allocatable()
                for name, row in self.rows.items():
                    edited.allocatable[row, position] = min(amounts.get(name, 0), MOST)
        edited._drivers = self._drivers + [self._drivers[model] for model in models]
        edited._index_nodes()
        return edited

    def _index_nodes(self) -> None:
        self.positions = {node.name: position for position, node in enumerate(self.nodes)}
        self.everywhere: Mask = np.ones(len(self.nodes), np.bool_)
        self.nowhere = ~self.everywhere
        self.cordoned: Mask = np.array([node.spec.unschedulable for node in self.nodes], np.bool_)
        self.sizes: Numbers = np.maximum(self.allocatable[:2], 1)
        """The cpu and memory that scores divide by."""
        self._index = NodeIndex(self.nodes, cordons=False)
        self._holders = self._index_taints()
        self.having = cache(self._unpack)
        self.domains = cache(self._domains)
        self.preference = cache(self._preference)
        self.reluctance = cache(self._reluctance)
        self.evicting = cache(self._evicting)
        self.lacking = cache(self._lacking)

    def __len__(self) -> int:
        return len(self.nodes)

    def selected(self, constraints: Constraints) -> Mask:
        return self.having(self._index.selected(constraints))

    def matching(self, affinity: Affinity) -> Mask:
        return self.having(self._index.matching(affinity))

    def tainted(self, tolerations: tuple[Toleration, ...]) -> Mask:
        """Where a NoSchedule or NoExecute taint is not tolerated."""
        return self.having(self._index.barred(tolerations))

    def named(self, *names: str) -> Mask:
        mask = self.nowhere.copy()
        mask[[self.positions[name] for name in names if name in self.positions]] = True
        return mask

    def members(self, mask: Mask) -> list[Node]:
        return [self.nodes[position] for position in np.flatnonzero(mask).tolist()]

    def _allocatable(self, volume_limits: Mapping[str, Mapping[str, int | None]]) -> Numbers:
        amounts = []
        for node in self.nodes:
            try:
                amounts.append(node.allocatable())
            except ValueError as error:
                self.unreadable.append(f"The allocatable of node {node.name} cannot be read: {error}")
                amounts.append(dict.fromkeys(node.status.allocatable or node.status.capacity, MOST))
        for name in sorted(set[str]().union(*amounts) - self.rows.keys()):
            self.rows[name] = len(self.rows)
        table = [[min(found.get(name, 0), MOST) for found in amounts] for name in self.rows]
        for driver in sorted(set[str]().union(*volume_limits.values())):
            limits = [volume_limits.get(node.name, {}).get(driver) for node in self.nodes]
            if any(limit is not None for limit in limits):
                self.driver_rows[driver] = len(table)
                table.append([MOST if limit is None else limit for limit in limits])
        return np.array(table, np.int64)

    def _lacking(self, driver: str, or_unregistered: bool) -> Mask:
        """The nodes whose CSINode does not list the driver, and if asked those that alone have no CSINode."""
        without = or_unregistered and any(each is not None for each in self._drivers)
        return np.array([without if each is None else driver not in each for each in self._drivers], np.bool_)

    def _images(self) -> dict[str, tuple[float, NodeSet]]:
        """By each of its names, an image's size and the nodes that have it."""
        holders: dict[NodeImage, NodeSet] = defaultdict(int)
        for position, node in enumerate(self.nodes):
            for image in node.status.images:
                holders[image] |= 1 << position
        found: dict[str, tuple[float, NodeSet]] = {}
        for image, nodes in holders.items():
            for name in image.names or ():
                size, others = found.get(name, (image.size_bytes, 0))
                found[name] = size, others | nodes
        return found

    def _unpack(self, nodes: NodeSet) -> Mask:
        packed = np.frombuffer(nodes.to_bytes(len(self) // 8 + 1, "little"), np.uint8)
        return np.unpackbits(packed, count=len(self), bitorder="little").view(np.bool_)

    def _index_taints(self) -> dict[Taint, list[int]]:
        holders: dict[Taint, list[int]] = {}
        for position, node in enumerate(self.nodes):
            for taint in node.taints:
                holders.setdefault(Taint(taint.key, taint.effect, taint.value), []).append(position)
        return holders

    def _domains(self, key: str) -> Domains:
        numbers: dict[str | None, int] = {None: 0}
        values = [numbers.setdefault(node.labels.get(key), len(numbers)) for node in self.nodes]
        of_node = np.array(values, np.int64)
        has_key = of_node > 0
        return Domains(of_node, has_key, len(numbers), len(numbers) - 1 == int(has_key.sum()))

    def _preference(self, wishes: tuple[PreferredNodes, ...]) -> Scores:
        """The summed weights of the preferred node affinities that each node meets."""
        total = np.zeros(len(self))
        for wish in wishes:
            total += wish.weight * self.matching(Affinity((wish.preference,)))
        return total

    def _reluctance(self, tolerations: tuple[Toleration, ...]) -> Scores | None:
        """How many PreferNoSchedule taints of each node are not tolerated. None if there is none."""
        total, constraints = np.zeros(len(self)), Constraints(tolerations=tolerations)
        for taint, positions in self._holders.items():
            if taint.effect == Effect.PREFER_NO_SCHEDULE and not constraints.tolerates(taint):
                total[positions] += 1
        return total if total.any() else None

    def _evicting(self, tolerations: tuple[Toleration, ...]) -> Mask:
        """Where a NoExecute taint deletes the pod, at once or after a time."""
        mask, constraints = self.nowhere.copy(), Constraints(tolerations=tolerations)
        for taint, positions in self._holders.items():
            if constraints.eviction([taint]):
                mask[positions] = True
        return mask


class OutOfService:
    """The nodes that scenarios have drained, removed or failed."""

    def __init__(self, drained: Mask, removed: Mask, failed: Mask) -> None:
        self.drained, self.removed, self.failed = drained, removed, failed
        self.lost, self.present = drained | removed | failed, ~removed
        self.node_count = int(np.count_nonzero(self.present))

    @classmethod
    def none_of(cls, nodes: NodeArrays) -> "OutOfService":
        return cls(nodes.nowhere, nodes.nowhere, nodes.nowhere)

    def losing(self, drained: Mask, removed: Mask, failed: Mask) -> "OutOfService":
        removed = self.removed | removed
        return OutOfService((self.drained | drained) & ~removed, removed, (self.failed | failed) & ~removed)

    def without(self, nodes: Mask) -> "OutOfService":
        return OutOfService(self.drained & ~nodes, self.removed & ~nodes, self.failed & ~nodes)

    def over(self, nodes: NodeArrays) -> "OutOfService":
        """For nodes to which some were added."""
        added = 0, len(nodes) - len(self.lost)
        return OutOfService(*(np.pad(mask, added) for mask in (self.drained, self.removed, self.failed)))

    def tainted(self, pod: Constraints, nodes: NodeArrays) -> Mask:
        """Where a taint is not tolerated, with those that the node controller adds."""
        bears_failure = pod.tolerates(UNREACHABLE) and pod.tolerates(Taint(UNREACHABLE.key, CORDON.effect))
        added = self.drained & (not pod.tolerates(CORDON)) | self.failed & (not bears_failure)
        return nodes.tainted(pod.tolerations) | added

    def is_dead(self, position: int, nodes: NodeArrays) -> bool:
        """Whether no kubelet ends the node's pods, so that they terminate for ever."""
        return bool(
            self.failed[position] or (nodes.nodes[position].is_unreachable and not self.removed[position])
        )
