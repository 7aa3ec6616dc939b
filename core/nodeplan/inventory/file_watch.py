"""Noticing that an inventory's files were saved."""

import asyncio
import os
from collections.abc import Iterable
from contextlib import aclosing, suppress
from pathlib import Path
from typing import NamedTuple

from nodeplan.errors import InputError, NodeplanError
from nodeplan.inventory.model import Inventory
from nodeplan.inventory.sources import Sources, changed_sources

_SUFFIXES = (".yaml", ".yml", ".json")
_SECONDS_OF_ROUNDING = 1
"""Some file systems keep whole seconds."""


class FailedRead(NamedTuple):
    error: NodeplanError
    began: float
    """By `time.time`."""

    @property
    def files(self) -> list[Path]:
        problems = self.error.problems if isinstance(self.error, InputError) else ()
        return [problem.location.file for problem in problems]


async def wait_for_a_save(path: Path, inventory: Inventory | None, failed: FailedRead | None) -> None:
    """Watches folders, not files: most editors save by replacing the file."""
    import watchfiles

    sources = inventory.sources if inventory else Sources()
    files = {*map(Path, sources.digests), *(failed.files if failed else ()), path}
    folders = await asyncio.to_thread(_folders, files, inventory)
    names = {place.name for place in (*files, *folders)}
    saves = watchfiles.awatch(
        *folders,
        watch_filter=lambda _, name: _may_matter(Path(name), names),
        recursive=False,
        rust_timeout=300,
        yield_on_timeout=True,
    )

    def was_missed() -> bool:
        """A save between the reading and the start of the watch raises no event."""
        # A read that failed leaves no digests to compare.
        return _is_touched(files | folders, failed.began) if failed else bool(changed_sources(sources))

    is_first = True
    try:
        async with aclosing(saves):
            async for changes in saves:
                if changes or (is_first and await asyncio.to_thread(was_missed)):
                    return
                is_first = False
    except FileNotFoundError:
        # A folder went as the watch began, which is itself a change.
        return
    except (OSError, RuntimeError) as error:
        raise NodeplanError(f"Saved files are not noticed ({error}).") from error


def _is_touched(places: Iterable[Path], since: float) -> bool:
    for place in places:
        # A file that has gone has touched its folder.
        with suppress(OSError):
            if place.stat().st_ctime >= since - _SECONDS_OF_ROUNDING:
                return True
    return False


def _may_matter(path: Path, names: set[str]) -> bool:
    """A folder that is moved in or out raises one event, and none for its files."""
    if path.suffix.lower() in _SUFFIXES or path.name in names:
        return True
    return not path.name.startswith(".") and os.path.isdir(path)  # noqa: PTH112 - never raises


def _folders(files: Iterable[Path], inventory: Inventory | None) -> set[Path]:
    trees = inventory.manifests if inventory else ()
    places = {*files, *trees, *(inner for tree in trees for inner in tree.glob("**/"))}
    places.update(inventory.folders if inventory else ())
    places |= {Path(os.path.realpath(place)) for place in places}
    # For a folder that is gone, the nearest one above it tells when it is back.
    return {next(filter(os.path.isdir, (place, *place.parents)), place) for place in places}
