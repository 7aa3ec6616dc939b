"""`nodeplan plan`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from nodeplan_tui.cli.options import access_options, cluster_option, output_option, path_argument
from nodeplan_tui.cli.output import CHANGES, DONE, ERROR, activity, show_json
from nodeplan_tui.cli.plan_options import plan_options

if TYPE_CHECKING:
    from nodeplan.cluster.connect import Access
    from nodeplan.plan.builder import PlanOptions


@click.command()
@path_argument
@cluster_option
@plan_options
@access_options
@output_option
def plan(path: Path, cluster: str | None, planning: "PlanOptions", access: "Access", output: str) -> int:
    """Print what would change, and which pods it would hurt.

    Exits with 0 when the cluster is in sync, 1 when there are changes, and 2 on any error.
    """
    import asyncio

    from nodeplan.plan.builder import plan_cluster
    from nodeplan.plan.inputs import open_snapshot
    from nodeplan.plan.journal import Journal
    from nodeplan_tui.cli.report import report_plan

    async def run() -> int:
        with activity("Reading the inventory and the nodes") as on_stage:
            async with open_snapshot(path, cluster, access) as snapshot:
                planned = await plan_cluster(snapshot, planning, Journal(), on_stage)
        if output == "json":
            show_json(planned.as_json())
        report_plan(planned, as_text=output == "text")
        return ERROR if planned.problems else CHANGES if planned.has_changes else DONE

    return asyncio.run(run())
