"""The steps that several actions share."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from nodeplan.errors import NodeplanError
from nodeplan.kube.scope import short_name
from nodeplan.plan.build.inputs import NodeListing, read_node_listing
from nodeplan.plan.model import Plan
from nodeplan_tui.app.screens.main import MainScreen
from nodeplan_tui.app.screens.working import Waiting

_Result = TypeVar("_Result")


async def wait_for(
    main: MainScreen, title: str, message: str, work: Callable[[], Awaitable[_Result]]
) -> _Result | None:
    """The result of the work, or None if it was cancelled."""
    outcome = await main.app.push_screen_wait(Waiting(title, message, work))
    if isinstance(outcome, NodeplanError):
        raise outcome
    return outcome


async def planned(
    main: MainScreen, title: str, build: Callable[[NodeListing], Awaitable[Plan]]
) -> Plan | None:
    """From nodes that are read for it, as the commands read them. None if it was cancelled."""
    main.session.fleet.require_current()
    backend = main.session.require_backend()

    async def work() -> Plan:
        return await build(await read_node_listing(backend))

    return await wait_for(main, title, "Working out the changes and what they would do to pods…", work)


def chosen_live_names(main: MainScreen) -> tuple[tuple[str, ...], str]:
    """The nodes that are chosen on the screen in front, and words for them."""
    fleet = main.session.fleet
    fleet.require_current()
    names, words, _ = main.chosen
    live = tuple(name for name in names or () if name in fleet.nodes)
    if not live:
        raise NodeplanError("Select a node that is in the cluster first.")
    words = short_name(words) if words in live else words
    return live, words if len(live) == len(names or ()) else f"{len(live):,} of {words}"
