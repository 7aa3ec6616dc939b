"""How the API spells paths, queries and bodies."""

import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from nodeplan.cluster.backend.errors import Refused
from nodeplan.cluster.backend.live._request import Request
from nodeplan.cluster.backend.protocol import FIELD_MANAGER
from nodeplan.kube.resources import NODE_METRICS, Resource

_ESCAPED_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff-\uffff]")


def list_request(resource: Resource, labels: str, fields: str, query: Mapping[str, str]) -> Request:
    query = {**query, "labelSelector": labels, "fieldSelector": fields}
    return Request(
        "GET",
        collection_path(resource),
        action_on("list", resource),
        {name: value for name, value in query.items() if value},
        # metrics-server is often down, and nothing is worth holding up for it.
        fail_fast=resource.group == NODE_METRICS.group,
    )


def collection_path(resource: Resource) -> str:
    return f"{version_path(resource.api_version)}/{segment(resource.plural)}"


def version_path(api_version: str) -> str:
    group, slash, version = api_version.rpartition("/")
    return f"/apis/{segment(group)}/{segment(version)}" if slash else f"/api/{segment(version)}"


def segment(name: str) -> str:
    """Kubernetes allows none of these as a name, and in a URL they would address something else."""
    if name in ("", ".", "..") or "/" in name or "%" in name:
        raise Refused(f"{name!r} cannot be the name of anything in Kubernetes.")
    return quote(name, safe="", errors="replace")


def as_yaml(manifest: Mapping[str, Any]) -> bytes:
    """JSON that is YAML too. The client's own is not: it writes an emoji as a pair of escapes."""
    text = json.dumps(manifest, ensure_ascii=False)
    return _ESCAPED_IN_YAML.sub(lambda found: f"\\u{ord(found.group()):04x}", text).encode()


def action_on(verb: str, resource: Resource) -> str:
    return f"{verb} {resource.plural}.{resource.group}".removesuffix(".")


def write_query(dry_run: bool) -> dict[str, str]:
    return {"fieldManager": FIELD_MANAGER} | ({"dryRun": "All"} if dry_run else {})
