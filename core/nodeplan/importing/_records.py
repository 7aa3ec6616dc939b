"""The ownership records that earlier inventories left on the nodes."""

from nodeplan.inventory.model import is_record_key
from nodeplan.kube.node import Field, Node
from nodeplan.nodes.ownership import Keys, UnreadableRecord, parse_record


def is_bookkeeping(field: Field, key: str) -> bool:
    """Whether it is one of nodeplan's own annotations, under any prefix."""
    return field is Field.ANNOTATION and key.rpartition("/")[2].startswith("nodeplan-")


def records_of(node: Node) -> dict[str, Keys | None]:
    """By label prefix; None for one that cannot be read."""
    records: dict[str, Keys | None] = {}
    for key, text in node.annotations.items():
        if is_record_key(key):
            try:
                owned = parse_record(text)
            except UnreadableRecord:
                owned = None
            # What a record claims and the import does not declare would be removed.
            is_sound = not any(is_bookkeeping(*claimed) for claimed in owned or ())
            records[key.rpartition("/")[0]] = owned if is_sound else None
    return records
