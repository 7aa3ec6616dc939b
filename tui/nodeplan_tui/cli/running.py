"""What every command that writes does with its plan: show it, ask, run it, and report."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from nodeplan.cluster.backend.protocol import Backend
from nodeplan.diagnostics import Severity
from nodeplan.errors import NodeplanError
from nodeplan.nodes.drain.evictor import DrainEvent, DrainState
from nodeplan.plan.execute.executor import ApplyOptions, Execution
from nodeplan.plan.execute.writes import Listener, Progress
from nodeplan.plan.journal import Journal
from nodeplan.plan.model import Action, Plan
from nodeplan.plan.results import ApplyResult, CordonResult
from nodeplan.text import printable
from nodeplan_tui.cli.output import (
    complain,
    confirm,
    interject,
    is_output_lost,
    progress,
    say,
    show,
    show_aside,
    show_json,
    warn,
)
from nodeplan_tui.cli.slow_reads import showing_slow_reads
from nodeplan_tui.render.plan_json import Json, apply_json
from nodeplan_tui.render.plan_text import done_notice, plan_document, question, result_lines, stop_notice

AsJson = Callable[[Plan, ApplyResult], Json]


def say_diagnostics(plan: Plan, prefix: str = "") -> None:
    for warning in plan.warnings:
        warn(prefix + warning)
    for problem in plan.problems:
        complain(prefix + problem)


async def carry_out(
    plan: Plan,
    backend: Backend,
    options: ApplyOptions,
    *,
    yes: bool,
    output: str,
    as_json: AsJson = apply_json,
    just_planned: bool = True,
) -> ApplyResult:
    def print_json() -> None:
        if output == "json":
            show_json(as_json(execution.plan, execution.result))

    target = backend.target
    execution = Execution(plan, backend, Journal(), options)
    _show_plan(plan, output, will_ask=not (yes or options.dry_run))
    try:
        with showing_slow_reads():
            ask = None if yes else partial(confirm, question(plan, target))
            await execution.approve(just_planned=just_planned, ask=ask)
        if (room := execution.plan.impact.room).verdict is not plan.impact.verdict:
            say(f"Room has changed. {room.headline}")
        size = 0 if plan.cordons else execution.remaining.size
        with progress("Checking" if options.dry_run else "Applying", size) as advance:
            await execution.run(Listener(partial(_on_progress, plan, advance), interject))
    except BaseException as error:
        print_json()
        if execution.has_begun:
            say(stop_notice(plan, execution.result, target))
        elif not isinstance(error, NodeplanError):
            say("Nothing was changed.")
        raise
    result = execution.result
    print_json()
    show(result_lines(plan, result, target) if output == "text" else ())
    for warning in result.warnings:
        warn(warning)
    for failure in result.failures:
        complain(str(failure))
    if result.drain and not result.ok:
        complain(result.summary)
    elif is_output_lost():
        say(done_notice(result, target))
    return result


def _show_plan(plan: Plan, output: str, *, will_ask: bool) -> None:
    if plan.undoes:
        # Which entry it is must show in every form of output.
        show_aside(plan.notes)
        rest = tuple(each for each in plan.own_diagnostics if each.severity is not Severity.NOTE)
        plan = replace(plan, own_diagnostics=rest)
    if plan.action in (Action.CORDON, Action.UNCORDON):
        # Their stdout is a line for each node, as kubectl's is.
        is_aside = not plan.impact.is_empty or bool(plan.notes) or not plan.cordons
    elif output == "text":
        show(plan_document(plan), plan.drain.nodes if plan.drain else ())
        is_aside = False
    else:
        # Whoever answers the question must still see what it is about.
        is_aside = bool(plan.drain) or (will_ask and plan.has_changes)
    if is_aside:
        show_aside(plan_document(plan))
    say_diagnostics(plan)


def _on_progress(plan: Plan, advance: Callable[[], None], progress: Progress) -> None:
    if isinstance(progress, DrainEvent):
        # Of a single node, the result says so.
        if progress.state is not DrainState.EMPTY or len(plan.cordons) > 1:
            say(printable(str(progress)))
    elif isinstance(progress, CordonResult):
        if plan.drain and progress.changed and not progress.cause:
            say(f"{progress.node}: cordoned{': dry run' if progress.state == 'checked' else ''}")
    else:
        advance()
