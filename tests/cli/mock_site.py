"""An inventory beside a mock's state file."""

import json

from tests.inventory.diff.inventories import write_inventory


def mock_site(folder, objects, nodes, manifests=(), **fields):
    """Gives the arguments that `plan` and `apply` need."""
    write_inventory(folder, nodes, **fields, **{"manifests": ["objects.json"]} if manifests else {})
    for name, items in [("state.json", objects), ("objects.json", manifests)]:
        (folder / name).write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": list(items)}))
    return [folder, "--mock", folder / "state.json"]
