"""Which nodes are large enough for a pod, however full they are now."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, reduce
from itertools import accumulate
from operator import and_, or_

from nodeplan.kube.node import Node
from nodeplan.kube.requests import Amounts
from nodeplan.scheduling.node_index import NodeSet


class NodeSizes:
    """Its sets can be compared with those of a NodeIndex over the same nodes."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self._nodes = list(nodes)
        self.everything: NodeSet = (1 << len(self._nodes)) - 1
        self._sizes = cache(self._read_sizes)
        self._ladder = cache(self._build_ladder)

    def holding(self, requests: Amounts) -> NodeSet:
        """A node of unknown size counts. A resource that no node lists is left to whatever provides it."""
        return reduce(and_, (self._having(name, amount) for name, amount in requests), self.everything)

    def _having(self, name: str, amount: int) -> NodeSet:
        steps, nodes = self._ladder(name)
        return nodes[bisect_right(steps, -amount)] if steps else self.everything

    def _build_ladder(self, name: str) -> tuple[list[int], list[NodeSet]]:
        """The sizes, negated and sorted, and the nodes that have one of the first 0, 1, 2… of them."""
        by_size: dict[int, NodeSet] = defaultdict(int)
        unknown = 0
        for position, size in enumerate(self._sizes()):
            if not size:
                unknown |= 1 << position
            elif name in size:
                by_size[-size[name]] |= 1 << position
        steps = sorted(by_size)
        return steps, list(accumulate((by_size[step] for step in steps), or_, initial=unknown))

    def _read_sizes(self) -> list[dict[str, int]]:
        return list(map(_size, self._nodes))


def _size(node: Node) -> dict[str, int]:
    with suppress(ValueError):
        return node.allocatable()
    return {}
