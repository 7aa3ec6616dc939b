"""The files that `--mock` stands for: a file, a folder, an archive or standard input."""

import gzip
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import IO, Any, NamedTuple

from nodeplan.errors import InputError, Location
from nodeplan.files.disk import MEBIBYTE
from nodeplan.files.limits import NO_MEMORY
from nodeplan.files.search import search

MOST_BYTES = 1536 * MEBIBYTE
"""kubectl indents 50,000 nodes, with their lists of images, to about 700 MiB; the rest is for pods."""
STDIN = Path("-")
DATA_SUFFIXES = (".json", ".yaml", ".yml")
ARCHIVE_SUFFIXES = (".tar.gz", ".tgz", ".tar", ".zip")
# zipfile raises RuntimeError for a password, and its subclass for a method of compression that it lacks.
_DAMAGE = (gzip.BadGzipFile, EOFError, zlib.error, tarfile.TarError, zipfile.BadZipFile, RuntimeError)


class DumpFile(NamedTuple):
    path: Path
    content: bytes
    within: tuple[str, ...] = ()
    """Its path inside the folder or archive in which it was found. Empty for a file that was named."""


def dump_files(paths: Sequence[Path]) -> Iterator[tuple[Path, Iterator[DumpFile]]]:
    """Each path with its files, which are unpacked one at a time. They raise InputError."""
    reader = _Reader()
    return ((path, reader.files(path)) for path in dict.fromkeys(paths))


def is_collection(path: Path) -> bool:
    """Whether it is a folder or an archive."""
    return path.is_dir() or path.name.lower().endswith(ARCHIVE_SUFFIXES)


@lru_cache(maxsize=1)
def _standard_input(stdin: Any) -> bytes:
    """Kept, since it can be read only once and a command may open its cluster again."""
    if stdin is None or stdin.isatty():
        raise InputError.at(Location(Path("<stdin>")), "has nothing piped into it. Give --mock a file.")
    return _Reader().read(stdin.buffer, Path("<stdin>"))


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise InputError.at(Location(path), NO_MEMORY) from None
    except _DAMAGE as error:
        cause = f"cannot be unpacked: {error}. Is it cut short, or not what its name says?"
        raise InputError.at(Location(path), cause) from error
    except OSError as error:
        raise InputError.at(Location(path), f"cannot be read: {error.strerror or error}.") from error


def _is_data(parts: Sequence[str]) -> bool:
    # macOS puts a hidden twin of each file into an archive.
    return (
        bool(parts) and parts[-1][0] != "." and parts[-1].lower().removesuffix(".gz").endswith(DATA_SUFFIXES)
    )


class _Reader:
    """Holds all that is read to one limit. Nothing is written to disk."""

    def __init__(self) -> None:
        self._left = MOST_BYTES

    def files(self, path: Path) -> Iterator[DumpFile]:
        with _reporting(path):
            if path == STDIN:
                yield DumpFile(Path("<stdin>"), _standard_input(sys.stdin))
            elif not is_collection(path):
                yield DumpFile(path, self.file(path))
            elif path.is_dir():
                yield from self.folder(path)
            else:
                yield from self.zip(path) if path.suffix.lower() == ".zip" else self.tar(path)

    def file(self, path: Path) -> bytes:
        with path.open("rb") as stream:
            return self._unpacked(stream, path, path.stat().st_size)

    def folder(self, folder: Path) -> Iterator[DumpFile]:
        for path in search(folder, "", (*DATA_SUFFIXES, ".gz")).files:
            with _reporting(path):
                if path.is_dir():
                    # The search gives only a folder that it could not list, so this raises the cause.
                    next(path.iterdir(), None)
                # A pipe might never end. A broken link is reported if its name is that of data.
                elif _is_data(path.parts) and (path.is_file() or not path.exists()):
                    yield DumpFile(path, self.file(path), path.parts[len(folder.parts) :] or (path.name,))

    def tar(self, path: Path) -> Iterator[DumpFile]:
        with tarfile.open(path, "r|*") as archive:
            for member in archive:
                self._spend(tarfile.BLOCKSIZE, path)
                parts = Path(member.name.lstrip("/")).parts
                if member.isfile() and _is_data(parts) and (stream := archive.extractfile(member)):
                    inner = path.joinpath(*parts)
                    yield DumpFile(inner, self._unpacked(stream, inner, member.size), parts)
                else:
                    # The stream has to unpack it to get past it.
                    self._spend(member.size, path)

    def zip(self, path: Path) -> Iterator[DumpFile]:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                if _is_data(parts := Path(member.filename.lstrip("/")).parts) and not member.is_dir():
                    with archive.open(member) as stream:
                        inner = path.joinpath(*parts)
                        yield DumpFile(inner, self._unpacked(stream, inner, member.file_size), parts)

    def read(self, stream: IO[bytes] | gzip.GzipFile, path: Path) -> bytes:
        content = BytesIO()
        while chunk := stream.read(MEBIBYTE):
            self._spend(content.write(chunk), path)
        return content.getvalue()

    def _unpacked(self, stream: IO[bytes], path: Path, size: int) -> bytes:
        if size > self._left:
            self._spend(size, path)
        return self.read(gzip.GzipFile(fileobj=stream) if path.suffix.lower() == ".gz" else stream, path)

    def _spend(self, size: int, path: Path) -> None:
        self._left -= size
        if self._left < 0:
            raise InputError.at(
                Location(path),
                f"is too large. The limit for a dump, unpacked, is {MOST_BYTES // MEBIBYTE:,} MiB. "
                "In a folder the logs do not count, and `nodeplan snapshot` saves far less.",
            )
