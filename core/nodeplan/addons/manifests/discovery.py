"""Finding the kinds and the live objects that manifests name."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from nodeplan.addons.manifests.manifest import Manifest, ObjectKey
from nodeplan.addons.manifests.tiers import OFFLINE_KINDS, KindFacts, Kinds, holds_pod_spec, kinds_defined_in
from nodeplan.cluster.backend.errors import BackendError, NotFound
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.backend.replies import Page, decode
from nodeplan.kube.kinds import CRD, GroupKind, dig, dig_list, dig_text
from nodeplan.kube.resources import Resource
from nodeplan.tasks import concurrently

_CONCURRENCY = 16


class _Components(msgspec.Struct):
    schemas: dict[str, Any] = {}


class _OpenApi(msgspec.Struct):
    components: _Components


class Discovery:
    """Remembers every answer, failures included."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._served: dict[str, Sequence[Resource] | BackendError] = {}
        self._schemas: dict[str, dict[str, Any]] = {}
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def find(self, api_version: str, kind: str) -> Resource | None:
        """None if the kind is not served. Raises BackendError."""
        async with self._locks[api_version]:
            if api_version not in self._served:
                try:
                    self._served[api_version] = await self._backend.discover(api_version)
                except BackendError as error:
                    self._served[api_version] = error
            served = self._served[api_version]
        if isinstance(served, BackendError):
            raise served
        return next((resource for resource in served if resource.kind == kind), None)

    async def find_afresh(self, api_version: str, kind: str) -> Resource | None:
        """As `find`, but asks again unless the kind is known to be served."""
        served = self._served.get(api_version, ())
        if isinstance(served, BackendError) or all(resource.kind != kind for resource in served):
            self._served.pop(api_version, None)
        return await self.find(api_version, kind)

    async def kinds(self, manifests: Iterable[Manifest]) -> Kinds:
        """For `order_manifests`. A kind whose look-up fails is left out, which puts it in tier 50."""
        manifests = list(manifests)
        defined = kinds_defined_in(manifests)
        wanted = sorted(
            {(each.api_version, each.kind) for each in manifests if each.group_kind not in defined}
        )
        found = await concurrently(lambda pair: self._facts(*pair), wanted, _CONCURRENCY)
        return {GroupKind.of(*pair): facts for pair, facts in zip(wanted, found, strict=True) if facts}

    async def _facts(self, api_version: str, kind: str) -> KindFacts | None:
        try:
            resource = await self.find(api_version, kind)
        except BackendError:
            return None
        if resource is None:
            return None
        # Schemas are large, so only those of namespaced custom kinds are fetched.
        if built_in := OFFLINE_KINDS.get(GroupKind.of(api_version, kind)):
            return KindFacts(resource.namespaced, built_in.holds_pod_spec)
        return KindFacts(resource.namespaced, resource.namespaced and await self._holds_pod_spec(resource))

    async def _holds_pod_spec(self, resource: Resource) -> bool:
        async with self._locks[resource.api_version]:
            if resource.api_version not in self._schemas:
                try:
                    reply = await self._backend.openapi(resource.api_version)
                    self._schemas[resource.api_version] = decode(reply, _OpenApi).components.schemas
                except BackendError:
                    self._schemas[resource.api_version] = {}
        schemas = self._schemas[resource.api_version]
        return any(
            dig(described, "kind") == resource.kind and holds_pod_spec(schema, schemas)
            for schema in schemas.values()
            for described in dig_list(schema, "x-kubernetes-group-version-kind")
        )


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
