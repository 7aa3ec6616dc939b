"""`nodeplan undo`."""

from typing import TYPE_CHECKING

import click

from nodeplan_tui.cli.options import access_options, output_option, yes_option
from nodeplan_tui.cli.output import DONE, ERROR, activity
from nodeplan_tui.cli.plan_options import apply_options

if TYPE_CHECKING:
    from nodeplan.cluster.connect import Access
    from nodeplan.plan.execute.executor import ApplyOptions


@click.command()
@click.argument("entry_id", metavar="[ID]", required=False)
@yes_option
@apply_options
@access_options
@output_option
def undo(entry_id: str | None, yes: bool, applying: "ApplyOptions", access: "Access", output: str) -> int:
    """Take back the node changes of an apply, the latest by default.

    With its ID, also a cordon or a drain's cordon. It leaves the YAML alone, and cannot bring pods back.

    \b
    Example:
      nodeplan undo 20260102-0304
    """
    import asyncio

    from nodeplan.plan.build.builder import build_undo
    from nodeplan.plan.build.inputs import read_node_listing
    from nodeplan.plan.build.undo import choose_undo
    from nodeplan.plan.journal import Journal
    from nodeplan_tui.cli.running import carry_out

    chosen = choose_undo(Journal(), entry_id, live=not access.mock)

    async def run() -> bool:
        async with access.open() as backend:
            backend.require_writable()
            with activity("Reading the nodes and checking the impact"):
                plan = await build_undo(chosen, await read_node_listing(backend))
            return (await carry_out(plan, backend, applying, yes=yes, output=output)).ok

    return DONE if asyncio.run(run()) else ERROR
