"""A plan as outline items, for the diff pane and the confirmation."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from nodeplan.diagnostics import Diagnostic, Severity, messages
from nodeplan.inventory.diff.change import Change
from nodeplan.kube.node import Field
from nodeplan.kube.scope import short_name
from nodeplan.plan.model import Plan, section_summary
from nodeplan.steps import Operation, Section, Step
from nodeplan.text import counted
from nodeplan_tui.app.panes.styles import OPERATION_TONES, diff_items, shortened
from nodeplan_tui.render.document import Block, Item, Line, Tone, branch, notes
from nodeplan_tui.render.impact_text import impact_document

_MOST_FOLDS = 500


@dataclass(frozen=True, slots=True)
class Changes:
    """A row's subject: the changes that a row stands for."""

    each: tuple[Change, ...]


class FoldedChanges:
    """Equal changes on different nodes, kept together as nodes come and go."""

    def __init__(self, changes: Iterable[Change] = ()) -> None:
        self._folds: dict[tuple[object, ...], dict[str, Change]] = {}
        self.add(changes)

    def add(self, changes: Iterable[Change]) -> None:
        for change in changes:
            self._folds.setdefault(_likeness(change), {})[change.node] = change

    def remove(self, changes: Iterable[Change]) -> None:
        for change in changes:
            fold = self._folds[_likeness(change)]
            del fold[change.node]
            if not fold:
                del self._folds[_likeness(change)]

    @property
    def size(self) -> int:
        return sum(map(len, self._folds.values()))

    def items(self) -> Iterator[Item]:
        """The widest first. The long tail is behind one row, which is built only when it is opened."""
        folds = sorted(self._folds.items(), key=lambda fold: (-len(fold[1]), fold[0]))
        yield from map(_fold_item, folds[:_MOST_FOLDS])
        if rest := folds[_MOST_FOLDS:]:
            title = counted(len(rest), "more change")
            yield Item([(title, Tone.MUTED)], "rest", children=lambda: map(_fold_item, rest))


def _likeness(change: Change) -> tuple[object, ...]:
    return change.key, change.field, change.operation, change.value or "", change.old or ""


def _fold_item(fold: tuple[tuple[object, ...], dict[str, Change]]) -> Item:
    likeness, by_node = fold
    change = next(iter(by_node.values()))
    where = short_name(change.node) if len(by_node) == 1 else counted(len(by_node), "node")

    def nodes() -> Iterator[Item]:
        return (Item([(name, Tone.PLAIN)], subject=Changes((by_node[name],))) for name in sorted(by_node))

    line = [*_change_line(change), (f" on {where}", Tone.MUTED)]
    return Item(line, likeness, children=nodes, subject=Changes(tuple(by_node.values())))


def _change_line(change: Change) -> Line:
    tone = OPERATION_TONES[change.operation]
    kind = "" if change.field is Field.LABEL else f"{change.field} "
    shown = change.value if change.old is None else change.old
    line = [(f"{change.operation.sign} {kind}{shortened(change.field.spell(change.key, shown))}", tone)]
    if change.operation is Operation.UPDATE:
        line += [(" → ", Tone.PLAIN), (shortened(change.value or '""'), Tone.GOOD)]
    return line


def section_items(section: Section) -> list[Item]:
    if not section.steps:
        return []
    title = [(section_summary(section), Tone.HEADING)]
    return [Item(title, section.part, children=lambda: map(_step_item, section.steps), is_open=True)]


def _step_item(step: Step) -> Item:
    line = [(f"{step.operation.sign} {step.subject}", OPERATION_TONES[step.operation])]
    diff = partial(diff_items, step.diff) if step.diff else None
    return Item([*line, (f" {step.summary}", Tone.MUTED)], children=diff)


def remarks(problems: Iterable[str], warnings: Iterable[str]) -> list[Item]:
    return [
        *(item for problem in problems for item in notes(f"error: {problem}", Tone.BAD)),
        *(item for warning in warnings for item in notes(f"warning: {warning}", Tone.CAUTION)),
    ]


def diagnostic_items(diagnostics: Iterable[Diagnostic]) -> list[Item]:
    said = list(diagnostics)
    return [
        *remarks(messages(said, Severity.ERROR), messages(said, Severity.WARNING)),
        *(item for note in messages(said, Severity.NOTE) for item in notes(note, Tone.MUTED)),
    ]


def plan_items(plan: Plan) -> Iterator[Block]:
    """All that the command prints of a plan, but a drain's pods."""
    yield from diagnostic_items(plan.diagnostics)
    yield from impact_document(plan.impact)
    yield from branch("Nodes", FoldedChanges(plan.changes).items())
    writes = (
        Item([(f"{last.node}: {last.field} {last.key} was {last}", Tone.MUTED)]) for last in plan.last_writes
    )
    yield from branch("Values that others set", writes)
    if not plan.drain:
        yield from (Item([(step.name, Tone.PLAIN)]) for step in plan.cordons if step.differs)
    for section in plan.sections:
        yield from section_items(section)
