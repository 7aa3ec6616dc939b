"""The records, journal and saved plan in ee194b6/ were written by that release: never edit them."""

import shutil
from pathlib import Path

import pytest

import nodeplan
from nodeplan.plan.saved import load_plan
from tests.inventory.diff.inventories import RECORD, applied, inventory, lines, planned, record, stored
from tests.released.test_released import SITE

RELEASE = Path(__file__).with_name("ee194b6")
GPU = {"labels": {"tier": "gpu", "/disk": "ssd"}, "taints": ["gpu=a100:NoSchedule"]}


@pytest.fixture
def before():
    return nodeplan.MockBackend.from_file(SITE / "state.yaml", SITE / "whole.yaml")


@pytest.fixture
def after():
    return nodeplan.MockBackend.from_file(RELEASE / "nodes.json", SITE / "whole.yaml")


async def undo(backend):
    journal = nodeplan.Journal()
    shutil.copytree(RELEASE / "journal", journal.state_folder / "journal")
    plan = nodeplan.plan_undo(journal.latest(live=False), await nodeplan.read_nodes(backend), backend.target)
    return await nodeplan.Labeler(backend).apply_plan(plan, allow_disruption=True)


async def test_its_records_are_no_drift_and_a_dropped_key_still_goes(after, tmp_path):
    assert not (await planned(after, nodeplan.load_inventory(SITE))).has_changes
    result = await applied(after, inventory(tmp_path, {"a": GPU, "b": {}}, prune="owned"))
    assert lines(result) == ["[-] a: annotation example.com/owner", "[-] b: example.com/tier"]
    named = record(labels=["disk", "example.com/tier"], taints=["gpu:NoSchedule"])
    assert stored(after, "a")["annotations"] == named


async def test_its_saved_plan_writes_what_it_wrote_then(before, after):
    for count in (6, 0):
        result = await nodeplan.apply_cluster(load_plan(RELEASE / "plan.json"), before, allow_disruption=True)
        assert (result.ok, result.applied) == (True, count)
    assert [stored(before, name) for name in "ab"] == [stored(after, name) for name in "ab"]


@pytest.mark.parametrize("is_named_since", [False, True])
async def test_its_journal_is_undone_to_the_last_key(before, after, is_named_since):
    await applied(after, nodeplan.load_inventory(SITE), adopt=is_named_since)
    assert ('"prod"' in stored(after, "a")["annotations"][RECORD]) == is_named_since
    assert (await undo(after)).applied == 6
    assert [stored(after, name) for name in "ab"] == [stored(before, name) for name in "ab"]


async def test_a_second_inventory_never_takes_its_records_for_its_own(after, tmp_path):
    was = stored(after, "a")
    for labels, change in [
        ({"site": "fra1"}, "[+] a: example.com/site=fra1"),
        ({}, "[-] a: example.com/site"),
    ]:
        second = inventory(tmp_path, {"a": {"labels": labels}}, cluster="site-team")
        assert "does not say which inventory" in (await planned(after, second)).warnings[0]
        assert lines(await applied(after, second)) == [change]
        assert not (await planned(after, second, adopt=True)).has_changes
    assert (stored(after, "a")["labels"], stored(after, "a")["taints"]) == (was["labels"], was["taints"])
    assert lines(await planned(after, inventory(tmp_path, {"a": GPU}))) == [
        "[-] a: annotation example.com/owner"
    ]


async def test_a_key_of_unknown_owner_goes_once_it_is_listed_as_absent(after, tmp_path):
    await applied(after, inventory(tmp_path, {"b": {"labels": {"role": "web"}}}))
    await applied(
        after, inventory(tmp_path, {"b": {"labels": {"role": "web"}, "absent": {"labels": ["tier"]}}})
    )
    assert stored(after, "b") == {
        "labels": {"example.com/role": "web"},
        "taints": [],
        "annotations": record(labels=["example.com/role"]),
    }
