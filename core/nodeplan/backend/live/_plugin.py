"""Running a credential plugin."""

import asyncio
import json
import math
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from datetime import datetime
from subprocess import DEVNULL, PIPE
from typing import Annotated, Any, cast

import msgspec

from nodeplan.backend.errors import Unauthorized
from nodeplan.backend.live.connection import Cluster, Plugin
from nodeplan.backend.live.settings import Settings
from nodeplan.text import printable

Terminal = Callable[[], AbstractContextManager[object]]

_LINGERING_SECONDS = 1
"""A plugin that has printed something and still runs after this long is waiting for a person."""
_MOST_OUTPUT_BYTES = 1024 * 1024
_MOST_SHOWN_CHARACTERS = 2000


class Issued(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None

    @property
    def expires(self) -> float:
        """One that seems expired on arrival means a skewed clock, so it is used until the server objects."""
        moment = self.expiration_timestamp.timestamp() if self.expiration_timestamp else math.inf
        return moment if moment > time.time() else math.inf


class _ExecCredential(msgspec.Struct, rename="camel"):
    api_version: str
    status: Issued


class _Output(asyncio.SubprocessProtocol):
    """Collects what a plugin prints."""

    def __init__(self) -> None:
        self.answer = bytearray()
        self.messages = bytearray()
        self.has_spoken = asyncio.Event()
        self.has_exited = asyncio.Event()
        self.is_complete = asyncio.Event()
        self._shown = False

    def show_messages(self) -> None:
        self._shown = True
        _show(bytes(self.messages))

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        chunk = cast(bytes, data)
        kept = self.answer if fd == 1 else self.messages
        kept += chunk
        del kept[:-_MOST_OUTPUT_BYTES]
        if fd == 2:
            self.has_spoken.set()
            if self._shown:
                _show(chunk)

    def process_exited(self) -> None:
        self.has_exited.set()
        self.has_spoken.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_complete.set()


class PluginRunner:
    """Takes the terminal from an app only when the plugin needs it, since most never do."""

    def __init__(
        self, plugin: Plugin, cluster: Cluster, settings: Settings, terminal: Terminal | None
    ) -> None:
        self._plugin = plugin
        self._cluster = cluster
        self._settings = settings
        self._terminal = terminal

    async def run(self, *, expect_prompt: bool) -> Issued:
        """Raises Unauthorized, with the plugin's own words."""
        mode = self._plugin.interactive_mode
        may_prompt = mode != "Never" and (self._terminal is not None or os.isatty(0))
        if mode == "Always" and not may_prompt:
            raise self._failure("needs a terminal (interactiveMode: Always), and there is none.")
        attached = may_prompt and (mode == "Always" or expect_prompt or self._terminal is None)
        code, output = await self._execute(attached=attached)
        if code and may_prompt and not attached:
            code, output = await self._execute(attached=True)
        if code is None:
            raise self._failure("did not finish in time, and was stopped.", output)
        if code:
            raise self._failure(f"failed with exit code {code}.", output)
        return self._issued(output)

    async def _execute(self, *, attached: bool) -> tuple[int | None, _Output]:
        """The exit code, which is None after a timeout."""
        # Closed by hand, so that no exception passes through the terminal and leaves an app suspended.
        held = ExitStack()
        try:
            if attached:
                held.enter_context((self._terminal or nullcontext)())
            process, output = await self._start(attached=attached)
            held.callback(_stop, process, whole_group=not attached)
            if attached or await self._waits_for_a_person(output):
                if not attached:
                    held.enter_context((self._terminal or nullcontext)())
                output.show_messages()
                await _is_set(output.has_exited, self._settings.prompt_timeout)
            if output.has_exited.is_set():
                # A browser that it started may keep the pipes open.
                await _is_set(output.is_complete, _LINGERING_SECONDS)
            return process.get_returncode(), output
        finally:
            held.close()

    async def _waits_for_a_person(self, output: _Output) -> bool:
        """As when it shows a sign-in address. Otherwise it has exited or timed out when this returns."""
        if self._terminal is None and not os.isatty(2):
            await _is_set(output.has_exited, self._settings.plugin_timeout)
            return False
        has_spoken = await _is_set(output.has_spoken, self._settings.plugin_timeout)
        return has_spoken and not await _is_set(output.has_exited, _LINGERING_SECONDS)

    async def _start(self, *, attached: bool) -> tuple[asyncio.SubprocessTransport, _Output]:
        plugin = self._plugin
        spec: dict[str, Any] = {"interactive": attached}
        if plugin.provide_cluster_info:
            spec["cluster"] = self._cluster.fields() | {"config": self._cluster.plugin_config}
        request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
        try:
            return await asyncio.get_running_loop().subprocess_exec(
                _Output,
                plugin.command,
                *plugin.arguments,
                env=os.environ | dict(plugin.environment) | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
                stdin=None if attached else DEVNULL,
                stdout=PIPE,
                stderr=PIPE,
                # In a session of its own it cannot open the terminal behind the app's back.
                start_new_session=not attached,
            )
        except OSError as error:
            raise self._failure(f"cannot be run: {error.strerror}.\n{plugin.install_hint}") from error
        except ValueError as error:
            raise self._failure(f"cannot be run: {error}.") from error

    def _issued(self, output: _Output) -> Issued:
        # The answer is never quoted: even a broken one may hold the secret.
        try:
            answer = msgspec.json.decode(output.answer, type=_ExecCredential)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise self._failure(f"did not print an ExecCredential: {error}.", output) from None
        issued = answer.status
        if answer.api_version != self._plugin.api_version:
            raise self._failure(
                f"answered in {answer.api_version}, but the kubeconfig asks for {self._plugin.api_version}."
            )
        if bool(issued.client_certificate_data) != bool(issued.client_key_data):
            raise self._failure("gave a certificate or a key without the other.", output)
        if not (issued.token or issued.client_certificate_data):
            raise self._failure("gave neither a token nor a certificate.", output)
        return issued

    def _failure(self, cause: str, output: _Output | None = None) -> Unauthorized:
        words = output.messages.decode(errors="replace").strip()[-_MOST_SHOWN_CHARACTERS:] if output else ""
        lines = f"The credential plugin {self._plugin.command} {cause}\n{words}".strip().splitlines()
        return Unauthorized("\n".join(map(printable, lines)))


async def _is_set(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


def _stop(process: asyncio.SubprocessTransport, *, whole_group: bool) -> None:
    if whole_group and process.get_returncode() is None and sys.platform != "win32":
        with suppress(ProcessLookupError):
            os.killpg(process.get_pid(), signal.SIGKILL)
    process.close()


def _show(message: bytes) -> None:
    # An app replaces sys.stderr.
    with suppress(OSError):
        os.write(2, message)
