"""The look, as text with colour codes that `cat` shows. UPDATE_SNAPSHOTS=1 writes them anew."""

import os
from datetime import UTC, datetime
from pathlib import Path

import pytest

from nodeplan_tui.app.state.preferences import remember_theme
from nodeplan_tui.render import node_columns
from tests.support.driving import LARGE, SMALL

NOW = datetime(2026, 12, 31, tzinfo=UTC)


@pytest.mark.parametrize("theme", ["tokyo-night", "textual-light"])
@pytest.mark.parametrize("size", [SMALL, LARGE], ids=["80x24", "160x45"])
async def test_the_look(production, monkeypatch, size, theme):
    monkeypatch.setattr(node_columns, "seconds_since", lambda moment: (NOW - moment).total_seconds())
    remember_theme(theme)
    file = Path(__file__).with_name("snapshots") / f"{theme}-{size[0]}x{size[1]}.ansi"
    async with production(size) as ui:

        def picture():
            lines = ("".join(it.style.render(it.text) for it in strip.simplify()) for strip in ui.strips)
            return "\n".join(lines) + "\n"

        await ui.see("1 overloaded", "Stage 1" if size is LARGE else "Pending", "q Quit")
        if os.environ.get("UPDATE_SNAPSHOTS"):
            await ui.pause()
            file.write_text(picture(), encoding="utf-8")
        await ui.until(lambda: picture() == file.read_text(encoding="utf-8"), f"the look of {file.name}")
