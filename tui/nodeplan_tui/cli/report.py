"""A plan as text, and the steps that `apply` and `undo` share."""

import asyncio
import shlex
from collections import Counter
from collections.abc import Iterator

from nodeplan.backend.protocol import Backend, Target
from nodeplan.errors import NodeplanError
from nodeplan.nodes.diff import SyncState
from nodeplan.plan.builder import ClusterPlan
from nodeplan.plan.consequences import headline
from nodeplan.plan.executor import ApplyOptions, ClusterResult, apply_cluster
from nodeplan.plan.journal import Journal
from nodeplan.scheduling.impact import NO_IMPACT, Impact
from nodeplan.steps import Operation, StepState
from nodeplan.text import counted, listed, printable
from nodeplan_tui.cli.output import (
    DONE,
    ERROR,
    complain,
    confirm,
    interject,
    progress,
    say,
    show,
    show_json,
    warn,
)


def report_plan(plan: ClusterPlan, *, as_text: bool) -> None:
    if as_text:
        show(plan_lines(plan))
    for warning in plan.warnings:
        warn(warning)
    for problem in plan.problems:
        complain(problem)


def plan_lines(plan: ClusterPlan) -> Iterator[str]:
    yield from plan.notes
    yield from map(str, plan.nodes.changes)
    for section in plan.sections:
        for step in section.steps:
            yield str(step)
            if step.operation is not Operation.ADD:
                yield from (f"      {line}" for line in step.diff)
    if plan.has_changes:
        yield ""
    if plan.impact is not NO_IMPACT:
        yield from _impact_lines(plan.impact)
        yield ""
    # The errors go to stderr, and a saved plan must not look clean without them.
    errors = f" It is incomplete: {counted(len(plan.problems), 'error')}." if plan.problems else ""
    yield f"Plan for {plan.nodes.cluster}: {plan.summary}.{errors}"
    if adoptable := plan.nodes.adoptable:
        yield f"{counted(adoptable, 'declared key')} already right but not owned: --adopt takes ownership."
    if orphans := [
        name for name in plan.nodes.named(SyncState.ORPHANED) if not plan.nodes.nodes[name].writes
    ]:
        yield f"{counted(len(orphans), 'orphaned node')} ({listed(orphans)}): --prune-orphans cleans up."


def _impact_lines(impact: Impact) -> Iterator[str]:
    yield headline(impact)
    for workload in impact.by_workload():
        yield f"  {workload}"
        yield from (f"    {pod.pod} on {pod.node}" for pod in workload.pods[:10])
        if len(workload.pods) > 10:
            yield f"    and {len(workload.pods) - 10:,} more (-o json lists all)"
    for finding in (*impact.budgets, *impact.volumes, *impact.gains, *impact.not_judged):
        yield f"  {finding}"


async def carry_out(
    plan: ClusterPlan, backend: Backend, journal: Journal, options: ApplyOptions, *, yes: bool, as_json: bool
) -> int:
    """Show the plan, ask, apply, and report. Gives the exit code."""
    report_plan(plan, as_text=not as_json)
    if plan.has_changes and not options.dry_run:
        try:
            options.require_consent(plan)
            if as_json and not yes:
                say("\n".join(map(printable, plan_lines(plan))))
            target = backend.target
            confirm(f"Apply to the context {target.context} ({target.mode}, {target.server})?", yes=yes)
        except NodeplanError:
            if as_json:
                show_json(plan.as_json() | ClusterResult.untried(plan, "not approved").as_json())
            raise
    try:
        with progress("Checking" if options.dry_run else "Applying", plan.size) as advance:
            result = await apply_cluster(
                plan, backend, journal, options, lambda _: advance(), on_wait=interject
            )
    except asyncio.CancelledError:
        if not options.dry_run:
            say("Each node is wholly old or wholly new. Run the command again to finish.")
        raise
    if as_json:
        show_json(plan.as_json() | result.as_json())
    elif plan.has_changes:
        show(_result_lines(result, backend.target))
    for subject, cause in result.failures:
        complain(f"{subject}: {cause}")
    return ERROR if result.failures or plan.problems else DONE


def _result_lines(result: ClusterResult, target: Target) -> Iterator[str]:
    untried = Counter(node.cause for node in result.nodes.nodes if node.state is StepState.SKIPPED)
    yield from (f"{counted(number, 'node')} not tried: {cause}" for cause, number in untried.items())
    for results in result.sections.values():
        for each in results:
            if each.state is not StepState.FAILED:
                yield ": ".join(filter(None, [each.step.subject, each.state, each.message]))
    yield result.summary
    if result.nodes.applied and target.live:
        # The inventory may have chosen a context other than the current one, and undo reads no inventory.
        undo = shlex.join(["nodeplan", "undo", result.nodes.journal_id, "--context", target.context])
        yield f"To take back the node changes: {undo}"
