"""The rules of `constraints`, answered for all nodes at once.

A set of nodes is an int with one bit a node, so a requirement costs a few operations on 5,000 bits and not
5,000 comparisons.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial, reduce
from itertools import accumulate
from operator import and_, or_

from nodeplan.kube.constraints import (
    NAME_FIELD,
    Affinity,
    Constraints,
    TaintPattern,
    Term,
    Toleration,
    barring_taints,
    patterns_of,
)
from nodeplan.kube.node import Node, Taint
from nodeplan.kube.requests import Amounts
from nodeplan.kube.selectors import Requirement

NodeSet = int
_ANY_TAINT: TaintPattern = ("", None, "")


def _union(sets: Iterable[NodeSet]) -> NodeSet:
    return reduce(or_, sets, 0)


class NodeIndex:
    """The nodes by label and taint. Two indexes over the same names give sets that can be compared."""

    def __init__(self, nodes: Sequence[Node], *, cordons: bool = True) -> None:
        """Without `cordons`, only taints bar a node."""
        self._nodes = nodes
        self._barring = partial(barring_taints, cordon=cordons)
        self._everything = (1 << len(nodes)) - 1
        self.bits = {node.name: 1 << position for position, node in enumerate(nodes)}
        self._labels = [node.labels for node in nodes]
        self._keys = set[str]().union(*self._labels)
        self._taint_slots = self._index_taints()
        # Equal questions are answered once, for the life of this index.
        self.selected = cache(self._selected)
        self.accepting = cache(self._accepting)
        self.matching = cache(self._matching)
        self._by_value = cache(self._index_label)
        self.labelled = cache(self._find_labelled)
        self.barred = cache(self._find_barred)

    def members(self, nodes: NodeSet) -> Iterator[Node]:
        while nodes:
            lowest = nodes & -nodes
            yield self._nodes[lowest.bit_length() - 1]
            nodes ^= lowest

    def _selected(self, constraints: Constraints) -> NodeSet:
        """Where `Constraints.mismatch` is empty."""
        nodes = self.bits.get(constraints.node_name, 0) if constraints.node_name else self._everything
        if constraints.affinity is not None:
            nodes &= self.matching(constraints.affinity)
        return reduce(and_, map(self.labelled, constraints.selector), nodes)

    def _accepting(self, constraints: Constraints) -> NodeSet:
        """Where `Constraints.refusal` is empty."""
        return self.selected(constraints) & ~self.barred(constraints.tolerations)

    def _matching(self, affinity: Affinity) -> NodeSet:
        return _union(self._matching_term(term) for term in affinity.terms if term.requirements)

    def _matching_term(self, term: Term) -> NodeSet:
        nodes = reduce(and_, map(self.labelled, term.match_expressions), self._everything)
        for requirement in term.match_fields:
            nodes &= self._meeting(requirement, self.bits if requirement.key == NAME_FIELD else {})
        return nodes

    def _find_labelled(self, requirement: Requirement) -> NodeSet:
        return self._meeting(requirement, self._by_value(requirement.key))

    def _meeting(self, requirement: Requirement, by_value: dict[str, NodeSet]) -> NodeSet:
        """Start from the answer for a node without the key, and flip the nodes whose value changes it."""
        without_key = requirement.matches({})
        if requirement.operator in ("In", "NotIn"):
            flipped = _union(by_value.get(value, 0) for value in requirement.values)
        else:
            flipped = _union(
                nodes
                for value, nodes in by_value.items()
                if requirement.matches({requirement.key: value}) != without_key
            )
        return self._everything ^ flipped if without_key else flipped

    def _index_label(self, key: str) -> dict[str, NodeSet]:
        """On demand, since pods select by few of a node's labels."""
        by_value: dict[str, NodeSet] = {}
        if key in self._keys:
            for position, labels in enumerate(self._labels):
                if (value := labels.get(key)) is not None:
                    by_value[value] = by_value.get(value, 0) | 1 << position
        return by_value

    def _index_taints(self) -> list[dict[TaintPattern, NodeSet]]:
        """Slot n holds each node's nth taint, so the cost follows the taints on one node, not in all."""
        holders: dict[tuple[int, Taint], NodeSet] = defaultdict(int)
        for node in self._nodes:
            for slot_and_taint in enumerate(self._barring(node)):
                holders[slot_and_taint] |= self.bits[node.name]
        slots: dict[int, dict[TaintPattern, NodeSet]] = defaultdict(lambda: defaultdict(int))
        for (slot, taint), nodes in holders.items():
            for pattern in patterns_of(taint):
                slots[slot][pattern] |= nodes
        return list(slots.values())

    def _find_barred(self, tolerations: tuple[Toleration, ...]) -> NodeSet:
        if any(toleration.compares for toleration in tolerations):
            tolerates = Constraints(tolerations=tolerations).tolerates
            barred = (node for node in self._nodes if not all(map(tolerates, self._barring(node))))
            return _union(self.bits[node.name] for node in barred)
        patterns = [toleration.pattern for toleration in tolerations]
        return _union(
            slot[_ANY_TAINT] & ~_union(slot[pattern] for pattern in patterns if pattern in slot)
            for slot in self._taint_slots
        )


class NodeSizes:
    """The nodes that are large enough for a pod, however full, as sets that match a NodeIndex's."""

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
