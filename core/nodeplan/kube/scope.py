"""Which nodes a person means: by name, by selector, or by a name that is nearly right."""

import difflib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from nodeplan.errors import NodeplanError
from nodeplan.kube.node import Node
from nodeplan.kube.selectors import Selector
from nodeplan.kube.topology import Grouping
from nodeplan.text import listed

_MOST_SPELLING_COMPARISONS = 20_000


class NearNames:
    """Hints for names that the cluster lacks. A hint is only ever shown, never acted on."""

    def __init__(self, candidates: Iterable[Node]) -> None:
        self._candidates = candidates
        self._comparisons_left = _MOST_SPELLING_COMPARISONS

    def hint(self, name: str, address: str = "") -> str:
        near = self._by_alias.get(short_name(name)) or self._by_alias.get(address) or self._by_spelling(name)
        return f" Did you mean {listed(near, 3)}?" if near else ""

    @cached_property
    def _nodes(self) -> list[Node]:
        return list(self._candidates)

    @cached_property
    def _by_alias(self) -> Mapping[str, list[str]]:
        names: dict[str, list[str]] = {}
        for node in self._nodes:
            for alias in {short_name(node.name), *(entry.address for entry in node.status.addresses)} - {""}:
                names.setdefault(alias, []).append(node.name)
        return names

    def _by_spelling(self, name: str) -> list[str]:
        # An inventory held against the wrong cluster would compare every name with every other.
        self._comparisons_left -= len(self._nodes)
        if self._comparisons_left < 0:
            return []
        return difflib.get_close_matches(name, [node.name for node in self._nodes], n=2, cutoff=0.8)


def short_name(name: str) -> str:
    """A host's name without its domain. An IP address has none."""
    return name if name.replace(".", "").isdigit() else name.partition(".")[0].lower()


def short_names(names: Collection[str]) -> dict[str, str]:
    """For each name with a domain, its short name, unless another name has the same."""
    counts = Counter(map(short_name, names))
    return {name: short for name in names if (short := short_name(name)) != name and counts[short] == 1}


@dataclass(frozen=True)
class Scope:
    """The nodes that have one of the names, if any is given, and match the selector."""

    names: tuple[str, ...] = ()
    selector: Selector = field(default_factory=Selector)
    is_typed: bool = False
    """Whether a person gave the names, so that one may be a node's short name."""

    @property
    def is_narrowed(self) -> bool:
        return bool(self.names or self.selector.requirements)

    def with_full_names(self, *known: Collection[str]) -> "Scope":
        """With each short name replaced by the one known name that it stands for."""
        if not self.is_typed or all(any(name in names for names in known) for name in self.names):
            return self
        full = {short: name for name, short in short_names(set[str]().union(*known)).items()}
        return replace(self, names=tuple(full.get(name.removesuffix("…"), name) for name in self.names))

    def choose(self, nodes: Mapping[str, Node], declared: Collection[str] = ()) -> list[str]:
        """A declared node that the cluster lacks has no labels to match, so only its name can choose it."""
        scope, near = self.with_full_names(nodes, declared), NearNames(nodes.values())
        if unknown := [name for name in scope.names if name not in nodes and name not in declared]:
            raise NodeplanError("\n".join(f"There is no node {name!r}.{near.hint(name)}" for name in unknown))
        names = dict.fromkeys(scope.names or [*nodes, *declared])
        return [name for name in names if scope.includes(name, nodes.get(name))]

    def live(self, nodes: Mapping[str, Node]) -> list[Node]:
        """At least one, for work that is done to nodes and not to an inventory."""
        if chosen := [nodes[name] for name in self.choose(nodes)]:
            return chosen
        named, hint = " of those named" * bool(self.names), selector_hint(self.selector, nodes.values())
        raise NodeplanError(f"No node{named} matches {self.selector}.{hint}")

    def includes(self, name: str, node: Node | None) -> bool:
        if self.names and name not in self._named:
            return False
        return self.selector.matches(node.labels) if node else bool(self.names) or not self.is_narrowed

    @cached_property
    def _named(self) -> frozenset[str]:
        return frozenset(self.names)


def selector_hint(selector: Selector, nodes: Collection[Node]) -> str:
    """For a selector that matches nothing: the key or value that was probably meant. Starts with a space."""
    keys = {key for node in nodes for key in node.labels}
    for each in (each for each in selector.requirements if each.operator in ("In", "Exists")):
        if each.key not in keys:
            try:
                return f" Did you mean the label {Grouping.named(each.key, nodes).keys[0]}?"
            except NodeplanError as error:
                return f" {error}"
        values = {node.labels[each.key] for node in nodes if each.key in node.labels}
        if each.values and values.isdisjoint(each.values):
            return f" The values of {each.key} are {listed(sorted(values), 6)}."
    return ""
