"""The jobs of the person on call, by keys, on the real API server and under the real scheduler."""

import json
import re
import subprocess
from pathlib import Path

import yaml

from nodeplan.kube.quantity import in_units, thousandths
from tests.live.roles import granted, released_role
from tests.support.commands import installed
from tests.support.driving import SMALL, open_app
from tests.support.metrics import serving_metrics
from tests.support.sized import ago, container, node_event, sized_node, sized_pod, with_condition
from tests.support.waiting import wait_until
from tests.support.workloads import budget_object, create, deployment_object, pods_in

DOCS = Path(__file__).parents[2] / "docs"
DEVICE = "example.com/dongle"


def described(kubectl, cluster, node):
    text = subprocess.run(
        [kubectl, "--kubeconfig", cluster.kubeconfig, "describe", "node", node],
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    rows = re.findall(r"^  ([\w./-]+) +(\d\S*) ", text.partition("Allocated resources:")[2], re.MULTILINE)
    pods = int(re.search(r"Non-terminated Pods: +\((\d+) in total", text)[1])
    return {name: in_units(name, thousandths(amount)) for name, amount in rows} | {"pods": pods}


async def test_requested_equals_kubectl_describe_node(cluster, program, tmp_path):
    cluster.add_nodes(
        sized_node("a", cpu="8", more={DEVICE: "8", "ephemeral-storage": "9Gi"}), sized_node("b")
    )
    runtime = {"handler": "vm", "overhead": {"podFixed": {"cpu": "250m", "memory": "120Mi"}}}
    classes = "/apis/node.k8s.io/v1/runtimeclasses"
    cluster.request("POST", classes, {"metadata": {"name": "vm"}, **runtime})
    sidecar = container("proxy", cpu="300m", memory="64Mi") | {"restartPolicy": "Always"}
    setup = container("setup", cpu="1500m", memory="10Mi")
    device = container(limits={DEVICE: "3", "cpu": "0.1"}, **{"ephemeral-storage": "1G"})
    try:
        create(
            cluster,
            sized_pod("sidecar-first", "a", cpu="200m", initContainers=[sidecar, setup]),
            sized_pod("sidecar-last", "a", cpu="200m", memory="129e6", initContainers=[setup, sidecar]),
            sized_pod("overhead", "a", cpu="100m", runtimeClassName="vm"),
            sized_pod("device", "a", containers=[device]),
            sized_pod("leaving", "a", cpu="33m"),
            sized_pod("finished", "a", phase="Succeeded"),
            sized_pod("elsewhere", "b"),
        )
    finally:
        cluster.request("DELETE", f"{classes}/vm")
    cluster.request("DELETE", "/api/v1/namespaces/default/pods/leaving")
    expected = described(program("kubectl"), cluster, "a")
    assert (expected["cpu"], expected[DEVICE], expected["pods"]) == (3783, 3, 5)
    for chosen in ([], ["a"]):
        ran = installed("nodes", *chosen, "-o", "json", "--kubeconfig", cluster.kubeconfig)
        assert ran.json["nodes"][0]["requested"] == expected
    async with open_app(tmp_path, kubeconfig=cluster.kubeconfig) as ui:
        await ui.settled()
        await ui.press("enter")
        await ui.dialog("cpu 8 8 3.783 47%", f"{DEVICE} 8 8 3 37%", "pods 110 110 5 4%", "Terminating")


async def test_find_the_sick_node_and_its_cause(cluster, tmp_path):
    cluster.add_nodes(*(sized_node(f"node-{number:02}") for number in range(30)))
    async with open_app(tmp_path, SMALL, kubeconfig=cluster.kubeconfig) as ui:
        await ui.settled()
        sick = with_condition(
            sized_node("node-27"), "Ready", "False", "KubeletNotReady", "container runtime is down"
        )
        cluster.request("PATCH", "/api/v1/nodes/node-27/status", sick, "application/merge-patch+json")
        create(cluster, node_event("node-27", "ContainerGCFailed", "containerd.sock: connection refused"))
        create(cluster, node_event("node-03", "Rebooted", "of another node"))
        lease = {
            "metadata": {"name": "node-27"},
            "spec": {"renewTime": ago(minutes=3).replace("Z", ".000000Z")},
        }
        cluster.request("POST", "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases", lease)
        await ui.see("1 NotReady")
        await ui.press("ctrl+z")
        await ui.until(lambda: ui.rows() == ["node-27"])
        await ui.press("enter")
        await ui.dialog(
            "KubeletNotReady container runtime is down", "connection refused", "heartbeat: 3m ago"
        )
        assert "of another node" not in ui.text()


async def test_the_released_read_role_shows_load_and_says_what_it_lacks(cluster, tmp_path):
    cluster.add_nodes(sized_node("a"))
    create(cluster, sized_pod("web", "a", cpu="3"))
    with released_role(cluster, "reader", "nodeplan-read"):
        async with open_app(tmp_path, kubeconfig=cluster.kubeconfig_for("reader")) as ui:
            await ui.until(lambda: " 75% " in ui.row("a"))
            await ui.press("enter")
            await ui.dialog("They cannot be read", "events", "default/web Running")
            create(cluster, sized_pod("unwatched", "a", cpu="600m"))
            await ui.dialog("default/unwatched Running", "90% requested")


def documented_rules(*roles):
    pages = "".join((DOCS / page).read_text() for page in ("safety.md", "connecting.md"))
    blocks = [it for it in re.findall(r"```yaml\n(.*?)```", pages, re.DOTALL) if "kind: ClusterRole" in it]
    rules = {it["metadata"]["name"]: it["rules"] for block in blocks for it in yaml.safe_load_all(block)}
    return [rule for role in roles for rule in rules[role]]


async def test_the_documented_roles_show_everything(cluster, tmp_path):
    cluster.add_nodes(sized_node("a"))
    create(cluster, sized_pod("web", "a", cpu="3"), node_event("a", "Rebooted", "it has a new boot id"))
    rules = documented_rules("nodeplan-read", "nodeplan-room", "nodeplan-findings", "nodeplan-health")
    with granted(cluster, "reader", rules):
        async with open_app(tmp_path, kubeconfig=cluster.kubeconfig_for("reader")) as ui:
            await ui.settled()
            await ui.press("enter")
            await ui.dialog("it has a new boot id", "default/web Running")
            assert "cannot be read" not in ui.text()
            readings = ui.main.session.readings
            assert (readings.live.unread, readings.usage_error) == ({}, None)


async def test_with_rights_on_nodes_alone_each_other_part_says_what_it_lacks(cluster, tmp_path):
    cluster.add_nodes(sized_node("a"))
    create(cluster, sized_pod("web", "a", cpu="3"))
    rules = [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["get", "list", "watch"]}]
    with granted(cluster, "reader", rules):
        async with open_app(tmp_path, kubeconfig=cluster.kubeconfig_for("reader")) as ui:
            await ui.see("Pods cannot be read, so load is not shown", "no usage")
            assert ui.row("a").startswith("a Ready ? ?")
            await ui.press("enter")
            await ui.close(
                "Events They cannot be read", "Pods They cannot be read", "Its Lease cannot be read"
            )
            await ui.press("W")
            await ui.close("Drained 1 unknown", "Failed 1 unknown", "budgets are not checked")
            await ui.press("P")
            await ui.close("Pods cannot be read")


def web(name, replicas, cpu, **spec):
    return deployment_object(name, replicas, containers=[container(cpu=cpu)], **spec)


async def test_find_why_a_pod_is_pending(busy_cluster, tmp_path):
    busy_cluster.add_nodes(
        sized_node("db", {"disk": "ssd"}, ["dedicated=db:NoSchedule"]), sized_node("small", cpu="1")
    )
    async with open_app(tmp_path, SMALL, kubeconfig=busy_cluster.kubeconfig) as ui:
        await ui.settled()
        await ui.press("G")
        create(busy_cluster, web("search", 2, "1500m", selector={"disk": "ssd"}))
        await ui.see("2 pods Pending")
        await ui.press("P")
        await ui.dialog("Deployment default/search: 2 pods", "tolerate the taint dedicated=db:NoSchedule")
        await ui.press("o")
        await ui.at_main()
        assert ui.cursor() == "db"
        busy_cluster.patch_node("db", {"spec": {"taints": None}})
        await ui.until(lambda: " 75% " in ui.row("db"))
        await ui.no_longer_see("Pending", within="Status")


async def test_list_what_blocks_an_upgrade_and_save_it(busy_cluster, tmp_path):
    busy_cluster.add_nodes(*(sized_node(name, {"kubernetes.io/hostname": name}) for name in "abc"))
    ledger = web("ledger", 1, "100m", nodeSelector={"kubernetes.io/hostname": "b"})
    create(busy_cluster, ledger, budget_object("ledger", {"app": "ledger"}, minAvailable=1))
    busy_cluster.kubelets.settle()
    page = tmp_path / "upgrade.md"
    async with open_app(tmp_path, SMALL, kubeconfig=busy_cluster.kubeconfig) as ui:
        await ui.settled()
        await ui.press("F")
        await ui.dialog("Check", "Weaknesses:", "drain: b")
        await ui.press("ctrl+s")
        await ui.dialog("Save as", "check.html")
        await ui.type(str(page))
        await ui.press("enter")
        await ui.dialog("Saved:")
        await ui.press("slash", *"drain: b", "enter", "o")
        await ui.at_main()
        await ui.until(lambda: ui.row("b").startswith("✓") and not ui.row("a").startswith("✓"))
    assert re.search(r"\| blocked \| `default/ledger`", page.read_text())


async def test_shrink_and_then_drain(busy_cluster, tmp_path):
    cluster = busy_cluster
    cluster.add_nodes(*(sized_node(name, {"kubernetes.io/hostname": name}) for name in "abcd"))
    create(cluster, web("web", 8, "900m"))
    cluster.kubelets.settle()
    async with open_app(tmp_path, SMALL, kubeconfig=cluster.kubeconfig) as ui:
        await ui.settled()
        await ui.press("T")
        await ui.dialog("Shrink", "1 of 4 nodes can go; no plan frees more than 2", "Losing any one node")
        await ui.press("s", "s")
        await ui.dialog("2 of 4 nodes can go", "No room is kept")
        await ui.press("r")
        await ui.dialog("Drain: the 2 marked nodes (a, b)", "Fits: ")
        await ui.approve()
        await ui.close("Drained:")
    cluster.kubelets.settle()
    wait_until(lambda: sorted(pod["spec"].get("nodeName") for pod in pods_in(cluster)) == [*"ccccdddd"])


async def test_see_whether_two_nodes_can_go_and_drain_them_with_a_reason(busy_cluster, tmp_path):
    cluster = busy_cluster
    cluster.add_nodes(*(sized_node(name, {"kubernetes.io/hostname": name}) for name in "abcd"))
    create(cluster, web("web", 8, "900m"))
    cluster.kubelets.settle()
    async with open_app(tmp_path, SMALL, kubeconfig=cluster.kubeconfig) as ui:
        await ui.settled()
        await ui.press("space", "j", "space", "j", "space", "W")
        await ui.close("If a, b, c are drained", "Does not fit: 4 pods would stay Pending")
        await ui.press("space", "W")
        await ui.dialog("If a, b are drained", "Fits: ")
        await ui.press("r")
        await ui.dialog("Drain: the 2 marked nodes (a, b)", "Fits: ")
        await ui.press("shift+tab", *"new kernel", "enter")
        await ui.approve()
        await ui.dialog("Drained:", "a empty", "b empty")
        await ui.press("escape")
        await ui.close("What if")
        await ui.until(lambda: re.match(r"✓ a Cordoned \d+s 0%", ui.row("a")) and " 90% " in ui.row("c"))
        await ui.press("g", "enter")
        await ui.dialog("by product: new kernel")
    cluster.kubelets.settle()
    wait_until(lambda: sorted(pod["spec"].get("nodeName") for pod in pods_in(cluster)) == [*"ccccdddd"])
    note = json.loads(cluster.node("b")["metadata"]["annotations"]["nodeplan-cordoned"])
    assert (note["by"], note["reason"]) == ("product", "new kernel")
    cluster.patch_node("d", {"spec": {"unschedulable": True}})
    ran = installed("nodes", "--kubeconfig", cluster.kubeconfig)
    assert re.search(r"^b .* by product: new kernel$", ran.out, re.MULTILINE)
    assert re.search(r"^d .* \d+s by someone-else$", ran.out, re.MULTILINE)


async def test_find_the_least_that_survives_a_zone(busy_cluster, tmp_path):
    cluster, zone = busy_cluster, "topology.kubernetes.io/zone"

    def node(name):
        return sized_node(name, {"kubernetes.io/hostname": name, zone: name[0]})

    cluster.add_nodes(*map(node, ("a1", "a2", "b1", "c1")))
    create(cluster, web("web", 12, "900m"))
    cluster.kubelets.settle()
    async with open_app(tmp_path, SMALL, kubeconfig=cluster.kubeconfig) as ui:
        await ui.settled()
        await ui.press(":", *"each zone", "enter")
        await ui.dialog("Each zone failed in turn", "a 2 of 2 no room 4", "b 1 of 1 fits 0")
        await ui.press("+")
        await ui.dialog("Enough for this answer 1 like b1")
        await ui.press("enter")
        await ui.dialog("Added 1 node like b1", "all pods fit in 3")

    # The real scheduler is the judge: without zone a, that one node is needed, and is enough.
    def pending():
        cluster.kubelets.settle()
        return sum("nodeName" not in pod["spec"] for pod in pods_in(cluster))

    drained = installed(
        "drain", "a1", "a2", "--yes", "--allow-disruption", "--kubeconfig", cluster.kubeconfig
    )
    assert drained.code == 0, drained.err
    wait_until(lambda: pending() == 4)
    cluster.add_nodes(node("b2"))
    wait_until(lambda: pending() == 0)


async def test_find_the_pod_that_overloads_a_node_and_evict_it(busy_cluster, tmp_path):
    cluster = busy_cluster
    cluster.add_nodes(*(sized_node(name) for name in "ab"))
    create(cluster, web("api", 2, "2"), web("thumbs", 1, "50m"))
    cluster.kubelets.settle()
    pods = {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in pods_in(cluster)}
    hog = next(name for name in pods if name.startswith("thumbs"))
    busy = pods[hog]
    used = {name: "3300m" if name == hog else "500m" for name in pods}
    with serving_metrics(cluster, {name: "3900m" if name == busy else "600m" for name in "ab"}, used):
        async with open_app(tmp_path, SMALL, kubeconfig=cluster.kubeconfig) as ui:
            await ui.settled()
            await ui.see("1 overloaded")
            await ui.press("ctrl+z")
            await ui.until(lambda: ui.rows() == [busy])
            await ui.press("enter")
            await ui.dialog("97% used", "CPU-USED CPU-REQ", "Running 3.3 50m")
            await ui.press("x")
            await ui.dialog(f"Evict: default/{hog}", "If evicted: 1 interrupted", "No node is cordoned")
            await ui.approve()
            await ui.dialog("Evicted: 1 pod gone")
    cluster.kubelets.settle()
    after = {pod["metadata"]["name"] for pod in pods_in(cluster)}
    assert pods.keys() - after == {hog} and len(after) == 3
    assert not cluster.node(busy)["spec"].get("unschedulable")
    assert f"eviction of default/{hog}" in installed("history").out


async def test_with_no_inventory_a_label_is_one_line(cluster, tmp_path):
    cluster.add_nodes(sized_node("a.example.net", {"rack": "1"}), sized_node("b.example.net"))
    async with open_app(tmp_path, SMALL, kubeconfig=cluster.kubeconfig) as ui:
        await ui.settled()
        await ui.press("E")
        await ui.dialog("Change a")
        await ui.press("enter")
        await ui.dialog("Label of a")
        await ui.press(*"rack=2 team=ml", "enter")
        await ui.dialog("rack=1 → 2", "+ team=ml")
        await ui.approve()
        await ui.close("2 node changes applied")
    labels = [cluster.node(f"{name}.example.net")["metadata"].get("labels") for name in "ab"]
    assert labels == [{"rack": "2", "team": "ml"}, None]
    assert not list(tmp_path.glob("*.yaml"))
