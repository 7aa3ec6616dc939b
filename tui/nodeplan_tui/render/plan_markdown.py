"""Plans as a comment for a pull request.

Text from files or a cluster is code or plain words, so it can be no mention, link, image or HTML.
"""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate

from msgspec.structs import replace

from nodeplan.errors import NodeplanError
from nodeplan.inventory.diff.change import Change
from nodeplan.inventory.importer.shapes import may_be_secret
from nodeplan.kube.node import Field
from nodeplan.plan.model import Plan
from nodeplan.scheduling.findings.model import Findings
from nodeplan.text import counted, listed, printable
from nodeplan_tui.render.findings import findings_table
from nodeplan_tui.render.impact_text import impact_document
from nodeplan_tui.render.markdown import markdown_table
from nodeplan_tui.render.plan_text import change_lines, hints, strict_lines
from nodeplan_tui.render.text import text_lines

MOST_BYTES = 65_000
"""GitHub takes 65,536 characters, and none is shorter than a byte."""
_HIDDEN = "<hidden>"
_LONGEST_LINE = 500
_FOR_HEADINGS = 1200
_LEAST_FOR_A_CLUSTER = 1600


def plans_markdown(plans: Mapping[str, Plan | NodeplanError]) -> str:
    """The comment for plans by cluster name. An error stands for a cluster that could not be planned."""
    if len(plans) == 1:
        [(name, plan)] = plans.items()
        return _cluster(name, plan, MOST_BYTES)
    worst_first = sorted(plans.items(), key=lambda each: _verdict(each[1])[0])
    shown = worst_first[: MOST_BYTES // _LEAST_FOR_A_CLUSTER]
    parts = [f"## {counted(len(plans), 'cluster')}, the worst first: {_verdict(shown[0][1])[1]}\n"]
    left = MOST_BYTES - 400
    for place, (name, plan) in enumerate(shown):
        parts.append(_cluster(name, plan, left // (len(shown) - place)))
        left -= len(parts[-1].encode()) + 1
    if cut := len(plans) - len(shown):
        parts.append(f"_Cut to fit a comment: {counted(cut, 'more cluster')}._\n")
    return "\n".join(parts)


def _verdict(plan: Plan | NodeplanError) -> tuple[int, str]:
    """A plan's verdict, with its rank, the worst first."""
    if isinstance(plan, NodeplanError):
        return 0, "❌ Could not be planned"
    if plan.problems:
        return 1, f"❌ Incomplete, with {counted(len(plan.problems), 'error')}"
    if plan.needs_consent:
        return 2, "🛑 May disrupt pods, and needs `--allow-disruption`"
    if plan.impact.verdict != "fits":
        return 3, f"⚠️ Changes, and room is `{plan.impact.verdict}`"
    if any(section.steps for section in plan.sections):
        # A manifest or a release can restart pods, which the impact does not cover.
        return 4, "📝 Changes"
    if plan.has_changes:
        return 4, "📝 Changes that disrupt no pod now"
    return (5, "🔍 Drift that an apply leaves alone") if plan.has_drift else (6, "✅ In sync")


def _cluster(name: str, plan: Plan | NodeplanError, most: int) -> str:
    parts = [f"### {_verdict(plan)[1]}: `{_inert(name[:80]).replace('`', '′') or ' '}`\n"]
    left = most - _FOR_HEADINGS
    if isinstance(plan, NodeplanError):
        return "\n".join([*parts, _block(str(plan).splitlines(), left)])
    plan = _without_secrets(plan)
    parts.append(f"{plan.summary}.\n")
    if plan.impact.findings.found:
        parts.append(_findings(plan.impact.findings, left // 2))
        left -= len(parts[-1].encode())
    for title, lines in (
        ("Errors", plan.problems),
        ("Impact", list(text_lines(impact_document(plan.impact)))),
        ("Warnings", plan.warnings),
        ("Not in the inventory", list(strict_lines(plan))),
        ("Notes", [*plan.notes, *hints(plan)]),
    ):
        if lines:
            block = _block(lines, left // 2)
            left -= len(block.encode())
            parts += [f"**{title}**\n", block]
    if plan.has_changes:
        parts += ["<details>\n<summary>Changes</summary>\n", _changes(plan, left), "</details>\n"]
    return "\n".join(parts)


def _findings(findings: Findings, most: int) -> str:
    """The verdict and the table, with as many rows as fit."""
    lines = markdown_table(findings_table(findings.found)).split("\n")
    sizes = accumulate(len(line.encode()) + 1 for line in lines)
    shown = [line for line, size in zip(lines, sizes, strict=True) if size <= most]
    cut = len(findings.found) - max(len(shown) - 2, 0)
    note = [f"_Cut to fit a comment: {counted(cut, 'more finding')}._", ""] if cut else []
    return "\n".join([f"**If applied: {findings.summary}**", "", *shown, "", *note])


def _without_secrets(plan: Plan) -> Plan:
    """A comment is read by more people than a terminal."""
    return replace(
        plan,
        nodes=tuple(replace(step, changes=tuple(map(_hidden, step.changes))) for step in plan.nodes),
        undeclared=tuple(
            replace(each, value=_HIDDEN) if _is_secret(each.field, each.key, each.value) else each
            for each in plan.undeclared
        ),
        sections=tuple(section.for_saving() for section in plan.sections),
    )


def _hidden(change: Change) -> Change:
    if not _is_secret(change.field, change.key, change.value, change.old):
        return change
    return dataclasses.replace(change, value=change.value and _HIDDEN, old=change.old and _HIDDEN)


def _is_secret(field: Field, key: str, *values: str | None) -> bool:
    return field is Field.ANNOTATION and any(may_be_secret(key, value) for value in values if value)


def _changes(plan: Plan, most: int) -> str:
    lines = list(change_lines(plan))
    if not plan.nodes or len(_fitting(lines, most)) == len(lines):
        return _block(lines, most)
    merged = [*_merged(plan), *change_lines(replace(plan, nodes=()))]
    cut = f"_Cut to fit a comment: of {counted(len(plan.changes), 'change')}, equal ones share a line._\n"
    return "\n".join([cut, _block(merged, most)])


def _merged(plan: Plan) -> Iterator[str]:
    nodes: dict[str, list[str]] = {}
    for change in plan.changes:
        nodes.setdefault(f"[{change.operation.sign}] {change.description[:300]}", []).append(change.node)
    for change_text, names in sorted(nodes.items(), key=lambda each: -len(each[1])):
        yield f"{change_text} on {counted(len(names), 'node')}: {listed(names, 3)}"


def _block(lines: Sequence[str], most: int) -> str:
    shown = _fitting(lines, most)
    block = "\n".join(["```text", *shown, "```\n"]) if shown else ""
    if cut := len(lines) - len(shown):
        block += f"\n_Cut to fit a comment: {counted(cut, 'more line')}. `nodeplan plan` prints all._\n"
    return block


def _fitting(lines: Iterable[str], most: int) -> list[str]:
    shown = []
    for line in lines:
        text = _inert(line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}… (cut)")
        if (most := most - len(text.encode()) - 1) < 0:
            break
        shown.append(text)
    return shown


def _inert(text: str) -> str:
    """One line that cannot end the block that it is in."""
    return printable(text).replace("```", "`\u200b`\u200b`\u200b")
