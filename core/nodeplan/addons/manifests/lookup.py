"""Reading the live objects that manifests name, with few requests."""

from collections.abc import Sequence
from typing import Any

from nodeplan.addons.manifests.manifest import ObjectKey
from nodeplan.cluster.backend.errors import BackendError, NotFound
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.backend.replies import decode
from nodeplan.cluster.listing import Page
from nodeplan.kube.kinds import CRD, GroupKind, dig_text
from nodeplan.kube.resources import Resource

_FEWEST_LISTED = 10
_LISTED_PER_WANTED = 5
# A list would fetch Secrets that are none of our business, and CRDs that run to megabytes.
_NEVER_LISTED = frozenset({GroupKind("", "Secret"), CRD})


async def read_object(backend: Backend, resource: Resource, key: ObjectKey) -> dict[str, Any] | None:
    try:
        return decode(await backend.get(resource, key.name, key.namespace), dict[str, Any])
    except NotFound:
        return None


async def read_at_once(
    backend: Backend, resource: Resource, keys: Sequence[ObjectKey]
) -> dict[ObjectKey, dict[str, Any] | None]:
    """What one bounded list tells of these objects; None for one that is absent.

    Objects that it tells nothing of are left out, for `read_object` to read and to fail on.
    """
    if len(keys) < _FEWEST_LISTED or (group_kind := keys[0].group_kind) in _NEVER_LISTED:
        return {}
    namespace, *more = {key.namespace for key in keys}
    selector = f"metadata.namespace={namespace}" if namespace and not more else ""
    try:
        reply = await backend.list_page(
            resource, limit=len(keys) * _LISTED_PER_WANTED, field_selector=selector
        )
        page = decode(reply, Page[dict[str, Any]])
    except BackendError:
        return {}
    left_out_of_items = {"apiVersion": resource.api_version, "kind": resource.kind}
    found = {
        ObjectKey(group_kind, dig_text(item, "metadata", "namespace"), dig_text(item, "metadata", "name")): (
            left_out_of_items | item
        )
        for item in page.items
    }
    return {key: found.get(key) for key in keys if key in found or not page.metadata.page_token}
