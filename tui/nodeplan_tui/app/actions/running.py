"""What every action that writes does with its plan: ask, run it, and show each result."""

import asyncio
from functools import partial

from nodeplan.maintenance.eviction import DrainEvent, DrainState
from nodeplan.plan.executor import ApplyOptions, Execution
from nodeplan.plan.model import Plan
from nodeplan.plan.results import ApplyResult, CordonResult, NodeResult
from nodeplan.plan.writes import Listener
from nodeplan.plan.writes import Progress as Step
from nodeplan.review.plan_text import stop_notice
from nodeplan.steps import StepState
from nodeplan.text import counted
from nodeplan_tui.app.panes.plan_items import diagnostic_items, plan_items
from nodeplan_tui.app.panes.styles import RESULT_TONES
from nodeplan_tui.app.screens.confirming import ConfirmApply
from nodeplan_tui.app.screens.main import MainScreen
from nodeplan_tui.app.screens.working import Progress
from nodeplan_tui.app.widgets.lines import Span, Tone

_BAD_STATES = (DrainState.FAILED, DrainState.TIMED_OUT, DrainState.LEFT, DrainState.BLOCKED)


def has_changes(main: MainScreen, plan: Plan, words: str) -> bool:
    if not plan.has_changes:
        remarks = [*plan.problems, *plan.warnings][:3]
        main.tell(
            "\n".join([f"Nothing to change for {words}.", *remarks]), "warning" if remarks else "information"
        )
    return plan.has_changes


async def confirm_and_run(main: MainScreen, verb: str, words: str, plan: Plan, title: str) -> None:
    launch = main.session.launch
    dialog = ConfirmApply(
        verb,
        f"{words} ({plan.cluster})",
        main.session.require_backend().target,
        f"{plan.summary}.",
        plan_items(plan),
        launch.rollout,
        plan.cluster if plan.needs_consent else None,
    )
    if has_changes(main, plan, words) and (batching := await main.app.push_screen_wait(dialog)):
        # The typed name is consent to the harm that the dialog showed. The executor refuses any other.
        options = ApplyOptions(allow_disruption=plan.needs_consent, batching=batching, parts=launch.manifests)
        await run_plan(main, title, plan, options)


async def run_plan(main: MainScreen, title: str, plan: Plan, options: ApplyOptions) -> None:
    session = main.session
    backend = session.require_backend()
    execution = Execution(plan, backend, session.launch.journal, options)

    async def work(progress: Progress) -> Span:
        try:
            progress.say("Checking that the plan still holds…")
            await execution.approve()
            progress.say("Working…")
            result = await execution.run(Listener(partial(_report, progress, plan), progress.say))
        except asyncio.CancelledError:
            if execution.has_begun:
                progress.if_stopped = f"Stopped. {stop_notice(plan, execution.result, backend.target)}"
            raise
        said = [*(plan.diagnostics if options.dry_run else ()), *result.diagnostics]
        for place, item in enumerate(diagnostic_items(said)):
            progress.report(place, item.line, is_done=False, is_bad=True)
        return _last_word(plan, result)

    size = len(plan.evicted) if plan.drain else plan.size
    await main.app.push_screen_wait(Progress(title, size, work, "Stopped. Nothing was changed."))
    if not options.dry_run:
        session.refresh()


def _last_word(plan: Plan, result: ApplyResult) -> Span:
    tone = Tone.GOOD if result.ok else Tone.ALARM
    if result.dry_run and plan.needs_consent:
        # The server accepts a write whatever it does to pods, so "accepted" alone would read as safe.
        return f"{result.summary}\nAn apply may disrupt pods. {plan.impact.headline}", Tone.ALARM
    if not result.nodes.applied:
        return result.summary, tone
    if plan.undoes:
        return f"{result.summary} Those keys have their earlier values again.", tone
    return f"{result.summary} After closing this, U takes the node changes back.", tone


def _report(progress: Progress, plan: Plan, step: Step) -> None:
    if isinstance(step, DrainEvent):
        is_bad = step.state in _BAD_STATES
        line = [(str(step), Tone.CAUTION if is_bad else Tone.PLAIN)]
        progress.report(
            step[:2], line, is_done=step.state in (DrainState.GONE, DrainState.CHECKED), is_bad=is_bad
        )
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
