"""Past applies, each of which opens to its changes."""

from collections.abc import Iterator, Sequence
from functools import partial

from textual.binding import Binding

from nodeplan.errors import Problem
from nodeplan.nodes.change import Change
from nodeplan.plan.journal_entry import JournalEntry
from nodeplan_tui.app.panes.plan_items import FoldedChanges, remarks
from nodeplan_tui.app.screens.dialog import Viewer
from nodeplan_tui.app.widgets.lines import Tone
from nodeplan_tui.app.widgets.outline import Item, notes


class History(Viewer[JournalEntry]):
    """Its answer is the apply to undo."""

    BINDINGS = [Binding("U", "undo", "Undo this apply"), Binding("H", "close", "Close")]

    def __init__(
        self, entries: Sequence[JournalEntry], problems: Sequence[Problem], *, can_undo: bool
    ) -> None:
        items = [*map(_entry_item, entries)] or notes("No apply yet. Each one is listed here.", Tone.MUTED)
        hint = f"enter: its changes · {'U: undo it · ' if can_undo else ''}esc: close"
        super().__init__("History", [*items, *remarks(map(str, problems), ())], hint)
        self._can_undo = can_undo

    def action_undo(self) -> None:
        if self._can_undo and (entry := self.outline.subject_of(JournalEntry)):
            self.answer(entry)


def _entry_item(entry: JournalEntry) -> Item:
    line = [
        (f"{entry.time.astimezone():%Y-%m-%d %H:%M:%S}  ", Tone.STRONG),
        (f"{entry.cluster}  ", Tone.KEY),
        (f"{'undo: ' if entry.undoes else ''}{entry.size}", Tone.PLAIN),
    ]
    outcome = [(entry.outcome, Tone.GOOD if entry.outcome == "applied" else Tone.CAUTION)]
    return Item(line, entry.id, outcome, partial(_detail_items, entry), subject=entry)


def _detail_items(entry: JournalEntry) -> Iterator[Item]:
    yield from notes(f"{entry.id} · context {entry.context} · {entry.server}", Tone.MUTED)
    yield from remarks((f"{node.name}: {node.cause}" for node in entry.nodes if node.cause), ())
    yield from FoldedChanges(
        Change.between(node.name, past.field, past.key, past.old, past.value, node.record_key)
        for node in entry.nodes
        for past in node.changes
    ).items()
