"""`nodeplan import`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from nodeplan_tui.cli.options import FILE, access_options, output_option
from nodeplan_tui.cli.output import DONE, activity, show, show_json, warn

if TYPE_CHECKING:
    from nodeplan.cluster.connect import Access
    from nodeplan.inventory.importer.writer import ImportSummary


@click.command("import")
@click.argument("folder", type=FILE)
@click.option("--cluster", metavar="NAME", help="The cluster's name, instead of one taken from the context.")
@click.option("--label-prefix", metavar="DOMAIN", help="Your own domain, for short label keys. '' for none.")
@access_options
@output_option
def import_(
    folder: Path, cluster: str | None, label_prefix: str | None, access: "Access", output: str
) -> int:
    """Write FOLDER/cluster.yaml from the cluster's nodes.

    It takes the keys that people set, and names each of the others with the reason. It changes nothing in
    the cluster, and overwrites no file.

    \b
    Example:
      nodeplan import clusters/prod --context prod
    """
    import asyncio

    from nodeplan.inventory.importer.writer import vacant_file
    from nodeplan.operations.import_cluster import import_cluster

    async def run() -> "ImportSummary":
        async with access.open() as backend:
            with activity("Reading the nodes"):
                return await import_cluster(backend, folder, cluster=cluster, label_prefix=label_prefix)

    vacant_file(folder)  # Before connecting, which can mean a login.
    summary = asyncio.run(run())
    for warning in summary.warnings:
        warn(warning)
    if output == "json":
        show_json(summary.as_json())
    else:
        show(summary.lines())
    return DONE
