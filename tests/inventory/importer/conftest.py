import itertools

import msgspec
import pytest

from nodeplan.cluster.backend.protocol import Target
from nodeplan.inventory.importer.nodes import ImportNode
from nodeplan.inventory.importer.undeclared import undeclared
from nodeplan.inventory.importer.writer import import_inventory
from nodeplan.inventory.load import load_inventory
from nodeplan.plan.build.node_steps import Planner


@pytest.fixture(scope="session")
def imported(tmp_path_factory):
    """Imports the nodes and loads the result, whose plan must be empty, with nothing undeclared."""
    root, numbers = tmp_path_factory.mktemp("imports"), itertools.count()

    def run(nodes, context="prod", **options):
        fleet = msgspec.convert(msgspec.to_builtins(list(nodes)), list[ImportNode])
        target = Target(context, "https://127.0.0.1:1", live=True)
        inventory = load_inventory(import_inventory(fleet, root / str(next(numbers)), target, **options).file)
        plan = Planner(inventory, prune_orphans=True).plan({node.name: node for node in fleet})
        assert (plan.changes, plan.problems) == ([], [])
        assert all(inventory.resolve(node.name, node) for node in fleet)
        assert undeclared(inventory, fleet) == []
        return inventory

    return run
