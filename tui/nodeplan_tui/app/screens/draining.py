"""A drain as it runs: the time, which nodes are empty, and what each pod waits for."""

import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from datetime import datetime

from nodeplan.nodes.drain.evictor import DrainEvent, DrainState
from nodeplan.nodes.drain.preview import DrainStep
from nodeplan.text import counted
from nodeplan_tui.app.screens.working import Progress
from nodeplan_tui.render.document import Item, Span, Tone
from nodeplan_tui.render.short_names import ShortNames

_DONE = (DrainState.GONE, DrainState.CHECKED, DrainState.SKIPPED)


class DrainProgress(Progress):
    TICK_SECONDS = 0.25

    def __init__(
        self,
        title: str,
        step: DrainStep,
        work: Callable[[Progress], Awaitable[Span]],
        if_stopped: str,
    ) -> None:
        super().__init__(title, len(step.evicted), work, if_stopped)
        self._step, self.short_names = step, ShortNames(step.nodes)
        self._started: float | None = None
        self._pods: dict[str, dict[str, DrainEvent | None]] = {node: {} for node in step.nodes}
        for pod in step.evicted:
            self._pods[pod.node][pod.full_name] = None

    @property
    def done(self) -> int:
        return sum(_is_done(event) for pods in self._pods.values() for event in pods.values())

    def begin(self) -> None:
        super().begin()
        self._started = time.time()

    def follow(self, event: DrainEvent) -> None:
        if event.pod:
            self._pods[event.node][event.pod] = event
        elif event.state is not DrainState.EMPTY:
            self.say(str(event))

    def live_items(self) -> Iterable[Item]:
        if self._started is None:
            return ()
        now, limit = time.time(), "no deadline"
        if timeout := self._step.options.timeout:
            deadline = self._started + timeout
            limit = f"deadline {datetime.fromtimestamp(deadline):%H:%M:%S}, in {on_clock(deadline - now)}"
        clock = Item([(f"Elapsed {on_clock(now - self._started)} · {limit}", Tone.STRONG)], "clock")
        return [clock, *self._node_items()]

    def last_items(self) -> Iterable[Item]:
        if self._started is None:
            return ()
        took = Item([(f"Took {on_clock(time.time() - self._started)}", Tone.MUTED)], "clock")
        return [took, *self._node_items(), *super().last_items()]

    def _node_items(self) -> Iterator[Item]:
        for node, pods in self._pods.items():
            left = {name: event for name, event in pods.items() if not _is_done(event)}
            is_checked = any(event and event.state is DrainState.CHECKED for event in pods.values())
            state = (
                (f"{counted(len(left), 'pod')} left", Tone.CAUTION)
                if left
                else ("empty" if self._step.cordons else "done", Tone.GOOD)
            )
            if not left and is_checked:
                state = "the server accepts each eviction", Tone.GOOD
            waiting = [
                Item([(f"{name}  ", Tone.PLAIN), self._wait(event)], name) for name, event in left.items()
            ]
            line = [(f"{node}  ", Tone.STRONG), state]
            yield Item(line, node, children=waiting.copy if left else None, is_open=any(left.values()))

    def _wait(self, event: DrainEvent | None) -> Span:
        if event is None:
            return "waits for its turn" if self.is_working else "was not evicted", Tone.MUTED
        if event.state is DrainState.TERMINATING and not event.message:
            return "terminating: it waits for its containers to stop", Tone.PLAIN
        tone = Tone.CAUTION if event.state in (DrainState.TERMINATING, DrainState.BLOCKED) else Tone.BAD
        return ": ".join(filter(None, [event.state.words, event.message])), tone


def _is_done(event: DrainEvent | None) -> bool:
    return event is not None and event.state in _DONE


def on_clock(seconds: float) -> str:
    minutes, rest = divmod(max(int(seconds), 0), 60)
    return f"{minutes}:{rest:02}"
