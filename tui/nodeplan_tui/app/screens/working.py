"""Dialogs that stay up while something runs, and let a person stop it."""

from collections.abc import Awaitable, Callable, Hashable, Iterable
from typing import NamedTuple

from textual.widget import Widget
from textual.widgets import ProgressBar, Static
from textual.worker import Worker

from nodeplan.errors import NodeplanError
from nodeplan_tui.app.screens.dialog import Answer, Dialog
from nodeplan_tui.app.widgets.lines import Line, Span, Tone, content, plain
from nodeplan_tui.app.widgets.outline import Item, Outline

_LATEST_SHOWN = 10


class Waiting(Dialog[Answer | NodeplanError]):
    """Its answer is the work's result or error. Closing it cancels the work, so it is for reads only."""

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

    def __init__(
        self, title: str, total: int, work: Callable[["Progress"], Awaitable[Span]], if_stopped: str
    ) -> None:
        super().__init__(title)
        self._work, self.if_stopped = work, if_stopped
        self._bar = ProgressBar(max(total, 1), show_eta=False)
        self._headline = Static("Working…")
        self._results = Outline()
        self._reports: dict[Hashable, _Report] = {}
        self._worker: Worker[None] | None = None

    def contents(self) -> Iterable[Widget]:
        yield from (self._bar, self._headline, self._results)

    def on_mount(self) -> None:
        self._ticker = self.set_interval(0.1, self._show_latest)
        self._worker = self.run_worker(self._run)

    def report(self, key: Hashable, line: Line, *, is_done: bool = True, is_bad: bool = False) -> None:
        """A later report with the same key takes the place of the earlier."""
        self._reports[key] = _Report(line, is_done, is_bad)

    def say(self, sentence: str) -> None:
        self._headline.update(plain(sentence))

    def action_close(self) -> None:
        if self._worker and not self._worker.is_finished:
            self._worker.cancel()
        else:
            super().action_close()

    async def _run(self) -> None:
        last_word = None
        try:
            last_word = await self._work(self)
        except NodeplanError as error:
            last_word = (str(error), Tone.ALARM)
        finally:
            if self.is_attached:
                self._finish(last_word or (self.if_stopped, Tone.CAUTION))

    def _finish(self, last_word: Span) -> None:
        self._ticker.stop()
        self._show_latest()
        self._headline.update(content([last_word]))
        self.frame.border_subtitle = Dialog.HINT
        bad_first = sorted(self._reports.items(), key=lambda entry: not entry[1].is_bad)
        self._results.show(Item(report.line, key) for key, report in bad_first)
        self._results.move_to(0)

    def _show_latest(self) -> None:
        self._bar.update(progress=sum(report.is_done for report in self._reports.values()))
        self._results.show(Item(it.line, key) for key, it in list(self._reports.items())[-_LATEST_SHOWN:])
