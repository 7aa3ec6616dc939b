"""The admin's command, run for one node. The cluster's text reaches it only as environment variables."""

import asyncio
import fcntl
import os
import signal
import subprocess
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple
from urllib.parse import quote

from nodeplan.errors import NodeplanError
from nodeplan.inventory.model import Inventory
from nodeplan.kube.node import Node
from nodeplan.tasks import uninterrupted

_ADDRESS_TYPES = ("InternalIP", "ExternalIP", "InternalDNS", "ExternalDNS", "Hostname")
_SECONDS_TO_STOP, _POLL_SECONDS = 5, 0.05
_LINES_SHOWN, _BYTES_SHOWN = 10, 2000


class CommandFailed(NodeplanError):
    title = "The command failed"


class Job(NamedTuple):
    node: Node
    variables: dict[str, str]
    log: Path
    timeout: float


Service = Callable[[Job], Awaitable[None]]
"""What is done to a node once it is empty. It raises a NodeplanError to stop the roll."""


def log_file(state_folder: Path, roll: str, node: str) -> Path:
    return state_folder / "rolls" / f"roll-{quote(roll, safe='')}" / f"{quote(node, safe='')[-250:]}.log"


def variables_for(node: Node, inventory: Inventory | None) -> dict[str, str]:
    resolved = inventory.resolve(node.name, node) if inventory else None
    ssh = resolved.ssh if resolved else inventory.ssh if inventory else {}
    declared = resolved.declared.address if resolved and resolved.declared else ""
    # A kubelet reports its own addresses, and ssh would take one that starts with a dash for an option.
    reported = (
        address
        for address in map(node.address, _ADDRESS_TYPES)
        if address.isprintable() and not address.startswith("-")
    )
    return {
        "NODEPLAN_NODE": node.name,
        "NODEPLAN_NODE_ADDRESS": declared or next(filter(None, reported), node.name),
        **{f"NODEPLAN_SSH_{key.upper()}": setting.value for key, setting in ssh.items()},
    }


async def rehearse(job: Job) -> None:
    """On a mock cluster. Its nodes may name real machines, which were not drained."""


@dataclass(frozen=True, slots=True)
class Command:
    text: str

    async def __call__(self, job: Job) -> None:
        try:
            with open_log(job.log) as log:
                # Where a file system has no locks, `is_log_in_use` says that it cannot tell.
                with suppress(OSError):
                    fcntl.flock(log, fcntl.LOCK_SH)
                start = log.tell()
                process = _start(self.text, job.variables, log)
        except (OSError, ValueError) as error:
            raise CommandFailed(f"The command could not be started: {error}") from error
        try:
            async with asyncio.timeout(job.timeout or None):
                code = await _ended(process)
        except TimeoutError:
            await uninterrupted(_stop(process))
            raise _failure(f"did not end within --run-timeout, {job.timeout:g} s", job.log, start) from None
        except asyncio.CancelledError:
            await _stop(process)
            raise
        if code:
            raise _failure(
                f"exited with {code}" if code > 0 else f"was killed by signal {-code}", job.log, start
            )


def is_log_in_use(log: Path) -> bool | None:
    """Whether any process of a command is left, which each holds the log's lock. None if that is unknown.

    Unlike a process ID, the lock covers the shell's children, and is not given to another process later.
    """
    try:
        if not log.is_file():
            return None
        with log.open("rb") as stream:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return True if isinstance(error, BlockingIOError) else None
    return False


def open_log(log: Path) -> BinaryIO:
    log.parent.mkdir(parents=True, exist_ok=True)
    return os.fdopen(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab")


def _start(text: str, variables: dict[str, str], log: BinaryIO) -> subprocess.Popen[bytes]:
    """Not by asyncio, which on a cancellation just then kills the shell and leaves the shell's children."""
    return subprocess.Popen(
        text,
        shell=True,
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        # The lock then outlasts a command that redirects its output.
        pass_fds=[log.fileno()],
        env=os.environ | variables,
        start_new_session=True,
    )


async def _ended(process: subprocess.Popen[bytes]) -> int:
    # A thread for each would run out in a large wave.
    while (code := process.poll()) is None:  # noqa: ASYNC110
        await asyncio.sleep(_POLL_SECONDS)
    return code


async def _stop(process: subprocess.Popen[bytes]) -> None:
    """The whole process group: the shell can end before what it started."""
    try:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGTERM)
            for _ in range(round(_SECONDS_TO_STOP / _POLL_SECONDS)):
                await asyncio.sleep(_POLL_SECONDS)
                # A shell that has ended stays in its group until it is reaped.
                process.poll()
                os.killpg(process.pid, 0)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    await _ended(process)


def _failure(how: str, log: Path, start: int) -> CommandFailed:
    """The output may hold secrets, so it is a note: shown to the admin, and never stored in the cluster."""
    failure = CommandFailed(f"The command {how}. Its output is in {log}")
    with suppress(OSError), log.open("rb") as stream:
        stream.seek(max(start, log.stat().st_size - _BYTES_SHOWN))
        for line in stream.read(_BYTES_SHOWN).decode(errors="replace").splitlines()[-_LINES_SHOWN:]:
            failure.add_note(line)
    return failure
