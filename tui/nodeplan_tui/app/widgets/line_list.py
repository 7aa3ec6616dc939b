"""A list with a cursor that draws only its visible lines, however many rows it has."""

from collections.abc import Sequence

from rich.segment import Segment
from rich.style import Style as RichStyle
from textual import events
from textual.geometry import Region
from textual.markup import parse_style
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.style import Style

from nodeplan.text import printable
from nodeplan_tui.app.widgets.bindings import key
from nodeplan_tui.render.document import Tone

Line = Sequence[tuple[str, str]]
"""Text with Textual styles, of which tones are some."""


class LineList(ScrollView, can_focus=True):
    """A row may take several lines. The first cell of each line is the cursor's bar."""

    ALLOW_SELECT = False
    COMPONENT_CLASSES = {"line-list--cursor"}
    BINDINGS = [
        key("j,down", "move(1)", "Down"),
        key("k,up", "move(-1)", "Up"),
        key("g,home", "first", "First row"),
        key("G,end", "last", "Last row"),
        key("ctrl+f,pagedown", "page(1)", "Page down"),
        key("ctrl+b,pageup", "page(-1)", "Page up"),
    ]

    fixed_lines = 0
    """Headings that do not scroll."""
    pinned_width = 0
    """Cells at the left that do not scroll."""
    cursor = 0

    class Moved(Message):
        """The cursor is on another row."""

        def __init__(self, source: "LineList") -> None:
            super().__init__()
            self._source = source

        @property
        def control(self) -> "LineList":
            return self._source

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._tone_styles: dict[tuple[str, bool], RichStyle] = {}
        self._drawn: dict[int, tuple[Line, bool]] = {}

    @property
    def row_count(self) -> int:
        raise NotImplementedError

    def line_at(self, index: int) -> tuple[int | None, Line]:
        """The row that a line belongs to, if any, and its text. Fixed lines have negative indexes."""
        raise NotImplementedError

    def lines_of(self, row: int) -> range:
        return range(row, row + 1)

    def activate(self) -> None:
        """What a click on the cursor's row does."""

    @property
    def page_height(self) -> int:
        return max(self.scrollable_content_region.height - self.fixed_lines, 1)

    def move_to(self, row: int) -> None:
        before, self.cursor = self.cursor, max(0, min(row, self.row_count - 1))
        self.reveal_cursor()
        self.refresh_changed_lines()
        if self.cursor != before:
            self.announce(self.Moved(self))

    def reveal_cursor(self) -> None:
        if self.row_count:
            self.reveal(self.lines_of(self.cursor))

    def reveal(self, lines: range) -> None:
        """Scrolls to as many of them as fit, from the first."""
        top = min(max(int(self.scroll_y), lines.stop - self.page_height), lines.start)
        self.scroll_to(y=top, animate=False, immediate=True, force=True)

    def refresh_changed_lines(self) -> None:
        """Drawing a line costs many times more than finding that it is the same."""
        width, height = self.size
        if changed := [Region(0, y, width, 1) for y in range(height) if self._drawn.get(y) != self._look(y)]:
            self.refresh(*changed)

    def announce(self, message: Message) -> None:
        # A message stops bubbling at its sender, which by default is whoever's handler is running.
        self.post_message(message.set_sender(self))

    def action_move(self, rows: int) -> None:
        self.move_to(self.cursor + rows)

    def action_page(self, pages: int) -> None:
        self.move_to(self.cursor + pages * self.page_height)

    def action_first(self) -> None:
        self.move_to(0)

    def action_last(self) -> None:
        self.move_to(self.row_count - 1)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        row = self.line_at(self._index_at(offset.y))[0] if offset else None
        if row == self.cursor:
            self.activate()
        elif row is not None:
            self.move_to(row)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._tone_styles.clear()

    def render_line(self, y: int) -> Strip:
        line, is_cursor = self._drawn[y] = self._look(y)
        blank = self._style(Tone.KEY, is_cursor)
        text = Strip([Segment(printable(text), self._style(tone, is_cursor)) for text, tone in line])
        left = int(self.scroll_x)
        bar = Strip([Segment("▌" if is_cursor else " ", blank)], 1)
        pinned = max(self.pinned_width - 1, 0) if left else 0
        rest = text.crop_extend(left + pinned, left + self.size.width - 1, blank)
        return Strip.join([bar, text.crop_extend(0, pinned, blank), rest]) if pinned else bar + rest

    @property
    def shows_cursor(self) -> bool:
        return self.has_focus

    def _look(self, y: int) -> tuple[Line, bool]:
        row, line = self.line_at(self._index_at(y))
        return line, row == self.cursor and self.shows_cursor

    def _index_at(self, y: int) -> int:
        return y - self.fixed_lines + (int(self.scroll_y) if y >= self.fixed_lines else 0)

    def _style(self, tone: str, is_cursor: bool) -> RichStyle:
        if (tone, is_cursor) not in self._tone_styles:
            background = self.background_colors[1]
            if is_cursor:
                background += self.get_component_styles("line-list--cursor").background
            style = parse_style(tone, self.app.theme_variables)
            self._tone_styles[tone, is_cursor] = (Style(background=background) + style).rich_style
        return self._tone_styles[tone, is_cursor]
