"""`nodeplan nodes`."""

import asyncio
from typing import TYPE_CHECKING

import click

from nodeplan_tui.cli.options import PAGES, access_options, scope_of, selector_option
from nodeplan_tui.cli.output import DONE, activity, say, show_answer, show_json, terminal_width, warn

if TYPE_CHECKING:
    from nodeplan.cluster.backend.protocol import Target
    from nodeplan.cluster.connect import Access
    from nodeplan.kube.scope import Scope
    from nodeplan.nodes.report import NodeReport


@click.command()
@click.argument("node", nargs=-1)
@selector_option
@click.option("--sort", metavar="COLUMN", default="name", help="Any column. Amounts sort largest first.")
@click.option("--by", metavar="LABEL_KEY", help="Totals for each value of a label, such as zone or pool.")
@click.option(
    "-L", "--label-columns", "labels", metavar="KEY,...", multiple=True, help="Show these labels as columns."
)
@click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "wide", "json", *PAGES]),
    default="text",
    help="The form of the result. wide has every column, however narrow the terminal.",
)
@access_options
def nodes(
    node: tuple[str, ...],
    selector: tuple[str, ...],
    sort: str,
    by: str | None,
    labels: tuple[str, ...],
    output: str,
    access: "Access",
) -> int:
    """List nodes with their health, and their pods' requests over what is allocatable.

    \b
    Examples:
      nodeplan nodes --sort cpu
      nodeplan nodes -L karpenter.sh/capacity-type -o wide
      nodeplan nodes -l example.com/tier=web --by zone
    """
    from nodeplan.kube.topology import Grouping, whole_key
    from nodeplan.nodes.report import grouped
    from nodeplan_tui.render import node_text as text
    from nodeplan_tui.render.node_columns import WIDE_COLUMNS, label_column

    if by is not None and (labels or output == "wide"):
        raise click.UsageError("-L and -o wide add columns of single nodes, so they do not go with --by.")
    usual = [*text.NODE_COLUMNS, *(WIDE_COLUMNS if output == "wide" else ())]
    keys = [key for each in labels for key in map(str.strip, each.split(",")) if key]
    if by is None:
        # Before the cluster is read, which can take a while.
        text.column_named(sort, [*usual, *map(label_column, keys)])
    scope = scope_of(node, selector)
    with activity("Reading the nodes and their pods"):
        reports, warnings, target = asyncio.run(_read(access, scope))
    more: dict[str, object] = {}
    if by is None:
        asked = [label_column(whole_key(key, [report.node for report in reports])) for key in keys]
        reports = text.in_order(reports, sorted_by := text.column_named(sort, [*usual, *asked]))
        if reports and output == "text" and (width := terminal_width()):
            table = text.fitted_table(reports, asked, sorted_by, width)
        else:
            table = text.node_table(reports, usual, asked)
    else:
        grouping = Grouping.named(by, [report.node for report in reports]) if reports else Grouping((by,))
        key = grouping.keys[0]
        columns, groups = text.group_columns(by if grouping.keys[1:] else key), grouped(reports, grouping)
        groups = groups if sort == "name" else text.in_order(groups, text.column_named(sort, columns))
        table = text.node_table(groups, columns)
        more = {"by": key, "groups": [group.as_json() for group in groups]}
    for warning in warnings:
        warn(warning)
    if output == "json":
        show_json(
            {"version": 1, "nodes": [report.as_json() for report in reports], **more, "warnings": warnings}
        )
    elif reports or output in PAGES:
        page = text.nodes_page(reports, table, warnings) if output in PAGES else [table]
        names = [report.node.name for report in reports] if output == "text" else ()
        show_answer("text" if output == "wide" else output, "Nodes", target, page, names)
    else:
        say("No node matches the selector." if selector else "This cluster has no nodes.")
    return DONE


async def _read(access: "Access", scope: "Scope") -> "tuple[list[NodeReport], list[str], Target]":
    from nodeplan.nodes.report import read_reports

    async with access.open() as backend:
        return *await read_reports(backend, scope), backend.target
