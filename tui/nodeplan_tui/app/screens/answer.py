"""A screen that answers a question about the cluster, and can save the answer."""

import asyncio
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from textual.widget import Widget

from nodeplan.cluster.state import ClusterState
from nodeplan_tui.app.panes.report import Report
from nodeplan_tui.app.screens.asking import Prompt, typed_path
from nodeplan_tui.app.screens.dialog import Answer, Viewer
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.app.widgets.bindings import key
from nodeplan_tui.render.document import Document, Tone, notes
from nodeplan_tui.render.page import page_text
from nodeplan_tui.render.short_names import ShortNames

_FORMS = {".html": "html", ".md": "markdown"}
_SECONDS_BETWEEN_STAGES = 0.2
_Result = TypeVar("_Result")
OnStage = Callable[[str], None]


class _Abandoned(Exception):
    """Ends the thread of work that nobody waits for."""


class AnswerViewer(Viewer[Answer]):
    BINDINGS = [key("ctrl+s", "save", "Save as HTML or Markdown", "Save")]
    SHORTENS_NAMES = True

    def __init__(self, title: str, session: Session) -> None:
        report = Report(ShortNames(session.fleet.nodes if self.SHORTENS_NAMES else ()))
        super().__init__(title, outline=report.outline)
        self.session, self.report, self._page_title, self._stage = session, report, title, ""

    @property
    def body(self) -> Widget:
        return self.report

    @property
    def has_answer(self) -> bool:
        return True

    def items(self) -> Document:
        raise NotImplementedError

    def progress_items(self) -> Document:
        stage = self._stage or "Working" if self.session.readings.is_listed else "Reading the pods"
        return notes(f"{stage}…", Tone.MUTED)

    async def cluster_state(self) -> ClusterState:
        live = await self.session.readings.listed()
        return live.snapshot(self.session.fleet.nodes)

    async def in_thread(self, work: Callable[[OnStage], _Result]) -> _Result:
        """Shows the stages that the work names. If this is cancelled, the work ends at its next."""
        is_abandoned = threading.Event()

        def on_stage(stage: str) -> None:
            if is_abandoned.is_set():
                raise _Abandoned
            self._stage = stage

        ticker = self.set_interval(
            _SECONDS_BETWEEN_STAGES, lambda: None if self.has_answer else self.repaint()
        )
        try:
            return await asyncio.to_thread(work, on_stage)
        finally:
            is_abandoned.set()
            ticker.stop()
            self._stage = ""

    def repaint(self) -> None:
        self.report.show(self.items())

    def action_save(self) -> None:
        if not self.has_answer:
            self.tell("There is no answer to save yet.")
            return
        shown, name = list(self.items()), self._page_title.partition(":")[0].lower().replace(" ", "-")

        def save(path: Path | None) -> None:
            if path is None:
                return
            text = page_text(
                _FORMS[path.suffix], self._page_title, self.session.require_backend().target, shown
            )
            try:
                with path.open("x", encoding="utf-8") as file:
                    file.write(text)
            except OSError as error:
                self.tell(f"Not saved: {path}: {error.strerror}.", Tone.ALARM)
            else:
                self.tell(f"Saved: {path.absolute()}", Tone.GOOD)

        prompt = Prompt("Save as", "a new file that ends in .html or .md", _page_path, text=f"{name}.html")
        self.app.push_screen(prompt, save)


def _page_path(text: str) -> Path:
    path = typed_path(text)
    if path.suffix not in _FORMS:
        raise ValueError("the name must end in .html or .md")
    return path
