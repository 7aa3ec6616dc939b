"""`nodeplan plan`."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nodeplan.errors import NodeplanError
from nodeplan_tui.cli.options import FILE, access_options, all_option, cluster_option, path_argument
from nodeplan_tui.cli.output import CHANGES, DONE, ERROR, activity, complain, say, show, show_json
from nodeplan_tui.cli.plan_options import plan_options

if TYPE_CHECKING:
    from nodeplan.cluster.connect import Access
    from nodeplan.plan.build.builder import PlanOptions
    from nodeplan.plan.model import Plan


@click.command()
@path_argument
@cluster_option
@all_option
@plan_options
@click.option("--strict", is_flag=True, help="Also count as drift what the inventory does not declare.")
@click.option("--out", type=FILE, metavar="FILE", help="Save the plan, for `apply --plan FILE`.")
@access_options
@click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "json", "markdown"]),
    default="text",
    help="The form of the result. markdown is a comment for a pull request.",
)
def plan(
    path: Path,
    cluster: str | None,
    every_cluster: bool,
    planning: "PlanOptions",
    strict: bool,
    out: Path | None,
    access: "Access",
    output: str,
) -> int:
    """Print what would change, and what that would do to pods.

    Exits with 0 when the cluster is in sync, 1 when there are changes, and 2 on any error.

    \b
    Examples:
      nodeplan plan clusters/prod --out plan.json
      nodeplan plan --all --strict -o markdown
    """
    import asyncio
    from dataclasses import replace

    from nodeplan.plan.journal import Journal

    planning, state_folder = replace(planning, strict=strict), Journal().state_folder
    if every_cluster:
        from nodeplan.plan.build.builder import build_all

        if cluster or out or access.context:
            raise click.UsageError("--cluster, --context and --out are for one cluster: leave out --all.")
        with activity("Planning every cluster"):
            plans = asyncio.run(build_all(path, access, planning, state_folder))
        _report(plans, output)
        return max(map(_exit_code, plans.values()))
    try:
        planned = asyncio.run(_build(path, cluster, access, planning, state_folder))
    except NodeplanError as error:
        if output == "markdown":
            _report_markdown({cluster or str(path): error})
        raise
    if out:
        from nodeplan.plan.saved import save_plan

        save_plan(planned, out)
    _report({planned.cluster: planned}, output, planned)
    if out:
        say(f"Saved. To apply exactly this: {_apply_command(out, access)}")
    return _exit_code(planned)


async def _build(
    path: Path, cluster: str | None, access: "Access", options: "PlanOptions", state_folder: Path
) -> "Plan":
    from nodeplan.plan.build.inputs import open_inventory

    with activity("Reading the inventory and the nodes") as on_stage:
        async with open_inventory(path, cluster, access) as (inventory, snapshot):
            from nodeplan.plan.build.builder import build_apply

            return await build_apply(inventory, snapshot, options, state_folder, on_stage)


def _apply_command(file: Path, access: "Access") -> str:
    given = [("--plan", file), ("--kubeconfig", access.kubeconfig), ("--context", access.context)]
    given += (("--mock", path) for path in access.mock)
    return shlex.join(["nodeplan", "apply", *(str(word) for pair in given if pair[1] for word in pair)])


def _exit_code(planned: "Plan | NodeplanError") -> int:
    if isinstance(planned, NodeplanError) or planned.problems:
        return ERROR
    return CHANGES if planned.has_drift else DONE


def _report(plans: "Mapping[str, Plan | NodeplanError]", output: str, only: "Plan | None" = None) -> None:
    from nodeplan_tui.cli.running import say_diagnostics
    from nodeplan_tui.render.plan_json import plan_json, plans_json
    from nodeplan_tui.render.plan_text import plan_document, plans_document

    if output == "json":
        show_json(plan_json(only) if only else plans_json(plans))
    elif output == "markdown":
        _report_markdown(plans)
    else:
        show(plan_document(only) if only else plans_document(plans))
    for name, planned in plans.items():
        if isinstance(planned, NodeplanError):
            complain(f"{name}: {planned}")
        else:
            say_diagnostics(planned, "" if only else f"{name}: ")


def _report_markdown(plans: "Mapping[str, Plan | NodeplanError]") -> None:
    from nodeplan_tui.render.plan_markdown import plans_markdown

    show(plans_markdown(plans).split("\n"))
