"""`nodeplan drain`."""

from typing import TYPE_CHECKING

import click

from nodeplan_tui.cli.options import (
    access_options,
    bundle,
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
    from nodeplan.kube.scope import Scope
    from nodeplan.nodes.drain.preview import DrainOptions


def _checked_selector(text: str) -> str:
    from nodeplan.kube.selectors import Selector

    try:
        return str(Selector.parse(text))
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


def _checked_deployments(names: tuple[str, ...]) -> tuple[str, ...]:
    for name in names:
        if name.count("/") != 1 or not all(name.split("/")):
            raise click.BadParameter(f"{name!r} is not NAMESPACE/NAME.")
    return names


def _draining(
    force: bool,
    delete_emptydir_data: bool,
    timeout: float,
    grace_period: int,
    pod_selector: str,
    skip_wait_for_delete_timeout: float,
    surge: bool,
    no_surge: tuple[str, ...],
) -> "DrainOptions":
    from nodeplan.nodes.drain.preview import DrainOptions

    return DrainOptions(
        force,
        delete_emptydir_data,
        timeout,
        grace_period,
        pod_selector,
        skip_wait_for_delete_timeout,
        surge,
        no_surge,
    )


drain_options = bundle(
    "draining",
    _draining,
    [
        click.option(
            "--force", is_flag=True, help="Also evict pods that have no owner. They do not come back."
        ),
        click.option(
            "--delete-emptydir-data", is_flag=True, help="Also evict pods with an emptyDir, losing its data."
        ),
        click.option(
            "--ignore-daemonsets", is_flag=True, expose_value=False, help="As in kubectl; always on here."
        ),
        click.option(
            "--timeout",
            type=Seconds(),
            default=300,
            show_default=True,
            help="For a whole drain; 0 waits for ever.",
        ),
        click.option(
            "--grace-period",
            type=click.IntRange(-(2**31), 2**31),
            default=-1,
            metavar="SECONDS",
            help="What each pod gets to stop. If negative, its own.",
        ),
        click.option(
            "--pod-selector",
            default="",
            metavar="SELECTOR",
            callback=lambda context, parameter, text: _checked_selector(text),
            help="Evict only the pods whose labels match.",
        ),
        click.option(
            "--skip-wait-for-delete-timeout",
            type=Seconds(),
            default=0,
            help="Do not wait for a pod whose grace period ended this long ago, as on a dead node.",
        ),
        click.option(
            "--surge", is_flag=True, help="Add a replica first where a Deployment would be down or blocked."
        ),
        click.option(
            "--no-surge",
            metavar="NAMESPACE/NAME",
            multiple=True,
            callback=lambda context, parameter, names: _checked_deployments(names),
            help="A Deployment that --surge leaves alone. Can be repeated.",
        ),
    ],
)


@click.command()
@named_nodes
@drain_options
@require_room_option
@reason_option
@yes_option
@dry_run_option
@access_options
@output_option
def drain(
    scope: "Scope",
    draining: "DrainOptions",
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

    from nodeplan.plan.build.inputs import read_node_listing
    from nodeplan.plan.build.maintenance import build_drain
    from nodeplan.plan.execute.executor import ApplyOptions
    from nodeplan_tui.cli.running import carry_out
    from nodeplan_tui.render.plan_json import maintenance_json

    options = ApplyOptions(dry_run, require_room=require_room, reason=reason)

    async def run() -> bool:
        async with access.open() as backend:
            with activity("Reading the nodes") as on_stage:
                plan = await build_drain(scope, await read_node_listing(backend), draining, on_stage)
            return (
                await carry_out(plan, backend, options, yes=yes, output=output, as_json=maintenance_json)
            ).ok

    return DONE if asyncio.run(run()) else ERROR
