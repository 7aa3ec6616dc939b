"""`nodeplan whatif`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nodeplan.text import counted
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
    additions_of,
    parse_scale,
    read_with_proposal,
    removed_nodes,
)

if TYPE_CHECKING:
    from nodeplan.cluster.backend.protocol import Target
    from nodeplan.cluster.connect import Access
    from nodeplan.cluster.state import ClusterState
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

    from nodeplan.plan.policy import is_sure_to_fit
    from nodeplan.scheduling.analysis.question import Question
    from nodeplan.scheduling.simulator.scenario import Loss
    from nodeplan_tui.render.whatif_text import Wording, answers_document

    loss, removed = Loss(how), removed_nodes(state, without)
    question = Question(state, scope, each or "", additions, removed, proposal)
    for warning in question.warnings:
        warn(warning)
    with activity("Simulating") as on_stage:
        scenarios = question.answers(loss, on_stage)
    if output == "json":
        content = {"version": 1, "as": how, "added": list(question.added), "without": list(removed)}
        content |= scenarios[0].as_json()
        show_json(content | ({"scenarios": [answer.as_json() for answer in scenarios]} if each else {}))
    else:
        first = f"without {', '.join(without)} ({counted(len(removed), 'node')})" if removed else ""
        wording = Wording(question, loss, first, "deployed" if files else "scaled" if proposal else "")
        show_answer(output, "What if", target, answers_document(scenarios, wording), state.nodes)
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
