"""Who last wrote a part of a node, and when, from its managedFields."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from nodeplan.kube.node import Field


class Writer(NamedTuple):
    manager: str
    time: str
    """Of that manager's latest write to the node, which may have been to another key. Empty if not known."""

    def __str__(self) -> str:
        return f"{self.manager} at {self.time}" if self.time else self.manager


def writers_at(node: Mapping[str, Any], path: Sequence[str]) -> list[Writer]:
    """`node` is the whole object. The latest comes first."""
    writers = []
    for entry in node["metadata"].get("managedFields") or ():
        fields = entry.get("fieldsV1")
        for step in path:
            fields = fields.get(f"f:{step}") if isinstance(fields, dict) else None
        if fields is not None:
            writers.append(Writer(str(entry.get("manager", "unknown")), str(entry.get("time") or "")))
    return sorted(writers, key=lambda writer: writer.time, reverse=True)


def writers_of(node: Mapping[str, Any], field: Field, key: str) -> list[Writer]:
    """Taints are one atomic list, so theirs is whoever last wrote any."""
    return writers_at(node, ["spec", "taints"] if field is Field.TAINT else ["metadata", field.plural, key])


def managers_of(node: Mapping[str, Any], field: Field, key: str) -> list[str]:
    return list(dict.fromkeys(writer.manager for writer in writers_of(node, field, key)))
