"""The steps that the API server takes between a write request and storage."""

from base64 import b64encode
from collections.abc import Mapping
from typing import Any

import msgspec

from nodeplan.backend.errors import Conflict, Refused
from nodeplan.backend.mock import _managed_fields
from nodeplan.backend.mock._controllers import settled_status
from nodeplan.backend.mock._objects import (
    Key,
    Object,
    decoded,
    encoded,
    head_of,
    merge_patched,
    without_nulls,
)
from nodeplan.backend.mock._store import Store
from nodeplan.backend.mock._validation import Violation, metadata_violations, node_violations
from nodeplan.kube.kinds import dig
from nodeplan.kube.node import Node
from nodeplan.kube.resources import NAMESPACES, NODES


def patch(store: Store, key: Key, changes: Mapping[str, Any], manager: str, *, dry_run: bool) -> bytes:
    old = decoded(store.get(key))
    # The status is a subresource, which a patch of the object itself does not reach.
    new = merge_patched(old, {field: value for field, value in changes.items() if field != "status"})
    new = _admitted(key, old, new)
    return store.save(key, _managed_fields.updated(old, new, manager), dry_run=dry_run)


def apply(store: Store, key: Key, manifest: Object, manager: str, *, dry_run: bool, force: bool) -> bytes:
    if key.namespace:
        store.get(Key.at(NAMESPACES, key.namespace))
    old = decoded(store.find(key) or b"{}")
    wanted = _admitted(key, {}, _as_sent(key, manifest))
    if version := dig(manifest, "metadata", "resourceVersion"):
        wanted["metadata"]["resourceVersion"] = version if old else None
    new = _admitted(key, old, _managed_fields.applied(old, wanted, manager, force=force))
    if key == Key.at(NAMESPACES, key.name):
        labels = {"kubernetes.io/metadata.name": key.name}
        new = merge_patched(new, {"metadata": {"labels": labels}, "status": {"phase": "Active"}})
    elif new.get("spec") != old.get("spec"):
        new["metadata"]["generation"] = (dig(old, "metadata", "generation") or 0) + 1
    reply = store.save(key, new, dry_run=dry_run)
    if not dry_run and new != old and (status := settled_status(key, new)):
        store.save(key, merge_patched(decoded(reply), {"status": status}))
    return reply


def _as_sent(key: Key, manifest: Object) -> Object:
    """Without what an apply cannot set, and with a Secret's `stringData` in its `data`."""
    sent: Object = merge_patched(
        without_nulls(manifest), {"metadata": {"namespace": key.namespace or None}, "status": None}
    )
    if key[:2] == ("", "Secret") and isinstance(texts := sent.pop("stringData", None), dict):
        if not all(isinstance(text, str) for text in texts.values()):
            raise Refused(f"{key} is invalid: stringData holds a value that is not text")
        data = {name: b64encode(text.encode()).decode() for name, text in texts.items()}
        sent = merge_patched(sent, {"data": data})
    return sent


def put(store: Store, content: Mapping[str, Any], manager: str) -> None:
    new = decoded(encoded(content))
    key = head_of(encoded(new)).key
    old = decoded(store.find(key) or b"{}")
    if old and new["metadata"].get("uid") not in (None, old["metadata"]["uid"]):
        store.remove(key)
        old = {}
    if old:
        kept = ("uid", "creationTimestamp", "managedFields")
        inherited = {field: old["metadata"][field] for field in kept if field in old["metadata"]}
        new["metadata"] = (
            inherited | new["metadata"] | {"resourceVersion": old["metadata"]["resourceVersion"]}
        )
    store.save(key, _managed_fields.updated(old, new, manager))


def _admitted(key: Key, old: Object, new: Object) -> Object:
    """The object as the server would store it, or the server's refusal."""
    try:
        head = head_of(encoded(new))
        node = msgspec.convert(new, Node) if key == Key.at(NODES, key.name) else None
    except msgspec.ValidationError as error:
        raise Refused(f"{key} is invalid: {error}") from error
    if head.key != key:
        raise Refused(
            f"the name of the object ({head.key.name}) does not match the name on the URL ({key.name})"
        )
    if old and head.metadata.resource_version not in ("", old["metadata"]["resourceVersion"]):
        raise Conflict(
            f"Operation cannot be fulfilled on {key}: the object has been modified; "
            "please apply your changes to the latest version and try again"
        )
    violations = [*metadata_violations(head), *(node_violations(node) if node else ())]
    if old and head.metadata.uid not in ("", old["metadata"]["uid"]):
        violations.append(Violation(("metadata", "uid"), "field is immutable"))
    if violations:
        raise Refused(f"{key} is invalid: {' '.join(map(str, violations))}")
    return _tidied(old, new, node)


def _tidied(old: Object, new: Object, node: Node | None) -> Object:
    """Without the empty parts that a write brought, since the server stores none."""
    emptied = [field for field in ("labels", "annotations") if _emptied(old, new, "metadata", field)]
    fixed = {field: dig(old, "metadata", field) for field in ("uid", "resourceVersion")}
    tidy: Object = {"metadata": dict.fromkeys(emptied) | fixed}
    if node and dig(new, "spec", "taints") != dig(old, "spec", "taints"):
        tidy["spec"] = {"taints": list(msgspec.to_builtins(node.taints)) or None}
    if node and _emptied(old, new, "spec", "unschedulable"):
        tidy.setdefault("spec", {})["unschedulable"] = None
    result: Object = merge_patched(new, tidy)
    return result


def _emptied(old: Object, new: Object, *path: str) -> bool:
    return not dig(new, *path) and dig(new, *path) != dig(old, *path)
