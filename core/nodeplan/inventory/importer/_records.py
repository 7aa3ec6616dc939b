"""The ownership records that earlier inventories left on the nodes."""

from nodeplan.inventory.diff.ownership import NO_NAMES, Keys, Record, UnreadableRecord, parse_record
from nodeplan.inventory.model import is_record_key
from nodeplan.kube.node import Field, Node


def is_bookkeeping(field: Field, key: str) -> bool:
    """Whether it is one of nodeplan's own annotations, under any prefix."""
    return field is Field.ANNOTATION and key.rpartition("/")[2].startswith("nodeplan-")


def records_of(node: Node) -> dict[str, Record | None]:
    """A node's ownership records by label prefix; None for one that cannot be read."""
    records: dict[str, Record | None] = {}
    for key, text in node.annotations.items():
        if is_record_key(key):
            try:
                owned = parse_record(text)
            except UnreadableRecord:
                owned = None
            # What a record claims and the import does not declare would be removed.
            is_sound = not any(is_bookkeeping(claim.field, claim.key) for claim in owned or ())
            records[key.rpartition("/")[0]] = owned if is_sound else None
    return records


def carried_on(record: Record | None, inventory: str) -> Keys:
    """The keys of a record that are, or may be, this inventory's."""
    return frozenset((field, key) for field, key, owner in record or () if owner in (inventory, *NO_NAMES))
