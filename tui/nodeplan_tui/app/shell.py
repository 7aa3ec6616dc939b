"""The App: it opens a session, switches to another, and ends in good order."""

import asyncio
import signal

from textual import events
from textual.app import App
from textual.binding import Binding

from nodeplan.errors import NodeplanError
from nodeplan.text import printable
from nodeplan_tui.app.actions.registry import find_action
from nodeplan_tui.app.panes.node_table import TableView
from nodeplan_tui.app.screens.main import MainScreen
from nodeplan_tui.app.screens.working import Progress
from nodeplan_tui.app.state.preferences import Columns, remembered_columns, remembered_theme
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.app.terminal import is_terminal_gone

_DEFAULT_THEME = "tokyo-night"
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class NodeplanApp(App[str]):
    """The app. Its result, if it has one, says why it ended early."""

    TITLE = "nodeplan"
    CSS_PATH = "shell.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [Binding("ctrl+c", "quit", "Quit", show=False, priority=True)]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        theme = remembered_theme()
        self.theme = theme if theme in self.available_themes else _DEFAULT_THEME

    def on_load(self) -> None:
        self._session.free_terminal = self.suspend

    def on_mount(self) -> None:
        if not self.is_headless:
            for number in _ENDING_SIGNALS:
                # As under nohup: a signal that was ignored at the start stays so.
                if signal.getsignal(number) is not signal.SIG_IGN:
                    asyncio.get_running_loop().add_signal_handler(number, self._end, "Interrupted.")
            # SIGHUP goes to the session's leader, which need not pass it on.
            self.set_interval(0.5, self._end_without_terminal)
        try:
            columns = remembered_columns()
        except NodeplanError as error:
            columns = Columns()
            self.notify(printable(str(error)), severity="warning", markup=False)
        self._main = MainScreen(self._session, TableView(columns.labels, columns.wide), find_action)
        self.push_screen(self._main)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "start" or self._main.offers(str(parameters[0]))

    def get_key_display(self, binding: Binding) -> str:
        """As the docs and the hints spell it, where Textual has a sign."""
        is_spelled = binding.key == "enter" or "+" in binding.key
        return binding.key.replace("backslash", "\\") if is_spelled else super().get_key_display(binding)

    async def action_start(self, name: str) -> None:
        """Here, so that every screen can bind an action."""
        await self._main.start(name)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key):
            self._session.keystrokes.note()
        await super().on_event(event)

    def on_main_screen_switch(self, message: MainScreen.Switch) -> None:
        self._session = Session(message.launch)
        self._session.free_terminal = self.suspend
        self._main = MainScreen(self._session, message.view, find_action)
        self.switch_screen(self._main)

    async def action_quit(self) -> None:
        self._end(None)

    def _end_without_terminal(self) -> None:
        if is_terminal_gone():
            self._end("The terminal is gone.")

    def _end(self, notice: str | None) -> None:
        async def stop_and_exit() -> None:
            running = [screen for screen in self.screen_stack if isinstance(screen, Progress)]
            stopped = [await progress.stop() for progress in running if progress.is_working]
            self.exit("\n".join(["Interrupted.", *stopped]) if stopped else notice)

        if not any(worker.group == "ending" for worker in self.workers):
            self.run_worker(stop_and_exit(), group="ending")

    def _fatal_error(self) -> None:
        """Textual's own report prints local variables, which may hold credentials. `run_app` reports."""
        self._close_messages_no_wait()

    async def run_app(self) -> str | None:
        notice = await self.run_async()
        if self._exception:
            raise getattr(self._exception, "error", self._exception)
        return notice
