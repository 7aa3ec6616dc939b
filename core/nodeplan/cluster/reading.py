"""Listing one kind into what is kept of it."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from nodeplan.cluster import listing
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.kind import Item, Kind


async def read_pages(backend: Backend, kind: Kind[Item]) -> AsyncGenerator[tuple[str, dict[str, Item]], None]:
    """The list's resourceVersion with each page. Raises Expired part-way if it must be started again."""
    async with aclosing(backend.list_pages(kind.resource, limit=listing.PAGE_SIZE)) as replies:
        async for reply in replies:
            metadata, items = kind.read_page(reply)
            yield metadata.resource_version, items
            await asyncio.sleep(0)  # A backend that answers from memory would otherwise hold the loop.


async def read_kind(backend: Backend, kind: Kind[Item], field_selector: str = "") -> dict[str, Item]:
    """The whole list or an error, never a part of it. With a selector it must be a short one."""
    if field_selector:
        return kind.read_page(await backend.list_fresh(kind.resource, field_selector=field_selector))[1]

    async def read_once() -> dict[str, Item]:
        found: dict[str, Item] = {}
        async with aclosing(read_pages(backend, kind)) as pages:
            async for _, items in pages:
                found |= items
        return found

    return await listing.restarting(read_once)
