from nodeplan.cluster.backend.errors import Refused
from nodeplan.kube.resources import NODES
from tests.support.driving import SMALL, open_sample
from tests.support.objects import node_object
from tests.support.workloads import pod_object


def written(ui):
    return sorted(write.name for write in ui.mock.writes if write.resource == NODES and not write.dry_run)


def tier(ui, name):
    return ui.mock_node(name)["metadata"].get("labels", {}).get("example.com/tier")


async def test_the_confirmation_names_the_context_and_counts_and_starts_on_no(lab):
    async with lab() as ui:
        await ui.press("a")
        await ui.dialog("the whole cluster (lab)", "Context: mock (mock)", "3 changes on 3 nodes: 3 to add")
        await ui.press("y", "a", "enter")
        await ui.at_main()
        assert ui.mock.writes == []


async def test_apply_shows_a_result_for_each_node_and_failures_first(lab):
    async with lab() as ui:
        ui.mock.fail("patch", Refused("policy says no"), name="b")
        await ui.press("a")
        await ui.approve()
        await ui.close("1 failed on 1 node", "failed b policy says no applied a 1 change applied c 1 change")
        assert [tier(ui, name) for name in "abc"] == ["web", None, "edge"]
        await ui.see("2 in sync ▲ 1 drifted")


async def test_marked_nodes_come_before_filtered_ones(lab):
    async with lab() as ui:
        await ui.press("space")
        await ui.filter("drifted")
        await ui.press("d")
        await ui.close("Dry run of the 1 marked node", "checked a")
        await ui.press("ctrl+backslash", "d")
        await ui.close("Dry run of the 3 filtered nodes")


async def test_apply_writes_only_the_filtered_nodes(fleet):
    async with fleet() as ui:
        await ui.filter("gpu-a0")
        await ui.press("a")
        await ui.dialog("the 6 filtered nodes", "4 changes on 4 nodes", "No pod is hurt")
        await ui.approve()
        await ui.close("4 node changes applied")
        assert written(ui) == ["gpu-a01", "gpu-a02", "gpu-a03", "gpu-a04"]
        assert not [write for write in ui.mock.writes if write.resource != NODES and not write.dry_run]


async def test_a_disruptive_apply_needs_the_clusters_name(fleet):
    async with fleet(SMALL) as ui:
        await ui.press("3", "G")
        await ui.see("plan harms", "to manifests")
        await ui.press("a")
        await ui.dialog("3 pods evicted", "type: ml-prod")
        await ui.press("G")
        await ui.see("quota-controller", within="#frame")
        await ui.press("g", "tab", *"ml-pro", "enter")
        await ui.see("3 pods evicted", "That is not the cluster's name")
        await ui.pilot.click("#yes")
        assert written(ui) == []
        ui.app.screen.query_one("#consent").focus()
        await ui.press("end", "d", "enter")
        await ui.close("27 node changes applied; manifests: 9 applied")
        await ui.see("No node changes")
        await ui.no_longer_see("to manifests")
        await ui.no_longer_see("plan harms")


async def test_a_dry_run_says_that_the_apply_would_disrupt_pods(fleet):
    async with fleet(SMALL) as ui:
        await ui.filter("inf-b")
        await ui.press("d")
        await ui.close("Nothing was changed", "An apply may disrupt pods", "3 pods evicted")
        assert written(ui) == []


async def test_the_confirmation_checks_pods_that_came_after_the_pane_was_drawn(lab):
    async with lab([node_object(name, {"example.com/old": "1"}) for name in "abc"]) as ui:
        await ui.see("No pod is hurt")
        ui.mock.put(pod_object("late", "a", selector={"example.com/old": "1"}))
        await ui.press("a")
        await ui.dialog("1 pod stranded", "type: lab")


async def test_a_rollout_stops_at_the_first_failure(lab):
    async with lab() as ui:
        ui.mock.fail("patch", Refused("no"), name="b")
        await ui.press("a")
        await ui.dialog("Nodes at a time")
        await ui.press("shift+tab", "shift+tab", "0")
        await ui.see("at least 1")
        await ui.press("backspace", "1", "tab", "tab", "tab", "enter")
        await ui.close("skipped c the batches stopped when b failed")
        assert written(ui) == ["a", "b"]


async def test_a_rollout_can_be_stopped_in_its_pause(lab):
    async with lab() as ui:
        await ui.press("a")
        await ui.dialog("Nodes at a time")
        await ui.press("shift+tab", "shift+tab", "1", "tab", *"600", "tab", "tab", "enter")
        await ui.see("applied a")
        await ui.press("escape")
        await ui.close("Stopped.", "skipped b cancelled")
        assert written(ui) == ["a"]


async def test_a_save_during_the_confirmation_calls_the_apply_off(inventory, lab):
    async with lab() as ui:
        await ui.press("a")
        await ui.dialog("3 changes")
        inventory.write_text(inventory.read_text().replace("edge", "core"))
        await ui.approve()
        await ui.see("Nothing was changed: the plan is stale", "cluster.yaml has changed")
        assert ui.mock.writes == []


async def test_adopting(lab):
    nodes = [node_object(name, {"example.com/tier": "edge" if name == "c" else "web"}) for name in "abc"]
    async with lab(nodes) as ui:
        await ui.see("3 declared keys already in place, set by someone else")
        await ui.press("=")
        await ui.see("= adopting", "= example.com/tier=web on 2 nodes")
        await ui.press("a")
        await ui.approve()
        await ui.close("3 node changes applied")
        assert (
            "example.com/tier" in ui.mock_node("a")["metadata"]["annotations"]["example.com/nodeplan-owned"]
        )


async def test_pruning_orphans(lab):
    record = {"example.com/nodeplan-owned": '{"version":1,"labels":["x"]}'}
    async with lab([node_object("old", {"x": "1", "y": "2"}, annotations=record)]) as ui:
        await ui.press("X")
        await ui.see("- x=1 on old")
        await ui.press("a")
        await ui.approve()
        await ui.close("1 node change applied")
        assert ui.mock_node("old")["metadata"]["labels"] == {"y": "2"}
        await ui.until(lambda: ui.row("old").endswith("unmanaged"))


async def test_history_lists_an_apply_and_undoes_it(lab):
    async with lab() as ui:
        await ui.press("H")
        await ui.close("Nothing yet")
        await ui.press("a")
        await ui.approve()
        await ui.close("applied")
        ui.mock.edit(NODES, "c", {"metadata": {"labels": {"example.com/tier": "hand"}}})
        await ui.see("2 in sync ▲ 1 drifted")
        await ui.press("H")
        await ui.dialog("lab tier on a, b and 1 more applied")
        await ui.press("enter")
        await ui.dialog("+ example.com/tier=web on 2 nodes")
        await ui.press("U")
        await ui.dialog("Undo?", "c: skipped", "leaves the YAML alone", "cannot bring pods back")
        await ui.approve()
        await ui.close("2 node changes applied", "their earlier values again")
        assert [tier(ui, name) for name in "abc"] == [None, None, "hand"]


async def test_an_undo_warns_of_a_redo_and_of_another_inventory(inventory, lab):
    async with lab() as ui:
        for key, totals in [("a", "3 in sync"), ("U", "3 drifted")]:
            await ui.press(key)
            await ui.dialog("esc: No")
            assert "takes back an undo" not in ui.text() and "done with the inventory" not in ui.text()
            await ui.approve()
            await ui.close("3 node changes applied")
            await ui.see(totals)
        inventory.write_text(inventory.read_text().replace("cluster: lab", "cluster: other"))
        await ui.see("cluster other")
        await ui.press("U")
        await ui.dialog("takes back an undo", "done with the inventory lab, not other")


async def test_the_add_ons_demo_applies_and_settles(tmp_path):
    async with open_sample("eks-addons", tmp_path) as ui:
        await ui.press("a")
        await ui.dialog("to releases", "to subnets")
        await ui.approve()
        await ui.close("releases:", "subnets:")
        await ui.press("a")
        await ui.see("Nothing to change for the whole cluster")
