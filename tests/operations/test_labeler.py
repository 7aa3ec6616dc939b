import asyncio

import pytest

from nodeplan.cluster.backend.errors import Conflict, Forbidden, ReadOnly, Refused, Unavailable
from nodeplan.cluster.backend.mock.backend import MockBackend
from nodeplan.errors import NodeplanError
from nodeplan.inventory.diff.change import Change
from nodeplan.kube.node import Field
from nodeplan.kube.resources import NODES
from nodeplan.operations.api import Labeler
from nodeplan.plan.execute.batches import BatchRun, Rollout
from nodeplan.steps import Operation, StepState
from tests.inventory.diff.inventories import inventory, planned, stored
from tests.support.objects import node_object
from tests.support.waiting import eventually

NAMES = [f"n{number:02}" for number in range(20)]


@pytest.fixture
def mock():
    return MockBackend(map(node_object, NAMES))


@pytest.fixture
def wanted(tmp_path):
    return inventory(tmp_path, {name: {"labels": {"x": "1", "y": "2"}} for name in NAMES})


def change_after_the_checks(mock, name, labels):
    patch = mock.patch

    async def changed_first(*arguments, **options):
        mock.patch = patch
        mock.edit(NODES, name, {"metadata": {"labels": labels}})
        return await patch(*arguments, **options)

    mock.patch = changed_first


async def test_a_dry_run_skips_every_change_and_an_apply_makes_them(mock, wanted):
    labeler = Labeler(mock)
    result = await labeler.sync_labels(wanted, dry_run=True)
    assert (len(result.changes), result.applied, result.skipped) == (40, 0, 40)
    assert await labeler.get_labels("n00") == {}
    result = await labeler.sync_labels(wanted)
    assert (result.applied, result.skipped, result.failed) == (40, 0, 0)
    assert await labeler.get_labels("n00") == {"example.com/x": "1", "example.com/y": "2"}


async def test_read_only_refuses_even_a_dry_run(wanted):
    with pytest.raises(ReadOnly):
        await Labeler(MockBackend(map(node_object, NAMES), read_only=True)).sync_labels(wanted, dry_run=True)


async def test_one_change_is_made_only_over_its_old_value(mock):
    labeler = Labeler(mock)
    for _ in range(2):
        await labeler.apply_change(Change("n00", Field.LABEL, Operation.ADD, "x", "1"))
    with pytest.raises(NodeplanError, match="is now '1'"):
        await labeler.apply_change(Change("n00", Field.LABEL, Operation.UPDATE, "x", "3", old="2"))
    with pytest.raises(NodeplanError, match="does not fit the operation 'remove'"):
        await labeler.apply_change(Change("n00", Field.LABEL, Operation.REMOVE, "y", "1"))
    assert len(mock.writes) == 1
    assert stored(mock, "n00") == {"labels": {"x": "1"}, "taints": [], "annotations": {}}


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ({"theirs": "1"}, ""),
        ({"example.com/x": "1"}, ""),
        ({"example.com/x": "9"}, "the label example.com/x is now '9', where the plan expects absent"),
        ({"example.com/new": "1"}, "it would also need [-] example.com/new"),
    ],
)
async def test_after_a_conflict_only_what_was_approved_is_written(mock, wanted, labels, cause):
    plan = await planned(mock, wanted)
    change_after_the_checks(mock, "n00", labels)
    result = await Labeler(mock).apply_plan(plan)
    assert [it.cause for it in result.failures] == [f"changed since the plan: {cause}. Plan again."] * bool(
        cause
    )
    ours = {} if cause else {"example.com/x": "1", "example.com/y": "2"}
    assert stored(mock, "n00")["labels"] == labels | ours


async def test_a_node_that_left_its_pool_is_not_written(tmp_path):
    mock = MockBackend([node_object("a", {"spot": ""})])
    pool = {"name": "spot", "selector": "spot", "profile": "p"}
    plan = await planned(mock, inventory(tmp_path, profiles={"p": {"taints": ["t:NoExecute"]}}, pools=[pool]))
    change_after_the_checks(mock, "a", {"spot": None})
    assert "a pool selects on the label spot" in (await Labeler(mock).apply_plan(plan)).failures[0].cause
    assert stored(mock, "a")["taints"] == []


async def test_conflicts_are_retried_a_bounded_number_of_times(mock, wanted):
    mock.fail("patch", Conflict("busy"), name="n00")
    result = await Labeler(mock).sync_labels(wanted)
    assert [(it.node, it.cause) for it in result.failures] == [("n00", "busy")]
    assert sum(write.name == "n00" for write in mock.writes) == 6


@pytest.mark.parametrize("error", [Unavailable("Down."), Forbidden("Cannot get nodes.")])
async def test_a_write_that_cannot_be_read_back_is_said_to_be_unknown(mock, wanted, error):
    mock.fail("patch", Unavailable("No answer."), name="n00", stored=True)
    mock.fail("get", error, name="n00")
    (failure,) = (await Labeler(mock).sync_labels(wanted)).failures
    assert "not known whether the write was stored" in failure.cause and str(error) in failure.cause


@pytest.mark.parametrize(
    ("error", "rollout", "tried"),
    [
        (Unavailable("Down."), Rollout(1), 8),
        (Refused("No."), Rollout(1), 20),
        (Refused("No."), Rollout(4, 2), 2),
    ],
)
async def test_only_a_dead_cluster_or_a_batch_stops_the_rest(mock, wanted, error, rollout, tried):
    mock.fail("patch", error)
    result = await Labeler(mock).apply_plan(await planned(mock, wanted), rollout=rollout)
    assert (len(mock.writes), result.failed, result.skipped) == (tried, 2 * tried, 40 - 2 * tried)


@pytest.mark.parametrize(("rollout", "at_once"), [(Rollout(3), 3), (Rollout(8, batch=5), 5)])
async def test_writes_in_flight_are_bounded_and_cancelling_reports_each_node(mock, wanted, rollout, at_once):
    started, results = [], []

    async def never_ends(node):
        started.append(node)
        await asyncio.Event().wait()

    run = asyncio.create_task(
        BatchRun(rollout, never_ends, results.append).run((await planned(mock, wanted)).nodes)
    )
    await eventually(lambda: started)
    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run
    assert sorted(result.node for result in results) == NAMES
    assert [it.state for it in results] == [StepState.FAILED] * at_once + [StepState.SKIPPED] * (20 - at_once)


async def test_a_dry_run_does_not_pause(mock, wanted):
    plan, slow = await planned(mock, wanted), Rollout(batch=1, pause=3600)
    assert (await Labeler(mock).apply_plan(plan, dry_run=True, rollout=slow)).skipped == 40


@pytest.mark.parametrize(
    "options", [{"concurrency": 0}, {"batch": 0}, {"pause": 1}, {"batch": 1, "pause": float("nan")}]
)
def test_a_senseless_rollout_is_refused(options):
    with pytest.raises(NodeplanError):
        Rollout(**options)


async def test_a_batch_larger_than_any_cluster_is_one_batch(mock, wanted):
    assert (
        await Labeler(mock).apply_plan(await planned(mock, wanted), rollout=Rollout(batch=2**63))
    ).applied == 40
