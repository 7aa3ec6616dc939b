"""Finding everything in a cluster that depends on a key of the nodes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from nodeplan.cluster.backend.errors import BackendError, ConfigError, Unauthorized
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.backend.replies import decode
from nodeplan.cluster.listing import list_pages, restarting
from nodeplan.cluster.uses._fields import KINDS, field_hits, needle, text_hits
from nodeplan.cluster.uses.query import Hit, Query, spell_path
from nodeplan.kube.kinds import (
    BUILT_IN_KINDS,
    CRD,
    POD_SPEC_PATHS,
    GroupKind,
    custom_resources,
    dig,
    dig_list,
    dig_text,
)
from nodeplan.kube.resources import CONFIG_MAPS, JOBS, NODE_METRICS, Resource
from nodeplan.tasks import concurrently


class Subject(NamedTuple):
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, kind: str, content: Any) -> "Subject":
        return cls(kind, dig_text(content, "metadata", "namespace"), dig_text(content, "metadata", "name"))

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


def workload_of(subject: Subject, content: Any, known: Mapping[Subject, Any]) -> Subject:
    """`known` has the ReplicaSets and Jobs that were read. Anything else is its own workload."""
    owners = dig_list(content, "metadata", "ownerReferences")
    controller = next((owner for owner in owners if dig(owner, "controller")), None)
    # A static pod is owned by its Node.
    if subject.kind not in ("Pod", "ReplicaSet", "Job") or dig_text(controller, "kind") in ("", "Node"):
        return subject
    owner = Subject(dig_text(controller, "kind"), subject.namespace, dig_text(controller, "name"))
    if subject.kind != "Pod":
        return owner
    if owner in known:
        return workload_of(owner, known[owner], {})
    suffix = "-" + dig_text(content, "metadata", "labels", "pod-template-hash")
    if owner.kind == "ReplicaSet" and owner.name.endswith(suffix):
        return Subject("Deployment", owner.namespace, owner.name.removesuffix(suffix))
    return owner


def is_finished(subject: Subject, content: Any, workload: Subject) -> bool:
    """Whether it has no pod to run, and will get none."""
    if subject.kind == "Pod":
        return dig(content, "status", "phase") in ("Succeeded", "Failed")
    if subject.kind == "Job":
        conditions = dig_list(content, "status", "conditions")
        return any(
            dig(condition, "type") in ("Complete", "Failed") and dig(condition, "status") == "True"
            for condition in conditions
        )
    return subject.kind == "ReplicaSet" and workload != subject and dig(content, "spec", "replicas") == 0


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
    return [each for each in kinds.values() if each.group != NODE_METRICS.group], definitions._replace(
        objects=[]
    )


def _stored_first(crd: dict[str, Any]) -> list[Resource]:
    """The stored version can be read while a conversion webhook is down."""
    stored = {dig(each, "name") for each in dig_list(crd, "spec", "versions") if dig(each, "storage")}
    return sorted(custom_resources(crd), key=lambda each: each.api_version.rpartition("/")[2] not in stored)


_LISTS_AT_ONCE = 8


class Use(NamedTuple):
    subject: Subject
    hit: Hit
    found_in: str
    """The kind whose field the path is. `Pod`, say, if a workload's pods have what its template lacks."""
    pods: int | None = None
    """How many pods have it; None for a kind that makes none, or if pods could not be read."""

    def as_json(self) -> dict[str, Any]:
        where = {"path": spell_path(self.hit.path), "found_in": self.found_in, "pods": self.pods}
        return self.subject._asdict() | self.hit._asdict() | where


class Unread(NamedTuple):
    resource: str
    """As kubectl and RBAC name it: `deployments.apps`."""
    kind: str
    cause: str


@dataclass(frozen=True, slots=True)
class Usage:
    query: Query
    deep: bool
    uses: Sequence[Use]
    unread: Sequence[Unread]
    not_in_dump: Sequence[str]
    """The kinds that a dump does not show to be empty, and of which it holds no object."""

    def as_json(self) -> dict[str, Any]:
        return {
            "version": 1,
            "key": self.query.key,
            "value": self.query.value,
            "deep": self.deep,
            "uses": [use.as_json() for use in self.uses],
            "complete": not self.unread,
            "unread": [each._asdict() for each in self.unread],
            "not_in_dump": list(self.not_in_dump),
        }


async def find_uses(backend: Backend, query: Query, *, deep: bool = False) -> Usage:
    """Raises a BackendError only if nothing at all could be read."""

    async def read(resource: Resource) -> Listing:
        # Every Job is kept, since only it says which CronJob a pod belongs to.
        return await read_kind(backend, resource, b"" if resource == JOBS else needle(query.key))

    async def search_text(resource: Resource) -> Listing:
        listing = await read(resource)
        for content in listing.objects:
            subject = Subject.of(resource.kind, content)
            uses.extend(Use(subject, hit, resource.kind) for hit in text_hits(content, query))
        return listing._replace(objects=[])

    listings = await concurrently(read, [BUILT_IN_KINDS[kind] for kind in KINDS], _LISTS_AT_ONCE)
    uses = list(_field_uses(listings, query))
    if deep:
        custom, definitions = await custom_kinds(backend)
        listings += [definitions, *await concurrently(search_text, [CONFIG_MAPS, *custom], _LISTS_AT_ONCE)]
    if listings[0].error and all(listing.error for listing in listings):
        raise listings[0].error
    uses.sort(key=lambda use: (use.subject, use.found_in != use.subject.kind))
    unread = [
        Unread(listing.resource.name, listing.resource.kind, str(listing.error))
        for listing in listings
        if listing.error
    ]
    empty = [each.resource.name for each in listings if backend.lacks(each.resource) and not each.total]
    return Usage(query, deep, uses, unread, empty)


def _field_uses(listings: Sequence[Listing], query: Query) -> Iterator[Use]:
    """A workload, its ReplicaSets and its pods give one use for each term that they share."""
    objects = [
        (GroupKind(resource.group, resource.kind), Subject.of(resource.kind, content), content)
        for resource, contents, _, _ in listings
        for content in contents
    ]
    known = {subject: content for _, subject, content in objects if subject.kind in ("ReplicaSet", "Job")}
    can_count = not any(listing.error for listing in listings if listing.resource.kind == "Pod")
    pods: Counter[tuple[Subject, str, str]] = Counter()
    found: dict[tuple[Subject, str, str], list[Use]] = {}
    for kind, subject, content in objects:
        workload = workload_of(subject, content, known)
        if is_finished(subject, content, workload):
            continue
        own: dict[tuple[Subject, str, str], list[Use]] = {}
        for hit in field_hits(kind, content, query):
            count = 0 if can_count and kind in POD_SPEC_PATHS else None
            own.setdefault((workload, hit.how, hit.term), []).append(Use(workload, hit, subject.kind, count))
        pods.update(own.keys() if subject.kind == "Pod" else ())
        found.update({term: uses for term, uses in own.items() if subject == workload or term not in found})
    for term, uses in found.items():
        yield from (use if use.pods is None else use._replace(pods=pods[term]) for use in uses)
