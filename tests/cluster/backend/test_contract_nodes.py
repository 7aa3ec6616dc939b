"""Listing, watching and patching: what the mock and the real API server must both do."""

import asyncio
import json
from contextlib import aclosing
from itertools import count

import pytest

from nodeplan.cluster.backend.errors import Conflict, Expired, NotFound, ReadOnly, Refused, Unavailable
from nodeplan.kube.resources import NAMESPACES, NODES, Resource
from tests.support.objects import node_object


async def get(world, name="a"):
    return json.loads(await world.backend.get(NODES, name))


async def page(world, limit=100, **options):
    return json.loads(await world.backend.list_page(NODES, limit=limit, **options))


async def patch(world, changes, name="a", **options):
    return json.loads(await world.backend.patch(NODES, name, changes, **options))


def names(listed):
    return [item["metadata"]["name"] for item in listed["items"]]


def labels(**values):
    return {"metadata": {"labels": values}}


async def test_get_gives_an_identity_and_a_version(world):
    world.create(node_object("a", {"tier": "web"}))
    metadata = (await get(world))["metadata"]
    assert metadata["labels"] == {"tier": "web"}
    assert all(metadata[field] for field in ("uid", "resourceVersion", "creationTimestamp"))
    with pytest.raises(NotFound):
        await get(world, "b")


async def test_a_node_made_again_has_another_uid(world):
    world.create(node_object("a"))
    first = await get(world)
    world.delete_node("a")
    world.create(node_object("a"))
    assert (await get(world))["metadata"]["uid"] != first["metadata"]["uid"]


async def test_the_default_namespace_exists(world):
    assert json.loads(await world.backend.get(NAMESPACES, "default"))["metadata"]["uid"]


async def test_pages_come_from_one_moment(world):
    assert (await page(world))["items"] == []
    world.create(*map(node_object, "cadb"))
    first = await page(world, 2)
    world.delete_node("c")
    world.create(node_object("e"))
    second = await page(world, 2, page_token=first["metadata"]["continue"])
    assert (names(first), names(second)) == (["a", "b"], ["c", "d"])
    assert second["metadata"]["resourceVersion"] == first["metadata"]["resourceVersion"]
    assert not second["metadata"].get("continue")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"label_selector": "tier=web"}, "a"),
        ({"label_selector": "tier!=web"}, "bc"),
        ({"label_selector": "tier in (web,db),!spare"}, "a"),
        ({"field_selector": "metadata.name=b"}, "b"),
        ({"field_selector": "metadata.name!=b,spec.unschedulable=false"}, "a"),
        ({"label_selector": "tier", "field_selector": "spec.unschedulable==true"}, ""),
    ],
)
async def test_selectors(world, options, expected):
    cordoned = node_object("c") | {"spec": {"unschedulable": True}}
    world.create(node_object("a", {"tier": "web"}), node_object("b", {"tier": "db", "spare": ""}), cordoned)
    assert names(await page(world, **options)) == list(expected)


@pytest.mark.parametrize(
    "options", [{"label_selector": "a in b"}, {"field_selector": "spec.colour=red"}, {"page_token": "junk"}]
)
async def test_a_bad_list_request_is_refused(world, options):
    with pytest.raises(Refused):
        await page(world, **options)


async def test_a_kind_that_is_not_served_cannot_be_listed(world):
    with pytest.raises(NotFound):
        await world.backend.list_page(Resource("none.example/v1", "Thing", "things", False), limit=1)


async def test_a_watch_gives_each_change_after_the_list_and_no_other(world):
    world.create(node_object("a"))
    version = (await page(world))["metadata"]["resourceVersion"]
    await patch(world, labels(tier="dry"), dry_run=True)
    await patch(world, labels(tier="web"))
    await patch(world, labels(tier="web"))
    seen = []
    async with asyncio.timeout(60), aclosing(world.backend.watch(NODES, version)) as events:
        async for line in events:
            event = json.loads(line)
            if event["type"] != "BOOKMARK":
                seen.append((event["type"], event["object"]["metadata"]["name"]))
            if event["type"] == "MODIFIED":
                world.create(node_object("b"))
                world.delete_node("a")
            if event["type"] == "DELETED":
                break
    assert seen == [("MODIFIED", "a"), ("ADDED", "b"), ("DELETED", "a")]


async def test_old_tokens_and_versions_expire_and_a_crash_breaks_a_watch(forgetful_world):
    world = forgetful_world
    world.create(node_object("a"), node_object("b"))
    token = (await page(world, 1))["metadata"]["continue"]
    async with asyncio.timeout(120):
        with pytest.raises(Expired):
            for number in count():
                await patch(world, labels(number=str(number)))
                await page(world, 1)
                await page(world, 1, page_token=token)
        with pytest.raises(Expired):
            await anext(world.backend.watch(NODES, "1"))

        events = world.backend.watch(NODES, (await page(world))["metadata"]["resourceVersion"])
        world.create(node_object("c"))
        await anext(events)
        world.crash()
        with pytest.raises(Unavailable):
            async for _ in events:
                pass


async def test_a_patch_merges_labels_and_replaces_taints(world):
    world.create(node_object("a", {"kept": "1", "old": "1"}, ["gone:NoSchedule"]))
    before = await get(world)
    taints = [{"key": "k", "effect": "NoSchedule"}, {"key": "k", "effect": "NoExecute", "value": "v"}]
    reply = await patch(world, labels(old=None, empty="") | {"spec": {"taints": taints}})
    assert reply == await get(world)
    assert reply["metadata"]["labels"] == {"kept": "1", "empty": ""}
    assert reply["spec"]["taints"] == taints
    assert int(reply["metadata"]["resourceVersion"]) > int(before["metadata"]["resourceVersion"])


async def test_what_a_patch_empties_is_left_out(world):
    world.create(node_object("a", {"old": "1"}, ["gone:NoSchedule"]))
    await patch(world, {"spec": {"unschedulable": True}})
    reply = await patch(world, labels(old=None) | {"spec": {"taints": [], "unschedulable": False}})
    assert "labels" not in reply["metadata"]
    assert reply["spec"] == {}


@pytest.mark.parametrize(
    "changes", [labels(tier="web"), labels(absent=None), {"status": {"nodeInfo": {"kubeletVersion": "v0"}}}]
)
async def test_a_patch_that_changes_nothing_keeps_the_version(world, changes):
    world.create(node_object("a", {"tier": "web"}))
    before = await get(world)
    assert await patch(world, changes) == before


async def test_a_dry_run_shows_the_result_and_stores_nothing(world):
    world.create(node_object("a"))
    before = await get(world)
    reply = await patch(world, labels(tier="web"), dry_run=True)
    assert reply["metadata"]["labels"] == {"tier": "web"}
    assert reply["metadata"]["resourceVersion"] == before["metadata"]["resourceVersion"]
    assert await get(world) == before


@pytest.mark.parametrize("dry_run", [False, True])
async def test_a_stale_patch_conflicts(world, dry_run):
    world.create(node_object("a"))
    version = (await get(world))["metadata"]["resourceVersion"]
    changes = {"metadata": {"resourceVersion": version, "labels": {"tier": "web"}}}
    await patch(world, changes, dry_run=True)
    world.edit(NODES, "a", labels(theirs="1"))
    with pytest.raises(Conflict):
        await patch(world, changes, dry_run=dry_run)
    assert (await get(world))["metadata"]["labels"] == {"theirs": "1"}


async def test_a_patch_never_creates(world):
    with pytest.raises(NotFound):
        await patch(world, labels(tier="web"))
    assert (await page(world))["items"] == []


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize(
    "changes",
    [
        labels(tier="two words"),
        labels(tier="x" * 64),
        labels(tier=1),
        labels(**{"a/b/c": "x"}),
        {"metadata": {"annotations": {"bad key": ""}}},
        {"metadata": {"annotations": {"big": "x" * (256 * 1024 - 2)}}},
        {"metadata": {"name": "b"}},
        {"metadata": {"uid": "another"}},
        {"spec": {"taints": [{"key": "k", "effect": "Never"}]}},
        {"spec": {"taints": [{"key": "k"}]}},
        {"spec": {"taints": [{"key": "k", "effect": "NoSchedule", "value": value} for value in "12"]}},
    ],
)
async def test_an_invalid_patch_is_refused_whole(world, changes, dry_run):
    world.create(node_object("a"))
    before = await get(world)
    with pytest.raises(Refused):
        await patch(world, changes, dry_run=dry_run)
    assert await get(world) == before


async def test_annotations_may_fill_their_limit(world):
    world.create(node_object("a"))
    full = {"Big": "x" * (256 * 1024 - 3)}
    assert (await patch(world, {"metadata": {"annotations": full}}))["metadata"]["annotations"] == full


async def test_a_field_belongs_to_whoever_changed_it_last(world):
    world.create(node_object("a", {"theirs": "1", "taken": "1"}, ["k:NoSchedule"]))
    reply = await patch(
        world, labels(theirs="1", taken="2") | {"spec": {"taints": [{"key": "n", "effect": "NoSchedule"}]}}
    )
    fields = {entry["manager"]: entry["fieldsV1"] for entry in reply["metadata"]["managedFields"]}
    assert fields["nodeplan"] == {"f:metadata": {"f:labels": {"f:taken": {}}}, "f:spec": {"f:taints": {}}}
    assert fields["someone-else"]["f:metadata"]["f:labels"].keys() - {"."} == {"f:theirs"}


@pytest.mark.parametrize("dry_run", [False, True])
async def test_read_only_reads_and_sends_no_write(world, dry_run):
    world.create(node_object("a"))
    backend = await world.read_only_backend()
    manifest = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "new"}}
    for write in (
        backend.patch(NODES, "a", labels(tier="web"), dry_run=dry_run),
        backend.apply(NAMESPACES, manifest, dry_run=dry_run),
        backend.evict("default", "web", "uid", dry_run=dry_run),
    ):
        with pytest.raises(ReadOnly):
            await write
    assert names(await page(world)) == ["a"]
    assert world.writes() == []
