"""Listing one kind into what is kept of it."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

import msgspec

from nodeplan.backend.protocol import Backend
from nodeplan.backend.replies import decode
from nodeplan.cluster import listing
from nodeplan.cluster.kind import Item, Kind


class _PageHead(msgspec.Struct):
    metadata: listing.ListMetadata


async def read_pages(
    backend: Backend, kind: Kind[Item], field_selector: str = ""
) -> AsyncGenerator[tuple[str, dict[str, Item]], None]:
    """The list's resourceVersion with each page. The server prepares the next while one is decoded."""

    def request(token: str) -> asyncio.Task[bytes]:
        return asyncio.ensure_future(
            backend.list_page(
                kind.resource, limit=listing.PAGE_SIZE, page_token=token, field_selector=field_selector
            )
        )

    coming = request("")
    try:
        while True:
            reply = await coming
            if token := decode(reply, _PageHead).metadata.page_token:
                coming = request(token)
                await asyncio.sleep(0)
            metadata, items = kind.read_page(reply)
            yield metadata.resource_version, items
            if not token:
                return
    finally:
        coming.cancel()
        await asyncio.gather(coming, return_exceptions=True)


async def read_kind(backend: Backend, kind: Kind[Item], field_selector: str = "") -> dict[str, Item]:
    """The whole list or an error, never a part of it."""

    async def read_once() -> dict[str, Item]:
        found: dict[str, Item] = {}
        async with aclosing(read_pages(backend, kind, field_selector)) as pages:
            async for _, items in pages:
                found |= items
        return found

    return await listing.restarting(read_once)
