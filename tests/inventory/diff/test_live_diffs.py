import asyncio
from contextlib import aclosing

import pytest

from nodeplan.cluster.backend.errors import Forbidden, Unavailable
from nodeplan.cluster.backend.mock.backend import MockBackend
from nodeplan.cluster.watch import Arrived, Deleted, Interrupted, Listed, follow_nodes
from nodeplan.errors import NodeplanError
from nodeplan.inventory.diff.live_diffs import LiveDiffs
from nodeplan.inventory.diff.node_diff import SyncState
from nodeplan.kube.resources import NODES
from nodeplan.plan.build.node_steps import Planner
from tests.inventory.diff.inventories import inventory, lines, planned
from tests.support.objects import live_node, node_object


def plan_of(fleet):
    return fleet.planner.plan_of([diff for _, diff in sorted(fleet.plans.items())])


def arrived(*nodes):
    return Arrived({node.name: node for node in nodes})


@pytest.fixture
def wanted(tmp_path):
    return inventory(tmp_path, {name: {"labels": {"x": "1"}} for name in "ab"})


@pytest.fixture
async def fleet(wanted):
    fleet = LiveDiffs()
    await fleet.use(Planner(wanted))
    return fleet


async def absorb_until(fleet, events, kind):
    async with asyncio.timeout(30):
        async for event in events:
            fleet.absorb(event)
            if isinstance(event, kind):
                return


def test_a_partial_list_feeds_no_plan_and_calls_no_node_missing(fleet):
    fleet.absorb(arrived(live_node("a")))
    assert fleet.plans.keys() == {"a"}
    with pytest.raises(NodeplanError, match="still loading"):
        fleet.require_current()
    fleet.absorb(Listed(frozenset("a")))
    assert plan_of(fleet).missing == ("b",)


def test_an_event_touches_its_own_node_only(fleet):
    fleet.absorb(arrived(live_node("a"), live_node("b"), live_node("c")))
    fleet.absorb(Listed(frozenset("abc")))
    fleet.take_touched()
    fleet.absorb(arrived(live_node("a", {"example.com/x": "1"}), live_node("b")))
    fleet.absorb(Deleted("c"))
    assert fleet.take_touched() == {"a", "c"}
    assert +fleet.totals == {SyncState.IN_SYNC: 1, SyncState.DRIFTED: 1}


async def test_no_plan_mixes_two_inventories(tmp_path, fleet):
    nodes = [live_node(f"n{number}") for number in range(500)]
    fleet.absorb(arrived(*nodes))
    fleet.absorb(Listed(frozenset(node.name for node in nodes)))
    switching = asyncio.create_task(fleet.use(Planner(inventory(tmp_path, {"n499": {"labels": {"y": "2"}}}))))
    await asyncio.sleep(0)
    with pytest.raises(NodeplanError):
        fleet.require_current()
    await switching
    assert (lines(plan_of(fleet)), plan_of(fleet).problems) == (["[+] n499: example.com/y=2"], [])


async def test_following_catches_up_with_what_a_broken_watch_missed(fleet, wanted):
    mock = MockBackend(map(node_object, "abc"))
    async with aclosing(follow_nodes(mock)) as events:
        await absorb_until(fleet, events, Listed)
        mock.delete(NODES, "c")
        await absorb_until(fleet, events, Deleted)
        mock.fail("watch", Unavailable("Gone."), times=1)
        await absorb_until(fleet, events, Interrupted)
        mock.delete(NODES, "b")
        mock.put(node_object("d"))
        await absorb_until(fleet, events, Arrived)
        with pytest.raises(NodeplanError, match="stale"):
            fleet.require_current()
        await absorb_until(fleet, events, Listed)
    assert plan_of(fleet).nodes == (await planned(mock, wanted)).nodes


async def test_a_fault_that_waiting_will_not_cure_leaves_the_view_stale(fleet):
    mock = MockBackend([node_object("a")])
    mock.fail("watch", Forbidden("Cannot watch nodes."))
    with pytest.raises(Forbidden):
        await absorb_until(fleet, follow_nodes(mock), Deleted)
    assert fleet.is_listed and not fleet.is_current
