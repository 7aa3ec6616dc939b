"""A manifest as it is sent to the server."""

import base64
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from nodeplan.addons.manifests.ordering import OrderedObject
from nodeplan.addons.manifests.references import API_SERVICE
from nodeplan.addons.manifests.tiers import WEBHOOK_CONFIGURATIONS
from nodeplan.kube.kinds import CRD, GroupKind, dig, dig_list
from nodeplan.kube.resources import Resource

_Object = dict[str, Any]
_SET_BY_SERVER = (
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
)
_CLUSTER_ROLE = GroupKind("rbac.authorization.k8s.io", "ClusterRole")
_NO_CA = ("", "Cg==", "XG4=")
"""What is written where an injector will put the CA bundle: nothing, or a newline in two spellings."""


def request_body(entry: OrderedObject) -> _Object:
    """The object in its namespace, without what an export left in it or a controller fills in."""
    body = with_encoded_data(without_bookkeeping(entry.manifest.content))
    body["metadata"].pop("namespace", None)
    if entry.key.namespace:
        body["metadata"]["namespace"] = entry.key.namespace
    kind = entry.key.group_kind
    if kind == _CLUSTER_ROLE and body.get("aggregationRule"):
        body.pop("rules", None)
    if kind in WEBHOOK_CONFIGURATIONS and dig_list(body, "webhooks"):
        body["webhooks"] = [_without_ca(each, ["clientConfig"]) for each in body["webhooks"]]
    elif kind in (CRD, API_SERVICE):
        path = ["spec", "conversion", "webhook", "clientConfig"] if kind == CRD else ["spec"]
        body = _without_ca(body, path)
    return body


def placed(entry: OrderedObject, resource: Resource, default_namespace: str) -> OrderedObject:
    """The scope of a kind that was not served when the objects were ordered is known only now."""
    namespace = entry.key.namespace or default_namespace if resource.namespaced else ""
    return (
        entry
        if namespace == entry.key.namespace
        else replace(entry, key=entry.key._replace(namespace=namespace))
    )


def without_bookkeeping(content: Mapping[str, Any]) -> _Object:
    metadata = {key: value for key, value in content["metadata"].items() if key not in _SET_BY_SERVER}
    return {**content, "metadata": metadata}


def with_encoded_data(content: _Object) -> _Object:
    """Sent as stringData, a Secret's key would have no owner in `data`: it could neither conflict nor go."""
    texts = content.get("stringData")
    if (content.get("apiVersion"), content.get("kind")) != ("v1", "Secret") or not isinstance(texts, dict):
        return content
    encoded = {key: base64.b64encode((text or "").encode()).decode() for key, text in texts.items()}
    rest = {key: value for key, value in content.items() if key != "stringData"}
    return rest | {"data": (content.get("data") or {}) | encoded}


def _without_ca(holder: Any, path: list[str]) -> Any:
    """Without a placeholder for the CA bundle: applying it again would break every call to the webhook."""
    if not isinstance(dig(holder, *path), dict):
        return holder
    if path:
        return holder | {path[0]: _without_ca(holder[path[0]], path[1:])}
    if holder.get("caBundle") in _NO_CA:
        return {key: value for key, value in holder.items() if key != "caBundle"}
    return holder
