"""Typed reads over any backend."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, suppress
from typing import TypeVar

from nodeplan.cluster.backend.errors import Expired
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.backend.replies import Page, decode
from nodeplan.kube.resources import Resource

PAGE_SIZE = 500
_LIST_ATTEMPTS = 3

Item = TypeVar("Item")


async def list_pages(
    backend: Backend, resource: Resource, shape: type[Item], **selectors: str
) -> AsyncIterator[Page[Item]]:
    """The pages of one consistent list. Raises Expired part-way if the list must be started again."""
    async with aclosing(backend.list_pages(resource, limit=PAGE_SIZE, **selectors)) as replies:
        async for reply in replies:
            yield decode(reply, Page[shape])  # type: ignore[valid-type]


async def list_all(backend: Backend, resource: Resource, shape: type[Item], **selectors: str) -> list[Item]:
    """The whole list or an error, never a part of it. The selectors are those of `Backend.list_pages`."""

    async def list_once() -> list[Item]:
        pages = list_pages(backend, resource, shape, **selectors)
        return [item async for page in pages for item in page.items]

    return await restarting(list_once)


async def restarting(list_once: Callable[[], Awaitable[Item]]) -> Item:
    """Starts a list again when it expires part-way, a bounded number of times."""
    for _ in range(_LIST_ATTEMPTS - 1):
        with suppress(Expired):
            return await list_once()
    return await list_once()
