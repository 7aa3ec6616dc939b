"""The table of nodes: its cursor stays on its node while rows come, go and move."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from textual import events
from textual.geometry import Size
from textual.message import Message

from nodeplan.nodes.diff import NodeDiff
from nodeplan_tui.app.panes.node_columns import (
    AGE,
    FIRST_TO_GO,
    NAME,
    STATUS,
    USUAL,
    WIDE,
    Column,
    label_column,
)
from nodeplan_tui.app.panes.node_rows import NodeRows
from nodeplan_tui.app.widgets.bindings import key
from nodeplan_tui.app.widgets.line_list import LineList
from nodeplan_tui.app.widgets.lines import Line, Span, Tone

_MARGIN = 3
"""The cursor's bar, the mark and a space."""


class NodeTable(LineList):
    BINDINGS = [
        key("enter", "screen.inspect", "Show this node's changes"),
        key("space", "mark", "Mark or unmark this node", "Mark"),
        key("ctrl+space,ctrl+@", "mark_range", "Mark from the last mark to here"),
        key("ctrl+backslash", "clear_marks", "Clear the marks"),
        key("N", "sort('NAME')", "Sort by name (again: reverse)"),
        key("S", "sort('STATUS')", "Sort by status"),
        key("A", "sort('AGE')", "Sort by age"),
        key("O", "sort_next", "Sort by the next column"),
        key("V", "reverse", "Reverse the order"),
        key("ctrl+w", "wide", "Wide mode: every column"),
        key("h,left", "pan(-12)", "Scroll left"),
        key("l,right", "pan(12)", "Scroll right"),
    ]
    fixed_lines = 1

    class Rearranged(Message):
        """The marks, the order or the columns are different."""

    def __init__(self, plans: Mapping[str, NodeDiff]) -> None:
        super().__init__()
        self.rows = NodeRows(plans)
        self.marks: set[str] = set()
        self.label_keys: list[str] = []
        self._last_mark = ""
        self._is_wide = False
        self._was_moved = False
        self._gap = 2
        self._layout: list[tuple[int, Column, int]] = []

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

    @property
    def hidden_columns(self) -> int:
        return len(self.rows.columns) - len(self._layout) if self._layout else 0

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

    def toggle_label_column(self, key: str) -> None:
        (self.label_keys.remove if key in self.label_keys else self.label_keys.append)(key)
        self._set_columns()

    def on_mount(self) -> None:
        self.set_interval(10, self.refresh, name="ages")

    def on_resize(self) -> None:
        self._fit()
        self.announce(self.Rearranged())

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and offset.y < self.fixed_lines:
            edge = _MARGIN - int(self.scroll_x)
            for _, column, width in self._layout:
                if offset.x < (edge := edge + width + self._gap):
                    return self._sort(column)
        return None

    def activate(self) -> None:
        self.call_later(self.run_action, "screen.inspect")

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
        self.marks.clear()
        self._marks_changed()

    def action_sort(self, title: str) -> None:
        self._sort(next(column for column in (NAME, STATUS, AGE) if column.title == title))

    def action_sort_next(self) -> None:
        shown = [column for _, column, _ in self._layout]
        index = shown.index(self.rows.sorted_by) if self.rows.sorted_by in shown else -1
        self._sort(shown[(index + 1) % len(shown)])

    def action_reverse(self) -> None:
        self._sort(self.rows.sorted_by)

    def action_wide(self) -> None:
        self._is_wide = not self._is_wide
        self._set_columns()

    def action_pan(self, cells: int) -> None:
        self.scroll_to(x=self.scroll_x + cells, animate=False)

    def line_at(self, index: int) -> tuple[int | None, Line]:
        if index < 0:
            headings = [
                self._cell(self._heading(it), it, width, Tone.HEADING) for _, it, width in self._layout
            ]
            return None, [("  ", Tone.PLAIN), *headings]
        if index >= len(self.rows):
            return None, ()
        _, name, plan, cells, _ = self.rows[index]
        return index, [
            ("✓ " if name in self.marks else "  ", Tone.HEADING),
            *(
                self._cell(AGE.text(plan) if column is AGE else cells[at], column, width, column.tone(plan))
                for at, column, width in self._layout
            ),
        ]

    def _heading(self, column: Column) -> str:
        arrow = "↓" if self.rows.is_descending else "↑"
        return column.title + (arrow if column is self.rows.sorted_by else "")

    def _sort(self, column: Column) -> None:
        with self.rearranging() as rows:
            rows.sort_by(column)

    def _set_columns(self) -> None:
        with self.rearranging() as rows:
            rows.set_columns([*USUAL, *map(label_column, self.label_keys), *(WIDE if self._is_wide else ())])

    def _marks_changed(self) -> None:
        self.refresh()
        self.announce(self.Rearranged())

    def _fit(self) -> None:
        layout = [
            (at, column, max(width, len(self._heading(column))))
            for at, (column, width) in enumerate(zip(self.rows.columns, self.rows.widths, strict=True))
        ]
        for column in () if self._is_wide else FIRST_TO_GO:
            if _width_of(layout, gap=1) >= self.size.width and column is not self.rows.sorted_by:
                layout = [entry for entry in layout if entry[1] is not column]
        self._layout = layout
        self._gap = 2 if self._is_wide or _width_of(layout, gap=2) < self.size.width else 1
        self.virtual_size = Size(_width_of(layout, self._gap), len(self.rows) + self.fixed_lines)

    def _cell(self, text: str, column: Column, width: int, tone: Tone) -> Span:
        return (text.rjust(width) if column.is_number else text).ljust(width + self._gap), tone


def _width_of(layout: list[tuple[int, Column, int]], gap: int) -> int:
    return _MARGIN + sum(width + gap for *_, width in layout) - gap
