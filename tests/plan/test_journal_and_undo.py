import shutil
from pathlib import Path

import pytest

from nodeplan import apply_cluster, plan_cluster
from nodeplan.cluster.backend.errors import Refused, Unavailable
from nodeplan.cluster.backend.mock.backend import MockBackend
from nodeplan.cluster.nodes import read_nodes
from nodeplan.errors import NodeplanError
from nodeplan.kube.resources import NODES
from nodeplan.operations.api import Labeler
from nodeplan.plan.build.undo import choose_undo, plan_undo
from nodeplan.plan.journal import Journal
from tests.inventory.diff.inventories import (
    RECORD,
    applied,
    inventory,
    lines,
    stored,
    undo_plan,
    unnamed_record,
)
from tests.support.commands import nodeplan
from tests.support.objects import node_object

# Never edit: it stands for the entries that are on people's disks.
VERSION_1 = Path(__file__).with_name("journal_entry_version_1.json")
ITS_ID = "20260102-030405-000006"


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "state")


@pytest.fixture
def mock():
    return MockBackend([node_object("a", {"example.com/old": "1"})])


@pytest.fixture
def wanted(tmp_path):
    return inventory(tmp_path, {"a": {"labels": {"x": "1"}}})


def entry_file(journal, entry_id):
    (journal.state_folder / "journal").mkdir(parents=True, exist_ok=True)
    return journal.state_folder / "journal" / f"{entry_id}.json"


async def test_an_entry_of_version_1_can_still_be_undone(journal):
    shutil.copy(VERSION_1, entry_file(journal, ITS_ID))
    annotations = {"note": "x"} | unnamed_record(labels=["example.com/tier"], annotations=["note"])
    nodes = [node_object("a", {"example.com/tier": "batch"}, (), annotations), node_object("b")]
    for node in nodes:
        node["metadata"]["uid"] = f"uid-{node['metadata']['name']}"
    mock = MockBackend(nodes)
    entry = journal.find(ITS_ID)
    assert (entry.size, entry.outcome) == ("4 changes on 2 nodes", "1 applied, 1 failed")
    assert (await Labeler(mock).apply_plan(await undo_plan(mock, journal))).applied == 3
    assert stored(mock, "a") == {
        "labels": {"example.com/tier": "web"},
        "taints": [{"key": "gpu", "effect": "NoExecute", "timeAdded": "2026-01-01T00:00:00Z"}],
        "annotations": unnamed_record(taints=["gpu:NoExecute"]),
    }


@pytest.mark.parametrize("content", [b'{"version":1', b"\xff", b""])
def test_a_damaged_entry_blocks_no_other_and_is_named(journal, content):
    shutil.copy(VERSION_1, entry_file(journal, ITS_ID))
    entry_file(journal, "20270101-000000-000000").write_bytes(content)
    problems = []
    assert [entry.id for entry in journal.read(problems.append)] == [ITS_ID] and "Move it away" in str(
        *problems
    )
    entry, said = choose_undo(journal, None, live=False)
    assert entry.id == ITS_ID and "20270101-000000-000000.json" in said[1].message


def test_undo_does_not_skip_what_a_newer_release_did(journal):
    shutil.copy(VERSION_1, entry_file(journal, ITS_ID))
    entry_file(journal, "20270101-000000-000000").write_bytes(b'{"version":2}')
    with pytest.raises(NodeplanError, match="needs a newer nodeplan"):
        journal.latest(live=False)
    assert journal.find(ITS_ID[:6]).id == ITS_ID


async def test_without_a_journal_entry_nothing_is_written(mock, wanted, journal):
    journal.state_folder.write_text("a file where the folder should be")
    with pytest.raises(NodeplanError, match="Nothing was applied, because the journal"):
        await applied(mock, wanted, journal)
    assert mock.writes == []


async def test_only_an_apply_that_writes_is_journalled(mock, wanted, journal):
    labeler = Labeler(mock, journal=journal)
    results = [await labeler.sync_labels(wanted, dry_run) for dry_run in (True, False, False)]
    (entry,) = journal.read()
    assert [result.journal_id for result in results] == ["", entry.id, ""]
    with pytest.raises(NodeplanError, match="no apply to undo"):
        journal.latest(live=True)


async def test_undo_leaves_a_node_whose_write_was_refused(mock, wanted, journal):
    mock.fail("patch", Refused("No."), times=1)
    entry = journal.find((await applied(mock, wanted, journal)).journal_id)
    mock.edit(NODES, "a", {"metadata": {"labels": {"example.com/old": None}}})
    assert lines(plan_undo(entry, await read_nodes(mock), mock.target)) == []
    with pytest.raises(NodeplanError, match="no apply to undo"):
        journal.latest(live=False)


async def test_undo_covers_a_write_whose_fate_was_unknown(mock, wanted, journal):
    mock.fail("patch", Unavailable("No answer."), times=1, stored=True)
    mock.fail("get", Unavailable("No answer."), name="a", times=1)
    assert (await applied(mock, wanted, journal)).failed == 2
    assert lines(await undo_plan(mock, journal)) == ["[-] a: example.com/x", "[+] a: example.com/old=1"]


async def test_undoing_an_adoption_gives_up_only_the_ownership(tmp_path, mock, journal):
    await applied(mock, inventory(tmp_path, {"a": {"labels": {"old": "1"}}}), journal, adopt=True)
    plan = await undo_plan(mock, journal)
    assert plan.summary == "1 change on 1 node: 1 to stop managing (the values stay)"
    await Labeler(mock).apply_plan(plan)
    assert stored(mock, "a") == {"labels": {"example.com/old": "1"}, "taints": [], "annotations": {}}


async def test_undo_does_not_guess_at_a_broken_record(mock, wanted, journal):
    await applied(mock, wanted, journal)
    mock.edit(NODES, "a", {"metadata": {"annotations": {RECORD: "broken"}}})
    plan = await undo_plan(mock, journal)
    assert not plan.nodes and "cannot be read" in plan.problems[0]


@pytest.mark.parametrize(
    ("target", "same_nodes", "is_same"),
    [
        ({"server": "https://127.0.0.1:2"}, True, True),
        ({"context": "renamed"}, True, True),
        ({}, False, True),
        ({"server": "https://127.0.0.1:2"}, False, False),
        ({"context": "same-tunnel"}, False, False),
        ({"server": "https://127.0.0.1:2", "context": "restored-backup"}, True, False),
        ({"live": True}, True, False),
    ],
)
async def test_a_cluster_is_known_by_two_signs_of_three(mock, wanted, journal, target, same_nodes, is_same):
    await applied(mock, wanted, journal)
    if not same_nodes:
        mock.delete(NODES, "a")
    if is_same:
        assert bool((await undo_plan(mock, journal, **target)).changes) == same_nodes
    else:
        with pytest.raises(NodeplanError, match="another cluster"):
            await undo_plan(mock, journal, **target)


@pytest.mark.parametrize("is_checked", [False, True])
async def test_undo_leaves_what_a_colleague_wrote_first(tmp_path, mock, journal, is_checked):
    wanted = inventory(tmp_path, {"a": {"labels": {"old": "1", "x": "1", "y": "1"}}})
    plan = await plan_cluster(wanted, mock)
    await applied(mock, inventory(tmp_path / "theirs", {"a": {"labels": {"old": "1", "x": "1"}}}))
    theirs = stored(mock, "a")
    await (
        apply_cluster(plan, mock, journal=journal)
        if is_checked
        else Labeler(mock, journal=journal).apply_plan(plan)
    )
    assert [change.key for change in journal.latest(live=False).nodes[0].changes] == ["example.com/y"]
    await Labeler(mock).apply_plan(await undo_plan(mock, journal))
    assert stored(mock, "a") == theirs


async def test_an_apply_that_found_everything_done_is_not_the_one_to_undo(mock, wanted, journal):
    plan = await plan_cluster(wanted, mock)
    await applied(mock, wanted)
    await Labeler(mock, journal=journal).apply_plan(plan)
    with pytest.raises(NodeplanError, match="no apply to undo"):
        journal.latest(live=False)


async def test_an_unfinished_undo_is_finished_though_its_applys_file_is_gone(mock, wanted, journal):
    before, first = stored(mock, "a"), await applied(mock, wanted, journal)
    mock.fail("patch", Refused("No."), times=1)
    await Labeler(mock, journal=journal).apply_plan(await undo_plan(mock, journal))
    entry_file(journal, first.journal_id).unlink()
    await Labeler(mock, journal=journal).apply_plan(await undo_plan(mock, journal))
    assert stored(mock, "a") == before


def test_history_reads_only_what_it_shows_and_the_folder_may_be_text(private_home):
    journal = Journal(str(Journal().state_folder))
    shutil.copy(VERSION_1, entry_file(journal, ITS_ID))
    entry_file(journal, "20200101-000000-000000").write_text("damaged")
    assert [nodeplan("history", *options).code for options in (["--limit", "1"], [])] == [0, 2]
