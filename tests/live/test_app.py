"""The app, by its keys, on the real API server."""

import json

import pytest
import yaml

from nodeplan_tui.app.panes.node_table import NodeTable
from nodeplan_tui.app.screens.keys import GROUPS, WRITING
from tests.support.commands import SAMPLES, nodeplan
from tests.support.driving import open_app
from tests.support.fault_proxy import FaultProxy, Hold
from tests.support.objects import node_object
from tests.support.workloads import pod_object


@pytest.fixture
def kind(cluster):
    """Nodes named, labelled and tainted as kind makes them."""
    for node in yaml.safe_load((SAMPLES / "kind" / "state.yaml").read_text())["items"]:
        if node["kind"] == "Node":
            metadata, taints = node["metadata"], node.get("spec", {}).get("taints", ())
            cluster.add_nodes(
                node_object(metadata["name"], metadata["labels"], taints, metadata.get("annotations"))
            )
    return cluster


def values(cluster):
    return {
        name: (it["metadata"].get("labels"), it["spec"].get("taints"), it["metadata"].get("annotations"))
        for name, it in cluster.nodes().items()
    }


async def test_the_kind_sample_from_dry_run_to_an_empty_plan(kind):
    before = kind.nodes()
    async with open_app(SAMPLES / "kind", kubeconfig=kind.kubeconfig) as ui:
        await ui.see("LIVE cluster kind context test", "4 drifted")
        await ui.settled()
        await ui.press("d")
        await ui.close("11 node changes accepted", "checked kind-worker3")
        assert kind.nodes() == before
        assert ["dryRun=All" in write["requestURI"] for write in kind.writes()] == [True] * 4

        await ui.press("a")
        await ui.dialog(f"Context: test (live, {kind.server})", "11 changes on 4 nodes")
        await ui.approve()
        await ui.close("11 node changes applied")
        labels, taints, annotations = values(kind)["kind-worker3"]
        ours = {"example.com/tier": "batch", "example.com/rack": "b"}
        assert labels == before["kind-worker3"]["metadata"]["labels"] | ours
        assert taints == [{"key": "dedicated", "value": "batch", "effect": "NoSchedule"}]
        assert annotations["example.com/owner"] == "analytics"
        assert kind.node("kind-control-plane")["spec"] == before["kind-control-plane"]["spec"]

        await ui.see("4 in sync", "No node changes")
        kind.forget_requests()
        await ui.press("a")
        await ui.see("Nothing to change")
    assert nodeplan("plan", SAMPLES / "kind", "--kubeconfig", kind.kubeconfig).code == 0
    assert kind.writes() == []


async def test_changes_from_outside_appear_with_no_key_pressed(kind):
    async with open_app(SAMPLES / "kind", kubeconfig=kind.kubeconfig) as ui:
        await ui.settled()
        kind.patch_node(
            "kind-control-plane", {"metadata": {"labels": {"example.com/tier": "x", "rack": "r"}}}
        )
        await ui.see("~ example.com/tier=x → system on kind-control-plane", "rack=r someone-else")
        kind.add_nodes(node_object("joined"))
        await ui.until(lambda: ui.row("joined").endswith("unmanaged"))
        kind.delete_node("joined")
        kind.delete_node("kind-worker")
        await ui.until(lambda: not ui.row("joined") and ui.row("kind-worker").endswith("missing"))


async def test_read_only_leaves_no_write_in_the_audit_log(kind, tmp_path):
    manifest = {
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": "default", "labels": {"a": "b"}},
    }
    (tmp_path / "namespace.json").write_text(json.dumps(manifest))
    text = (SAMPLES / "kind" / "cluster.yaml").read_text()
    (tmp_path / "cluster.yaml").write_text(text + "manifests: [namespace.json]\n")
    kind.request("POST", "/api/v1/namespaces/default/pods", pod_object("web", "kind-control-plane"))
    one = ["--node", "kind-worker", "--kubeconfig", kind.kubeconfig]
    assert nodeplan("apply", tmp_path, "--yes", *one).code == 0
    kind.forget_requests()

    async with open_app(tmp_path, kubeconfig=kind.kubeconfig, read_only=True) as ui:
        await ui.settled()
        await ui.see("READ-ONLY", "Namespace default changed")
        assert "Apply" not in ui.text()

        async def say_yes_to_anything():
            await ui.ready()
            if ui.app.screen is not ui.main:
                await ui.press("U", "r", "tab", "enter")
            while ui.app.screen is not ui.main or ui.main.is_busy:
                await ui.ready()
                if ui.app.screen is not ui.main:
                    await ui.press("escape")
            await ui.at_main()
            await ui.press("1")

        bindings = [*(it for group in GROUPS.values() for it in group), *NodeTable.BINDINGS]
        for key in {it.key.partition(",")[0] for it in bindings} - {"q", "x", "colon", "slash"}:
            await ui.press(key)
            await say_yes_to_anything()
        await ui.press(":")
        await ui.dialog("Menu")
        for binding in WRITING:
            await ui.press("ctrl+u", *binding.tooltip)
            await ui.dialog("Nothing matches")
    assert kind.requests()
    assert kind.writes() == []


async def test_from_an_empty_folder_through_import_edit_apply_and_undo(kind, tmp_path):
    before = values(kind)
    async with open_app(tmp_path, kubeconfig=kind.kubeconfig) as ui:
        await ui.see("Press I to import", "4 nodes")
        await ui.press("I")
        await ui.dialog("Import into")
        await ui.press("enter")
        await ui.see("4 in sync", "No node changes")
        assert "file is gone" not in ui.text()
        assert "context: test" in (tmp_path / "cluster.yaml").read_text()

        await ui.press("j", "E")
        await ui.dialog("Edit kind-worker in the file")
        await ui.press("enter")
        await ui.dialog("Label of kind-worker")
        await ui.press(*"example.com/tier=web", "enter")
        await ui.see("+ example.com/tier=web on kind-worker")
        assert values(kind) == before

        await ui.press("a")
        await ui.approve()
        await ui.close("1 node change applied")
        assert kind.node("kind-worker")["metadata"]["labels"]["example.com/tier"] == "web"
        await ui.see("4 in sync")

        await ui.press("U")
        await ui.dialog("- example.com/tier=web on kind-worker")
        await ui.approve()
        await ui.close("1 node change applied")
        assert values(kind) == before


async def test_keys_work_while_the_server_keeps_the_app_waiting(kind):
    with FaultProxy(kind) as proxy:
        proxy.on("GET", r"/nodes\?", nodes := Hold())
        proxy.on("GET", r"/pods\?", pods := Hold())
        async with open_app(SAMPLES / "kind", kubeconfig=proxy.kubeconfig) as ui:
            await ui.see("Connecting to https://127.0.0.1")
            await ui.press("?")
            await ui.close("Keys")
            nodes.release()
            await ui.see("4 drifted", "Impact: checking…")
            await ui.press("G")
            await ui.until(lambda: ui.cursor() == "kind-worker3")
            pods.release()
            await ui.see("No pod is hurt")


async def test_the_app_stays_on_its_cluster_and_switches_only_when_asked(kind, other_cluster, tmp_path):
    other_cluster.add_nodes(node_object("elsewhere", {"rack": "r9"}))
    kind.patch_node("kind-worker", {"metadata": {"labels": {"rack": "r1"}}})
    config, other = (json.loads(it.kubeconfig.read_text()) for it in (kind, other_cluster))
    config["clusters"].append(other["clusters"][0] | {"name": "other"})
    config["contexts"].append({"name": "other", "context": {"cluster": "other", "user": "product"}})
    config["contexts"].append({"name": "broken", "context": {"cluster": "absent", "user": "product"}})
    kubeconfig, folder = tmp_path / "kubeconfig", tmp_path / "project" / "one"
    kubeconfig.write_text(json.dumps(config))
    folder.mkdir(parents=True)
    (folder / "cluster.yaml").write_text("cluster: one\n")
    async with open_app(folder, kubeconfig=kubeconfig) as ui:
        await ui.see("context test", "kind-worker3")
        kubeconfig.write_text(json.dumps(config | {"current-context": "other"}))
        await ui.press("ctrl+r")
        kind.add_nodes(node_object("still-here"))
        await ui.see("context test", "still-here")

        await ui.press("S", "L")
        await ui.dialog("Label as a column")
        await ui.press(*"rack", "enter")
        await ui.at_main()
        ui.send(*":ctx other", "enter")
        await ui.see("context other", "elsewhere", "STATUS↑", "RACK", "r9")

        (folder / "cluster.yaml").write_text("cluster: one\ncontext: test\n")
        await ui.see("is for the context 'test', not 'other'", "Apply is off")
        await ui.press("x")
        await ui.dialog("test context", "2 more cannot be opened")
        assert "broken" not in ui.text("#frame") and "other" not in ui.text("#frame")
        await ui.press(*"test", "enter")
        await ui.see("cluster one context test", "still-here", "STATUS↑")

        await ui.press(*":ctx other", "enter")
        await ui.dialog("for the context 'test' alone")
