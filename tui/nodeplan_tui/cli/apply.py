"""`nodeplan apply`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from nodeplan_tui.cli.options import (
    FILE,
    access_options,
    cluster_option,
    output_option,
    path_argument,
    yes_option,
)
from nodeplan_tui.cli.output import DONE, ERROR, activity
from nodeplan_tui.cli.plan_options import Seconds, apply_options, plan_options

if TYPE_CHECKING:
    from nodeplan.cluster.connect import Access
    from nodeplan.plan.build.builder import PlanOptions
    from nodeplan.plan.execute.executor import ApplyOptions


@click.command()
@path_argument
@cluster_option
@click.option("--plan", "saved", type=FILE, metavar="FILE", help="Apply exactly what `plan --out` saved.")
@click.option("--watch", is_flag=True, help="Stay running, and keep nodes in line as they join or drift.")
@yes_option
@apply_options
@plan_options
@click.option(
    "--timeout",
    type=Seconds(),
    default=300,
    show_default=True,
    help="For each wait on a manifest; 0 waits for ever.",
)
@click.option("--no-wait", is_flag=True, help="Do not wait for workloads to be ready.")
@access_options
@output_option
def apply(
    path: Path,
    cluster: str | None,
    saved: Path | None,
    watch: bool,
    yes: bool,
    applying: "ApplyOptions",
    planning: "PlanOptions",
    timeout: float,
    no_wait: bool,
    access: "Access",
    output: str,
) -> int:
    """Make the cluster match the inventory, or apply a saved plan.

    Nodes come first, then manifests, subnet tags and releases. A saved plan is refused if the inventory
    at PATH, or else the one that it was made from, has changed.

    \b
    Examples:
      nodeplan apply clusters/prod --reason "new GPU pool"
      nodeplan apply --plan plan.json --yes
      nodeplan apply clusters/prod --watch --yes
    """
    import asyncio
    from contextlib import AsyncExitStack
    from dataclasses import replace

    from nodeplan.plan.build.builder import build_apply
    from nodeplan.plan.build.inputs import open_inventory
    from nodeplan.plan.journal import Journal
    from nodeplan_tui.cli.running import carry_out

    if watch:
        from nodeplan_tui.cli.apply_watch import keep_applying

        _refuse_beside("--watch", "saved", "dry_run")
        if not yes or set(planning.only) - {"nodes"}:
            raise click.UsageError("--watch needs --yes, and applies only to nodes.")
        if applying.allow_disruption:
            raise click.UsageError("--watch never does what needs consent: leave out --allow-disruption.")
        return keep_applying(path, cluster, access, planning, applying, output)
    parts = replace(planning.parts, wait=not no_wait, timeout=timeout)
    planning, applying = replace(planning, parts=parts), replace(applying, parts=parts)

    async def from_inventory() -> bool:
        async with AsyncExitStack() as stack:
            with activity("Reading the inventory and the nodes") as on_stage:
                inventory, snapshot = await stack.enter_async_context(open_inventory(path, cluster, access))
                snapshot.backend.require_writable()
                plan = await build_apply(inventory, snapshot, planning, Journal().state_folder, on_stage)
            return (await carry_out(plan, snapshot.backend, applying, yes=yes, output=output)).ok

    async def from_file(file: Path) -> bool:
        from nodeplan.plan.saved import load_plan

        _refuse_beside("--plan", "cluster", "selector", "node", "only", "adopt", "prune_orphans")
        is_named = click.get_current_context().get_parameter_source("path") is not ParameterSource.DEFAULT
        plan = load_plan(file, path if is_named else None)
        async with access.open(plan.identity.pinned_context) as backend:
            backend.require_writable()
            return (await carry_out(plan, backend, applying, yes=yes, output=output, just_planned=False)).ok

    return DONE if asyncio.run(from_file(saved) if saved else from_inventory()) else ERROR


def _refuse_beside(option: str, *names: str) -> None:
    context = click.get_current_context()
    for parameter in context.command.params:
        name = parameter.name or ""
        if name in names and context.get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"{parameter.opts[-1]} has no meaning with {option}. Leave it out.")
