"""The what-if workbench, and the details of a finding."""

from tests.support.driving import SMALL
from tests.support.sized import sized_node, sized_pod

ZONE = "topology.kubernetes.io/zone"


def two_zones():
    nodes = [sized_node(f"{name}.example.net", {ZONE: name[0]}) for name in ("a1", "a2", "b1")]
    pods = [
        sized_pod(f"web-{at}", node["metadata"]["name"], cpu="3", owner="Deployment/web")
        for at, node in enumerate(nodes[:2])
    ]
    return [*nodes, *pods, sized_pod("bare", "a1.example.net", cpu="100m")]


async def test_the_details_follow_the_cursor_and_lead_to_the_nodes(browse):
    async with browse(two_zones(), SMALL) as ui:
        await ui.press("space", "j", "space", "W")
        await ui.dialog("If a1, a2 are drained (2 of 3 nodes): 1 lost, 1 interrupted")
        await ui.see("Pod default/bare", "Fix Run it under a controller", "Nodes a1", within=".details")
        await ui.press("j")
        await ui.see("Deployment default/web", "Nodes a1, a2", within=".details")
        await ui.press("k", "o")
        await ui.at_main()
        assert ui.main.nodes.body.marks == {"a1.example.net"}


async def test_each_zone_then_one_of_them_then_more_nodes_then_the_drain(browse):
    async with browse(two_zones()) as ui:
        await ui.press("W")
        await ui.dialog("If a1 is drained")
        await ui.press("s", *"each zone", "enter")
        await ui.dialog("Each zone drained in turn", "a 2 of 2 no room 1", "b 1 of 1 fits 0")
        await ui.press("shift+tab")
        await ui.dialog("(•) Failed", "Each zone failed in turn")
        await ui.press("enter")
        await ui.dialog("Nodes zone a", "If zone a fails (2 of 3 nodes)", "interrupted default/web 2 → 1")
        await ui.press("+", "down", "down", "enter")
        await ui.dialog("How many like b1?")
        await ui.press("0", "enter")
        await ui.dialog("give a number from 1")
        await ui.press("backspace", "2", "enter")
        await ui.dialog("(2 of 5 nodes), with 2 more nodes like b1", "Fits: there is room for 2 pods")
        await ui.press("m")
        await ui.dialog("Map · If zone a fails", "× failed: 2", "+ added: 2")
        await ui.press("escape", "x")
        await ui.dialog("If zone a fails (2 of 3 nodes):")
        await ui.press("r")
        await ui.dialog("Drain: zone a (a1, a2)", "lost default/bare", "CPU NOW CPU AFTER")
        assert not ui.mock.writes


async def test_keys_typed_ahead_reach_the_workbench_and_escape_leads_back_from_one_zone(browse):
    async with browse(two_zones()) as ui:
        await ui.ready()
        ui.send("W", "s", *"each zone", "enter")
        await ui.dialog("Each zone drained in turn")
        await ui.press("enter")
        await ui.dialog("If zone a is drained")
        await ui.press("escape")
        await ui.dialog("Each zone drained in turn")
        await ui.press("escape")
        await ui.at_main()


async def test_a_file_is_proposed_and_a_fault_in_it_is_named(production, tmp_path):
    (broken := tmp_path / "broken.yaml").write_text("kind: [Deployment\n")
    async with production() as ui:
        await ui.press("W")
        await ui.dialog("is drained")
        await ui.press("f", *str(broken), "enter")
        await ui.dialog("broken.yaml:2", "is drained")
        await ui.press("f", *"black", "tab", "enter")
        await ui.dialog("If deployed: 1 degraded", "Deployment shop/flash-sale 0 24", "Fewest nodes to add")
        await ui.press("+", "enter")
        await ui.dialog("more nodes like", "no workload is harmed", "flash-sale 0 24 24")


async def test_a_read_only_workbench_offers_no_write(browse):
    async with browse(two_zones(), read_only=True) as ui:
        await ui.press("W")
        await ui.dialog("If a1 is drained")
        await ui.press("r", "c", "?")
        await ui.dialog("Keys", "Switch between drained, removed and failed")
        assert "Drain" not in ui.text() and not ui.mock.writes
