"""Opening an inventory of any format."""

from pathlib import Path

from nodeplan.errors import InputError, Location, Problem
from nodeplan.files.yaml_reader import read_yaml
from nodeplan.inventory.finding import find_cluster_file
from nodeplan.inventory.loading import native_inventory
from nodeplan.inventory.model import Inventory

EKSA_GROUP = "anywhere.eks.amazonaws.com"


def load_inventory(path: Path | str = ".", cluster: str | None = None) -> Inventory:
    """`path` is a cluster's folder or file, or a project's root, from which `cluster` chooses.

    Raises InputError with every problem found, or NoInventory.
    """
    file = find_cluster_file(Path(path), cluster)
    problems: list[Problem] = []
    documents = read_yaml(file, problems)
    groups = {str(document.at("apiVersion").content).partition("/")[0] for document in documents}
    if EKSA_GROUP in groups:
        from nodeplan.eksa.inventory import eksa_inventory

        if problems:
            raise InputError(problems)
        inventory = eksa_inventory(documents, file)
    elif "kustodian.io" in groups:
        from nodeplan.inventory.kustodian import kustodian_inventory

        inventory = kustodian_inventory(documents, file, problems)
    else:
        inventory = native_inventory(documents, file, problems)
    if cluster not in (None, inventory.cluster, file.parent.name):
        raise InputError.at(Location(file), f"is for the cluster {inventory.cluster!r}, not {cluster!r}.")
    return inventory
