"""A watch ends whenever it is told to."""

import asyncio

import pytest

from nodeplan import Journal, MockBackend, load_inventory
from nodeplan.operations.watch.watcher import Watcher
from nodeplan.plan.build.builder import PlanOptions
from nodeplan.plan.execute.executor import ApplyOptions
from tests.inventory.diff.inventories import write_inventory
from tests.support.objects import node_object
from tests.support.workloads import pod_object

SSD = {"example.com/ssd": "1"}


@pytest.mark.parametrize("turns", range(4))
async def test_a_stop_that_comes_together_with_a_change_is_not_lost(tmp_path, turns):
    """One node is written, which is news, and the other is held, so the wait for news has a timeout."""
    backend = MockBackend([node_object("a", SSD), node_object("b", SSD), pod_object("db", "a", selector=SSD)])
    write_inventory(tmp_path, {"a": {}, "b": {}})
    is_held = asyncio.Event()

    def report(event):
        if getattr(event, "type", "") == "needs_consent":
            is_held.set()

    watcher = Watcher(backend, PlanOptions(), ApplyOptions(), Journal(), report)
    task = asyncio.create_task(watcher.run(load_inventory(tmp_path)))
    async with asyncio.timeout(30):
        await is_held.wait()
    for _ in range(turns):
        await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task], timeout=10)
    assert task.cancelled()
