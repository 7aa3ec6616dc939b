"""The map, and acting from the screens that show nodes."""

import random

import pytest

from nodeplan_tui.app.panes.map_layout import MapLayout, Tile
from nodeplan_tui.app.panes.map_marks import Mark
from nodeplan_tui.render.document import Tone
from tests.support.driving import SMALL
from tests.support.sized import node_metrics, sized_node, sized_pod, with_condition

ZONE, POOL = "topology.kubernetes.io/zone", "karpenter.sh/nodepool"


def grid():
    nodes = {
        f"{pool}-{zone}": sized_node(f"{pool}-{zone}", {ZONE: zone, POOL: pool})
        for pool in ("db", "web")
        for zone in "ab"
    }
    with_condition(nodes["db-b"], "DiskPressure", "True")
    nodes["web-a"]["status"]["nodeInfo"]["kubeletVersion"] = "v1.9.0"
    pod = sized_pod("web", "web-a", cpu="3", owner="Deployment/web")
    return [*nodes.values(), pod, node_metrics("web-b", "3900m", "1Gi")]


async def test_zones_go_across_and_pools_down_with_their_totals(browse):
    async with browse(grid()) as ui:
        await ui.press("o")
        await ui.dialog(
            "4 nodes cpu 18% mem 3%",
            "a 2 nodes cpu 37% mem 6% b 2 nodes cpu 0% mem 0%",
            "db 2 nodes cpu 0% mem 0% db-a ▲ db-b",
            "web 2 nodes cpu 37% mem 6% web-a ! web-b",
            "1 pod overloaded",
        )
        ui.mock.put(sized_pod("more", "db-a", cpu="2"))
        await ui.dialog("db 2 nodes cpu 25%")
        await ui.press("v", "v")
        await ui.dialog("Map · Version", "● v1.34.3: 3 ▲ v1.9.0: 1")


async def test_a_node_is_found_by_its_name_and_rolled_from_there(browse):
    async with browse(grid(), SMALL) as ui:
        await ui.press("o")
        await ui.dialog("db-b")
        await ui.press("/", *"web-b", "enter", "R")
        await ui.dialog("Roll web-b", "Outages (--allow-disruption)")
        assert not ui.mock.writes


async def test_one_moves_marks_opens_and_cordons_there(browse):
    async with browse(grid(), SMALL) as ui:
        await ui.press("o")
        await ui.dialog("db-b")
        await ui.press("j", "l", "enter")
        await ui.dialog("Node web-b", "Overloaded")
        await ui.press("escape", "Z", "h", "space")
        await ui.dialog("3 marked")
        await ui.press("c")
        await ui.dialog("Cordon: the 3 marked nodes (db-b, web-a, web-b)")
        await ui.approve()
        await ui.dialog("3 nodes cordoned")
        await ui.press("escape")
        await ui.close("◆ cordoned: 1")
        await ui.see("3 marked")
        assert ui.cursor() == "web-a" and not ui.mock_node("db-a")["spec"].get("unschedulable")


@pytest.mark.parametrize("way", [["enter"], ["o"], ["W"], ["F"]])
async def test_drain_and_help_work_on_every_screen_that_shows_a_node(browse, way):
    async with browse(
        [sized_node("a"), sized_node("b"), sized_pod("web", "a", owner="Deployment/web")]
    ) as ui:
        await ui.press(*way)
        await ui.dialog("1 pod" if way == ["o"] else "default/web")
        await ui.see("r Drain", "c Cordon", "? Help", within="KeyBar")
        await ui.press("?")
        await ui.dialog("On this screen", "u Uncordon")
        await ui.press("escape", "r")
        await ui.dialog("Drain: a")
        await ui.approve()
        await ui.dialog("Drained: 1 pod gone")
        assert ui.mock_node("a")["spec"]["unschedulable"]


async def test_undo_after_a_drain_is_the_uncordon(lab):
    async with lab() as ui:
        for key, result in (("a", "applied"), ("r", "Drained"), ("U", "1 node uncordoned")):
            await ui.press(key)
            await ui.approve()
            await ui.close(result)
        assert not ui.mock_node("a")["spec"].get("unschedulable")
        await ui.press("U")
        await ui.dialog("Undo: the apply of")


@pytest.mark.parametrize("seed", range(25))
def test_every_node_has_a_tile_of_its_own_that_keys_reach(seed):
    dice, mark = random.Random(seed), Mark(0, "▂", Tone.GOOD, "low", True)
    count, (width, height) = dice.choice((1, 7, 60, 400, 1500)), dice.choice(((74, 17), (154, 38)))
    zones, pools = "abcdefghi"[: dice.randint(1, 9)], ("", "x", "y", "z")[: dice.randint(1, 4)]
    tiles = [
        Tile(f"n{at}", dice.choice(zones), dice.choice(pools), mark, (1, 1), (4, 4), 0.25, "", True)
        for at in range(count)
    ]
    layout = MapLayout(tiles, width, height)
    reached, todo = set(), [layout.bands[0][0]]
    while todo:
        if (index := todo.pop()) not in reached:
            reached.add(index)
            todo += [layout.neighbour(index, *step) for step in ((1, 0), (-1, 0), (0, 1))]
    assert len(reached) == count
    for index, (_, left) in layout.places.items():
        assert layout.tile_at(left, layout.lines_of(index)[-1]) == index
    assert all(
        sum(len(text) for text, _ in layout.line(y, 0, ())) <= layout.width for y in range(layout.height)
    )
    assert layout.height <= height or layout.tile_width == 1
