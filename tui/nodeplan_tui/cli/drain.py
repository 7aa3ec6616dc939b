"""`nodeplan drain`."""

import shlex
from typing import TYPE_CHECKING, Any

import click

from nodeplan.text import checked_workload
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


def _checked_grace_period(context: click.Context, option: click.Parameter, seconds: int) -> int:
    if abs(seconds) > 2**31:
        raise click.BadParameter(f"{seconds:,} s is too long for Kubernetes.")
    return seconds


class Advising(click.Command):
    """A command whose refusal ends with what was typed, and the flags to add."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # What --run holds may be secret.
        hidden = [
            "COMMAND" if before == "--run" else "--run=COMMAND" if word.startswith("--run=") else word
            for before, word in zip(["", *args], args, strict=False)
        ]
        ctx.meta["typed"] = shlex.join(
            ["nodeplan", str(self.name), *(word for word in hidden if word != "--")]
        )
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        from nodeplan.plan.policy import Refusal

        try:
            return super().invoke(ctx)
        except Refusal as refusal:
            raise Refusal(refusal.decision, ctx.meta["typed"]) from refusal


def _draining(
    force: bool,
    delete_emptydir_data: bool,
    timeout: float,
    grace_period: int,
    pod_selector: str,
    skip_wait_for_delete_timeout: float,
    surge: bool,
    no_surge: tuple[str, ...],
    accept: tuple[str, ...],
    wait_for_jobs: float,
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
        accept,
        wait_for_jobs,
    )


drain_options = bundle(
    "draining",
    _draining,
    [
        click.option(
            "--force", is_flag=True, help="Also evict pods whose work is lost, such as those with no owner."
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
            type=int,
            callback=_checked_grace_period,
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
            type=checked_workload,
            help="A Deployment that --surge leaves alone. Can be repeated.",
        ),
        click.option(
            "--accept",
            metavar="NAMESPACE/NAME",
            multiple=True,
            type=checked_workload,
            help="A workload that may go down, or is tried though blocked. Can be repeated.",
        ),
        click.option(
            "--wait-for-jobs",
            type=Seconds(),
            default=0,
            help="How long a Job that an eviction would fail may run on to its end.",
        ),
    ],
)


@click.command(cls=Advising)
@named_nodes
@drain_options
@click.option("--allow-disruption", is_flag=True, help="Go on although workloads go down.")
@require_room_option
@reason_option
@yes_option
@dry_run_option
@access_options
@output_option
def drain(
    scope: "Scope",
    draining: "DrainOptions",
    allow_disruption: bool,
    require_room: bool,
    reason: str,
    yes: bool,
    dry_run: bool,
    access: "Access",
    output: str,
) -> int:
    """Cordon nodes and evict their pods, within disruption budgets.

    It first shows what that does to each workload, and refuses if one would be lost, down or blocked.
    DaemonSet and mirror pods stay. Ctrl+C stops, and leaves the cordon.

    \b
    Example:
      nodeplan drain gpu-01 gpu-02 --require-room --reason "new firmware"
    """
    import asyncio

    from nodeplan.plan.build.inputs import read_node_listing
    from nodeplan.plan.build.maintenance import build_drain
    from nodeplan.plan.execute.executor import ApplyOptions
    from nodeplan.plan.model import Plan
    from nodeplan.plan.policy import Consent
    from nodeplan.plan.results import ApplyResult
    from nodeplan_tui.cli.running import carry_out
    from nodeplan_tui.render.plan_json import maintenance_json

    options = ApplyOptions(dry_run, allow_disruption, require_room, reason=reason)

    def as_json(plan: Plan, result: ApplyResult) -> dict[str, Any]:
        return (
            maintenance_json(plan, result) | plan.decision(Consent(allow_disruption, require_room)).as_json()
        )

    async def run() -> bool:
        async with access.open() as backend:
            with activity("Reading the nodes") as on_stage:
                plan = await build_drain(scope, await read_node_listing(backend), draining, on_stage)
            return (await carry_out(plan, backend, options, yes=yes, output=output, as_json=as_json)).ok

    return DONE if asyncio.run(run()) else ERROR
