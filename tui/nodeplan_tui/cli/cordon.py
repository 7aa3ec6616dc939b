"""`nodeplan cordon` and `nodeplan uncordon`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from nodeplan.errors import NodeplanError
from nodeplan.text import listed
from nodeplan_tui.cli.options import (
    access_options,
    bundle,
    dry_run_option,
    node_option,
    output_option,
    scope_of,
    selector_option,
    yes_option,
)
from nodeplan_tui.cli.output import DONE, ERROR, complain, confirm, show, show_json

if TYPE_CHECKING:
    from nodeplan.backend.protocol import Backend
    from nodeplan.cluster.connect import Access
    from nodeplan.kube.node import Node
    from nodeplan.nodes.scope import Scope


def _named_scope(names: Sequence[str], node: Sequence[str], selector: Sequence[str]) -> "Scope":
    scope = scope_of([name.removeprefix("node/") for name in (*names, *node)], selector)
    if not scope.is_narrowed:
        raise click.UsageError("Name at least one node, or choose some with --selector.")
    return scope


named_nodes = bundle(
    "scope",
    _named_scope,
    [click.argument("names", metavar="[NODE]...", nargs=-1), selector_option, node_option],
)


async def chosen_nodes(backend: "Backend", scope: "Scope") -> list["Node"]:
    from nodeplan.cluster.nodes import read_nodes

    nodes = await read_nodes(backend)
    if chosen := [nodes[name] for name in scope.choose(nodes)]:
        return chosen
    raise NodeplanError(f"No node{' of those named' if scope.names else ''} matches {scope.selector}.")


def question(verb: str, nodes: Sequence["Node"], backend: "Backend") -> str:
    names, target = listed([node.name for node in nodes]), backend.target
    return f"{verb} {names} in the context {target.context} ({target.mode}, {target.server})?"


def _command(verb: str, summary: str) -> click.Command:
    @click.command(verb, help=summary)
    @named_nodes
    @yes_option
    @dry_run_option
    @access_options
    @output_option
    def command(**options: Any) -> int:
        return _set_cordons(verb, **options)

    return command


cordon = _command("cordon", "Close nodes to new pods. Those that run there stay.")
uncordon = _command("uncordon", "Open nodes to new pods again.")


def _set_cordons(verb: str, scope: "Scope", yes: bool, dry_run: bool, access: "Access", output: str) -> int:
    import asyncio

    from nodeplan.maintenance.cordon import set_cordon

    cordoned = verb == "cordon"
    results: list[dict[str, Any]] = []

    async def set_one(backend: "Backend", node: "Node") -> None:
        try:
            changed = await set_cordon(backend, node, cordoned, dry_run=dry_run)
        except NodeplanError as error:
            results.append({"node": node.name, "changed": False, "error": str(error)})
            complain(f"{node.name}: {error}")
            return
        results.append({"node": node.name, "changed": changed, "error": None})
        if output == "text":
            show([f"{node.name}: {('would be ' if dry_run else '') if changed else 'already '}{verb}ed"])

    async def run() -> None:
        async with access.open() as backend:
            backend.require_writable()
            nodes = await chosen_nodes(backend, scope)
            if differing := [node for node in nodes if node.spec.unschedulable != cordoned]:
                confirm(question(verb.capitalize(), differing, backend), yes=yes or dry_run)
            for node in nodes:
                await set_one(backend, node)

    asyncio.run(run())
    if output == "json":
        show_json({"version": 1, "dry_run": dry_run, "cordoned": cordoned, "nodes": results})
    return ERROR if any(result["error"] for result in results) else DONE
