"""Import, then plan, on the real API server."""

import asyncio
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hypothesis import HealthCheck, given, settings

from nodeplan.backend.live.backend import LiveBackend
from nodeplan.cluster.nodes import read_nodes
from nodeplan.editing.editor import edit_profile
from nodeplan.editing.edits import parse_edit
from nodeplan.importing.writer import import_inventory
from nodeplan.inventory.load import load_inventory
from nodeplan.kube.node import Field
from nodeplan.nodes.planner import Planner
from tests.importing.fleets import five_kinds, fleets
from tests.support.commands import nodeplan
from tests.support.objects import node_object


async def import_and_plan(cluster, folder):
    async with LiveBackend.open(cluster.kubeconfig) as backend:
        summary = import_inventory(await read_nodes(backend), folder, backend.target)
        inventory = load_inventory(summary.file)
        assert inventory.context == backend.target.context
        return Planner(inventory, prune_orphans=True).plan(await read_nodes(backend))


# Each example empties the cluster itself.
@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(fleets())
def test_import_then_plan_is_empty(cluster, objects):
    cluster.reset()
    cluster.add_nodes(*objects)
    with tempfile.TemporaryDirectory() as folder:
        plan = asyncio.run(import_and_plan(cluster, Path(folder)))
    assert (plan.pending, plan.problems, cluster.writes()) == ([], [], [])
    assert sum(bool(node.resolved) for node in plan.nodes.values()) == len(objects)


def test_300_nodes_of_five_kinds_give_five_profiles(cluster, tmp_path):
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(cluster.add_nodes, five_kinds(300)))
    ran = nodeplan("import", tmp_path, "--kubeconfig", cluster.kubeconfig, "-o", "json")
    assert (ran.json["nodes"], ran.json["profiles"]) == (300, 5)
    plan = nodeplan("plan", tmp_path, "--kubeconfig", cluster.kubeconfig, "-o", "json")
    assert (plan.code, plan.json["changes"]) == (0, [])


def test_after_adopting_an_edit_reaches_the_nodes_and_a_newcomer_loses_nothing(cluster, tmp_path):
    group = {"karpenter.sh/nodepool": "web"}
    labels = {"x.io/old": "no", "x.io/version": "1.10", "bare": "", **group}
    cluster.add_nodes(node_object("a", labels), node_object("b", labels))
    access = [tmp_path, "--kubeconfig", cluster.kubeconfig]
    assert nodeplan("import", *access).code == 0
    assert nodeplan("apply", *access, "--adopt", "--yes").code == 0

    cluster.add_nodes(node_object("c", {"x.io/own": "1", **group}))
    inventory = load_inventory(tmp_path)
    edit_profile(inventory, "web", [parse_edit(Field.LABEL, "old-", inventory)])
    assert nodeplan("apply", *access, "--yes").code == 0
    del labels["x.io/old"]
    found = {name: node["metadata"]["labels"] for name, node in cluster.nodes().items()}
    assert found == {"a": labels, "b": labels, "c": {"x.io/own": "1", **labels}}
