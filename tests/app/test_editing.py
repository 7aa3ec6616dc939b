from contextlib import nullcontext

import pytest

from nodeplan.inventory.load import load_inventory
from nodeplan.kube.resources import NODES
from tests.support.driving import open_app
from tests.support.objects import node_object
from tests.support.workloads import pod_object


async def edit(ui, choice, typed):
    await ui.press("E")
    await ui.dialog("Set or remove a label")
    await ui.press(*"j" * choice, "enter")
    await ui.dialog("key")
    await ui.press(*typed, "enter")


@pytest.mark.parametrize(
    ("choice", "typed", "shown"),
    [
        (0, "rack=1.10", "+ example.com/rack=1.10 on 2 nodes"),
        (1, "gpu=yes:NoSchedule", "+ taint gpu=yes:NoSchedule on 2 nodes"),
        (2, "note=hi there", "+ annotation note=hi there on 2 nodes"),
    ],
)
async def test_an_edit_goes_to_the_file_and_then_shows_in_the_diff(inventory, lab, choice, typed, shown):
    async with lab() as ui:
        await ui.press("space", "G", "space")
        await edit(ui, choice, typed)
        await ui.see(shown, "Edited 2 nodes")
        assert "  web:  # public traffic\n" in inventory.read_text()
        assert "  - {name: b, profile: web}\n" in inventory.read_text()
        assert ui.mock.writes == []


async def test_input_is_checked_as_it_is_typed_and_completed(inventory, lab):
    before = inventory.read_text()
    async with lab() as ui:
        await edit(ui, 0, "tier=no!good")
        await ui.dialog("not a valid label or taint value")
        assert inventory.read_text() == before
        await ui.press("ctrl+u", *"tier=e", "tab")
        await ui.dialog("tier=edge", "✓ valid")
        await ui.press("enter")
        await ui.see("+ example.com/tier=edge on 2 nodes")


async def test_an_edit_that_cannot_be_made_says_why(inventory, lab):
    before = inventory.read_text()
    inventory.chmod(0o444)
    async with lab() as ui:
        await edit(ui, 0, "tier-")
        await ui.see("read-only", within="Toast")
        assert inventory.read_text() == before


async def pick_profile(ui, *keys):
    await ui.press("E")
    await ui.dialog("Assign a profile")
    await ui.press(*"profile", "enter")
    await ui.dialog("Profile of")
    await ui.press(*keys, "enter")
    await ui.at_main()


async def test_the_profile_picker_starts_on_the_current_one_filters_and_creates(inventory, lab):
    async with lab() as ui:
        await pick_profile(ui, *"spa")
        await ui.until(lambda: "spare" in ui.row("a"))
        assert "{name: a, profile: spare}" in inventory.read_text()
        await pick_profile(ui)
        await ui.see("Nothing to edit for a")
        await pick_profile(ui, *"kafka-jobs")
        await ui.until(lambda: "kafka-jobs" in ui.row("a"))
        assert "kafka-jobs" in load_inventory(inventory).profiles


async def test_several_changes_at_once_are_found_by_the_filter_and_undone_together(inventory, lab):
    before = inventory.read_text()
    async with lab() as ui:
        await edit(ui, 0, "team=payments rack=r1")
        await ui.see("+ example.com/team=payments on a", "+ example.com/rack=r1 on a", "Z undoes it")
        for typed in ("payments", "team=payments"):
            await ui.filter(typed)
            await ui.until(lambda: ui.rows() == ["a"])
            await ui.press("escape")
            await ui.until(lambda: len(ui.rows()) == 3)
        await ui.press("Z")
        await ui.see("The file is restored for a")
        assert inventory.read_text() == before
        await ui.at_main()
        await ui.press("Z")
        await ui.see("no edit to undo")


async def test_an_edit_is_not_undone_over_a_later_save(inventory, lab):
    async with lab() as ui:
        await edit(ui, 0, "rack=r1")
        await ui.see("rack=r1 on a")
        inventory.write_text(saved := inventory.read_text() + "# mine\n")
        await ui.press("Z")
        await ui.see("changed", within="Toast")
        assert inventory.read_text() == saved


async def test_the_last_word_completes_to_an_effect(lab):
    async with lab() as ui:
        await ui.press("E")
        await ui.dialog("Set or remove a taint")
        await ui.press(*"taint", "enter")
        await ui.dialog("Taint of a")
        await ui.press(*"a=1:pre", "tab", *" b=2", "tab")
        await ui.dialog("a=1:PreferNoSchedule b=2:NoSchedule", "✓ valid")


async def test_editing_a_shared_profile_names_the_other_cluster_before_and_after(tmp_path, state):
    (tmp_path / "shared.yaml").write_text("profiles:\n  web: {labels: {tier: web}}\n")
    for name in ("one", "two", "alone"):
        (folder := tmp_path / "clusters" / name).mkdir(parents=True)
        include = "" if name == "alone" else "include: [../../shared.yaml]\n"
        (folder / "cluster.yaml").write_text(f"cluster: {name}\n{include}")
    async with open_app(tmp_path / "clusters" / "one", mock=state([node_object("a")])) as ui:
        await ui.settled()
        await ui.press("p")
        await ui.dialog("web")
        await ui.press("E")
        await ui.dialog("Set or remove a label", "this also changes two.")
        await ui.press("enter")
        await ui.dialog("Label of the profile web", "this also changes two.")
        await ui.press(*"tier=front", "enter")
        await ui.dialog("Profiles", "Edited the profile web", "this also changes two.")
        assert not ui.app.screen.query("Toast")


async def test_removing_a_key_that_others_set_offers_to_take_it_off_with_its_impact(lab):
    nodes = [node_object(name, {"other.io/disk": "ssd"} if name == "a" else {}) for name in "abc"]
    async with lab([*nodes, pod_object("db", "a", selector={"other.io/disk": "ssd"})]) as ui:
        await edit(ui, 0, "other.io/disk-")
        await ui.dialog("Remove other.io/disk from a?", "no apply will remove it")
        await ui.press("j", "enter")
        await ui.dialog("- other.io/disk=ssd on a", "1 pod stranded", "type: mock")
        assert ui.mock.writes == []
        await ui.press("tab", *"mock", "enter")
        await ui.close("1 node change applied")
        assert "other.io/disk" not in ui.mock_node("a")["metadata"].get("labels", {})


async def test_editing_a_profile(inventory, lab):
    async with lab() as ui:
        await ui.press("p")
        await ui.dialog("web")
        await edit(ui, 0, "tier=front")
        await ui.until(lambda: "labels: {tier: front}" in inventory.read_text())
        await ui.close("Profiles")
        await ui.see("+ example.com/tier=front on 2 nodes")


async def test_keeping_the_live_value(inventory, lab):
    async with lab([node_object("a", {"example.com/tier": "db"})]) as ui:
        await ui.press("K")
        await ui.until(lambda: ui.row("a").endswith("in sync"))
        await ui.at_main()
        ui.mock.edit(NODES, "a", {"metadata": {"labels": {"example.com/x": "1", "example.com/y": "2"}}})
        await ui.until(lambda: ui.row("a").endswith("2 changes"))
        await ui.press("K")
        await ui.dialog("All 2 changes")
        await ui.press("G", "enter")
        await ui.until(lambda: ui.row("a").endswith("1 change"))
        assert "- example.com/x=1" in ui.text("DiffPane")
        assert ui.mock.writes == []


async def test_the_editor_opens_at_the_values_line(inventory, lab, tmp_path, monkeypatch):
    log, editor = tmp_path / "arguments", tmp_path / "my editor"
    editor.write_text(f'#!/bin/sh\necho "$@" >> "{log}"\n')
    editor.chmod(0o755)
    monkeypatch.delenv("VISUAL", raising=False)
    monkeypatch.setenv("EDITOR", f"'{editor}' --wait")
    async with lab() as ui:
        # A headless app has no terminal to hand over; test_terminal.py does this with a real one.
        monkeypatch.setattr(ui.app, "suspend", nullcontext)
        await ui.press("j", "e")
        await ui.until(log.exists)
        await ui.at_main()
        await ui.press("2", "j", "j", "j", "e")
        await ui.until(lambda: log.read_text() == f"--wait +9 {inventory}\n--wait +5 {inventory}\n")
        await ui.at_main()
        monkeypatch.setenv("EDITOR", str(tmp_path / "absent"))
        await ui.press("e")
        await ui.see("Cannot run the editor")
