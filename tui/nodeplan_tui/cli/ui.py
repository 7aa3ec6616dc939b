"""`nodeplan ui`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from nodeplan.errors import NodeplanError
from nodeplan_tui.app.terminal import outlive_the_terminal, require_terminal
from nodeplan_tui.cli.options import access_options, cluster_option, path_argument, scope_options
from nodeplan_tui.cli.output import DONE, ERROR, say
from nodeplan_tui.cli.plan_options import concurrency_option, force_conflicts_option

if TYPE_CHECKING:
    from nodeplan.cluster.connect import Access
    from nodeplan.kube.scope import Scope
    from nodeplan_tui.app.state.launch import Launch


@click.command()
@path_argument
@cluster_option
@scope_options
@concurrency_option
@force_conflicts_option
@access_options
def ui(
    path: Path,
    cluster: str | None,
    scope: "Scope",
    concurrency: int | None,
    force_conflicts: bool,
    access: "Access",
) -> int:
    """Open the app. This is the default command.

    With no inventory at PATH, it browses the current context and offers to import one.

    \b
    Example:
      nodeplan ui clusters/prod --read-only
    """
    from nodeplan.plan.execute.batches import Rollout
    from nodeplan.steps import PartOptions
    from nodeplan_tui.app.state.launch import Launch

    if not path.exists():
        raise NodeplanError(f"There is no file or folder {path}.")
    rollout = Rollout(concurrency) if concurrency else Rollout(widens=True)
    return open_app(
        Launch(path, access, cluster, scope, rollout=rollout, manifests=PartOptions(force_conflicts))
    )


def open_app(launch: "Launch") -> int:
    require_terminal()
    outlive_the_terminal()
    from dataclasses import replace

    from nodeplan_tui.app.start import run_app

    # The app shows what was read of a dump itself.
    access = replace(launch.access, say=lambda line: None)
    if notice := run_app(replace(launch, access=access)):
        say(notice)
        return ERROR
    return DONE
