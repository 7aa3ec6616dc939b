"""A credential plugin's process. Everything here blocks, since an app must stand still while it prompts."""

import os
import signal
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from io import FileIO
from subprocess import DEVNULL, PIPE, Popen

_LINGERING_SECONDS = 1
"""A plugin that has printed something and still runs after this long is waiting for a person."""
_MOST_OUTPUT_BYTES = 1024 * 1024


class PluginProcess:
    """One that is not `attached` has no way to open the terminal behind an app's back."""

    def __init__(
        self, command: Sequence[str], environment: Mapping[str, str], *, attached: bool, interactive: bool
    ) -> None:
        self.answer = bytearray()
        self.messages = bytearray()
        self.exit_code: int | None = None
        """None if it was still running when the wait for it ended."""
        self._attached = attached
        self._shown = False
        self._showing = threading.Lock()
        self._spoke_or_exited = threading.Event()
        self._exited = threading.Event()
        self._process = Popen(
            command,
            env=environment,
            stdin=None if interactive else DEVNULL,
            stdout=PIPE,
            stderr=PIPE,
            bufsize=0,
            start_new_session=not attached,
        )
        self._readers = [
            threading.Thread(target=self._collect, args=(self._process.stdout, self.answer), daemon=True),
            threading.Thread(target=self._collect, args=(self._process.stderr, self.messages), daemon=True),
        ]
        for thread in (*self._readers, threading.Thread(target=self._reap, daemon=True)):
            thread.start()

    def waits_for_a_person(self, seconds: float) -> bool:
        """As when it shows an address to sign in at. Otherwise it has exited, or its time is up."""
        return self._spoke_or_exited.wait(seconds) and not self._has_exited(_LINGERING_SECONDS)

    def converse(self, seconds: float) -> None:
        """Show its messages, past and to come, until it exits."""
        with self._showing:
            self._shown = True
            _show(bytes(self.messages))
        self._has_exited(seconds)
        self._shown = False

    def stop(self) -> None:
        if self._exited.is_set():
            return
        if self._attached or sys.platform == "win32":
            self._process.kill()
        else:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    @contextmanager
    def stopped_by_ctrl_c(self) -> Iterator[None]:
        """So that Ctrl-C at a prompt gives up signing in, and returns to the app."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        previous = signal.signal(signal.SIGINT, lambda *_: self.stop())
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)

    def _has_exited(self, seconds: float) -> bool:
        if not self._exited.wait(seconds):
            return False
        for reader in self._readers:
            # A browser that it started may keep the pipes open.
            reader.join(_LINGERING_SECONDS)
        self.exit_code = self._process.returncode
        return True

    def _reap(self) -> None:
        self._process.wait()
        self._exited.set()
        self._spoke_or_exited.set()

    def _collect(self, pipe: FileIO, kept: bytearray) -> None:
        with pipe:
            while chunk := pipe.read(_MOST_OUTPUT_BYTES):
                with self._showing:
                    kept += chunk
                    del kept[:-_MOST_OUTPUT_BYTES]
                    if kept is self.messages:
                        self._spoke_or_exited.set()
                        if self._shown:
                            _show(chunk)


@contextmanager
def terminal_modes_kept() -> Iterator[None]:
    """A plugin that is stopped at a password prompt would leave the terminal without echo."""
    if sys.platform == "win32" or not os.isatty(0):
        yield
        return
    import termios

    modes = termios.tcgetattr(0)
    try:
        yield
    finally:
        # Setting them needlessly would stop a job that runs in the background.
        if termios.tcgetattr(0) != modes:
            termios.tcsetattr(0, termios.TCSANOW, modes)


def _show(message: bytes) -> None:
    # An app replaces sys.stderr.
    with suppress(OSError):
        os.write(2, message)
