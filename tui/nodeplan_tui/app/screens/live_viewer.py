"""A view that follows the cluster."""

import asyncio
import time

from nodeplan_tui.app.screens.answer import AnswerViewer
from nodeplan_tui.app.screens.dialog import Answer
from nodeplan_tui.app.state.session import Session

_LEAST_REST, _LONGEST_REST, _REST_PER_SECOND_OF_WORK = 0.5, 30, 10


class LiveViewer(AnswerViewer[Answer]):
    """Drawn again after a change, with rests that grow with the work so that keys stay quick."""

    def __init__(self, title: str, session: Session, hint: str = "") -> None:
        super().__init__(title, session, hint)
        self._is_outdated = asyncio.Event()

    async def prepare(self) -> None:
        """The slow work that `items` shows."""

    def on_mount(self) -> None:
        self.session.listeners.append(self._outdate)
        self.repaint()
        self.run_worker(self._follow())

    def on_unmount(self) -> None:
        self.session.listeners.remove(self._outdate)

    def _outdate(self, touched: set[str]) -> None:
        self._is_outdated.set()

    async def _follow(self) -> None:
        while True:
            started = time.process_time()
            await self.prepare()
            self.repaint()
            rest = _REST_PER_SECOND_OF_WORK * (time.process_time() - started)
            await asyncio.sleep(min(max(rest, _LEAST_REST), _LONGEST_REST))
            await self._is_outdated.wait()
            self._is_outdated.clear()
