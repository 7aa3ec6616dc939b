"""Past applies, cordons and drains, each of which opens to its changes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from nodeplan.errors import Problem
from nodeplan.plan.journal import JournalEntry
from nodeplan.text import counted
from nodeplan_tui.app.panes.plan_items import FoldedChanges, remarks
from nodeplan_tui.app.screens.dialog import Viewer
from nodeplan_tui.app.widgets.bindings import key
from nodeplan_tui.render.document import Document, Item, Tone, branch, notes
from nodeplan_tui.render.history import entry_facts, entry_item, runs, step_lines, subject_of, worst_of
from nodeplan_tui.render.text import text_lines

_NOTHING = "Nothing yet. Each apply, cordon and drain of this cluster is listed here."


class History(Viewer[JournalEntry]):
    """The history. Its answer is the apply to undo."""

    BINDINGS = [key("U", "undo", "Undo this entry", "Undo"), key("H", "close", "Close")]
    FOOTER = ("enter", "U", "slash")

    def __init__(
        self, entries: Sequence[JournalEntry], problems: Sequence[Problem], *, can_undo: bool
    ) -> None:
        nothing = notes(_NOTHING, Tone.MUTED)
        self._all_items = [*([*map(_run_item, runs(entries))] or nothing), *remarks(map(str, problems), ())]
        super().__init__("History", self._all_items)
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

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "undo" or self._can_undo

    def action_undo(self) -> None:
        if entry := self.outline.subject_of(JournalEntry):
            self.answer(entry)
        elif self._entries:
            self.tell("Open the roll, and choose one of its steps.")


def _run_item(run: Sequence[JournalEntry]) -> Item:
    if len(run) == 1:
        return _entry_item(run[0])
    whole = _entry_item(worst_of(run), subject_of(run))
    return replace(whole, children=lambda: map(_entry_item, run), subject=None)


def _entry_item(entry: JournalEntry, words: str = "") -> Item:
    line = [
        (f"{entry.time.astimezone():%Y-%m-%d %H:%M:%S}  ", Tone.STRONG),
        (f"{entry.cluster}  ", Tone.KEY),
        (f"{'undo: ' if entry.undoes else ''}{words or entry.subject}", Tone.PLAIN),
        (f"  {entry.user}  {entry.reason}".rstrip(), Tone.MUTED),
    ]
    outcome = [(entry.outcome, Tone.GOOD if entry.outcome == "applied" else Tone.CAUTION)]
    return Item(line, entry.id, outcome, partial(_detail_items, entry), subject=entry)


def _detail_items(entry: JournalEntry) -> Document:
    yield from notes("\n".join([f"{entry.id}: {entry.size}", *entry_facts(entry)]), Tone.MUTED)
    yield from remarks((f"{node.name}: {node.cause}" for node in entry.nodes if node.cause), ())
    yield from FoldedChanges(change for node in entry.nodes for change in node.plan_changes).items()
    yield from step_lines(entry)
    for node in entry.nodes:
        yield from (f"surged {workload} for {node.name}" for workload in node.surged)
        if node.cordoned is not None:
            yield f"{'cordoned' if node.cordoned else 'uncordoned'} {node.name}"
        title = f"{counted(len(node.evicted), 'pod')} evicted from {node.name}"
        yield from branch(title, node.evicted, is_open=False)
