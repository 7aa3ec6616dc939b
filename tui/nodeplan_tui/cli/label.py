"""`nodeplan label`, `taint` and `annotate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nodeplan_tui.cli.options import (
    FILE,
    access_options,
    cluster_option,
    named_scope,
    node_option,
    output_option,
    scope_of,
    selector_option,
    yes_option,
)
from nodeplan_tui.cli.output import DONE, ERROR, activity, say, warn
from nodeplan_tui.cli.plan_options import apply_options

if TYPE_CHECKING:
    from nodeplan.cluster.connect import Access
    from nodeplan.plan.execute.executor import ApplyOptions

_KIND_NAMES = ("node", "nodes", "no")


def _command(name: str, field: str, form: str, example: str) -> click.Command:
    help_text = (
        f"Set or remove {field}s on nodes, with the impact first and an undo after.\n\n"
        f"As in kubectl, {form} sets and KEY- removes. It needs no inventory, and adds no prefix.\n\n"
        f"\b\nExample:\n  nodeplan {name} {example}"
    )

    @click.command(name, help=help_text, short_help=f"Set or remove {field}s on nodes, as kubectl does.")
    @click.argument("words", metavar=f"[NODE]... {form}|KEY-...", nargs=-1, required=True)
    @selector_option
    @node_option
    @click.option("--all", "every_node", is_flag=True, help="Every node.")
    @click.option("--overwrite", is_flag=True, help="Replace a value that is there.")
    @click.option("--save", is_flag=True, help="Write the change into the inventory as well.")
    @click.option("--inventory", "path", type=FILE, metavar="PATH", help="Instead of the one in this folder.")
    @cluster_option
    @yes_option
    @apply_options
    @access_options
    @output_option
    def command(**options: Any) -> int:
        return _change(field, **options)

    return command


label = _command("label", "label", "KEY=VALUE", "gpu-01 gpu-02 example.com/team=ml example.com/retired-")
taint = _command("taint", "taint", "KEY[=VALUE]:EFFECT", "-l example.com/tier=db dedicated=db:NoSchedule")
annotate = _command("annotate", "annotation", "KEY=VALUE", "gpu-01 example.com/ticket=OPS-12 --save")


def _change(
    field: str,
    words: Sequence[str],
    selector: Sequence[str],
    node: Sequence[str],
    every_node: bool,
    overwrite: bool,
    save: bool,
    path: Path | None,
    cluster: str | None,
    yes: bool,
    applying: "ApplyOptions",
    access: "Access",
    output: str,
) -> int:
    import asyncio
    from dataclasses import replace

    from nodeplan.diagnostics import Diagnostic
    from nodeplan.kube.node import Field
    from nodeplan.plan.build.inputs import inventory_here, read_node_listing
    from nodeplan.plan.build.one_line import build_one_line, changes_for, is_change, parse_wanted
    from nodeplan_tui.cli.running import carry_out

    names = [word for word in words if not is_change(word)]
    if not (wanted := parse_wanted(Field(field), filter(is_change, words))):
        form = "key=value:NoSchedule" if field == "taint" else "key=value"
        raise click.UsageError(f"Say what to change: {form} sets, and key- removes.")

    async def run() -> bool:
        async with access.open() as backend:
            backend.require_writable()
            with activity("Reading the nodes") as on_stage:
                listing = await read_node_listing(backend)
                # kubectl's form has the kind first.
                if names and names[0] in _KIND_NAMES and names[0] not in listing.nodes:
                    del names[0]
                scope = (
                    scope_of([*names, *node], selector) if every_node else named_scope(names, node, selector)
                )
                nodes = scope.live(listing.nodes)
                inventory = await inventory_here(backend, path or (Path() if save else None), cluster, warn)
                plan = await build_one_line(
                    wanted,
                    nodes,
                    listing,
                    overwrite=overwrite,
                    inventory=inventory,
                    saves=save,
                    on_stage=on_stage,
                )
            if not (inventory and save):
                return (await carry_out(plan, backend, applying, yes=yes, output=output)).ok
            from nodeplan.inventory.editor.editor import save_changes

            changes = [change for each in nodes for change in changes_for(wanted, each)]
            if note := save_changes(inventory, changes, listing.nodes, dry_run=True).note:
                plan = plan.with_diagnostics(Diagnostic.warning("newly_covered", note))
            result = await carry_out(plan, backend, applying, yes=yes, output=output)
            unwritten = {each.node for each in result.nodes.nodes if each.state != "applied"}
            if (
                kept := [change for change in changes if change.node not in unwritten]
            ) and not applying.dry_run:
                say(str(replace(save_changes(inventory, kept, listing.nodes), note="")))
            return result.ok

    return DONE if asyncio.run(run()) else ERROR
