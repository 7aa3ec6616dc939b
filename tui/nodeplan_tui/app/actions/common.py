"""The steps that several actions share."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from nodeplan.errors import NodeplanError
from nodeplan.kube.node import Node
from nodeplan_tui.app.screens.main import MainScreen
from nodeplan_tui.app.screens.working import Waiting

_Result = TypeVar("_Result")


async def wait_for(
    main: MainScreen, title: str, message: str, work: Callable[[], Awaitable[_Result]]
) -> _Result | None:
    """None if it was cancelled."""
    outcome = await main.app.push_screen_wait(Waiting(title, message, work))
    if isinstance(outcome, NodeplanError):
        raise outcome
    return outcome


def chosen_live_nodes(main: MainScreen) -> tuple[list[Node], str]:
    """The marked nodes, else the cursor's, and words for them."""
    fleet = main.session.fleet
    fleet.require_current()
    names, words = main.nodes.marked_or_current
    nodes = [fleet.nodes[name] for name in names or () if name in fleet.nodes]
    if not nodes:
        raise NodeplanError("Select a node that is in the cluster first.")
    return nodes, words
