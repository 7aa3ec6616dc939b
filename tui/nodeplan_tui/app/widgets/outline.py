"""A tree of wrapped lines. Rows have keys, so the cursor and the folds survive new content."""

import re
from collections.abc import Hashable, Iterator
from itertools import zip_longest
from typing import NamedTuple, TypeVar

from textual import events
from textual.geometry import Region, Size
from textual.strip import Strip

from nodeplan_tui.app.widgets.bindings import key
from nodeplan_tui.app.widgets.line_list import LineList
from nodeplan_tui.render.document import Document, Item, Line, Table, Tone
from nodeplan_tui.render.text import highlighted, spelled_out, table_rows, text_of, width_of, wrap

_Subject = TypeVar("_Subject")


class _Row(NamedTuple):
    path: tuple[Hashable, ...]
    item: Item
    subjects: tuple[object, ...]
    """The row's own subject, then those of the rows that it lies under."""
    lines: range


class Outline(LineList):
    BINDINGS = [
        key("enter", "toggle_row", "Open or close", "Fold"),
        key("l,right", "unfold", "Open"),
        key("h,left", "fold", "Close"),
    ]

    has_details = False
    """Whether something else shows all of the cursor's row, so that a narrow table can cut its rows."""

    def __init__(self, items: Document = (), *, start_at: type | None = None) -> None:
        """Until the cursor is moved, it is on the first row whose subject is a `start_at`."""
        super().__init__()
        self.start_at, self.was_moved = start_at, False
        self._items = list(items)
        self._folds: dict[tuple[Hashable, ...], bool] = {}
        self._rows: list[_Row] = []
        self._lines: list[tuple[int, Line]] = []
        self._width = 0
        self._sought: re.Pattern[str] | None = None

    def show(self, items: Document) -> None:
        self._items = list(items)
        self._lay_out()

    def start_over(self) -> None:
        """The next content is another answer, to be read from its top."""
        self.was_moved, self.cursor = False, 0
        self.scroll_to(y=0, animate=False, immediate=True, force=True)

    def move_to(self, row: int) -> None:
        self.was_moved = True
        super().move_to(row)

    def highlight(self, text: str) -> None:
        self._sought = re.compile(f"({re.escape(text)})", re.IGNORECASE) if text else None
        self.refresh()

    def go_to_match(self, step: int) -> bool:
        """To the next row that holds the highlighted text: 1 below, -1 above, 0 this one or else below."""
        count = len(self._rows) if self._sought else 0
        for distance in range(count):
            index = (self.cursor + step + distance * (step or 1)) % count
            item = self._rows[index].item
            if self._sought and self._sought.search(text_of([*item.line, *item.aside])):
                self.move_to(index)
                return True
        return False

    @property
    def subject(self) -> object:
        return self.subject_of(object)

    def subject_of(self, kind: type[_Subject]) -> _Subject | None:
        subjects = self._rows[self.cursor].subjects if self._rows else ()
        return next((subject for subject in subjects if isinstance(subject, kind)), None)

    @property
    def is_on_a_fold(self) -> bool:
        return bool(self._rows) and self._rows[self.cursor].item.children is not None

    @property
    def cursor_text(self) -> str:
        return text_of(self._rows[self.cursor].item.line).strip() if self._rows else ""

    @property
    def row_count(self) -> int:
        return len(self._rows)

    def line_at(self, index: int) -> tuple[int | None, Line]:
        row, line = self._lines[index] if index < len(self._lines) else (None, ())
        return row, highlighted(line, self._sought) if self._sought else line

    def lines_of(self, row: int) -> range:
        return self._rows[row].lines

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self._fit(width)
        return len(self._lines)

    def on_resize(self, event: events.Resize) -> None:
        self._fit(self.size.width)

    def render_lines(self, crop: Region) -> list[Strip]:
        # Textual sends no Resize for a width that changed while a dialog was closing over it.
        self._fit(self.size.width)
        return super().render_lines(crop)

    def activate(self) -> None:
        self.action_toggle_row()

    def action_toggle_row(self) -> None:
        if self._rows:
            self._set_open(not self._is_open(*self._rows[self.cursor][:2]))

    def action_unfold(self) -> None:
        if self._rows:
            self._set_open(True)

    def action_fold(self) -> None:
        if self._rows:
            path, item, *_ = self._rows[self.cursor]
            if self._is_open(path, item):
                self._set_open(False)
            elif len(path) > 1:
                self.move_to(self._row_at(path[:-1]))

    def _set_open(self, is_open: bool) -> None:
        path, self.was_moved = self._rows[self.cursor].path, True
        self._folds[path] = is_open
        self._lay_out()
        if is_open:
            opened = [row.lines for row in self._rows if row.path[: len(path)] == path]
            self.reveal(range(opened[0].start, opened[-1].stop))

    def _is_open(self, path: tuple[Hashable, ...], item: Item) -> bool:
        return item.children is not None and self._folds.get(path, item.is_open)

    def _row_at(self, path: tuple[Hashable, ...]) -> int:
        """The cursor's own row if that still fits, or if no row does."""
        if self.cursor < len(self._rows) and self._rows[self.cursor].path == path:
            return self.cursor
        return next((index for index, row in enumerate(self._rows) if row.path == path), self.cursor)

    def _fit(self, width: int) -> None:
        # Leaves room for the cursor's bar and the scrollbar.
        if width > 2 and self._width != width - 2:
            self._width = width - 2
            self._lay_out()

    def _lay_out(self) -> None:
        if not self._width:
            return
        at_cursor = self._rows[self.cursor].path if self._rows else ()
        self._rows, self._lines = [], []
        self._add(self._items, (), ())
        self.cursor = max(0, min(self._row_at(at_cursor), len(self._rows) - 1))
        if (kind := self.start_at) and not self.was_moved:
            self.cursor = next(
                (at for at, row in enumerate(self._rows) if isinstance(row.item.subject, kind)), 0
            )
        self.virtual_size = Size(0, len(self._lines))
        self.refresh_changed_lines()
        if self.has_details:
            self.announce(self.Moved(self))

    def _add(self, items: Document, parent: tuple[Hashable, ...], above: tuple[object, ...]) -> None:
        for item, lines in self._as_items(items, "  " * len(parent)):
            path = (*parent, text_of(item.line) if item.key is None else item.key)
            is_open = self._is_open(path, item)
            subjects = above if item.subject is None else (item.subject, *above)
            start = len(self._lines)
            lead = "  " * len(parent) + ("" if item.children is None else "▾ " if is_open else "▸ ")
            self._lines += [(len(self._rows), line) for line in lines or self._wrapped(lead, item)]
            self._rows.append(_Row(path, item, subjects, range(start, len(self._lines))))
            if is_open and item.children:
                self._add(item.children(), path, subjects)

    def _as_items(self, document: Document, indent: str) -> Iterator[tuple[Item, list[Line]]]:
        """An item for each row, with its lines if a table has laid them out."""
        for block in document:
            if isinstance(block, Table):
                width, is_cut = max(self._width - len(indent), 1), self.has_details and block.has_details
                rows = table_rows(block, width, cuts_prose=is_cut)
                uncut = table_rows(block) if is_cut else rows
                for lines, full, subject in zip_longest(rows, uncut, (None, *block.subjects)):
                    whole = [span for line in full for span in line]
                    yield Item(whole, subject=subject), [[(indent, Tone.PLAIN), *line] for line in lines]
            else:
                yield Item([(block, Tone.PLAIN)]) if isinstance(block, str) else block, []

    def _wrapped(self, lead: str, item: Item) -> list[Line]:
        hanging = len(lead) + 2
        *lines, last = wrap([(lead, Tone.MUTED), *spelled_out(item.line)], self._width, hanging)
        if not item.aside:
            return [*lines, last]
        aside = spelled_out(item.aside)
        if (gap := self._width - width_of(last) - width_of(aside)) >= 2:
            return [*lines, [*last, (" " * gap, Tone.PLAIN), *aside]]
        gap = max(self._width - width_of(aside), hanging)
        return [*lines, last, *wrap([(" " * gap, Tone.PLAIN), *aside], self._width, hanging)]
