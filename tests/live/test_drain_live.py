"""Cordon and drain on the real API server. The tests play the kubelet."""

import asyncio
import signal

import pytest

from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.cluster.nodes import read_node, read_nodes
from nodeplan.cluster.state import read_state
from nodeplan.kube.node import Field
from nodeplan.nodes.cordon import CordonStep, NodeReplaced, set_cordon
from nodeplan.scheduling.analysis.assessment import assess
from tests.nodes.draining import drain, previewed
from tests.support.commands import nodeplan, start_nodeplan
from tests.support.objects import node_object
from tests.support.waiting import eventually, wait_until
from tests.support.workloads import (
    budget_object,
    create,
    deployment_object,
    finish_terminating,
    path_of,
    pod_object,
    pod_status,
    pods_in,
    set_status,
)


@pytest.fixture
async def backend(cluster):
    async with LiveBackend.open(cluster.kubeconfig) as backend:
        yield backend


def terminating(cluster):
    return {pod["metadata"]["name"] for pod in pods_in(cluster) if "deletionTimestamp" in pod["metadata"]}


async def test_cordon_survives_other_writes_but_not_a_new_node(cluster, backend):
    cluster.add_nodes(node_object("a", taints=["team=x:NoSchedule"]))
    seen = await read_node(backend, "a")
    cluster.patch_node("a", {"metadata": {"labels": {"since": "then"}}})
    assert await set_cordon(backend, CordonStep.of(seen, True), dry_run=True)
    assert cluster.node("a")["spec"].keys() == {"taints"}
    assert await set_cordon(backend, CordonStep.of(seen, True))
    assert cluster.node("a")["spec"].keys() == {"taints", "unschedulable"}
    assert await set_cordon(backend, CordonStep.of(await read_node(backend, "a"), False))
    assert cluster.node("a")["spec"].keys() == {"taints"}

    cluster.delete_node("a")
    cluster.add_nodes(node_object("a"))
    with pytest.raises(NodeReplaced):
        await set_cordon(backend, CordonStep.of(seen, True))
    assert not cluster.node("a")["spec"]


async def test_the_preview_says_what_the_eviction_api_answers(cluster, backend, request):
    def pod(name, **state):
        return pod_object(name, "a", owner="ReplicaSet/x", labels={"case": name}, **state)

    def budget(case, name="", **state):
        return budget_object(name or case, {"case": case}, **state)

    short = budget("unready-short")
    always = budget("unready-always", unhealthyPodEvictionPolicy="AlwaysAllow")
    short["status"]["currentHealthy"] = always["status"]["currentHealthy"] = 0
    no_selector = budget("no-selector")
    del no_selector["spec"]["selector"]
    budgets = [
        *(budget(case) for case in ("none-allowed", "pending", "finished", "unready-spare")),
        *(budget("twice", name, allowed=1) for name in ("twice-1", "twice-2")),
        budget("one-allowed", allowed=1),
        short,
        always,
        no_selector,
    ]
    everything = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
    request.addfinalizer(lambda: cluster.request("DELETE", everything))
    cluster.add_nodes(node_object("a"))
    create(
        cluster,
        *budgets,
        *(pod(name) for name in ("none-allowed", "one-allowed", "twice", "no-selector")),
        *(pod(name, ready=False) for name in ("unready-spare", "unready-short", "unready-always")),
        pod("pending", phase="Pending"),
        pod("finished", phase="Succeeded"),
    )

    preview = await previewed(backend, accept=("default/x",))
    result = await drain(backend, preview, dry_run=True, on_progress=print)

    blocked = {it.pod.full_name for it in preview.drain.actions if it.action == "blocked"}
    assert blocked == {"default/none-allowed", "default/twice", "default/unready-short"}
    assert {pod.pod for pod in result.remaining} == blocked
    assert len(result.pods) == len(pods_in(cluster)) == 9
    assert not terminating(cluster)
    assert all("dryRun=All" in write["requestURI"] for write in cluster.writes())


async def test_a_real_budget_holds_a_drain_back_but_not_a_taint(new_control_plane):
    with new_control_plane() as cluster:
        cluster.start_controllers()
        cluster.add_nodes(node_object("a"))
        budget = budget_object("web", {"app": "web"}, desired=2)
        del budget["status"]
        create(cluster, deployment_object("web", 2), budget)

        def run_pods(count):
            def scheduled():
                return [pod for pod in pods_in(cluster) if "nodeName" in pod["spec"]]

            wait_until(lambda: len(scheduled()) == count, "the scheduler")
            for pod in scheduled():
                set_status(cluster, pod, pod_status())
            wait_until(lambda: healthy() == count or terminating(cluster), "the disruption controller")

        def healthy():
            return cluster.request("GET", path_of(budget))["status"]["currentHealthy"]

        run_pods(2)
        cluster.add_nodes(node_object("b"))

        async with LiveBackend.open(cluster.kubeconfig) as backend:
            preview = await previewed(backend, timeout=0, accept=("default/web",))
            assert [pod.budgets for pod in preview.drain.pods] == [("default/web",)] * 2
            events = []
            draining = asyncio.create_task(drain(backend, preview, on_progress=events.append))
            await eventually(lambda: len(cluster.writes()) > 5, "a second round of evictions")
            assert [event.state for event in events] == ["blocked", "blocked"]
            assert "needs 2 healthy pods" in events[-1].message
            assert not terminating(cluster)

            # One more replica lets one pod go, and the drain then waits for the kubelet.
            scale = {"spec": {"replicas": 3}}
            cluster.request("PATCH", path_of(deployment_object("web")), scale, "application/merge-patch+json")
            run_pods(3)
            assert len(await eventually(lambda: terminating(cluster))) == 1
            finish_terminating(cluster)
            await eventually(lambda: any(event.state == "gone" for event in events))
            assert not terminating(cluster)

            run_pods(3)
            await eventually(lambda: terminating(cluster))
            assert not draining.done()
            finish_terminating(cluster)
            assert (await draining).summary == "Drained: 2 pods gone."
            assert {(write["verb"], write["objectRef"].get("subresource")) for write in cluster.writes()} == {
                ("patch", None),
                ("create", "eviction"),
            }

            run_pods(3)
            nodes = await read_nodes(backend)
            tainted = {"b": nodes["b"].with_values(Field.TAINT, {"out:NoExecute": ""})}
            (broken,) = assess(await read_state(backend, nodes), tainted).budgets
            assert (broken.budget, broken.allowed, broken.lost) == ("default/web", 1, 3)
            cluster.patch_node("b", {"spec": {"taints": [{"key": "out", "effect": "NoExecute"}]}})
            wait_until(lambda: healthy() == 0, "the taint to break the budget")


def test_ctrl_c_stops_the_command_and_leaves_the_cordon(cluster):
    cluster.add_nodes(node_object("a"))
    create(cluster, pod_object("slow", "a", owner="Deployment/web"))
    with start_nodeplan(
        "drain", "a", "--yes", "--allow-disruption", "--kubeconfig", cluster.kubeconfig
    ) as process:
        try:
            wait_until(lambda: terminating(cluster), "the eviction")
        finally:
            process.send_signal(signal.SIGINT)
        _, err = process.communicate(timeout=60)
    assert process.returncode == 2
    assert "the cordon stays" in err
    assert cluster.node("a")["spec"]["unschedulable"]
    assert nodeplan("uncordon", "a", "--yes", "--kubeconfig", cluster.kubeconfig).out == "a: uncordoned\n"
    assert not cluster.node("a")["spec"]
