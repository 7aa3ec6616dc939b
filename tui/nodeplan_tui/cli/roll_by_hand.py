"""A roll without --run: the admin services each node, and says when that is done."""

import asyncio
import os
import select
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from nodeplan.errors import NodeplanError
from nodeplan.operations.roll.command import CommandFailed, Job
from nodeplan_tui.cli.output import say

_STDIN = 0
_END_OF_INPUT = (b"", b"\x04")


class ByHand:
    """Waits for a key on a terminal, and for a line from a pipe. Nodes are asked about in turn."""

    def __init__(self) -> None:
        """Raises NodeplanError if no answer can ever come."""
        self._turn = asyncio.Lock()
        self._is_terminal = bool(sys.stdin) and sys.stdin.isatty()
        self._ahead = None if self._is_terminal else _take()
        if self._ahead == b"":
            raise NodeplanError(
                "Nothing was changed: without --run a roll waits for a key, and there is no input."
            )

    async def __call__(self, job: Job) -> None:
        async with self._turn:
            with _single_keys(self._is_terminal):
                say(f"{job.node.name} is cordoned and empty. Service it, and then press a key. Ctrl+C stops.")
                while (byte := await self._next()) != b"\n" and not (
                    self._is_terminal and byte not in _END_OF_INPUT
                ):
                    if byte in _END_OF_INPUT:
                        raise CommandFailed("The input ended before a key was pressed.")

    async def _next(self) -> bytes:
        while self._ahead is None:
            self._ahead = _take()
            await asyncio.sleep(0.05 if self._ahead is None else 0)
        byte, self._ahead = self._ahead, None
        return byte


def _take() -> bytes | None:
    """None if nothing is there yet. A thread that blocked on the read would outlive Ctrl+C."""
    try:
        return os.read(_STDIN, 1) if select.select([_STDIN], [], [], 0)[0] else None
    except OSError:
        return b""


@contextmanager
def _single_keys(is_terminal: bool) -> Iterator[None]:
    """Also drops what was typed before the question, which is no answer to it."""
    if not is_terminal:
        yield
        return
    import termios
    import tty

    before = termios.tcgetattr(_STDIN)
    tty.setcbreak(_STDIN, termios.TCSAFLUSH)
    try:
        yield
    finally:
        # The terminal may have hung up.
        with suppress(termios.error):
            termios.tcsetattr(_STDIN, termios.TCSAFLUSH, before)
