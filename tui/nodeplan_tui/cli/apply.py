"""`nodeplan apply`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from nodeplan_tui.cli.options import access_options, cluster_option, output_option, path_argument, yes_option
from nodeplan_tui.cli.output import activity
from nodeplan_tui.cli.plan_options import Seconds, apply_options, plan_options

if TYPE_CHECKING:
    from nodeplan.cluster.connect import Access
    from nodeplan.plan.builder import PlanOptions
    from nodeplan.plan.executor import ApplyOptions


@click.command()
@path_argument
@cluster_option
@yes_option
@apply_options
@plan_options
@click.option(
    "--timeout", type=Seconds(), default=300, show_default=True, help="For each wait on a manifest."
)
@click.option("--no-wait", is_flag=True, help="Do not wait for workloads to be ready.")
@access_options
@output_option
def apply(
    path: Path,
    cluster: str | None,
    yes: bool,
    applying: "ApplyOptions",
    planning: "PlanOptions",
    timeout: float,
    no_wait: bool,
    access: "Access",
    output: str,
) -> int:
    """Make the cluster match the inventory.

    Nodes come first, then manifests, subnet tags and releases.
    """
    import asyncio
    from contextlib import AsyncExitStack
    from dataclasses import replace

    from nodeplan.plan.builder import plan_cluster
    from nodeplan.plan.inputs import open_snapshot
    from nodeplan.plan.journal import Journal
    from nodeplan_tui.cli.report import carry_out

    planning = replace(planning, manifests=replace(planning.manifests, wait=not no_wait, timeout=timeout))
    journal = Journal()

    async def run() -> int:
        async with AsyncExitStack() as stack:
            with activity("Reading the inventory and the nodes") as on_stage:
                snapshot = await stack.enter_async_context(open_snapshot(path, cluster, access))
                snapshot.backend.require_writable()
                plan = await plan_cluster(snapshot, planning, journal, on_stage)
            return await carry_out(
                plan, snapshot.backend, journal, applying, yes=yes, as_json=output == "json"
            )

    return asyncio.run(run())
