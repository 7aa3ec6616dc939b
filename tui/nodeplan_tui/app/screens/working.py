"""Dialogs that stay up while something runs, and let a person stop it."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterable
from typing import NamedTuple

from textual.widget import Widget
from textual.widgets import ProgressBar, Static
from textual.worker import Worker

from nodeplan.errors import NodeplanError
from nodeplan_tui.app.screens.dialog import Answer, Dialog
from nodeplan_tui.app.widgets.lines import content, plain
from nodeplan_tui.app.widgets.outline import Outline
from nodeplan_tui.render.document import Item, Line, Span, Tone
from nodeplan_tui.render.short_names import ShortNames

_LATEST_SHOWN = 10


class Waiting(Dialog[Answer | NodeplanError]):
    """A dialog that waits for a read, and gives its result or error. Closing it cancels the read."""

    HINT = "esc: cancel"

    def __init__(self, title: str, message: str, work: Callable[[], Awaitable[Answer]]) -> None:
        super().__init__(title)
        self._message, self._work = message, work

    def contents(self) -> Iterable[Widget]:
        yield Static(plain(self._message))

    def on_mount(self) -> None:
        self.run_worker(self._run())

    async def _run(self) -> None:
        try:
            self.answer(await self._work())
        except NodeplanError as error:
            self.answer(error)


class _Report(NamedTuple):
    line: Line
    is_done: bool
    is_bad: bool


class Progress(Dialog[None]):
    """`work` reports to this dialog as it goes, and gives the last word."""

    HINT = "esc: stop"
    TICK_SECONDS = 0.1
    short_names = ShortNames()

    def __init__(
        self, title: str, total: int, work: Callable[["Progress"], Awaitable[Span]], if_stopped: str
    ) -> None:
        super().__init__(title)
        self._work, self.if_stopped = work, if_stopped
        self._bar = ProgressBar(max(total, 1), show_eta=False)
        self._bar.display = total > 0
        self._headline = Static("Working…")
        self._results = Outline()
        self._reports: dict[Hashable, _Report] = {}
        self._worker: Worker[None] | None = None
        self.is_working = False
        self._is_stopping = False
        self._ended = asyncio.Event()
        self._last_word = ""

    def contents(self) -> Iterable[Widget]:
        yield from (self._bar, self._headline, self._results)

    def on_mount(self) -> None:
        self._ticker = self.set_interval(self.TICK_SECONDS, self._show_latest)
        self._worker = self.run_worker(self._run)

    def report(self, key: Hashable, line: Line, *, is_done: bool = True, is_bad: bool = False) -> None:
        """A later report with the same key takes the place of the earlier."""
        self._reports[key] = _Report(line, is_done, is_bad)

    @property
    def done(self) -> int:
        return sum(report.is_done for report in self._reports.values())

    def begin(self) -> None:
        """The checks are over, and the writes start."""
        self.say("Working…")

    def say(self, sentence: str) -> None:
        self._headline.update(plain(self.short_names.in_text(sentence)))

    def action_close(self) -> None:
        if self._ended.is_set():
            super().action_close()
        else:
            self._cancel()

    async def stop(self) -> str:
        """Gives the last word, once the work has cleaned up."""
        self._cancel()
        await self._ended.wait()
        return self._last_word

    def live_items(self) -> Iterable[Item]:
        """What shows while the work runs."""
        return (Item(report.line, key) for key, report in list(self._reports.items())[-_LATEST_SHOWN:])

    def last_items(self) -> Iterable[Item]:
        bad_first = sorted(self._reports.items(), key=lambda entry: not entry[1].is_bad)
        return (Item(report.line, key) for key, report in bad_first)

    def _cancel(self) -> None:
        # A second cancellation would cut the clean-up short, and with it the journal's outcomes.
        if self._worker and self.is_working and not self._is_stopping:
            self._is_stopping = True
            self._worker.cancel()

    async def _run(self) -> None:
        last_word, self.is_working = None, True
        try:
            last_word = await self._work(self)
        except NodeplanError as error:
            last_word = (str(error), Tone.ALARM)
        finally:
            last_word = last_word or (self.if_stopped, Tone.CAUTION)
            self._last_word, self.is_working = last_word[0], False
            self._ended.set()
            if self.is_attached:
                self._finish(last_word)

    def _finish(self, last_word: Span) -> None:
        self._ticker.stop()
        self._show_latest()
        self._headline.update(content([last_word]))
        self.frame.border_subtitle = Dialog.HINT
        self._results.show(self.short_names.in_document(self.last_items()))
        self._results.move_to(0)

    def _show_latest(self) -> None:
        self._bar.update(progress=self.done)
        self._results.show(self.short_names.in_document(self.live_items()))
