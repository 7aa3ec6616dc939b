"""`nodeplan why`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nodeplan.errors import NodeplanError
from nodeplan.text import listed, suggestion
from nodeplan_tui.cli.options import FILE, access_options, page_output_option
from nodeplan_tui.cli.output import DONE, activity, show_answer, show_json, warn

if TYPE_CHECKING:
    from nodeplan.cluster.backend.protocol import Target
    from nodeplan.cluster.connect import Access
    from nodeplan.cluster.pods import Pod
    from nodeplan.cluster.state import ClusterState
    from nodeplan.inventory.model import Inventory
    from nodeplan.kube.node import Node


@click.command()
@click.argument("names", metavar="[NAMESPACE/POD]...", nargs=-1)
@click.option(
    "--inventory",
    "path",
    type=FILE,
    help="Name the line that sets a taint or label in the way. The default is the current folder's, if any.",
)
@click.option("--cluster", metavar="NAME", help="Which cluster, when the inventory is a project's root.")
@access_options
@page_output_option
def why(names: Sequence[str], path: Path | None, cluster: str | None, access: "Access", output: str) -> int:
    """Explain why pods are Pending, and the smallest change that would let them in. Writes nothing.

    Without names, it explains every pod that waits for a node, and the replicas that were never created.

    \b
    Examples:
      nodeplan why
      nodeplan why shop/web-5d9c7-x2x9k -o json
    """
    import asyncio

    from nodeplan.cluster.state import read_state
    from nodeplan.inventory.locate import find_cluster_file
    from nodeplan.kube.resources import PODS
    from nodeplan.plan.build.inputs import inventory_here, pinned_context
    from nodeplan.scheduling.analysis.never_created import NeverCreated, never_created

    # Only an inventory that was asked for may choose the cluster.
    pinned = pinned_context(find_cluster_file(path or Path(), cluster)) if path or cluster else ""

    async def read() -> "tuple[ClusterState, Target, Inventory | None, list[NeverCreated]]":
        async with access.open(pinned) as backend:
            inventory = await inventory_here(backend, path, cluster, warn)
            state = await read_state(backend)
            return state, backend.target, inventory, [] if names else await never_created(state, backend)

    with activity("Reading the cluster"):
        state, target, inventory, uncreated = asyncio.run(read())
    if PODS in state.unread:
        raise NodeplanError(state.unread[PODS])

    from nodeplan.scheduling.analysis.why import nodes_for_pending
    from nodeplan.scheduling.analysis.why import why as explain
    from nodeplan.scheduling.capacity.growth import Growth
    from nodeplan_tui.cli.whatif import page_load
    from nodeplan_tui.render.why_text import (
        Origins,
        growth_document,
        uncreated_document,
        why_document,
        why_json,
        why_verdict,
    )

    pods = [_pod(state, name, target.namespace) for name in dict.fromkeys(names)] if names else None
    explanations, origins = explain(state, pods, _planned(inventory, state)), Origins(inventory, state.nodes)
    growth = nodes_for_pending(state) if any(each.nearest and each.fix for each in explanations) else Growth()
    if output == "json":
        explained = [why_json(each, origins) for each in explanations]
        never = [each.as_json() for each in uncreated]
        show_json({"version": 1, "pods": explained, "never_created": never, **growth.as_json()})
    else:
        document = [why_verdict(explanations, uncreated), *why_document(explanations, origins)]
        document += (*uncreated_document(uncreated), *growth_document(growth))
        starting = [pod.full_name for pod in state.pods if pod.node and pod.phase == "Pending"]
        if starting and not names:
            document += ["", f"Pending on a node already, so not for the scheduler: {listed(starting, 3)}"]
        show_answer(output, "Pending pods", target, [*document, *page_load(output, state)], state.nodes)
    return DONE


def _planned(inventory: "Inventory | None", state: "ClusterState") -> "dict[str, Node]":
    from nodeplan.plan.build.node_steps import Planner
    from nodeplan.scheduling.analysis.assessment import scheduling_changes

    diffs = Planner(inventory).diffs(state.nodes) if inventory else ()
    return scheduling_changes(state.nodes, {node.name: node.after() for node in diffs if node.writes})


def _pod(state: "ClusterState", name: str, namespace: str) -> "Pod":
    from nodeplan.cluster.pods import POD_KIND

    pods = state.of(POD_KIND)
    # kubectl prints `pod/NAME`, and takes a bare name to be in the context's namespace.
    for key in (name, f"{namespace}/{name.removeprefix('pod/')}"):
        if key in pods:
            return pods[key]
    same_name = [key for key, pod in pods.items() if pod.name == name.rpartition("/")[2]]
    pending = [key for key, pod in pods.items() if pod.is_unscheduled]
    hint = f" Did you mean {same_name[0]!r}?" if same_name else suggestion(name, pending[:2000])
    raise NodeplanError(f"There is no pod {name!r}. Name one as NAMESPACE/POD.{hint}")
