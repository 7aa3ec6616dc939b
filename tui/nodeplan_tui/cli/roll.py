"""`nodeplan roll`: its options. `roll_run.py` does the work."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.core import ParameterSource

from nodeplan_tui.cli.drain import Advising, drain_options
from nodeplan_tui.cli.options import (
    FILE,
    PAGES,
    access_options,
    cluster_option,
    named_scope,
    node_option,
    page_output_option,
    reason_option,
    require_room_option,
    selector_option,
    yes_option,
)
from nodeplan_tui.cli.plan_options import Seconds

if TYPE_CHECKING:
    from nodeplan.cluster.connect import Access
    from nodeplan.nodes.drain.preview import DrainOptions

_Function = TypeVar("_Function", bound=Callable[..., int])
_FOR_STATUS = {"status", "abort", "yes", "output", "kubeconfig", "context", "mock", "read_only"}


def _checked_amount(text: str) -> str:
    from nodeplan.operations.roll.settings import most_unavailable

    try:
        most_unavailable(text, 1)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error
    return text.strip()


def _checked_command(text: str | None) -> str | None:
    # An unset variable in a script must not pass for a command that succeeded.
    if text is not None and not text.strip():
        raise click.BadParameter("it is empty. Leave it out to service each node by hand.")
    return text


def _seconds(flag: str, default: int, help_text: str) -> Callable[[_Function], _Function]:
    return click.option(flag, type=Seconds(), default=default, show_default=True, help=help_text)


@click.command(cls=Advising)
@click.argument("names", metavar="[NODE]...", nargs=-1)
@selector_option
@node_option
@click.option("--all", "every_node", is_flag=True, help="Every node of the cluster.")
@click.option(
    "--run",
    "command",
    metavar="COMMAND",
    callback=lambda context, parameter, text: _checked_command(text),
    help="Run here for each empty node, with $NODEPLAN_NODE set. Without it, the roll waits for a key.",
)
@click.option(
    "--max-unavailable",
    default="1",
    show_default=True,
    metavar="COUNT|PERCENT",
    callback=lambda context, parameter, text: _checked_amount(text),
    help="The most nodes out of service at once, with those that are down already.",
)
@click.option(
    "--wait",
    type=click.Choice(["ready", "reboot", "replaced"]),
    default="ready",
    help="Needed with --run. After the command, wait for Ready, also for a new boot ID, or for a new node.",
)
@click.option(
    "--accept-room",
    type=click.Choice(["tight", "unknown", "no_room"]),
    multiple=True,
    help="Also drain a node whose pods lack room. Unknown room is no obstacle.",
)
@require_room_option
@click.option("--skip-blocked", is_flag=True, help="Leave the nodes that are blocked, and do the others.")
@drain_options
@_seconds("--run-timeout", 1800, "For the command on one node.")
@_seconds("--ready-timeout", 900, "For a node to come back, and for the pods that moved to be ready.")
@_seconds("--pending-timeout", 30, "How long a new pod may lack a node, or not be created.")
@click.option("--inventory", "path", type=FILE, metavar="PATH", help="Instead of the one in this folder.")
@cluster_option
@click.option("--no-inventory", is_flag=True, help="Use none, even if this folder has one.")
@click.option(
    "--allow-disruption", is_flag=True, help="Go on although workloads go down, or the inventory harms pods."
)
@click.option("--resume", is_flag=True, help="Carry on the unfinished roll. Give --run again.")
@click.option("--command-ended", is_flag=True, help="With --resume: a command that was cut off has ended.")
@click.option("--status", is_flag=True, help="Show the unfinished roll.")
@click.option("--abort", is_flag=True, help="Restore replica counts, and clear the unfinished roll.")
@click.option("--dry-run", is_flag=True, help="Print the waves and why each is no larger. Writes nothing.")
@reason_option
@yes_option
@access_options
@page_output_option
def roll(
    names: Sequence[str],
    selector: Sequence[str],
    node: Sequence[str],
    command: str | None,
    every_node: bool,
    draining: "DrainOptions",
    path: Path | None,
    cluster: str | None,
    no_inventory: bool,
    resume: bool,
    command_ended: bool,
    status: bool,
    abort: bool,
    dry_run: bool,
    yes: bool,
    access: "Access",
    output: str,
    **settings: Any,
) -> int:
    """Service nodes in waves: drain, run a command, wait until each works, and uncordon.

    A wave is as large as --max-unavailable, the disruption budgets and the room allow. The roll stops at the
    first failure. Its state is in the cluster, so anyone can resume it.

    \b
    Example:
      nodeplan roll -l pool=web --max-unavailable 25% --surge --wait reboot \\
        --run 'ssh "$NODEPLAN_NODE_ADDRESS" sudo patch-and-reboot'
    """
    import asyncio

    import msgspec

    from nodeplan.kube.scope import Scope
    from nodeplan.operations.roll.settings import RollSettings
    from nodeplan_tui.cli import roll_run as rolling

    context = click.get_current_context()
    given = {
        name for name in context.params if context.get_parameter_source(name) is ParameterSource.COMMANDLINE
    }
    if resume + status + abort > 1:
        raise click.UsageError("Give only one of --resume, --status and --abort.")
    if (status or abort) and given - _FOR_STATUS:
        raise click.UsageError(
            f"--{'status' if status else 'abort'} takes no nodes, and no option of a roll."
        )
    if output in PAGES and not dry_run:
        raise click.UsageError(f"-o {output} is a page about a preview: add --dry-run.")
    if command_ended and not resume:
        raise click.UsageError("--command-ended goes only with --resume.")
    if settings["require_room"] and settings["accept_room"]:
        raise click.UsageError("--require-room and --accept-room contradict each other.")
    if no_inventory and (path or cluster):
        raise click.UsageError("--no-inventory cannot go with --inventory or --cluster.")
    if status or abort:
        return asyncio.run(
            rolling.abort(access, yes, output) if abort else rolling.show_status(access, output)
        )
    is_named = names or node or selector
    if every_node and is_named:
        raise click.UsageError("--all takes no nodes and no --selector.")
    if not (is_named or every_node or resume):
        raise click.UsageError("Name at least one node, choose some with --selector, or give --all.")
    scope = named_scope(names, node, selector) if is_named else Scope() if every_node else None
    request = rolling.Request(
        scope,
        msgspec.convert(settings | {"drain": draining}, RollSettings, from_attributes=True),
        given | ({"accept_room", "require_room"} if given & {"accept_room", "require_room"} else set()),
        command,
        None if no_inventory else (path, cluster),
        dry_run,
        yes,
        output,
        command_ended,
    )
    return asyncio.run((rolling.resume if resume else rolling.start)(access, request))
