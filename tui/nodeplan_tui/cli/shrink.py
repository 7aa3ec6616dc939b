"""`nodeplan shrink`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nodeplan.errors import NodeplanError
from nodeplan.text import listed
from nodeplan_tui.cli.options import FILE, access_options, page_output_option, scope_of, selector_option
from nodeplan_tui.cli.output import DONE, activity, show_answer, show_json, warn
from nodeplan_tui.cli.whatif import read_cluster

if TYPE_CHECKING:
    from nodeplan.cluster.connect import Access
    from nodeplan.cluster.state import ClusterState
    from nodeplan.scheduling.capacity.shrink import Shrinkage


@click.command()
@selector_option
@click.option(
    "--survive",
    type=click.Choice(["none", "node", "zone"]),
    default="node",
    show_default=True,
    help="Afterwards, losing any one of these must be no worse than it is now.",
)
@click.option("--prices", type=FILE, help="Hourly prices by instance type. Frees the most money.")
@access_options
@page_output_option
def shrink(selector: Sequence[str], survive: str, prices: Path | None, access: "Access", output: str) -> int:
    """Find the most nodes that can go for good. Writes nothing, and needs no inventory.

    It prints the command that drains them, and what keeps the others. Ctrl+C prints the best answer so far.

    \b
    Examples:
      nodeplan shrink
      nodeplan shrink -l pool=general --survive zone --prices prices.yaml
    """
    from nodeplan.operations.prices import read_prices

    scope, by_type = scope_of((), selector), read_prices(prices) if prices else None
    state, target = read_cluster(access)

    from nodeplan.scheduling.analysis.question import chosen_nodes
    from nodeplan.scheduling.capacity.shrink import Shrinker, Survive
    from nodeplan_tui.render.shrink_text import shrink_document, shrink_json

    chosen = chosen_nodes(state, scope)
    by_node = _node_prices(state, chosen, by_type) if by_type else None
    best: Shrinkage | None = None
    try:
        with activity("Searching") as on_stage:
            for best in Shrinker(state, chosen, Survive(survive), by_node, on_stage=on_stage).improvements():
                on_stage(f"{len(best.remove):,} can go so far")
    finally:
        if best and output == "json":
            show_json(shrink_json(best, target))
        elif best:
            show_answer(output, "Shrink", target, shrink_document(best, target), state.nodes)
    return DONE


def _node_prices(state: "ClusterState", chosen: Sequence[str], by_type: dict[str, float]) -> dict[str, float]:
    from nodeplan.kube.topology import instance_type_of

    types = {name: instance_type_of(state.nodes[name]) for name in chosen}
    unpriced = sorted(
        {kind or "nodes with no instance type" for kind in types.values() if kind not in by_type}
    )
    if by_type.keys().isdisjoint(types.values()):
        raise NodeplanError(f"The prices name none of the instance types here: {listed(unpriced)}.")
    if unpriced:
        warn(f"No price is given for {listed(unpriced)}, so they count as free.")
    return {name: by_type.get(kind, 0) for name, kind in types.items()}
