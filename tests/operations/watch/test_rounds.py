"""One round of `apply --watch`."""

import asyncio
from contextlib import aclosing

import pytest

from nodeplan import Journal, MockBackend, Planner, Rollout, load_inventory
from nodeplan.cluster.watch import Arrived, follow_nodes
from nodeplan.operations.watch.rounds import Round
from nodeplan.plan.build.inputs import read_node_listing
from nodeplan.plan.execute.executor import ApplyOptions
from tests.inventory.diff.inventories import write_inventory
from tests.support.objects import node_object
from tests.support.workloads import pod_object

SSD = {"example.com/ssd": "1"}


async def prepared(folder, *pods):
    """Both nodes are to lose their label, and the watch never shows a write."""
    backend = MockBackend([node_object("a", SSD), node_object("b", SSD), *pods])
    write_inventory(folder, {"a": {}, "b": {}})
    listing = await read_node_listing(backend)
    return listing, Planner(load_inventory(folder)).plan(listing.nodes)


async def test_a_watch_that_lags_does_not_let_both_halves_of_a_harm_through(tmp_path):
    listing, plan = await prepared(tmp_path, pod_object("db", "a", selector=SSD))
    applied = []
    round_ = Round(lambda: listing, Journal(), ApplyOptions(), applied.append)
    await round_.run(plan)
    assert (len(applied), list(round_.held)) == (1, ["b"])


async def test_a_round_that_is_cancelled_reports_what_it_wrote(tmp_path):
    listing, plan = await prepared(tmp_path)
    applied, options = [], ApplyOptions(batching=Rollout(batch=1, pause=3600))
    task = asyncio.create_task(Round(lambda: listing, Journal(), options, applied.append).run(plan))
    async with asyncio.timeout(60), aclosing(follow_nodes(listing.backend)) as events:
        async for event in events:
            if isinstance(event, Arrived) and not all(node.labels for node in event.items.values()):
                break
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert [each.result.skipped for each in applied] == [1]
