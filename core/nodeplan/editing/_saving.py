"""The checks before files are replaced, and the replacing."""

import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from nodeplan.errors import InputError, Location, NodeplanError
from nodeplan.files.disk import MOST_FILE_BYTES, read_file, write_atomically
from nodeplan.files.tree import Document
from nodeplan.inventory.collecting import Collector
from nodeplan.inventory.entries import NodeSpecEntry
from nodeplan.inventory.file_set import FileSet
from nodeplan.inventory.kustodian import kustodian_inventory
from nodeplan.inventory.loading import native_inventory
from nodeplan.inventory.model import Inventory
from nodeplan.inventory.sources import changed_sources
from nodeplan.inventory.truncation import check_ending
from nodeplan.inventory.values import Layer
from nodeplan.text import listed

_SINCE = "on disk since the files were read, so nothing was edited. Reload, and make the edit again."


class Draft(NamedTuple):
    content: bytes
    documents: list[Document]


@dataclass(frozen=True, slots=True)
class _DraftedFiles(FileSet):
    drafts: Mapping[Path, Draft] = field(default_factory=dict)

    def read(self, file: Path) -> list[Document]:
        if file not in self.drafts:
            return FileSet.read(self, file)
        check_ending(self.drafts[file].content, file, self.problems, self.warnings)
        return self.drafts[file].documents


def read_unchanged(inventory: Inventory) -> dict[Path, bytes]:
    """Every file, since what an edit does to one entry depends on the profiles in the others."""
    contents = {path: read_file(path) for path in inventory.digests}
    if changes := changed_sources(inventory.sources):
        raise NodeplanError(f"{listed(changes)} {_SINCE}")
    if inventory.file not in contents:
        raise InputError.at(Location(inventory.file), "is not a regular file, so nothing was edited.")
    return contents


def check_loads(inventory: Inventory, drafts: Mapping[Path, Draft], *, is_kustodian: bool) -> Inventory:
    """Reads the inventory as it would be, by the loader's own rules."""
    files = _DraftedFiles(inventory.file, drafts=drafts)
    try:
        edited = (kustodian_inventory if is_kustodian else native_inventory)(files.read(files.main), files)
        # The loader looks for files on disk, where a new Kustodian node's is not yet.
        collector = Collector(files, inventory.label_prefix)
        for path in drafts.keys() - inventory.digests.keys():
            [node] = drafts[path].documents
            name, body = node.at("metadata", "name"), node.at("spec")
            if entry := collector.checked(NodeSpecEntry, Layer.NODE, name, body):
                collector.add_node(name.content, entry, body)
        collector.inventory(cluster=inventory.cluster)
    except InputError as error:
        raise NodeplanError(f"Nothing was edited, as the inventory would no longer load:\n{error}") from error
    return edited


def save(inventory: Inventory, drafts: Mapping[Path, Draft]) -> None:
    """If one file cannot be written, those before it are put back."""
    originals = read_unchanged(inventory)
    modes = {}
    for path, draft in drafts.items():
        if len(draft.content) > MOST_FILE_BYTES:
            raise InputError.at(Location(path), "would grow too large to be read. Split it up.")
        if path in originals:
            modes[path] = stat.S_IMODE(path.stat().st_mode)
            # Replacing a file needs no permission on it, so the wish has to be honoured here.
            if not modes[path] & (stat.S_IWUSR | stat.S_IWGRP):
                raise InputError.at(Location(path), "is read-only, so nothing was edited.")
        elif os.path.lexists(path):
            raise InputError.at(Location(path), f"has changed {_SINCE}")
        else:
            modes[path] = stat.S_IMODE(inventory.file.stat().st_mode) | stat.S_IWUSR
    written = []
    try:
        for path, draft in drafts.items():
            write_atomically(path, draft.content, mode=modes[path])
            written.append(path)
    except InputError:
        for path in written:
            if path in originals:
                write_atomically(path, originals[path], mode=modes[path])
            else:
                path.unlink()
        raise
