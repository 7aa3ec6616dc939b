"""Every cluster of a project, for `--all`."""

import os
from pathlib import Path

from nodeplan.errors import Location, Problem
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
