"""The checks before files are replaced, and the replacing."""

import os
import stat
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from nodeplan.errors import InputError, Location, NodeplanError
from nodeplan.files.disk import MOST_FILE_BYTES, read_file, replace_content
from nodeplan.files.tree import Document
from nodeplan.inventory.entries.truncation import check_ending
from nodeplan.inventory.formats.file_set import FileSet
from nodeplan.inventory.load import read_inventory
from nodeplan.inventory.model import Inventory
from nodeplan.inventory.sources import changed_sources
from nodeplan.text import listed

_SINCE = "on disk in the meantime, so nothing was edited."


class Draft(NamedTuple):
    content: bytes
    documents: list[Document]


class Rewrite(NamedTuple):
    """None stands for a file that is not there."""

    path: Path
    old: bytes | None
    new: bytes | None


@dataclass(frozen=True, slots=True)
class _DraftedFiles(FileSet):
    drafts: Mapping[Path, Draft] = field(default_factory=dict)

    def find(self, folder: Path, pattern: str = "") -> list[Path]:
        """A new Kustodian node's file is not on disk yet."""
        new = [path for path in self.drafts if path.parent == folder and not os.path.lexists(path)]
        return [*FileSet.find(self, folder, pattern), *new]

    def read(self, file: Path) -> list[Document]:
        if file not in self.drafts:
            return FileSet.read(self, file)
        check_ending(self.drafts[file].content, file, self.problems, self.warnings)
        return self.drafts[file].documents


def read_unchanged(inventory: Inventory) -> dict[Path, bytes]:
    """Every file, since what an edit does to one entry depends on the profiles in the others."""
    contents = {path: read_file(path) for path in inventory.digests}
    if changes := changed_sources(inventory.sources):
        raise NodeplanError(f"{listed(changes)} {_SINCE} Reload, and make the edit again.")
    if inventory.file not in contents:
        raise InputError.at(Location(inventory.file), "is not a regular file, so nothing was edited.")
    return contents


def check_loads(inventory: Inventory, drafts: Mapping[Path, Draft]) -> Inventory:
    """Reads the inventory as it would be, by the loader's own rules."""
    try:
        return read_inventory(_DraftedFiles(inventory.file, drafts=drafts))
    except InputError as error:
        raise NodeplanError(f"Nothing was edited, as the inventory would no longer load:\n{error}") from error


def check_rewrites(rewrites: Sequence[Rewrite]) -> None:
    for path, old, new in rewrites:
        if (read_file(path) if os.path.lexists(path) else None) != old:
            raise InputError.at(Location(path), f"has changed {_SINCE}")
        if new and len(new) > MOST_FILE_BYTES:
            raise InputError.at(Location(path), "would grow too large to be read. Split it up.")
        # Replacing a file needs no permission on it, so the wish has to be honoured here.
        if old is not None and not path.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP):
            raise InputError.at(Location(path), "is read-only, so nothing was edited.")


def rewrite(rewrites: Sequence[Rewrite]) -> None:
    """If one file cannot be written, those before it are put back."""
    check_rewrites(rewrites)
    done: list[Rewrite] = []
    try:
        for each in rewrites:
            _write(each.path, each.new)
            done.append(each)
    except InputError:
        for each in done:
            _write(each.path, each.old)
        raise


def _write(path: Path, content: bytes | None) -> None:
    if content is not None:
        replace_content(path, content)
        return
    try:
        path.unlink()
    except OSError as error:
        raise InputError.at(Location(path), f"cannot be removed: {error.strerror}.") from error
