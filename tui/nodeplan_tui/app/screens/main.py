"""The main screen: the header, the four panes, and the keys that start an action."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from textual import on
from textual.app import ComposeResult
from textual.message import Message
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.widgets import Input
from textual.worker import Worker

from nodeplan.errors import NodeplanError
from nodeplan.inventory.locate import NoInventory
from nodeplan.text import counted, printable
from nodeplan_tui.app.panes.diff import DiffPane
from nodeplan_tui.app.panes.grid import PaneGrid
from nodeplan_tui.app.panes.manifests import ManifestsPane
from nodeplan_tui.app.panes.node_filter import Only
from nodeplan_tui.app.panes.node_table import NodeTable, TableView
from nodeplan_tui.app.panes.nodes import Choice, NodesPane
from nodeplan_tui.app.panes.pane import Pane
from nodeplan_tui.app.panes.profile import ProfilePane
from nodeplan_tui.app.screens.dialog import Dialog
from nodeplan_tui.app.screens.keys import (
    BACK_OR_QUIT,
    FOOTER,
    GROUPS,
    IMPORT,
    MENU,
    NEED_AN_INVENTORY,
    ON_CALL,
    WRITING,
    Menu,
)
from nodeplan_tui.app.screens.node_keys import ShowsNodes
from nodeplan_tui.app.screens.status import Status
from nodeplan_tui.app.state.destinations import Destination, destinations
from nodeplan_tui.app.state.launch import Launch
from nodeplan_tui.app.state.preferences import Columns, remember_columns
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.app.widgets.key_bar import KeyBar
from nodeplan_tui.app.widgets.line_list import LineList
from nodeplan_tui.render.document import Tone

_KEYS = [binding for group in GROUPS.values() for binding in group]
_WRITING_IDS = {binding.id for binding in WRITING} | {"maintenance.evict"}
_TONES = {"information": Tone.PLAIN, "warning": Tone.CAUTION, "error": Tone.BAD}
_OPEN_AT_ONCE = {binding.id for binding in ON_CALL} | {"on_call.open_node"}
_MOST_LOOKS, _SECONDS_BETWEEN_LOOKS = 200, 0.005

Action = Callable[["MainScreen"], Awaitable[None]]


class MainScreen(Screen[None]):
    BINDINGS = [*_KEYS]
    AUTO_FOCUS = "NodeTable"

    class Switch(Message):
        def __init__(self, launch: Launch, view: TableView) -> None:
            super().__init__()
            self.launch, self.view = launch, view

    def __init__(self, session: Session, view: TableView, find_action: Callable[[str], Action]) -> None:
        super().__init__()
        self.session = session
        self.nodes = NodesPane(session, view)
        self._status = Status(session)
        self._profile, self._diff = ProfilePane(session), DiffPane(session)
        self._manifests = ManifestsPane(session)
        self._grid = PaneGrid(self.nodes, [self._profile, self._diff, self._manifests])
        self._find_action = find_action
        self._actions: dict[Screen[Any], Worker[None]] = {}
        """By the screen on which each was started."""
        self._offers_import = False

    def compose(self) -> ComposeResult:
        yield from (self._status, self._grid, KeyBar(FOOTER, ("colon", "question_mark", "q")))

    def on_mount(self) -> None:
        self.session.show(self._repaint)
        self.call_after_refresh(self.run_worker, self.session.go_on, group="session")

    @property
    def pane(self) -> Pane:
        return self._grid.pane

    @property
    def is_busy(self) -> bool:
        """Whether an action that was started on the screen in front still runs."""
        return (action := self._actions.get(self.app.screen)) is not None and not action.is_finished

    @property
    def chosen(self) -> Choice:
        """The nodes that an action is for, on the foremost screen that shows any."""
        showing = (screen for screen in reversed(self.app.screen_stack) if isinstance(screen, ShowsNodes))
        return next(showing).chosen_nodes()

    def chosen_nodes(self) -> Choice:
        return self.nodes.marked_or_current

    def offers(self, binding_id: str | None) -> bool:
        if binding_id == IMPORT.id:
            return self._offers_import
        if binding_id in NEED_AN_INVENTORY and self._offers_import:
            return False
        return not (self.session.launch.access.read_only and binding_id in _WRITING_IDS)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "filter" or not isinstance(self.focused, Input)

    async def start(self, name: str) -> None:
        # One at a time: keys that are typed ahead must not stack up dialogs.
        if self.is_busy:
            return
        self.app.clear_notifications()
        front, action = self.app.screen, self.run_worker(self.reporting_errors(self._find_action(name)(self)))
        self._actions = {screen: each for screen, each in self._actions.items() if not each.is_finished}
        self._actions[front] = action
        # Keys that are typed ahead wait for a screen that only shows things. None may answer a confirmation.
        for _ in range(_MOST_LOOKS if name in _OPEN_AT_ONCE else 0):
            if action.is_finished or (self.app.screen is not front and self.app.screen.focused):
                break
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)

    async def reporting_errors(self, work: Awaitable[None]) -> None:
        try:
            await work
        except NodeplanError as error:
            self.tell(str(error), severity="error")

    def tell(self, message: str, severity: SeverityLevel = "information") -> None:
        if isinstance(top := self.app.screen, Dialog):
            top.tell(message, _TONES[severity])
        else:
            text, seconds = printable(message, keep_newlines=True), 10 if severity == "error" else 5
            self.app.clear_notifications()
            self.notify(text, severity=severity, timeout=seconds, markup=False)

    def switch_to(self, launch: Launch) -> None:
        self.post_message(self.Switch(launch, self.nodes.body.view))

    async def action_menu(self) -> None:
        """The keys that follow wait until it is up, so that a pasted `:ctx NAME` all lands in it."""
        if self.is_busy:
            return
        keys = [
            (each, self.app.get_key_display(each.with_key(each.key.partition(",")[0])))
            for each in _KEYS
            if self.offers(each.id) and each not in (MENU, BACK_OR_QUIT)
        ]
        places = await asyncio.to_thread(destinations, self.session)
        await self.app.push_screen(Menu(keys, places), self._follow_menu)

    async def _follow_menu(self, chosen: str | Destination | None) -> None:
        if isinstance(chosen, Destination):
            self.switch_to(chosen.launch)
        elif chosen:
            await self.run_action(chosen)

    def action_filter(self) -> None:
        self._grid.go_to(self.nodes)
        self.nodes.start_filter()

    def action_only_drift(self) -> None:
        self.nodes.toggle(Only.DRIFT)

    def action_only_trouble(self) -> None:
        self.nodes.toggle(Only.TROUBLE)

    def action_whole(self) -> None:
        self._diff.is_whole = not self._diff.is_whole
        self._follow_cursor()
        if self._grid.is_single:
            self._grid.go_to(self._diff)

    def action_copy(self) -> None:
        marked = sorted(self.nodes.body.marks) if self.pane is self.nodes else []
        self.app.copy_to_clipboard(text := printable(" ".join(marked) or self.pane.cursor_text))
        self.tell(f"Copied: {counted(len(marked), 'name') if len(marked) > 1 else text}")

    def action_pane(self, index: int) -> None:
        self._grid.go_to(self._grid.panes[index])

    def action_next_pane(self, step: int) -> None:
        panes = self._grid.panes
        self.action_pane((panes.index(self.pane) + step) % len(panes))

    def action_zoom(self) -> None:
        self._grid.zoom(not self._grid.is_zoomed)

    def action_refresh_all(self) -> None:
        self.session.refresh(reconnect=True)

    def action_back(self) -> bool:
        if self.pane is not self.nodes:
            self._grid.zoom(False)
            self._grid.go_to(self.nodes)
        elif not self.nodes.go_back():
            if not self._grid.is_zoomed:
                return False
            self._grid.zoom(False)
        return True

    def action_back_or_quit(self) -> None:
        if not self.action_back():
            self.app.exit()

    def show_node(self, name: str) -> None:
        self._grid.go_to(self.nodes)
        self.nodes.reveal(name)

    def mark_nodes(self, names: Sequence[str]) -> None:
        """Goes back to the list, from whatever screens are open over it."""
        for screen in reversed(self.app.screen_stack):
            if not isinstance(screen, ShowsNodes) or not isinstance(screen, Dialog):
                break
            screen.dismiss(None)
        self.show_node(names[0])
        self.nodes.body.mark_only(names)

    def on_node_table_columns_chosen(self) -> None:
        view = self.nodes.body.view
        try:
            remember_columns(Columns(labels=view.label_keys, wide=view.is_wide))
        except NodeplanError as error:
            self.tell(f"The columns are not remembered: {error}", "warning")

    @on(ProfilePane.NodeRead)
    @on(LineList.Moved, "NodeTable")
    @on(NodeTable.Rearranged)
    def _follow_cursor(self) -> None:
        self._profile.repaint(self.nodes.body.current)
        self._diff.repaint(self.nodes.body.current, self._profile.whole_node)
        self._grid.share_room()

    def _repaint(self, touched: set[str]) -> None:
        self._status.repaint()
        self.nodes.repaint(touched)
        self._diff.absorb(touched)
        self._manifests.repaint()
        self._follow_cursor()
        if self._offers_import != (type(self.session.file_error) is NoInventory):
            self._offers_import = not self._offers_import
            self.refresh_bindings()
