"""`nodeplan uses`."""

from typing import TYPE_CHECKING

import click

from nodeplan_tui.cli.options import access_options, output_option
from nodeplan_tui.cli.output import DONE, activity, show, show_json, warn

if TYPE_CHECKING:
    from nodeplan.cluster.connect import Access
    from nodeplan.cluster.uses.search import Usage


@click.command()
@click.argument("key", metavar="KEY[=VALUE]")
@click.option("--deep", is_flag=True, help="Also search the text of every custom resource and ConfigMap.")
@access_options
@output_option
def uses(key: str, deep: bool, access: "Access", output: str) -> int:
    """List what selects on or tolerates a key of the nodes.

    Give the whole key, with its prefix. It changes nothing, and never reads a Secret.

    \b
    Examples:
      nodeplan uses example.com/tier=batch
      nodeplan uses node-role.kubernetes.io/master --deep
    """
    import asyncio

    from nodeplan.cluster.uses.query import Query
    from nodeplan.cluster.uses.search import find_uses
    from nodeplan_tui.render.uses_text import usage_document

    try:
        query = Query.parse(key)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="KEY[=VALUE]") from error

    async def run() -> "Usage":
        async with access.open() as backend:
            with activity("Searching the cluster"):
                return await find_uses(backend, query, deep=deep)

    usage = asyncio.run(run())
    for unread in usage.unread:
        warn(f"{unread.resource} could not be read: {unread.cause}")
    if usage.not_in_dump:
        warn(f"the dump holds no {', '.join(usage.not_in_dump)}.")
    if output == "json":
        show_json(usage.as_json())
    else:
        show(usage_document(usage))
    return DONE
