"""Driving the app by its keys, and reading what is on the screen."""

import shutil
from contextlib import asynccontextmanager

from nodeplan.cluster.connect import Access
from nodeplan.kube.resources import NODES
from nodeplan_tui.app.shell import NodeplanApp
from nodeplan_tui.app.state.launch import Launch
from tests.support.commands import SAMPLES
from tests.support.waiting import eventually

LARGE, SMALL = (160, 45), (80, 24)


class Ui:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app
        self.press = pilot.press

    @property
    def main(self):
        return self.app.screen_stack[1]

    @property
    def mock(self):
        return self.main.session.backend

    def mock_node(self, name):
        return self.mock.read(NODES, name)

    @property
    def strips(self):
        return self.app.screen._compositor.render_strips()

    def lines(self, within=None):
        """Of the whole screen, or of the widget that a selector finds on it."""
        if within is None:
            return [strip.text for strip in self.strips]
        found = self.app.screen.query(within)
        region = found.first().region if found else None
        rows = self.strips[region.y : region.bottom] if region else []
        return [strip.crop(region.x, region.right).text for strip in rows]

    def text(self, within=None):
        """On one line and without borders, so that wrapping does not matter."""
        joined = " ".join(self.lines(within))
        return " ".join(joined.translate(dict.fromkeys(map(ord, "│▌▁▂▃▄▅▆▇"), " ")).split())

    def rows(self):
        """The names in the node list, from the top."""
        cells = (line[3:].split() for line in self.lines("NodeTable")[1:])
        return [words[0] for words in cells if words and words[0][0].isalnum()]

    def row(self, name):
        lines = self.lines("NodeTable")
        return next((" ".join(line[1:].split()) for line in lines if line[3:].startswith(f"{name} ")), "")

    def cursor(self):
        return next((line[3:].split()[0] for line in self.lines("NodeTable") if line.startswith("▌")), None)

    async def until(self, condition, what="the condition"):
        try:
            await eventually(condition, what, timeout=30)
        except AssertionError as error:
            raise AssertionError("\n".join([str(error), *self.lines()])) from None

    async def see(self, *texts, within=None):
        await self.until(lambda: all(text in self.text(within) for text in texts), texts)

    async def no_longer_see(self, text, within=None):
        await self.until(lambda: text not in self.text(within), f"{text!r} to go")

    async def type(self, text):
        await self.press(*text)

    async def filter(self, text):
        await self.press("/", *text, "enter")

    async def dialog(self, *texts):
        await self.until(
            lambda: self.app.focused is not None and self.app.screen is not self.main, "a dialog"
        )
        await self.see(*texts, within="#frame")

    async def approve(self):
        await self.dialog("esc: No")
        await self.press("tab", "enter")

    async def close(self, *texts):
        await self.dialog(*texts, "esc: close")
        await self.press("escape")
        await self.at_main()

    async def at_main(self):
        def is_idle():
            return not any(worker.group == "flow" and not worker.is_finished for worker in self.app.workers)

        await self.until(lambda: self.app.screen is self.main and is_idle(), "the main screen")

    async def settled(self):
        """The plan, its impact and the manifests are all worked out, and painted."""
        session = self.main.session
        analysis = session.analysis

        def is_settled():
            compared = not (session.inventory and session.inventory.manifests) or analysis.sections
            is_judged = analysis.impact and not analysis.is_behind
            return session.fleet.is_current and is_judged and compared and not session._changed.is_set()

        await self.until(is_settled, "the plan")
        await self.pilot.pause()
        await self.no_longer_see("so far")
        await self.no_longer_see("judging")
        await self.no_longer_see("Reading…")


@asynccontextmanager
async def open_app(path, size=LARGE, cluster=None, scope=None, **access):
    launch = Launch(path, Access(**access), cluster, **({"scope": scope} if scope else {}))
    async with NodeplanApp(launch).run_test(size=size, notifications=True) as pilot:
        yield Ui(pilot)


@asynccontextmanager
async def open_sample(name, scratch, size=LARGE, **options):
    folder = shutil.copytree(SAMPLES / name, scratch / name, dirs_exist_ok=True)
    async with open_app(folder, size, mock=folder / "state.yaml", **options) as ui:
        await ui.settled()
        yield ui
