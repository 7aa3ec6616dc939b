"""Dry run, apply and undo, each from the plan that the command would make."""

import asyncio
from dataclasses import replace
from functools import partial

from nodeplan.cluster.identity import read_cluster_id
from nodeplan.errors import NodeplanError
from nodeplan.inventory.sources import changed_sources
from nodeplan.kube.scope import Scope
from nodeplan.plan.build.builder import PlanOptions, build_apply, build_undo
from nodeplan.plan.build.undo import choose_undo, latest_cordon
from nodeplan.plan.journal import JournalEntry
from nodeplan.plan.model import Plan
from nodeplan.steps import StepState
from nodeplan_tui.app.actions.common import planned
from nodeplan_tui.app.actions.maintenance import offer_to_drain
from nodeplan_tui.app.actions.running import confirm_and_run, has_changes, options_of, run_plan
from nodeplan_tui.app.panes.nodes import WHOLE_CLUSTER
from nodeplan_tui.app.screens.confirming import ConfirmApply, ConfirmCordon
from nodeplan_tui.app.screens.main import MainScreen


async def dry_run(main: MainScreen) -> None:
    names, words, _ = main.nodes.marked_or_filtered
    if (plan := await _plan(main, "Dry run", names)) and has_changes(main, plan, words):
        await run_plan(main, f"Dry run of {words}", plan, replace(options_of(main), dry_run=True))


async def apply(main: MainScreen) -> None:
    names, words, _ = main.nodes.marked_or_filtered
    if plan := await _plan(main, "Apply", names):
        await confirm_and_apply(main, "Apply", words, plan, f"Apply to {words}")


async def confirm_and_apply(main: MainScreen, verb: str, words: str, plan: Plan, title: str = "") -> None:
    if not has_changes(main, plan, words):
        return
    result = await confirm_and_run(main, ConfirmApply, verb, words, plan, title)
    written = (
        {node.node for node in result.nodes.nodes if node.state is StepState.APPLIED} if result else set()
    )
    planner = main.session.fleet.planner
    if planner and planner.adopt and result and result.ok and words == WHOLE_CLUSTER:
        await main.session.plan_with(replace(planner, adopt=False))
    if staying := [group for group in plan.impact.staying if group.node in written]:
        await offer_to_drain(main, staying)


async def undo(main: MainScreen) -> None:
    session = main.session
    session.fleet.require_current()
    backend = session.require_backend()
    cordon = await asyncio.to_thread(
        latest_cordon, session.launch.journal, backend.target, await read_cluster_id(backend)
    )
    await _undo(main, cordon.id if cordon else None)


async def undo_entry(main: MainScreen, entry: JournalEntry) -> None:
    await _undo(main, entry.id)


async def _undo(main: MainScreen, entry_id: str | None) -> None:
    session = main.session
    chosen = await asyncio.to_thread(
        choose_undo,
        session.launch.journal,
        entry_id,
        live=session.require_backend().target.live,
        inventory=session.inventory.cluster if session.inventory else "",
    )
    entry = chosen.entry
    words = f"the {'undo' if entry.undoes else entry.kind} of {entry.time.astimezone():%Y-%m-%d %H:%M:%S}"
    if plan := await planned(main, "Undo", partial(build_undo, chosen)):
        if plan.cordons and plan.has_changes:
            await confirm_and_run(main, ConfirmCordon, "Undo", words, plan)
        else:
            await confirm_and_apply(main, "Undo", words, plan)


async def _plan(main: MainScreen, title: str, names: list[str] | None) -> Plan | None:
    session = main.session
    inventory, planner = session.require_inventory(), session.fleet.planner
    if names == []:
        raise NodeplanError("No node matches the filter, so there is nothing to change.")
    if await asyncio.to_thread(changed_sources, inventory.sources):
        session.refresh()
        raise NodeplanError(
            "Nothing was written: the inventory has just changed. Look at the diff, and try again."
        )
    options = PlanOptions(
        Scope(tuple(names or ())),
        adopt=bool(planner and planner.adopt),
        prune_orphans=bool(planner and planner.prune_orphans),
        parts=session.launch.manifests,
    )
    state_folder = session.launch.journal.state_folder
    return await planned(
        main, title, partial(build_apply, inventory, options=options, state_folder=state_folder)
    )


async def toggle_adopt(main: MainScreen) -> None:
    main.session.require_inventory()
    if planner := main.session.fleet.planner:
        await main.session.plan_with(replace(planner, adopt=not planner.adopt))


async def toggle_prune(main: MainScreen) -> None:
    main.session.require_inventory()
    if planner := main.session.fleet.planner:
        await main.session.plan_with(replace(planner, prune_orphans=not planner.prune_orphans))
