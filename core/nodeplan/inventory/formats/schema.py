"""The JSON Schema of `cluster.yaml`."""

from collections.abc import Iterator
from typing import Any

from nodeplan.inventory.formats.cluster_file import ClusterFile

_BOOLEAN_WORDS = ("true", "false", "yes", "no", "on", "off")


def inventory_schema() -> dict[str, Any]:
    schema = ClusterFile.model_json_schema()
    for part in list(_parts(schema)):
        _widen_scalar(part)
        for name, field in part.get("properties", {}).items():
            field.pop("title", None)
            if name not in part.get("required", ()):
                _allow_null(field)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": "nodeplan inventory",
    }


def _parts(part: Any) -> Iterator[dict[str, Any]]:
    """The innermost first."""
    for child in part.values() if isinstance(part, dict) else part if isinstance(part, list) else ():
        yield from _parts(child)
    if isinstance(part, dict):
        yield part


def _widen_scalar(part: dict[str, Any]) -> None:
    """The reader takes every scalar as typed, where an editor sees `10` as a number and `"22"` as text."""
    if "enum" in part or "pattern" in part:
        return
    if part.get("type") == "string":
        part["type"] = ["string", "number", "boolean"]
    elif part.get("type") == "integer":
        part.update(type=["integer", "string"], pattern="^[0-9]+$")
    elif part.get("type") == "boolean":
        part.update(type=["boolean", "string"], pattern=f"^({'|'.join(_BOOLEAN_WORDS)})$")


def _allow_null(field: dict[str, Any]) -> None:
    """A field with nothing after its colon is the same as one left out."""
    if "$ref" in field:
        field["anyOf"] = [{"$ref": field.pop("$ref")}, {"type": "null"}]
    elif "type" in field:
        types = field["type"] if isinstance(field["type"], list) else [field["type"]]
        field["type"] = list(dict.fromkeys([*types, "null"]))
