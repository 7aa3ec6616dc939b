"""Discovery, server-side apply and eviction: what the mock and the real API server must both do."""

import asyncio
import json

import pytest

from nodeplan.cluster.backend.errors import Conflict, EvictionBlocked, NotFound, Refused
from nodeplan.kube.kinds import BUILT_IN_KINDS, CRD
from nodeplan.kube.resources import DAEMON_SETS, NODES, PODS, Resource

CONFIG_MAPS = Resource("v1", "ConfigMap", "configmaps", True)
SECRETS = Resource("v1", "Secret", "secrets", True)
WIDGETS = Resource("contract.example/v1", "Widget", "widgets", True)


def manifest(resource, namespace, name="a", **fields):
    metadata = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, **fields}


async def apply(world, namespace, data, **options):
    content = manifest(CONFIG_MAPS, namespace, data=data)
    return json.loads(await world.backend.apply(CONFIG_MAPS, content, **options))


async def get(world, resource, namespace, name="a"):
    return json.loads(await world.backend.get(resource, name, namespace))


def pod(namespace, name="a", *, app="web", phase="Running", ready=True, node=""):
    spec = {"containers": [{"name": "main", "image": "web"}], "terminationGracePeriodSeconds": 0}
    status = {"phase": phase, "conditions": [{"type": "Ready", "status": str(ready)}]}
    content = manifest(PODS, namespace, name, spec=spec | ({"nodeName": node} if node else {}), status=status)
    content["metadata"]["labels"] = {"app": app}
    return content


def budget(namespace, allowed):
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": "web", "namespace": namespace},
        "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}},
        "status": {
            "observedGeneration": 1,
            "disruptionsAllowed": allowed,
            "currentHealthy": 1 + allowed,
            "desiredHealthy": 1,
            "expectedPods": 1 + allowed,
        },
    }


async def evict(world, namespace, name="a", **options):
    uid = (await get(world, PODS, namespace, name))["metadata"]["uid"]
    await world.backend.evict(namespace, name, uid, **options)


async def pod_names(world, selector):
    listed = json.loads(await world.backend.list_page(PODS, limit=100, field_selector=selector))
    return [item["metadata"]["name"] for item in listed["items"]]


async def test_discovery_gives_kinds_and_no_subresources(world):
    core = await world.backend.discover("v1")
    assert {NODES, PODS, CONFIG_MAPS} <= set(core)
    assert not [resource for resource in core if "/" in resource.plural]
    assert DAEMON_SETS in await world.backend.discover("apps/v1")
    assert not await world.backend.discover("none.example/v1")


async def test_openapi_names_its_kinds(world):
    schemas = json.loads(await world.backend.openapi("apps/v1"))["components"]["schemas"]
    kinds = [
        kind for schema in schemas.values() for kind in schema.get("x-kubernetes-group-version-kind", ())
    ]
    assert {"group": "apps", "version": "v1", "kind": "Deployment"} in kinds
    with pytest.raises(NotFound):
        await world.backend.openapi("none.example/v1")


async def test_apply_creates_and_then_changes_nothing(world, namespace):
    created = await apply(world, namespace, {"a": "1"})
    assert created["data"] == {"a": "1"}
    assert [(entry["manager"], entry["operation"]) for entry in created["metadata"]["managedFields"]] == [
        ("nodeplan", "Apply")
    ]
    assert await apply(world, namespace, {"a": "1"}) == created == await get(world, CONFIG_MAPS, namespace)


async def test_a_dry_run_of_apply_stores_nothing(world, namespace):
    assert (await apply(world, namespace, {"a": "1"}, dry_run=True))["data"] == {"a": "1"}
    with pytest.raises(NotFound):
        await get(world, CONFIG_MAPS, namespace)


async def test_apply_drops_only_its_own_fields(world, namespace):
    await apply(world, namespace, {"changed": "1", "dropped": "1"})
    world.edit(CONFIG_MAPS, "a", {"data": {"theirs": "1"}}, namespace)
    assert (await apply(world, namespace, {"changed": "2"}))["data"] == {"changed": "2", "theirs": "1"}


async def test_another_managers_field_is_taken_only_by_force(world, namespace):
    world.create(manifest(CONFIG_MAPS, namespace, data={"a": "theirs"}))
    await apply(world, namespace, {"a": "theirs"})
    with pytest.raises(Conflict, match="someone-else") as raised:
        await apply(world, namespace, {"a": "ours"})
    assert [cause["field"] for cause in raised.value.status["details"]["causes"]] == [".data.a"]
    assert (await apply(world, namespace, {"a": "ours"}, force=True))["data"] == {"a": "ours"}
    assert (await apply(world, namespace, {"a": "again"}))["data"] == {"a": "again"}


async def test_apply_needs_the_namespace(world):
    with pytest.raises(NotFound, match="nowhere"):
        await apply(world, "nowhere", {})


async def test_apply_refuses_a_bad_label(world, namespace):
    content = manifest(CONFIG_MAPS, namespace)
    content["metadata"]["labels"] = {"tier": "two words"}
    with pytest.raises(Refused):
        await world.backend.apply(CONFIG_MAPS, content)


async def test_a_secret_is_stored_encoded(world, namespace):
    await world.backend.apply(SECRETS, manifest(SECRETS, namespace, stringData={"word": "fake"}))
    stored = await get(world, SECRETS, namespace)
    assert (stored["data"], "stringData" in stored) == ({"word": "ZmFrZQ=="}, False)


async def test_a_definition_becomes_established_and_serves_its_kind(world, namespace):
    widget, definitions = manifest(WIDGETS, namespace, spec={"size": 3}), BUILT_IN_KINDS[CRD]
    with pytest.raises(NotFound):
        await world.backend.apply(WIDGETS, widget)
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": WIDGETS.group,
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    await world.backend.apply(definitions, manifest(definitions, "", "widgets.contract.example", spec=spec))

    async def is_served():
        status = (await get(world, definitions, "", "widgets.contract.example"))["status"]
        conditions = {condition["type"]: condition["status"] for condition in status["conditions"] or ()}
        return conditions.get("Established") == "True" and WIDGETS in await world.backend.discover(
            WIDGETS.api_version
        )

    async with asyncio.timeout(60):
        while not await is_served():  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    assert json.loads(await world.backend.apply(WIDGETS, widget))["metadata"]["generation"] == 1
    resized = json.loads(await world.backend.apply(WIDGETS, widget | {"spec": {"size": 4}}))
    assert (resized["spec"], resized["metadata"]["generation"]) == ({"size": 4}, 2)


async def test_pods_are_selected_by_node_and_phase(world, namespace):
    world.create(
        pod(namespace, "a", node="n1"), pod(namespace, "b", node="n1", phase="Failed"), pod(namespace, "c")
    )
    assert await pod_names(world, "spec.nodeName=n1") == ["a", "b"]
    assert await pod_names(world, "spec.nodeName!=,status.phase!=Failed") == ["a"]


async def test_eviction_removes_the_pod_unless_it_is_a_dry_run(world, namespace):
    world.create(pod(namespace))
    await evict(world, namespace, dry_run=True)
    await evict(world, namespace)
    assert await pod_names(world, "") == []
    with pytest.raises(NotFound):
        await world.backend.evict(namespace, "a", "any-uid")


async def test_eviction_spares_a_pod_with_another_uid(world, namespace):
    world.create(pod(namespace))
    with pytest.raises(Conflict):
        await world.backend.evict(namespace, "a", "another-uid")
    assert await pod_names(world, "") == ["a"]


async def test_eviction_spends_a_budget_and_is_then_blocked(world, namespace):
    world.create(pod(namespace, "a"), pod(namespace, "b"), budget(namespace, allowed=1))
    await evict(world, namespace, "a", dry_run=True)
    await evict(world, namespace, "a")
    for dry_run in (True, False):
        with pytest.raises(EvictionBlocked, match="disruption budget"):
            await evict(world, namespace, "b", dry_run=dry_run)
    assert await pod_names(world, "") == ["b"]


@pytest.mark.parametrize(
    "how", [{"app": "other"}, {"phase": "Pending"}, {"phase": "Succeeded"}, {"ready": False}]
)
async def test_a_spent_budget_guards_only_its_healthy_pods(world, namespace, how):
    world.create(pod(namespace, **how), budget(namespace, allowed=0))
    await evict(world, namespace)
    assert await pod_names(world, "") == []
