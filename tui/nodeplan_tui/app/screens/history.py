"""Past applies, cordons and drains, each of which opens to its changes."""

from collections.abc import Sequence
from functools import partial

from textual.binding import Binding

from nodeplan.errors import Problem
from nodeplan.plan.journal import JournalEntry
from nodeplan.text import counted
from nodeplan_tui.app.panes.plan_items import FoldedChanges, remarks
from nodeplan_tui.app.screens.dialog import Viewer
from nodeplan_tui.render.document import Document, Item, Tone, branch, notes
from nodeplan_tui.render.history import entry_facts, entry_item, step_lines
from nodeplan_tui.render.text import text_lines

_NOTHING = "Nothing yet. Each apply, cordon and drain of this cluster is listed here."


class History(Viewer[JournalEntry]):
    """The history. Its answer is the apply to undo."""

    BINDINGS = [Binding("U", "undo", "Undo this apply"), Binding("H", "close", "Close")]

    def __init__(
        self, entries: Sequence[JournalEntry], problems: Sequence[Problem], *, can_undo: bool
    ) -> None:
        nothing = notes(_NOTHING, Tone.MUTED)
        self._all_items = [*([*map(_entry_item, entries)] or nothing), *remarks(map(str, problems), ())]
        hint = f"enter: its changes · /: search · {'U: undo it · ' if can_undo else ''}esc: close"
        super().__init__("History", self._all_items, hint)
        self._entries, self._can_undo = entries, can_undo
        self._texts: dict[str, str] = {}

    def search(self, text: str) -> bool:
        """Keeps the entries that hold every word, in their nodes and changes too."""
        self._texts = self._texts or {
            entry.id: "\n".join(text_lines([entry_item(entry, entry.nodes)])).lower()
            for entry in self._entries
        }
        words = text.lower().split()
        kept = [entry for entry in self._entries if all(word in self._texts[entry.id] for word in words)]
        self.outline.show(map(_entry_item, kept) if words else self._all_items)
        self.outline.highlight(text)
        return bool(kept)

    def action_undo(self) -> None:
        if self._can_undo and (entry := self.outline.subject_of(JournalEntry)):
            self.answer(entry)


def _entry_item(entry: JournalEntry) -> Item:
    line = [
        (f"{entry.time.astimezone():%Y-%m-%d %H:%M:%S}  ", Tone.STRONG),
        (f"{entry.cluster}  ", Tone.KEY),
        (f"{'undo: ' if entry.undoes else ''}{entry.size}", Tone.PLAIN),
        (f"  {entry.user}  {entry.reason}".rstrip(), Tone.MUTED),
    ]
    outcome = [(entry.outcome, Tone.GOOD if entry.outcome == "applied" else Tone.CAUTION)]
    return Item(line, entry.id, outcome, partial(_detail_items, entry), subject=entry)


def _detail_items(entry: JournalEntry) -> Document:
    yield from notes("\n".join([entry.id, *entry_facts(entry)]), Tone.MUTED)
    yield from remarks((f"{node.name}: {node.cause}" for node in entry.nodes if node.cause), ())
    yield from FoldedChanges(change for node in entry.nodes for change in node.plan_changes).items()
    yield from step_lines(entry)
    for node in entry.nodes:
        yield from (f"surged {workload} for {node.name}" for workload in node.surged)
        if node.cordoned is not None:
            yield f"{'cordoned' if node.cordoned else 'uncordoned'} {node.name}"
        title = f"{counted(len(node.evicted), 'pod')} evicted from {node.name}"
        yield from branch(title, node.evicted, is_open=False)
