"""What goes down if some nodes are drained, removed or failed."""

import asyncio
from collections.abc import Iterator, Sequence

from textual.binding import Binding

from nodeplan.scheduling.analysis.whatif import Answer, WhatIf
from nodeplan.scheduling.simulator.scenario import Loss
from nodeplan.text import listed
from nodeplan_tui.app.screens.live_viewer import LiveViewer
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.render.document import Block, Item, Tone, branch, notes
from nodeplan_tui.render.findings import findings_table, unchecked_items, verdict
from nodeplan_tui.render.whatif_text import details_document, growth_document

_MOST_TITLE_WIDTH = 60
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
        super().__init__(
            f"What if: {which}", session, f"enter: open or fold · {drain}ctrl+s: save · esc: close"
        )
        self._node_names = names
        self._scenarios: dict[Loss, Answer] = {}
        self._gone: list[str] = []

    def action_drain(self) -> None:
        if not self.session.launch.access.read_only:
            self.answer(True)

    async def prepare(self) -> None:
        state = await self.cluster_state()
        self._gone = [name for name in self._node_names if name not in state.nodes]
        names = [name for name in self._node_names if name in state.nodes]
        what_if = await asyncio.to_thread(WhatIf, state)
        for loss in Loss:
            self._scenarios[loss] = await asyncio.to_thread(what_if.lose, names, loss)
            self.repaint()

    def items(self) -> Iterator[Block]:
        if error := self.session.fleet.interruption:
            yield from notes(f"The nodes are stale, and so is this: {error}", Tone.ALARM)
        if self._gone:
            yield from notes(f"No longer in the cluster: {listed(self._gone)}", Tone.CAUTION)
        # The three verdicts come first, so that all show on a small screen.
        yield from map(self._verdict_item, Loss)
        if drained := self._scenarios.get(Loss.DRAINED):
            yield from unchecked_items(drained.findings)
        yield ""
        shown = []
        for loss, answer in self._scenarios.items():
            harms = [(finding.workload, finding.effect) for finding in answer.findings], answer.room.verdict
            yield from branch(f"If {loss}", _details(answer, loss), is_open=harms not in shown)
            shown.append(harms)

    def _verdict_item(self, loss: Loss) -> Item:
        stage = "simulating…" if self.session.readings.is_listed else "reading the pods…"
        answer = self._scenarios.get(loss)
        words = verdict(answer.findings, answer.room) if answer else (stage, Tone.MUTED)
        return Item([(f"{loss.capitalize():9}", Tone.STRONG), words], loss)


def _details(answer: Answer, loss: Loss) -> Iterator[Block]:
    yield from notes(_MEANINGS[loss], Tone.MUTED)
    if answer.findings.found:
        yield from (findings_table(answer.findings.found), "")
    yield from details_document(answer)
    yield from growth_document(answer)
    yield ""
