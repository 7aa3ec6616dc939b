"""Starting the app, with the first nodes on their way while Textual loads."""

import asyncio
import gc
import os
import sys
from importlib import import_module

from nodeplan.cluster.backend.live.startup import load_client
from nodeplan_tui.app.state.launch import Launch
from nodeplan_tui.app.state.session import Session


def run_app(launch: Launch) -> str | None:
    """Gives the notice of an end before its time, if it was one."""
    # Most keys take two frames, and the second waits for Textual's clock.
    os.environ.setdefault("TEXTUAL_FPS", "120")
    # A key waits this long for its turn, many times over, while a thread simulates or compares.
    sys.setswitchinterval(0.001)
    return asyncio.run(_run(launch))


async def _run(launch: Launch) -> str | None:
    session = Session(launch)
    reading = session.start()
    try:
        if not launch.access.mock:
            await asyncio.to_thread(load_client)
        await asyncio.to_thread(import_module, "nodeplan_tui.app.shell")
        from nodeplan_tui.app.shell import NodeplanApp

        # Modules stay for good, so no collection need walk them. Many short ones then keep keys quick.
        gc.freeze()
        gc.set_threshold(5000, 1, 100)
        return await NodeplanApp(session).run_app()
    finally:
        reading.cancel()
        await asyncio.gather(reading, return_exceptions=True)
