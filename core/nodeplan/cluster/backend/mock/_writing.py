"""The steps that the API server takes between a write request and storage."""

from base64 import b64encode
from copy import deepcopy
from typing import Any

import msgspec

from nodeplan.cluster.backend.errors import Conflict, Refused
from nodeplan.cluster.backend.mock import _managed_fields
from nodeplan.cluster.backend.mock._objects import (
    Key,
    Object,
    decoded,
    encoded,
    head_of,
    merge_patched,
)
from nodeplan.cluster.backend.mock._store import Store
from nodeplan.cluster.backend.mock._validation import metadata_violations, node_violations
from nodeplan.cluster.backend.protocol import Patch
from nodeplan.kube.kinds import dig, without_nulls
from nodeplan.kube.node import Node
from nodeplan.kube.resources import NAMESPACES, NODES


def settled_status(key: Key, content: Object) -> Object:
    """A patch to the status that an applied object ends with. Empty for a kind that nothing waits for."""
    observed = {"observedGeneration": dig(content, "metadata", "generation")}
    match key.group, key.kind:
        case "apiextensions.k8s.io", "CustomResourceDefinition":
            return _true("NamesAccepted", "Established") | {"acceptedNames": dig(content, "spec", "names")}
        case "apiregistration.k8s.io", "APIService":
            return _true("Available")
        case "apps", "Deployment":
            return observed | _replicas(content, "updatedReplicas") | _true("Available", "Progressing")
        case "apps", "StatefulSet":
            return observed | _replicas(content, "updatedReplicas", "currentReplicas")
        case ("apps", "ReplicaSet") | ("", "ReplicationController"):
            return observed | _replicas(content)
        case "apps", "DaemonSet":
            counts = ("desiredNumberScheduled", "currentNumberScheduled", "updatedNumberScheduled")
            pods = dig(content, "status", "desiredNumberScheduled") or 0
            return observed | dict.fromkeys((*counts, "numberReady", "numberAvailable"), pods)
        case "batch", "Job":
            return {"succeeded": 1} | _true("Complete")
        case "", "Pod":
            return {"phase": "Running"} | _true("Ready")
    return {}


def _replicas(content: Object, *more: str) -> Object:
    wanted = dig(content, "spec", "replicas")
    return dict.fromkeys(
        ("replicas", "readyReplicas", "availableReplicas", *more), 1 if wanted is None else wanted
    )


def _true(*conditions: str) -> Object:
    return {"conditions": [{"type": condition, "status": "True"} for condition in conditions]}


def json_patched(target: Object, operations: list[Any]) -> Object:
    result = deepcopy(target)
    for operation in operations:
        try:
            _perform(result, operation)
        except (LookupError, TypeError, ValueError) as error:
            raise Refused(f"the server rejected the JSON patch at {operation}") from error
    return result


def _perform(content: Object, operation: Object) -> None:
    *above, last = (step.replace("~1", "/").replace("~0", "~") for step in operation["path"].split("/")[1:])
    parent: Any = content
    for step in above:
        parent = parent[int(step) if isinstance(parent, list) else step]
    if isinstance(parent, list):
        last = len(parent) if last == "-" else int(last)
    match operation["op"]:
        case "add" if isinstance(parent, list):
            parent.insert(last, operation["value"])
        case "add" | "replace":
            parent[last] = operation["value"]
        case "remove":
            del parent[last]
        case "test" if parent[last] == operation["value"]:
            pass
        case _:
            raise ValueError(operation["op"])


def patch(store: Store, key: Key, changes: Patch, manager: str, *, dry_run: bool) -> bytes:
    old = decoded(store.get(key))
    patched = json_patched(old, changes) if isinstance(changes, list) else merge_patched(old, changes)
    # The status is a subresource, which a patch of the object itself does not reach.
    new = {field: value for field, value in patched.items() if field != "status"}
    new = _admitted(key, old, new | ({"status": old["status"]} if "status" in old else {}))
    if "generation" in old["metadata"] and new.get("spec") != old.get("spec"):
        new["metadata"]["generation"] = old["metadata"]["generation"] + 1
    return store.save(key, _managed_fields.updated(old, new, manager), dry_run=dry_run)


def create(store: Store, key: Key, manifest: Object, manager: str) -> bytes:
    store.require_namespace(key.namespace)
    if not key.name:
        raise Refused(f"{key} is invalid: metadata.name: Required value")
    if store.find(key):
        raise Conflict(f"{key} already exists", {"kind": "Status", "code": 409, "reason": "AlreadyExists"})
    new = _admitted(key, {}, _as_sent(key, manifest))
    return store.save(key, _managed_fields.updated({}, new, manager))


def apply(store: Store, key: Key, manifest: Object, manager: str, *, dry_run: bool, force: bool) -> bytes:
    store.require_namespace(key.namespace)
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
        violations.append("metadata.uid: field is immutable")
    if violations:
        raise Refused(f"{key} is invalid: {' '.join(violations)}")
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
