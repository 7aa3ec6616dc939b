"""`nodeplan drain`."""

from typing import TYPE_CHECKING

import click

from nodeplan_tui.cli.options import (
    access_options,
    dry_run_option,
    named_nodes,
    output_option,
    reason_option,
    require_room_option,
    yes_option,
)
from nodeplan_tui.cli.output import DONE, ERROR, activity
from nodeplan_tui.cli.plan_options import Seconds

if TYPE_CHECKING:
    from nodeplan.cluster.connect import Access
    from nodeplan.nodes.scope import Scope


@click.command()
@named_nodes
@click.option("--force", is_flag=True, help="Also evict pods that have no owner. They do not come back.")
@click.option(
    "--delete-emptydir-data", is_flag=True, help="Also evict pods with an emptyDir, losing its data."
)
@click.option("--ignore-daemonsets", is_flag=True, expose_value=False, help="As in kubectl; always on here.")
@click.option(
    "--timeout", type=Seconds(), default=300, show_default=True, help="For the whole drain; 0 waits for ever."
)
@require_room_option
@reason_option
@yes_option
@dry_run_option
@access_options
@output_option
def drain(
    scope: "Scope",
    force: bool,
    delete_emptydir_data: bool,
    timeout: float,
    require_room: bool,
    reason: str,
    yes: bool,
    dry_run: bool,
    access: "Access",
    output: str,
) -> int:
    """Cordon nodes and evict their pods, within disruption budgets.

    It first shows what happens to each pod, and whether they will find room. DaemonSet and mirror pods stay.
    Ctrl+C stops, and leaves the cordon.

    \b
    Example:
      nodeplan drain gpu-01 gpu-02 --require-room --reason "new firmware"
    """
    import asyncio

    from nodeplan.maintenance.drain import DrainOptions
    from nodeplan.plan.executor import ApplyOptions
    from nodeplan.plan.inputs import read_snapshot
    from nodeplan.plan.maintenance import build_drain
    from nodeplan.review.plan_json import maintenance_json
    from nodeplan_tui.cli.running import carry_out

    draining = DrainOptions(force, delete_emptydir_data, timeout)
    options = ApplyOptions(dry_run, require_room=require_room, reason=reason)

    async def run() -> bool:
        async with access.open() as backend:
            with activity("Reading the nodes") as on_stage:
                plan = await build_drain(scope, await read_snapshot(backend), draining, on_stage)
            return (
                await carry_out(plan, backend, options, yes=yes, output=output, as_json=maintenance_json)
            ).ok

    return DONE if asyncio.run(run()) else ERROR
