from contextlib import nullcontext

import pytest

from nodeplan.kube.resources import NODES
from tests.support.objects import node_object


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
        await edit(ui, 0, "tier=no good")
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


async def test_assigning_a_profile(inventory, lab):
    async with lab() as ui:
        await ui.press("E")
        await ui.dialog("Assign a profile")
        await ui.press("j", "j", "j", "enter")
        await ui.dialog("Profile of a")
        await ui.press("j", "enter")
        await ui.until(lambda: "spare" in ui.row("a"))
        assert "{name: a, profile: spare}" in inventory.read_text()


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
        await ui.until(lambda: ui.row("a").endswith("-2"))
        await ui.press("K")
        await ui.dialog("All 2 changes")
        await ui.press("G", "enter")
        await ui.until(lambda: ui.row("a").endswith("-1"))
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
