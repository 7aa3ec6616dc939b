"""Drains and rolls beside an autoscaler. The server, scheduler and controllers are real; it is played."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.addons.manifests.objects import crd
from tests.support.autoscalers import STATUS_PATH, group_status, node_pool, pool_labels, status_map
from tests.support.commands import nodeplan
from tests.support.control_plane import ignoring
from tests.support.kubelets import is_ready
from tests.support.rolling import clear_roll
from tests.support.sized import container, sized_node
from tests.support.waiting import wait_until
from tests.support.workloads import budget_object, create, deployment_object, path_of, pods_in

WORKERS = {"pool": "workers"}


def fill(cluster, labels, replicas):
    """Each node holds one pod of web, and has no room for another."""
    cluster.add_nodes(*(sized_node(name, labels) for name in "ab"[:replicas]))
    create(cluster, deployment_object("web", replicas, containers=[container(cpu="3")]))
    cluster.kubelets.settle()


def run(cluster, *arguments):
    return nodeplan(*arguments, "--kubeconfig", cluster.kubeconfig)


@contextmanager
def on_pending(cluster, act):
    """Calls `act` once the scheduler has refused a pod, as an autoscaler would."""
    stopping = threading.Event()

    def is_refused(pod):
        return any(it.get("reason") == "Unschedulable" for it in pod["status"].get("conditions", ()))

    def play():
        while not stopping.wait(0.2):
            if any(map(is_refused, pods_in(cluster))):
                act()
                break

    with ThreadPoolExecutor(1) as thread:
        playing = thread.submit(play)
        try:
            yield
        finally:
            stopping.set()
        playing.result()


@pytest.fixture
def with_node_pools(busy_cluster):
    definition = crd("NodePool", "karpenter.sh", "Cluster")
    version = definition["spec"]["versions"][0]
    fields = version["schema"]["openAPIV3Schema"]["properties"]
    fields["status"], version["subresources"] = fields["spec"], {"status": {}}
    create(busy_cluster, definition)

    def is_served():
        with ignoring(404):
            return busy_cluster.request("GET", "/apis/karpenter.sh/v1/nodepools")

    wait_until(is_served, "NodePools to be served")
    yield busy_cluster
    busy_cluster.request("DELETE", path_of(definition))
    wait_until(lambda: not is_served(), "NodePools to go")


def test_a_drain_goes_on_once_a_node_pool_may_grow(with_node_pools):
    cluster = with_node_pools
    fill(cluster, pool_labels(), 2)
    budget = budget_object("web", {"app": "web"}, desired=1)
    del budget["status"]
    pool = node_pool(limits={"cpu": "8"}, used={"cpu": "8"})
    create(cluster, budget, pool)
    cluster.kubelets.settle()
    refused = run(cluster, "drain", "a", "b", "--yes", "-o", "json")
    assert (refused.code, cluster.writes()) == (2, [])
    assert "NodePool general has 0 left of its limit on cpu" in refused.out + refused.err

    cluster.request(
        "PATCH", path_of(pool), {"spec": {"limits": {"cpu": "16"}}}, "application/merge-patch+json"
    )
    with on_pending(cluster, lambda: cluster.add_nodes(*(sized_node(name, pool_labels()) for name in "cd"))):
        drained = run(cluster, "drain", "a", "b", "--yes", "--timeout", 90, "-o", "json")
    assert (drained.code, drained.json["drained"], drained.json["room"]) == (0, True, "no_room"), drained.err
    assert [(it["effect"], it["cause"]) for it in drained.json["findings"]] == [("degraded", "new_node")]
    assert [it["nodes"] for it in drained.json["room_details"]["autoscaling"]] == [2]
    assert sorted(pod["spec"]["nodeName"] for pod in cluster.kubelets.settle() if is_ready(pod)) == ["c", "d"]


@pytest.mark.parametrize("cloud", ["slow", "out of quota"])
def test_a_roll_waits_while_a_node_is_coming_and_stops_on_a_backoff(busy_cluster, tmp_path, cloud):
    cluster, serviced = busy_cluster, tmp_path / "serviced"
    fill(cluster, WORKERS, 1)
    create(cluster, status_map(group_status("workers", 1, most=2)))

    def say(size, **status):
        cluster.request("PUT", STATUS_PATH, status_map(group_status("workers", size, most=2, **status)))

    def asked_so_far():
        return sum(it["requestURI"].startswith(STATUS_PATH) for it in cluster.requests())

    def scale_up():
        say(1, target=2, activity="InProgress")
        # One read looks for pinned pods, and each --pending-timeout that runs out makes two.
        before = asked_so_far()
        wait_until(lambda: asked_so_far() >= before + 5, "the roll to outlast --pending-timeout", 90)
        assert not serviced.exists()
        if cloud == "slow":
            cluster.add_nodes(sized_node("new", WORKERS))
            say(2)
        else:
            say(1, activity="Backoff", error="QuotaExceeded")

    flags = "--run", f"touch {serviced}", "--wait", "ready", "--pending-timeout", 1, "--ready-timeout", 120
    try:
        with on_pending(cluster, scale_up):
            ran = run(cluster, "roll", "a", *flags, "--yes")
    finally:
        clear_roll(cluster)
    assert "Waiting for the autoscaler to add a node for default/web-" in ran.out + ran.err
    if cloud == "slow":
        assert (ran.code, serviced.exists()) == (0, True), ran.err
        assert [pod["spec"]["nodeName"] for pod in pods_in(cluster) if is_ready(pod)] == ["new"]
    else:
        assert (ran.code, serviced.exists()) == (2, False)
        assert "is in backoff after a failed scale-up (QuotaExceeded)" in " ".join(ran.err.split())
    of_maps = {
        it["verb"] for it in cluster.requests() if it.get("objectRef", {}).get("resource") == "configmaps"
    }
    assert of_maps.isdisjoint({"list", "watch"})
