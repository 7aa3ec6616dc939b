"""The four panes, which fold into tabs on a small terminal."""

from collections.abc import Awaitable, Callable

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.message import Message
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.widgets import Footer, Input, Label
from textual.worker import Worker

from nodeplan.errors import NodeplanError
from nodeplan.inventory.locate import NoInventory
from nodeplan.text import printable
from nodeplan_tui.app.panes.diff import DiffPane
from nodeplan_tui.app.panes.manifests import ManifestsPane
from nodeplan_tui.app.panes.node_table import NodeTable
from nodeplan_tui.app.panes.nodes import NodesPane
from nodeplan_tui.app.panes.pane import Pane
from nodeplan_tui.app.panes.profile import ProfilePane
from nodeplan_tui.app.screens.keys import GROUPS, WRITING
from nodeplan_tui.app.screens.status import Status
from nodeplan_tui.app.state.launch import Launch
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.app.widgets.line_list import LineList

_LEAST_GRID_WIDTH, _LEAST_GRID_HEIGHT = 130, 30
_WRITING_IDS = {binding.id for binding in WRITING}

Action = Callable[["MainScreen"], Awaitable[None]]


class MainScreen(Screen[None]):
    BINDINGS = [binding for group in GROUPS.values() for binding in group]
    AUTO_FOCUS = "NodeTable"

    class Switch(Message):
        def __init__(self, launch: Launch) -> None:
            super().__init__()
            self.launch = launch

    def __init__(self, session: Session, find_action: Callable[[str], Action]) -> None:
        super().__init__()
        self._find_action = find_action
        self._action: Worker[None] | None = None
        self.session = session
        self.nodes = NodesPane(session)
        self._status = Status(session)
        self._profile, self._diff = ProfilePane(session), DiffPane(session)
        self._manifests = ManifestsPane(session)
        self.panes: list[Pane] = [self.nodes, self._profile, self._diff, self._manifests]
        self.pane: Pane = self.nodes
        self._tabs = [
            Label(f"[@click=screen.pane({index})]{index + 1} {pane.TITLE}[/]")
            for index, pane in enumerate(self.panes)
        ]
        self._is_zoomed = False
        self._offers_import = False

    def compose(self) -> ComposeResult:
        yield self._status
        yield Horizontal(*self._tabs, id="tabs")
        with Horizontal(id="panes"):
            yield Vertical(self.nodes, self._diff, id="left")
            yield Vertical(self._profile, self._manifests, id="right")
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self._arrange()
        self.session.listeners.append(self._repaint)
        self.call_after_refresh(self.run_worker, self.session.run, group="session")

    def on_resize(self) -> None:
        self._arrange()

    def on_descendant_focus(self) -> None:
        self.pane = next((pane for pane in self.panes if self.focused in pane.children), self.pane)
        self._arrange()

    @on(LineList.Moved, "NodeTable")
    @on(NodeTable.Rearranged)
    def _follow_cursor(self) -> None:
        self._profile.repaint(self.nodes.body.current)
        self._diff.repaint(self.nodes.body.current)

    def action_inspect(self) -> None:
        self._diff.is_whole = False
        self._follow_cursor()
        self._go_to(self._diff)

    @property
    def is_busy(self) -> bool:
        return self._action is not None and not self._action.is_finished

    def offers(self, binding_id: str | None) -> bool:
        if binding_id == "import_cluster":
            return self._offers_import
        if binding_id == "edit" and self._offers_import:
            return False
        return not (self.session.launch.access.read_only and binding_id in _WRITING_IDS)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "filter":
            return not isinstance(self.focused, Input)
        return self.offers(str(parameters[0])) if action == "start" else True

    def action_start(self, name: str) -> None:
        # One at a time: keys that are typed ahead must not stack up dialogs.
        if not self.is_busy:
            self._action = self.run_worker(self.reporting_errors(self._find_action(name)(self)))

    async def reporting_errors(self, work: Awaitable[None]) -> None:
        try:
            await work
        except NodeplanError as error:
            self.tell(str(error), severity="error")

    def tell(self, message: str, severity: SeverityLevel = "information") -> None:
        seconds = 10 if severity == "error" else 5
        self.notify(printable(message, keep_newlines=True), severity=severity, timeout=seconds, markup=False)

    def action_filter(self) -> None:
        self._go_to(self.nodes)
        self.nodes.start_filter()

    def action_only_drift(self) -> None:
        self.nodes.toggle_drift()

    def action_whole(self) -> None:
        self._diff.is_whole = not self._diff.is_whole
        self._follow_cursor()
        if self.has_class("-single"):
            self._go_to(self._diff)

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(text := printable(self.pane.cursor_text))
        self.tell(f"Copied: {text}")

    def action_pane(self, index: int) -> None:
        self._go_to(self.panes[index])

    def action_next_pane(self, step: int) -> None:
        self._go_to(self.panes[(self.panes.index(self.pane) + step) % len(self.panes)])

    def action_zoom(self) -> None:
        self._is_zoomed = not self._is_zoomed
        self._arrange()

    def action_refresh_all(self) -> None:
        self.session.refresh()

    def action_back(self) -> bool:
        if self.pane is not self.nodes:
            self._is_zoomed = False
            self._go_to(self.nodes)
        elif not self.nodes.go_back():
            if not self._is_zoomed:
                return False
            self.action_zoom()
        return True

    def action_back_or_quit(self) -> None:
        if not self.action_back():
            self.app.exit()

    def _repaint(self, touched: set[str]) -> None:
        self._status.repaint()
        self.nodes.repaint(touched)
        self._diff.absorb(touched)
        self._follow_cursor()
        self._manifests.repaint()
        if self._offers_import != (type(self.session.file_error) is NoInventory):
            self._offers_import = not self._offers_import
            self.refresh_bindings()

    def _go_to(self, pane: Pane) -> None:
        self.pane = pane
        self._arrange()
        self.set_focus(pane.body)

    def _arrange(self) -> None:
        width, height = self.app.size
        self.set_class(self._is_zoomed or width < _LEAST_GRID_WIDTH or height < _LEAST_GRID_HEIGHT, "-single")
        for pane, tab in zip(self.panes, self._tabs, strict=True):
            for widget in (pane, tab):
                widget.set_class(pane is self.pane, "-current")
        for side in self.query("#panes > Vertical"):
            side.set_class(self.pane.parent is side, "-current")
