"""Load, health, pods and verdicts, on the mock and with no inventory."""

from contextlib import nullcontext

from nodeplan.cluster.backend.errors import Forbidden
from nodeplan.kube.resources import EVENTS, NODE_METRICS, NODES, PODS
from tests.app.test_habits import HOSTILE, SPELLED_OUT
from tests.support.driving import SMALL
from tests.support.sized import container, node_event, node_metrics, sized_node, sized_pod, with_condition
from tests.support.workloads import budget_object

DOMAIN = ".eu-west-1.compute.internal"


def cluster():
    web = {"owner": "Deployment/web", "labels": {"app": "web"}}
    limited = [container(cpu="2", memory="2Gi", limits={"memory": "12Gi", "nvidia.com/gpu": "1"})]
    return [
        sized_node("full", more={"nvidia.com/gpu": "2"}),
        sized_node("half"),
        with_condition(sized_node("sick"), "Ready", "False", "KubeletNotReady", "PLEG is not healthy"),
        with_condition(sized_node("tight"), "DiskPressure", "True", "KubeletHasDiskPressure"),
        sized_pod("shop/web-1", "full", cpu="1800m", **web),
        sized_pod("shop/train-0", "full", owner="StatefulSet/train", containers=limited),
        sized_pod("shop/web-2", "half", cpu="2", memory="4Gi", **web),
        sized_pod("shop/done", "half", phase="Succeeded"),
        sized_pod("shop/big-1", cpu="5", owner="Deployment/big"),
        budget_object("shop/web", {"app": "web"}),
        node_event("sick", "ContainerGCFailed", "rpc error: deadline exceeded", count=4),
    ]


async def test_an_answer_is_never_saved_over_a_file(browse, tmp_path):
    (page := tmp_path / "notes.md").write_text("mine")
    async with browse(cluster()) as ui:
        await ui.press("W")
        await ui.dialog("What if", "If full is drained")
        await ui.press("ctrl+s")
        await ui.dialog("Save as", "what-if.html")
        await ui.type(str(page))
        await ui.press("enter")
        await ui.dialog("Not saved:")
    assert page.read_text() == "mine"


async def test_the_list_shows_load_and_trouble_and_follows_pods(browse):
    async with browse(cluster()) as ui:
        await ui.see("4 nodes 1 NotReady 1 under pressure 1 pod Pending")
        assert ui.row("full").startswith("full Ready 95% ■■■■■■■· 37% ■■■····· 2 1/2")
        assert ui.row("half").startswith("half Ready 50% ■■■■···· 50% ■■■■···· 1 ")
        assert ui.row("tight").startswith("tight Ready,DiskPressure 0%")
        assert "USED" not in ui.text()
        await ui.press("M", "g")
        await ui.until(lambda: ui.rows()[:2] == ["half", "full"])
        ui.mock.put(sized_pod("late", "tight", memory="7Gi"))
        await ui.until(lambda: ui.rows()[:3] == ["tight", "half", "full"])
        await ui.press("ctrl+z")
        await ui.until(lambda: sorted(ui.rows()) == ["sick", "tight"])


async def test_a_nodes_load_is_unknown_for_as_long_as_it_has_a_pod_that_cannot_be_read(browse):
    async with browse([sized_node("a"), sized_pod("web", "a"), sized_pod("odd", "a", cpu="lots")]) as ui:
        assert ui.row("a").startswith("a Ready ? ?")
        ui.mock.put(sized_pod("odd", "a", cpu="2"))
        await ui.until(lambda: " 75% " in ui.row("a"))


async def test_every_column_sorts_both_ways(browse):
    async with browse([*cluster(), node_metrics("half", "3100000000n", "1Gi")], SMALL) as ui:
        table = ui.main.nodes.body
        await ui.press("ctrl+w", "ctrl+w")
        titles = [column.title for column in table.fitted.sortable]
        assert {"CPU", "MEM", "PODS", "GPU", "CPU-USED", "MEM-USED", "VERSION", "AGE"} < set(titles)
        for title in titles[1:]:
            await ui.press("O")
            await ui.until(lambda title=title: f"{title}↑" in ui.text() or f"{title}↓" in ui.text())
            before = ui.rows()
            assert title != "CPU-USED" or " 77% " in ui.row(before[0])
            await ui.press("V")
            await ui.until(lambda before=before: ui.rows() == before[::-1])


async def test_long_names_leave_room_for_status_and_load(browse):
    names = [f"ip-10-120-14-{number}{DOMAIN}" for number in (100, 7)]
    sick = with_condition(sized_node(names[0]), "Ready", "Unknown")
    sick["spec"]["unschedulable"] = True
    async with browse([sick, sized_node(names[1])], SMALL) as ui:
        await ui.see(f"Nodes · …{DOMAIN}", "NAME↑ STATUS CPU MEM")
        row = ui.row("ip-10-120-14-100…")
        assert "NotReady,Cordoned 0% ····· 0% ·····" in row and "SYNC" not in ui.text()
        await ui.press("ctrl+a", "C")
        assert ui.app.clipboard == " ".join(names)
        await ui.see("2 marked")
        await ui.press("ctrl+a")
        await ui.no_longer_see("marked")


async def test_a_node_shows_why_it_is_sick_and_what_a_drain_would_do(browse):
    async with browse(cluster(), read_only=True) as ui:
        await ui.press("j", "j", "enter")
        await ui.dialog(
            "Node sick",
            "Last heartbeat: 7m ago",
            "Ready False 3h KubeletNotReady PLEG is not healthy",
            "5m ! ContainerGCFailed rpc error: deadline exceeded (4 times) kubelet",
            "Kubelet v1.34.3",
        )
        await ui.press("y")
        await ui.dialog("kind: Node")
        await ui.press("/", *"pleg", "enter")
        assert "PLEG" in ui.app.screen.outline.cursor_text
        await ui.press("/", *"nowhere")
        await ui.dialog("Nothing here holds 'nowhere'")
        await ui.press("escape", "escape")
        await ui.close("Conditions")
        await ui.press("g", "enter")
        await ui.dialog(
            "cpu 4 4 3.8 95% 0 0%",
            "memory 8Gi 8Gi 3Gi 37% 12Gi 150%",
            "shop/web-1 Running 0 1.8 1Gi blocked",
            "Deployment/web web allows 0",
            "shop/train-0 Running 0 2 2Gi evict",
        )
        ui.mock.delete(NODES, "full")
        await ui.dialog("not in the cluster")


async def test_text_from_conditions_events_and_pods_stays_text(browse):
    pod = sized_pod("web", "a")
    pod["status"]["reason"] = "[/]\x1b[2J"
    node = with_condition(sized_node("a"), "Ready", "False", "[/]", HOSTILE)
    async with browse([node, node_event("a", "[/]", HOSTILE), pod]) as ui:
        await ui.press("enter")
        await ui.until(lambda: ui.text().count(SPELLED_OUT) == 2)
        await ui.dialog(r"default/web [/]\x1b[2J")
        assert all(line.isprintable() for line in ui.lines())


async def test_each_part_that_may_not_be_read_says_so_and_the_rest_works(browse):
    async with browse(cluster()) as ui:
        for resource in (PODS, EVENTS, NODE_METRICS):
            ui.mock.fail("list", Forbidden(f"no {resource.kind} for you"), resource=resource)
        await ui.press("ctrl+r")
        await ui.see("load is not shown: no Pod for you", "no usage: not allowed", "1 NotReady")
        assert ui.row("full").startswith("full Ready ? ? ? ?/2")
        await ui.press("j", "j", "enter")
        await ui.close("PLEG is not healthy", "no Event for you", "no Pod for you")
        await ui.press("P")
        await ui.close("Pods cannot be read: no Pod for you")
        await ui.press("W")
        await ui.close("Drained 1 unknown", "Failed 1 unknown")


async def test_pods_that_may_not_be_watched_are_listed(browse):
    async with browse(cluster()) as ui:
        ui.mock.fail("watch", Forbidden("no watch"), resource=PODS)
        await ui.press("ctrl+r")
        await ui.settled()
        assert " 95% " in ui.row("full")
        assert "no watch" not in ui.text()


async def test_what_if_stays_current_and_leads_to_the_drain(browse):
    nodes = [sized_node(name) for name in "abc"]
    async with browse(
        [*nodes, *(sized_pod(f"web-{n}", n, cpu="3", owner="Deployment/web") for n in "ab")]
    ) as ui:
        await ui.press("W")
        await ui.dialog("Nodes a", *(f"{loss} no harm" for loss in ("Drained", "Removed", "Failed")))
        ui.mock.put(sized_pod("filler", "c", cpu="2", owner="Deployment/filler"))
        await ui.dialog(
            "Drained 1 degraded", "EFFECT WORKLOAD READY", "degraded default/web 2 → 1", "has 3 cpu free"
        )
        await ui.press("r")
        await ui.dialog("Drain: a", "Does not fit", "If drained: 1 degraded", "degraded default/web 2 → 1")


async def test_the_first_lines_of_what_if_count_the_pods_that_nothing_replaces(browse):
    names = [f"ip-10-120-14-{number}.eu-west-1.compute.internal" for number in (100, 101, 102)]
    async with browse([*map(sized_node, names), sized_pod("bare", names[0])]) as ui:
        await ui.press("space", "j", "space", "W")
        await ui.dialog("Nodes the 2 marked nodes", "Drained 1 lost", "lost default/bare 1 → 0")


async def test_replicas_with_long_names_stay_apart_and_what_if_names_their_budget(browse):
    name, web = (
        "shop/checkout-service-worker-7d9f8b6c5d",
        {"owner": "Deployment/web", "labels": {"app": "web"}},
    )
    pods = [sized_pod(f"{name}-{ending}", "a", **web) for ending in ("x2k4p", "zq7tn")]
    budget = budget_object("shop/web", {"app": "web"}, desired=2)
    async with browse([sized_node("a"), sized_node("b"), *pods, budget], SMALL) as ui:
        await ui.press("enter")
        await ui.close("…-x2k4p Running", "…-zq7tn Running")
        await ui.press("W")
        await ui.dialog("Drained 1 blocked", "blocked shop/web 2 → 2 Budget web can never")


async def test_a_pending_pod_leads_to_the_nearest_node_and_to_the_line(inventory, lab, tmp_path, monkeypatch):
    inventory.write_text("cluster: lab\nnodes:\n  - name: b\n    taints: ['dedicated=db:NoSchedule']\n")
    log, editor = tmp_path / "arguments", tmp_path / "editor"
    editor.write_text(f'#!/bin/sh\necho "$@" > "{log}"\n')
    editor.chmod(0o755)
    monkeypatch.setenv("VISUAL", str(editor))
    nodes = [
        sized_node("a", taints=["x:NoSchedule"]),
        sized_node("b", {"disk": "ssd"}, ["dedicated=db:NoSchedule"]),
    ]
    pods = [sized_pod(f"web-{n}", owner="Deployment/web", selector={"disk": "ssd"}) for n in "12"]
    async with lab([*nodes, *pods]) as ui:
        monkeypatch.setattr(ui.app, "suspend", nullcontext)
        await ui.filter("x:NoSchedule")
        await ui.press("P")
        await ui.dialog("Deployment default/web: 2 pods", "tolerate the taint dedicated=db", "cluster.yaml:4")
        await ui.press("e")
        await ui.until(lambda: log.exists() and log.read_text() == f"+4 {inventory}\n")
        await ui.press("o")
        await ui.at_main()
        await ui.until(lambda: ui.cursor() == "b")


async def test_empty_panes_give_up_their_room(browse):
    async with browse([sized_node(f"n{number:02}") for number in range(50)]) as ui:
        _, profile, diff, manifests = (pane.region for pane in ui.main.query("Pane"))
        assert profile.width > 2 * (diff.width + manifests.width)
        assert len(ui.rows()) > 25
