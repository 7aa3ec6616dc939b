"""Cordon and drain, on the mock."""

from nodeplan.kube.resources import NODES, PODS
from tests.operations.roll.test_waves import app, budget
from tests.support.driving import SMALL
from tests.support.objects import node_object
from tests.support.workloads import budget_object, daemon_set_object, pod_object, toleration


def evicted(ui):
    return [write.name for write in ui.mock.writes if write.resource == PODS and not write.dry_run]


def stored(ui):
    return [write for write in ui.mock.writes if not write.dry_run]


async def test_a_cordon_has_a_dry_run_and_a_reason_that_the_list_and_the_history_show(lab):
    async with lab() as ui:
        await ui.press("j", "c")
        await ui.dialog("Cordon: b", "will take no new pods")
        await ui.press("shift+tab", *"bad disk", "enter", "d")
        await ui.dialog("Dry run of b", "checked b", "esc: close")
        assert stored(ui) == []
        await ui.press("escape")
        await ui.dialog("Cordon?", "Reason bad disk")
        await ui.approve()
        await ui.close("1 node cordoned")
        await ui.until(lambda: "SchedulingDisabled" in ui.row("b") and "bad disk" in ui.row("b"))
        await ui.see("CORDONED")
        await ui.press("u")
        await ui.approve()
        await ui.close("1 node uncordoned")
        assert not ui.mock_node("b")["spec"].get("unschedulable")
        await ui.no_longer_see("CORDONED")
        await ui.press("H")
        await ui.dialog("uncordon of b", "bad disk")
        await ui.press("/", *"disk", "enter")
        await ui.no_longer_see("uncordon of")
        await ui.dialog("cordon of b")


async def test_the_list_says_which_program_cordoned_a_node(lab):
    async with lab() as ui:
        ui.mock.edit(NODES, "a", {"spec": {"unschedulable": True}}, manager="kured")
        await ui.until(lambda: "by kured" in ui.row("a"))


async def test_a_drain_needs_its_flags(lab):
    pods = [
        pod_object("bare", "a"),
        pod_object("agent", "a", owner="DaemonSet/agent"),
        daemon_set_object("agent"),
    ]
    async with lab([node_object("a"), *pods], size=SMALL) as ui:
        await ui.press("r")
        await ui.dialog("refused default/bare", "It needs --force", "cordons first")
        assert "emptyDir" not in ui.text()
        await ui.pilot.click("#yes")
        await ui.press("d", "G")
        await ui.dialog("skip default/agent")
        assert ui.mock.writes == []
        ui.app.screen.query_one("#no").focus()
        await ui.press("1")
        await ui.dialog("✓ 1 Lose work for good", "1 pod to evict")
        await ui.approve()
        await ui.close("Drained: 1 pod gone", "a empty")
        assert evicted(ui) == ["bare"]


def held_by_a_budget():
    return [
        *map(node_object, "abc"),
        pod_object("free", "a", owner="Deployment/free"),
        pod_object("held", "b", owner="Deployment/held", labels={"app": "held"}),
        budget_object("keep", {"app": "held"}),
    ]


async def test_a_drain_shows_its_clock_its_empty_nodes_and_what_a_pod_waits_for(lab):
    async with lab(held_by_a_budget(), size=SMALL) as ui:
        await ui.press("space", "j", "space", "r")
        await ui.dialog("the 2 marked nodes (a, b)", "blocked default/held", "It needs --accept default/held")
        await ui.press("shift+tab", "shift+tab", "shift+tab", "space", "tab", "tab", "tab")
        await ui.no_longer_see("It needs")
        await ui.approve()
        await ui.dialog(
            "Elapsed 0:0", "deadline", "in 4:5", "a empty", "b 1 pod left", "default/held blocked"
        )
        await ui.press("escape")
        await ui.close("Stopped.", "the cordon stays")
        assert ui.mock.read(PODS, "held", "default")


async def test_a_drain_keeps_to_the_timeout_that_is_typed(lab):
    async with lab(held_by_a_budget()) as ui:
        await ui.press("j", "r")
        await ui.dialog("Timeout 300s")
        await ui.press("shift+tab", "shift+tab", "shift+tab", "space", "tab", *"soon")
        await ui.dialog("Timeout: ")
        await ui.press("ctrl+u", *"300ms", "enter", "enter")
        await ui.approve()
        await ui.close("The timeout of 0.3 s ran out", "default/held timed out")


async def test_ticking_a_surge_plans_the_drain_again_and_outlasts_a_dry_run(lab):
    async with lab([*map(node_object, "ab"), *app("wiki", "a"), budget("wiki", 1, 0)], size=SMALL) as ui:
        await ui.press("r")
        await ui.dialog("It needs --surge")
        await ui.press("shift+tab", "shift+tab", "shift+tab", "space")
        await ui.dialog("✓ 1 Add a replica first", "1 pod to evict")
        await ui.press("d")
        await ui.dialog("Dry run of a", "esc: close")
        await ui.press("escape")
        await ui.dialog("✓ 1 Add a replica first")
        await ui.approve()
        await ui.close("Drained: 1 pod gone")
        assert [write.name for write in stored(ui)][:3] == ["a", "wiki", "wiki-0"]


async def test_a_no_schedule_taint_offers_to_drain_only_the_pods_that_do_not_tolerate_it(inventory, lab):
    inventory.write_text("cluster: lab\nnodes: [{name: a, taints: ['dedicated=db:NoSchedule']}]\n")
    pods = [
        pod_object("web", "a", owner="Deployment/web"),
        pod_object("db", "a", owner="StatefulSet/db", tolerations=[toleration("dedicated")]),
    ]
    async with lab([*map(node_object, "ab"), *pods]) as ui:
        await ui.see("1 pod does not tolerate a new taint and stays", within="DiffPane")
        await ui.press("a")
        await ui.approve()
        await ui.dialog("1 node change applied", "esc: close")
        await ui.press("escape")
        await ui.dialog("1 pod does not tolerate the new taint", "Drain them")
        await ui.press("j", "enter")
        await ui.dialog("evict default/web", "No node is cordoned", "room for 1 pod")
        await ui.approve()
        await ui.close("Evicted: 1 pod gone")
        assert evicted(ui) == ["web"]
        assert not ui.mock_node("a")["spec"].get("unschedulable")
        await ui.press("H", "enter")
        await ui.dialog("eviction of default/web")
        await ui.press("l")
        await ui.dialog("1 pod evicted from a")
