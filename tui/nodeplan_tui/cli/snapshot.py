"""`nodeplan snapshot`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from nodeplan.text import counted
from nodeplan_tui.cli.options import FILE, access_options, output_option
from nodeplan_tui.cli.output import DONE, activity, show, show_json, warn, write

if TYPE_CHECKING:
    from nodeplan.cluster.connect import Access
    from nodeplan.operations.snapshot import Snapshot


@click.command()
@click.argument("file", type=FILE)
@access_options
@output_option
def snapshot(file: Path, access: "Access", output: str) -> int:
    """Save what the analyses read, for --mock or for a colleague.

    It keeps only the fields that nodeplan uses: no environment, arguments or unused annotations. A FILE that
    ends in .gz is packed, and - is standard output. It writes nothing to the cluster.

    \b
    Example:
      nodeplan snapshot prod.json.gz
      nodeplan whatif --each zone --mock prod.json.gz
    """
    import asyncio

    from nodeplan.kube.resources import CONFIG_MAPS, NODE_POOLS, NODES, PODS
    from nodeplan.operations.snapshot import require_replaceable, save_snapshot, take_snapshot

    async def read() -> "Snapshot":
        async with access.open() as backend:
            return await take_snapshot(backend)

    if not (is_piped := file == Path("-")):
        require_replaceable(file)
    with activity("Reading the cluster"):
        taken = asyncio.run(read())
    unread = taken.header.unread
    # Most clusters have no autoscaler, and an answer that needs one says that it was not read.
    causes = (cause for name, cause in unread.items() if name not in (NODE_POOLS.name, CONFIG_MAPS.name))
    for cause in () if access.mock else dict.fromkeys(causes):
        warn(f"Not in the snapshot: {cause}")
    if is_piped:
        write(taken.encode().decode())
        return DONE
    save_snapshot(taken, file)
    if output == "json":
        saved = {resource.name: len(objects) for resource, objects in taken.objects.items()}
        show_json({"version": 1, "file": str(file), "objects": saved, "unread": unread})
    else:
        nodes, pods = (len(taken.objects.get(resource, ())) for resource in (NODES, PODS))
        show([f"Saved {counted(nodes, 'node')} and {counted(pods, 'pod')} to {file}."])
    return DONE
