import shutil

import watchfiles

from nodeplan.cluster.backend.errors import Forbidden, Unavailable
from nodeplan.kube.resources import NODES
from tests.support.commands import SAMPLES
from tests.support.driving import SMALL, open_app
from tests.support.objects import node_object


async def test_a_broken_save_keeps_the_last_good_view_and_disables_apply(inventory, lab):
    good = inventory.read_text()
    async with lab() as ui:
        inventory.write_text(good.replace("labels: {tier: edge}", "lables: {tier: edge}"))
        await ui.see("cluster.yaml:12: unknown field 'lables'", "last good inventory", "tier=edge on c")
        await ui.press("a")
        await ui.see("The inventory has an error")
        draft = inventory.with_name("draft")
        draft.write_text(good.replace("edge", "core"))
        draft.replace(inventory)
        await ui.see("tier=core on c")
        await ui.no_longer_see("lables")
        assert ui.mock.writes == []


async def test_included_files_are_watched_too(inventory, lab, tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "more" / "one.yaml").write_text("nodes: [{name: d}]\n")
    inventory.write_text(inventory.read_text() + "include: [../more/*.yaml]\n")
    async with lab() as ui:
        (tmp_path / "more" / "one.yaml").write_text("nodes: [{name: e}]\n")
        await ui.until(lambda: ui.rows() == ["a", "b", "c", "e"])
        (tmp_path / "more" / "two.yaml").write_text("nodes: [{name: f}]\n")
        await ui.until(lambda: ui.rows() == ["a", "b", "c", "e", "f"])


async def test_a_fix_that_is_saved_before_the_files_are_watched_is_noticed(inventory, state, monkeypatch):
    good, watch = inventory.read_text(), watchfiles.awatch

    def late_watch(*folders, **options):
        inventory.write_text(good)
        monkeypatch.setattr(watchfiles, "awatch", watch)
        return watch(*folders, **options)

    inventory.write_text("cluster: [lab\n")
    monkeypatch.setattr(watchfiles, "awatch", late_watch)
    async with open_app(inventory.parent, SMALL, mock=state([node_object("a")])) as ui:
        await ui.until(lambda: ui.row("a").endswith("▲ 1 change"))


async def test_a_file_that_is_broken_at_the_start_opens_once_it_is_fixed(inventory, state):
    good = inventory.read_text()
    inventory.write_text("cluster: [lab\ncontext: prod\n")
    async with open_app(inventory.parent, SMALL, mock=state([node_object("a")])) as ui:
        await ui.see("broken YAML", "Apply is off")
        assert ui.main.session.backend is None
        inventory.write_text(good)
        await ui.until(lambda: ui.row("a").endswith("▲ 1 change"))
        await ui.no_longer_see("broken YAML")


async def test_an_empty_cluster_with_no_inventory(tmp_path, state):
    async with open_app(tmp_path, SMALL, mock=state([])) as ui:
        await ui.see(
            "No inventory here", "Press I to import", "This cluster has no nodes", "I Import", "q Quit"
        )
        assert "a Apply" not in ui.text()
        await ui.press("K")
        await ui.see("There is no inventory yet")


async def test_no_kubeconfig_says_what_to_do_and_still_orders_the_manifests():
    async with open_app(SAMPLES / "gpu-fleet") as ui:
        await ui.see(
            "Cannot connect: No context was found", "nodeplan demo", "ctrl+r to try again", "Stage 1"
        )


async def test_a_stale_view_says_so_refuses_to_plan_and_recovers(lab):
    async with lab() as ui:
        for verb in ("list", "watch"):
            ui.mock.fail(verb, Unavailable("The line is down."), resource=NODES)
        await ui.see("STALE", "This view is stale: The line is down.")
        ui.mock.delete(NODES, "b")
        await ui.press("a")
        await ui.see("nothing can be planned")
        ui.mock.heal()
        await ui.no_longer_see("STALE")
        await ui.until(lambda: ui.row("b").endswith("missing"))


async def test_an_error_that_waiting_will_not_cure_waits_for_a_key(lab):
    async with lab() as ui:
        ui.mock.fail("watch", Forbidden("cannot watch nodes."))
        await ui.see("Not allowed: cannot watch nodes. Press ctrl+r", "STALE")
        ui.mock.heal()
        await ui.press("ctrl+r")
        await ui.no_longer_see("Not allowed")
        await ui.no_longer_see("STALE")


async def test_switching_between_a_projects_clusters(tmp_path):
    for name in ("kind", "homelab"):
        shutil.copytree(SAMPLES / name, tmp_path / "clusters" / name)
    async with open_app(tmp_path, mock=tmp_path / "clusters" / "kind" / "state.yaml") as ui:
        await ui.see("several clusters. Press x")
        await ui.press("x")
        await ui.dialog("homelab cluster", "kind cluster")
        await ui.press("enter")
        await ui.see("cluster homelab context", "pi-3")
        await ui.press("x")
        await ui.dialog("homelab cluster open")
        await ui.press("down", "enter")
        await ui.see("cluster kind context", "kind-worker3")


async def test_a_cluster_that_keeps_changing_does_not_hide_the_impact(inventory, lab, monkeypatch):
    monkeypatch.setattr("nodeplan_tui.app.state.analysis.LEAST_REST", 3600)
    monkeypatch.setattr("nodeplan_tui.app.state.analysis.LONGEST_REST", 3600)
    async with lab() as ui:
        await ui.mock.patch(NODES, "a", {"metadata": {"labels": {"busy": "yes"}}}, dry_run=False)
        await ui.see("No pod is hurt", "checking again…")
        # A save is checked at once, whatever the rest.
        inventory.write_text(inventory.read_text().replace("edge", "core"))
        await ui.see("tier=core on c")
        await ui.no_longer_see("checking")
