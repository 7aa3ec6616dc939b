"""Driving the app by its keys, and reading what is on the screen."""

import shutil
from contextlib import asynccontextmanager

from textual.events import Key
from textual.keys import _character_to_key
from textual.widgets import Input

from nodeplan.cluster.connect import Access
from nodeplan.kube.resources import NODES
from nodeplan_tui.app.screens.main import MainScreen
from nodeplan_tui.app.shell import NodeplanApp
from nodeplan_tui.app.state.launch import Launch
from nodeplan_tui.app.state.session import Session
from tests.support.commands import SAMPLES
from tests.support.waiting import eventually

LARGE, SMALL = (160, 45), (80, 24)
_MOST_ROUNDS = 20
"""A cluster that keeps changing keeps the queues busy."""


class Ui:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app
        self._seen = []

    def send(self, *keys):
        """In one burst, as a paste or a slow line brings them."""
        for key in keys:
            name = _character_to_key(key) if len(key) == 1 else key
            self.app.post_message(Key(name, key if len(key) == 1 else " " if key == "space" else None))

    async def press(self, *keys):
        """The pilot's own `press` waits twice a key for an idle CPU, which a busy machine never has."""
        await self.ready()
        for key in keys:
            self.send(key)
            if not (len(key) == 1 and isinstance(self.app.focused, Input)):
                await self.pause()
        await self.pause()

    async def ready(self):
        """Until the last action has ended or opened its dialog. Before that, no other would start."""
        await self.until(lambda: not (self._is_at_main and self.main.is_busy), "the last action")

    async def pause(self):
        """Until every message, and each that it led to, has been handled and painted."""
        for _ in range(_MOST_ROUNDS):
            await self.pilot.pause(0)
            widgets = [self.app, *self.app.screen.walk_children(with_self=True)]
            if not any(widget.message_queue_size for widget in widgets):
                return

    @property
    def main(self):
        return self.app.screen_stack[1]

    @property
    def _is_at_main(self):
        return isinstance(self.app.screen, MainScreen)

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
        self._seen += texts

    async def no_longer_see(self, text, within=None):
        assert any(text in seen for seen in self._seen), (
            f"{text!r} was never seen, so its absence proves nothing"
        )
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
        await self.dialog(*texts)
        await self.until(
            lambda: "esc: close" in self.text("#frame") or "esc Close" in self.text("KeyBar"), "its end"
        )
        await self.press("escape")
        await self.at_main()

    async def at_main(self):
        await self.until(lambda: self.app.screen is self.main and not self.main.is_busy, "the main screen")
        await self.pause()

    async def settled(self):
        """The plan, its impact and the manifests are all worked out, and painted."""
        await self.until(lambda: self.main.session.is_settled, "the plan")
        await self.pause()


@asynccontextmanager
async def open_app(path, size=LARGE, cluster=None, scope=None, **access):
    if "mock" in access:
        access["mock"] = (access["mock"],)
    launch = Launch(path, Access(**access), cluster, **({"scope": scope} if scope else {}))
    async with NodeplanApp(Session(launch)).run_test(size=size, notifications=True) as pilot:
        yield Ui(pilot)


@asynccontextmanager
async def open_sample(name, scratch, size=LARGE, **options):
    folder = shutil.copytree(SAMPLES / name, scratch / name, dirs_exist_ok=True)
    async with open_app(folder, size, mock=folder / "state.yaml", **options) as ui:
        await ui.settled()
        yield ui
