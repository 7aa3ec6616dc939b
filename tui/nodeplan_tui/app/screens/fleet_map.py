"""The map: a tile for each node, on which one moves, marks and acts."""

import asyncio
from collections.abc import Iterable
from itertools import islice

from textual import events
from textual.geometry import Size
from textual.widget import Widget
from textual.widgets import Static

from nodeplan.text import counted
from nodeplan_tui.app.panes.map_layout import MapLayout, Styled, Tile, load_spans
from nodeplan_tui.app.panes.map_marks import MapView, live_views
from nodeplan_tui.app.panes.nodes import Choice
from nodeplan_tui.app.screens.asking import Picker, node_offers
from nodeplan_tui.app.screens.dialog import FullScreen
from nodeplan_tui.app.screens.live_viewer import keep_current
from nodeplan_tui.app.screens.node_keys import NODE_KEYS
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.app.widgets.bindings import action_key, key
from nodeplan_tui.app.widgets.line_list import LineList
from nodeplan_tui.app.widgets.lines import content, flowed, plain
from nodeplan_tui.render.document import Span, Tone

_TILES_BETWEEN_KEYS = 200
_SECONDS_BETWEEN_LOOKS = 1
"""At a roll, whose steps no watch reports."""


class _Tiles(LineList):
    """Its cursor is the index of a tile."""

    BINDINGS = [
        key("h,left", "step(-1, 0)", "Left"),
        key("l,right", "step(1, 0)", "Right"),
        key("j,down", "step(0, 1)", "Down"),
        key("k,up", "step(0, -1)", "Up"),
        key("ctrl+f,pagedown", "step(0, 10)", "Page down"),
        key("ctrl+b,pageup", "step(0, -10)", "Page up"),
    ]
    fixed_lines = 1

    def __init__(self, marks: set[str], start: str) -> None:
        super().__init__()
        self.arranged, self.marks, self._start = MapLayout((), 0, 0), marks, start
        self._lines: dict[int, Styled] = {}

    @property
    def current(self) -> Tile | None:
        return self.arranged.tiles[self.cursor] if self.arranged.tiles else None

    @property
    def row_count(self) -> int:
        return len(self.arranged.tiles)

    @property
    def shows_cursor(self) -> bool:
        """A tile shows it, not a line."""
        return False

    def show(self, layout: MapLayout) -> None:
        is_first, name = not self.current, self.current.name if self.current else self._start
        first = layout.bands[0][0] if layout.bands else 0
        self.cursor = next((at for at, tile in enumerate(layout.tiles) if tile.name == name), first)
        self.arranged, self.virtual_size = layout, Size(layout.width + 1, layout.height + self.fixed_lines)
        self.redraw()
        if is_first:
            self.call_after_refresh(self.reveal_cursor)

    def redraw(self) -> None:
        self._lines = {}
        self.refresh_changed_lines()

    def lines_of(self, row: int) -> range:
        return self.arranged.lines_of(row)

    def line_at(self, index: int) -> tuple[int | None, Styled]:
        if not 0 <= index < self.arranged.height:
            return None, self.arranged.heading if index < 0 and self.row_count else []
        if index not in self._lines:
            self._lines[index] = self.arranged.line(index, self.cursor, self.marks)
        return None, self._lines[index]

    def move_to(self, row: int) -> None:
        if self.row_count:
            for line in (*self.lines_of(self.cursor), *self.lines_of(row)):
                self._lines.pop(line, None)
            left = self.arranged.places[row][1]
            right = left + self.arranged.tile_width + 1 - self.scrollable_content_region.width
            self.scroll_to(x=min(max(self.scroll_x, right), left), animate=False, immediate=True, force=True)
            super().move_to(row)

    def action_step(self, right: int, down: int) -> None:
        if self.row_count:
            self.move_to(self.arranged.neighbour(self.cursor, right, down))

    def action_first(self) -> None:
        self.move_to(self.arranged.bands[0][0] if self.row_count else 0)

    def action_last(self) -> None:
        self.move_to(self.arranged.bands[-1][-1] if self.row_count else 0)

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            x, y = offset.x - 1 + int(self.scroll_x), offset.y - self.fixed_lines + int(self.scroll_y)
            if offset.y >= self.fixed_lines and (index := self.arranged.tile_at(x, y)) is not None:
                self.move_to(index)

    def on_resize(self) -> None:
        self.announce(self.Moved(self))


class MapScreen(FullScreen[str]):
    """The map. Its answer is the node at the cursor."""

    BINDINGS = [
        action_key("enter", "on_call.open_node", "Open this node", "Open"),
        key("space", "mark", "Mark or unmark this node", "Mark"),
        key("Z", "mark_all(True)", "Mark or unmark its whole zone", "Zone"),
        key("P", "mark_all(False)", "Mark or unmark its whole pool", "Pool"),
        key("v", "next_view", "Colour by load, health, version or sync", "View"),
        key("slash", "find", "Go to a node by its name", "Find"),
        key("o,m", "close", "Close"),
        *NODE_KEYS,
    ]
    FOOTER = ("enter", "space", "v", "W", "r", "c", "R", "slash", "u", "Z", "P")

    def __init__(
        self, session: Session, marks: set[str], view: MapView | None = None, start: str = ""
    ) -> None:
        """It changes `marks` in place. With a `view`, that comes first."""
        super().__init__("Map")
        self._session, self._views = session, [*([view] if view else []), *live_views(session)]
        self._every = _SECONDS_BETWEEN_LOOKS if view else None
        self._tiles, self._legend, self._facts = _Tiles(marks, start), Static(), Static(classes="facts")
        self._laid_out_for, self._legend_line = Size(0, 0), list[Span]()

    def contents(self) -> Iterable[Widget]:
        yield from (self._legend, self._tiles, self._facts)

    def chosen_nodes(self) -> Choice:
        tile = self._tiles.current
        return Choice.of(self._tiles.marks, tile.name if tile else "")

    def action_close(self) -> None:
        self.answer(self.chosen_nodes().current)

    def action_next_view(self) -> None:
        self._views.append(self._views.pop(0))
        self._start_over()

    async def action_find(self) -> None:
        def go_to(name: str | None) -> None:
            for at, tile in enumerate(self._tiles.arranged.tiles):
                if tile.name == name:
                    self._tiles.move_to(at)

        offers = node_offers((tile.name for tile in self._tiles.arranged.tiles), str)
        await self.app.push_screen(Picker[str]("Go to which node?", (), otherwise=offers), go_to)

    def action_mark(self) -> None:
        if tile := self._tiles.current:
            self._toggle({tile.name})

    def action_mark_all(self, by_zone: bool) -> None:
        if tile := self._tiles.current:
            tiles = self._tiles.arranged.tiles
            self._toggle(
                {
                    each.name
                    for each in tiles
                    if (each.zone == tile.zone if by_zone else each.pool == tile.pool)
                }
            )

    def on_line_list_moved(self) -> None:
        if self._laid_out_for != self._tiles.outer_size:
            self._laid_out_for = self._tiles.outer_size
            self._start_over()
        self._describe()

    def _toggle(self, names: set[str]) -> None:
        marks = self._tiles.marks
        (marks.difference_update if names <= marks else marks.update)(names)
        self._tiles.redraw()
        self._describe()

    def _start_over(self) -> None:
        self.frame.border_title = plain(f"Map · {self._views[0].title}")
        following = keep_current(self, self._session, self._draw, self._every)
        self.run_worker(following, group="following", exclusive=True)

    async def _draw(self) -> None:
        tiles, nodes = list[Tile](), iter(self._views[0].nodes())
        while more := [*map(Tile.of, islice(nodes, _TILES_BETWEEN_KEYS))]:
            tiles += more
            await asyncio.sleep(0)
        width, height = self._laid_out_for
        # The cursor's bar and the scrollbar take a cell each.
        layout = await asyncio.to_thread(MapLayout, tiles, width - 2, height - self._tiles.fixed_lines)
        self._tiles.show(layout)
        whole = [
            (counted(len(tiles), "node"), Tone.STRONG),
            *load_spans([tile for tile in tiles if tile.counts]),
        ]
        kinds = ([(f"{mark.sign} {mark.words}: {count:,}", mark.tone)] for mark, count in layout.legend)
        legend = flowed([whole, *kinds], width)
        if legend != self._legend_line:
            self._legend_line = legend
            self._legend.update(content(legend))
        self._describe()

    def _describe(self) -> None:
        marks, line = self._tiles.marks, list[Span]()
        if tile := self._tiles.current:
            state = [] if tile.mark.is_load else [(f"  {tile.mark.words}", tile.mark.tone)]
            about = " · ".join(filter(None, [tile.about, tile.pool, tile.zone]))
            line = [(tile.name, Tone.STRONG), *state, *load_spans([tile]), (f"  {about}", Tone.MUTED)]
        self._facts.update(content(line), layout=False)
        if (subtitle := f"{len(marks):,} marked" if marks else "") != (self.frame.border_subtitle or ""):
            self.frame.border_subtitle = subtitle
