"""Running requests side by side."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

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
