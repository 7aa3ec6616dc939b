"""`make screenshots`: the pictures in docs/images, made by driving the app on the default demo."""

import asyncio
import os
import re
import tempfile
from pathlib import Path

from tests.support.driving import LARGE, open_sample

IMAGES = Path(__file__).parents[2] / "docs" / "images"


def save(ui, name):
    # The picture must show without fetching a font.
    picture = re.sub(
        r"\s*@font-face \{.*?\}", "", ui.app.export_screenshot(title="nodeplan demo"), flags=re.S
    )
    picture = picture.replace("<svg ", '<svg xml:space="preserve" ', 1)
    (IMAGES / f"{name}.svg").write_text(picture.replace("Fira Code,", "Menlo, DejaVu Sans Mono, Consolas,"))


async def main(scratch):
    async with open_sample("production", scratch, LARGE) as ui:
        save(ui, "panes")
        await ui.press("o")
        await ui.dialog("24 nodes", "system")
        save(ui, "map")
    async with open_sample("production", scratch, (160, 30)) as ui:
        await ui.press("F")
        await ui.dialog("Weaknesses:", "Nodes ip-")
        save(ui, "check")
        await ui.press("escape", ":", *"each zone", "enter")
        await ui.dialog("Each zone failed")
        await ui.pause()
        save(ui, "what-if")
    async with open_sample("production", scratch, (130, 28)) as ui:
        await ui.press("ctrl+z", "enter")
        await ui.dialog("CPU-USED", "None. The API server")
        save(ui, "node")
        await ui.press("r")
        await ui.dialog("If drained", "Nodes ip-")
        save(ui, "confirm")


if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(XDG_CONFIG_HOME=folder, XDG_STATE_HOME=folder)
        asyncio.run(main(Path(folder)))
