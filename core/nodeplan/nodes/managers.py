"""Who set each key of a node, from its managedFields."""

from collections.abc import Mapping
from typing import Any

from nodeplan.kube.node import Field


def managers_of(node: Mapping[str, Any], field: Field, key: str) -> list[str]:
    """`node` is the whole object. Taints are one atomic list, so theirs is whoever last wrote any."""
    path = ["spec", "taints"] if field is Field.TAINT else ["metadata", field.plural, key]
    managers = []
    for entry in node["metadata"].get("managedFields") or ():
        fields = entry.get("fieldsV1")
        for step in path:
            fields = fields.get(f"f:{step}") if isinstance(fields, dict) else None
        if fields is not None:
            managers.append(str(entry.get("manager", "unknown")))
    return list(dict.fromkeys(managers))
