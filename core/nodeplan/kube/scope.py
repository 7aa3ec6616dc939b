"""Which nodes a person means: by name, by selector, or by a name that is nearly right."""

import difflib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from nodeplan.errors import NodeplanError
from nodeplan.kube.node import Node
from nodeplan.kube.selectors import Selector
from nodeplan.text import listed

_MOST_SPELLING_COMPARISONS = 20_000


class NearNames:
    """Hints for names that the cluster lacks. A hint is only ever shown, never acted on."""

    def __init__(self, candidates: Iterable[Node]) -> None:
        self._candidates = candidates
        self._comparisons_left = _MOST_SPELLING_COMPARISONS

    def hint(self, name: str, address: str = "") -> str:
        near = self._by_alias.get(_short(name)) or self._by_alias.get(address) or self._by_spelling(name)
        return f" Did you mean {listed(near, 3)}?" if near else ""

    @cached_property
    def _nodes(self) -> list[Node]:
        return list(self._candidates)

    @cached_property
    def _by_alias(self) -> Mapping[str, list[str]]:
        names: dict[str, list[str]] = {}
        for node in self._nodes:
            for alias in {_short(node.name), *(entry.address for entry in node.status.addresses)} - {""}:
                names.setdefault(alias, []).append(node.name)
        return names

    def _by_spelling(self, name: str) -> list[str]:
        # An inventory held against the wrong cluster would compare every name with every other.
        self._comparisons_left -= len(self._nodes)
        if self._comparisons_left < 0:
            return []
        return difflib.get_close_matches(name, [node.name for node in self._nodes], n=2, cutoff=0.8)


def _short(name: str) -> str:
    """A host's name without its domain. An IP address has none."""
    return name if name.replace(".", "").isdigit() else name.partition(".")[0].lower()


@dataclass(frozen=True)
class Scope:
    """The nodes that have one of the names, if any is given, and match the selector."""

    names: tuple[str, ...] = ()
    selector: Selector = field(default_factory=Selector)

    @property
    def is_narrowed(self) -> bool:
        return bool(self.names or self.selector.requirements)

    def choose(self, nodes: Mapping[str, Node], declared: Collection[str] = ()) -> list[str]:
        """A declared node that the cluster lacks has no labels to match, so only its name can choose it."""
        near = NearNames(nodes.values())
        if unknown := [name for name in self.names if name not in nodes and name not in declared]:
            raise NodeplanError("\n".join(f"There is no node {name!r}.{near.hint(name)}" for name in unknown))
        names = dict.fromkeys(self.names or [*nodes, *declared])
        return [name for name in names if self.includes(name, nodes.get(name))]

    def live(self, nodes: Mapping[str, Node]) -> list[Node]:
        """At least one, for work that is done to nodes and not to an inventory."""
        if chosen := [nodes[name] for name in self.choose(nodes)]:
            return chosen
        raise NodeplanError(f"No node{' of those named' if self.names else ''} matches {self.selector}.")

    def includes(self, name: str, node: Node | None) -> bool:
        if self.names and name not in self._named:
            return False
        return self.selector.matches(node.labels) if node else bool(self.names) or not self.is_narrowed

    @cached_property
    def _named(self) -> frozenset[str]:
        return frozenset(self.names)
