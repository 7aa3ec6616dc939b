"""An inventory beside a mock's state file."""

import json

from tests.inventory.diff.inventories import write_inventory
from tests.support.objects import whole_cluster


def mock_site(folder, objects, nodes, manifests=(), **fields):
    """Gives the arguments that `plan` and `apply` need."""
    write_inventory(folder, nodes, **fields, **{"manifests": ["objects.json"]} if manifests else {})
    (folder / "state.json").write_text(whole_cluster(objects))
    (folder / "objects.json").write_text(
        json.dumps({"apiVersion": "v1", "kind": "List", "items": list(manifests)})
    )
    return [folder, "--mock", folder / "state.json"]
