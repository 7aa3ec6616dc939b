"""Cordon, uncordon and drain."""

from functools import partial

from nodeplan.maintenance.drain import DrainOptions
from nodeplan.nodes.scope import Scope
from nodeplan.plan.executor import ApplyOptions
from nodeplan.plan.maintenance import build_cordon, build_drain
from nodeplan.text import counted
from nodeplan_tui.app.actions.common import chosen_live_nodes, planned
from nodeplan_tui.app.actions.running import run_plan
from nodeplan_tui.app.panes.plan_items import plan_items
from nodeplan_tui.app.screens.confirming import Confirm, ConfirmDrain
from nodeplan_tui.app.screens.main import MainScreen


async def cordon(main: MainScreen, *, cordoned: bool) -> None:
    backend, verb = main.session.require_backend(), "Cordon" if cordoned else "Uncordon"
    nodes, words = chosen_live_nodes(main)
    scope = Scope(tuple(node.name for node in nodes))
    plan = await planned(main, verb, partial(build_cordon, scope, cordoned=cordoned))
    if plan is None:
        return
    if not plan.has_changes:
        main.tell(f"Already {verb.lower()}ed: {words}.")
        return
    effect = "will take no new pods; running pods stay" if cordoned else "will take new pods again"
    summary = f"{counted(plan.size, 'node')} {effect}."
    if await main.app.push_screen_wait(Confirm(verb, words, backend.target, summary, plan_items(plan), True)):
        await run_plan(main, f"{verb} {words}", plan, ApplyOptions())


async def drain(main: MainScreen) -> None:
    backend = main.session.require_backend()
    nodes, words = chosen_live_nodes(main)
    scope = Scope(tuple(node.name for node in nodes))
    plan = await planned(main, "Drain", partial(build_drain, scope, options=DrainOptions()))
    if approved := plan and await main.app.push_screen_wait(ConfirmDrain(words, backend.target, plan)):
        await run_plan(main, f"Drain {words}", approved, ApplyOptions())
