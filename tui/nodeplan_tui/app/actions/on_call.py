"""What the person on call looks at: one node, Pending pods, losses, weaknesses and spare nodes."""

from typing import TYPE_CHECKING

from nodeplan.errors import NodeplanError
from nodeplan_tui.app.actions.common import chosen_live_names
from nodeplan_tui.app.actions.external_editor import open_editor_at
from nodeplan_tui.app.actions.maintenance import drain
from nodeplan_tui.app.screens.main import MainScreen
from nodeplan_tui.app.screens.node import NodeScreen

if TYPE_CHECKING:
    from nodeplan_tui.app.screens.what_if_questions import Going


async def open_node(main: MainScreen) -> None:
    if not (name := main.chosen.current):
        return
    if (node := main.session.fleet.nodes.get(name)) is None:
        declared = " declared, but" * (name in main.session.fleet.plans)
        raise NodeplanError(f"{name} is{declared} not in the cluster.")
    await main.app.push_screen_wait(NodeScreen(main.session, node))


async def pending(main: MainScreen) -> None:
    # The simulation loads numpy, which a look at one node should not wait for.
    from nodeplan_tui.app.screens.pending import PendingScreen

    main.session.fleet.require_current()
    screen = PendingScreen(
        main.session, lambda location: main.reporting_errors(open_editor_at(main, location))
    )
    if name := await main.app.push_screen_wait(screen):
        main.show_node(name)


async def what_if(main: MainScreen) -> None:
    from nodeplan_tui.app.screens.what_if_questions import Going

    names, words = chosen_live_names(main)
    await _what_if(
        main, Going(names, words, is_of_cursor=main.chosen.words == main.chosen.current), "drained"
    )


async def each_zone(main: MainScreen) -> None:
    from nodeplan_tui.app.screens.what_if_questions import Going

    await _what_if(main, Going.in_turn("zone"), "failed")


async def each_node(main: MainScreen) -> None:
    from nodeplan_tui.app.screens.what_if_questions import Going

    await _what_if(main, Going.in_turn("node"), "drained")


async def _what_if(main: MainScreen, going: "Going", loss: str) -> None:
    from nodeplan.scheduling.simulator.scenario import Loss
    from nodeplan_tui.app.screens.what_if import WhatIfScreen

    main.session.fleet.require_current()
    if names := await main.app.push_screen_wait(WhatIfScreen(main.session, going, Loss(loss))):
        main.mark_nodes(names)


async def check(main: MainScreen) -> None:
    from nodeplan_tui.app.screens.searches import CheckScreen

    if chosen := await main.app.push_screen_wait(CheckScreen(main.session)):
        main.mark_nodes(chosen.names)


async def shrink(main: MainScreen) -> None:
    from nodeplan_tui.app.screens.searches import ShrinkScreen

    if chosen := await main.app.push_screen_wait(ShrinkScreen(main.session, main.nodes.body.marks)):
        main.mark_nodes(chosen.names)
        if chosen.to_drain:
            await drain(main)
