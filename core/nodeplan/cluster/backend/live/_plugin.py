"""Running a credential plugin, with the terminal if it needs one."""

import asyncio
import json
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from datetime import datetime
from io import FileIO
from subprocess import DEVNULL, PIPE, Popen
from typing import Annotated, Any

import msgspec

from nodeplan.cluster.backend.errors import Unauthorized
from nodeplan.cluster.backend.live.connection import Cluster, Plugin
from nodeplan.cluster.backend.live.settings import Settings
from nodeplan.text import printable

# A credential plugin's process. Everything here blocks, since an app must stand still while it prompts.


_LINGERING_SECONDS = 1
"""A plugin that has printed something and still runs after this long is waiting for a person."""
_MOST_OUTPUT_BYTES = 1024 * 1024


class PluginProcess:
    """A credential plugin's process. Unless `attached`, it cannot open the terminal behind an app's back."""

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
        """Whether the plugin waits, as at an address to sign in at, rather than has exited or timed out."""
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
        """Makes Ctrl-C at a prompt give up signing in, and return to the app."""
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


Terminal = Callable[[], AbstractContextManager[object]]

_MOST_SHOWN_CHARACTERS = 2000


class Issued(msgspec.Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None

    @property
    def expires(self) -> float:
        """One that seems expired on arrival means a skewed clock, so it is used until the server objects."""
        moment = self.expiration_timestamp.timestamp() if self.expiration_timestamp else math.inf
        return moment if moment > time.time() else math.inf


class _ExecCredential(msgspec.Struct, rename="camel"):
    api_version: str
    status: Issued


class PluginRunner:
    """Takes the terminal from an app only when the plugin needs it, since most never do."""

    def __init__(
        self, plugin: Plugin, cluster: Cluster, settings: Settings, terminal: Terminal | None
    ) -> None:
        self._plugin = plugin
        self._cluster = cluster
        self._settings = settings
        self._terminal = terminal
        self._hopeless: bytes | None = None
        """The words of a failure that the terminal did not cure."""

    async def run(self, *, expect_prompt: bool) -> Issued:
        """Raises Unauthorized, with the plugin's own words."""
        mode = self._plugin.interactive_mode
        may_prompt = self._may_read_input()
        if mode == "Always" and not may_prompt:
            raise self._failure("needs a terminal (interactiveMode: Always), and there is none.")
        attached = may_prompt and (mode == "Always" or expect_prompt or self._terminal is None)
        process = await self._execute(attached=attached)
        words = bytes(process.messages)
        # The mode is only about standard input: any plugin may ask on /dev/tty, as kubectl lets it.
        terminal_may_help = (may_prompt or b"/dev/tty" in words) and words != self._hopeless
        if not attached and (process.exit_code or 0) > 0 and terminal_may_help:
            process = await self._execute(attached=True)
            self._hopeless = words if process.exit_code and process.messages == words else None
        if process.exit_code is None:
            raise self._failure("did not finish in time, and was stopped.", process)
        if process.exit_code < 0:
            raise self._failure("was interrupted.", process)
        if process.exit_code:
            raise self._failure(f"failed with exit code {process.exit_code}.", process)
        return self._issued(process)

    def _may_read_input(self) -> bool:
        return self._plugin.interactive_mode != "Never" and (self._terminal is not None or os.isatty(0))

    async def _execute(self, *, attached: bool) -> PluginProcess:
        settings = self._settings
        # `closing` keeps exceptions from the terminal, which would leave an app suspended.
        with closing(ExitStack()) as held:
            if attached:
                self._take_terminal(held)
            process = self._start(attached=attached)
            held.callback(process.stop)
            if not attached:
                if not await asyncio.to_thread(process.waits_for_a_person, settings.plugin_timeout):
                    return process
                self._take_terminal(held)
            if self._terminal is None:
                await asyncio.to_thread(process.converse, settings.prompt_timeout)
            else:
                # The loop is blocked on purpose: a suspended Textual app that goes on drawing deadlocks.
                with process.stopped_by_ctrl_c():
                    process.converse(settings.prompt_timeout)
            return process

    def _take_terminal(self, held: ExitStack) -> None:
        if self._terminal:
            held.enter_context(self._terminal())
        held.enter_context(terminal_modes_kept())

    def _start(self, *, attached: bool) -> PluginProcess:
        plugin = self._plugin
        interactive = attached and self._may_read_input()
        spec: dict[str, Any] = {"interactive": interactive}
        if plugin.provide_cluster_info:
            spec["cluster"] = self._cluster.fields() | {"config": self._cluster.plugin_config}
        request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
        environment = os.environ | dict(plugin.environment) | {"KUBERNETES_EXEC_INFO": json.dumps(request)}
        try:
            return PluginProcess(
                [plugin.command, *plugin.arguments], environment, attached=attached, interactive=interactive
            )
        except OSError as error:
            raise self._failure(f"cannot be run: {error.strerror}.\n{plugin.install_hint}") from error
        except ValueError as error:
            raise self._failure(f"cannot be run: {error}.") from error

    def _issued(self, process: PluginProcess) -> Issued:
        # The answer is never quoted: even a broken one may hold the secret.
        try:
            answer = msgspec.json.decode(process.answer, type=_ExecCredential)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise self._failure(f"did not print an ExecCredential in JSON: {error}.", process) from None
        issued = answer.status
        if answer.api_version != self._plugin.api_version:
            raise self._failure(
                f"answered in {answer.api_version}, but the kubeconfig asks for {self._plugin.api_version}."
            )
        if bool(issued.client_certificate_data) != bool(issued.client_key_data):
            raise self._failure("gave a certificate or a key without the other.", process)
        if not (issued.token or issued.client_certificate_data):
            raise self._failure("gave neither a token nor a certificate.", process)
        return issued

    def _failure(self, cause: str, process: PluginProcess | None = None) -> Unauthorized:
        words = process.messages.decode(errors="replace").strip()[-_MOST_SHOWN_CHARACTERS:] if process else ""
        lines = f"The credential plugin {self._plugin.command} {cause}\n{words}".strip().splitlines()
        return Unauthorized("\n".join(map(printable, lines)))
