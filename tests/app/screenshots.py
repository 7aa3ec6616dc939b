"""`make screenshots`: the pictures in docs/images, made by driving the app on the default demo."""

import asyncio
import os
import re
import tempfile
from pathlib import Path

from tests.support.driving import LARGE, SMALL, open_sample

IMAGES = Path(__file__).parents[2] / "docs" / "images"


def save(ui, name):
    # The picture must show without fetching a font.
    picture = re.sub(
        r"\s*@font-face \{.*?\}", "", ui.app.export_screenshot(title="nodeplan demo"), flags=re.S
    )
    picture = picture.replace("<svg ", '<svg xml:space="preserve" ', 1)
    (IMAGES / f"{name}.svg").write_text(picture.replace("Fira Code,", "Menlo, DejaVu Sans Mono, Consolas,"))


async def main(scratch):
    async with open_sample("gpu-fleet", scratch, LARGE) as ui:
        await ui.press("s")
        await ui.dialog("Sort by")
        await ui.press(*"cpu", "enter")
        await ui.at_main()
        await ui.press("g")
        while ui.cursor() != "db-a01":
            await ui.press("j")
        save(ui, "panes")
    async with open_sample("crowded", scratch, (130, 30)) as ui:
        await ui.press("j", "j", "j", "enter")
        await ui.dialog("Pods (")
        await ui.until(lambda: "Reading…" not in ui.text())
        save(ui, "node")
    async with open_sample("crowded", scratch, (160, 30)) as ui:
        await ui.press("F")
        await ui.dialog("Weaknesses:")
        save(ui, "check")
    async with open_sample("gpu-fleet", scratch, SMALL) as ui:
        await ui.press("a")
        await ui.dialog("type: ml-prod")
        save(ui, "confirm")


if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(XDG_CONFIG_HOME=folder, XDG_STATE_HOME=folder)
        asyncio.run(main(Path(folder)))
