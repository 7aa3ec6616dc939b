"""Noticing that an inventory's files were saved."""

import asyncio
from collections.abc import Iterable
from contextlib import aclosing
from pathlib import Path

from nodeplan.errors import NodeplanError
from nodeplan.inventory.file_set import is_unchanged
from nodeplan.inventory.model import Inventory

_SUFFIXES = (".yaml", ".yml", ".json")


async def wait_for_a_save(path: Path, inventory: Inventory | None, faulty: Iterable[Path]) -> None:
    """Watches folders, not files: most editors save by replacing the file."""
    import watchfiles

    digests = inventory.digests if inventory else {}
    faulty = set(faulty)
    files = {*digests, *faulty, path}
    folders = await asyncio.to_thread(_folders, files, inventory)
    names = {file.name for file in files}
    saves = watchfiles.awatch(
        *folders,
        watch_filter=lambda _, name: name.endswith(_SUFFIXES) or Path(name).name in names,
        recursive=False,
        rust_timeout=300,
        yield_on_timeout=True,
    )
    # A save between the reading and the start of the watch raises no event.
    is_first = not faulty
    try:
        async with aclosing(saves):
            async for changes in saves:
                if changes or (is_first and not await asyncio.to_thread(is_unchanged, digests)):
                    return
                is_first = False
    except (OSError, RuntimeError) as error:
        raise NodeplanError(f"Saved files are not noticed ({error}). Press ctrl+r after a save.") from error


def _folders(files: Iterable[Path], inventory: Inventory | None) -> set[Path]:
    trees = [*inventory.folders, *inventory.manifests] if inventory else []
    places = {*files, *trees, *(inner for tree in trees for inner in tree.glob("**/"))}
    places |= {place.resolve() for place in places}
    folders = {place if place.is_dir() else place.parent for place in places}
    return {folder for folder in folders if folder.is_dir()}
