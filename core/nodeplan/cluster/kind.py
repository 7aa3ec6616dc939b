"""How one kind of object is read: where it is served, and what is kept of it."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar

import msgspec

from nodeplan.cluster import listing
from nodeplan.cluster.backend.errors import BackendError, NotFound
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.backend.replies import ListMetadata, Named, Page, decode
from nodeplan.kube.node import Wire
from nodeplan.kube.resources import NODES, Resource

Item = TypeVar("Item")


class Owner(Wire, frozen=True):
    kind: str = ""
    name: str = ""
    controller: bool = False
    api_version: str = ""

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]


class Metadata(Wire, frozen=True):
    name: str
    namespace: str = "default"
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    labels: dict[str, str] = {}
    owner_references: tuple[Owner, ...] = ()
    deletion_timestamp: datetime | None = None

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def controller(self) -> Owner | None:
        for owner in self.owner_references:
            if owner.controller:
                return owner
        return None


@dataclass(frozen=True, slots=True, eq=False)
class Kind(Generic[Item]):
    resource: Resource
    shape: type[Any]
    """A struct with `metadata`."""
    keep: Callable[[Any], Item]
    salvage: Callable[[bytes, str], Item] | None = None
    """Makes an item of an object that does not have the shape, given the cause. Else the read fails."""
    is_optional: bool = False
    """A cluster may not serve it, and then has no such objects."""
    only: tuple[str, str] | None = None
    """The namespace and name of the one object that is read. The kind is then never listed or watched."""
    as_of: Callable[[Item, float], Item] | None = None
    """Gives an item the time of its snapshot, so that answers do not change as the file ages."""

    def key(self, metadata: Any) -> str:
        return f"{metadata.namespace}/{metadata.name}" if self.resource.namespaced else str(metadata.name)

    def read_page(self, reply: bytes) -> tuple[ListMetadata, dict[str, Item]]:
        """The items by `name` or `namespace/name`."""
        try:
            page = decode(reply, Page[self.shape])  # type: ignore[name-defined]
        except BackendError:
            raw = decode(reply, Page[msgspec.Raw])
            return raw.metadata, {
                key: item for key, _, item in (self.read(bytes(content)) for content in raw.items)
            }
        return page.metadata, {self.key(wire.metadata): self.keep(wire) for wire in page.items}

    def read(self, content: bytes) -> tuple[str, str, Item]:
        """One object's key, resourceVersion and item."""
        try:
            wire = msgspec.json.decode(content, type=self.shape)
        except msgspec.DecodeError as error:
            metadata = decode(content, Named).metadata
            key, cause = self.key(metadata), f"{str(error).replace('$.', '')}."
            if self.salvage is None:
                raise BackendError(f"{self.resource.kind} {key} cannot be read: {cause}") from error
            return key, metadata.resource_version, self.salvage(content, cause)
        return self.key(wire.metadata), wire.metadata.resource_version, self.keep(wire)


async def get_only(backend: Backend, kind: Kind[Item]) -> bytes | None:
    """The one object of a kind that has `only`, if it exists."""
    assert kind.only
    try:
        return await backend.get(kind.resource, kind.only[1], kind.only[0])
    except NotFound:
        return None


def _require_whole(backend: Backend, resource: Resource) -> None:
    # Such nodes as a dump has are worth showing. If it lacks some, it counts as having no pods.
    if resource != NODES and (cause := backend.lacks(resource)):
        raise BackendError(cause)


def _dated(backend: Backend, kind: Kind[Item], items: dict[str, Item]) -> dict[str, Item]:
    if kind.as_of and backend.coverage and (time := backend.coverage.time):
        return {key: kind.as_of(item, time.timestamp()) for key, item in items.items()}
    return items


async def read_pages(backend: Backend, kind: Kind[Item]) -> AsyncGenerator[tuple[str, dict[str, Item]], None]:
    """The list's resourceVersion with each page. Raises Expired part-way if it must be started again."""
    _require_whole(backend, kind.resource)
    if kind.only:
        found = filter(None, [await get_only(backend, kind)])
        yield "", {key: item for key, _, item in map(kind.read, found)}
        return
    async with aclosing(backend.list_pages(kind.resource, limit=listing.PAGE_SIZE)) as replies:
        async for reply in replies:
            metadata, items = kind.read_page(reply)
            yield metadata.resource_version, _dated(backend, kind, items)
            await asyncio.sleep(0)  # A backend that answers from memory would otherwise hold the loop.


async def read_kind(backend: Backend, kind: Kind[Item], field_selector: str = "") -> dict[str, Item]:
    """The whole list or an error, never a part of it. With a selector it must be a short one."""
    if field_selector:
        _require_whole(backend, kind.resource)
        reply = await backend.list_fresh(kind.resource, field_selector=field_selector)
        return _dated(backend, kind, kind.read_page(reply)[1])

    async def read_once() -> dict[str, Item]:
        found: dict[str, Item] = {}
        async with aclosing(read_pages(backend, kind)) as pages:
            async for _, items in pages:
                found |= items
        return found

    return await listing.restarting(read_once)
