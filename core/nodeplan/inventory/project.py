"""The clusters of a project, and which of them share a file."""

import os
from contextlib import suppress
from pathlib import Path

from nodeplan.errors import InputError, Location, Problem
from nodeplan.inventory.formats.file_set import FileSet
from nodeplan.inventory.load import read_inventory
from nodeplan.inventory.locate import NoInventory, project_clusters
from nodeplan.inventory.model import Inventory


def all_clusters(root: Path) -> dict[str, Path]:
    """Each cluster's folder, by its name."""
    root = Path(os.path.abspath(root))  # noqa: PTH100 - keeps symbolic links as the user sees them
    if clusters := root.is_dir() and project_clusters(root):
        return {name: file.parent for name, file in clusters.items()}
    raise NoInventory(f"{root} holds no clusters/*/cluster.yaml. With --all, give the project's root.")


def unpinned(inventory: Inventory) -> tuple[Problem, ...]:
    """Among many clusters, the current context says nothing about which one a file is for."""
    if inventory.context or inventory.cluster_id:
        return ()
    cause = "has no 'context' and no 'cluster_id', so --all cannot tell which cluster it is for. Add one."
    return (Problem(Location(inventory.file), cause),)


def clusters_sharing(inventory: Inventory, file: Path) -> list[str]:
    """The folder names of the other clusters that read the file too. It loads each of them."""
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
