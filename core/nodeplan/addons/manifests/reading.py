"""Manifests from files, folders, kustomizations and standard input."""

import base64
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from nodeplan.addons.manifests.manifest import Manifest, defined_twice
from nodeplan.addons.manifests.masking import SECRET_FIELDS
from nodeplan.errors import InputError, Location, Problem
from nodeplan.files.disk import digest, read_bytes, read_file, read_stream
from nodeplan.files.search import search
from nodeplan.kube.kinds import GroupKind, dig
from nodeplan.kube.object_files import parse_objects

_STDIN = Path("-")
_SUFFIXES = (".yaml", ".yml", ".json")
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_KUSTOMIZE_SECONDS = 120
_API_VERSION = re.compile(r"([a-z0-9][-a-z0-9.]*/)?[a-z][-a-z0-9]*")
_PATH_SEGMENT = re.compile(r"(?!\.\.?\Z)[^/%]*")


class ManifestFile(NamedTuple):
    path: Path
    digest: bytes
    manifests: list[Manifest]


def read_manifests(paths: Sequence[Path], *, stdin: BinaryIO | None = None) -> list[Manifest]:
    """Folders are read with their subfolders, and `-` is stdin. Raises InputError with all the problems."""
    return [
        manifest
        for file in read_manifest_files(paths, stdin=stdin, pipes=set(paths))
        for manifest in file.manifests
    ]


def read_manifest_files(
    paths: Sequence[Path], *, stdin: BinaryIO | None = None, pipes: Collection[Path] = ()
) -> list[ManifestFile]:
    """Reads the files. Only `pipes` may be pipes, as in `order <(helm …)`: another might never end."""
    files: list[ManifestFile] = []
    problems: list[Problem] = []
    for path in find_files(paths, problems):
        try:
            files.append(_read(path, stdin, pipes_allowed=path in pipes))
        except InputError as error:
            problems += error.problems
    manifests = [manifest for file in files for manifest in file.manifests]
    problems += defined_twice((manifest.key, manifest) for manifest in manifests)
    problems += (Problem(manifest.location, fault) for manifest in manifests for fault in _faults(manifest))
    if problems:
        raise InputError(problems)
    return files


def parse_manifests(content: bytes, name: Path) -> list[Manifest]:
    """The manifests in the output of a program such as `helm template`. Raises InputError."""
    return [Manifest(found.content, found.location) for found in parse_objects(content, name)]


def find_files(paths: Sequence[Path], problems: list[Problem]) -> list[Path]:
    """Each file once, however many paths lead to it."""
    files: dict[str, Path] = {}
    for path in paths:
        found = _files_under(path) if path != _STDIN and os.path.isdir(path) else [path]  # noqa: PTH112 - never raises
        if not found:
            problems.append(Problem(Location(path), f"holds no file that ends in {', '.join(_SUFFIXES)}."))
        for file in found:
            files.setdefault(os.path.realpath(file), file)
    return list(files.values())


def _files_under(folder: Path) -> list[Path]:
    """A kustomization stands for all of its folder."""
    found = search(folder, "", _SUFFIXES)
    built = {}
    for inner in found.folders:
        if file := next(
            (inner / name for name in sorted(_KUSTOMIZATIONS) if os.path.lexists(inner / name)), None
        ):
            built[inner] = file
    files = [*found.files, *built.values()]
    chosen = (
        next((built[folder] for folder in reversed(file.parents) if folder in built), file) for file in files
    )
    return sorted(set(chosen))


def content_of(file: Path) -> bytes:
    """A file's bytes or, for a kustomization, what it builds. Raises InputError."""
    return _kustomize(file) if file.name in _KUSTOMIZATIONS else read_file(file)


def _read(file: Path, stdin: BinaryIO | None, *, pipes_allowed: bool) -> ManifestFile:
    if file == _STDIN:
        file = Path("<stdin>")
        content = read_stream(stdin or sys.stdin.buffer, file)
    elif pipes_allowed and file.is_fifo():
        content = read_bytes(file)
    else:
        content = content_of(file)
    if file.name in _KUSTOMIZATIONS:
        built = parse_manifests(content, Path(f"{file} (as built)"))
        manifests = [Manifest(manifest.content, Location(file)) for manifest in built]
    else:
        manifests = parse_manifests(content, file)
    return ManifestFile(file, digest(content), manifests)


def _kustomize(file: Path) -> bytes:
    if program := shutil.which("kustomize"):
        command = [program, "build"]
    elif program := shutil.which("kubectl"):
        command = [program, "kustomize"]
    else:
        raise InputError.at(
            Location(file), "a kustomization needs kustomize or kubectl on PATH. Install one."
        )
    try:
        # An absolute path can be taken neither for an option nor for a URL.
        finished = subprocess.run(
            [*command, file.parent.absolute()],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_KUSTOMIZE_SECONDS,
        )
    except subprocess.TimeoutExpired as error:
        raise InputError.at(
            Location(file), f"kustomize did not end within {_KUSTOMIZE_SECONDS} s."
        ) from error
    except OSError as error:
        raise InputError.at(Location(file), f"{program} cannot be run: {error.strerror}.") from error
    if finished.returncode:
        cause = finished.stderr.decode(errors="replace").strip()[-1000:]
        raise InputError.at(Location(file), f"kustomize failed: {cause}")
    return finished.stdout


def _faults(manifest: Manifest) -> Iterator[str]:
    """What would address another object, or make the server quote a secret, or fail half-way through."""
    if not _API_VERSION.fullmatch(manifest.api_version):
        yield f"{manifest.api_version!r} is not an apiVersion. Write v1, or a group and a version: apps/v1."
    for field, name in (("name", manifest.name), ("namespace", manifest.namespace)):
        if not _PATH_SEGMENT.fullmatch(name):
            yield f"{name!r} is not a valid {field}: it may not hold '/' or '%', nor be '.' or '..'."
    is_secret = manifest.group_kind == GroupKind("", "Secret")
    paths: list[tuple[str, ...]] = [("metadata", "labels"), ("metadata", "annotations")]
    if is_secret or manifest.group_kind == GroupKind("", "ConfigMap"):
        paths += [(field,) for field in SECRET_FIELDS]
    for path in paths:
        entries, subject = dig(manifest.content, *path), f"{manifest}: {'.'.join(path)}"
        if not isinstance(entries, dict | None):
            yield f"{subject} must be a mapping (key: value)."
            continue
        for key, value in (entries or {}).items():
            if not isinstance(value, str | None):
                yield f"{subject}: the value of {key!r} must be text. Put it in quotes."
            elif is_secret and path == ("data",) and value and not _is_base64(value):
                yield f"{subject}: the value of {key!r} is not base64. Put plain text under stringData."


def _is_base64(text: str) -> bool:
    try:
        base64.b64decode(text.replace("\r", "").replace("\n", ""), validate=True)
    except ValueError:
        return False
    return True
