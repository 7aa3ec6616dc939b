"""What the mock does after an eviction or a change of replicas."""

import json

import pytest

from nodeplan.cluster.backend.errors import EvictionBlocked
from nodeplan.cluster.backend.mock.backend import MockBackend
from nodeplan.kube.resources import DEPLOYMENTS, DISRUPTION_BUDGETS, NODES, PODS
from tests.support.objects import node_object
from tests.support.waiting import eventually
from tests.support.workloads import budget_object, deployment_object, pod_object, volume_object


def web(name, node, **spec):
    return pod_object(name, node, owner="Deployment/web", labels={"app": "web"}, **spec)


def requesting(cpu):
    return {"containers": [{"name": "main", "resources": {"requests": {"cpu": cpu}}}]}


async def cordon(backend, name, closed=True):
    await backend.patch(NODES, name, {"spec": {"unschedulable": closed}})


async def placed(backend):
    pods = json.loads(await backend.list_fresh(PODS))["items"]
    return sorted((pod["spec"].get("nodeName", ""), pod["status"]["phase"]) for pod in pods)


def allowed(backend):
    return backend.read(DISRUPTION_BUDGETS, "web", "default")["status"]["disruptionsAllowed"]


def ready(backend):
    return backend.read(DEPLOYMENTS, "web", "default")["status"]["readyReplicas"]


async def test_a_replacement_goes_to_the_one_node_that_suits_it():
    pool = {"pool": "web"}
    nodes = [node_object(name, pool) for name in ("cordoned", "full", "suited")]
    nodes += [
        node_object("down", pool, ready=False),
        node_object("other"),
        node_object("a", pool, ["a=b:NoSchedule"]),
    ]
    pods = [
        web("w", "cordoned", selector=pool, **requesting("2")),
        pod_object("big", "full", **requesting("63")),
    ]
    backend = MockBackend([*nodes, *pods, pod_object("bigger", "suited", **requesting("62"))])
    await cordon(backend, "cordoned")
    await backend.evict("default", "w", "")
    assert await placed(backend) == [("full", "Running"), *[("suited", "Running")] * 2]


async def test_a_budget_is_refilled_only_once_a_node_opens():
    budget = budget_object("web", {"app": "web"}, allowed=1)
    backend = MockBackend(
        [node_object("a"), web("1", "a"), web("2", "a"), budget, deployment_object("web", 2)]
    )
    await cordon(backend, "a")
    version = json.loads(await backend.list_page(PODS, limit=1))["metadata"]["resourceVersion"]
    await backend.evict("default", "1", "")
    assert (await placed(backend), ready(backend)) == ([("", "Pending"), ("a", "Running")], 1)
    with pytest.raises(EvictionBlocked):
        await backend.evict("default", "2", "")
    await cordon(backend, "a", closed=False)
    assert (await placed(backend), allowed(backend), ready(backend)) == ([("a", "Running")] * 2, 1, 2)
    watch = backend.watch(PODS, version)
    events = [json.loads(await anext(watch)) for _ in range(5)]
    assert [event["type"] for event in events] == ["DELETED", "ADDED", *["MODIFIED"] * 3]
    assert events[-1]["object"]["status"]["phase"] == "Running"


async def test_a_stateful_pod_keeps_its_name_and_waits_for_its_volume():
    nodes = [node_object(name, {"host": name}) for name in "ab"]
    pod = pod_object("db-0", "a", owner="StatefulSet/db", claims=["data"])
    backend = MockBackend([*nodes, pod, volume_object("disk", "host=a", claim="data")])
    uid = backend.read(PODS, "db-0", "default")["metadata"]["uid"]
    await cordon(backend, "a")
    await backend.evict("default", "db-0", uid)
    assert backend.read(PODS, "db-0", "default")["metadata"]["uid"] != uid
    assert await placed(backend) == [("", "Pending")]


async def test_a_surge_opens_a_budget_and_leaves_one_pod():
    objects = [web("1", "a"), budget_object("web", {"app": "web"}), deployment_object("web", 1)]
    backend = MockBackend([node_object("a"), node_object("b"), *objects])
    backend.delay_pod_starts(0.01)

    async def scale(replicas):
        patch = {"spec": {"replicas": replicas}}
        await backend.patch(DEPLOYMENTS, "web", patch, "default")

    await cordon(backend, "a")
    await scale(2)
    assert (allowed(backend), ready(backend)) == (0, 1)
    await eventually(lambda: allowed(backend) == 1)
    backend.delay_pod_starts(60)
    await backend.evict("default", "1", "")
    await scale(1)
    assert (await placed(backend), allowed(backend), ready(backend)) == ([("b", "Running")], 0, 1)
    backend.delay_pod_starts(0)
    await scale(0)
    await scale(2)
    assert (await placed(backend), allowed(backend), ready(backend)) == ([("b", "Running")] * 2, 1, 2)


async def test_what_is_not_replaced():
    pods = [pod_object("bare", "a"), web("done", "a", phase="Succeeded"), web("kept", "a")]
    backend = MockBackend([node_object("a"), *pods])
    await backend.evict("default", "bare", "")
    await backend.evict("default", "done", "")
    await backend.evict("default", "kept", "", dry_run=True)
    assert await placed(backend) == [("a", "Running")]
    backend = MockBackend([node_object("a"), web("1", "a")], controllers=False)
    await backend.evict("default", "1", "")
    assert await placed(backend) == []
