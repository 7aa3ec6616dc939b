"""A roll by the app's keys, under the real scheduler and controllers."""

import asyncio

from textual.widgets import Input

from tests.support.driving import open_app
from tests.support.objects import node_object
from tests.support.onlooker import Onlooker
from tests.support.rolling import Witness, add_fleet, traces


async def ask_for(ui, command, *keys):
    await ui.dialog("Max unavailable", "runs here for each empty node")
    assert isinstance(ui.app.focused, Input)
    ui.app.focused.insert_text_at_cursor(command)
    await ui.press(*keys, "enter")
    await ui.approve()


async def test_a_roll_is_paused_and_ends_with_no_service_harmed(busy_cluster, program, tmp_path):
    least = await asyncio.to_thread(add_fleet, busy_cluster, 6, 2)
    witness, go = Witness(busy_cluster, tmp_path, program("kubectl")), tmp_path / "go"
    with Onlooker(busy_cluster) as onlooker:
        async with open_app(tmp_path, kubeconfig=busy_cluster.kubeconfig) as ui:
            await ui.see("6 nodes")
            await ui.press("ctrl+a", "R")
            command = f"{witness.command}; until [ -e {go} ]; do sleep 0.05; done"
            await ask_for(ui, command, "tab", "space", "tab", "3", "tab", "tab", "space")
            await ui.see("Wave 1 in zone-", "being serviced")
            await ui.press("p")
            await ui.see("It pauses after this wave")
            go.touch()
            await ui.see("Paused. p goes on.")
            assert 0 < len(witness.nodes) <= 3
            assert not any(it["spec"].get("unschedulable") for it in busy_cluster.nodes().values())
            await ui.press("p")
            for done in range(2, 7):
                await ui.until(lambda done=done: len(witness.nodes) >= done, f"{done} nodes")
            await ui.close("Rolled: 6 of 6 nodes done")
    assert sorted(witness.nodes) == sorted(busy_cluster.nodes())
    assert all(onlooker.fewest[app] >= count for app, count in least.items()), onlooker.fewest
    assert not traces(busy_cluster)


async def test_a_failed_command_is_shown_as_text_and_the_roll_is_resumed(busy_cluster, tmp_path):
    busy_cluster.add_nodes(node_object("a"), node_object("b"))
    async with open_app(tmp_path, kubeconfig=busy_cluster.kubeconfig) as ui:
        await ui.see("2 nodes")
        await ui.press("ctrl+a", "R")
        await ask_for(ui, r"printf '[b]no\033[2J disk'; exit 3", "tab", "space")
        await ui.dialog("exited with 3", "[b]no", "Still cordoned: a", "esc: close")
        assert "\x1b" not in ui.text()
        await ui.close()
        await ui.press("R")
        await ui.dialog("A roll is unfinished")
        await ui.press("r")
        await ask_for(ui, "true")
        await ui.close("Rolled: 2 of 2 nodes done")
    assert not traces(busy_cluster)
