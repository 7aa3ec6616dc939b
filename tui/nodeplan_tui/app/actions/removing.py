"""Taking keys off the nodes that an edit removed from the files, but that nodeplan did not set."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from operator import attrgetter

from nodeplan.inventory.diff.change import Change
from nodeplan.inventory.diff.step import NodeStep
from nodeplan.plan.build.builder import build
from nodeplan.plan.build.inputs import Snapshot
from nodeplan.plan.model import Plan
from nodeplan.text import listed
from nodeplan_tui.app.actions.applying import confirm_and_apply
from nodeplan_tui.app.actions.common import choice, planned
from nodeplan_tui.app.screens.asking import Picker
from nodeplan_tui.app.screens.main import MainScreen
from nodeplan_tui.app.widgets.lines import Tone


async def offer_removal(main: MainScreen, left: Sequence[Change]) -> None:
    keys, names = sorted({(it.field, it.key) for it in left}), sorted({it.node for it in left})
    words = f"{listed([key for _, key in keys], 2)} from {listed(names, 2)}"
    choices = [
        choice("Leave it on the nodes", False),
        choice("Take it off the nodes too", True, "see first what that does to pods"),
    ]
    picker = Picker[bool](f"Remove {words}?", choices, is_menu=True)
    picker.tell("nodeplan did not set it there, so no apply will remove it.", Tone.CAUTION)
    if not await main.app.push_screen_wait(picker):
        return

    if plan := await planned(main, "Remove", partial(_removal_plan, left)):
        await confirm_and_apply(main, "Remove", words, plan)


async def _removal_plan(left: Sequence[Change], snapshot: Snapshot) -> Plan:
    """Each key goes only from the nodes that it was left on: another of them may still declare it."""
    steps = tuple(
        NodeStep(node, changes)
        for name, removals in groupby(sorted(left, key=attrgetter("node")), attrgetter("node"))
        if (node := snapshot.nodes.get(name))
        and (changes := tuple(it for it in removals if it.found_on(node) == it.old))
    )
    return await build(Plan(snapshot.backend.target.context, nodes=steps), snapshot)
