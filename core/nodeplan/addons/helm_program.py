"""The real `helm` program, on exactly one connection's cluster and identity."""

import asyncio
import json
import os
import shutil
import signal
import sys
import tempfile
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from nodeplan.addons.helm import HelmError, HelmFailed, Installed, KindNotServed, ReleaseNotFound, Wanted
from nodeplan.backend.live.connection import Connection
from nodeplan.files.disk import write_atomically
from nodeplan.files.yaml_writer import dump_yaml

_PATIENCE_SECONDS = 180
"""For a call that waits for no pod."""
_WAITS_IN_AN_UPGRADE = 3
"""Helm's timeout applies in turn to the hooks before, the objects, and the hooks after."""
_GRACE_SECONDS = 10
# These would override the kubeconfig, or print the values.
_DROPPED_VARIABLES = ("HELM_KUBE", "HELM_NAMESPACE", "HELM_DEBUG")

_Shape = TypeVar("_Shape")


class _Metadata(msgspec.Struct):
    chart: str
    version: str
    status: str
    revision: int


class _Info(msgspec.Struct):
    status: str


class _Upgraded(msgspec.Struct):
    info: _Info


class HelmProgram:
    def __init__(self, connection: Connection) -> None:
        program = shutil.which("helm")
        if program is None:
            raise HelmError("Releases need helm on PATH. Install it: https://helm.sh/docs/intro/install/")
        self._program = Path(program).absolute()
        self._connection = connection

    async def installed(self, wanted: Wanted) -> Installed | None:
        name = wanted.release.name
        try:
            latest = _decoded(await self._run(wanted, "get", "metadata", name, "--output=json"), _Metadata)
        except ReleaseNotFound:
            return None
        revision = f"--revision={latest.revision}"
        values = await self._run(wanted, "get", "values", name, revision, "--output=json")
        manifest = await self._run(wanted, "get", "manifest", name, revision)
        given = _decoded(values, dict[str, Any]) if values.strip() != b"null" else {}
        return Installed(latest.chart, latest.version, latest.status, latest.revision, given, manifest)

    async def render(self, wanted: Wanted, *, against_cluster: bool, is_upgrade: bool) -> bytes:
        options = ["--include-crds", "--skip-tests"]
        options += ["--validate"] if against_cluster else []
        options += ["--is-upgrade"] if is_upgrade else []
        return await self._run(wanted, "template", *_chart_arguments(wanted), *options)

    async def upgrade(self, wanted: Wanted, *, dry_run: bool) -> str:
        seconds = wanted.release.wait_seconds
        # Without --reset-values, a release whose values are all removed would keep the old ones.
        options = ["--install", "--reset-values", "--wait", f"--timeout={seconds}s", "--output=json"]
        options += ["--dry-run=server"] if dry_run else []
        patience = _PATIENCE_SECONDS + _WAITS_IN_AN_UPGRADE * seconds
        answer = await self._run(wanted, "upgrade", *_chart_arguments(wanted), *options, seconds=patience)
        return _decoded(answer, _Upgraded).info.status

    async def _run(self, wanted: Wanted, *arguments: str, seconds: int = _PATIENCE_SECONDS) -> bytes:
        with tempfile.TemporaryDirectory(prefix="nodeplan-helm-") as folder:
            kubeconfig = Path(folder, ".kubeconfig")
            write_atomically(
                kubeconfig, json.dumps(self._connection.kubeconfig_document()).encode(), mode=0o600
            )
            process = await self._start(
                folder, *arguments, f"--namespace={wanted.namespace}", f"--kubeconfig={kubeconfig}"
            )
            values = dump_yaml(wanted.values).encode() if "--values=-" in arguments else b""
            try:
                answer, messages = await asyncio.wait_for(process.communicate(values), seconds)
            except TimeoutError as error:
                raise HelmError(f"helm {arguments[0]} did not end within {seconds} s.") from error
            finally:
                await _stop(process)
        if process.returncode:
            raise _failure(_cause(messages) or f"helm ended with code {process.returncode}.")
        return answer

    async def _start(self, folder: str, *arguments: str) -> Process:
        try:
            return await asyncio.create_subprocess_exec(
                self._program,
                *arguments,
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                env={
                    name: text for name, text in os.environ.items() if not name.startswith(_DROPPED_VARIABLES)
                },
                # Helm may prefer a local folder with the chart's name to the repository.
                cwd=folder,
                # A credential plugin must not take the terminal from an app.
                start_new_session=True,
            )
        except OSError as error:
            raise HelmError(f"{self._program} cannot be run: {error.strerror}.") from error


def _chart_arguments(wanted: Wanted) -> list[str]:
    release = wanted.release
    if release.repository.startswith("oci://"):
        source = [f"{release.repository.rstrip('/')}/{release.chart}"]
    else:
        source = [release.chart, f"--repo={release.repository}"]
    return [release.name, *source, f"--version={release.version}", "--values=-"]


async def _stop(process: Process) -> None:
    """Asked first, so that Helm marks the release as failed. One left pending blocks every later upgrade."""
    if process.returncode is not None:
        return
    with suppress(ProcessLookupError):
        process.terminate()
        try:
            await asyncio.wait_for(process.wait(), _GRACE_SECONDS)
        except TimeoutError:
            if sys.platform == "win32":
                process.kill()
            else:  # With any credential plugin, which would hold the pipes open.
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()


def _cause(messages: bytes) -> str:
    """Without the warnings that come before it."""
    before, marker, error = f"\n{messages.decode(errors='replace')}".partition("\nError: ")
    return (error if marker else before).partition("\nUse --debug flag")[0].strip()


def _failure(cause: str) -> HelmFailed:
    """Helm has one exit code for every failure, so its words are all there is to go by."""
    if cause.endswith("release: not found"):
        return ReleaseNotFound(cause)
    return KindNotServed(cause) if "ensure CRDs are installed first" in cause else HelmFailed(cause)


def _decoded(answer: bytes, shape: type[_Shape]) -> _Shape:
    # Helm may report on a download before it gives its JSON, which is one line.
    try:
        return msgspec.json.decode(answer.strip().rpartition(b"\n")[2], type=shape)
    except msgspec.DecodeError as error:
        raise HelmError(f"helm's answer is not what nodeplan expects: {error}.") from error
