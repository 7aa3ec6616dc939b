"""What every action that writes does with its plan: ask, run it, and show each result."""

import asyncio
from collections.abc import Callable
from functools import partial

from nodeplan.cluster.backend.protocol import Target
from nodeplan.kube.scope import short_name
from nodeplan.nodes.drain.evictor import DrainEvent
from nodeplan.plan.execute.executor import ApplyOptions, Execution
from nodeplan.plan.execute.writes import Listener
from nodeplan.plan.execute.writes import Progress as Step
from nodeplan.plan.model import Action, Plan
from nodeplan.plan.results import ApplyResult, CordonResult, NodeResult
from nodeplan.scheduling.simulator.room import Verdict
from nodeplan.steps import StepState
from nodeplan.text import counted, listed
from nodeplan_tui.app.panes.nodes import WHOLE_CLUSTER
from nodeplan_tui.app.panes.plan_items import diagnostic_items
from nodeplan_tui.app.panes.styles import RESULT_TONES
from nodeplan_tui.app.screens.confirming import Approval, Confirm
from nodeplan_tui.app.screens.draining import DrainProgress
from nodeplan_tui.app.screens.main import MainScreen
from nodeplan_tui.app.screens.working import Progress
from nodeplan_tui.render.document import Span, Tone
from nodeplan_tui.render.plan_text import stop_notice


def has_changes(main: MainScreen, plan: Plan, words: str) -> bool:
    if not plan.has_changes:
        remarks = [*plan.problems, *plan.warnings][:3]
        main.tell(
            "\n".join([f"Nothing to change for {words}.", *remarks]), "warning" if remarks else "information"
        )
    return plan.has_changes


def options_of(main: MainScreen) -> ApplyOptions:
    launch = main.session.launch
    return ApplyOptions(batching=launch.rollout, parts=launch.manifests)


async def confirm_and_run(
    main: MainScreen,
    dialog: Callable[[str, str, Target, Approval], Confirm],
    verb: str,
    words: str,
    plan: Plan,
    title: str = "",
) -> ApplyResult | None:
    """A dry run leads back to the question. None if nothing was run, or the run did not end by itself."""
    target = main.session.require_backend().target
    approval: Approval | None = Approval(plan, options_of(main))
    what = _with_place(words, plan)
    while approval and (approval := await main.app.push_screen_wait(dialog(verb, what, target, approval))):
        if not approval.options.dry_run:
            return await run_plan(main, title or f"{verb} {words}", *approval)
        await run_plan(main, f"Dry run of {words}", *approval)
    return None


def _with_place(words: str, plan: Plan) -> str:
    if plan.action is Action.APPLY and plan.cluster:
        return f"{words} ({plan.cluster})" if words == WHOLE_CLUSTER else f"{words} in {plan.cluster}"
    names = listed([short_name(step.name) for step in plan.cordons], 3)
    return words if names in ("", words) else f"{words} ({names})"


async def run_plan(main: MainScreen, title: str, plan: Plan, options: ApplyOptions) -> ApplyResult | None:
    """The result, or None if the plan was refused or stopped."""
    session = main.session
    backend = session.require_backend()
    execution = Execution(plan, backend, session.launch.journal, options)
    result: ApplyResult | None = None

    async def work(progress: Progress) -> Span:
        nonlocal result
        try:
            progress.say("Checking that the plan still holds…")
            await execution.approve()
            progress.begin()
            result = await execution.run(Listener(partial(_report, progress, plan), progress.say))
        except asyncio.CancelledError:
            if execution.has_begun:
                progress.if_stopped = f"Stopped. {stop_notice(plan, execution.result, backend.target)}"
            raise
        said = [*(plan.diagnostics if options.dry_run else ()), *result.diagnostics]
        for place, item in enumerate(diagnostic_items(said)):
            progress.report(place, item.line, is_done=False, is_bad=True)
        return _last_word(execution.plan, result)

    untouched = "Stopped. Nothing was changed."
    await main.app.push_screen_wait(
        DrainProgress(title, plan.drain, work, untouched)
        if plan.drain
        else Progress(title, plan.size, work, untouched)
    )
    if plan.action is Action.APPLY and not options.dry_run:
        session.refresh()
    return result


def _last_word(plan: Plan, result: ApplyResult) -> Span:
    tone = Tone.GOOD if result.ok else Tone.ALARM
    if result.dry_run and plan.needs_consent:
        # The server accepts a write whatever it does to pods, so "accepted" alone would read as safe.
        return f"{result.summary}\nAn apply may disrupt pods. {plan.impact.headline}", Tone.ALARM
    if result.dry_run and plan.impact.verdict is not Verdict.FITS:
        return f"{result.summary}\n{plan.impact.room.headline}.", Tone.ALARM
    if not result.nodes.applied:
        has_cordoned = (
            bool(plan.drain) and not result.dry_run and any(each.changed for each in result.cordons)
        )
        return result.summary + " After closing this, U uncordons." * has_cordoned, tone
    if plan.undoes:
        return f"{result.summary} Those keys have their earlier values again.", tone
    return f"{result.summary} After closing this, U takes the node changes back.", tone


def _report(progress: Progress, plan: Plan, step: Step) -> None:
    if isinstance(step, DrainEvent):
        assert isinstance(progress, DrainProgress), "only a drain evicts"
        progress.follow(step)
        return
    if isinstance(step, NodeResult):
        subject, detail = step.node, step.cause or counted(len(step.changes), "change")
    elif isinstance(step, CordonResult):
        subject, detail = step.node, step.cause or (plan.cordon_verb + "ed" if step.changed else "no change")
    else:
        subject, detail = step.step.subject, step.message or step.step.summary
    line = [
        (f"{step.state:12}", RESULT_TONES[step.state]),
        (subject, Tone.STRONG),
        (f"  {detail}", Tone.MUTED),
    ]
    key = str(getattr(step, "step", subject))
    progress.report(key, line, is_done=not plan.drain, is_bad=step.state is StepState.FAILED)
