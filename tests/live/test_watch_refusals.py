"""What `apply --watch` does not write, and when it gives up. It runs in this process, with short waits."""

import asyncio
from contextlib import asynccontextmanager, suppress

import pytest

from nodeplan import Journal, LiveBackend, load_inventory
from nodeplan.cluster.backend.errors import Unauthorized
from nodeplan.diagnostics import Diagnostic
from nodeplan.operations.watch.watcher import Watcher
from nodeplan.plan.build.builder import PlanOptions
from nodeplan.plan.execute.executor import ApplyOptions
from tests.support.fault_proxy import answer, expire_watch
from tests.support.objects import node_object
from tests.support.waiting import eventually

HALF = "cluster: prod\nlabel_prefix: example.com\nnodes:\n- name: a\n  labels: {tier: db}\n"
REST = "  taints: ['dedicated=db:NoExecute']\n"


@asynccontextmanager
async def watching(site):
    """Gives its task, and a function that waits for words in its log."""
    said = []

    def report(event):
        said.append(event.message if isinstance(event, Diagnostic) else event.result.summary)

    async def logged(words, times=1):
        await eventually(lambda: sum(words in line for line in said) >= times, words, timeout=20)

    async with LiveBackend.open(site.kubeconfig) as backend:
        watcher = Watcher(backend, PlanOptions(), ApplyOptions(), Journal(), report)
        task = asyncio.create_task(watcher.run(load_inventory(site.folder)))
        try:
            yield task, logged
        finally:
            if task.cancel():
                with suppress(asyncio.CancelledError):
                    await task


@pytest.fixture
def file(site):
    site.cluster.add_nodes(node_object("a"))
    site.declare()
    (site.folder / "cluster.yaml").write_text(HALF + REST)
    site.apply()
    site.cluster.forget_requests()
    return site.folder / "cluster.yaml"


async def test_half_a_file_removes_nothing_and_a_key_dropped_on_purpose_goes(site, file, monkeypatch):
    monkeypatch.setattr("nodeplan.operations.watch.saved_files._SECONDS_BEFORE_REMOVING", 2)
    async with watching(site) as (_, logged):
        await logged("Watching")
        with file.open("w") as stream:
            print(HALF, end="", file=stream, flush=True)
            await logged("has finished writing")
        await logged("removes 1 key")
        file.write_text(HALF + REST + "# whole\n")
        await logged("Read the saved inventory")
        assert site.cluster.writes() == []
        file.write_text(HALF)
        await logged("1 node change applied")
    assert site.settings()["a"]["taints"] == []


@pytest.mark.parametrize("has_open_watch", [True, False])
async def test_it_ends_once_its_credentials_stay_refused(site, file, site_proxy, monkeypatch, has_open_watch):
    monkeypatch.setattr("nodeplan.operations.watch.watcher._SECONDS_REFUSED", 1)
    if not has_open_watch:
        site_proxy.on("GET", r"/nodes\?.*watch=", expire_watch, times=None)
    async with watching(site) as (task, logged):
        await logged("Watching")
        await eventually(lambda: site_proxy.requests("GET", r"/nodes\?.*watch="))
        site_proxy.on("*", "", answer(401), times=None)
        site.cluster.patch_node("a", {"metadata": {"labels": {"example.com/tier": None}}})
        with pytest.raises(Unauthorized):
            async with asyncio.timeout(20):
                await task


async def test_it_outlives_a_short_refusal(site, file, site_proxy):
    async with watching(site) as (_, logged):
        await logged("Watching")
        site_proxy.on("PATCH", "/nodes/a", answer(401), times=2)
        site.cluster.patch_node("a", {"metadata": {"labels": {"example.com/tier": None}}})
        await logged("1 node change applied")
