import pytest

from nodeplan_tui.app.panes.node_table import NodeTable
from nodeplan_tui.app.screens.keys import GROUPS, IMPORT
from tests.support.driving import SMALL
from tests.support.objects import node_object

HOSTILE = "[bold]x[/] [/] [@click=app.quit]y \x1b]0;owned\x07\x1b[2J\x9b"
SPELLED_OUT = r"[bold]x[/] [/] [@click=app.quit]y \x1b]0;owned\x07\x1b[2J\x9b"


async def test_a_small_terminal_folds_the_panes_into_tabs(fleet):
    async with fleet(SMALL) as ui:
        await ui.see("1 Nodes 2 Profile 3 Label diff 4 Manifest order", "? Help q Quit")
        for title in ("Profile", "Label diff", "Manifest order", "Nodes"):
            await ui.press("tab")
            await ui.see(f"╭─ {title} ─")
            assert ui.text().count("╭") == 1
        await ui.pilot.click("#tabs", (30, 0))
        await ui.see("╭─ Label diff ─")


async def test_a_pane_zooms(fleet):
    async with fleet() as ui:
        await ui.press("shift+tab", "z")
        await ui.until(lambda: ui.text().count("╭") == 1 and "╭─ Manifest order" in ui.text())
        await ui.press("z")
        await ui.until(lambda: ui.text().count("╭") == 4)


async def test_yaml_and_copy(lab):
    async with lab() as ui:
        await ui.press("j", "C")
        await ui.until(lambda: ui.app.clipboard == "b")
        await ui.press("y")
        await ui.dialog("Node b", "kubeletVersion: v1.34.3")
        await ui.press("c")
        await ui.until(lambda: "\n  name: b\n" in ui.app.clipboard)


async def test_help_lists_the_real_bindings(lab):
    async with lab(size=(100, 80)) as ui:
        await ui.press("?")
        await ui.dialog("d Dry run", "j ↓ Down")
        for binding in (*NodeTable.BINDINGS, *(it for group in GROUPS.values() for it in group)):
            assert binding is IMPORT or (binding.tooltip or binding.description) in ui.text()


async def test_the_menu_runs_a_key_also_when_it_is_typed_ahead(lab):
    async with lab() as ui:
        ui.send(*":map", "enter")
        await ui.close("Map · Load", "all 3 nodes")
        ui.send(*":q", "enter")
        await ui.until(lambda: ui.app.return_code == 0)


async def test_the_theme_is_remembered(lab):
    async with lab() as ui:
        await ui.press(*":theme", "enter")
        await ui.dialog("gruvbox")
        await ui.press(*"nord", "enter")
        await ui.until(lambda: ui.app.theme == "nord")
        await ui.at_main()
    async with lab() as ui:
        assert ui.app.theme == "nord"


async def test_no_color(lab, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with lab() as ui:
        styles = {segment.style for strip in ui.strips for segment in strip if segment.style}
        colours = {it.triplet for style in styles for it in (style.color, style.bgcolor) if it and it.triplet}
        assert all(red == green == blue for red, green, blue in colours)
        assert ui.cursor() == "a"


async def test_q_goes_back_before_it_quits(lab):
    async with lab() as ui:
        await ui.filter("b")
        await ui.press("q")
        await ui.until(lambda: ui.rows() == ["a", "b", "c"])
        await ui.press("q")
        assert ui.app.return_code == 0


@pytest.mark.parametrize("keys", ["2z", "3z", "w3z", "y", "a", "K"])
async def test_text_from_a_cluster_stays_text(lab, keys):
    record = '{"version":2,"inventories":{"lab":{"annotations":["note"]}}}'
    node = node_object("a", annotations={"note": HOSTILE, "example.com/nodeplan-owned": record})
    async with lab([node]) as ui:
        await ui.type(keys)
        if keys == "a":
            await ui.dialog("esc: No")
        await ui.see("[bold]x[/] [/] [@click=app.quit]y")
        assert keys == "y" or SPELLED_OUT in ui.text()
        assert all(line.isprintable() for line in ui.lines())


async def test_text_from_a_file_stays_text_in_the_header_titles_and_messages(inventory, lab):
    text = (
        inventory.read_text().replace("cluster: lab", r'cluster: "[/]lab\e[2J"').replace("spare:", '"[/]p":')
    )
    inventory.write_text(text)
    async with lab() as ui:
        await ui.see(r"cluster [/]lab\x1b[2J")
        await ui.press("p")
        await ui.dialog("[/]p")
        await ui.press("j", "E")
        await ui.see("Edit the profile [/]p")
        await ui.press("escape")
        await ui.close("Profiles")
        inventory.write_text(text + r'"[/]\e": 1' + "\n")
        await ui.see("unknown field '[/]")
        assert all(line.isprintable() for line in ui.lines())
