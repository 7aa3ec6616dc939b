"""Which kinds are served: the built-in ones, those that are defined, and any in the dump."""

from collections.abc import Iterator

from nodeplan.cluster.backend.errors import NotFound
from nodeplan.cluster.backend.mock._objects import Object, decoded, encoded, head_of
from nodeplan.cluster.backend.mock._store import Store
from nodeplan.kube.kinds import BUILT_IN_KINDS, CRD, custom_resources, dig, dig_list, plural_of
from nodeplan.kube.resources import NODE_METRICS, POD_METRICS, Resource


def served(store: Store, api_version: str) -> list[Resource]:
    defined = [resource for resource, _ in _schemas(store, api_version)]
    kinds = {resource.kind for resource in defined}
    return defined + [
        each for each in _stored(store) if each.api_version == api_version and each.kind not in kinds
    ]


def api_versions(store: Store) -> list[str]:
    crds = map(decoded, store.snapshot(BUILT_IN_KINDS[CRD]))
    custom = [resource for crd in crds for resource in custom_resources(crd)]
    return list(
        dict.fromkeys(each.api_version for each in (*BUILT_IN_KINDS.values(), *custom, *_stored(store)))
    )


def _stored(store: Store) -> Iterator[Resource]:
    """A dump may hold objects without their definition, so the plural is a guess."""
    for head in map(head_of, store.samples()):
        if head.kind in (NODE_METRICS.kind, POD_METRICS.kind):
            yield NODE_METRICS if head.kind == NODE_METRICS.kind else POD_METRICS
        else:
            yield Resource(head.api_version, head.kind, plural_of(head.kind), bool(head.metadata.namespace))


def require_served(store: Store, resource: Resource) -> None:
    if resource in BUILT_IN_KINDS.values():
        return
    if resource.kind not in {each.kind for each in served(store, resource.api_version)}:
        raise NotFound("the server could not find the requested resource")


def openapi(store: Store, api_version: str) -> bytes:
    """The schemas of custom kinds. Those of built-in kinds are empty, since nodeplan never reads them."""
    group, _, version = api_version.rpartition("/")
    schemas = {
        f"{group or 'core'}.{version}.{resource.kind}": schema
        | {"x-kubernetes-group-version-kind": [{"group": group, "kind": resource.kind, "version": version}]}
        for resource, schema in _schemas(store, api_version)
    }
    if not schemas:
        raise NotFound(f"the server has no OpenAPI document for {api_version}")
    return encoded({"openapi": "3.0.0", "paths": {}, "components": {"schemas": schemas}})


def _schemas(store: Store, api_version: str) -> Iterator[tuple[Resource, Object]]:
    if built_in := [resource for resource in BUILT_IN_KINDS.values() if resource.api_version == api_version]:
        yield from ((resource, {}) for resource in built_in)
        return
    group, _, version = api_version.rpartition("/")
    for crd in (
        decoded(content) for content in store.snapshot(BUILT_IN_KINDS[CRD]) if encoded(group) in content
    ):
        by_version = {
            dig(entry, "name"): dig(entry, "schema", "openAPIV3Schema")
            for entry in dig_list(crd, "spec", "versions")
        }
        for resource in custom_resources(crd):
            if resource.api_version == api_version:
                yield resource, by_version[version] or {}
