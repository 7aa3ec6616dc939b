"""The write that a plan holds for one node, and what is left of it once the node has moved on."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nodeplan.errors import NodeplanError
from nodeplan.inventory.diff.change import Change, new_values
from nodeplan.inventory.diff.ownership import (
    Key,
    Keys,
    Record,
    UnreadableRecord,
    format_record,
    is_another,
    other_inventories,
    owners_in,
    parse_record,
    record_of,
)
from nodeplan.kube.node import Field, Node, Taint
from nodeplan.steps import Operation


class ChangedSincePlan(NodeplanError):
    def __init__(self, how: str) -> None:
        super().__init__(f"changed since the plan: {how}. Plan again.")
        self.how = how

    @classmethod
    def of_lost_node(cls, now: Node | None) -> "ChangedSincePlan":
        return cls("it was replaced by another node of the same name" if now else "the node was deleted")


class PlanBasis(Struct, frozen=True, omit_defaults=True, cache_hash=True):
    """What the choice of a node's changes rested on, besides the keys that they change."""

    pool_keys: Keys = frozenset()
    """Those that pools select on."""
    declared_keys: Keys = frozenset()
    pruned_prefix: str | None = None


class NodeStep(Struct, frozen=True, omit_defaults=True, gc=False):
    before: Node
    changes: tuple[Change, ...] = ()
    """Empty if only the record is written, to drop keys that are gone already."""
    record_key: str = ""
    owned: Record = frozenset()
    """The whole record, with the keys of other inventories."""
    owned_after: Record = frozenset()
    former_taints: tuple[Taint, ...] = ()
    """For an undo: a taint that comes back takes its place and its `timeAdded` from these."""
    relies_on: PlanBasis = PlanBasis()

    @property
    def name(self) -> str:
        return self.before.name

    @property
    def writes(self) -> bool:
        return bool(self.changes) or self.owned != self.owned_after

    def after(self) -> Node:
        node = self.before
        for field, values in new_values(self.changes).items():
            node = node.with_values(field, values)
            if field is Field.TAINT and self.former_taints:
                node = _restored(node, values.keys(), self.former_taints)
        return node

    def as_stored(self) -> Node:
        """The node after the step, with its ownership record."""
        record = {self.record_key: format_record(self.owned_after)} if self.record_key else {}
        return self.after().with_values(Field.ANNOTATION, record)

    def without(self, keys: Collection[Key]) -> "NodeStep":
        """The step without these keys, which keep their values and their owner."""
        changes = tuple(change for change in self.changes if change.target not in keys)
        kept = {key: owners_in(self.owned).get(key) for key in keys}
        owned_after = record_of({**owners_in(self.owned_after), **kept})
        declared = self.relies_on.declared_keys.difference(keys)
        relies_on = PlanBasis(self.relies_on.pool_keys, declared)
        return replace(self, changes=changes, owned_after=owned_after, relies_on=relies_on) if keys else self

    def merge_patch(self) -> dict[str, Any]:
        """The changes and the record in one write, valid only for the node and the version that were seen."""
        values = new_values(self.changes)
        if self.record_key and self.owned != self.owned_after:
            values.setdefault(Field.ANNOTATION, {})[self.record_key] = format_record(self.owned_after)
        seen = self.before.metadata
        patch: dict[str, Any] = {"metadata": {"uid": seen.uid, "resourceVersion": seen.resource_version}}
        for field, new in values.items():
            if field is Field.TAINT:
                # A merge patch replaces a list whole, so other writers' taints are sent back as they were.
                patch["spec"] = {"taints": msgspec.to_builtins(list(self.after().taints))}
            else:
                patch["metadata"][field.plural] = new
        return patch

    def left_on(self, node: Node | None) -> "NodeStep":
        """What is still to do on the node as it is now. Raises ChangedSincePlan where that is not clear."""
        if node is None or node.uid != self.before.uid:
            raise ChangedSincePlan.of_lost_node(node)
        try:
            owned = parse_record(node.annotations.get(self.record_key))
        except UnreadableRecord as error:
            raise ChangedSincePlan(f"its annotation {self.record_key} {error}") from error
        for key in sorted(self.relies_on.pool_keys):
            if _value(node, key) != _value(self.before, key):
                raise ChangedSincePlan(f"a pool selects on {_moved(key, self.before, node)}")
        changes = tuple(change for change in self.changes if self._is_left(change, node, owned))
        owned_after = owned if self.changes and not changes else self._record_after(owned, changes)
        return replace(self, before=node, changes=changes, owned=owned, owned_after=owned_after)

    def further_needs(self, node: Node) -> Iterator[str]:
        """What else the inventory would now want changed on the node."""
        changed = {change.target for change in self.changes}
        keys = set(self.relies_on.declared_keys)
        if prefix := self.relies_on.pruned_prefix:
            recorded = {key for key, _ in other_inventories(node, record_key="")}
            keys |= {(Field.LABEL, key) for key in node.labels if key.startswith(prefix)} - recorded
        for key in sorted(keys - changed):
            if (found := _value(node, key)) != (wanted := _value(self.before, key)):
                change = Change.between(node.name, *key, found, wanted, "")
                yield f"[{change.operation.sign}] {change.description}"

    def for_saving(self) -> "NodeStep":
        """Without the rest of the node, which a saved plan neither needs nor should spread."""
        seen = self.before.metadata
        before = Node(type(seen)(name=seen.name, uid=seen.uid))
        return replace(self, before=before, relies_on=PlanBasis())

    def _record_after(self, now: Record, changes: Sequence[Change]) -> Record:
        """A key that someone else has set or recorded meanwhile is theirs."""
        wanted = owners_in(self.owned_after)
        keys = [*owners_in(self.owned & now), *(change.target for change in changes)]
        return record_of({**owners_in(now), **{key: wanted.get(key) for key in keys}})

    def _is_left(self, change: Change, node: Node, owned: Record) -> bool:
        found = change.found_on(node)
        if found not in (change.old, change.value):
            raise ChangedSincePlan(
                f"the {change.field} {change.key} is now {shown(found)}, "
                f"where the plan expects {shown(change.old)}"
            )
        owner, was, wanted = (
            owners_in(each).get(change.target) for each in (owned, self.owned, self.owned_after)
        )
        is_left = owner != wanted if change.operation is Operation.ADOPT else found == change.old
        if is_left and is_another(owner, change.inventory) and owner not in (was, wanted):
            raise ChangedSincePlan(f"the {change.field} {change.key} now belongs to the inventory {owner}")
        return is_left


def shown(value: str | None) -> str:
    return "absent" if value is None else repr(value)


def _value(node: Node, key: Key) -> str | None:
    return node.values(key[0]).get(key[1])


def _moved(key: Key, before: Node, now: Node) -> str:
    return f"the {key[0]} {key[1]}, which was {shown(_value(before, key))} and is {shown(_value(now, key))}"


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
