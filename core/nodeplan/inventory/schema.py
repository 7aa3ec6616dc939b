"""The JSON Schema of `cluster.yaml`."""

from typing import Any

from nodeplan.inventory.entries import ClusterFile


def inventory_schema() -> dict[str, Any]:
    schema = ClusterFile.model_json_schema()
    for model in (schema, *schema["$defs"].values()):
        for name, field in model.get("properties", {}).items():
            field.pop("title", None)
            # A section with nothing after its colon is the same as one left out.
            if name not in model.get("required", ()) and field.get("type") in ("object", "array"):
                field["type"] = [field["type"], "null"]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": "nodeplan inventory",
    }
