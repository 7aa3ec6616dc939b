"""Whether the pods of some nodes would find room, were those drained, removed or failed."""

import asyncio
from collections.abc import Iterator, Sequence

from textual.binding import Binding

from nodeplan.kube.resources import DISRUPTION_BUDGETS
from nodeplan.nodes.drain.preview import DrainAction, DrainOptions, PodAction, Previewer
from nodeplan.scheduling.analysis.whatif import Answer, WhatIf
from nodeplan.scheduling.simulator.scenario import Loss
from nodeplan.text import counted, listed
from nodeplan_tui.app.screens.live_viewer import LiveViewer
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.render.document import Block, Item, Tone, branch, notes
from nodeplan_tui.render.impact_text import room_details, room_tone

_MOST_TITLE_WIDTH, _MOST_BLOCKED_SHOWN = 60, 3
_MEANINGS = {
    Loss.DRAINED: "They are cordoned and emptied, and stay in the cluster.",
    Loss.REMOVED: "They are emptied and deleted.",
    Loss.FAILED: "They stop answering, and their pods stop with them.",
}


class WhatIfScreen(LiveViewer[bool]):
    """The what-if screen. Its answer is True to go on to a drain."""

    BINDINGS = [Binding("r", "drain", "Drain them"), Binding("W", "close", "Close")]

    def __init__(self, session: Session, names: Sequence[str]) -> None:
        drain = "" if session.launch.access.read_only else "r: drain · "
        which = listed(names, 3)
        if len(which) > _MOST_TITLE_WIDTH and len(names) > 1:
            which = f"the {len(names):,} marked nodes"
        super().__init__(f"What if: {which}", session, f"enter: open or fold · {drain}esc: close")
        self._node_names = names
        self._scenarios: dict[Loss, Answer] = {}
        self._gone: list[str] = []
        self._blocked: list[PodAction] = []
        self._has_budgets = True

    def action_drain(self) -> None:
        if not self.session.launch.access.read_only:
            self.answer(True)

    async def prepare(self) -> None:
        state = await self.cluster_state()
        self._gone = [name for name in self._node_names if name not in state.nodes]
        names = [name for name in self._node_names if name in state.nodes]
        is_dump = not self.session.require_backend().target.live
        drain = await asyncio.to_thread(Previewer(state, DrainOptions(), is_dump=is_dump).step, names)
        self._blocked = [each for each in drain.actions if each.action is DrainAction.BLOCKED]
        self._has_budgets = state.has(DISRUPTION_BUDGETS)
        what_if = await asyncio.to_thread(WhatIf, state)
        for loss in Loss:
            self._scenarios[loss] = await asyncio.to_thread(what_if.lose, names, loss)
            self.repaint()

    def items(self) -> Iterator[Item]:
        if error := self.session.fleet.interruption:
            yield from notes(f"The nodes are stale, and so is this: {error}", Tone.ALARM)
        if self._gone:
            yield from notes(f"No longer in the cluster: {listed(self._gone)}", Tone.CAUTION)
        # The three verdicts come first, so that all show on a small screen.
        yield from map(self._verdict_item, Loss)
        # Room says nothing of budgets, and "fits" alone would promise a drain that ends.
        if not self._has_budgets:
            yield from notes("Disruption budgets cannot be read, so a drain may have to wait.", Tone.CAUTION)
        yield from branch(
            f"A drain would wait: {counted(len(self._blocked), 'pod')} blocked by a budget",
            (Item([(f"{each.pod.full_name}: {each.reason}", Tone.CAUTION)]) for each in self._blocked),
            key="blocked",
            is_open=len(self._blocked) <= _MOST_BLOCKED_SHOWN,
        )
        yield from notes("")
        for loss, scenario in self._scenarios.items():
            is_alike = scenario.room.verdict is self._scenarios[Loss.DRAINED].room.verdict
            is_open = loss is Loss.DRAINED or not is_alike or bool(scenario.unavailable)
            yield from branch(f"If {loss}", _detail_items(scenario, loss), is_open=is_open)

    def _verdict_item(self, loss: Loss) -> Item:
        line = [(f"{loss.capitalize():9}", Tone.STRONG)]
        if scenario := self._scenarios.get(loss):
            line.append((scenario.room.summary, room_tone(scenario.room)))
            for harmed, noun, fate in (
                (scenario.room.preempted, "pod", "preempted"),
                (scenario.room.lost, "pod", "not replaced"),
                (scenario.unavailable, "workload", "down meanwhile"),
            ):
                line += [(f"; {counted(len(harmed), noun)} {fate}", Tone.ALARM)] if harmed else []
        else:
            stage = "simulating…" if self.session.readings.is_listed else "reading the pods…"
            line.append((stage, Tone.MUTED))
        return Item(line, loss)


def _detail_items(scenario: Answer, loss: Loss) -> Iterator[Block]:
    yield from notes(_MEANINGS[loss], Tone.MUTED)
    yield from room_details(scenario.room)
    down = (Item([(workload, Tone.BAD)]) for workload in scenario.unavailable)
    yield from branch("Left with no ready replica", down)
