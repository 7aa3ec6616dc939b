"""Bounded reads and atomic writes."""

import hashlib
import os
import stat
import tempfile
from io import BytesIO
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
    """For a file that was found rather than given. It refuses a pipe or a device, which may never end."""
    try:
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            os.scandir(path).close()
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
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".nodeplan-") as folder:
            draft = Path(folder, "draft")
            with draft.open("wb") as stream:
                stream.write(content)
                stream.flush()
                os.fsync(stream.fileno())
            draft.chmod(mode)
            draft.replace(target)
    except OSError as error:
        raise InputError.at(Location(path), f"cannot be written: {error.strerror}.") from error
