"""Fitting the node list's columns into a width, and drawing a row in them."""

from collections.abc import Sequence
from dataclasses import dataclass

from nodeplan.text import printable
from nodeplan_tui.app.panes import node_columns as columns
from nodeplan_tui.app.panes.node_columns import NAME, PERCENT_WIDTH, STATUS, ListColumn
from nodeplan_tui.app.panes.node_rows import NodeRows
from nodeplan_tui.app.panes.styles import bar
from nodeplan_tui.app.state.readings import Entry
from nodeplan_tui.app.widgets.lines import Span, Tone, clipped, padded

MARGIN = 3
"""The cursor's bar, the mark and a space."""
_LEAST_NAME, _LEAST_STATUS = 18, 14

_SQUEEZES: Sequence[tuple[Sequence[ListColumn], Sequence[ListColumn]]] = (
    ([NAME], []),
    ([columns.CPU, columns.MEM], []),
    ([], [columns.TAINTS]),
    ([STATUS], []),
    ([], [columns.ROLE]),
    ([], [columns.CORDONED]),
    ([], [columns.VERSION]),
    ([], [columns.AGE]),
    ([], [columns.CPU_USED, columns.MEM_USED]),
    ([], [columns.PROFILE]),
    ([], [columns.GPU]),
    ([columns.SYNC], []),
    ([], [columns.PODS]),
)
"""While the pane is too narrow, in this order: the columns to make brief, and those to leave out."""


@dataclass(slots=True)
class Slot:
    column: ListColumn
    width: int
    is_brief: bool = False


class Layout:
    def __init__(self, rows: NodeRows, width: int, *, is_wide: bool, has_usage: bool) -> None:
        """Wide mode leaves nothing out, and scrolls."""
        self._sorted_by, self._arrow = rows.sorted_by, "↓" if rows.is_descending else "↑"
        self._suffix = rows.shared_suffix
        self._rooms = dict(zip(rows.columns, rows.rooms, strict=True))
        self._rooms[NAME] = self._rooms[NAME][0], rows.shortened_name_room
        if not has_usage:
            self._rooms[columns.CPU_USED] = self._rooms[columns.MEM_USED] = 0, 0
        self.slots = [
            Slot(column, max(room, len(self._heading(column))))
            for column, (room, _) in self._rooms.items()
            if room or column in (NAME, rows.sorted_by)
        ]
        self.sortable = [slot.column for slot in self.slots]
        self.gap = 1
        for brief, left_out in _SQUEEZES[:1] if is_wide else _SQUEEZES:
            if self.width < width:
                break
            self._squeeze(brief, left_out)
        for column, least in () if is_wide else ((STATUS, _LEAST_STATUS), (NAME, _LEAST_NAME)):
            self._narrow(column, least, width - 1)
        self._narrow(NAME, _LEAST_NAME, self.width - self.slots[0].width + width // 2)
        self.gap = 2 if is_wide or self.width + len(self.slots) <= width else 1

    @property
    def width(self) -> int:
        return MARGIN + sum(slot.width + self.gap for slot in self.slots) - self.gap

    @property
    def pinned_width(self) -> int:
        return MARGIN + self.slots[0].width + 1

    @property
    def left_out(self) -> int:
        return len(self.sortable) - len(self.slots)

    @property
    def hidden_suffix(self) -> str:
        return self._suffix if self.slots[0].is_brief else ""

    def column_at(self, x: int) -> ListColumn | None:
        edge = MARGIN
        return next((slot.column for slot in self.slots if x < (edge := edge + slot.width + self.gap)), None)

    def headings(self) -> list[Span]:
        titles = (" " * bool(slot.column.share) + self._heading(slot.column) for slot in self.slots)
        return [
            (self._padded(title, slot), Tone.HEADING) for title, slot in zip(titles, self.slots, strict=True)
        ]

    def cells(self, entry: Entry) -> list[Span]:
        spans: list[Span] = []
        for slot in self.slots:
            column = slot.column
            if not (entry.diff.live or column.is_declared):
                spans.append((self._padded("", slot), Tone.PLAIN))
            elif column.share:
                spans.append((f"{column.text(entry)} ".rjust(PERCENT_WIDTH), column.tone(entry)))
                spans += [*bar(column.share(entry), slot.width - PERCENT_WIDTH), (" " * self.gap, Tone.PLAIN)]
            else:
                spans.append((self._padded(self._text(entry, slot), slot), column.tone(entry)))
        return spans

    def _text(self, entry: Entry, slot: Slot) -> str:
        column = slot.column
        text = printable((column.brief if slot.is_brief and column.brief else column.text)(entry))
        if column is not NAME:
            return clipped(text, slot.width)
        if slot.is_brief and self._suffix and text.endswith(self._suffix):
            text = f"{text.removesuffix(self._suffix)}…"
        # Generated names differ at their ends.
        return text if len(text) <= slot.width else f"…{text[1 - slot.width :]}"

    def _heading(self, column: ListColumn) -> str:
        return column.title + (self._arrow if column is self._sorted_by else "")

    def _padded(self, text: str, slot: Slot) -> str:
        return padded(text.rjust(slot.width) if slot.column.is_number else text, slot.width + self.gap)

    def _squeeze(self, brief: Sequence[ListColumn], left_out: Sequence[ListColumn]) -> None:
        self.slots = [it for it in self.slots if it.column not in left_out or it.column is self._sorted_by]
        for slot in self.slots:
            if slot.column in brief:
                room = self._rooms[slot.column][1]
                slot.width, slot.is_brief = max(room, len(self._heading(slot.column))), True

    def _narrow(self, column: ListColumn, least: int, total: int) -> None:
        for slot in self.slots:
            if slot.column is column and slot.width > least:
                slot.width = max(least, slot.width - max(self.width - total, 0))
