"""`nodeplan order`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nodeplan.errors import NodeplanError
from nodeplan_tui.cli.options import offline, output_option
from nodeplan_tui.cli.output import DONE, say, show, show_json, warn

if TYPE_CHECKING:
    from nodeplan.addons.manifests.ordering import OrderBy, Ordering


@click.command()
@click.argument(
    "paths",
    metavar="FILE_OR_FOLDER...",
    nargs=-1,
    required=True,
    type=click.Path(path_type=Path, readable=False, allow_dash=True),
)
@click.option(
    "--by",
    type=click.Choice(["deps", "tier", "name"]),
    default="deps",
    show_default=True,
    help="Dependencies and then tiers; tiers alone; or namespace, name and kind.",
)
@output_option
@offline
def order(paths: tuple[Path, ...], by: "OrderBy", output: str) -> int:
    """Print manifests in apply order, offline. `-` is stdin.

    \b
    Examples:
      nodeplan order manifests/
      helm template my-release ./chart | nodeplan order -
    """
    from nodeplan.addons.manifests.ordering import order_manifests
    from nodeplan.addons.manifests.reading import read_manifests

    if sys.stdin is None and Path("-") in paths:
        raise NodeplanError("`-` reads stdin, which is closed. Give a file, or pipe the manifests in.")
    ordering = order_manifests(read_manifests(paths), by)
    if output == "json":
        show_json(ordering.as_json())
    elif not ordering.objects:
        say("The input holds no objects.")
    elif by == "name":
        show(str(entry.manifest) for entry in ordering.objects)
    else:
        show(_stage_lines(ordering))
    for warning in ordering.warnings:
        warn(warning)
    return DONE


def _stage_lines(ordering: "Ordering") -> Iterator[str]:
    for stage in ordering.stages:
        yield f"Stage {stage[0].stage}, tier {stage[0].tier}"
        for entry in stage:
            yield f"  {entry.manifest} ({entry.tier_reason})"
            yield from (f"      after {edge}" for edge in entry.after)
