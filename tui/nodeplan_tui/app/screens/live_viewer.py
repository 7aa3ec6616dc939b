"""Views that follow the cluster."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

from textual.screen import Screen

from nodeplan.tasks import wait_at_most
from nodeplan_tui.app.screens.answer import AnswerViewer
from nodeplan_tui.app.screens.dialog import Answer
from nodeplan_tui.app.state.session import Session

_LEAST_REST, _LONGEST_REST, _REST_PER_SECOND_OF_WORK = 0.5, 30, 10


async def keep_current(
    screen: Screen[Any], session: Session, draw: Callable[[], Awaitable[None]], every: float | None = None
) -> None:
    """Draws again after each change and `every` so many seconds, with rests that grow with the work."""
    is_outdated = asyncio.Event()

    def outdate(touched: set[str]) -> None:
        is_outdated.set()

    session.listeners.append(outdate)
    try:
        while True:
            started = time.process_time()
            await draw()
            rest = _REST_PER_SECOND_OF_WORK * (time.process_time() - started)
            await asyncio.sleep(min(max(rest, _LEAST_REST), _LONGEST_REST))
            await wait_at_most(is_outdated, every)
            while not screen.is_active:  # noqa: ASYNC110
                await asyncio.sleep(_LEAST_REST)
            is_outdated.clear()
    finally:
        session.listeners.remove(outdate)


class LiveViewer(AnswerViewer[Answer]):
    async def prepare(self) -> None:
        """The slow work that `items` shows."""

    def on_mount(self) -> None:
        self.start_over()

    def start_over(self) -> None:
        self.repaint()
        self.run_worker(keep_current(self, self.session, self._draw), group="following", exclusive=True)

    async def _draw(self) -> None:
        await self.prepare()
        self.repaint()
