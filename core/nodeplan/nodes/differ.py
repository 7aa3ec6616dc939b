"""How a live node differs from the inventory, under the rules of removal and ownership."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from nodeplan.inventory.model import Inventory, ResolvedNode
from nodeplan.inventory.values import NOTHING, Values, Wanted
from nodeplan.kube.node import Field, Node
from nodeplan.nodes.annotation_limit import excess_of_annotations
from nodeplan.nodes.change import Change
from nodeplan.nodes.diff import NodeDiff, SyncState
from nodeplan.nodes.ownership import (
    Keys,
    UnreadableRecord,
    format_record,
    other_claims,
    other_inventories,
    parse_record,
    shared,
)
from nodeplan.nodes.scope import NearNames
from nodeplan.steps import Operation

_FIELDS = tuple(Field)


@dataclass(frozen=True, slots=True)
class Differ:
    inventory: Inventory
    adopt: bool = False
    """Take ownership of declared keys that already have the right value."""
    prune_orphans: bool = False
    """Remove what nodeplan set on nodes that the inventory no longer covers."""

    def diff_missing(self, name: str, near: NearNames) -> NodeDiff:
        resolved = self.inventory.resolve(name)
        address = resolved.declared.address if resolved and resolved.declared else ""
        problem = f"declared, but not in the cluster.{near.hint(name, address)}"
        return NodeDiff(name, SyncState.MISSING, None, resolved, problems=(problem,))

    def diff_node(self, node: Node) -> NodeDiff:
        record_key = self.inventory.record_key
        record = node.annotations.get(record_key)
        resolved = self.inventory.resolve(node.name, node)
        if resolved is None and (record is None or not self.prune_orphans):
            return NodeDiff(node.name, SyncState.UNMANAGED if record is None else SyncState.ORPHANED, node)
        try:
            owned = parse_record(record)
        except UnreadableRecord as error:
            return _invalid(node, resolved, [f"its annotation {record_key} {error}"])
        if resolved is None:
            changes = tuple(self._differences(node, NOTHING, owned, pruned_prefix=None))
            return NodeDiff(node.name, SyncState.ORPHANED, node, None, changes, record_key, owned)
        if resolved.problems or resolved.unknown_profiles:
            return _invalid(node, resolved, resolved.problems)
        return self._diff_covered(node, resolved, owned)

    def _diff_covered(self, node: Node, resolved: ResolvedNode, owned: Keys) -> NodeDiff:
        wanted = Wanted(resolved.values, resolved.absent)
        differences = list(self._differences(node, wanted, owned, self.inventory.pruned_prefix))
        changes = tuple(
            change for change in differences if self.adopt or change.operation is not Operation.ADOPT
        )
        if problems := list(self._unsettled_pools(node, changes)):
            return _invalid(node, resolved, problems)
        owned_after = owned
        if changes:
            still_declared = {(field, key) for field, key in owned if key in resolved.values[field]}
            taken = {change.target for change in changes if change.value is not None}
            owned_after = shared(frozenset(still_declared | taken))
            if excess := self._excess_of_annotations(node, changes, owned_after):
                return _invalid(node, resolved, [excess])
        return NodeDiff(
            node.name,
            SyncState.DRIFTED if changes else SyncState.IN_SYNC,
            node,
            resolved,
            changes,
            self.inventory.record_key,
            owned,
            owned_after,
            adoptable=len(differences) - len(changes),
            warnings=tuple(_shared_claims(node, resolved.values, changes, self.inventory.record_key)),
        )

    def _differences(
        self, node: Node, wanted: Wanted, owned: Keys, pruned_prefix: str | None
    ) -> Iterator[Change]:
        """Keys that could be adopted come as changes too."""
        inventory = self.inventory
        for field in _FIELDS:
            declared, live = wanted.values[field], node.values(field)
            has_absent = bool(wanted.absent[field])
            prefix = pruned_prefix if pruned_prefix and field is Field.LABEL else ()
            unwanted = [
                key
                for key in live
                if key not in declared
                and (
                    key.startswith(prefix)
                    or (field, key) in owned
                    or (has_absent and wanted.setting(field, key))
                )
            ]
            for key in (*declared, *sorted(unwanted)):
                old, value = live.get(key), declared[key].value if key in declared else None
                if (old != value or (field, key) not in owned) and not inventory.protects(node, field, key):
                    yield Change.between(node.name, field, key, old, value, inventory.record_key)

    def _unsettled_pools(self, node: Node, changes: Iterable[Change]) -> Iterator[str]:
        """Reading the file rules out declared keys. This finds one that an earlier version of it set."""
        selected = self.inventory.selected_keys
        for change in changes if selected else ():
            if pool := selected.get(change.target):
                yield (
                    f"the pool {pool.name!r} selects on {change.key}, which nodeplan set here and would "
                    "now remove. Select on a key that something else sets."
                )

    def _excess_of_annotations(self, node: Node, changes: Iterable[Change], owned: Keys) -> str:
        new = {change.key: change.value for change in changes if change.field is Field.ANNOTATION}
        after = node.with_values(Field.ANNOTATION, new).annotations
        return excess_of_annotations(after, self.inventory.record_key, format_record(owned))


def _invalid(node: Node, resolved: ResolvedNode | None, problems: Iterable[str]) -> NodeDiff:
    return NodeDiff(node.name, SyncState.INVALID, node, resolved, problems=tuple(problems))


def _shared_claims(node: Node, wanted: Values, changes: Iterable[Change], record_key: str) -> Iterator[str]:
    claims = dict([*other_claims(node), *other_inventories(node, record_key)])
    if claims:
        ours = {(field, key) for field in _FIELDS for key in wanted[field]}
        for field, key in sorted(ours | {change.target for change in changes}):
            if tool := claims.get((field, key)) or claims.get((field, key.partition(":")[0])):
                yield f"{tool} also claims the {field} {key}, and may put its own value back."
