"""Opening an inventory of any format."""

from dataclasses import replace
from pathlib import Path

from nodeplan.errors import InputError, Location
from nodeplan.inventory.formats.file_set import FileSet
from nodeplan.inventory.locate import find_cluster_file
from nodeplan.inventory.model import Inventory


def load_inventory(path: Path | str = ".", cluster: str | None = None) -> Inventory:
    """`path` is a cluster's folder or file, or a project's root, from which `cluster` chooses.

    Raises InputError with every problem found, or NoInventory.
    """
    file = find_cluster_file(Path(path), cluster)
    inventory = read_inventory(FileSet(file))
    if cluster not in (None, inventory.cluster, file.parent.name):
        raise InputError.at(Location(file), f"is for the cluster {inventory.cluster!r}, not {cluster!r}.")
    return inventory


def read_inventory(files: FileSet) -> Inventory:
    documents = files.read(files.main)
    groups = {str(document.at("apiVersion").content).partition("/")[0] for document in documents}
    if "anywhere.eks.amazonaws.com" in groups:
        if files.problems:
            raise InputError(files.problems)
        from nodeplan.inventory.formats.eksa.inventory import eksa_inventory

        return replace(eksa_inventory(documents, files.main), sources=files.sources)
    if "kustodian.io" in groups:
        from nodeplan.inventory.formats.kustodian import kustodian_inventory

        return kustodian_inventory(documents, files)
    from nodeplan.inventory.formats.native import native_inventory

    return native_inventory(documents, files)
