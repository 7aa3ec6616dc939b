"""Each good inventory that the files hold, as they are saved."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path

from nodeplan.backend.protocol import Backend
from nodeplan.diagnostics import Diagnostic
from nodeplan.errors import InputError, NodeplanError
from nodeplan.following.events import Report
from nodeplan.inventory.file_watch import wait_for_a_save
from nodeplan.inventory.load import load_inventory
from nodeplan.inventory.model import Inventory
from nodeplan.inventory.sources import changed_sources
from nodeplan.plan.inputs import settle

_SECONDS_UNCHANGED = 0.3
"""Half a file can be a valid inventory, and one that removes keys."""
_SECONDS_BETWEEN_TRIES = 5


async def saved_inventories(
    inventory: Inventory, backend: Backend, cluster_id: str, report: Report
) -> AsyncIterator[Inventory]:
    faulty: list[Path] = []
    said = ""
    while True:
        try:
            # After a fault, a save can fall between the reading and the start of the watch.
            async with asyncio.timeout(_SECONDS_BETWEEN_TRIES if said else None):
                await wait_for_a_save(inventory.file, inventory, faulty)
        except TimeoutError:
            pass
        try:
            saved = await settle(await _read_whole(inventory), backend, cluster_id)
        except NodeplanError as error:
            problems = error.problems if isinstance(error, InputError) else ()
            faulty = [inventory.file, *(problem.location.file for problem in problems)]
            if said != str(error):
                report(Diagnostic.error("broken_save", f"{error}\nThe last good inventory stays in use."))
            said = str(error)
            continue
        if said or saved.sources != inventory.sources:
            report(Diagnostic.note("new_inventory", f"Read the saved inventory of {saved.cluster}."))
            yield saved
        inventory, faulty, said = saved, [], ""


async def _read_whole(last: Inventory) -> Inventory:
    while True:
        saved = await asyncio.to_thread(load_inventory, last.file)
        await asyncio.sleep(_SECONDS_UNCHANGED)
        if not await asyncio.to_thread(changed_sources, saved.sources):
            break
    # Nobody is there to see a warning such as "Was it cut short?" before the removals that it warns of.
    seen = {(it.location.file, it.message) for it in (*last.warnings, *saved.addons.warnings)}
    if doubts := [it for it in saved.warnings if (it.location.file, it.message) not in seen]:
        raise InputError(doubts)
    return saved
