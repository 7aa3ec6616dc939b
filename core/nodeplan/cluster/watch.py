"""List, then watch, any kind, for as long as the caller listens."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import dataclass
from typing import Generic

import msgspec

from nodeplan.cluster.backend.errors import BackendError, Expired, Forbidden, Unavailable
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.backend.replies import Named, WatchEvent, decode
from nodeplan.cluster.kind import Item, Kind, read_pages
from nodeplan.cluster.nodes import NODE_KIND
from nodeplan.kube.node import Node

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 15.0
_REST_PER_SECOND_OF_LISTING = 5
_SECONDS_BETWEEN_GETS = 30


@dataclass(frozen=True, slots=True)
class Arrived(Generic[Item]):
    """A page of a list, or an object that was added or changed."""

    items: Mapping[str, Item]
    """By `name`, or by `namespace/name`."""


@dataclass(frozen=True, slots=True)
class Deleted:
    name: str


@dataclass(frozen=True, slots=True)
class Listed:
    """A list is complete: these are all the objects, and what follows is current."""

    names: frozenset[str]


@dataclass(frozen=True, slots=True)
class Interrupted:
    """What was seen may be out of date until the next `Listed`."""

    error: BackendError


NodeEvent = Arrived[Node] | Deleted | Listed | Interrupted


def follow_nodes(backend: Backend) -> AsyncGenerator[NodeEvent, None]:
    return follow(backend, NODE_KIND)


async def follow(
    backend: Backend, kind: Kind[Item], *, relist_seconds: float | None = None
) -> AsyncGenerator[Arrived[Item] | Deleted | Listed | Interrupted, None]:
    """List, then watch, and start again after a break. Raises a BackendError that waiting will not cure.

    With `relist_seconds`, a user who may not watch gets a list that often, or less often if it is slow.
    """
    pause = _FIRST_PAUSE
    clock = asyncio.get_running_loop().time
    while True:
        started = clock()
        try:
            names: set[str] = set()
            version = ""
            async with aclosing(read_pages(backend, kind)) as pages:
                async for version, items in pages:  # noqa: B007 - the watch starts from it
                    names.update(items)
                    yield Arrived(items)
            listing_took = clock() - started
            yield Listed(frozenset(names))
            names.clear()
            if kind.only:
                await asyncio.sleep(_SECONDS_BETWEEN_GETS)
                continue
            try:
                async with aclosing(_watch_from(backend, kind, version)) as events:
                    async for event in events:
                        yield event
            except Forbidden:
                if relist_seconds is None:
                    raise
                await asyncio.sleep(max(relist_seconds, _REST_PER_SECOND_OF_LISTING * listing_took))
        except BackendError as error:
            yield Interrupted(error)
            if not isinstance(error, Expired | Unavailable):
                raise
            # A server that lists but cannot watch must not be listed in a tight loop.
            pause = _FIRST_PAUSE if clock() - started > 4 * _LONGEST_PAUSE else min(2 * pause, _LONGEST_PAUSE)
            await asyncio.sleep(pause)


async def _watch_from(
    backend: Backend, kind: Kind[Item], version: str
) -> AsyncGenerator[Arrived[Item] | Deleted, None]:
    while True:
        async with aclosing(backend.watch(kind.resource, version)) as lines:
            async for line in lines:
                event = decode(line, WatchEvent[msgspec.Raw])
                if event.type == "BOOKMARK":
                    version = decode(bytes(event.object), Named).metadata.resource_version
                    continue
                name, version, item = kind.read(bytes(event.object))
                yield Deleted(name) if event.type == "DELETED" else Arrived({name: item})
        await asyncio.sleep(_FIRST_PAUSE)
