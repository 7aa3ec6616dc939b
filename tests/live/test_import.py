"""Import, then plan, on the real API server."""

import asyncio
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml
from hypothesis import HealthCheck, given, settings

from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.cluster.identity import CLUSTER_ID_RULE
from nodeplan.cluster.nodes import read_nodes
from nodeplan.inventory.editor.editor import edit_profile
from nodeplan.inventory.editor.edits import parse_edit
from nodeplan.inventory.importer.undeclared import undeclared
from nodeplan.inventory.load import load_inventory
from nodeplan.kube.node import Field
from nodeplan.operations.import_cluster import import_cluster
from nodeplan.plan.build.node_steps import Planner
from tests.inventory.importer.fleets import five_kinds, fleets
from tests.support.commands import nodeplan
from tests.support.objects import node_object
from tests.support.waiting import wait_until


async def import_and_plan(cluster, folder):
    async with LiveBackend.open(cluster.kubeconfig) as backend:
        summary = await import_cluster(backend, folder)
        inventory = load_inventory(summary.file)
        assert inventory.context == backend.target.context
        nodes = await read_nodes(backend)
        assert all(inventory.resolve(name, node) for name, node in nodes.items())
        return Planner(inventory, prune_orphans=True).plan(nodes)


# Each example empties the cluster itself.
@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(fleets())
def test_import_then_plan_is_empty(cluster, objects):
    cluster.reset()
    cluster.add_nodes(*objects)
    with tempfile.TemporaryDirectory() as folder:
        plan = asyncio.run(import_and_plan(cluster, Path(folder)))
    assert (plan.changes, plan.problems, cluster.writes()) == ([], [], [])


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
    edit_profile(inventory, "web", [parse_edit(Field.LABEL, "x.io/old-", inventory)])
    assert nodeplan("apply", *access, "--yes").code == 0
    del labels["x.io/old"]
    found = {name: node["metadata"]["labels"] for name, node in cluster.nodes().items()}
    assert found == {"a": labels, "b": labels, "c": {"x.io/own": "1", **labels}}


def test_kubectl_is_told_from_a_program_and_what_it_adds_later_is_undeclared(cluster, program, tmp_path):
    def kubectl(*arguments):
        subprocess.run([program("kubectl"), "--kubeconfig", cluster.kubeconfig, *arguments], check=True)

    cluster.add_nodes(*(node_object(name, {"karpenter.sh/nodepool": "web"}) for name in "ab"))
    kubectl("label", "nodes", "--all", "topology.kubernetes.io/zone=room-a", "acme.io/team=shop")
    kubectl("label", "nodes", "--all", "vendor.io/score=7", "--field-manager=vendor-agent")
    kubectl("taint", "node", "a", "earlier:NoSchedule")
    ran = nodeplan("import", tmp_path, "--kubeconfig", cluster.kubeconfig, "-o", "json")
    assert {each["key"]: each["reason"] for each in ran.json["left_out"]} == {
        "earlier:NoSchedule": "only some nodes of the pool web have it",
        "vendor.io/score": "set by vendor-agent",
        "karpenter.sh/nodepool": "it names a provider's node pool",
    }
    inventory = load_inventory(tmp_path)
    assert set(inventory.profiles["web"].values[Field.LABEL]) == {
        "topology.kubernetes.io/zone",
        "acme.io/team",
    }
    assert (inventory.label_prefix, undeclared(inventory, cluster.nodes().values())) == ("acme.io", [])
    strict = ["plan", tmp_path, "--strict", "--kubeconfig", cluster.kubeconfig]
    assert nodeplan(*strict).code == 0
    kubectl("taint", "node", "b", "later=1:NoSchedule")
    assert nodeplan(*strict).code == 1
    assert undeclared(inventory, cluster.nodes().values()) == [("b", Field.TAINT, "later:NoSchedule", "1")]


def test_cluster_id_is_written_once_the_role_has_the_rule_that_import_names(cluster, tmp_path):
    rbac, name = "/apis/rbac.authorization.k8s.io/v1", {"metadata": {"name": "importer"}}
    rules = [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["list"]}]
    binding = {"subjects": [{"kind": "User", "name": "reader"}]}
    binding["roleRef"] = {"kind": "ClusterRole", "name": "importer"}

    def imported(folder):
        ran = nodeplan("import", folder, "--kubeconfig", cluster.kubeconfig_for("reader"))
        return ran if ran.code == 0 else None

    def pinned():
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        return imported(folder) and load_inventory(folder).cluster_id

    cluster.request("POST", f"{rbac}/clusterroles", name | {"rules": rules})
    cluster.request("POST", f"{rbac}/clusterrolebindings", name | binding)
    try:
        assert CLUSTER_ID_RULE in wait_until(lambda: imported(tmp_path / "first"), "the role").err
        assert "cluster_id" not in (tmp_path / "first/cluster.yaml").read_text()
        rules.append(yaml.safe_load(CLUSTER_ID_RULE))
        cluster.request("PUT", f"{rbac}/clusterroles/importer", name | {"rules": rules})
        uid = cluster.request("GET", "/api/v1/namespaces/kube-system")["metadata"]["uid"]
        assert wait_until(pinned, "the rule") == uid
    finally:
        cluster.request("DELETE", f"{rbac}/clusterrolebindings/importer")
        cluster.request("DELETE", f"{rbac}/clusterroles/importer")
