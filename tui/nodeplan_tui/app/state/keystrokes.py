"""When a key was last pressed, so that background work can give way to a person."""

import asyncio
import time

_LULL_SECONDS = 0.3


class Keystrokes:
    def __init__(self) -> None:
        self._lull_begins = 0.0

    def note(self) -> None:
        self._lull_begins = time.monotonic() + _LULL_SECONDS

    async def lull(self, most_seconds: float) -> None:
        """Returns once no key has come for a moment, or after `most_seconds` of typing."""
        deadline = time.monotonic() + most_seconds
        while (left := min(self._lull_begins, deadline) - time.monotonic()) > 0:  # noqa: ASYNC110 (a time)
            await asyncio.sleep(left)
