"""A roll as it runs: each wave, each node's step, and what each pod waits for."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from textual.binding import Binding

from nodeplan.errors import NodeplanError
from nodeplan.nodes.drain.evictor import DrainEvent, DrainState
from nodeplan.operations.roll.command import Job
from nodeplan.operations.roll.context import (
    NodeFailed,
    NodeMoved,
    RollEvent,
    RollTools,
    Waiting,
    Warned,
    WaveBegan,
)
from nodeplan.operations.roll.record import NodeRecord, Step
from nodeplan.operations.roll.roll import PAUSED, Roll
from nodeplan.operations.roll.waves import Wave
from nodeplan.text import counted, listed
from nodeplan_tui.app.panes.map_marks import Mark, during_roll
from nodeplan_tui.app.screens.draining import on_clock
from nodeplan_tui.app.screens.fleet_map import MapScreen
from nodeplan_tui.app.screens.working import Progress
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.render import roll_text as report
from nodeplan_tui.render.document import Item, Span, Tone, notes
from nodeplan_tui.render.short_names import ShortNames

_TONES = {Step.DONE: Tone.GOOD, Step.SKIPPED: Tone.CAUTION}
_MARKS = {
    Step.DONE: Mark(2, "●", Tone.GOOD, "done"),
    Step.WAITING: Mark(4, "○", Tone.PLAIN, "to come"),
    Step.SKIPPED: Mark(5, "×", Tone.CAUTION, "skipped"),
}
_NEXT = Mark(3, "◆", Tone.KEY, "next wave")
_SECONDS_TO_CONFIRM = 5


class RollProgress(Progress):
    BINDINGS = [
        Binding("p", "pause", "Pause or go on"),
        Binding("c", "serviced", "The node is serviced"),
        Binding("m", "map", "The waves on the map"),
    ]
    HINT = "m: map · p: pause after this wave · esc: stop"
    TICK_SECONDS = 0.25

    def __init__(
        self,
        title: str,
        total: int,
        session: Session,
        planned: Sequence[Wave],
        tools: RollTools,
        begin: Callable[[Roll], Awaitable[None]],
        *,
        by_hand: bool,
    ) -> None:
        super().__init__(title, total, self._follow, "Stopped. Nothing was changed.")
        service = self._wait_for_key if by_hand else tools.service
        self._roll = Roll(replace(tools, service=service, on_event=self._note))
        self._begin, self._session, self._planned = begin, session, planned
        self.short_names = ShortNames(session.fleet.nodes)
        self._started, self._stop_asked = time.monotonic(), float("-inf")
        self._waves: list[WaveBegan] = []
        self._steps: dict[str, Span] = {}
        self._details: dict[str, dict[str, Span]] = defaultdict(dict)
        self._warnings: dict[str, None] = {}
        self._waiting = ""
        self._in_hand: dict[str, asyncio.Event] = {}

    @property
    def done(self) -> int:
        record = self._roll.record
        return len(record.at(Step.DONE)) + len(record.at(Step.SKIPPED)) if record else 0

    def action_pause(self) -> None:
        if self.is_working:
            self._roll.is_paused = not self._roll.is_paused
            self.frame.border_subtitle = (
                "m: map · p: go on · esc: stop" if self._roll.is_paused else self.HINT
            )

    def action_map(self) -> None:
        self.app.push_screen(MapScreen(self._session, set(), during_roll(self._session, self._marks)))

    def _marks(self) -> dict[str, Mark]:
        """Each wave is planned again before it starts, so only the next one is named."""
        nodes = self._roll.record.nodes if self._roll.record else ()
        waiting = {node.name for node in nodes if node.step is Step.WAITING}
        upcoming = next((wave.nodes for wave in self._planned if waiting.intersection(wave.nodes)), ())
        number = self._waves[-1].number if self._waves else 0

        def mark(node: NodeRecord) -> Mark:
            if node.failure:
                return Mark(0, "!", Tone.ALARM, "failed")
            if node.step.is_in_progress:
                return Mark(1, "▶", Tone.CAUTION, f"wave {number:,}: {node.step.words}")
            return _NEXT if node.name in waiting and node.name in upcoming else _MARKS[node.step]

        return {node.name: mark(node) for node in nodes}

    def action_serviced(self) -> None:
        if name := next(iter(self._in_hand), None):
            self._in_hand.pop(name).set()

    def action_close(self) -> None:
        """A command that is cut off can leave a machine half patched, so one stray key must not do it."""
        record = self._roll.record
        if self.is_working and record and record.in_progress and not self._is_stop_asked:
            self._stop_asked = time.monotonic()
        else:
            super().action_close()

    @property
    def _is_stop_asked(self) -> bool:
        return time.monotonic() - self._stop_asked < _SECONDS_TO_CONFIRM

    async def _follow(self, _: Progress) -> Span:
        try:
            await self._begin(self._roll)
        except NodeplanError as error:
            return f"{error}{self._advice}", Tone.ALARM
        finally:
            for node in self._roll.record.in_progress if self._roll.record else ():
                if not node.failure:
                    self._steps[node.name] = report.how_stopped(node), Tone.CAUTION
            self.if_stopped = f"Stopped.{self._advice or ' Nothing was changed.'}"
        assert self._roll.record, "it has run"
        return list(report.finished_lines(self._roll.record))[-1], Tone.GOOD

    @property
    def _advice(self) -> str:
        if (record := self._roll.record) is None:
            return ""
        names = [node.name for node in record.in_progress]
        closed = f" Still cordoned: {listed(names, 3)}." if names else ""
        return (
            f"\n{report.progress_of(record)}.{closed}\nTo resume or abort it: R in the app, or nodeplan roll."
        )

    async def _wait_for_key(self, job: Job) -> None:
        serviced = self._in_hand[job.node.name] = asyncio.Event()
        await serviced.wait()

    def _note(self, event: RollEvent) -> None:
        self._waiting = event.message if isinstance(event, Waiting) else ""
        match event:
            case WaveBegan():
                self._waves.append(event)
            case NodeMoved(node, step, detail):
                self._steps[node] = detail, _TONES.get(step, Tone.PLAIN)
                self._details.pop(node, None)
            case NodeFailed(node, cause):
                self._steps[node] = "failed", Tone.BAD
                self._details[node] = {
                    str(at): (line.strip(), Tone.BAD) for at, line in enumerate(cause.splitlines())
                }
            case Warned(message):
                self._warnings[message] = None
            case DrainEvent(node, "", DrainState.EMPTY):
                self._steps[node] = "empty", Tone.PLAIN
            case DrainEvent(node, pod, DrainState.GONE | DrainState.SKIPPED):
                self._details[node].pop(pod, None)
            case DrainEvent(node, pod, state, message):
                words = ": ".join(filter(None, [pod and f"{pod}  {state.words}", message]))
                self._details[node][pod] = words, Tone.CAUTION if state is DrainState.BLOCKED else Tone.MUTED

    def live_items(self) -> Iterable[Item]:
        if self.is_working:
            self.say(self._headline_text())
        return self.last_items()

    def _headline_text(self) -> str:
        record = self._roll.record
        elapsed = on_clock(time.monotonic() - self._started)
        state = f"{elapsed} · {report.progress_of(record) if record else 'Starting'}"
        if self._is_stop_asked:
            gentler = "It pauses after this wave." if self._roll.is_paused else "p lets this wave end first."
            return f"{state}\nesc again stops now, and ends running commands. {gentler}"
        if name := next(iter(self._in_hand), None):
            return f"{state}\n{name} is cordoned and empty. Service it, and then press c."
        if self._roll.is_paused:
            is_resting = self._waiting == PAUSED
            return f"{state}\n{'Paused. p goes on.' if is_resting else 'It pauses after this wave.'}"
        return f"{state}\n{'' if self._waiting == PAUSED else self._waiting}"

    def last_items(self) -> Iterator[Item]:
        """The latest wave first, so that it stays in sight."""
        for message in self._warnings:
            yield from notes(message, Tone.CAUTION)
        for began in reversed(self._waves):
            wave, is_latest = began.wave, began is self._waves[-1]
            rows = [*notes(report.wave_limit(wave), Tone.MUTED), *map(self._node_item, wave.nodes)]
            line = [(report.wave_title(began.number, wave, 3), Tone.HEADING if is_latest else Tone.MUTED)]
            yield Item(line, "latest" if is_latest else began.number, children=rows.copy, is_open=is_latest)
        record = self._roll.record if self._waves else None
        if names := [node.name for node in record.at(Step.WAITING)] if record else []:
            yield Item([(f"{counted(len(names), 'node')} to come: {listed(names)}", Tone.MUTED)], "to come")
        for node in record.nodes if record else ():
            if node.note:
                yield Item([(f"{node.name}: {node.note}", Tone.CAUTION)])

    def _node_item(self, name: str) -> Item:
        details = [Item([span], key) for key, span in self._details[name].items()]
        line = [(f"{name}  ", Tone.STRONG), self._steps.get(name, ("resumed", Tone.MUTED))]
        return Item(line, name, children=details.copy if details else None, is_open=True)
