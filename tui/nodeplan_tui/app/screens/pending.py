"""Pending pods by workload, each with why it waits."""

import asyncio
from collections.abc import Awaitable, Callable

from nodeplan.errors import Location
from nodeplan.scheduling.analysis.assessment import scheduling_changes
from nodeplan.scheduling.analysis.never_created import NeverCreated, never_created
from nodeplan.scheduling.analysis.why import Explanation, why
from nodeplan_tui.app.panes.nodes import Choice
from nodeplan_tui.app.screens.live_viewer import LiveViewer
from nodeplan_tui.app.screens.node_keys import NODE_KEYS
from nodeplan_tui.app.state.analysis import as_left
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.app.widgets.bindings import key
from nodeplan_tui.render.document import Document, Tone, notes
from nodeplan_tui.render.why_text import Lead, Origins, uncreated_document, why_document


class PendingScreen(LiveViewer[str]):
    """The list of Pending pods. Its answer is a node to go to."""

    BINDINGS = [
        key("o", "go_to_node", "Go to the node that comes nearest", "Its node"),
        key("e", "open_editor", "Open $EDITOR at the line that is in the way", "Its line"),
        key("P", "close", "Close"),
        *NODE_KEYS,
    ]
    FOOTER = ("enter", "o", "e", "ctrl+s", "slash", "u", "W", "r", "c")

    def __init__(self, session: Session, open_editor: Callable[[Location], Awaitable[None]]) -> None:
        super().__init__("Pending pods", session)
        self._can_edit = session.inventory is not None and not session.launch.access.read_only
        self._open_editor = open_editor
        self._explanations: list[Explanation] | None = None
        self._uncreated: list[NeverCreated] = []

    @property
    def has_answer(self) -> bool:
        return self._explanations is not None

    def chosen_nodes(self) -> Choice:
        return Choice.of((), (self.outline.subject_of(Lead) or Lead()).node)

    def action_go_to_node(self) -> None:
        if (lead := self.outline.subject_of(Lead)) and lead.node:
            self.answer(lead.node)
        else:
            self.tell("No node comes near to taking this pod.")

    def action_open_editor(self) -> None:
        location = (self.outline.subject_of(Lead) or Lead()).location
        if location is None:
            self.tell("No line of the inventory is in this pod's way.")
        elif self._can_edit:
            self.run_worker(self._open_editor(location))
        else:
            self.tell(f"The line is {location}.")

    async def prepare(self) -> None:
        state = await self.cluster_state()
        self._uncreated = await never_created(state, self.session.require_backend())
        diffs = list(self.session.fleet.plans.values())
        self._explanations = await asyncio.to_thread(
            lambda: why(state, planned=scheduling_changes(state.nodes, as_left(diffs)))
        )

    def items(self) -> Document:
        if cause := self.session.readings.pods_error:
            yield from notes(f"Pods cannot be read: {cause}", Tone.CAUTION)
        elif self._explanations is None:
            yield from notes("Reading…", Tone.MUTED)
        elif not self._explanations:
            yield from notes("No pod waits for a node.", Tone.GOOD)
        else:
            origins = Origins(self.session.inventory, self.session.fleet.nodes)
            yield from why_document(self._explanations, origins)
        yield from uncreated_document(self._uncreated)
