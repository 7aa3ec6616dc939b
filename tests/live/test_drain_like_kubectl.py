"""Where a drain must do what kubectl's does, on the real API server."""

import pytest

from tests.support.commands import nodeplan
from tests.support.fault_proxy import FaultProxy, answer
from tests.support.objects import node_object
from tests.support.workloads import create, deployment_object, path_of, pod_object, pods_in, toleration


def drain(cluster, *arguments):
    """Most of these clusters have one node, so its workloads go down."""
    return nodeplan(
        "drain",
        *arguments,
        "--yes",
        "--accept",
        "default/web",
        "-o",
        "json",
        "--kubeconfig",
        cluster.kubeconfig,
    )


def quick_pod(name, node, owner="ReplicaSet/web", **more):
    """It needs no kubelet to go."""
    return pod_object(name, node, owner=owner, terminationGracePeriodSeconds=0, **more)


def names(cluster):
    return {pod["metadata"]["name"] for pod in pods_in(cluster)}


@pytest.mark.parametrize(("times", "timeout", "code"), [(2, 60, 0), (None, 3, 2)])
def test_a_webhook_s_429_is_shown_and_tried_again_until_the_timeout(cluster, times, timeout, code):
    cluster.add_nodes(node_object("a"))
    create(cluster, quick_pod("vm", "a"))
    with FaultProxy(cluster) as proxy:
        proxy.on("POST", "/eviction", answer(429, "the VM is migrating"), times=times)
        ran = nodeplan(
            "drain",
            "a",
            "--yes",
            "--allow-disruption",
            "--timeout",
            timeout,
            "--kubeconfig",
            proxy.kubeconfig,
        )
    assert "default/vm blocked: the VM is migrating" in ran.out + ran.err
    assert (ran.code, names(cluster)) == (code, {"vm"} if code else set())


def test_the_pod_of_a_deleted_daemon_set_needs_force(cluster):
    cluster.add_nodes(node_object("a"))
    create(cluster, quick_pod("agent", "a", "DaemonSet/deleted"))
    refused = drain(cluster, "a")
    assert (refused.code, refused.json["missing_flags"], cluster.writes()) == (2, ["--force"], [])
    assert (drain(cluster, "a", "--force").code, names(cluster)) == (0, set())


@pytest.mark.parametrize("is_ready", [False, True], ids=["dead node", "kubelet that does not finish"])
def test_a_stuck_pod_is_named_and_holds_up_no_other_node(cluster, is_ready):
    cluster.add_nodes(node_object("a", ready=is_ready), node_object("b"))
    stuck = pod_object("stuck", "a", owner="ReplicaSet/web", terminationGracePeriodSeconds=1)
    create(cluster, stuck, quick_pod("healthy", "b"))
    cluster.request("DELETE", path_of(stuck))
    ran = drain(cluster, "a", "b", "--timeout", 6 if is_ready else 3)
    assert (ran.code, names(cluster)) == (2, {"stuck"})
    assert "b: empty" in ran.err
    assert "Still there: default/stuck on a" in ran.err
    again = drain(cluster, "a", "--skip-wait-for-delete-timeout", 1)
    assert (again.code, again.json["preview"][0]["verdict"]) == (0, "skip")


def test_the_grace_period_and_the_pod_selector(cluster):
    cluster.add_nodes(node_object("a"))
    slow = pod_object("slow", "a", owner="ReplicaSet/web", labels={"tier": "web"})
    create(cluster, slow, pod_object("bare", "a"))
    ran = drain(
        cluster, "a", "--pod-selector", "tier=web", "--grace-period=1", "--skip-wait-for-delete-timeout=1"
    )
    assert (ran.code, [(it["pod"], it["state"]) for it in ran.json["pods"]]) == (
        0,
        [("default/slow", "skipped")],
    )
    periods = {
        it["metadata"]["name"]: it["metadata"].get("deletionGracePeriodSeconds") for it in pods_in(cluster)
    }
    assert periods == {"slow": 1, "bare": None}


def test_a_pod_that_tolerates_the_cordon_is_said_to_come_back(busy_cluster):
    busy_cluster.add_nodes(node_object("a"))
    create(
        busy_cluster,
        deployment_object("operator", tolerations=[toleration()], terminationGracePeriodSeconds=0),
    )
    busy_cluster.kubelets.settle()
    ran = drain(busy_cluster, "a")
    assert "may come back" in ran.json["preview"][0]["reason"]
    assert (ran.code, [it["state"] for it in ran.json["pods"]]) == (2, ["gone", "left"])
    assert "it came back" in ran.json["pods"][1]["message"]
