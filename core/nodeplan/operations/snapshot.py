"""Saving what the analyses read of a cluster, and nothing else, in a file that `--mock` opens.

The fields come from the structs that decode each kind, so a field that an analysis gains is saved too.
"""

import gzip
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, reduce
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import inspect

from nodeplan.cluster.admission import ADMISSION_KINDS
from nodeplan.cluster.backend.dumps.coverage import SNAPSHOT_VERSION, SnapshotHeader
from nodeplan.cluster.backend.dumps.files import ARCHIVE_SUFFIXES
from nodeplan.cluster.backend.errors import BackendError
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.health.events import EVENT_SHAPES, FAILED_CREATE
from nodeplan.cluster.health.load import NodeMetrics
from nodeplan.cluster.kind import get_only
from nodeplan.cluster.listing import list_pages, restarting
from nodeplan.cluster.state import KINDS, means_none
from nodeplan.cluster.workloads import WORKLOAD_KINDS
from nodeplan.errors import InputError, Location
from nodeplan.files.disk import write_atomically
from nodeplan.inventory.diff.ownership import UnreadableRecord, parse_record
from nodeplan.inventory.importer.shapes import may_be_secret
from nodeplan.inventory.model import is_record_key
from nodeplan.kube.kinds import dig, dig_list
from nodeplan.kube.node import Field, Node
from nodeplan.kube.resources import (
    DEPLOYMENTS,
    DISRUPTION_BUDGETS,
    EVENTS,
    NODE_METRICS,
    NODES,
    PODS,
    Resource,
)
from nodeplan.nodes.surge import Deployment
from nodeplan.tasks import concurrently

_START = b'{"apiVersion":"v1","kind":"List","snapshot":'
_READ_MESSAGES = ("FailedCreate", "SyncFailed")
"""The reasons of the only conditions, of a workload or a budget, whose message an answer quotes."""
_READ_ANNOTATIONS = ("karpenter.sh/", "cluster-autoscaler.kubernetes.io/", "cluster.x-k8s.io/")


class Snapshot(NamedTuple):
    header: SnapshotHeader
    objects: dict[Resource, list[bytes]]

    def encode(self) -> bytes:
        """A List with one object a line, so that it can be searched before it is sent."""
        items = b",\n".join(item for items in self.objects.values() for item in items)
        return b'%b%b,"items":[\n%b\n]}\n' % (_START, msgspec.json.encode(self.header), items)


async def take_snapshot(backend: Backend) -> Snapshot:
    """Raises BackendError only if the nodes cannot be read."""
    shapes: dict[Resource, list[type]] = {NODES: [Node], NODE_METRICS: [NodeMetrics], EVENTS: EVENT_SHAPES}
    analysed = {kind.resource: [kind.shape] for kind in (*KINDS.values(), *ADMISSION_KINDS)}
    shapes |= analysed
    shapes[DEPLOYMENTS].append(Deployment)
    time = (backend.coverage and backend.coverage.time) or datetime.now(UTC).replace(microsecond=0)

    async def read(resource: Resource) -> list[bytes] | str:
        """The objects, or why they cannot be read."""
        if resource in analysed and (cause := backend.lacks(resource)):
            return cause
        fields = reduce(_joined, map(_fields_of, map(inspect.type_info, shapes[resource])))
        try:
            return await restarting(lambda: _pruned_list(backend, resource, fields))
        except BackendError as error:
            if resource == NODES:
                raise
            # No verdict needs metrics or events, and most roles may not read them.
            return (
                []
                if resource not in analysed or (resource in KINDS and means_none(resource, error))
                else str(error)
            )

    results = dict(zip(shapes, await concurrently(read, shapes, len(shapes)), strict=True))
    objects = {resource: found for resource, found in results.items() if isinstance(found, list)}
    unread = {resource.name: found for resource, found in results.items() if isinstance(found, str)}
    version = ""
    with suppress(BackendError):
        version = await backend.server_version()
    kinds = tuple(resource.name for resource in objects)
    warnings = backend.coverage.warnings if backend.coverage else ()
    header = SnapshotHeader(SNAPSHOT_VERSION, kinds, unread, time, version, warnings, backend.missing_pods)
    return Snapshot(header, objects)


def require_replaceable(file: Path) -> None:
    """Raises InputError unless a snapshot may be saved under this name. Only a snapshot is overwritten."""
    if file.name.lower().endswith(ARCHIVE_SUFFIXES):
        raise InputError.at(Location(file), "a snapshot is not an archive. Name it .json, or .json.gz.")
    start = b"?"
    with suppress(OSError, EOFError):
        if not file.is_file() or not file.stat().st_size:
            return
        with gzip.open(file) if _is_packed(file) else file.open("rb") as stream:
            start = stream.read(len(_START))
    if start != _START:
        raise InputError.at(Location(file), "exists, and is not a snapshot. Choose another name.")


def save_snapshot(snapshot: Snapshot, file: Path) -> None:
    content = snapshot.encode()
    write_atomically(file, gzip.compress(content, 6) if _is_packed(file) else content, mode=0o600)


def _is_packed(file: Path) -> bool:
    return file.suffix.lower() == ".gz"


async def _pruned_list(backend: Backend, resource: Resource, fields: "_Fields") -> list[bytes]:
    head, saved = {"apiVersion": resource.api_version, "kind": resource.kind}, []
    async for item in _items(backend, resource):
        whole = msgspec.json.decode(item)
        kept = _pruned(whole, fields)
        if resource == NODES:
            kept["metadata"] |= _node_metadata(whole["metadata"])
        elif resource in (PODS, DISRUPTION_BUDGETS, *WORKLOAD_KINDS):
            for condition in dig_list(kept, "status", "conditions"):
                if dig(condition, "message") and condition.get("reason") not in _READ_MESSAGES:
                    del condition["message"]
        saved.append(msgspec.json.encode(head | kept))
    return saved


async def _items(backend: Backend, resource: Resource) -> AsyncIterator[bytes | msgspec.Raw]:
    if (kind := KINDS.get(resource)) and kind.only:
        if found := await get_only(backend, kind):
            yield found
        return
    selector = FAILED_CREATE if resource == EVENTS else ""
    async for page in list_pages(backend, resource, msgspec.Raw, field_selector=selector):
        for item in page.items:
            yield item


class _Struct(NamedTuple):
    kept: dict[str, "_Fields"]
    known: frozenset[str] | None
    """Where the decoder notices a field that it has never heard of: those that it has heard of."""


_Fields = _Struct | None
"""What is kept of a value, or of each item if it is a list. None keeps it whole."""


def _fields_of(shape: inspect.Type, above: tuple[type, ...] = ()) -> _Fields:
    if isinstance(shape, inspect.Metadata):
        return _fields_of(shape.type, above)
    if isinstance(shape, inspect.CollectionType):
        return _fields_of(shape.item_type, above)
    if isinstance(shape, inspect.UnionType):
        return next(filter(None, (_fields_of(each, above) for each in shape.types)), None)
    if not isinstance(shape, inspect.StructType):
        return None
    # A CronJob's spec holds a Job's, which is the same struct.
    read = shape.fields if above.count(shape.cls) < 2 else ()
    kept = {
        field.encode_name: _fields_of(field.type, (*above, shape.cls))
        for field in read
        if not isinstance(field.type, inspect.RawType)
    }
    known = frozenset(field.encode_name for field in shape.fields)
    return _Struct(kept, known if shape.forbid_unknown_fields else None)


def _joined(one: _Fields, other: _Fields) -> _Fields:
    if one is None or other is None:
        return None
    both = {name: _joined(one.kept[name], other.kept[name]) for name in one.kept.keys() & other.kept.keys()}
    return _Struct(one.kept | other.kept | both, one.known or other.known)


def _pruned(value: Any, fields: _Fields) -> Any:
    if fields and isinstance(value, list):
        return [_pruned(item, fields) for item in value]
    if not (fields and isinstance(value, dict)):
        return value
    kept, known = fields
    # The name of an unheard-of field makes its pod unknown. Its value may be anything.
    return {
        name: _pruned(item, kept[name]) if name in kept else True
        for name, item in value.items()
        if name in kept or (known and name not in known and item is not None)
    }


def _node_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    """The annotations that nodeplan reads, and who last wrote the labels, the taints and the cordon."""
    annotations = metadata.get("annotations") or {}
    records = (text for key, text in annotations.items() if is_record_key(key))
    owned = {key for record in records for key in _owned_annotations(record)}
    kept = {
        key: value
        for key, value in annotations.items()
        if key.rpartition("/")[2].startswith("nodeplan-")
        or key.startswith(_READ_ANNOTATIONS)
        or (key in owned and not may_be_secret(key, value))
    }
    return {"annotations": kept, "managedFields": list(_writers(dig_list(metadata, "managedFields"), kept))}


@cache
def _owned_annotations(record: str) -> list[str]:
    try:
        return [claim.key for claim in parse_record(record) if claim.field is Field.ANNOTATION]
    except UnreadableRecord:
        return []


def _writers(entries: list[Any], annotations: Iterable[str]) -> Iterable[dict[str, Any]]:
    names = _Struct(dict.fromkeys(f"f:{key}" for key in annotations), None)
    parts: dict[str, _Fields] = {
        "f:metadata": _Struct({"f:labels": None, "f:annotations": names}, None),
        "f:spec": _Struct({"f:taints": None, "f:unschedulable": None}, None),
    }
    about: dict[str, _Fields] = dict.fromkeys(("manager", "operation", "time", "subresource"))
    fields = _Struct(about | {"fieldsV1": _Struct(parts, None)}, None)
    return (entry for entry in _pruned(entries, fields) if entry.get("fieldsV1"))
