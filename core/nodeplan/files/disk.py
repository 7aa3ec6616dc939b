"""Bounded reads and atomic writes."""

import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO, FileIO
from pathlib import Path
from typing import BinaryIO

from nodeplan.errors import InputError, Location

MEBIBYTE = 1024 * 1024
MOST_FILE_BYTES = 64 * MEBIBYTE


def read_stream(stream: BinaryIO, name: Path, most_bytes: int = MOST_FILE_BYTES) -> bytes:
    # Unlike a bytearray, it hands over its buffer without a copy.
    content = BytesIO()
    while chunk := stream.read(MEBIBYTE):
        content.write(chunk)
        if content.tell() > most_bytes:
            raise InputError.at(
                Location(name), f"is larger than the limit of {most_bytes // MEBIBYTE} MiB. Split it up."
            )
    return content.getvalue()


def read_bytes(path: Path, most_bytes: int = MOST_FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as stream:
            return read_stream(stream, path, most_bytes)
    except OSError as error:
        raise InputError.at(Location(path), f"cannot be read: {error.strerror}.") from error


def read_file(path: Path, most_bytes: int = MOST_FILE_BYTES) -> bytes:
    """Reads a file that was found rather than given. It refuses a pipe or a device, which may never end."""
    try:
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            # Through its own "." it needs the permission to enter as well as to list.
            os.scandir(f"{path}/.").close()
    except OSError as error:
        cause = f"{error.strerror}."
        if os.path.islink(path) and not isinstance(error, PermissionError):  # noqa: PTH114 - never raises
            cause = f"it is a broken link to {path.readlink()}. Fix the link, or remove it."
        raise InputError.at(Location(path), f"cannot be read: {cause}") from error
    if not stat.S_ISREG(mode):
        kind = "a folder" if stat.S_ISDIR(mode) else "a pipe, a socket or a device"
        raise InputError.at(Location(path), f"cannot be read: it is {kind}, not a file.")
    return read_bytes(path, most_bytes)


def digest(content: bytes) -> bytes:
    """To tell later whether a file still holds what was read."""
    return hashlib.sha256(content).digest()


def write_atomically(path: Path, content: bytes, *, mode: int) -> None:
    """Readers and crashes see the old content or the new, never a part. A symbolic link stays a link."""
    with _drafted(path, content) as (draft, target):
        draft.chmod(mode)
        draft.replace(target)


def replace_content(path: Path, content: bytes) -> None:
    """Writes a person's own file, which keeps its mode, owner, group and links, or creates it.

    The write is atomic unless that would lose one of these.
    """
    with _drafted(path, content) as (draft, target):
        if target.exists() and not _took_on(draft, target):
            _overwrite(target, content)
        else:
            draft.replace(target)


@contextmanager
def _drafted(path: Path, content: bytes) -> Iterator[tuple[Path, Path]]:
    """A file with the content, and the one beside it that `path` leads to."""
    try:
        # Unlike Path.resolve, these report a loop of links as an OSError.
        target = Path(os.path.realpath(path))
        with suppress(FileNotFoundError):
            if not stat.S_ISREG(mode := path.stat().st_mode) and not stat.S_ISDIR(mode):
                cause = "it is a pipe, a socket or a device, not a file."
                raise InputError.at(Location(path), f"cannot be written: {cause}")
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".nodeplan-") as folder:
            draft = Path(folder, "draft")
            with draft.open("wb", buffering=0) as stream:
                _fill(stream, content)
            yield draft, target
    except OSError as error:
        raise InputError.at(Location(path), f"cannot be written: {error.strerror}.") from error


def _took_on(draft: Path, target: Path) -> bool:
    """Gives the draft the target's owner and mode, if it can then stand in for it."""
    was, made = target.stat(), draft.stat()
    if was.st_nlink > 1:
        return False
    if (was.st_uid, was.st_gid) != (made.st_uid, made.st_gid):
        try:
            os.chown(draft, was.st_uid, was.st_gid)
        except OSError:
            return False
    shutil.copystat(target, draft)
    os.utime(draft)
    return True


def _overwrite(target: Path, content: bytes) -> None:
    with target.open("r+b", buffering=0) as stream:
        old = stream.read()
        try:
            _fill(stream, content)
        except OSError:
            _fill(stream, old)
            raise


def _fill(stream: FileIO, content: bytes) -> None:
    stream.seek(0)
    while stream.tell() < len(content):
        stream.write(memoryview(content)[stream.tell() :])
    stream.truncate()
    os.fsync(stream.fileno())
