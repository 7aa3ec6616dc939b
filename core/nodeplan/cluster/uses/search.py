"""Everything in a cluster that depends on a key of the nodes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.uses._fields import KINDS, field_hits
from nodeplan.cluster.uses._owners import Subject, is_finished, workload_of
from nodeplan.cluster.uses._reading import Listing, custom_kinds, read_kind
from nodeplan.cluster.uses._text import needle, text_hits
from nodeplan.cluster.uses.query import Hit, Query, spell_path
from nodeplan.kube.kinds import BUILT_IN_KINDS, POD_SPEC_PATHS, GroupKind
from nodeplan.kube.resources import CONFIG_MAPS, JOBS, Resource
from nodeplan.tasks import concurrently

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
    """The kinds of which a mock holds no object, perhaps because the dump did not ask for them."""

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
    unread = [Unread(_name(it.resource), it.resource.kind, str(it.error)) for it in listings if it.error]
    empty = [_name(it.resource) for it in listings if not (backend.target.live or it.total or it.error)]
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


def _name(resource: Resource) -> str:
    return f"{resource.plural}.{resource.group}" if resource.group else resource.plural
