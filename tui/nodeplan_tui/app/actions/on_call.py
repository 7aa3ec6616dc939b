"""What the person on call looks at: one node, Pending pods, losses, weaknesses and spare nodes."""

from nodeplan.errors import NodeplanError
from nodeplan_tui.app.actions.common import chosen_live_names
from nodeplan_tui.app.actions.external_editor import open_editor_at
from nodeplan_tui.app.actions.maintenance import drain_nodes
from nodeplan_tui.app.actions.views import show_node_yaml
from nodeplan_tui.app.screens.main import MainScreen
from nodeplan_tui.app.screens.node import NodeScreen


async def open_node(main: MainScreen) -> None:
    node = main.nodes.body.current
    if node is None:
        return
    if node.live is None:
        raise NodeplanError(f"{node.name} is declared, but not in the cluster.")
    screen = NodeScreen(
        main.session, node.name, lambda: main.reporting_errors(show_node_yaml(main, node.name))
    )
    await main.app.push_screen_wait(screen)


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
    from nodeplan_tui.app.screens.what_if import WhatIfScreen

    names, words = chosen_live_names(main)
    if await main.app.push_screen_wait(WhatIfScreen(main.session, names)):
        await drain_nodes(main, names, words)


async def check(main: MainScreen) -> None:
    from nodeplan_tui.app.screens.searches import CheckScreen

    if chosen := await main.app.push_screen_wait(CheckScreen(main.session)):
        main.mark_nodes(chosen.names)


async def shrink(main: MainScreen) -> None:
    from nodeplan_tui.app.screens.searches import ShrinkScreen

    if chosen := await main.app.push_screen_wait(ShrinkScreen(main.session, main.nodes.body.marks)):
        main.mark_nodes(chosen.names)
        if chosen.to_drain:
            await drain_nodes(main, *chosen_live_names(main))
