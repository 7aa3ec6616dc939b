"""The Nodes pane: the table, its filter, and which nodes an action is for."""

import asyncio
from collections.abc import Collection
from typing import NamedTuple

from textual.app import ComposeResult
from textual.widgets import Input, Static

from nodeplan.text import counted
from nodeplan_tui.app.panes.node_rows import filter_hint, parse_filter
from nodeplan_tui.app.panes.node_table import NodeTable
from nodeplan_tui.app.panes.pane import Pane
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.app.widgets.bindings import key
from nodeplan_tui.app.widgets.lines import plain


class Choice(NamedTuple):
    names: list[str] | None
    """None for the whole cluster."""
    words: str


class NodesPane(Pane):
    TITLE = "Nodes"
    BINDINGS = [key("enter,down", "keep_filter", "Keep the filter")]
    body: NodeTable

    def __init__(self, session: Session) -> None:
        super().__init__(session, NodeTable(session.fleet.plans))
        self.body.marks.update(session.launch.scope.names)
        selector = str(session.launch.scope.selector)
        self._filter = Input(
            selector and f"-l {selector}",
            placeholder="words, !word, or a label selector such as zone=a",
            compact=True,
            select_on_focus=False,
        )
        self._filter.display = bool(selector)
        self._filter_error = ""
        self._message = Static(classes="message")
        self._apply_filter(only_drift=False)

    def compose(self) -> ComposeResult:
        yield from (self.body, self._message, self._filter)

    @property
    def cursor_text(self) -> str:
        return self.body.current.name if self.body.current else ""

    @property
    def marked_or_filtered(self) -> Choice:
        rows = self.body.rows
        if self.body.marks:
            return self._marked
        if rows.is_filtered:
            return Choice(rows.names, f"the {counted(len(rows), 'filtered node')}")
        return Choice(None, "the whole cluster")

    @property
    def marked_or_current(self) -> Choice:
        name = self.cursor_text
        return self._marked if self.body.marks else Choice([name] if name else [], name)

    @property
    def _marked(self) -> Choice:
        return Choice(sorted(self.body.marks), f"the {counted(len(self.body.marks), 'marked node')}")

    def repaint(self, touched: Collection[str]) -> None:
        if touched:
            with self.body.rearranging(reveal=False) as rows:
                rows.update(touched)
        self._describe()

    def start_filter(self) -> None:
        self._filter.display = True
        self.screen.set_focus(self._filter)

    def toggle_drift(self) -> None:
        with self.body.rearranging() as rows:
            self._apply_filter(only_drift=not rows.only_drift)

    def go_back(self) -> bool:
        """Clears the filter, or else the marks. False if there was neither."""
        if self._filter.display:
            self._filter.value = ""
            self._close_filter()
        elif self.body.rows.only_drift:
            self.toggle_drift()
        elif self.body.marks:
            self.body.action_clear_marks()
        else:
            return False
        return True

    def on_input_changed(self) -> None:
        with self.body.rearranging() as rows:
            self._apply_filter(only_drift=rows.only_drift)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "keep_filter" or self.screen.focused is self._filter

    async def action_keep_filter(self) -> None:
        # The next key may act on the filtered nodes, so all that was typed must have arrived.
        typed = asyncio.Event()
        self._filter.call_later(typed.set)
        await typed.wait()
        self.on_input_changed()
        self._close_filter()

    def on_node_table_rearranged(self) -> None:
        self._describe()

    def _close_filter(self) -> None:
        if self.screen.focused is self._filter:
            self.screen.set_focus(self.body)
        self._filter.display = bool(self._filter.value.strip())

    def _apply_filter(self, *, only_drift: bool) -> None:
        text, self._filter_error = self._filter.value.strip(), ""
        try:
            self.body.rows.set_filter(parse_filter(text) if text else None, only_drift=only_drift)
        except ValueError as error:
            # Showing every node instead would widen an apply.
            self.body.rows.set_filter(lambda row: False, only_drift=only_drift)
            self._filter_error = str(error)

    def _describe(self) -> None:
        table, total = self.body, len(self.session.fleet.plans)
        facts = [
            f"{len(table.rows):,} of {total:,}" if table.rows.is_filtered else "",
            "drift only" if table.rows.only_drift else "",
            f"{len(table.marks):,} marked" if table.marks else "",
            f"ctrl+w: {counted(table.hidden_columns, 'more column')}" if table.hidden_columns else "",
        ]
        if (subtitle := " · ".join(filter(None, facts))) != (self.border_subtitle or ""):
            self.border_subtitle = subtitle
        self.set_class(not table.rows, "-empty")
        if not table.rows:
            self._message.update(plain(self._why_empty()))

    def _why_empty(self) -> str:
        session = self.session
        if self._filter_error:
            return self._filter_error
        if session.fleet.plans:
            if text := self._filter.value.strip():
                return f"No node matches the filter. Press esc to see them all.\n{filter_hint(text)}"
            return "No node has drifted. Press esc to see them all."
        if session.connection_error or session.fleet.interruption:
            return "No nodes to show. The cause is at the top."
        if session.fleet.is_listed:
            return "This cluster has no nodes. They appear here as they register."
        return f"Connecting to {session.backend.target.server}…" if session.backend else "Connecting…"
