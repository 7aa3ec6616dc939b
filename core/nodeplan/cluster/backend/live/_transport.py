"""Getting a request answered: credentials, retries and backing off."""

import asyncio
import random
import time
from collections.abc import AsyncGenerator
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from nodeplan.cluster.backend.errors import (
    BackendError,
    Conflict,
    EvictionBlocked,
    NotFound,
    Unauthorized,
    Unavailable,
)
from nodeplan.cluster.backend.live._credentials import Credentials
from nodeplan.cluster.backend.live._plugin import Terminal
from nodeplan.cluster.backend.live._request import (
    NoConnection,
    Postponed,
    Request,
    Throttled,
    failure,
    warnings_in,
)
from nodeplan.cluster.backend.live.connection import Connection
from nodeplan.cluster.backend.live.settings import Settings
from nodeplan.cluster.backend.progress import reading
from nodeplan.cluster.backend.replies import note_warning

if TYPE_CHECKING:
    from kubernetes.aio.client.rest import RESTResponse

    from nodeplan.cluster.backend.live._wire import Wire


class Transport:
    """Repeats writes too, since each is guarded by a resourceVersion or a UID, or is the same done twice."""

    def __init__(self, connection: Connection, settings: Settings, terminal: Terminal | None) -> None:
        self._connection = connection
        self._settings = settings
        self._credentials = Credentials(connection, settings, terminal)
        self._wires: dict[bytes, Wire] = {}
        """By client certificate. An old one may still carry a watch."""
        self._wiring = asyncio.Lock()
        self._paused_until = 0.0
        self._unreachable = False
        """A request used up its retries without connecting, and none has connected since."""

    @property
    def round_trip(self) -> float:
        return min((wire.round_trip for wire in self._wires.values() if wire.round_trip), default=0.0)

    async def close(self) -> None:
        await self._credentials.close()
        while self._wires:
            await self._wires.popitem()[1].close()

    async def fetch(self, request: Request) -> bytes:
        if request.method == "GET" and request.on_data is None:
            with reading(request.action) as read:
                return await self.fetch(replace(request, on_data=lambda piece: read.advance(len(piece))))
        _, reply = await self._succeed(request, stream=False)
        return cast(bytes, reply.data)

    async def stream(self, request: Request) -> AsyncGenerator[bytes, None]:
        """The lines of the reply, as they come. Close it."""
        wire, reply = await self._succeed(request, stream=True)
        return wire.lines(reply)

    async def _succeed(self, request: Request, *, stream: bool) -> tuple["Wire", "RESTResponse"]:
        settings = self._settings
        delays = list(settings.retry_delays[: 1 if request.fail_fast else None])
        pauses_left = settings.throttled_retries
        give_up = time.monotonic() + settings.retry_window
        maybe_stored = False
        while True:
            try:
                return await self._authenticated(request, stream=stream)
            except Unavailable as error:
                unsent = isinstance(error, NoConnection)
                maybe_stored |= request.stores and not unsent and not isinstance(error, Throttled)
                error.maybe_stored = maybe_stored
                if isinstance(error, Throttled | Postponed):
                    pauses_left -= 1
                    if pauses_left < 0 or time.monotonic() > give_up:
                        raise
                    if isinstance(error, Postponed):
                        await asyncio.sleep(error.seconds)
                    continue
                # Against a dead server, thousands of queued writes must not each sit out the schedule.
                if not delays or time.monotonic() > give_up or (unsent and self._unreachable):
                    self._unreachable = unsent
                    raise
                await asyncio.sleep(delays.pop(0) * random.uniform(1, 1.25))
            except BackendError as error:
                error.maybe_stored = maybe_stored
                if maybe_stored and not isinstance(error, Conflict | NotFound | EvictionBlocked):
                    message = f"A write got no good answer, and its repeat was refused: {error}"
                    unsure = Unavailable(message, error.status)
                    unsure.maybe_stored = True
                    raise unsure from error
                raise

    async def _authenticated(self, request: Request, *, stream: bool) -> tuple["Wire", "RESTResponse"]:
        """One attempt, and one more if a 401 leads to a new credential."""
        if not self._wires:
            # The client loads while a plugin runs; each takes most of a second.
            user = self._connection.user
            await asyncio.gather(self._wire(user.certificate, user.key), self._credentials.current())
        refreshed = False
        while True:
            while (pause := self._paused_until - time.monotonic()) > 0:  # noqa: ASYNC110 (a time, no event)
                await asyncio.sleep(pause)
            credential = await self._credentials.current()
            wire = await self._wire(credential.certificate, credential.key)
            reply = await wire.send(request, credential.authorization, stream=stream)
            self._unreachable = False
            credential.accepted |= reply.status != 401
            for header in reply.headers.getall("Warning", ()):
                for text in warnings_in(header):
                    note_warning(text)
            if reply.status < 300:
                return wire, reply
            error = self._failure(request, reply)
            if not isinstance(error, Unauthorized) or refreshed or not self._credentials.refused(credential):
                raise error
            refreshed = True

    def _failure(self, request: Request, reply: "RESTResponse") -> BackendError:
        retry_after = reply.headers.get("Retry-After", "")
        error = failure(request, reply.status, cast(bytes, reply.data), retry_after)
        seconds = min(float(retry_after) if retry_after.isdecimal() else 1, self._settings.longest_pause)
        # A budget or a webhook speaks for one pod, in a Status. A busy server sends plain text.
        if isinstance(error, Throttled) or (isinstance(error, EvictionBlocked) and not error.status):
            self._paused_until = max(self._paused_until, time.monotonic() + seconds)
        elif isinstance(error, Postponed):
            error.seconds = seconds
        return error

    async def _wire(self, certificate: bytes, key: bytes) -> "Wire":
        async with self._wiring:
            if certificate not in self._wires:
                self._wires[certificate] = await asyncio.to_thread(self._load_wire, certificate, key)
            return self._wires[certificate]

    def _load_wire(self, certificate: bytes, key: bytes) -> "Wire":
        from nodeplan.cluster.backend.live._wire import Wire

        return Wire(self._connection, self._settings, certificate, key)
