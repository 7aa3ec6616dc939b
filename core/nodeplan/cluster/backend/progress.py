"""Telling a person about reads that take long."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from asyncio import TimerHandle

SLOW_SECONDS = 1.0
_TICK_SECONDS = 0.2


@dataclass(slots=True, eq=False)
class Read:
    action: str
    """In RBAC's words: `list pods`."""
    started: float | None = None
    """None until it is sent: before that, a credential plugin may be using the terminal."""
    size: int = 0
    """The bytes of JSON so far."""

    @property
    def seconds(self) -> float:
        return 0 if self.started is None else time.monotonic() - self.started

    def advance(self, size: int) -> None:
        self.started = self.started or time.monotonic()
        self.size += size


class _Reporter:
    def __init__(self, show: Callable[[Sequence[Read]], None]) -> None:
        self._show = show
        self._reads: list[Read] = []
        self._shown: list[Read] = []
        self._timer: TimerHandle | None = None

    def add(self, read: Read) -> None:
        self._reads.append(read)
        if self._timer is None:
            self._tick()

    def remove(self, read: Read) -> None:
        self._reads.remove(read)
        if read in self._shown:
            self._report()
        if self._timer and not self._reads:
            self._timer.cancel()
            self._timer = None

    def _tick(self) -> None:
        # Every command sets up a reporter, also those that never need asyncio.
        import asyncio

        self._timer = asyncio.get_running_loop().call_later(_TICK_SECONDS, self._tick)
        self._report()

    def _report(self) -> None:
        before, self._shown = self._shown, [read for read in self._reads if read.seconds >= SLOW_SECONDS]
        if before or self._shown:
            self._show(self._shown)


_reporter: ContextVar[_Reporter | None] = ContextVar("read_reporter", default=None)


@contextmanager
def slow_reads(show: Callable[[Sequence[Read]], None]) -> Iterator[None]:
    """Calls `show` several times a second with the slow reads of the block, and with none once they end."""
    token = _reporter.set(_Reporter(show))
    try:
        yield
    finally:
        _reporter.reset(token)


@contextmanager
def reading(action: str) -> Iterator[Read]:
    read, reporter = Read(action), _reporter.get()
    if reporter:
        reporter.add(read)
    try:
        yield read
    finally:
        if reporter:
            reporter.remove(read)
