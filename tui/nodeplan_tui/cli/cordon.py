"""`nodeplan cordon` and `nodeplan uncordon`."""

from typing import TYPE_CHECKING, Any

import click

from nodeplan_tui.cli.options import (
    access_options,
    dry_run_option,
    named_nodes,
    output_option,
    reason_option,
    yes_option,
)
from nodeplan_tui.cli.output import DONE, ERROR, activity

if TYPE_CHECKING:
    from nodeplan.cluster.connect import Access
    from nodeplan.kube.scope import Scope


def _command(verb: str, summary: str, example: str) -> click.Command:
    @click.command(verb, help=f"{summary}\n\n\b\nExample:\n  nodeplan {verb} {example}")
    @named_nodes
    @reason_option
    @yes_option
    @dry_run_option
    @access_options
    @output_option
    def command(**options: Any) -> int:
        return _set_cordons(verb == "cordon", **options)

    return command


cordon = _command(
    "cordon", "Keep new pods off nodes. Those that run there stay.", 'gpu-01 --reason "failing disk"'
)
uncordon = _command("uncordon", "Let nodes take new pods again.", "-l example.com/rack=b")


def _set_cordons(
    cordoned: bool, scope: "Scope", reason: str, yes: bool, dry_run: bool, access: "Access", output: str
) -> int:
    import asyncio

    from nodeplan.plan.build.inputs import read_node_listing
    from nodeplan.plan.build.maintenance import build_cordon
    from nodeplan.plan.execute.executor import ApplyOptions
    from nodeplan_tui.cli.running import carry_out
    from nodeplan_tui.render.plan_json import maintenance_json

    async def run() -> bool:
        async with access.open() as backend:
            backend.require_writable()
            with activity("Reading the nodes") as on_stage:
                plan = await build_cordon(
                    scope, await read_node_listing(backend), cordoned=cordoned, on_stage=on_stage
                )
            options = ApplyOptions(dry_run, reason=reason)
            return (
                await carry_out(plan, backend, options, yes=yes, output=output, as_json=maintenance_json)
            ).ok

    return DONE if asyncio.run(run()) else ERROR
