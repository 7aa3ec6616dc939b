"""`drain --surge` under the real scheduler and controllers."""

import json
import signal

import pytest

from nodeplan.plan.journal import Journal
from tests.support.commands import nodeplan, start_nodeplan
from tests.support.objects import node_object
from tests.support.onlooker import Onlooker
from tests.support.waiting import wait_until
from tests.support.workloads import budget_object, create, deployment_object, path_of, pods_in


def run_web(cluster, replicas=1, *more):
    """On node a, with b empty."""
    cluster.add_nodes(node_object("a"))
    create(cluster, deployment_object("web", replicas), *more)
    cluster.kubelets.settle()
    cluster.add_nodes(node_object("b"))


def replicas_of_web(cluster):
    return cluster.request("GET", path_of(deployment_object("web")))["spec"]["replicas"]


def traces(cluster):
    found = [
        cluster.request("GET", f"/apis/apps/v1/{kind}")["items"] for kind in ("deployments", "replicasets")
    ]
    return json.dumps(found).count("nodeplan")


def drain_a(cluster, *more):
    return "drain", "a", "--surge", "--yes", "--kubeconfig", cluster.kubeconfig, *more


@pytest.mark.parametrize("replicas", [1, 2])
def test_no_replica_is_missing_at_any_moment(busy_cluster, replicas):
    budget = budget_object("web", {"app": "web"}, desired=replicas)
    del budget["status"]
    run_web(busy_cluster, replicas, *[budget] * (replicas > 1))
    busy_cluster.kubelets.start_delay = 0.5
    with Onlooker(busy_cluster) as onlooker:
        ran = nodeplan(*drain_a(busy_cluster, "-o", "json"))
        pods = busy_cluster.kubelets.settle()
    assert (ran.code, ran.json["surges"][0]["workload"]) == (0, "Deployment default/web"), ran.err
    assert onlooker.fewest == {"web": replicas}
    assert [pod["spec"]["nodeName"] for pod in pods] == ["b"] * replicas
    assert not traces(busy_cluster)
    assert [node.surged for node in next(Journal().read()).nodes] == [("Deployment default/web",)]


@pytest.mark.parametrize("ending", ["timeout", signal.SIGTERM, signal.SIGKILL])
def test_the_count_comes_back_however_the_drain_ends(busy_cluster, ending):
    run_web(busy_cluster)
    busy_cluster.kubelets.start_delay = 600
    with Onlooker(busy_cluster) as onlooker:
        with start_nodeplan(*drain_a(busy_cluster, "--timeout", 3 if ending == "timeout" else 0)) as process:
            if ending != "timeout":
                wait_until(lambda: len(pods_in(busy_cluster)) == 2, "the added replica")
                process.send_signal(ending)
            _, err = process.communicate(timeout=60)
        if ending == signal.SIGKILL:
            assert replicas_of_web(busy_cluster) == 2
            busy_cluster.kubelets.start_delay = 0
            assert nodeplan(*drain_a(busy_cluster)).code == 0
        else:
            assert (process.returncode, "is back to replicas: 1" in err) == (2, True), err
    assert (replicas_of_web(busy_cluster), traces(busy_cluster), onlooker.fewest) == (1, 0, {"web": 1})
