"""Each good inventory that the files hold, as they are saved."""

import asyncio
import os
import stat
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import suppress
from pathlib import Path

from nodeplan.cluster.backend.protocol import Backend
from nodeplan.diagnostics import Diagnostic
from nodeplan.errors import InputError, Location, NodeplanError
from nodeplan.inventory.file_watch import FailedRead, wait_for_a_save
from nodeplan.inventory.load import load_inventory
from nodeplan.inventory.model import Inventory
from nodeplan.inventory.sources import changed_sources
from nodeplan.operations.watch.events import Report
from nodeplan.plan.build.inputs import bind_inventory
from nodeplan.text import counted


def being_written(files: Iterable[str]) -> dict[str, str]:
    """Each such file with its writer's process id. Only Linux tells, and not of other users' processes."""
    wanted = {os.path.realpath(file) for file in files}
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        # Processes end and close files meanwhile, and those of other users are hidden.
        with suppress(OSError):
            for link in (process / "fd").iterdir():
                with suppress(OSError):
                    if (file := str(link.readlink())) in wanted and link.lstat().st_mode & stat.S_IWUSR:
                        found[file] = process.name
    return found


_SECONDS_UNCHANGED = 0.3
_SECONDS_BEFORE_REMOVING = 15
"""Half a file can be a valid inventory that removes keys, and not every writer can be seen."""
_SECONDS_BETWEEN_TRIES = 5


async def saved_inventories(
    inventory: Inventory,
    backend: Backend,
    cluster_id: str,
    report: Report,
    removals: Callable[[Inventory], Awaitable[int]],
) -> AsyncIterator[Inventory]:
    """`removals` counts the keys that an inventory would newly take off the nodes."""
    failed: FailedRead | None = None
    while True:
        try:
            # The fault may have been the server's, which no save ends.
            async with asyncio.timeout(_SECONDS_BETWEEN_TRIES if failed else None):
                await wait_for_a_save(inventory.file, inventory, failed)
        except TimeoutError:
            pass
        began = time.time()
        try:
            while True:
                saved = await read_whole(inventory.file, report)
                _refuse_new_warnings(saved, inventory)
                saved = await bind_inventory(saved, backend, cluster_id)
                if await _stays(saved, await removals(saved), report):
                    break
        except NodeplanError as error:
            if not failed or str(failed.error) != str(error):
                report(Diagnostic.error("broken_save", f"{error}\nThe last good inventory stays in use."))
            failed = FailedRead(error, began)
            continue
        if failed or saved.sources != inventory.sources:
            report(Diagnostic.note("new_inventory", f"Read the saved inventory of {saved.cluster}."))
            yield saved
        inventory, failed = saved, None


async def read_whole(path: Path, report: Report, cluster: str | None = None) -> Inventory:
    """The inventory, once no program is writing its files."""
    said: dict[str, str] = {}
    while True:
        saved = await asyncio.to_thread(load_inventory, path, cluster)
        await asyncio.sleep(_SECONDS_UNCHANGED)
        while writers := await asyncio.to_thread(being_written, saved.sources.digests):
            for file in writers.keys() - said.keys():
                waiting = (
                    f"Waiting until process {writers[file]} has finished writing {Location(Path(file))}."
                )
                report(Diagnostic.note("unfinished_save", waiting))
            said |= writers
            await asyncio.sleep(_SECONDS_UNCHANGED)
        if not await asyncio.to_thread(changed_sources, saved.sources):
            return saved


async def _stays(saved: Inventory, removals: int, report: Report) -> bool:
    """Whether the files stay as they are for long enough to believe that keys were dropped on purpose."""
    if not removals:
        return True
    waiting = (
        f"The saved inventory removes {counted(removals, 'key')}. It is used once the files have stayed "
        f"unchanged for {_SECONDS_BEFORE_REMOVING} s."
    )
    report(Diagnostic.note("unfinished_save", waiting))
    for _ in range(_SECONDS_BEFORE_REMOVING):
        await asyncio.sleep(1)
        if await asyncio.to_thread(changed_sources, saved.sources):
            return False
    return True


def _refuse_new_warnings(saved: Inventory, last: Inventory) -> None:
    # Nobody is there to see a warning such as "Was it cut short?" before the removals that it warns of.
    seen = {(warning.location.file, warning.message) for warning in (*last.warnings, *saved.addons.warnings)}
    if doubts := [
        warning for warning in saved.warnings if (warning.location.file, warning.message) not in seen
    ]:
        raise InputError(doubts)
