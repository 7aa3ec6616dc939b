"""`nodeplan undo`."""

from typing import TYPE_CHECKING

import click

from nodeplan_tui.cli.options import access_options, output_option, yes_option
from nodeplan_tui.cli.output import activity, say
from nodeplan_tui.cli.plan_options import apply_options

if TYPE_CHECKING:
    from nodeplan.cluster.connect import Access
    from nodeplan.plan.executor import ApplyOptions


@click.command()
@click.argument("entry_id", metavar="[ID]", required=False)
@yes_option
@apply_options
@access_options
@output_option
def undo(entry_id: str | None, yes: bool, applying: "ApplyOptions", access: "Access", output: str) -> int:
    """Take back the node changes of an apply, the latest by default.

    It leaves the YAML alone, and cannot bring pods back.
    """
    import asyncio

    from nodeplan.cluster.nodes import read_nodes
    from nodeplan.plan.builder import plan_cluster_undo
    from nodeplan.plan.journal import Journal
    from nodeplan_tui.cli.report import carry_out

    journal = Journal()
    entry = journal.latest(live=not access.mock) if entry_id is None else journal.find(entry_id)
    say(f"Undoing {entry.id}: {entry.size} of {entry.cluster}{', itself an undo' if entry.undoes else ''}.")

    async def run() -> int:
        async with access.open() as backend:
            backend.require_writable()
            with activity("Reading the nodes and judging the impact"):
                plan = await plan_cluster_undo(entry, backend, await read_nodes(backend))
            return await carry_out(plan, backend, journal, applying, yes=yes, as_json=output == "json")

    return asyncio.run(run())
