"""`nodeplan ui`."""

import gc
import os
import sys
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
    from nodeplan.nodes.scope import Scope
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

    Example: nodeplan ui clusters/prod --read-only
    """
    from nodeplan.plan.batches import Rollout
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
    # Most keys take two frames, and the second waits for Textual's clock.
    os.environ.setdefault("TEXTUAL_FPS", "120")
    from nodeplan_tui.app.shell import NodeplanApp

    # Many short collections: the few long ones that suit a command would hold up a key.
    gc.set_threshold(5000, 1, 100)
    # A key waits this long for its turn, many times over, while a thread simulates or compares.
    sys.setswitchinterval(0.001)
    if notice := NodeplanApp(launch).run_app():
        say(notice)
        return ERROR
    return DONE
