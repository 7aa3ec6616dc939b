"""The real `helm` program, on exactly one connection's cluster and identity."""

import asyncio
import json
import os
import re
import shutil
import signal
import sys
import tempfile
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from nodeplan.addons.helm.protocol import (
    FieldsOwned,
    HelmError,
    HelmFailed,
    Installed,
    KindNotServed,
    ReleaseNotFound,
    Wanted,
)
from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.cluster.backend.replies import note_warning
from nodeplan.files.disk import write_atomically
from nodeplan.files.yaml_writer import dump_yaml
from nodeplan.kube.version import parse_version

# What Helm prints on stderr. It has one exit code for every failure, so its words are read, only here.


# The log line of client-go, which quotes the text in its later versions.
_SERVER_WARNING = re.compile(r"^[IW][0-9]{4} .*? warnings\.go:[0-9]+\] (.+)$", re.MULTILINE)


def failure_in(messages: str, code: int) -> HelmFailed:
    """The error in Helm's output, without the warnings before it."""
    before, marker, error = f"\n{messages}".partition("\nError: ")
    cause = (error if marker else before).partition("\nUse --debug flag")[0].strip()
    if cause.endswith("release: not found"):
        return ReleaseNotFound(cause)
    if "ensure CRDs are installed first" in cause:
        return KindNotServed(cause)
    if "conflict occurred while applying" in cause:
        return FieldsOwned(cause)
    return HelmFailed(cause or f"helm ended with code {code}.")


def server_warnings_in(messages: str) -> list[str]:
    return [_unquoted(text).removeprefix("Warning: ") for text in _SERVER_WARNING.findall(messages)]


def _unquoted(text: str) -> str:
    try:
        return str(json.loads(text))
    except ValueError:
        return text


_PATIENCE_SECONDS = 180
"""For a call that waits for no pod."""
_WAITS_IN_AN_UPGRADE = 3
"""Helm's timeout applies in turn to the hooks before, the objects, and the hooks after."""
_GRACE_SECONDS = 10
# These would override the kubeconfig, or print the values.
_DROPPED_VARIABLES = ("HELM_KUBE", "HELM_NAMESPACE", "HELM_DEBUG")

_Shape = TypeVar("_Shape")


class _Metadata(msgspec.Struct, rename="camel"):
    chart: str
    version: str
    status: str
    revision: int
    apply_method: str = ""


class _Info(msgspec.Struct):
    status: str


class _Upgraded(msgspec.Struct):
    info: _Info


class HelmProgram:
    def __init__(self, backend: LiveBackend) -> None:
        program = shutil.which("helm")
        if program is None:
            raise HelmError("Releases need helm on PATH. Install it: https://helm.sh/docs/intro/install/")
        self._program = Path(program).absolute()
        self._backend = backend
        self._major: int | None = None

    async def major_version(self) -> int:
        if self._major is None:
            answer = (await self._run(None, "version", "--template={{.Version}}")).decode(errors="replace")
            try:
                self._major = parse_version(answer.strip()).major
            except ValueError as error:
                raise HelmError(f"helm does not say which version it is: {error}") from error
        return self._major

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
        return Installed(
            latest.chart,
            latest.version,
            latest.status,
            latest.revision,
            given,
            manifest,
            latest.apply_method == "ssa",
        )

    async def render(self, wanted: Wanted, *, against_cluster: bool, is_upgrade: bool) -> bytes:
        options = ["--include-crds", "--skip-tests"]
        options += ["--is-upgrade"] if is_upgrade else []
        if against_cluster:
            # Helm 3 needs --validate to ask for the cluster's kinds, and the other to run `lookup`.
            options += ["--dry-run=server", *(["--validate"] if await self.major_version() < 4 else [])]
        else:
            options += await self._capabilities()
        return await self._run(wanted, "template", *_chart_arguments(wanted), *options)

    async def upgrade(self, wanted: Wanted, *, dry_run: bool, force_conflicts: bool) -> str:
        seconds = wanted.release.wait_seconds
        # Without --reset-values, a release whose values are all removed would keep the old ones.
        options = ["--install", "--reset-values", "--wait", f"--timeout={seconds}s", "--output=json"]
        options += ["--dry-run=server"] if dry_run else []
        options += ["--force-conflicts"] if force_conflicts and await self.major_version() >= 4 else []
        patience = _PATIENCE_SECONDS + _WAITS_IN_AN_UPGRADE * seconds
        answer = await self._run(wanted, "upgrade", *_chart_arguments(wanted), *options, seconds=patience)
        return _decoded(answer, _Upgraded).info.status

    async def _capabilities(self) -> list[str]:
        """Left to itself offline, Helm assumes the Kubernetes version that it was built with."""
        version, served = await self._backend.server_version(), await self._backend.api_versions()
        return [f"--kube-version={version}", f"--api-versions={','.join(served)}"]

    async def _run(self, wanted: Wanted | None, *arguments: str, seconds: int = _PATIENCE_SECONDS) -> bytes:
        """However it ends, Helm has stopped and the kubeconfig is gone."""
        with tempfile.TemporaryDirectory(prefix="nodeplan-helm-") as folder:
            if wanted:
                kubeconfig, document = (
                    Path(folder, ".kubeconfig"),
                    self._backend.connection.kubeconfig_document(),
                )
                write_atomically(kubeconfig, json.dumps(document).encode(), mode=0o600)
                arguments += f"--namespace={wanted.namespace}", f"--kubeconfig={kubeconfig}"
            values = dump_yaml(wanted.values).encode() if wanted and "--values=-" in arguments else b""
            process = await self._start(folder, *arguments)
            try:
                async with asyncio.timeout(seconds):
                    answer, messages = await process.communicate(values)
            except TimeoutError as error:
                raise HelmError(f"helm {arguments[0]} did not end within {seconds} s.") from error
            finally:
                await _stop(process)
        text = messages.decode(errors="replace")
        for warning in server_warnings_in(text):
            note_warning(warning)
        if process.returncode:
            raise failure_in(text, process.returncode)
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
    try:
        with suppress(ProcessLookupError, TimeoutError):
            process.terminate()
            async with asyncio.timeout(_GRACE_SECONDS):
                await process.wait()
    finally:
        # Also when a second signal cuts the wait short.
        with suppress(ProcessLookupError):
            if sys.platform == "win32":
                process.kill()
            else:  # With any credential plugin, which would hold the pipes open.
                os.killpg(process.pid, signal.SIGKILL)
        await process.wait()


def _decoded(answer: bytes, shape: type[_Shape]) -> _Shape:
    # Helm may report on a download before it gives its JSON, which is one line.
    try:
        return msgspec.json.decode(answer.strip().rpartition(b"\n")[2], type=shape)
    except msgspec.DecodeError as error:
        raise HelmError(f"helm's answer is not what nodeplan expects: {error}.") from error
