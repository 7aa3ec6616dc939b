"""Typed reads over any backend."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, suppress
from typing import Generic, TypeVar

import msgspec

from nodeplan.cluster.backend.errors import Expired
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.backend.replies import decode
from nodeplan.kube.resources import Resource

PAGE_SIZE = 500
_LIST_ATTEMPTS = 3

Item = TypeVar("Item")


class ListMetadata(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    page_token: str = msgspec.field(default="", name="continue")


class Page(msgspec.Struct, Generic[Item]):
    metadata: ListMetadata
    items: list[Item]


async def list_pages(
    backend: Backend,
    resource: Resource,
    shape: type[Item],
    *,
    label_selector: str = "",
    field_selector: str = "",
) -> AsyncIterator[Page[Item]]:
    """The pages of one consistent list. Raises Expired part-way if the list must be started again."""
    replies = backend.list_pages(
        resource, limit=PAGE_SIZE, label_selector=label_selector, field_selector=field_selector
    )
    async with aclosing(replies):
        async for reply in replies:
            yield decode(reply, Page[shape])  # type: ignore[valid-type]


async def list_all(
    backend: Backend,
    resource: Resource,
    shape: type[Item],
    *,
    label_selector: str = "",
    field_selector: str = "",
) -> list[Item]:
    """The whole list or an error, never a part of it."""

    async def list_once() -> list[Item]:
        pages = list_pages(
            backend, resource, shape, label_selector=label_selector, field_selector=field_selector
        )
        return [item async for page in pages for item in page.items]

    return await restarting(list_once)


async def restarting(list_once: Callable[[], Awaitable[Item]]) -> Item:
    """Starts a list again when it expires part-way, a bounded number of times."""
    for _ in range(_LIST_ATTEMPTS - 1):
        with suppress(Expired):
            return await list_once()
    return await list_once()
