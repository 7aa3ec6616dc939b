"""Options that several commands share. Each decorator hands its command one ready-made argument."""

import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nodeplan.text import checked_reason
from nodeplan_tui.cli.output import interject

if TYPE_CHECKING:
    from nodeplan.cluster.connect import Access
    from nodeplan.kube.scope import Scope

Command = Callable[..., int]
Decorator = Callable[[Any], Any]

FILE = click.Path(path_type=Path, readable=False)

path_argument = click.argument("path", type=FILE, default=".")
cluster_option = click.option(
    "--cluster", metavar="NAME", help="Which cluster, when PATH is a project's root."
)
output_option = click.option(
    "-o", "--output", type=click.Choice(["text", "json"]), default="text", help="The form of the result."
)
PAGES = ("markdown", "html")
page_output_option = click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "json", *PAGES]),
    default="text",
    help="The form of the result. html is one file, for someone with no access to the cluster.",
)
yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask. Needed without a terminal.")
dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Have the server check each write, and store none."
)
all_option = click.option(
    "--all", "every_cluster", is_flag=True, help="Every clusters/*/cluster.yaml under PATH, a project's root."
)
reason_option = click.option(
    "--reason",
    default="",
    type=checked_reason,
    metavar="TEXT",
    help="Why, for the history and for colleagues.",
)
require_room_option = click.option(
    "--require-room", is_flag=True, help="Refuse unless every pod that must move is sure to find room."
)


def bundle(name: str, build: Callable[..., object], options: Sequence[Decorator]) -> Decorator:
    """The options' values go to `build`, by its parameters' names, and its result to the command."""
    parameters = build.__code__.co_varnames[: build.__code__.co_argcount]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def bundled(**values: Any) -> int:
            built = build(**{parameter: values.pop(parameter) for parameter in parameters})
            return command(**values, **{name: built})

        return functools.reduce(lambda inner, option: option(inner), reversed(options), bundled)

    return decorate


def _access_options(**settings: Any) -> list[Decorator]:
    option = functools.partial(click.option, **settings)
    return [
        option("--kubeconfig", type=FILE, help="Instead of KUBECONFIG and ~/.kube/config."),
        option("--context", metavar="NAME", help="Instead of the current context."),
        option(
            "--mock",
            type=FILE,
            multiple=True,
            metavar="PATH",
            help="Use a snapshot or a dump: a file, folder, archive or -. May be repeated.",
        ),
        option("--read-only", is_flag=True, help="Refuse every write, dry runs included."),
    ]


def _access(
    kubeconfig: Path | None, context: str | None, mock: tuple[Path, ...], read_only: bool
) -> "Access":
    from nodeplan.cluster.connect import Access

    # A command may open its cluster several times, and says each line once.
    return Access(kubeconfig, context, mock, read_only, functools.cache(interject))


access_options = bundle("access", _access, _access_options())


def offline(command: Command) -> Command:
    """Takes the connection options and needs none, so that one alias or script can pass them to all."""
    unused = _access_options(hidden=True, expose_value=False)
    return functools.reduce(lambda inner, option: option(inner), unused, command)


def scope_of(node: Sequence[str], selector: Sequence[str]) -> "Scope":
    from nodeplan.kube.scope import Scope
    from nodeplan.kube.selectors import Selector

    # An unset variable in a script must not widen a write to every node.
    if not all(text.strip() for text in selector):
        raise click.BadParameter("it is empty. Leave it out to mean every node.", param_hint="--selector")
    try:
        return Scope(tuple(node), Selector.parse(",".join(selector)), is_typed=True)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--selector") from error


selector_option = click.option("-l", "--selector", multiple=True, help="Only nodes whose live labels match.")
node_option = click.option("--node", metavar="NAME", multiple=True, help="Only this node. Can be repeated.")
scope_options = bundle("scope", scope_of, [selector_option, node_option])


def named_scope(names: Sequence[str], node: Sequence[str], selector: Sequence[str]) -> "Scope":
    scope = scope_of([re.sub("^(nodes?|no)/", "", name) for name in (*names, *node)], selector)
    if not scope.is_narrowed:
        raise click.UsageError("Name at least one node, or choose some with --selector.")
    return scope


named_nodes = bundle(
    "scope",
    named_scope,
    [click.argument("names", metavar="[NODE]...", nargs=-1), selector_option, node_option],
)
