"""A plan: what would be written to each node. It is plain data, however it was computed."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

import msgspec
from msgspec.structs import replace

from nodeplan.inventory.model import ResolvedNode
from nodeplan.kube.node import Field, Node, Taint
from nodeplan.nodes.change import Change, new_values
from nodeplan.nodes.ownership import Keys, format_record
from nodeplan.steps import Operation
from nodeplan.text import counted, listed

_DISOWN = "disown"
"""What undoing an adoption does."""


class SyncState(StrEnum):
    IN_SYNC = "in sync"
    DRIFTED = "drifted"
    MISSING = "missing"
    """Declared, but not in the cluster."""
    UNMANAGED = "unmanaged"
    """In the cluster, but not covered by the inventory."""
    ORPHANED = "orphaned"
    """No longer covered, but it still has our record."""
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
    owned: Keys = frozenset()
    owned_after: Keys = frozenset()
    adoptable: int = 0
    """Declared keys that have the right value, are not owned, and stay so."""
    problems: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    former_taints: tuple[Taint, ...] = ()
    """For an undo: a taint that comes back takes its place and its `timeAdded` from these."""

    @property
    def writes(self) -> bool:
        """An orphan whose keys are all gone already has no change, yet its record is written."""
        return bool(self.changes) or self.owned != self.owned_after

    def after(self) -> Node:
        """The live node with the changes made."""
        assert self.live, "a missing node has no changes"
        node = self.live
        for field, values in new_values(self.changes).items():
            node = node.with_values(field, values)
            if field is Field.TAINT and self.former_taints:
                node = _restored(node, values.keys(), self.former_taints)
        return node

    def merge_patch(self) -> dict[str, Any]:
        """The changes and the record in one write, valid only for the version that was diffed."""
        assert self.live, "a missing node has no changes"
        values = new_values(self.changes)
        if self.record_key and self.owned != self.owned_after:
            values.setdefault(Field.ANNOTATION, {})[self.record_key] = format_record(self.owned_after)
        patch: dict[str, Any] = {"metadata": {"resourceVersion": self.live.metadata.resource_version}}
        for field, new in values.items():
            if field is Field.TAINT:
                # A merge patch replaces a list whole, so other writers' taints are sent back as they were.
                patch["spec"] = {"taints": msgspec.to_builtins(list(self.after().taints))}
            else:
                patch["metadata"][field.plural] = new
        return patch


def _restored(node: Node, identities: Collection[str], former: Sequence[Taint]) -> Node:
    values = node.values(Field.TAINT)
    back = {
        old.identity for old in former if old.identity in identities and values.get(old.identity) == old.value
    }
    taints = [taint for taint in node.taints if taint.identity not in back]
    for place, old in enumerate(former):
        if old.identity in back:
            taints.insert(place, old)
    return replace(node, spec=replace(node.spec, taints=tuple(taints)))


@dataclass(frozen=True)
class Plan:
    cluster: str
    nodes: Mapping[str, NodeDiff]
    """Those in scope, by name and in that order."""
    replan: Callable[[Node], NodeDiff]
    """The same computation for a node that was read again."""
    notice: str = ""
    undoes: str = ""
    """The id of the apply that this plan reverts."""

    @cached_property
    def pending(self) -> list[NodeDiff]:
        """The nodes that would be written."""
        return [node for node in self.nodes.values() if node.writes]

    @cached_property
    def changes(self) -> list[Change]:
        return [change for node in self.pending for change in node.changes]

    def named(self, state: SyncState) -> list[str]:
        return [name for name, node in self.nodes.items() if node.state is state]

    @property
    def adoptable(self) -> int:
        return sum(node.adoptable for node in self.nodes.values())

    @property
    def problems(self) -> list[str]:
        """Why some nodes cannot be brought in sync. The others proceed."""
        return by_message(self.nodes.values(), lambda node: node.problems)

    @property
    def warnings(self) -> list[str]:
        notices = [self.notice] if self.notice and self.pending else []
        return [*by_message(self.nodes.values(), lambda node: node.warnings), *notices]

    @property
    def summary(self) -> str:
        """`5 changes on 2 nodes: 4 to add, 1 to remove`."""
        totals = Counter(_verb(change, node) for node in self.pending for change in node.changes)
        parts = [f"{totals[verb]:,} to {verb}" for verb in (*Operation, _DISOWN) if totals[verb]]
        if records := sum(not node.changes for node in self.pending):
            parts.append(f"{counted(records, 'leftover record')} to clear")
        if not parts:
            return "No node changes"
        size = f"{counted(len(self.changes), 'change')} on {counted(len(self.pending), 'node')}"
        return f"{size}: {', '.join(parts)}"


def _verb(change: Change, node: NodeDiff) -> str:
    gives_up = change.operation is Operation.ADOPT and change.target not in node.owned_after
    return _DISOWN if gives_up else change.operation


def by_message(nodes: Iterable[NodeDiff], messages: Callable[[NodeDiff], tuple[str, ...]]) -> list[str]:
    """Each message once, after the nodes that have it."""
    names: dict[str, list[str]] = {}
    for node in nodes:
        for message in messages(node):
            names.setdefault(message, []).append(node.name)
    return [f"{listed(sorted(sharing), 20)}: {message}" for message, sharing in names.items()]
