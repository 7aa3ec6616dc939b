"""How one node differs from what is wanted of it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from nodeplan.diagnostics import Diagnostic
from nodeplan.inventory.diff.change import Change
from nodeplan.inventory.diff.ownership import Record
from nodeplan.inventory.diff.step import NodeStep, PlanBasis
from nodeplan.inventory.model import ResolvedNode
from nodeplan.kube.node import Node
from nodeplan.text import listed

_NOTHING = PlanBasis()


class SyncState(StrEnum):
    IN_SYNC = "in sync"
    DRIFTED = "drifted"
    MISSING = "missing"
    """Declared, but not in the cluster."""
    UNMANAGED = "unmanaged"
    """In the cluster, but not covered by the inventory."""
    ORPHANED = "orphaned"
    """No longer covered, but its record still has keys of this inventory."""
    INVALID = "invalid"
    """Something is wrong with what is wanted of it, so nothing is written."""


@dataclass(frozen=True, slots=True)
class NodeDiff:
    name: str
    state: SyncState
    live: Node | None
    resolved: ResolvedNode | None = None
    changes: tuple[Change, ...] = ()
    record_key: str = ""
    owned: Record = frozenset()
    owned_after: Record = frozenset()
    adoptable: int = 0
    """Declared keys that have the right value, are not owned, and stay so."""
    problems: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def writes(self) -> bool:
        """A key that has left both node and file is no change, yet the record is written."""
        return bool(self.changes) or self.owned != self.owned_after

    def step(self, relies_on: PlanBasis = _NOTHING) -> NodeStep:
        assert self.live, "a missing node has no changes"
        return NodeStep(self.live, self.changes, self.record_key, self.owned, self.owned_after, (), relies_on)

    def after(self) -> Node:
        """The live node with the changes made."""
        return self.step().after()


def by_message(nodes: Iterable[NodeDiff], messages: Callable[[NodeDiff], tuple[str, ...]]) -> list[str]:
    return once_each((node.name, message) for node in nodes for message in messages(node))


def once_each(said: Iterable[tuple[str, str]]) -> list[str]:
    """Each message of the (node, message) pairs once, after the nodes that have it."""
    names: dict[str, list[str]] = {}
    for name, message in said:
        names.setdefault(message, []).append(name)
    return [f"{listed(sorted(sharing), 20)}: {message}" for message, sharing in names.items()]


def node_diagnostics(diffs: Sequence[NodeDiff]) -> list[Diagnostic]:
    missing = (diff for diff in diffs if diff.state is SyncState.MISSING)
    invalid = (diff for diff in diffs if diff.state is SyncState.INVALID)
    return [
        *(Diagnostic.error("missing_node", text) for text in by_message(missing, lambda diff: diff.problems)),
        *(Diagnostic.error("invalid_node", text) for text in by_message(invalid, lambda diff: diff.problems)),
        *(Diagnostic.warning("shared_key", text) for text in by_message(diffs, lambda diff: diff.warnings)),
    ]
