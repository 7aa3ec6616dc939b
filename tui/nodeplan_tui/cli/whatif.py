"""`nodeplan whatif`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nodeplan.errors import NodeplanError
from nodeplan.text import counted, listed
from nodeplan_tui.cli.options import (
    PAGES,
    access_options,
    node_option,
    page_output_option,
    scope_of,
    selector_option,
)
from nodeplan_tui.cli.output import CHANGES, DONE, activity, show_answer, show_json, warn
from nodeplan_tui.cli.whatif_options import (
    adding,
    additions_of,
    parse_scale,
    read_with_proposal,
    removed_nodes,
)

if TYPE_CHECKING:
    from nodeplan.cluster.backend.protocol import Target
    from nodeplan.cluster.connect import Access
    from nodeplan.cluster.state import ClusterState
    from nodeplan.kube.node import Node
    from nodeplan.kube.scope import Scope
    from nodeplan_tui.render.document import Document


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
@click.option(
    "-f",
    "--filename",
    "files",
    metavar="FILE|FOLDER|-",
    multiple=True,
    type=click.Path(path_type=Path, allow_dash=True, readable=False),
    help="First deploy these manifests.",
)
@click.option(
    "--namespace", metavar="NAME", help="Of the manifests that name none. By default the context's."
)
@click.option(
    "--scale", "scales", metavar="KIND/NAMESPACE/NAME=N", multiple=True, help="First scale a workload."
)
@click.option(
    "--hpa-max", is_flag=True, help="First scale what each HorizontalPodAutoscaler scales to its maximum."
)
@click.option(
    "--add", metavar="N", multiple=True, type=click.IntRange(0, 5000), help="First add N copies of a node."
)
@click.option("--like", metavar="NODE", multiple=True, help="The node that an --add copies.")
@click.option(
    "--size",
    "sizes",
    metavar="RESOURCE=AMOUNT,...",
    multiple=True,
    help="Another size for the copies, as in cpu=32,memory=128Gi. One for each --add, or `same`.",
)
@click.option("--without", metavar="NODE|SELECTOR", multiple=True, help="First remove these nodes.")
@access_options
@page_output_option
def whatif(
    names: Sequence[str],
    selector: Sequence[str],
    node: Sequence[str],
    how: str,
    each: str | None,
    files: Sequence[Path],
    namespace: str | None,
    scales: Sequence[str],
    hpa_max: bool,
    add: Sequence[int],
    like: Sequence[str],
    sizes: Sequence[str],
    without: Sequence[str],
    access: "Access",
    output: str,
) -> int:
    """Say what goes down if nodes go, and whether pods find room. Writes nothing, and needs no inventory.

    Questions combine: nodes are added and removed, then workloads are deployed and scaled, and then the named
    nodes are lost. With only --add, it is about the pods that are Pending now. Exits with 1 if a workload is
    lost, down or blocked or if room is anything but fits, with 2 on an error, and else with 0.

    \b
    Examples:
      nodeplan whatif worker-1 worker-2
      nodeplan whatif --each zone --as failed -o html > zones.html
      helm template shop ./chart | nodeplan whatif -f - --namespace shop
      nodeplan whatif --scale deployment/shop/web=40
      nodeplan whatif --without pool=old --add 3 --like new-1 --each zone
    """
    scope = scope_of([name.removeprefix("node/") for name in (*names, *node)], selector)
    additions, replicas = additions_of(add, like, sizes), dict(map(parse_scale, scales))
    if not (scope.is_narrowed or each or like or without or files or scales or hpa_max):
        raise click.UsageError(
            "Name at least one node, choose some with --selector, or try all with --each node. "
            "To ask whether workloads fit, give -f FILE."
        )
    if files or scales or hpa_max:
        state, target, proposal = read_with_proposal(access, files, namespace, replicas, at_most=hpa_max)
    else:
        (state, target), proposal = read_cluster(access), None

    from nodeplan.kube.topology import groups
    from nodeplan.plan.policy import is_sure_to_fit
    from nodeplan.scheduling.analysis.whatif import WhatIf
    from nodeplan.scheduling.simulator.scenario import Loss
    from nodeplan_tui.render.whatif_text import Question, each_document, scenario_document

    loss, (base, more), removed = Loss(how), adding(state, additions), removed_nodes(state, without)
    chosen = chosen_nodes(state, scope) if scope.is_narrowed or each else []
    if chosen and not (chosen := [name for name in chosen if name not in removed]):
        raise NodeplanError("--without removes all the chosen nodes, so none is left to lose.")
    added = {new.node.name: new.node for new in base.added}
    left = [*(node for name, node in state.nodes.items() if name not in removed), *added.values()]
    with activity("Simulating"):
        asked = WhatIf(state, base, removed, proposal)
        if each:
            scenarios = asked.each(_groups(left, chosen, {} if scope.is_narrowed else added, each), loss)
        elif chosen:
            scenarios = [asked.lose(chosen, loss)]
        else:
            scenarios = [asked.proposed() if proposal or removed else asked.pending()]
    worst = scenarios[0]
    if output == "json":
        content = {"version": 1, "as": how, "added": list(added), "without": list(removed), **worst.as_json()}
        show_json(content | ({"scenarios": [answer.as_json() for answer in scenarios]} if each else {}))
    else:
        counts = {name: len(members) for name, members in groups(left, each).items()} if each else {}
        given = [
            *([f"without {', '.join(without)} ({counted(len(removed), 'node')})"] if removed else []),
            *([f"with {more}"] if more else []),
        ]
        done = "deployed" if files else "scaled" if proposal else ""
        question = Question(
            loss,
            len(left),
            ", ".join(given),
            str(scope.selector),
            bool(scope.names),
            each or "",
            counts,
            done,
        )
        document = each_document(scenarios, question) if each else scenario_document(worst, question)
        show_answer(output, "What if", target, document)
    is_safe = all(is_sure_to_fit(answer.room) and not answer.findings.is_grave for answer in scenarios)
    return DONE if is_safe else CHANGES


def read_cluster(access: "Access") -> "tuple[ClusterState, Target]":
    import asyncio

    from nodeplan.cluster.state import read_state

    async def read() -> "tuple[ClusterState, Target]":
        async with access.open() as backend:
            return await read_state(backend), backend.target

    with activity("Reading the cluster"):
        return asyncio.run(read())


def page_load(output: str, state: "ClusterState") -> "Document":
    """The load as it is now, which only a page shows."""
    from nodeplan.scheduling.analysis.load import loads
    from nodeplan.scheduling.simulator.simulation import Simulation
    from nodeplan_tui.render.findings import load_document

    return load_document(loads(Simulation.of(state)), is_changed=False) if output in PAGES else ()


def chosen_nodes(state: "ClusterState", scope: "Scope") -> list[str]:
    if chosen := scope.choose(state.nodes):
        return chosen
    if not scope.is_narrowed:
        raise NodeplanError("The cluster has no nodes.")
    raise NodeplanError(f"No node{' of those named' if scope.names else ''} matches {scope.selector}.")


def _groups(
    nodes: "list[Node]", chosen: list[str], added: "dict[str, Node]", by: str
) -> dict[str, list[str]]:
    """An added node goes with its zone, but is no scenario of its own."""
    from nodeplan.kube.topology import groups

    # The word is looked up among all nodes, so that it means the same with any selector.
    every = groups(nodes, by)
    taken = {*chosen, *added}
    found = {
        name: [member for member in members if member in taken]
        for name, members in every.items()
        if not taken.isdisjoint(member for member in members if member not in added)
    }
    if not found:
        raise NodeplanError(f"None of the chosen nodes has a {by} label, so --each has nothing to try.")
    grouped = {name for members in found.values() for name in members}
    if left_out := [name for name in chosen if name not in grouped]:
        warn(f"No scenario covers {listed(left_out)}: no {by} label.")
    return found
