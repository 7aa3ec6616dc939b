"""What only the mock offers. The contract suite covers what it shares with a real server."""

import asyncio
import json
from contextlib import aclosing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodeplan.addons.manifests.readiness import unready
from nodeplan.cluster.backend.errors import Expired, Forbidden, NotFound, Unavailable
from nodeplan.cluster.backend.mock import _store
from nodeplan.cluster.backend.mock import _store as _listing
from nodeplan.cluster.backend.mock.backend import MockBackend
from nodeplan.cluster.backend.protocol import Target
from nodeplan.cluster.listing import list_all
from nodeplan.kube.kinds import BUILT_IN_KINDS, GroupKind
from nodeplan.kube.node import Node
from nodeplan.kube.resources import NAMESPACES, NODES, PODS
from tests.support.objects import node_object

RELABEL = {"metadata": {"labels": {"tier": "web"}}}


def fleet(names="ab", **options):
    return MockBackend(map(node_object, names), **options)


async def page(backend, limit=0, **options):
    return json.loads(await backend.list_page(NODES, limit=limit, **options))


async def watch_from_now(backend):
    return backend.watch(NODES, (await page(backend))["metadata"]["resourceVersion"])


def test_the_target_says_that_it_is_a_mock():
    assert fleet(name="demo").target == Target("demo", "mock://demo", live=False)


def test_one_state_gives_the_same_uids():
    def uid(backend, resource, name):
        return backend.read(resource, name)["metadata"]["uid"]

    assert uid(fleet(), NODES, "a") == uid(fleet(), NODES, "a") != uid(fleet(), NODES, "b")


async def test_given_identities_are_kept_and_versions_go_on_from_them():
    node = node_object("a")
    node["metadata"] |= {"uid": "given", "resourceVersion": "9000"}
    backend = MockBackend([node])
    assert backend.read(NODES, "a") == node
    assert int(json.loads(await backend.patch(NODES, "a", RELABEL))["metadata"]["resourceVersion"]) > 9000


def test_a_pod_implies_its_namespace():
    pod = {"apiVersion": "v1", "kind": "Pod"}
    backend = MockBackend(
        [pod | {"metadata": {"name": "a", "namespace": "shop"}}, pod | {"metadata": {"name": "b"}}]
    )
    assert backend.read(NAMESPACES, "shop")["status"] == {"phase": "Active"}
    assert backend.read(PODS, "b", "default")["metadata"]["namespace"] == "default"


async def test_put_updates_a_node_unless_it_names_another_uid():
    backend = fleet(read_only=True)
    uid = backend.read(NODES, "a")["metadata"]["uid"]
    reborn = node_object("a")
    reborn["metadata"]["uid"] = "reborn"
    async with aclosing(await watch_from_now(backend)) as events:
        backend.put(node_object("a", ready=False))
        backend.put(reborn)
        seen = [json.loads(await anext(events)) for _ in range(3)]
    assert [(event["type"], event["object"]["metadata"]["uid"]) for event in seen] == [
        ("MODIFIED", uid),
        ("DELETED", uid),
        ("ADDED", "reborn"),
    ]
    assert backend.writes == []


async def test_a_fault_hits_its_verb_and_name_so_many_times():
    backend = fleet()
    backend.fail("patch", Forbidden("no"), name="a", times=1)
    await backend.get(NODES, "a")
    await backend.patch(NODES, "b", RELABEL, dry_run=True)
    with pytest.raises(Forbidden):
        await backend.patch(NODES, "a", RELABEL)
    assert backend.read(NODES, "a")["metadata"]["labels"] == {}
    await backend.patch(NODES, "a", RELABEL)
    assert [(write.name, write.body, write.dry_run) for write in backend.writes] == [
        ("b", RELABEL, True),
        ("a", RELABEL, False),
        ("a", RELABEL, False),
    ]


async def test_a_fault_on_one_resource_lasts_until_healed():
    backend = fleet()
    backend.fail("list", Forbidden("no"), resource=PODS)
    await page(backend)
    for _ in range(2):
        with pytest.raises(Forbidden):
            await backend.list_page(PODS, limit=1)
    backend.heal()
    assert json.loads(await backend.list_page(PODS, limit=1))["items"] == []


async def test_an_answer_can_be_lost_after_the_write():
    backend = fleet()
    backend.fail("patch", Unavailable("lost"), stored=True)
    with pytest.raises(Unavailable):
        await backend.patch(NODES, "a", RELABEL)
    assert backend.read(NODES, "a")["metadata"]["labels"] == {"tier": "web"}


async def test_an_open_watch_breaks_on_a_fault_and_ends_on_close():
    backend = fleet("a")
    broken, ended = backend.watch(NODES, ""), backend.watch(NODES, "")
    assert json.loads(await anext(broken))["type"] == json.loads(await anext(ended))["type"] == "ADDED"
    backend.fail("watch", Unavailable("cut"), times=1)
    with pytest.raises(Unavailable):
        await anext(broken)
    await backend.close()
    assert [event async for event in ended] == []


async def test_a_watch_that_lags_past_the_history_expires(monkeypatch):
    monkeypatch.setattr(_store, "HISTORY", 2)
    backend = fleet()
    lagging = await watch_from_now(backend)
    backend.put(node_object("c"))
    async with aclosing(await watch_from_now(backend)) as in_time:
        backend.put(node_object("d"))
        backend.put(node_object("e"))
        assert json.loads(await anext(in_time))["object"]["metadata"]["name"] == "d"
    with pytest.raises(Expired):
        await anext(lagging)


async def test_an_abandoned_list_expires():
    backend = fleet()
    token = (await page(backend, 1))["metadata"]["continue"]
    for _ in range(_listing.MOST_OPEN_LISTS):
        await page(backend, 1)
    with pytest.raises(Expired):
        await page(backend, 1, page_token=token)


async def test_other_tasks_run_during_a_long_scan():
    backend = fleet(f"n{number}" for number in range(2000))
    scan = asyncio.create_task(list_all(backend, NODES, Node, label_selector="absent"))
    turns = 0
    while not scan.done():
        turns += 1
        await asyncio.sleep(0)
    assert (scan.result(), turns > 4) == ([], True)


@pytest.mark.parametrize(
    "kind",
    [("apps", kind) for kind in ("Deployment", "DaemonSet", "StatefulSet", "ReplicaSet")]
    + [("batch", "Job"), ("", "Pod"), ("apiregistration.k8s.io", "APIService")],
)
async def test_an_applied_workload_becomes_ready_and_a_second_apply_is_a_no_op(kind):
    backend, resource = MockBackend(), BUILT_IN_KINDS[GroupKind(*kind)]
    manifest = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": "a"}}
    for replicas in (2, 3):
        await backend.apply(resource, manifest | {"spec": {"replicas": replicas}})
        live = backend.read(resource, "a", "default")
        assert unready(GroupKind(*kind), live) is None
    assert json.loads(await backend.apply(resource, manifest | {"spec": {"replicas": 3}})) == live


def test_deleting_what_is_not_there_is_an_error():
    with pytest.raises(NotFound):
        fleet().delete(NODES, "c")


_KEYS = st.sampled_from("xyz")
_STEPS = st.lists(
    st.tuples(st.booleans(), st.dictionaries(_KEYS, st.sampled_from(["", "1", None]))), max_size=8
)


@given(_STEPS)
def test_each_label_has_its_last_value_and_its_last_changer(steps):
    backend, values, managers = fleet("a"), {}, {}
    for first, labels in steps:
        manager = "first" if first else "second"
        backend.edit(NODES, "a", {"metadata": {"labels": labels}}, manager=manager)
        managers |= {key: manager for key, value in labels.items() if values.get(key) != value}
        values = {key: value for key, value in (values | labels).items() if value is not None}
    metadata = backend.read(NODES, "a")["metadata"]
    owned = [
        (key.removeprefix("f:"), entry["manager"])
        for entry in metadata.get("managedFields", ())
        for key in entry["fieldsV1"]["f:metadata"]["f:labels"]
    ]
    assert metadata.get("labels", {}) == values
    assert sorted(owned) == sorted((key, managers[key]) for key in values)
