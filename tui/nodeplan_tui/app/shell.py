"""The App: it opens a session, and offers its keys in the command palette."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from textual.app import App, SystemCommand
from textual.binding import Binding
from textual.screen import Screen

from nodeplan.errors import NodeplanError
from nodeplan_tui.app.screens.keys import GROUPS
from nodeplan_tui.app.screens.main import Action, MainScreen
from nodeplan_tui.app.state.launch import Launch
from nodeplan_tui.app.state.preferences import remember_theme, remembered_theme
from nodeplan_tui.app.state.session import Session

_DEFAULT_THEME = "tokyo-night"


def _find_action(name: str) -> Action:
    # Imported at the first key that needs one, to keep them off the first paint.
    from nodeplan_tui.app.actions.registry import ACTIONS

    return ACTIONS[name]


class NodeplanApp(App[None]):
    TITLE = "nodeplan"
    CSS_PATH = "shell.tcss"
    BINDINGS = [Binding("ctrl+c", "quit", "Quit", show=False, priority=True)]

    def __init__(self, launch: Launch) -> None:
        super().__init__()
        self._launch = launch
        theme = remembered_theme()
        self.theme = self._saved_theme = theme if theme in self.available_themes else _DEFAULT_THEME

    def on_mount(self) -> None:
        self.theme_changed_signal.subscribe(self, lambda _: self._save_theme())
        self.push_screen(self._open(self._launch))

    def on_main_screen_switch(self, message: MainScreen.Switch) -> None:
        self.switch_screen(self._open(message.launch))

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        yield SystemCommand("Quit", "ctrl+c", self.action_quit)
        yield SystemCommand("Theme", "Choose the colours; the choice is remembered", self.action_change_theme)
        if isinstance(screen, MainScreen):
            for binding in (it for group in GROUPS.values() for it in group if screen.offers(it.id)):
                if binding.id not in ("app.command_palette", "back_or_quit"):
                    key = self.get_key_display(binding.with_key(binding.key.partition(",")[0]))
                    yield SystemCommand(binding.tooltip, key, partial(screen.run_action, binding.action))

    def _open(self, launch: Launch) -> MainScreen:
        return MainScreen(Session(launch, self.suspend), _find_action)

    def _save_theme(self) -> None:
        if self.theme != self._saved_theme:
            self._saved_theme = self.theme
            try:
                remember_theme(self.theme)
            except NodeplanError as error:
                self.notify(f"The theme is not remembered: {error}", severity="warning", markup=False)

    def _fatal_error(self) -> None:
        """Textual's own report prints local variables, which may hold credentials. `run_app` reports."""
        self._close_messages_no_wait()

    def run_app(self) -> None:
        self.run()
        if self._exception:
            raise getattr(self._exception, "error", self._exception)
