"""List, then watch, for as long as the caller listens."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass

import msgspec

from nodeplan.backend.errors import BackendError, Expired, Unavailable
from nodeplan.backend.protocol import Backend
from nodeplan.backend.replies import decode
from nodeplan.cluster.listing import list_pages
from nodeplan.kube.node import Node
from nodeplan.kube.resources import NODES

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 15.0


@dataclass(frozen=True, slots=True)
class Arrived:
    """A page of a list, or a node that was added or changed."""

    nodes: Sequence[Node]


@dataclass(frozen=True, slots=True)
class Deleted:
    name: str


@dataclass(frozen=True, slots=True)
class Listed:
    """A list is complete: these are all the nodes, and what follows is current."""

    names: frozenset[str]


@dataclass(frozen=True, slots=True)
class Interrupted:
    """What was seen may be out of date until the next `Listed`."""

    error: BackendError


NodeEvent = Arrived | Deleted | Listed | Interrupted


class _WatchEvent(msgspec.Struct):
    type: str
    object: msgspec.Raw


class _Version(msgspec.Struct, rename="camel"):
    resource_version: str


class _Bookmark(msgspec.Struct):
    metadata: _Version


async def follow_nodes(backend: Backend) -> AsyncGenerator[NodeEvent, None]:
    """List, then watch, and start again after a break. Raises a BackendError that waiting will not cure."""
    pause = _FIRST_PAUSE
    clock = asyncio.get_running_loop().time
    while True:
        started = clock()
        try:
            names: set[str] = set()
            version = ""
            async for page in list_pages(backend, NODES, Node):
                names.update(node.name for node in page.items)
                version = page.metadata.resource_version
                yield Arrived(page.items)
            yield Listed(frozenset(names))
            async with aclosing(_watch_from(backend, version)) as events:
                async for event in events:
                    yield event
        except BackendError as error:
            yield Interrupted(error)
            if not isinstance(error, Expired | Unavailable):
                raise
            # A server that lists but cannot watch must not be listed in a tight loop.
            pause = _FIRST_PAUSE if clock() - started > 4 * _LONGEST_PAUSE else min(2 * pause, _LONGEST_PAUSE)
            await asyncio.sleep(pause)


async def _watch_from(backend: Backend, version: str) -> AsyncGenerator[NodeEvent, None]:
    while True:
        async with aclosing(backend.watch(NODES, version)) as lines:
            async for line in lines:
                event = decode(line, _WatchEvent)
                if event.type == "BOOKMARK":
                    version = decode(bytes(event.object), _Bookmark).metadata.resource_version
                    continue
                node = decode(bytes(event.object), Node)
                version = node.metadata.resource_version
                yield Deleted(node.name) if event.type == "DELETED" else Arrived([node])
        await asyncio.sleep(_FIRST_PAUSE)
