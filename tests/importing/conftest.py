import itertools

import pytest

from nodeplan.backend.protocol import Target
from nodeplan.importing.writer import import_inventory
from nodeplan.inventory.load import load_inventory
from nodeplan.nodes.planner import Planner


@pytest.fixture(scope="session")
def imported(tmp_path_factory):
    """Imports the nodes and loads the result, whose plan must be empty."""
    root, numbers = tmp_path_factory.mktemp("imports"), itertools.count()

    def run(nodes, context="prod", **options):
        nodes = nodes if isinstance(nodes, dict) else {node.name: node for node in nodes}
        target = Target(context, "https://127.0.0.1:1", live=True)
        inventory = load_inventory(import_inventory(nodes, root / str(next(numbers)), target, **options).file)
        plan = Planner(inventory, prune_orphans=True).plan(nodes)
        assert (plan.pending, plan.problems) == ([], [])
        assert all(node.resolved for node in plan.nodes.values())
        return inventory

    return run
