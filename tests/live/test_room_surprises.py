"""Drains that hurt a pod other than those that are evicted, under the real scheduler and controllers."""

import pytest

from tests.scheduling.clusters import HOST, ZONE, node
from tests.support.commands import installed
from tests.support.control_plane import ignoring
from tests.support.room_trial import drain
from tests.support.waiting import wait_until
from tests.support.workloads import (
    container,
    controller_object,
    create,
    daemon_set_object,
    pod_affinity,
    pods_in,
)


@pytest.fixture
def cluster(busy_cluster):
    for name, value in (("middle", 5), ("top", 9)):
        with ignoring(409):
            content = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": value}
            create(busy_cluster, content | {"metadata": {"name": name}})
    return busy_cluster


def places(cluster):
    pods = (it for it in pods_in(cluster) if "deletionTimestamp" not in it["metadata"])
    return {it["metadata"]["labels"]["app"]: it["spec"].get("nodeName") for it in pods}


def start(cluster, app, cpu, on, **spec):
    """A Deployment whose pod lands on that node, and is free to go elsewhere later."""
    wish = {"matchExpressions": [{"key": HOST, "operator": "In", "values": [on or "none"]}]}
    content = controller_object("Deployment", app, containers=[container(cpu=cpu)], **spec)
    affinity = content["spec"]["template"]["spec"].setdefault("affinity", {})
    affinity["nodeAffinity"] = {
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": wish}]
    }
    create(cluster, content)
    wait_until(lambda: places(cluster).get(app, "") == on, f"{app} to be on {on}")


def answer(cluster):
    cluster.kubelets.settle()
    found = installed("whatif", "a", "--kubeconfig", cluster.kubeconfig, "-o", "json").json
    return found["room"], [it["workload"] for it in found["room_details"]["preempted"]]


def drain_until(cluster, **expected):
    drain(cluster, ["a"])
    wait_until(lambda: places(cluster) == expected, f"the pods to be at {expected}")


def test_a_preempted_daemon_pod_stays_pending(cluster):
    cluster.add_nodes(node("a"), node("b"))
    create(cluster, daemon_set_object("agent", containers=[container(cpu="1")], selector={HOST: "b"}))
    wait_until(lambda: places(cluster) == {"agent": "b"}, "the agent")
    start(cluster, "web", "3500m", "a", priorityClassName="top")
    said = answer(cluster)
    drain_until(cluster, web="b", agent=None)
    assert said == ("no_room", ["DaemonSet default/agent"])


def test_a_drain_frees_a_pending_pod_to_preempt(cluster):
    cluster.add_nodes(node("a", zone="x"), node("b", zone="x"), node("c", "1", zone="y"))
    start(cluster, "batch", "3500m", "b")
    start(cluster, "web", "1", "a", priorityClassName="top")
    start(cluster, "db", "3", None, priorityClassName="middle", pod_rules=pod_affinity(apart=[("web", ZONE)]))
    said = answer(cluster)
    drain_until(cluster, web="c", db="b", batch=None)
    assert said[0] in ("tight", "no_room")
    assert "Deployment default/batch" in said[1]
