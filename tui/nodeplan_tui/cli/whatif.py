"""`nodeplan whatif`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from nodeplan.errors import NodeplanError
from nodeplan.text import counted, listed
from nodeplan_tui.cli.options import access_options, node_option, output_option, scope_of, selector_option
from nodeplan_tui.cli.output import CHANGES, DONE, activity, show, show_json, warn

if TYPE_CHECKING:
    from nodeplan.cluster.connect import Access
    from nodeplan.cluster.state import ClusterState
    from nodeplan.kube.node import Node
    from nodeplan.kube.scope import Scope


@click.command()
@click.argument("names", metavar="[NODE]...", nargs=-1)
@selector_option
@node_option
@click.option(
    "--as",
    "how",
    type=click.Choice(["drained", "removed", "failed"]),
    default="drained",
    show_default=True,
    help="What happens to the nodes.",
)
@click.option("--each", metavar="node|zone|pool|LABEL", help="Try each in turn, and list the worst first.")
@click.option("--add", metavar="N", type=click.IntRange(0, 5000), help="First add N copies of a node.")
@click.option("--like", metavar="NODE", help="The node that --add copies.")
@access_options
@output_option
def whatif(
    names: Sequence[str],
    selector: Sequence[str],
    node: Sequence[str],
    how: str,
    each: str | None,
    add: int | None,
    like: str | None,
    access: "Access",
    output: str,
) -> int:
    """Say whether pods would find room if nodes went. Writes nothing, and needs no inventory.

    The verdict is fits, tight, no_room or unknown. With --add and no nodes to lose, it is about the pods that
    are Pending now. Exit codes: 0 fits, 1 any other verdict, 2 an error.

    \b
    Examples:
      nodeplan whatif worker-1 worker-2
      nodeplan whatif --each zone --as failed
      nodeplan whatif -l pool=old --as removed --add 3 --like new-1
    """
    scope = scope_of([name.removeprefix("node/") for name in (*names, *node)], selector)
    if (add is None) != (like is None):
        raise click.UsageError("--add and --like go together, as in: --add 2 --like worker-1")
    if not (scope.is_narrowed or each or like):
        raise click.UsageError(
            "Name at least one node, choose some with --selector, or try all with --each node."
        )
    state = read_cluster(access)

    from nodeplan.kube.scope import Scope
    from nodeplan.plan.policy import is_sure_to_fit
    from nodeplan.scheduling.analysis.whatif import WhatIf
    from nodeplan.scheduling.simulator.scenario import Loss, Scenario
    from nodeplan_tui.render.whatif_text import each_document, scenario_document

    loss, lines = Loss(how), []
    chosen = _chosen(state, scope) if scope.is_narrowed or each else []
    base = Scenario()
    if like is not None and add is not None:
        (model,) = Scope((like.removeprefix("node/"),)).choose(state.nodes)
        base = Scenario.adding(add, state.nodes[model], state.nodes)
        lines.append(f"With {counted(add, 'more node')} like {model}:")
    added = {new.node.name: new.node for new in base.added}
    with activity("Simulating"):
        asked = WhatIf(state, base)
        if each:
            scenarios = asked.each(_groups(state, chosen, {} if scope.is_narrowed else added, each), loss)
        else:
            scenarios = [asked.lose(chosen, loss) if chosen else asked.pending()]
    worst = scenarios[0]
    if output == "json":
        content = {"version": 1, "as": how, "added": list(added), **worst.as_json()}
        show_json(content | ({"scenarios": [answer.as_json() for answer in scenarios]} if each else {}))
    else:
        show([*lines, *(each_document(scenarios, loss, each) if each else scenario_document(worst, loss))])
    return DONE if is_sure_to_fit(worst.room) else CHANGES


def read_cluster(access: "Access") -> "ClusterState":
    import asyncio

    from nodeplan.cluster.state import read_state

    async def read() -> "ClusterState":
        async with access.open() as backend:
            return await read_state(backend)

    with activity("Reading the cluster"):
        return asyncio.run(read())


def _chosen(state: "ClusterState", scope: "Scope") -> list[str]:
    if chosen := scope.choose(state.nodes):
        return chosen
    if not scope.is_narrowed:
        raise NodeplanError("The cluster has no nodes.")
    raise NodeplanError(f"No node{' of those named' if scope.names else ''} matches {scope.selector}.")


def _groups(
    state: "ClusterState", chosen: list[str], added: "dict[str, Node]", by: str
) -> dict[str, list[str]]:
    """An added node goes with its zone, but is no scenario of its own."""
    from nodeplan.kube.topology import groups

    nodes = [*(state.nodes[name] for name in chosen), *added.values()]
    found = {name: members for name, members in groups(nodes, by).items() if members[0] not in added}
    if not found:
        raise NodeplanError(f"Only the added nodes have a {by} label, so --each has nothing to try.")
    grouped = {name for members in found.values() for name in members}
    if left_out := [name for name in chosen if name not in grouped]:
        warn(f"No scenario covers {listed(left_out)}: no {by} label.")
    return found
