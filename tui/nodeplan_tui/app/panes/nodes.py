"""The Nodes pane: the table, its filter, and which nodes an action is for."""

import asyncio
from collections.abc import Collection, Sequence
from typing import NamedTuple

from textual.app import ComposeResult
from textual.widgets import Input, Static

from nodeplan.errors import NodeplanError
from nodeplan.text import counted, numeric_order
from nodeplan_tui.app.panes.node_columns import BY_LOAD, CPU_USED, MEM_USED
from nodeplan_tui.app.panes.node_filter import Only, Workloads, filter_hint, parse_filter
from nodeplan_tui.app.panes.node_table import NodeTable, TableView
from nodeplan_tui.app.panes.pane import Pane
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.app.widgets.bindings import key
from nodeplan_tui.app.widgets.lines import plain

WHOLE_CLUSTER = "the whole cluster"


class Choice(NamedTuple):
    names: list[str] | None
    """The chosen nodes, or None for the whole cluster."""
    words: str
    current: str = ""
    """The node at the cursor."""

    @classmethod
    def of(cls, marks: Collection[str], current: str) -> "Choice":
        """The marked nodes, else the cursor's."""
        if marks:
            return cls(sorted(marks, key=numeric_order), f"the {counted(len(marks), 'marked node')}", current)
        return cls([current] if current else [], current, current)

    @classmethod
    def named(cls, names: Sequence[str]) -> "Choice":
        return cls(list(names), names[0] if len(names) == 1 else counted(len(names), "node"))


class NodesPane(Pane):
    TITLE = "Nodes"
    BINDINGS = [key("enter,down", "keep_filter", "Keep the filter")]
    body: NodeTable

    def __init__(self, session: Session, view: TableView) -> None:
        super().__init__(session, NodeTable(session.fleet.plans, session.readings, view))
        self.body.marks.update(session.launch.scope.names)
        selector = str(session.launch.scope.selector)
        self._filter = Input(
            selector and f"-l {selector}",
            placeholder="a name, label, taint or workload; !word; zone=a; cordoned",
            compact=True,
            select_on_focus=False,
        )
        self._filter.display = bool(selector)
        self._filter_error = ""
        self._title = self.TITLE
        self._message = Static(classes="message")
        self._is_scope_checked = not session.launch.scope.names
        self._apply_filter(None)

    def compose(self) -> ComposeResult:
        yield from (self.body, self._message, self._filter)

    @property
    def cursor_text(self) -> str:
        return self.body.current.name if self.body.current else ""

    @property
    def marked_or_filtered(self) -> Choice:
        rows = self.body.rows
        if self.body.marks:
            return self.marked_or_current
        if rows.is_filtered:
            return Choice(rows.names, f"the {counted(len(rows), 'filtered node')}")
        return Choice(None, WHOLE_CLUSTER)

    @property
    def marked_or_current(self) -> Choice:
        return Choice.of(self.body.marks, self.cursor_text)

    def repaint(self, touched: Collection[str]) -> None:
        session = self.session
        reloaded = session.readings.take_reloaded(with_usage=self.body.rows.sorted_by in (CPU_USED, MEM_USED))
        self.body.has_inventory = session.inventory is not None
        with self.body.rearranging(reveal=False) as rows:
            if touched:
                rows.update(touched)
            if reloaded and rows.sorted_by in BY_LOAD:
                rows.rank_again(reloaded)
            prefix = session.inventory.label_prefix if session.inventory else ""
            if self._prefix != prefix or (reloaded and self._workloads.is_outdated):
                self._apply_filter(rows.only)
        if (
            not self._is_scope_checked
            and session.fleet.is_listed
            and (session.inventory or session.file_error)
        ):
            self._check_scope()
        self._describe()

    def reveal(self, name: str) -> None:
        if self.body.rows.index_of(name) is None:
            self._filter.value = ""
            self._close_filter()
            with self.body.rearranging():
                self._apply_filter(None)
        self.body.move_to(self.body.rows.index_of(name) or 0)

    def start_filter(self) -> None:
        self._filter.display = True
        self.screen.set_focus(self._filter)

    def toggle(self, only: Only) -> None:
        with self.body.rearranging() as rows:
            self._apply_filter(None if rows.only is only else only)

    def go_back(self) -> bool:
        """Clears the filter, or else the marks. False if there was neither."""
        if self._filter.display:
            self._filter.value = ""
            self._close_filter()
        elif only := self.body.rows.only:
            self.toggle(only)
        elif self.body.marks:
            self.body.action_clear_marks()
        else:
            return False
        return True

    def on_input_changed(self) -> None:
        with self.body.rearranging() as rows:
            self._apply_filter(rows.only)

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

    def _check_scope(self) -> None:
        """Marks what the commands would choose. Where they refuse, the error ends the app."""
        self._is_scope_checked = True
        session, scope = self.session, self.session.launch.scope
        chosen = scope.choose(session.fleet.nodes, session.inventory.nodes if session.inventory else ())
        if not chosen:
            # With no mark, a write would take all the nodes that the selector keeps.
            raise NodeplanError(f"No node that --node names matches the selector {scope.selector}.")
        self.body.marks = (self.body.marks - set(scope.names)) | set(chosen)
        self.body.refresh()

    def _apply_filter(self, only: Only | None) -> None:
        text, self._filter_error = self._filter.value.strip(), ""
        self._prefix = self.session.inventory.label_prefix if self.session.inventory else ""
        self._workloads = Workloads(self.session.readings.nodes_running, self.body.rows.every)
        try:
            self.body.rows.set_filter(
                parse_filter(text, self._workloads, self._prefix) if text else None, only
            )
        except ValueError as error:
            # Showing every node instead would widen an apply.
            self.body.rows.set_filter(lambda row: False, only)
            self._filter_error = str(error)

    def _describe(self) -> None:
        table, total, readings = self.body, len(self.session.fleet.plans), self.session.readings
        left_out, suffix = table.fitted.left_out, table.fitted.hidden_suffix
        if (title := f"{self.TITLE} · …{suffix}" if suffix else self.TITLE) != self._title:
            self._title, self.border_title = title, plain(title)
        facts = [
            f"{len(table.rows):,} of {total:,}" if table.rows.is_filtered else "",
            table.rows.only or "",
            "by workload" if self._workloads.is_used else "",
            f"{len(table.marks):,} marked" if table.marks else "",
            f"no usage: {readings.usage_error.title.lower()}" if readings.usage_error else "",
            f"ctrl+w: {counted(left_out, 'more column')}" if left_out else "",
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
            state = "is in trouble" if self.body.rows.only is Only.TROUBLE else "has drifted"
            return f"No node {state}. Press esc to see them all."
        if session.connection_error or session.fleet.interruption:
            return "No nodes to show. The cause is at the top."
        if session.fleet.is_listed:
            return "This cluster has no nodes. They appear here as they register."
        return f"Connecting to {session.backend.target.server}…" if session.backend else "Connecting…"
