"""Opening an inventory of any format."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

from nodeplan.errors import InputError, Location
from nodeplan.inventory.file_set import FileSet
from nodeplan.inventory.locate import find_cluster_file
from nodeplan.inventory.model import Inventory


def load_inventory(path: Path | str = ".", cluster: str | None = None) -> Inventory:
    """`path` is a cluster's folder or file, or a project's root, from which `cluster` chooses.

    Raises InputError with every problem found, or NoInventory.
    """
    files = FileSet(find_cluster_file(Path(path), cluster))
    documents = files.read(files.main)
    groups = {str(document.at("apiVersion").content).partition("/")[0] for document in documents}
    if "anywhere.eks.amazonaws.com" in groups:
        if files.problems:
            raise InputError(files.problems)
        # By name: that package builds on this one, and only its files pay for importing it.
        read_eksa = import_module("nodeplan.eksa.inventory").eksa_inventory
        inventory: Inventory = replace(read_eksa(documents, files.main), sources=files.sources)
    elif "kustodian.io" in groups:
        from nodeplan.inventory.kustodian import kustodian_inventory

        inventory = kustodian_inventory(documents, files)
    else:
        from nodeplan.inventory.loading import native_inventory

        inventory = native_inventory(documents, files)
    if cluster not in (None, inventory.cluster, files.main.parent.name):
        raise InputError.at(
            Location(files.main), f"is for the cluster {inventory.cluster!r}, not {cluster!r}."
        )
    return inventory
