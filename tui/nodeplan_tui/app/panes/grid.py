"""How the panes share the screen: the nodes above the other three, or one at a time behind tabs."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Label

from nodeplan_tui.app.panes.nodes import NodesPane
from nodeplan_tui.app.panes.pane import Pane

_LEAST_WIDTH, _LEAST_HEIGHT = 130, 30
_LEAST_NODE_LINES = 9
_LINES_AROUND_ROWS = 5
"""The border, the heading, the filter and a scrollbar."""


class PaneGrid(Vertical):
    def __init__(self, nodes: NodesPane, below: Sequence[Pane]) -> None:
        super().__init__()
        self.panes = [nodes, *below]
        self.pane: Pane = nodes
        self.is_zoomed = False
        self._top = nodes
        self._below = Horizontal(*below, id="below")
        self._tabs = [
            Label(f"[@click=screen.pane({index})]{index + 1} {pane.TITLE}[/]")
            for index, pane in enumerate(self.panes)
        ]
        self._shared: object = None

    def compose(self) -> ComposeResult:
        yield from (Horizontal(*self._tabs, id="tabs"), self._top, self._below)

    @property
    def is_single(self) -> bool:
        width, height = self.app.size
        return self.is_zoomed or width < _LEAST_WIDTH or height < _LEAST_HEIGHT

    def go_to(self, pane: Pane) -> None:
        self.pane = pane
        self.share_room()
        self.screen.set_focus(pane.body)

    def zoom(self, is_zoomed: bool) -> None:
        self.is_zoomed = is_zoomed
        self.share_room()

    def on_mount(self) -> None:
        self.share_room()

    def on_resize(self) -> None:
        self.share_room()

    def on_descendant_focus(self) -> None:
        self.pane = next((pane for pane in self.panes if self.screen.focused in pane.children), self.pane)
        self.share_room()

    def share_room(self) -> None:
        """A pane with nothing to show gives up its room, and so does a short list of nodes."""
        empty = [pane.is_empty for pane in self.panes[1:]]
        share = 0.7 if empty.count(False) <= 1 else 0.5
        # Every node counts, so that typing a filter moves no border.
        fleet = self._top.session.fleet
        wanted = len(fleet.plans) + _LINES_AROUND_ROWS if fleet.is_listed else self.app.size.height
        lines = max(_LEAST_NODE_LINES, min(wanted, int(self.app.size.height * share)))
        state = self.is_single, self.pane, empty, lines
        if state == self._shared:
            return
        self._shared = state
        self.set_class(self.is_single, "-single")
        self._top.styles.height = "1fr" if self.is_single else lines
        self._below.set_class(self.pane is not self._top, "-current")
        for pane, tab in zip(self.panes, self._tabs, strict=True):
            tab.set_class(pane is self.pane, "-current")
            pane.set_class(pane is self.pane, "-current")
        for pane, is_empty in zip(self.panes[1:], empty, strict=True):
            pane.set_class(is_empty, "-idle")
