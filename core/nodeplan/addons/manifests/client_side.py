"""Taking over an object that client-side `kubectl apply` made, as `kubectl apply --server-side` does.

Until its fields are handed to our field manager, one that leaves the file would stay in the cluster for ever.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from nodeplan.addons.manifests.prediction import is_ours, merged, same, union
from nodeplan.addons.manifests.refusals import FieldConflict, field_conflicts
from nodeplan.addons.manifests.request import with_encoded_data
from nodeplan.cluster.backend.errors import Conflict, Refused
from nodeplan.cluster.backend.protocol import FIELD_MANAGER, Backend
from nodeplan.kube.kinds import dig, dig_list, dig_text
from nodeplan.kube.resources import Resource

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_Object = dict[str, Any]


def client_side_managers(live: Mapping[str, Any]) -> set[str]:
    """kubectl's field managers, found by its annotation, since they have had several names."""
    return {dig_text(entry, "manager") for entry in _client_side_entries(live)}


def as_ours(live: _Object, *, declared_only: bool = False) -> _Object:
    """The object once it is handed over.

    kubectl also owns the server's defaults, which go and come back. `declared_only` leaves them out, for a
    comparison without the server.
    """
    if not (handed := _client_side_entries(live)):
        return live
    entries = dig_list(live, "metadata", "managedFields")
    own = next(filter(is_ours, entries), None)
    fields = union(entry["fieldsV1"] for entry in handed)
    others = [entry for entry in entries if entry is not own and entry not in handed]
    if declared_only:
        fields = _declared(fields, _last_applied(live))
    ours = (own or handed[0]) | {"manager": FIELD_MANAGER, "operation": "Apply"}
    ours["fieldsV1"] = union([dig(own, "fieldsV1") or {}, fields])
    return live | {"metadata": live["metadata"] | {"managedFields": [ours, *others]}}


async def other_conflicts(
    backend: Backend, resource: Resource, live: _Object, body: _Object
) -> list[FieldConflict]:
    """The conflicts that remain once the object is handed over."""
    try:
        await backend.apply(resource, body, dry_run=True)
    except Conflict as error:
        managers = client_side_managers(live)
        return [conflict for conflict in field_conflicts(error) if conflict.manager not in managers]
    except Refused:
        pass  # The server looks for conflicts first, and may be refusing a field that is about to go.
    return []


async def dry_run_as_ours(backend: Backend, resource: Resource, live: _Object, body: _Object) -> bytes:
    """Two writes cannot be tried in one dry run, so the merge is done here, and the server adds the rest."""
    ours = as_ours(live)
    new = merged(ours, body)
    patch = _operations("/metadata", ours["metadata"], new["metadata"])
    patch += _operations("", live, new | {"metadata": live["metadata"]})
    name, namespace = _address(live)
    return await backend.patch(resource, name, patch, namespace, dry_run=True)


async def hand_over(backend: Backend, resource: Resource, live: _Object) -> None:
    """Changes only `managedFields`. Raises Conflict if the object has changed since it was read."""
    metadata = as_ours(live)["metadata"]
    patch = {"metadata": {key: metadata[key] for key in ("managedFields", "resourceVersion")}}
    name, namespace = _address(live)
    await backend.patch(resource, name, patch, namespace)


def _address(live: _Object) -> tuple[str, str]:
    return dig_text(live, "metadata", "name"), dig_text(live, "metadata", "namespace")


def _operations(path: str, old: _Object, new: _Object) -> list[_Object]:
    """A JSON patch that replaces whole each key that differs."""
    paths = {key: f"{path}/{key.replace('~', '~0').replace('/', '~1')}" for key in old | new}
    changed = [key for key in new if key not in old or not same(old[key], new[key])]
    return [
        *({"op": "remove", "path": paths[key]} for key in old if key not in new),
        *({"op": "add", "path": paths[key], "value": new[key]} for key in changed),
    ]


def _client_side_entries(live: Mapping[str, Any]) -> list[_Object]:
    if dig(live, "metadata", "annotations", LAST_APPLIED) is None:
        return []
    entries = dig_list(live, "metadata", "managedFields")
    updates = [each for each in entries if dig(each, "operation") == "Update" and not each.get("subresource")]
    path = ("fieldsV1", "f:metadata", "f:annotations", f"f:{LAST_APPLIED}")
    managers = {each.get("manager") for each in updates if dig(each, *path) is not None}
    found = [each for each in updates if each.get("manager") in managers and each.get("fieldsV1")]
    # An entry names the fields of one API version, so only entries of the same version can be joined.
    first: _Object = next(iter([*filter(is_ours, entries), *found]), {})
    return [each for each in found if each.get("apiVersion") == first.get("apiVersion")]


def _last_applied(live: _Object) -> Any:
    try:
        content = json.loads(live["metadata"]["annotations"][LAST_APPLIED])
        return with_encoded_data(content)
    except (ValueError, AttributeError, TypeError):
        # Someone has overwritten the annotation. All that kubectl owns then counts as declared.
        return live


def _declared(fields: _Object, value: Any) -> _Object:
    """The part of `fieldsV1` that a value has."""
    kept = {}
    for step, branch in fields.items():
        if step == ".":
            kept[step] = branch
        elif step.startswith("f:"):
            if dig(value, step[2:]) is not None:
                inner = _declared(branch, value[step[2:]])
                # An empty branch would claim the whole value.
                kept |= {step: inner} if inner or not branch else {}
        elif (item := _item(step, value if isinstance(value, list) else ())) is not None:
            kept[step] = _declared(branch, item)
    return kept


def _item(step: str, items: Iterable[Any]) -> Any:
    """The item of a list that `k:{…}` or `v:…` names. A key that it lacks has its default."""
    key = json.loads(step[2:])
    if step.startswith("v:"):
        return key if key in items else None
    defaults = {"protocol": "TCP"}
    return next(
        (item for item in items if isinstance(item, dict) and key.items() <= (key | defaults | item).items()),
        None,
    )
