"""Pending pods by workload, each with why it waits."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace
from textual.binding import Binding

from nodeplan.errors import Location
from nodeplan.scheduling.analysis.assessment import scheduling_changes
from nodeplan.scheduling.analysis.why import Explanation, why
from nodeplan.text import counted
from nodeplan_tui.app.panes.styles import place
from nodeplan_tui.app.screens.live_viewer import LiveViewer
from nodeplan_tui.app.state.analysis import as_left
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.app.widgets.lines import Tone
from nodeplan_tui.app.widgets.outline import Item, branch, notes
from nodeplan_tui.render.impact_text import scheduler_message
from nodeplan_tui.render.why_text import Origins

_MOST_OPEN = 10


class _Lead(NamedTuple):
    """As a subject: where a row leads."""

    node: str = ""
    location: Location | None = None


class PendingScreen(LiveViewer[str]):
    """Its answer is a node to go to."""

    BINDINGS = [
        Binding("o", "go_to_node", "Go to the nearest node"),
        Binding("e", "open_editor", "Open $EDITOR at the line that is in the way"),
        Binding("P", "close", "Close"),
    ]

    def __init__(self, session: Session, open_editor: Callable[[Location], Awaitable[None]]) -> None:
        self._can_edit = session.inventory is not None and not session.launch.access.read_only
        editing = "e: its line · " if self._can_edit else ""
        keys = f"enter: open or fold · o: go to the node · {editing}esc: close"
        super().__init__("Pending pods", session, keys)
        self._open_editor = open_editor
        self._explanations: list[Explanation] | None = None

    def action_go_to_node(self) -> None:
        if (lead := self.outline.subject_of(_Lead)) and lead.node:
            self.answer(lead.node)
        else:
            self.tell("No node comes near to taking this pod.")

    def action_open_editor(self) -> None:
        location = (self.outline.subject_of(_Lead) or _Lead()).location
        if location is None:
            self.tell("No line of the inventory is in this pod's way.")
        elif self._can_edit:
            self.run_worker(self._open_editor(location))
        else:
            self.tell(f"The line is {location}.")

    async def prepare(self) -> None:
        state = await self.cluster_state()
        diffs = list(self.session.fleet.plans.values())
        self._explanations = await asyncio.to_thread(
            lambda: why(state, planned=scheduling_changes(state.nodes, as_left(diffs)))
        )

    def items(self) -> Iterator[Item]:
        if cause := self.session.readings.pods_error:
            yield from notes(f"Pods cannot be read: {cause}", Tone.CAUTION)
        elif self._explanations is None:
            yield from notes("Reading…", Tone.MUTED)
        elif not self._explanations:
            yield from notes("No pod waits for a node.", Tone.GOOD)
        else:
            alike = groupby(self._explanations, lambda it: replace(it, pod=""))
            groups = [(answer, [it.pod for it in same]) for answer, same in alike]
            origins = Origins(self.session.inventory, self.session.fleet.nodes)
            for index, (answer, pods) in enumerate(groups):
                yield _workload_item(answer, pods, origins, is_open=index == 0 or len(groups) <= _MOST_OPEN)


def _workload_item(answer: Explanation, pods: Sequence[str], origins: Origins, *, is_open: bool) -> Item:
    nearest = list(_nearest_items(answer, origins))
    leads = [item.subject for item in nearest if isinstance(item.subject, _Lead)]
    lead = (
        _Lead(leads[0].node, next((it.location for it in leads if it.location), None)) if leads else _Lead()
    )
    line = [(str(answer.workload), Tone.STRONG), (f"  {counted(len(pods), 'pod')}  ", Tone.CAUTION)]
    line.append((answer.message, Tone.PLAIN))
    details = partial(_detail_items, answer, pods, nearest)
    return Item(line, (answer.workload, pods[0]), children=details, is_open=is_open, subject=lead)


def _nearest_items(answer: Explanation, origins: Origins) -> Iterator[Item]:
    for near in answer.nearest:
        found = (origins.find(near.node, it.cause, it.key) for it in near.obstacles)
        location, what = next(filter(None, found), (None, ""))
        line = [(f"{near.node}: ", Tone.KEY), ("; ".join(it.message for it in near.obstacles), Tone.PLAIN)]
        source = [(f"{place(location)}: {what}", Tone.MUTED)] if location else []
        yield Item(line, near.node, source, subject=_Lead(near.node, location))


def _detail_items(answer: Explanation, pods: Sequence[str], nearest: Sequence[Item]) -> Iterator[Item]:
    yield from (Item([("Short: ", Tone.MUTED), (str(short), Tone.CAUTION)]) for short in answer.short)
    if answer.fix:
        yield Item([("Smallest change: ", Tone.MUTED), (answer.fix, Tone.GOOD)], "fix")
    yield from (Item([("Unknown: ", Tone.MUTED), (it, Tone.CAUTION)]) for it in answer.unknown)
    if answer.autoscaler:
        yield from notes(f"An autoscaler may add nodes: {answer.autoscaler}.")
    yield from branch("Nearest", nearest)
    obstacles = [Item([(str(it), Tone.PLAIN)]) for it in answer.obstacles]
    if answer.reasons:
        said = scheduler_message(answer.reasons) if answer.nearest else next(iter(answer.reasons))
        obstacles.append(Item([("The scheduler says: ", Tone.MUTED), (said, Tone.PLAIN)], "scheduler"))
    yield from branch("All that is in the way", obstacles, is_open=not nearest)
    yield from branch("Pods", (Item([(pod, Tone.PLAIN)]) for pod in pods), is_open=False)
