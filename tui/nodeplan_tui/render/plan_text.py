"""A plan and its result as Documents."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping

from nodeplan.cluster.backend.protocol import Target
from nodeplan.errors import NodeplanError
from nodeplan.plan.model import Action, Plan
from nodeplan.plan.results import ApplyResult
from nodeplan.steps import Operation, StepState
from nodeplan.text import counted, listed
from nodeplan_tui.render.document import Block
from nodeplan_tui.render.findings import findings_document, load_document
from nodeplan_tui.render.impact_text import impact_document

_LONGEST_CHANGE = 400


def plan_findings(plan: Plan) -> Iterator[Block]:
    """The verdict and the findings that a plan leads with. An apply that harms no workload has none."""
    impact = plan.impact
    if impact.findings.found or (plan.drain and impact.known and not impact.may_hide_harm):
        is_eviction = plan.drain is not None and not plan.drain.cordons
        subject = "If evicted" if is_eviction else "If drained" if plan.drain else "If applied"
        yield from findings_document(subject, impact.findings, impact.room)
        yield ""
        if impact.load and not is_eviction:
            yield from load_document(impact.load)
            yield ""


def plan_document(plan: Plan) -> Iterator[Block]:
    """A plan, without its warnings and errors."""
    yield from plan_findings(plan)
    yield from plan.notes
    yield from change_lines(plan)
    yield from strict_lines(plan)
    if plan.has_drift:
        yield ""
    if not plan.impact.is_empty:
        yield from impact_document(plan.impact)
        yield ""
    if plan.drain:
        yield plan.summary
        return
    # The errors go to stderr, and a copy of this text must not look clean without them.
    errors = f" It is incomplete: {counted(len(plan.problems), 'error')}." if plan.problems else ""
    yield f"Plan for {plan.cluster}: {plan.summary}.{errors}"
    yield from hints(plan)


def plans_document(plans: Mapping[str, Plan | NodeplanError]) -> Iterator[Block]:
    for name, plan in plans.items():
        yield f"== {name}"
        yield from ["It could not be planned."] if isinstance(plan, NodeplanError) else plan_document(plan)
        yield ""
    made = [plan for plan in plans.values() if not (isinstance(plan, NodeplanError) or plan.problems)]
    drifted = sum(plan.has_drift for plan in made)
    yield (
        f"{counted(len(plans), 'cluster')}: {len(made) - drifted:,} in sync, {drifted:,} with changes, "
        f"{len(plans) - len(made):,} with errors."
    )


def change_lines(plan: Plan) -> Iterator[str]:
    last_writes = {(last.node, last.field, last.key): last for last in plan.last_writes}
    for change in plan.changes:
        yield _shortened(str(change))
        if last_writes and (last := last_writes.get((change.node, *change.target))):
            yield f"      {last}"
    if plan.drain:
        yield from map(str, plan.drain.actions)
    else:
        yield from (f"[~] {step.name}: {plan.action}" for step in plan.cordons if step.differs)
    for section in plan.sections:
        for step in section.steps:
            yield str(step)
            if step.operation is not Operation.ADD:
                yield from (f"      {line}" for line in step.diff)


def strict_lines(plan: Plan) -> Iterator[str]:
    for key in plan.undeclared:
        spelled = key.field.spell(key.key, key.value)
        yield _shortened(f"[?] {key.node}: {key.field} {spelled} is not in the inventory")
    yield from (f"[?] {name}: the inventory does not cover this node" for name in plan.uncovered)


def hints(plan: Plan) -> Iterator[str]:
    if plan.undeclared or plan.uncovered:
        keys = counted(len(plan.undeclared), "undeclared key")
        nodes = counted(len(plan.uncovered), "uncovered node")
        yield f"Strict: {keys} and {nodes}. An apply leaves them alone: declare them, or remove them."
    if plan.adoptable:
        yield (
            f"{counted(plan.adoptable, 'declared key')} already in place, set by someone else. "
            "With --adopt, nodeplan also removes such a key once it leaves the inventory."
        )
    written = {step.name for step in plan.nodes}
    if orphans := [name for name in plan.orphaned if name not in written]:
        yield f"{counted(len(orphans), 'orphaned node')} ({listed(orphans)}): --prune-orphans cleans up."


def _shortened(line: str) -> str:
    if len(line) <= _LONGEST_CHANGE:
        return line
    return f"{line[:_LONGEST_CHANGE]}… ({len(line) - _LONGEST_CHANGE:,} more characters; -o json has all)"


def question(plan: Plan, target: Target) -> str:
    where = f"the context {target.context} ({target.mode}, {target.server})"
    if plan.action is Action.APPLY:
        return f"Apply to {where}?"
    names = [step.name for step in plan.cordons if step.differs or plan.drain]
    return f"{plan.action.capitalize()} {listed(names or [step.name for step in plan.cordons])} in {where}?"


def result_lines(plan: Plan, result: ApplyResult, target: Target) -> Iterator[str]:
    """A result, without its warnings and failures."""
    if plan.drain:
        yield from [result.summary] if result.ok else ()
        return
    if plan.cordons:
        for each in result.cordons:
            if each.state in (StepState.APPLIED, StepState.CHECKED):
                mood = ("would be " if result.dry_run else "") if each.changed else "already "
                yield f"{each.node}: {mood}{plan.action}ed"
        return
    if not plan.has_changes:
        return
    untried = Counter(node.cause for node in result.nodes.nodes if node.state is StepState.SKIPPED)
    yield from (f"{counted(number, 'node')} not tried: {cause}" for cause, number in untried.items())
    for step in result.steps:
        if step.state is not StepState.FAILED:
            yield ": ".join(filter(None, [step.step.subject, step.state, step.message]))
    yield result.summary
    yield from _undo_hint(result, target)


def stop_notice(plan: Plan, result: ApplyResult, target: Target) -> str:
    """What a run that was interrupted has left behind."""
    if result.dry_run:
        return "Nothing was changed."
    if plan.drain:
        cordon = ", and the cordon stays until `nodeplan uncordon`" if plan.cordons else ""
        advice = f"Evicted pods are not brought back{cordon}."
    else:
        advice = "Each node is wholly old or wholly new. Run the command again to finish."
    return "\n".join([done_notice(result, target), advice])


def done_notice(result: ApplyResult, target: Target) -> str:
    """The notice for when the result itself could not be shown."""
    entry = f" In the history as {result.journal_id}." if result.journal_id else ""
    return "\n".join([result.summary + entry, *_undo_hint(result, target)])


def _undo_hint(result: ApplyResult, target: Target) -> Iterator[str]:
    if result.nodes.applied and result.journal_id and target.live:
        # The inventory may have chosen a context other than the current one, and undo reads no inventory.
        undo = shlex.join(["nodeplan", "undo", result.journal_id, "--context", target.context])
        yield f"To take back the node changes: {undo}"
