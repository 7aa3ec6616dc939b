"""How often to ask the cluster again."""

import asyncio
import time
from collections.abc import Awaitable, Callable

_SHORTEST, _LONGEST = 0.1, 3.0


class Pace:
    """Asks often while things move, so that waiting adds about a tenth to how long they take."""

    def __init__(self) -> None:
        self._moved = self._woke = time.monotonic()

    @property
    def idle(self) -> float:
        """The seconds since something last moved."""
        return time.monotonic() - self._moved

    def moved(self) -> None:
        self._moved = time.monotonic()

    async def rest(self) -> None:
        # A server that is slow to answer gets as long again for its other work.
        await asyncio.sleep(min(max(_SHORTEST, self.idle / 10, time.monotonic() - self._woke), _LONGEST))
        self._woke = time.monotonic()


async def briefly_until(condition: Callable[[], Awaitable[bool]], seconds: float = 3) -> None:
    """For a controller that normally follows at once, and without which the work can still go on."""
    pace = Pace()
    while not await condition() and pace.idle < seconds:
        await pace.rest()
