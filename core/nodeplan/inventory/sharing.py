"""Which other clusters of a project an edit to a file would reach."""

import os
from contextlib import suppress
from pathlib import Path

from nodeplan.errors import InputError
from nodeplan.inventory.formats.file_set import FileSet
from nodeplan.inventory.load import read_inventory
from nodeplan.inventory.locate import project_clusters
from nodeplan.inventory.model import Inventory


def clusters_sharing(inventory: Inventory, file: Path) -> list[str]:
    """By folder name, the clusters beside this one that read the file too. It loads each of them."""
    names = []
    for name, other in project_clusters(inventory.file).items():
        if other != inventory.file and os.path.isfile(other):  # noqa: PTH113 - never raises
            files = FileSet(other)
            # A cluster with a fault of its own still shares the files that it got to.
            with suppress(InputError):
                read_inventory(files)
            if any(_is_same(file, read) for read in files.sources.digests):
                names.append(name)
    return names


def _is_same(file: Path, other: str) -> bool:
    try:
        return file.samefile(other)
    except OSError:
        return False
