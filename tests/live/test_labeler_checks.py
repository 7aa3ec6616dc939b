"""A Labeler makes the checks of `apply_cluster`."""

import pytest

from nodeplan import Journal, Labeler, LiveBackend, NodeplanError, load_inventory, plan_cluster
from tests.inventory.diff.inventories import planned
from tests.support.objects import node_object
from tests.support.workloads import create, pod_object


@pytest.fixture
async def backend(site):
    site.cluster.add_nodes(node_object("a"), node_object("b"))
    async with LiveBackend.open(site.kubeconfig) as backend:
        yield backend


@pytest.mark.parametrize("method", ["sync_labels", "apply_plan", "apply_change"])
async def test_harm_needs_consent(site, backend, method):
    create(site.cluster, pod_object("db", "a"))
    site.declare({"a": {"taints": ["away:NoExecute"]}})
    wanted = load_inventory(site.folder)
    plan = await planned(backend, wanted)
    given = {"sync_labels": wanted, "apply_plan": plan, "apply_change": plan.changes[0]}[method]
    write = getattr(Labeler(backend), method)
    with pytest.raises(NodeplanError, match="allow-disruption"):
        await write(given)
    assert site.settings()["a"]["taints"] == []
    await write(given, allow_disruption=True)
    assert not (await planned(backend, wanted, adopt=True)).has_changes
    assert Journal().ids() == []


async def test_a_stale_plan_writes_no_node(site, backend):
    site.declare({name: {"labels": {"tier": "web"}} for name in "ab"})
    plan = await planned(backend, load_inventory(site.folder))
    site.cluster.request("DELETE", "/api/v1/nodes/a")
    with pytest.raises(NodeplanError, match=r"(?s)stale.*a: the node was deleted"):
        await Labeler(backend).apply_plan(plan)
    assert site.having("example.com/tier") == []


async def test_a_plan_for_another_context_is_refused(site, backend):
    site.declare({"a": {"labels": {"tier": "web"}}}, context="elsewhere")
    with pytest.raises(NodeplanError, match="elsewhere"):
        await Labeler(backend).apply_plan(await planned(backend, load_inventory(site.folder)))
    assert site.having("example.com/tier") == []


async def test_a_plan_with_manifests_is_refused_whole(site, backend):
    site.declare({"a": {"labels": {"tier": "web"}}}, manifests=["map.yaml"])
    (site.folder / "map.yaml").write_text(
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: x, namespace: default}}"
    )
    plan = await plan_cluster(load_inventory(site.folder), backend)
    with pytest.raises(NodeplanError, match=r"1 change to manifests\. Give it to apply_cluster"):
        await Labeler(backend).apply_plan(plan)
    assert site.having("example.com/tier") == []
