"""The shape of `cluster.yaml` and of a file that it includes, and its JSON Schema."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, SkipValidation

from nodeplan.inventory.entries.nodes import (
    Entry,
    Name,
    NodeEntry,
    PoolEntry,
    Prefix,
    ProfileEntry,
    SshEntry,
    ValuesEntry,
)
from nodeplan.inventory.formats.addons import AddonEntries
from nodeplan.inventory.model import DEFAULT_PREFIX, Prune
from nodeplan.kube import syntax


def _check_cluster_id(uid: str) -> str:
    if not re.fullmatch(r"[-\w.:]*", uid, re.ASCII) or uid == "null":
        raise ValueError(
            f"{uid[:60]!r} is not a UID. This prints it: "
            "kubectl get namespace kube-system -o jsonpath={.metadata.uid}"
        )
    return uid.lower() if re.fullmatch("[-0-9A-F]{36}", uid) else uid


def _check_any_key(key: str) -> str:
    return syntax.parse_taint(key).identity if ":" in key else syntax.check_annotation_key(key)


class IncludedFile(Entry):
    # Each item is checked by itself, so that one bad item hides no fault in the others.
    profiles: dict[str, SkipValidation[ProfileEntry | None]] = {}
    nodes: list[SkipValidation[NodeEntry]] = []
    pools: list[SkipValidation[PoolEntry]] = []
    defaults: SkipValidation[ValuesEntry | None] = None
    """For every node that is listed or in a pool, below all profiles."""


class ClusterFile(IncludedFile, AddonEntries):
    """A nodeplan inventory."""

    as_typed = frozenset({"cluster", "cluster_id", "label_prefix"})

    cluster: Name
    """The cluster's name: shown in the header, and typed to confirm a disruptive apply."""
    context: str = ""
    """The kubeconfig context. The inventory is then applied to no other."""
    cluster_id: Annotated[str, AfterValidator(_check_cluster_id)] = ""
    """The UID of the kube-system namespace. The inventory is then applied to no other cluster."""
    label_prefix: Prefix = DEFAULT_PREFIX
    """Put before label keys that have no '/'. "" turns off prefixing and pruning by prefix."""
    prune: Prune = Prune.PREFIX
    """prefix: remove every undeclared label under the prefix. owned: only what nodeplan set."""
    strict_ignore: list[Annotated[Name, AfterValidator(_check_any_key)]] = []
    """Keys that `plan --strict` does not count as drift. They get no prefix. A taint is key or key:Effect."""
    ssh: SshEntry | None = None
    include: list[Name] = []
    """Files or patterns that hold more profiles, nodes and pools, or the defaults."""
    manifests: list[Name] = []
    """Files, folders or kustomizations, applied after the nodes."""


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
