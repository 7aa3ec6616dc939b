"""Asking for the next page of a list while this one is still on its way.

The API server puts the token for the next page before the items, so it arrives with the first bytes.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Any

import msgspec

from nodeplan.cluster.backend.replies import ListMetadata, decode

Fetch = Callable[[str, Callable[[bytes], None]], Coroutine[Any, Any, bytes]]
"""Gets the page for a token, and passes on each piece of it as it comes."""

_MOST_HEAD_BYTES = 4096


class _Head(msgspec.Struct):
    metadata: ListMetadata


class _Page:
    def __init__(self, fetch: Fetch, token: str) -> None:
        self.token = token
        self._head = b""
        self._head_known = asyncio.Event()
        self.reply = asyncio.create_task(fetch(token, self._receive))
        self.reply.add_done_callback(self._end)

    async def likely_next_token(self) -> str:
        await self._head_known.wait()
        return _early_token(self._head) or ""

    def _receive(self, piece: bytes) -> None:
        if not self._head_known.is_set():
            self._head += piece[:_MOST_HEAD_BYTES]
            if len(self._head) >= _MOST_HEAD_BYTES:
                self._head_known.set()

    def _end(self, reply: asyncio.Task[bytes]) -> None:
        self._head_known.set()
        # A page that nobody waits for any more may fail unseen.
        if not reply.cancelled():
            reply.exception()


async def read_ahead(fetch: Fetch) -> AsyncGenerator[bytes, None]:
    pages = [_Page(fetch, "")]
    try:
        while pages:
            if likely := await pages[0].likely_next_token():
                pages.append(_Page(fetch, likely))
            reply = await pages[0].reply
            del pages[0]
            if (token := _early_token(reply)) is None:
                token = decode(reply, _Head).metadata.page_token
            # A first page that was asked for twice belongs to a later list than the token that came early.
            if token != likely:
                if pages:
                    pages.pop().reply.cancel()
                if token:
                    pages.append(_Page(fetch, token))
            yield reply
    finally:
        for page in pages:
            page.reply.cancel()


def _early_token(reply: bytes) -> str | None:
    """None if the metadata does not come first, as in a list of custom resources."""
    head = reply[:_MOST_HEAD_BYTES].partition(b',"items":')[0]
    try:
        return msgspec.json.decode(head + b"}", type=_Head).metadata.page_token
    except msgspec.DecodeError:
        return None
