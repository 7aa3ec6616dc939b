"""Reading nodes from a backend: once, or for as long as the app is open."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

import msgspec

from nodeplan.backend.errors import BackendError, Expired, Unavailable
from nodeplan.backend.protocol import Backend
from nodeplan.backend.reading import decode, list_all, list_pages
from nodeplan.kube.node import Node
from nodeplan.kube.resources import NODES

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 15.0


async def read_nodes(backend: Backend) -> dict[str, Node]:
    return {node.name: node for node in await list_all(backend, NODES, Node)}


async def read_node(backend: Backend, name: str) -> Node:
    return decode(await backend.get(NODES, name), Node)


async def read_whole_node(backend: Backend, name: str) -> dict[str, Any]:
    return decode(await backend.get(NODES, name), dict[str, Any])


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
