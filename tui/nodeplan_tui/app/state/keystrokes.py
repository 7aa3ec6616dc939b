"""When a key was last pressed, so that background work can give way to a person."""

import asyncio
import time

from nodeplan.tasks import wait_at_most

LULL_SECONDS = 0.3


class Keystrokes:
    def __init__(self) -> None:
        self._lull_begins = 0.0

    def note(self) -> None:
        self._lull_begins = time.monotonic() + LULL_SECONDS

    async def lull(self, most_seconds: float, unless: asyncio.Event | None = None) -> None:
        """Until no key has come for a moment, but for `most_seconds` at most."""
        deadline, urgent = time.monotonic() + most_seconds, unless or asyncio.Event()
        while not urgent.is_set() and (left := min(self._lull_begins, deadline) - time.monotonic()) > 0:
            await wait_at_most(urgent, left)
