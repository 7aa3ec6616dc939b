"""`nodeplan import`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from nodeplan_tui.cli.options import FILE, access_options, output_option
from nodeplan_tui.cli.output import DONE, activity, show, show_json, warn

if TYPE_CHECKING:
    from nodeplan.cluster.connect import Access
    from nodeplan.importing.writer import ImportSummary


@click.command("import")
@click.argument("folder", type=FILE)
@click.option("--cluster", metavar="NAME", help="The cluster's name, instead of one taken from the context.")
@click.option(
    "--label-prefix", metavar="DOMAIN", help="Instead of the one that most labels have. '' for none."
)
@access_options
@output_option
def import_(
    folder: Path, cluster: str | None, label_prefix: str | None, access: "Access", output: str
) -> int:
    """Write FOLDER/cluster.yaml from the cluster's nodes.

    It changes nothing in the cluster, and overwrites no file.
    """
    import asyncio

    from nodeplan.cluster.nodes import read_nodes
    from nodeplan.importing.writer import import_inventory, vacant_file
    from nodeplan.text import listed

    async def run() -> "ImportSummary":
        async with access.open() as backend:
            with activity("Reading the nodes"):
                nodes = await read_nodes(backend)
            return import_inventory(nodes, folder, backend.target, cluster=cluster, label_prefix=label_prefix)

    vacant_file(folder)  # Before connecting, which can mean a login.
    summary = asyncio.run(run())
    if summary.doubtful:
        warn(f"left out annotations that may be secret or a program's state: {listed(summary.doubtful)}.")
    if output == "json":
        show_json(summary.as_json())
    else:
        show([str(summary)])
    return DONE
