"""Reading the objects that mention a key, a page at a time, and naming the kinds that cannot be read."""

from typing import Any, NamedTuple

import msgspec

from nodeplan.cluster.backend.errors import BackendError, ConfigError, Unauthorized
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.backend.replies import decode
from nodeplan.cluster.listing import list_pages, restarting
from nodeplan.kube.kinds import BUILT_IN_KINDS, CRD, GroupKind, custom_resources, dig, dig_list
from nodeplan.kube.resources import NODE_METRICS, Resource


class Listing(NamedTuple):
    resource: Resource
    objects: list[dict[str, Any]]
    """Those that may mention the key."""
    total: int = 0
    error: BackendError | None = None


async def read_kind(backend: Backend, resource: Resource, needle: bytes) -> Listing:
    async def read() -> Listing:
        objects, total = [], 0
        async for page in list_pages(backend, resource, msgspec.Raw):
            total += len(page.items)
            objects += [decode(item, dict[str, Any]) for item in map(bytes, page.items) if needle in item]
        return Listing(resource, objects, total)

    try:
        return await restarting(read)
    except (Unauthorized, ConfigError):
        raise
    except BackendError as error:
        return Listing(resource, [], error=error)


async def custom_kinds(backend: Backend) -> tuple[list[Resource], Listing]:
    """Each custom kind once, and the listing of definitions that they come from."""
    definitions = await read_kind(backend, BUILT_IN_KINDS[CRD], b"")
    resources = [resource for crd in definitions.objects for resource in _stored_first(crd)]
    if not backend.target.live:
        # A dump may hold custom resources without their definitions.
        for api_version in await backend.api_versions():
            resources += await backend.discover(api_version)
    kinds: dict[GroupKind, Resource] = {}
    for resource in resources:
        if (kind := GroupKind(resource.group, resource.kind)) not in BUILT_IN_KINDS:
            kinds.setdefault(kind, resource)
    return [each for each in kinds.values() if each != NODE_METRICS], definitions._replace(objects=[])


def _stored_first(crd: dict[str, Any]) -> list[Resource]:
    """The stored version can be read while a conversion webhook is down."""
    stored = {dig(each, "name") for each in dig_list(crd, "spec", "versions") if dig(each, "storage")}
    return sorted(custom_resources(crd), key=lambda each: each.api_version.rpartition("/")[2] not in stored)
