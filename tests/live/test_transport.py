"""The live backend against the real API server, with faults in between."""

import asyncio
import json
from contextlib import aclosing
from dataclasses import replace

import pytest

from nodeplan.cluster.backend.errors import (
    Conflict,
    EvictionBlocked,
    Expired,
    Forbidden,
    NotFound,
    Refused,
    Unavailable,
)
from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.cluster.listing import list_all
from nodeplan.kube.node import Node
from nodeplan.kube.resources import DAEMON_SETS, NODES, Resource
from tests.support.fault_proxy import (
    FaultProxy,
    Hold,
    answer,
    before_forwarding,
    cut_short,
    drop_after,
    drop_before,
    expire_watch,
    silent_watch,
)
from tests.support.kubeconfigs import QUICK
from tests.support.objects import node_object
from tests.support.waiting import eventually

CONFIG_MAPS = Resource("v1", "ConfigMap", "configmaps", True)


@pytest.fixture
def proxy(cluster):
    with FaultProxy(cluster) as proxy:
        yield proxy


@pytest.fixture
async def backend(proxy):
    async with LiveBackend.open(proxy.kubeconfig, settings=QUICK) as backend:
        yield backend


@pytest.fixture
def version(cluster):
    """Of the node `a`, which it creates."""
    return cluster.add_nodes(node_object("a"))[0]["metadata"]["resourceVersion"]


@pytest.fixture(scope="module")
def own_cluster(new_control_plane):
    with new_control_plane() as cluster:
        yield cluster


def labelled(version):
    return {"metadata": {"resourceVersion": version, "labels": {"rack": "b2"}}}


@pytest.mark.parametrize("fault", [answer(429, retry_after=1), answer(500), answer(503), drop_before])
async def test_a_write_outlasts_a_passing_fault(cluster, proxy, backend, version, fault):
    rule = proxy.on("PATCH", "/nodes/a", fault, times=2)
    await backend.patch(NODES, "a", labelled(version))
    assert cluster.node("a")["metadata"]["labels"] == {"rack": "b2"}
    assert rule.hits == 2
    assert [write["requestURI"] for write in cluster.writes()] == ["/api/v1/nodes/a?fieldManager=nodeplan"]


async def test_repeating_a_stored_write_is_a_conflict(cluster, proxy, backend, version):
    proxy.on("PATCH", "/nodes/a", drop_after)
    with pytest.raises(Conflict):
        await backend.patch(NODES, "a", labelled(version))
    assert cluster.node("a")["metadata"]["labels"] == {"rack": "b2"}


async def test_a_repeat_never_overwrites_a_later_change(cluster, proxy, backend, version):
    proxy.on("PATCH", "/nodes/a", drop_after)
    theirs = {"metadata": {"labels": {"rack": "theirs"}}}
    proxy.on("PATCH", "/nodes/a", before_forwarding(lambda: cluster.patch_node("a", theirs)))
    with pytest.raises(Conflict):
        await backend.patch(NODES, "a", labelled(version))
    assert cluster.node("a")["metadata"]["labels"] == {"rack": "theirs"}


async def test_a_held_write_does_not_hold_up_the_others(cluster, proxy, backend, version):
    proxy.on("PATCH", "/nodes/a", hold := Hold())
    write = asyncio.create_task(backend.patch(NODES, "a", labelled(version)))
    await eventually(lambda: hold.waiting)
    assert b'"b2"' not in await backend.get(NODES, "a")
    hold.release()
    assert b'"b2"' in await write


async def test_half_a_page_is_fetched_again(proxy, backend, version):
    rule = proxy.on("GET", "/nodes", cut_short)
    assert len(await list_all(backend, NODES, Node)) == 1
    assert rule.hits == 1


async def test_an_expired_second_page_leads_to_a_new_list(cluster, proxy, backend, monkeypatch):
    monkeypatch.setattr("nodeplan.cluster.listing.PAGE_SIZE", 2)
    cluster.add_nodes(*map(node_object, "abc"))
    proxy.on("GET", "continue=", answer(410))
    assert [node.metadata.name for node in await list_all(backend, NODES, Node)] == ["a", "b", "c"]
    assert ["continue=" in seen.path for seen in proxy.requests()] == [False, True, False, True]


async def test_a_403_is_sent_once_and_names_the_verb_and_resource(cluster, version):
    async with LiveBackend.open(cluster.kubeconfig_for("nobody"), settings=QUICK) as backend:
        with pytest.raises(Forbidden, match=r'Cannot patch nodes: .*User "nobody" cannot patch'):
            await backend.patch(NODES, "a", labelled(version))
        with pytest.raises(Forbidden, match=r"Cannot list daemonsets\.apps"):
            await backend.list_page(DAEMON_SETS, limit=1)
    assert len(cluster.requests()) == 2


async def test_a_dry_run_is_checked_by_the_server_and_stores_nothing(cluster, backend, version):
    assert b'"b2"' in await backend.patch(NODES, "a", labelled(version), dry_run=True)
    with pytest.raises(Refused, match="a valid label must be"):
        await backend.patch(NODES, "a", {"metadata": {"labels": {"rack": "b 2"}}}, dry_run=True)
    assert cluster.node("a")["metadata"]["resourceVersion"] == version


async def test_a_quiet_watch_ends_in_good_order(proxy, version):
    async with LiveBackend.open(proxy.kubeconfig, settings=replace(QUICK, watch_silence=2.9)) as backend:
        events = [json.loads(event) async for event in backend.watch(NODES, version)]
    assert {event["type"] for event in events} <= {"BOOKMARK"}


@pytest.mark.parametrize(
    ("fault", "error"), [(expire_watch, Expired), (answer(410), Expired), (silent_watch, Unavailable)]
)
async def test_a_watch_that_starts_badly(proxy, version, fault, error):
    proxy.on("GET", "watch=", fault)
    async with LiveBackend.open(proxy.kubeconfig, settings=replace(QUICK, watch_silence=0.5)) as backend:
        with pytest.raises(error):
            await anext(backend.watch(NODES, version))


@pytest.mark.parametrize("fault", [FaultProxy.drop_connections, FaultProxy.silence_watches])
async def test_a_watch_that_goes_bad_is_noticed(cluster, proxy, version, fault):
    cluster.patch_node("a", labelled(version))
    backend = LiveBackend.open(proxy.kubeconfig, settings=replace(QUICK, watch_silence=3))
    async with backend, aclosing(backend.watch(NODES, version)) as events:
        assert json.loads(await anext(events))["type"] == "MODIFIED"
        fault(proxy)
        with pytest.raises(Unavailable):
            async for _ in events:
                pass


async def test_discovery(own_cluster):
    service = {"namespace": "default", "name": "absent"}
    spec = {"group": "down.example.com", "version": "v1", "service": service, "insecureSkipTLSVerify": True}
    own_cluster.request(
        "POST",
        "/apis/apiregistration.k8s.io/v1/apiservices",
        {
            "metadata": {"name": "v1.down.example.com"},
            "spec": spec | {"groupPriorityMinimum": 1, "versionPriority": 1},
        },
    )
    await eventually(lambda: "down.example.com" in str(own_cluster.request("GET", "/apis")))
    own_cluster.forget_requests()
    async with LiveBackend.open(own_cluster.kubeconfig) as backend:
        with pytest.raises(Unavailable, match=r"discover down\.example\.com/v1"):
            await backend.discover("down.example.com/v1")
        assert len(own_cluster.requests()) == 2
        assert DAEMON_SETS in await backend.discover("apps/v1")
        assert not any("/" in resource.plural for resource in await backend.discover("v1"))
        assert await backend.discover("apps/v9") == []
        assert b"io.k8s.api.core.v1.PodSpec" in await backend.openapi("apps/v1")
        with pytest.raises(NotFound):
            await backend.openapi("absent.example.com/v1")


async def test_a_manifest_that_does_not_fit_the_schema_is_refused_at_once(own_cluster):
    manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}}
    own_cluster.forget_requests()
    async with LiveBackend.open(own_cluster.kubeconfig) as backend:
        with pytest.raises(Refused, match=r"\.dta: field not declared"):
            await backend.apply(CONFIG_MAPS, manifest | {"dta": {}})
        assert len(own_cluster.writes()) == 1


async def test_any_text_in_a_manifest_arrives_unchanged(own_cluster):
    data = {"all": " ".join(map(chr, [*range(0xD800), *range(0xE000, 0x10000), 0x1F389, 0x10FFFF]))}
    manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "text"}, "data": data}
    async with LiveBackend.open(own_cluster.kubeconfig) as backend:
        assert json.loads(await backend.apply(CONFIG_MAPS, manifest))["data"] == data


async def test_a_disruption_budget_answers_at_once(own_cluster):
    pods = "/api/v1/namespaces/default/pods"
    spec = {"containers": [{"name": "c", "image": "none"}]}
    pod = own_cluster.request("POST", pods, {"metadata": {"name": "web"}, "spec": spec})
    running = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}
    own_cluster.request("PATCH", f"{pods}/web/status", running, "application/merge-patch+json")
    own_cluster.forget_requests()
    async with LiveBackend.open(own_cluster.kubeconfig) as backend:
        for name, error in (("one", EvictionBlocked), ("two", Refused)):
            budget = {"metadata": {"name": name}, "spec": {"minAvailable": 1, "selector": {}}}
            own_cluster.request("POST", "/apis/policy/v1/namespaces/default/poddisruptionbudgets", budget)
            with pytest.raises(error, match=r"(?i)disruption ?budget"):
                await backend.evict("default", "web", pod["metadata"]["uid"])
    assert len(own_cluster.writes()) == 2


async def test_the_backend_outlives_a_restart_of_the_server(own_cluster):
    async with LiveBackend.open(own_cluster.kubeconfig, settings=QUICK) as backend:
        await backend.list_page(NODES, limit=1)
        own_cluster.kill("kube-apiserver")
        with pytest.raises(Unavailable, match=f"Cannot connect to {own_cluster.server}"):
            await backend.list_page(NODES, limit=1)
        own_cluster.start_api_server()
        assert b"NodeList" in await backend.list_page(NODES, limit=1)
