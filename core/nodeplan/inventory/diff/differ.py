"""How a live node differs from the inventory, under the rules of removal and ownership."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from nodeplan.inventory.diff.annotation_limit import excess_of_annotations
from nodeplan.inventory.diff.change import Change
from nodeplan.inventory.diff.node_diff import NodeDiff, SyncState
from nodeplan.inventory.diff.ownership import (
    NO_NAMES,
    UNKNOWN,
    Key,
    Record,
    UnreadableRecord,
    format_record,
    is_another,
    other_claims,
    other_inventories,
    owners_for,
    owners_in,
    parse_record,
    record_of,
)
from nodeplan.inventory.model import Inventory, ResolvedNode
from nodeplan.inventory.values import NOTHING, Values, Wanted
from nodeplan.kube.node import Field, Node
from nodeplan.kube.scope import NearNames
from nodeplan.steps import Operation
from nodeplan.text import listed

_FIELDS = tuple(Field)
_UNNAMED_ORPHAN = (
    "its record does not say which inventory set these keys. "
    "If another did, apply that one with --adopt first."
)


@dataclass(frozen=True, slots=True)
class Differ:
    inventory: Inventory
    adopt: bool = False
    """Take ownership of declared keys that already have the right value, or are another inventory's."""
    prune_orphans: bool = False
    """Remove what the inventory set on nodes that it no longer covers."""

    def diff_missing(self, name: str, near: NearNames) -> NodeDiff:
        resolved = self.inventory.resolve(name)
        address = resolved.declared.address if resolved and resolved.declared else ""
        problem = f"declared, but not in the cluster.{near.hint(name, address)}"
        return NodeDiff(name, SyncState.MISSING, None, resolved, problems=(problem,))

    def diff_node(self, node: Node) -> NodeDiff:
        record_key = self.inventory.record_key
        resolved = self.inventory.resolve(node.name, node)
        try:
            record = parse_record(node.annotations.get(record_key))
        except UnreadableRecord as error:
            if resolved is None and not self.prune_orphans:
                return NodeDiff(node.name, SyncState.ORPHANED, node)
            return _invalid(node, resolved, [f"its annotation {record_key} {error}"])
        if resolved is None:
            return self._diff_uncovered(node, record)
        if resolved.problems or resolved.unknown_profiles:
            return _invalid(node, resolved, resolved.problems)
        return self._diff_covered(node, resolved, record)

    def _diff_uncovered(self, node: Node, record: Record) -> NodeDiff:
        name, record_key = self.inventory.cluster, self.inventory.record_key
        owners = owners_for(record, name, (), sets_keys=False)
        if name not in owners.values():
            return NodeDiff(node.name, SyncState.UNMANAGED, node)
        if not self.prune_orphans:
            return NodeDiff(node.name, SyncState.ORPHANED, node)
        changes = tuple(self._differences(node, NOTHING, owners, pruned_prefix=None))
        after = record_of({key: owner for key, owner in owners.items() if owner != name})
        warnings = (_UNNAMED_ORPHAN,) if changes and name not in owners_in(record).values() else ()
        return NodeDiff(
            node.name, SyncState.ORPHANED, node, None, changes, record_key, record, after, warnings=warnings
        )

    def _diff_covered(self, node: Node, resolved: ResolvedNode, record: Record) -> NodeDiff:
        name, values = self.inventory.cluster, resolved.values
        owners = self._owners(node, values, record)
        # --adopt also puts the inventory's name to the declared keys that have none.
        recorded = (
            {(field, key): owner for field, key, owner in record if key in values[field]}
            if self.adopt
            else {}
        )
        wanted = Wanted(values, resolved.absent)
        differences = list(
            self._differences(node, wanted, {**owners, **recorded}, self.inventory.pruned_prefix)
        )
        changes = tuple(
            change for change in differences if self.adopt or change.operation is not Operation.ADOPT
        )
        if problems := [*self._unsettled_pools(node, changes), *self._contested(changes, owners)]:
            return _invalid(node, resolved, problems)
        released = [key for key, owner in owners.items() if owner == name and key[1] not in values[key[0]]]
        after = record
        if changes or released:
            written = {change.target: None if change.value is None else name for change in changes}
            after = record_of({**owners, **dict.fromkeys(released), **written})
            if excess := self._excess_of_annotations(node, changes, after):
                return _invalid(node, resolved, [excess])
        return NodeDiff(
            node.name,
            SyncState.DRIFTED if changes else SyncState.IN_SYNC,
            node,
            resolved,
            changes,
            self.inventory.record_key,
            record,
            after,
            adoptable=len(differences) - len(changes),
            warnings=(
                *self._shared_claims(node, values, changes, owners),
                *_of_unknown_owner(node, changes, owners),
            ),
        )

    def _owners(self, node: Node, values: Values, record: Record) -> Mapping[Key, str]:
        if all(claim.inventory not in NO_NAMES for claim in record):
            return owners_in(record)
        declared = {
            (field, key): setting.value for field in _FIELDS for key, setting in values[field].items()
        }
        sets_keys = any(node.values(field).get(key) != value for (field, key), value in declared.items())
        return owners_for(record, self.inventory.cluster, declared, sets_keys=sets_keys)

    def _differences(
        self, node: Node, wanted: Wanted, owners: Mapping[Key, str], pruned_prefix: str | None
    ) -> Iterator[Change]:
        """Keys that could be adopted come as changes too."""
        inventory, name = self.inventory, self.inventory.cluster
        owned = {key for key, owner in owners.items() if owner == name}
        theirs = (owners.keys() - owned).union(
            key for key, _ in other_inventories(node, inventory.record_key)
        )
        for field in _FIELDS:
            declared, live = wanted.values[field], node.values(field)
            has_absent = bool(wanted.absent[field])
            prefix = pruned_prefix if pruned_prefix and field is Field.LABEL else ()
            unwanted = [
                key
                for key in live
                if key not in declared
                and (
                    ((key.startswith(prefix) or (field, key) in owned) and (field, key) not in theirs)
                    or (has_absent and wanted.setting(field, key))
                )
            ]
            for key in (*declared, *sorted(unwanted)):
                old, value = live.get(key), declared[key].value if key in declared else None
                if (old != value or (field, key) not in owned) and not inventory.protects(node, field, key):
                    yield Change.between(node.name, field, key, old, value, inventory.record_key, name)

    def _contested(self, changes: Iterable[Change], owners: Mapping[Key, str]) -> Iterator[str]:
        for change in () if self.adopt else changes:
            if change.old is not None and is_another(owners.get(change.target), self.inventory.cluster):
                yield (
                    f"the inventory {owners[change.target]} set the {change.field} {change.key}, which this "
                    f"one would {change.operation}. Keep it in one of them. --adopt takes it over, as after "
                    "a rename."
                )

    def _shared_claims(
        self, node: Node, wanted: Values, changes: Iterable[Change], owners: Mapping[Key, str]
    ) -> Iterator[str]:
        inventory = self.inventory
        claims = {
            key: f"the inventory {owner}"
            for key, owner in owners.items()
            if is_another(owner, inventory.cluster)
        }
        claims.update([*other_claims(node), *other_inventories(node, inventory.record_key)])
        if claims:
            ours = {(field, key) for field in _FIELDS for key in wanted[field]}
            for field, key in sorted(ours | {change.target for change in changes}):
                if tool := claims.get((field, key)) or claims.get((field, key.partition(":")[0])):
                    yield f"{tool} also claims the {field} {key}, and may put its own value back."

    def _unsettled_pools(self, node: Node, changes: Iterable[Change]) -> Iterator[str]:
        """Reading the file rules out declared keys. This finds one that an earlier version of it set."""
        selected = self.inventory.selected_keys
        for change in changes if selected else ():
            if pool := selected.get(change.target):
                yield (
                    f"the pool {pool.name!r} selects on {change.key}, which nodeplan set here and would "
                    "now remove. Select on a key that something else sets."
                )

    def _excess_of_annotations(self, node: Node, changes: Iterable[Change], owned: Record) -> str:
        new = {change.key: change.value for change in changes if change.field is Field.ANNOTATION}
        after = node.with_values(Field.ANNOTATION, new).annotations
        return excess_of_annotations(after, self.inventory.record_key, format_record(owned))


def _invalid(node: Node, resolved: ResolvedNode | None, problems: Iterable[str]) -> NodeDiff:
    return NodeDiff(node.name, SyncState.INVALID, node, resolved, problems=tuple(problems))


def _of_unknown_owner(node: Node, changes: Iterable[Change], owners: Mapping[Key, str]) -> Iterator[str]:
    unknown = {key for key, owner in owners.items() if owner == UNKNOWN} - {
        change.target for change in changes
    }
    if left := [f"the {field} {key}" for field, key in sorted(unknown) if key in node.values(field)]:
        yield (
            f"the record does not say which inventory set {listed(left)}, so nothing of that is removed. "
            "If this one did, list it under 'absent'. If another did, apply that one with --adopt."
        )
