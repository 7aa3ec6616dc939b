"""Creating, deleting, JSON patches and short lists, on the mock and on the real server."""

import json

import pytest

from nodeplan import NodeplanError
from nodeplan.cluster.backend.errors import Conflict, NotFound, ReadOnly, Refused
from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.cluster.backend.mock.backend import MockBackend
from nodeplan.kube.resources import (
    DEPLOYMENTS,
    EVENTS,
    LEASES,
    NAMESPACES,
    NODE_METRICS,
    NODES,
    PODS,
    Resource,
)
from tests.support.objects import node_object
from tests.support.workloads import deployment_object, pod_object


def lease(namespace):
    metadata = {"name": "roll", "namespace": namespace}
    return {"apiVersion": LEASES.api_version, "kind": "Lease", "metadata": metadata, "spec": {}}


async def names(backend, resource, **selectors):
    items = json.loads(await backend.list_fresh(resource, **selectors))["items"]
    return [item["metadata"]["name"] for item in items]


async def test_a_lease_from_creation_to_deletion(world, namespace):
    backend = world.backend
    made = json.loads(await backend.create(LEASES, lease(namespace)))["metadata"]
    with pytest.raises(Conflict, match="already exists"):
        await backend.create(LEASES, lease(namespace))
    renewal = {"metadata": {"resourceVersion": made["resourceVersion"]}, "spec": {"holderIdentity": "me"}}
    assert json.loads(await backend.patch(LEASES, "roll", renewal, namespace))["spec"] == renewal["spec"]
    with pytest.raises(Conflict):
        await backend.patch(LEASES, "roll", renewal, namespace)
    with pytest.raises(Conflict):
        await backend.delete_own(LEASES, "roll", namespace, "another-uid")
    await backend.delete_own(LEASES, "roll", namespace, made["uid"])
    with pytest.raises(NotFound):
        await backend.get(LEASES, "roll", namespace)


async def test_nothing_else_can_be_deleted(world):
    with pytest.raises(Refused):
        await world.backend.delete_own(NODES, "a", "", "uid")
    assert not world.writes()


async def test_scaling_and_json_patches(world, namespace):
    world.create(deployment_object(f"{namespace}/web", 1))

    async def patch(body, **options):
        return json.loads(await world.backend.patch(DEPLOYMENTS, "web", body, namespace, **options))

    assert (await patch({"spec": {"replicas": 2}}))["spec"]["replicas"] == 2
    steps = [{"op": op, "path": "/spec/replicas", "value": n} for op, n in (("test", 2), ("replace", 3))]
    assert (await patch(steps))["spec"]["replicas"] == 3
    with pytest.raises(Refused):
        await patch(steps)


async def test_a_patch_for_another_uid_is_refused(world):
    world.create(node_object("a"))
    with pytest.raises(Refused, match="uid"):
        await world.backend.patch(NODES, "a", {"metadata": {"uid": "another", "labels": {"a": "b"}}})


async def test_fresh_lists_with_field_selectors(world, namespace):
    world.create(pod_object(f"{namespace}/a", "n1"), pod_object(f"{namespace}/b", "n2", phase="Failed"))
    assert await names(world.backend, PODS, field_selector="spec.nodeName=n1") == ["a"]
    assert await names(world.backend, PODS, field_selector="status.phase!=Running") == ["b"]
    for node in ("n1", "n2"):
        about = {"involvedObject": {"kind": "Node", "name": f"{namespace}-{node}"}}
        metadata = {"name": f"{namespace}.{node}", "namespace": "default"}
        await world.backend.create(
            EVENTS, {"apiVersion": "v1", "kind": "Event", "metadata": metadata, **about}
        )
    selector = f"involvedObject.kind=Node,involvedObject.name={namespace}-n2"
    assert await names(world.backend, EVENTS, field_selector=selector) == [f"{namespace}.n2"]
    with pytest.raises(NotFound):
        await world.backend.list_page(NODE_METRICS, limit=10)
    assert {"v1", "apps/v1", "policy/v1"} <= set(await world.backend.api_versions())


async def test_read_only_refuses_each_write(world):
    backend = await world.read_only_backend()
    for write in (
        backend.create(LEASES, lease("default")),
        backend.patch(LEASES, "roll", {}, "default"),
        backend.delete_own(LEASES, "roll", "default", "uid"),
        backend.evict("default", "a", "uid", 5),
    ):
        with pytest.raises(ReadOnly):
            await write
    assert await backend.whoami() == ("product" if backend.target.live else "")
    assert not world.writes()


async def test_a_grace_period_reaches_the_real_pod(cluster):
    pod = cluster.request("POST", "/api/v1/namespaces/default/pods", pod_object("a", "n1"))
    async with LiveBackend.open(str(cluster.kubeconfig)) as backend:
        assert backend.round_trip == 0
        await backend.evict("default", "a", pod["metadata"]["uid"], 7)
        assert json.loads(await backend.get(PODS, "a"))["metadata"]["deletionGracePeriodSeconds"] == 7
        assert backend.round_trip > 0


async def test_the_mock_serves_what_its_dump_holds():
    widgets = Resource("example.com/v1", "Widget", "widgets", True)
    backend = MockBackend(
        {"apiVersion": it.api_version, "kind": it.kind, "metadata": {"name": "a", "namespace": namespace}}
        for it, namespace in ((NODE_METRICS, ""), (widgets, "kube-system"))
    )
    assert await names(backend, NODE_METRICS) == await names(backend, widgets) == ["a"]
    assert widgets.api_version in await backend.api_versions()
    assert await backend.discover(widgets.api_version) == [widgets]
    assert "kube-system" not in await names(backend, NAMESPACES)


def test_the_mock_refuses_what_is_no_object():
    with pytest.raises(NodeplanError, match="apiVersion"):
        MockBackend([{"kind": "Node"}])
