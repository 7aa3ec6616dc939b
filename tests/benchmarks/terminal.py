"""A program in a private tmux server, watched from outside.

One control-mode client sends the keys, hears of output and reads the screen, so nothing is started or polled
while the clock runs.
"""

import os
import re
import select
import shlex
import signal
import subprocess
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.benchmarks.processes import to_megabytes
from tests.support.programs import find_program

COLUMNS, LINES = 180, 50
_LEAST_SECONDS_BETWEEN_LOOKS = 0.002


@contextmanager
def launched(home, *command):
    tmux = [find_program("tmux"), "-L", f"bench-{uuid.uuid4().hex}", "-f", os.devnull, "-u"]
    session = ["-C", "new-session", "-x", str(COLUMNS), "-y", str(LINES), "cat"]
    options = {"env": home.environment | {"TMUX_TMPDIR": str(home.folder)}, "cwd": home.folder}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([*tmux, *session], **options, **pipes) as client:
        try:
            terminal = Terminal(client, command)
            try:
                yield terminal
            finally:
                terminal.stop()
        finally:
            # The server would wait for ever for a client whose output is not read.
            client.kill()
            subprocess.run([*tmux, "kill-server"], **options, check=False)


class Terminal:
    def __init__(self, client, command):
        self._client = client
        self._unread = b""
        self._has_output = False
        self._reply()
        self._ask("set-option remain-on-exit on")
        self.started = time.perf_counter()
        # With several words, tmux starts the program itself and no shell.
        self._ask(f"respawn-pane -k {shlex.join(['env', *map(str, command)])}")
        self._pid = int(self._ask("display-message -p '#{pane_pid}'"))

    def screen(self):
        self._has_output = False
        return self._ask("capture-pane -p")

    def press(self, *keys):
        self._ask(f"send-keys {shlex.join(keys)}")

    def wait_for(self, shows, timeout=180):
        """Gives the time at which `shows(screen)` was first seen to hold."""
        deadline = time.perf_counter() + timeout
        while not shows(screen := self.screen()):
            assert time.perf_counter() < deadline, f"the screen never changed as expected:\n{screen}"
            assert "Pane is dead" not in screen, screen
            time.sleep(_LEAST_SECONDS_BETWEEN_LOOKS)
            while not self._has_output and self._line(timeout=1) is not None:
                pass
        return time.perf_counter()

    def time_key(self, key, shows):
        """Milliseconds from the key to its effect."""
        assert not shows(screen := self.screen()), f"{key} would change nothing:\n{screen}"
        pressed = time.perf_counter()
        self.press(key)
        return 1000 * (self.wait_for(shows, timeout=60) - pressed)

    def idle(self, seconds):
        """Keeps reading, as tmux holds a program up while its only client lags."""
        deadline = time.perf_counter() + seconds
        while (left := deadline - time.perf_counter()) > 0:
            self._line(timeout=left)

    def peak_megabytes(self):
        status = Path(f"/proc/{self._pid}/status").read_text()
        return to_megabytes(int(re.search(r"VmHWM:\s*(\d+)", status)[1]))

    def stop(self):
        """At once, so that its shutdown does not run into the next measurement."""
        with suppress(ProcessLookupError):
            os.kill(self._pid, signal.SIGKILL)

    def _ask(self, command):
        self._client.stdin.write(f"{command}\n".encode())
        return self._reply()

    def _reply(self):
        while not self._line().startswith(b"%begin "):
            pass
        lines = []
        while not (line := self._line()).startswith((b"%end ", b"%error ")):
            lines.append(line)
        assert line.startswith(b"%end "), lines
        return b"\n".join(lines).decode()

    def _line(self, timeout=None):
        while b"\n" not in self._unread:
            if not select.select([self._client.stdout], [], [], timeout)[0]:
                return None
            chunk = self._client.stdout.read(1 << 16)
            assert chunk, "tmux has gone"
            self._unread += chunk
        line, _, self._unread = self._unread.partition(b"\n")
        self._has_output |= line.startswith(b"%output ")
        return line
