"""Dry run, apply and undo: plan afresh, confirm, write, and show each result."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from nodeplan.cluster.state import load_workloads
from nodeplan.errors import NodeplanError
from nodeplan.inventory.model import Inventory
from nodeplan.inventory.sources import changed_sources
from nodeplan.plan.batches import Rollout
from nodeplan.plan.builder import ClusterPlan, plan_cluster_undo
from nodeplan.plan.consequences import headline, judge_impact
from nodeplan.plan.executor import ApplyOptions, ClusterResult, apply_cluster
from nodeplan.plan.journal import JournalEntry
from nodeplan.plan.results import NodeResult
from nodeplan.steps import StepResult, StepState
from nodeplan.text import counted
from nodeplan_tui.app.actions.common import wait_for
from nodeplan_tui.app.panes.plan_items import FoldedChanges, impact_items, remarks, section_items
from nodeplan_tui.app.panes.styles import RESULT_TONES
from nodeplan_tui.app.screens.confirming import ConfirmApply
from nodeplan_tui.app.screens.main import MainScreen
from nodeplan_tui.app.screens.working import Progress
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.app.widgets.lines import Span, Tone
from nodeplan_tui.app.widgets.outline import Item, branch

_PLANNING = "Working out the changes and what they would do to pods…"


async def dry_run(main: MainScreen) -> None:
    names, words = main.nodes.marked_or_filtered
    inventory = main.session.require_inventory()
    plan = await wait_for(main, "Dry run", _PLANNING, partial(_plan, main.session, inventory, names))
    if plan and _has_changes(main, plan, words):
        await _carry_out(
            main, f"Dry run of {words}", plan, ApplyOptions(True, rollout=main.session.launch.rollout)
        )


async def apply(main: MainScreen) -> None:
    names, words = main.nodes.marked_or_filtered
    inventory = main.session.require_inventory()
    plan = await wait_for(main, "Apply", _PLANNING, partial(_plan, main.session, inventory, names))
    if plan and _has_changes(main, plan, words) and (rollout := await _confirm(main, "Apply", words, plan)):
        await _require_same_files(main.session, inventory)
        await _carry_out(
            main, f"Apply to {words}", plan, ApplyOptions(False, plan.impact.needs_consent, rollout)
        )


async def undo(main: MainScreen) -> None:
    session = main.session
    is_live = session.require_backend().target.live
    await undo_entry(main, await asyncio.to_thread(session.launch.journal.latest, live=is_live))


async def undo_entry(main: MainScreen, entry: JournalEntry) -> None:
    session = main.session
    session.fleet.require_current()
    work = partial(plan_cluster_undo, entry, session.require_backend(), dict(session.fleet.nodes))
    words = f"the {'undo' if entry.undoes else 'apply'} of {entry.time.astimezone():%Y-%m-%d %H:%M:%S}"
    plan = await wait_for(main, "Undo", _PLANNING, work)
    if plan and session.inventory and session.inventory.cluster != entry.cluster:
        foreign = f"That was done with the inventory {entry.cluster}, not {session.inventory.cluster}."
        plan = replace(plan, cautions=(foreign, *plan.cautions))
    if plan and _has_changes(main, plan, words) and (rollout := await _confirm(main, "Undo", words, plan)):
        await _carry_out(main, f"Undo {words}", plan, ApplyOptions(False, plan.impact.needs_consent, rollout))


async def _plan(session: Session, inventory: Inventory, names: list[str] | None) -> ClusterPlan:
    """Some chosen nodes mean nodes only."""
    backend = session.require_backend()
    await _require_same_files(session, inventory)
    plan, nodes = session.fleet.plan(names), dict(session.fleet.nodes)
    planned = await session.analysis.plan_sections(inventory, backend, plan) if names is None else {}
    return ClusterPlan(
        plan,
        await judge_impact(plan, nodes, partial(load_workloads, backend)),
        tuple(section for section in planned.values() if not isinstance(section, NodeplanError)),
        (
            *map(str, inventory.problems),
            *(f"{part} are left out: {it}" for part, it in planned.items() if isinstance(it, NodeplanError)),
        ),
        part_options=session.launch.manifests,
    )


async def _require_same_files(session: Session, inventory: Inventory) -> None:
    if await asyncio.to_thread(changed_sources, inventory.sources):
        session.refresh()
        raise NodeplanError(
            "Nothing was written: the inventory has just changed. Look at the diff, and try again."
        )


def _has_changes(main: MainScreen, plan: ClusterPlan, words: str) -> bool:
    if not plan.has_changes:
        remarks = [*plan.problems, *plan.nodes.warnings][:3]
        main.tell(
            "\n".join([f"Nothing to change for {words}.", *remarks]), "warning" if remarks else "information"
        )
    return plan.has_changes


async def _confirm(main: MainScreen, verb: str, words: str, plan: ClusterPlan) -> Rollout | None:
    session = main.session
    dialog = ConfirmApply(
        verb,
        f"{words} ({plan.nodes.cluster})",
        session.require_backend().target,
        f"{plan.summary}.",
        _plan_items(plan),
        session.launch.rollout,
        plan.nodes.cluster if plan.impact.needs_consent else None,
    )
    return await main.app.push_screen_wait(dialog)


def _plan_items(plan: ClusterPlan) -> Iterator[Item]:
    yield from remarks(plan.problems, [*plan.cautions, *plan.nodes.warnings])
    yield from impact_items(plan.impact)
    yield from branch("Nodes", FoldedChanges(plan.nodes.changes).items())
    for section in plan.sections:
        yield from section_items(section)
        yield from remarks((), section.warnings)


async def _carry_out(main: MainScreen, title: str, plan: ClusterPlan, options: ApplyOptions) -> None:
    session = main.session

    async def work(progress: Progress) -> Span:
        report = partial(_report, progress)
        backend, journal = session.require_backend(), session.launch.journal
        result = await apply_cluster(plan, backend, journal, options, report, on_wait=progress.say)
        return _last_word(plan, result)

    stopped = "Stopped. Each node is wholly old or wholly new; apply again to finish."
    await main.app.push_screen_wait(
        Progress(title, plan.size, work, "Stopped." if options.dry_run else stopped)
    )
    if not options.dry_run:
        session.refresh()


def _last_word(plan: ClusterPlan, result: ClusterResult) -> Span:
    tone = Tone.ALARM if result.failures else Tone.GOOD
    if result.nodes.dry_run and plan.impact.needs_consent:
        # The server accepts a write whatever it does to pods, so "accepted" alone would read as safe.
        return f"{result.summary}\nAn apply may disrupt pods. {headline(plan.impact)}", Tone.ALARM
    if not result.nodes.applied:
        return result.summary, tone
    if plan.nodes.undoes:
        return f"{result.summary} Those keys have their earlier values again.", tone
    return f"{result.summary} After closing this, U takes the node changes back.", tone


def _report(progress: Progress, result: NodeResult | StepResult) -> None:
    if isinstance(result, NodeResult):
        subject, detail = result.node, result.cause or counted(len(result.changes), "change")
    else:
        subject, detail = result.step.subject, result.message or result.step.summary
    line = [
        (f"{result.state:12}", RESULT_TONES[result.state]),
        (subject, Tone.STRONG),
        (f"  {detail}", Tone.MUTED),
    ]
    progress.report(str(getattr(result, "step", subject)), line, is_bad=result.state is StepState.FAILED)


async def toggle_adopt(main: MainScreen) -> None:
    main.session.require_inventory()
    if planner := main.session.fleet.planner:
        await main.session.plan_with(replace(planner, adopt=not planner.adopt))


async def toggle_prune(main: MainScreen) -> None:
    main.session.require_inventory()
    if planner := main.session.fleet.planner:
        await main.session.plan_with(replace(planner, prune_orphans=not planner.prune_orphans))
