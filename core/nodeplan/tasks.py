"""Running requests side by side, and how often to ask the cluster again."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


async def concurrently(
    work: Callable[[_Item], Awaitable[_Result]], items: Iterable[_Item], most: int
) -> list[_Result]:
    """The results in the order of the items. The first exception stops the rest and is raised as it is."""
    numbered = list(enumerate(items))
    queue = iter(numbered)
    results: dict[int, _Result] = {}

    async def worker() -> None:
        for number, item in queue:
            results[number] = await work(item)

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in numbered[:most]:
                workers.create_task(worker())
    except ExceptionGroup as failures:
        first = failures.exceptions[0]
        raise first from first.__cause__
    return [results[number] for number, _ in numbered]


@asynccontextmanager
async def started(work: Coroutine[Any, Any, _Result]) -> AsyncIterator[asyncio.Task[_Result]]:
    """Runs beside the block, which awaits it for its result or error. It does not outlive the block."""
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


async def uninterrupted(work: Coroutine[Any, Any, _Result]) -> _Result:
    """For cleaning up: a first cancellation takes effect only once the work is done."""
    task = asyncio.create_task(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await task
        raise


async def wait_at_most(event: asyncio.Event, seconds: float | None) -> None:
    """Until the event is set or the time is up. None sets no limit."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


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
