from nodeplan.kube.resources import NODES
from nodeplan_tui.app.state import analysis, keystrokes


async def test_the_impact_waits_for_a_pause_in_typing_but_a_save_does_not(inventory, lab, monkeypatch):
    async with lab() as ui:
        monkeypatch.setattr(keystrokes, "LULL_SECONDS", 3600)
        monkeypatch.setattr(analysis, "MOST_SECONDS_WHILE_TYPING", 3600)
        await ui.press("j")
        inventory.write_text(inventory.read_text().replace("edge", "core"))
        await ui.see("tier=core on c")
        await ui.settled()

        checked = ui.main.session.analysis.version
        await ui.mock.patch(NODES, "a", {"spec": {"unschedulable": True}}, dry_run=False)
        await ui.see("SchedulingDisabled", "checking again…")
        await ui.mock.patch(NODES, "a", {"spec": {"unschedulable": False}}, dry_run=False)
        await ui.no_longer_see("SchedulingDisabled")
        assert ui.main.session.analysis.version == checked

        inventory.write_text(inventory.read_text().replace("core", "rim"))
        await ui.see("tier=rim on c")
        await ui.no_longer_see("checking")
