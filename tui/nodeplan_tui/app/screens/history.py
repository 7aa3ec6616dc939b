"""Past applies, cordons and drains, each of which opens to its changes."""

from collections.abc import Iterator, Sequence
from functools import partial

from textual.binding import Binding

from nodeplan.errors import Problem
from nodeplan.plan.journal import JournalEntry
from nodeplan.text import counted
from nodeplan_tui.app.panes.plan_items import FoldedChanges, remarks
from nodeplan_tui.app.screens.dialog import Viewer
from nodeplan_tui.app.widgets.lines import Tone
from nodeplan_tui.app.widgets.outline import Item, branch, notes
from nodeplan_tui.render.history import entry_facts, entry_lines, step_lines


class History(Viewer[JournalEntry]):
    """Its answer is the apply to undo."""

    BINDINGS = [Binding("U", "undo", "Undo this apply"), Binding("H", "close", "Close")]

    def __init__(
        self, entries: Sequence[JournalEntry], problems: Sequence[Problem], *, can_undo: bool
    ) -> None:
        nothing = notes(
            "Nothing yet. Each apply, cordon and drain of this cluster is listed here.", Tone.MUTED
        )
        self._all_items = [*([*map(_entry_item, entries)] or nothing), *remarks(map(str, problems), ())]
        hint = f"enter: its changes · /: search · {'U: undo it · ' if can_undo else ''}esc: close"
        super().__init__("History", self._all_items, hint)
        self._entries, self._can_undo = entries, can_undo
        self._texts: dict[str, str] = {}

    def search(self, text: str) -> bool:
        """Keeps the entries that hold every word, in their nodes and changes too."""
        self._texts = self._texts or {
            entry.id: "\n".join(entry_lines(entry, entry.nodes)).lower() for entry in self._entries
        }
        words = text.lower().split()
        kept = [it for it in self._entries if all(word in self._texts[it.id] for word in words)]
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


def _detail_items(entry: JournalEntry) -> Iterator[Item]:
    yield from notes("\n".join([entry.id, *entry_facts(entry)]), Tone.MUTED)
    yield from remarks((f"{node.name}: {node.cause}" for node in entry.nodes if node.cause), ())
    yield from FoldedChanges(change for node in entry.nodes for change in node.plan_changes).items()
    yield from (Item([(line, Tone.PLAIN)]) for line in step_lines(entry))
    for node in entry.nodes:
        yield from (Item([(f"surged {workload} for {node.name}", Tone.PLAIN)]) for workload in node.surged)
        if node.cordoned is not None:
            yield Item([(f"{'cordoned' if node.cordoned else 'uncordoned'} {node.name}", Tone.PLAIN)])
        evicted = (Item([(pod, Tone.PLAIN)]) for pod in node.evicted)
        yield from branch(
            f"{counted(len(node.evicted), 'pod')} evicted from {node.name}", evicted, is_open=False
        )
