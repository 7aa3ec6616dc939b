"""`nodeplan drain`."""

from typing import TYPE_CHECKING

import click

from nodeplan.text import printable
from nodeplan_tui.cli.cordon import chosen_nodes, named_nodes, question
from nodeplan_tui.cli.options import access_options, dry_run_option, output_option, yes_option
from nodeplan_tui.cli.output import DONE, ERROR, activity, complain, confirm, say, show, show_json, warn
from nodeplan_tui.cli.plan_options import Seconds

if TYPE_CHECKING:
    from nodeplan.cluster.connect import Access
    from nodeplan.maintenance.drain import DrainPreview
    from nodeplan.nodes.scope import Scope


@click.command()
@named_nodes
@click.option("--force", is_flag=True, help="Also evict pods that have no owner. They do not come back.")
@click.option(
    "--delete-emptydir-data", is_flag=True, help="Also evict pods with an emptyDir, losing its data."
)
@click.option("--ignore-daemonsets", is_flag=True, expose_value=False, help="As in kubectl; always on here.")
@click.option(
    "--timeout", type=Seconds(), default=300, show_default=True, help="For the whole drain; 0 waits for ever."
)
@yes_option
@dry_run_option
@access_options
@output_option
def drain(
    scope: "Scope",
    force: bool,
    delete_emptydir_data: bool,
    timeout: float,
    yes: bool,
    dry_run: bool,
    access: "Access",
    output: str,
) -> int:
    """Cordon nodes and evict their pods, within disruption budgets.

    A verdict for each pod comes first. DaemonSet and mirror pods stay. Ctrl+C stops, and leaves the cordon.
    """
    import asyncio

    from nodeplan.maintenance import eviction as draining
    from nodeplan.maintenance.drain import DrainOptions, preview_drain

    options, as_json = DrainOptions(force, delete_emptydir_data, timeout), output == "json"

    async def run() -> int:
        async with access.open() as backend:
            with activity("Reading the nodes and their pods"):
                preview = await preview_drain(backend, await chosen_nodes(backend, scope), options)
            _show_preview(preview, as_json)
            if preview.refusal:
                if as_json:
                    show_json({"version": 1, **preview.as_json(), "drained": False})
                raise draining.DrainRefused(preview.refusal)
            backend.require_writable()
            confirm(question("Drain", preview.nodes, backend), yes=yes or dry_run)
            try:
                result = await draining.drain(
                    backend, preview, dry_run=dry_run, on_progress=lambda event: say(str(event))
                )
            except asyncio.CancelledError:
                if not dry_run:
                    say("Evicted pods are not brought back, and the cordon stays until `nodeplan uncordon`.")
                raise
        if as_json:
            show_json({"version": 1, **preview.as_json(), **result.as_json()})
        if not result.ok:
            complain(result.summary)
        elif not as_json:
            show([result.summary])
        return DONE if result.ok else ERROR

    return asyncio.run(run())


def _show_preview(preview: "DrainPreview", as_json: bool) -> None:
    lines = [*map(str, preview.verdicts), preview.summary]
    if as_json:
        # Whoever answers the question must still see what it is about.
        say("\n".join(map(printable, lines)))
    else:
        show(lines)
    for note in preview.not_judged:
        warn(note)
