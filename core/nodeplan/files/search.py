"""The files that a folder or a pattern stands for.

`glob` and `Path.glob` will not do. They skip broken links and unreadable folders in silence, which would
make an inventory seem to declare less than it does, and `glob` follows a loop of links without end.
"""
# ruff: noqa: PTH110, PTH112 - unlike the methods of Path, these never raise

import fnmatch
import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

_WILDCARDS = frozenset("*?[")


@dataclass(slots=True)
class Found:
    files: list[Path] = field(default_factory=list)
    """In reading order. Broken links and unreadable folders are among them, so that reading reports them."""
    folders: list[Path] = field(default_factory=list)
    """Those that were looked into."""


def search(folder: Path, pattern: str, suffixes: Collection[str]) -> Found:
    """A match that is a folder stands for the files under it that have one of the suffixes.

    An empty pattern matches `folder` itself. Wildcards and folders skip hidden names: editors and macOS
    leave such files beside the real ones.
    """
    found = Found()
    matches = [folder] if os.path.lexists(folder) else []
    for part in Path(pattern).parts:
        matches = [match for path in matches for match in _step(path, part, found)]
    if pattern.endswith("/"):
        matches = [path for path in matches if _may_be_a_folder(path)]
    if Path(pattern).name == "**":
        # As in a shell, a final `**` matches every file, whatever its suffix.
        suffixes = ()
    seen: set[str] = set()

    def is_wanted(path: Path) -> bool:
        return not suffixes or path.suffix.lower() in suffixes or _may_be_a_folder(path)

    for match in sorted(matches, key=str):
        found.files += (
            path for path in _walk(path_from(match, ""), is_wanted, seen, found) if not os.path.isdir(path)
        )
    found.files, found.folders = list(dict.fromkeys(found.files)), list(dict.fromkeys(found.folders))
    return found


def path_from(folder: Path, name: str) -> Path:
    """The path without '..', which after a symbolic link leads elsewhere than it seems to."""
    path, tidy = folder / name, Path(os.path.normpath(folder / name))
    if ".." not in path.parts:
        return tidy
    real = Path(os.path.realpath(path))
    return tidy if Path(os.path.realpath(tidy)) == real else real


def _step(path: Path, part: str, found: Found) -> list[Path]:
    """What one part of a pattern matches in `path`."""
    if not os.path.isdir(path):
        # A broken link may have led to a folder, so it stays a match to the end.
        return [] if os.path.exists(path) else [path]
    if part == "**":
        return list(_walk(path, _may_be_a_folder, set(), found))
    if not _WILDCARDS.isdisjoint(part):
        return [inner for inner in _listing(path, found, part) if fnmatch.fnmatchcase(inner.name, part)]
    try:
        (path / part).lstat()
    except PermissionError:
        found.files.append(path)
        return []
    except (OSError, ValueError):
        found.folders.append(path)
        return []
    return [path / part]


def _walk(top: Path, is_wanted: Callable[[Path], bool], seen: set[str], found: Found) -> Iterator[Path]:
    """`top` and what is wanted under it, depth first. A folder comes once, whatever links lead to it."""
    waiting = [top]
    while waiting:
        if os.path.isdir(path := waiting.pop()):
            if (real := os.path.realpath(path)) in seen:
                continue
            seen.add(real)
            waiting += filter(is_wanted, reversed(_listing(path, found)))
        yield path


def _listing(folder: Path, found: Found, pattern: str = "") -> list[Path]:
    try:
        inner = sorted(folder.iterdir())
    except OSError:
        found.files.append(folder)
        return []
    found.folders.append(folder)
    return [path for path in inner if pattern.startswith(".") or not path.name.startswith(".")]


def _may_be_a_folder(path: Path) -> bool:
    return os.path.isdir(path) or not os.path.exists(path)
