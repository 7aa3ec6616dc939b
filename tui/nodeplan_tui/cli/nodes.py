"""`nodeplan nodes`."""

import asyncio
from typing import TYPE_CHECKING

import click

from nodeplan_tui.cli.options import PAGES, access_options, page_output_option, scope_of, selector_option
from nodeplan_tui.cli.output import DONE, activity, say, show_answer, show_json, warn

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
@page_output_option
@access_options
def nodes(
    node: tuple[str, ...], selector: tuple[str, ...], sort: str, by: str | None, output: str, access: "Access"
) -> int:
    """List nodes with their health, and their pods' requests over what is allocatable.

    \b
    Examples:
      nodeplan nodes --sort cpu
      nodeplan nodes -l example.com/tier=web --by zone
    """
    from nodeplan.kube.topology import Grouping
    from nodeplan.nodes.report import grouped
    from nodeplan_tui.render import node_text as text

    if by is None:
        # Before the cluster is read, which can take a while.
        text.column_named(sort, text.NODE_COLUMNS)
    scope = scope_of(node, selector)
    with activity("Reading the nodes and their pods"):
        reports, warnings, target = asyncio.run(_read(access, scope))
    more: dict[str, object] = {}
    if by is None:
        reports = text.in_order(reports, text.column_named(sort, text.NODE_COLUMNS))
        table = text.node_table(reports, text.NODE_COLUMNS)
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
        show_answer(output, "Nodes", target, page)
    else:
        say("No node matches the selector." if selector else "This cluster has no nodes.")
    return DONE


async def _read(access: "Access", scope: "Scope") -> "tuple[list[NodeReport], list[str], Target]":
    from nodeplan.nodes.report import read_reports

    async with access.open() as backend:
        return *await read_reports(backend, scope), backend.target
