"""What an inventory was read from, to tell later whether the files still say the same."""

from pathlib import Path

import msgspec

from nodeplan.errors import InputError, Location
from nodeplan.files.disk import digest, read_file
from nodeplan.files.search import search
from nodeplan.inventory.locate import YAML_SUFFIXES


class Search(msgspec.Struct, frozen=True):
    """An included folder or pattern, and what it stood for."""

    folder: str
    pattern: str
    """Empty for the folder itself."""
    files: tuple[str, ...]


class Sources(msgspec.Struct, frozen=True):
    """Paths are absolute."""

    digests: dict[str, str] = {}
    """Of each file that was read: its SHA-256, in hexadecimal."""
    searches: tuple[Search, ...] = ()
    main: str = ""
    """The cluster's own file, which leads to the others."""


def changed_sources(sources: Sources) -> list[str]:
    """Such as `n/new.yaml has appeared`. Empty if reading the inventory again would give the same."""
    changes = {}
    for file, was in sources.digests.items():
        try:
            if digest(read_file(Path(file))).hex() != was:
                changes[file] = "has changed"
        except InputError as error:
            is_gone = isinstance(error.__cause__, FileNotFoundError)
            changes[file] = "is gone" if is_gone else "can no longer be read"
    for earlier in sources.searches:
        now = {str(path) for path in search(Path(earlier.folder), earlier.pattern, YAML_SUFFIXES).files}
        changes |= dict.fromkeys(now.difference(earlier.files), "has appeared")
        changes |= dict.fromkeys(set(earlier.files) - now, "is gone")
    return [f"{Location(Path(file))} {change}" for file, change in sorted(changes.items())]


def source_folders(sources: Sources) -> set[Path]:
    """The folders in which a save or a new file could change the inventory."""
    folders = {Path(file).parent for file in sources.digests}
    for each in sources.searches:
        folders.update(search(Path(each.folder), each.pattern, YAML_SUFFIXES).folders)
    return folders
