"""The table of nodes: its cursor stays on its node while rows come, go and move."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from textual import events
from textual.geometry import Size
from textual.message import Message

from nodeplan.inventory.diff.node_diff import NodeDiff
from nodeplan.text import printable
from nodeplan_tui.app.panes import node_columns as columns
from nodeplan_tui.app.panes.node_columns import (
    NAME,
    PERCENT_WIDTH,
    STATUS,
    USUAL,
    WIDE,
    ListColumn,
    label_column,
)
from nodeplan_tui.app.panes.node_rows import NodeRows
from nodeplan_tui.app.state.readings import Entry, Readings
from nodeplan_tui.app.widgets.bindings import key
from nodeplan_tui.app.widgets.line_list import LineList
from nodeplan_tui.render.document import Line, Span, Tone, bar
from nodeplan_tui.render.text import clipped, padded

MARGIN = 3
"""The cursor's bar, the mark and a space."""
_LEAST_NAME, _LEAST_STATUS = 18, 14

_SQUEEZES: Sequence[tuple[Sequence[ListColumn], Sequence[ListColumn]]] = (
    ([NAME], []),
    ([columns.CPU, columns.MEM], []),
    ([], [columns.TAINTS]),
    ([STATUS], []),
    ([], [columns.CORDONED]),
    ([], [columns.ROLE]),
    ([], [columns.AGE]),
    ([columns.ZONE], []),
    ([], [columns.VERSION]),
    ([], [columns.PROFILE]),
    ([], [columns.CPU_USED, columns.MEM_USED]),
    ([], [columns.GPU]),
    ([], [columns.TYPE]),
    ([], [columns.PODS]),
    ([columns.SYNC], []),
    ([], [columns.POOL]),
    ([], [columns.ZONE]),
)
"""While the pane is too narrow, in this order: the columns to make brief, and those to leave out."""
_SQUEEZES_FOR_A_WIDER_GAP = 8


@dataclass(slots=True)
class Slot:
    column: ListColumn
    width: int
    is_brief: bool = False


class Layout:
    def __init__(self, rows: NodeRows, width: int, *, is_wide: bool, unused: Iterable[ListColumn]) -> None:
        """Wide mode leaves nothing out, and scrolls."""
        self._sorted_by, self._arrow = rows.sorted_by, "↓" if rows.is_descending else "↑"
        self._suffix = rows.shared_suffix
        self._rooms = dict(zip(rows.columns, rows.rooms, strict=True))
        self._rooms[NAME] = self._rooms[NAME][0], rows.shortened_name_room
        self._rooms |= dict.fromkeys(unused, (0, 0))
        self.slots = [
            Slot(column, max(room, len(self._heading(column))))
            for column, (room, _) in self._rooms.items()
            if room or column in (NAME, rows.sorted_by)
        ]
        self.sortable = [slot.column for slot in self.slots]
        for place, (brief, left_out) in enumerate(_SQUEEZES[:1] if is_wide else _SQUEEZES):
            self.gap = 2 if place < _SQUEEZES_FOR_A_WIDER_GAP else 1
            if self.width < width:
                break
            self._squeeze(brief, left_out)
        for column, least in () if is_wide else ((STATUS, _LEAST_STATUS), (NAME, _LEAST_NAME)):
            self._narrow(column, least, width - 1)
        self._narrow(NAME, _LEAST_NAME, self.width - self.slots[0].width + width // 2)
        self.gap = 2 if is_wide or self.width + len(self.slots) <= width else self.gap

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
        self.slots = [
            slot for slot in self.slots if slot.column not in left_out or slot.column is self._sorted_by
        ]
        for slot in self.slots:
            if slot.column in brief:
                room = self._rooms[slot.column][1]
                slot.width, slot.is_brief = max(room, len(self._heading(slot.column))), True

    def _narrow(self, column: ListColumn, least: int, total: int) -> None:
        for slot in self.slots:
            if slot.column is column and slot.width > least:
                slot.width = max(least, slot.width - max(self.width - total, 0))


_OPEN_NODE = "app.start('on_call.open_node')"


class TableView(NamedTuple):
    """The columns and the order, which outlast a switch of cluster."""

    label_keys: tuple[str, ...] = ()
    is_wide: bool = False
    sorted_by: ListColumn = NAME
    is_descending: bool = False


class NodeTable(LineList):
    BINDINGS = [
        key("enter", _OPEN_NODE, "Open this node: its health, load, events and pods", "Open"),
        key("space", "mark", "Mark or unmark this node", "Mark"),
        key("ctrl+space,ctrl+@", "mark_range", "Mark from the last mark to here"),
        key("ctrl+a", "mark_all", "Mark every node that the filter keeps (again: unmark them)"),
        key("ctrl+backslash", "clear_marks", "Clear the marks"),
        key("N", "sort('NAME')", "Sort by name (again: reverse)"),
        key("S", "sort('STATUS')", "Sort by status"),
        key("M", "sort('MEM')", "Sort by requested memory"),
        key("A", "sort('AGE')", "Sort by age"),
        key("O", "sort_next", "Sort by the next column"),
        key("V", "reverse", "Reverse the order"),
        key("ctrl+w", "wide", "Wide mode: every column"),
        key("h,left", "pan(-12)", "Scroll left"),
        key("l,right", "pan(12)", "Scroll right"),
    ]
    fixed_lines = 1

    has_inventory = False

    class ColumnsChosen(Message):
        """A person has added or removed columns."""

    class Rearranged(Message):
        """The marks, the order or the columns are different."""

    def __init__(self, plans: Mapping[str, NodeDiff], readings: Readings, view: TableView) -> None:
        super().__init__()
        self.rows = NodeRows(plans, readings)
        self.marks: set[str] = set()
        self.label_keys = list(view.label_keys)
        self._readings = readings
        self._last_mark = ""
        self._is_wide = view.is_wide
        self._was_moved = False
        self.rows.sorted_by, self.rows.is_descending = view.sorted_by, view.is_descending
        self.rows.set_columns(self._columns)
        self.fitted = self._fitted(0)

    @property
    def view(self) -> TableView:
        return TableView(tuple(self.label_keys), self._is_wide, self.rows.sorted_by, self.rows.is_descending)

    @property
    def current(self) -> NodeDiff | None:
        return self.rows[self.cursor].plan if self.cursor < len(self.rows) else None

    @property
    def row_count(self) -> int:
        return len(self.rows)

    @property
    def shows_cursor(self) -> bool:
        """Always: the other panes describe this row."""
        return True

    def move_to(self, row: int) -> None:
        self._was_moved = True
        super().move_to(row)

    @contextmanager
    def rearranging(self, *, reveal: bool = True) -> Iterator[NodeRows]:
        """Without `reveal`, the cursor's row also keeps its place on the screen."""
        before, was_at = self.current, self.cursor
        yield self.rows
        # Until a person has moved or scrolled, the first row is the one to show.
        found = self.rows.index_of(before.name) if before and (self._was_moved or self.scroll_y) else None
        self.cursor = max(0, min(0 if reveal else was_at, len(self.rows) - 1)) if found is None else found
        self._fit()
        if reveal:
            super().move_to(self.cursor)
        elif self.scroll_y or not 0 <= self.cursor < self.page_height:
            self.scroll_to(y=self.scroll_y + self.cursor - was_at, animate=False, immediate=True, force=True)
        self.refresh_changed_lines()
        if reveal:
            self.announce(self.Rearranged())

    def sort_by(self, column: ListColumn) -> None:
        with self.rearranging() as rows:
            rows.sort_by(column)

    def toggle_label_column(self, key: str) -> None:
        (self.label_keys.remove if key in self.label_keys else self.label_keys.append)(key)
        self._set_columns()

    def on_mount(self) -> None:
        self.set_interval(5, self.refresh_changed_lines, name="ages")

    def on_resize(self) -> None:
        self._fit()
        self.announce(self.Rearranged())

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and offset.y < self.fixed_lines:
            scrolled = int(self.scroll_x) if offset.x >= self.pinned_width else 0
            if column := self.fitted.column_at(offset.x + scrolled):
                self.sort_by(column)

    def activate(self) -> None:
        self.call_later(self.run_action, _OPEN_NODE)

    def action_mark(self) -> None:
        if self.current:
            self.marks ^= {self.current.name}
            self._last_mark, self._was_moved = self.current.name, True
            self._marks_changed()

    def action_mark_range(self) -> None:
        if self.current:
            start = self.rows.index_of(self._last_mark)
            first, last = sorted((self.cursor if start is None else start, self.cursor))
            self.marks |= {self.rows[index].name for index in range(first, last + 1)}
            self._marks_changed()

    def action_clear_marks(self) -> None:
        self.mark_only(())

    def mark_only(self, names: Iterable[str]) -> None:
        self.marks = set(names)
        self._marks_changed()

    def action_mark_all(self) -> None:
        shown = set(self.rows.names)
        self.marks = self.marks - shown if shown <= self.marks else self.marks | shown
        self._marks_changed()

    def action_sort(self, title: str) -> None:
        self.sort_by(next(column for column in USUAL if column.title == title))

    def action_sort_next(self) -> None:
        columns = self.fitted.sortable
        self.sort_by(columns[(columns.index(self.rows.sorted_by) + 1) % len(columns)])

    def action_reverse(self) -> None:
        self.sort_by(self.rows.sorted_by)

    def action_wide(self) -> None:
        self._is_wide = not self._is_wide
        self._set_columns()

    def action_pan(self, cells: int) -> None:
        self.scroll_to(x=self.scroll_x + cells, animate=False)

    def line_at(self, index: int) -> tuple[int | None, Line]:
        if index < 0:
            return None, [("  ", Tone.PLAIN), *self.fitted.headings()]
        if index >= len(self.rows):
            return None, ()
        row = self.rows[index]
        mark = "✓ " if row.name in self.marks else "  ", Tone.HEADING
        return index, [mark, *self.fitted.cells(self.rows.entry(row.plan))]

    @property
    def _columns(self) -> list[ListColumn]:
        return [*USUAL, *map(label_column, self.label_keys), *(WIDE if self._is_wide else ())]

    def _set_columns(self) -> None:
        with self.rearranging() as rows:
            rows.set_columns(self._columns)
        self.announce(self.ColumnsChosen())

    def _marks_changed(self) -> None:
        self.refresh_changed_lines()
        self.announce(self.Rearranged())

    def _fitted(self, width: int) -> Layout:
        unused = [] if self._readings.usage else [columns.CPU_USED, columns.MEM_USED]
        unused += [] if self.has_inventory else [columns.SYNC]
        return Layout(self.rows, width, is_wide=self._is_wide, unused=unused)

    def _fit(self) -> None:
        self.fitted = self._fitted(self.size.width)
        self.pinned_width = self.fitted.pinned_width
        self.virtual_size = Size(self.fitted.width, len(self.rows) + self.fixed_lines)
