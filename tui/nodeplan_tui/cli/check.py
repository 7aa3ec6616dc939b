"""`nodeplan check`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from nodeplan.errors import NodeplanError
from nodeplan.text import checked_workload, suggestion
from nodeplan_tui.cli.options import access_options, page_output_option
from nodeplan_tui.cli.output import CHANGES, DONE, activity, progress, show_answer, show_json, warn
from nodeplan_tui.cli.whatif import page_load, read_cluster

if TYPE_CHECKING:
    from nodeplan.cluster.connect import Access

_EFFECTS = ("lost", "down", "blocked", "interrupted", "degraded", "unknown")


@click.command()
@click.option("-n", "--namespace", "namespaces", multiple=True, help="Only its workloads. Can be repeated.")
@click.option("--by", metavar="namespace|LABEL_KEY", help="Group the findings by team.")
@click.option(
    "--accept",
    metavar="NAMESPACE/NAME",
    multiple=True,
    type=checked_workload,
    help="A workload whose weaknesses are known. Can be repeated.",
)
@click.option(
    "--fail-on",
    type=click.Choice(_EFFECTS),
    default="blocked",
    show_default=True,
    help="Exit with 1 for this effect, or a worse one.",
)
@access_options
@page_output_option
def check(
    namespaces: Sequence[str],
    by: str | None,
    accept: Sequence[str],
    fail_on: str,
    access: "Access",
    output: str,
) -> int:
    """Find what would go down in a drain, a failure or a rollout. Writes nothing, and needs no inventory.

    It tries each node drained, each node failed, each zone failed and a rollout of each Deployment, and lists
    each weakness once, with its fix.

    \b
    Examples:
      nodeplan check
      nodeplan check --by team -o html > weaknesses.html
      nodeplan check -n shop --accept shop/legacy-admin --fail-on interrupted
    """
    state, target = read_cluster(access)

    from nodeplan.scheduling.analysis.check import BY_NAMESPACE, check_cluster, team_of
    from nodeplan.scheduling.findings.model import Harm
    from nodeplan_tui.render.check_text import check_document, check_json

    # A gate that is given a mistyped namespace must not pass.
    known = {key.namespace for key in (*state.replicas.pods, *state.workloads)}
    for namespace in (each for each in namespaces if each not in known):
        raise NodeplanError(f"The namespace {namespace!r} has no workload.{suggestion(namespace, known)}")
    with progress("Checking", 100) as advance:
        whole = check_cluster(state, advance)
    with activity("Finding the fixes"):
        checkup = whole.narrowed(namespaces, accept).with_fixes()
    weak = {each.finding.workload.full_name for each in whole.weaknesses}
    for name in (name for name in accept if name not in weak):
        warn(f"--accept {name} matches no finding.{suggestion(name, weak)}")
    teams = {key: team_of(state, key, by or BY_NAMESPACE) for key in checkup.workloads}
    if by and teams and not any(teams.values()):
        warn(f"No workload with a finding has the label {by}, nor has its namespace.")
    if output == "json":
        show_json(check_json(checkup, teams))
    else:
        document = check_document(checkup, teams, is_grouped=bool(by) and output == "text")
        show_answer(output, "Check", target, [*document, *page_load(output, state)], state.nodes)
    return CHANGES if checkup.reaches(Harm(fail_on)) else DONE
