import asyncio
import re
from pathlib import Path

from nodeplan.nodes.drain import preview
from nodeplan.operations import roll
from nodeplan.operations.roll.roll import Roll
from nodeplan.operations.roll.status import read_status
from nodeplan.plan import policy
from nodeplan_tui.app.actions import rolling
from nodeplan_tui.app.screens.roll_form import RollChoice
from tests.operations.roll.test_roll_command import record, stored_with
from tests.operations.roll.test_waves import app, budget, nodes
from tests.support.driving import SMALL

FLEET = [*nodes("abc"), *app("web", "abc"), budget("web", 3, 1)]


def cordoned(ui):
    return [name for name in "abc" if ui.mock_node(name)["spec"].get("unschedulable")]


async def start_by_hand(ui):
    await ui.press("ctrl+a", "R")
    await ui.dialog("Max unavailable")
    await ui.press("backspace", "enter")
    await ui.dialog("Roll of 3 nodes in 3 waves", "wait for your key", "budget default/web allows 1")
    assert not ui.mock.writes
    await ui.approve()
    await ui.see("Wave 1: a", "a is cordoned and empty")


async def test_the_demo_plays_a_roll(fleet):
    async with fleet(SMALL) as ui:
        await ui.filter("inf-b")
        await ui.press("ctrl+a", "R")
        await ui.dialog("./patch.sh")
        await ui.press("enter")
        await ui.dialog("--allow-disruption")
        await ui.approve()
        await ui.dialog("Outages (--allow-disruption)", "✓")
        await ui.press("enter")
        await ui.approve()
        await ui.close("Rolled: 4 of 4 nodes done, in 2 waves")
        assert (await read_status(ui.mock)).is_clear
        assert any(write.verb == "evict" for write in ui.mock.writes)


async def test_a_roll_pauses_between_waves_and_goes_on(lab):
    async with lab(FLEET) as ui:
        await start_by_hand(ui)
        assert cordoned(ui) == ["a"]
        await ui.press("p", "c")
        await ui.see("Paused. p goes on.", "1 of 3 nodes done, 2 waiting")
        assert (cordoned(ui), ui.mock_node("a")["metadata"]["labels"]) == ([], {"example.com/tier": "web"})
        await ui.press("p")
        for name in "bc":
            await ui.see(f"{name} is cordoned and empty")
            await ui.press("c")
        await ui.close("Rolled: 3 of 3 nodes done")


async def test_a_pause_while_a_wave_is_planned_holds_that_wave(lab, monkeypatch):
    async with lab(FLEET) as ui:
        await start_by_hand(ui)
        planning, paused, next_wave = asyncio.Event(), asyncio.Event(), Roll._next_wave

        async def slowly(roll, context):
            planning.set()
            await paused.wait()
            return await next_wave(roll, context)

        monkeypatch.setattr(Roll, "_next_wave", slowly)
        await ui.press("c")
        await ui.until(planning.is_set)
        await ui.press("p")
        paused.set()
        await ui.see("Paused. p goes on.")
        assert cordoned(ui) == []
        await ui.press("escape")
        await ui.close("1 of 3 nodes done, 2 waiting")


async def test_read_only_refuses_a_roll(lab):
    async with lab(FLEET, read_only=True) as ui:
        await ui.press("R")
        await ui.at_main()
        assert ("Max unavailable" in ui.text(), ui.mock.writes) == (False, [])


async def test_a_stopped_roll_can_be_resumed_and_aborted(lab):
    async with lab(FLEET) as ui:
        await start_by_hand(ui)
        await ui.press("escape")
        await ui.see("esc again stops now")
        await ui.press("escape")
        await ui.close("Still cordoned: a")
        await ui.press("R")
        await ui.dialog("A roll is unfinished", "a: stopped while being serviced")
        await ui.press("r")
        await ui.dialog("Max unavailable")
        await ui.press("enter")
        await ui.approve()
        await ui.see("a is cordoned and empty")
        await ui.press("c")
        await ui.see("b is cordoned and empty")
        await ui.press("escape", "escape")
        await ui.close("Still cordoned: b")
        await ui.press("R")
        await ui.dialog("A roll is unfinished")
        await ui.press("a")
        await ui.dialog("Abort the roll?")
        await ui.press("down", "enter")
        await ui.close("is aborted", "nodeplan uncordon b")
        assert (cordoned(ui), (await read_status(ui.mock)).is_clear) == (["b"], True)


async def test_what_stands_in_the_way_is_shown_and_leads_back_to_the_settings(lab):
    async with lab([*nodes("abc"), *app("wiki", "a"), budget("wiki", 1, 0)]) as ui:
        await ui.press("R")
        await ui.dialog("Max unavailable")
        await ui.press("tab", "tab", "x", "enter")
        await ui.see("'x' is not a count")
        await ui.press("backspace", "1", "enter")
        await ui.dialog("blocked default/wiki", "To go on anyway, add --surge", "Add those flags")
        await ui.approve()
        await ui.dialog("✓ Add a replica first")
        await ui.press("enter")
        await ui.dialog("wiki gets one more replica first")
        assert not ui.mock.writes


async def test_a_command_needs_a_choice_of_what_to_wait_for(lab, monkeypatch):
    # As on a live cluster, where nothing is chosen beforehand.
    monkeypatch.setattr(rolling, "RollChoice", lambda settings, command, **_: RollChoice(settings, command))
    async with lab(FLEET) as ui:
        await ui.press("R")
        await ui.dialog("Max unavailable")
        await ui.press("enter")
        await ui.see("A command needs something to wait for", "( ) ready ( ) reboot ( ) replaced")
        await ui.press("space", "space", "enter")
        await ui.dialog("with a new boot ID", "[+] example.com/tier=web: a")


async def test_a_resume_keeps_to_the_roll_s_inventory_and_asks_about_its_command(lab):
    cut_off = {"nodes": [{"name": "a", "uid": "1", "step": "running"}], "has_command": True}
    async with lab([*FLEET, record(stored_with(**cut_off, inventory="elsewhere"))]) as ui:
        await ui.press("R")
        await ui.dialog("A roll is unfinished")
        await ui.press("r")
        await ui.see("the roll began with the inventory")
    async with lab([*FLEET, record(stored_with(**cut_off))]) as ui:
        await ui.press("R")
        await ui.dialog("A roll is unfinished")
        await ui.press("r")
        await ui.dialog("may still be running")
        await ui.press("down", "enter")
        await ui.dialog("Max unavailable")
        await ui.press("enter")
        await ui.dialog("Roll of 1 node")
        assert "The inventory" not in ui.text()
        await ui.approve()
        await ui.close("give --run again")
        assert not ui.mock.writes


async def test_the_form_has_every_flag_that_a_roll_s_advice_names(lab):
    sources = (*Path(roll.__file__).parent.glob("*.py"), *(Path(each.__file__) for each in (policy, preview)))
    named = {flag for file in sources for flag in re.findall(r"--[a-z][a-z-]+", file.read_text())}
    # These choose the roll itself, and --require-room is only ever named by those who gave it.
    named -= {"--abort", "--resume", "--status", "--inventory", "--command-ended", "--require-room"}
    async with lab(FLEET, size=SMALL) as ui:
        await ui.press("R")
        await ui.dialog("Max unavailable")
        shown = set()
        for _ in ui.app.screen.focus_chain:
            await ui.press("tab")
            shown |= set(re.findall(r"--[a-z][a-z-]+", ui.text()))
    assert len(named) > 15 and named - shown == set()


async def test_the_inventory_can_be_left_out_and_the_waves_show_on_the_map(lab):
    async with lab(FLEET) as ui:
        await ui.press("ctrl+a", "R")
        await ui.dialog("Max unavailable")
        await ui.press("backspace", *["tab"] * 9, "space")
        await ui.dialog("✓ Do not apply the inventory")
        await ui.press("enter")
        await ui.approve()
        await ui.see("a is cordoned and empty")
        await ui.press("c")
        await ui.see("b is cordoned and empty")
        await ui.press("m")
        await ui.dialog("Map · Roll", "● a ▶ b ◆ c", "done wave 2: being serviced next wave")
        await ui.press("escape", "c")
        await ui.see("c is cordoned and empty")
        await ui.press("c")
        await ui.close("Rolled: 3 of 3")
        assert not ui.mock_node("a")["metadata"].get("labels")
        await ui.press("H")
        await ui.dialog("roll of 3 nodes, in")
        assert "uncordon of" not in ui.text()
        await ui.press("enter")
        await ui.dialog("uncordon of c")
