"""Plans and applies that are cut short, in front of the real API server."""

import asyncio
import signal
from contextlib import aclosing

import pytest

from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.cluster.watch import Interrupted, follow_nodes
from nodeplan.errors import NodeplanError
from nodeplan.inventory.diff.live_diffs import LiveDiffs
from tests.inventory.diff.inventories import record
from tests.support.commands import start_nodeplan
from tests.support.fault_proxy import FaultProxy, Hold, answer, drop_after, expire_watch
from tests.support.objects import node_object
from tests.support.waiting import wait_until

NAMES = "abcdef"
OLD = {"labels": {"example.com/old": "1"}, "taints": [], "annotations": {}}
NEW = {
    "labels": {"example.com/x": "1"},
    "taints": [{"key": "t", "effect": "NoSchedule"}],
    "annotations": record(labels=["example.com/x"], taints=["t:NoSchedule"]),
}


@pytest.fixture(autouse=True)
def drifted(cluster, site):
    cluster.add_nodes(*(node_object(name, **OLD) for name in NAMES))
    site.declare({name: {"labels": NEW["labels"], "taints": NEW["taints"]} for name in NAMES})


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr("nodeplan.cluster.listing.PAGE_SIZE", 4)


def states(site):
    return list(site.settings().values())


def test_a_write_whose_answer_was_lost_is_read_back(site, site_proxy):
    lost = site_proxy.on("PATCH", "/nodes/a", drop_after)
    assert site.apply("-o", "json").json["applied"] == 18
    assert lost.hits == 1 and site_proxy.requests("GET", "/nodes/a")
    assert states(site) == [NEW] * 6


def test_410_on_page_two_starts_the_list_again(site, site_proxy, small_pages):
    site_proxy.on("GET", "continue=", answer(410))
    assert len(site.plan("-o", "json", code=1).json["changes"]) == 18
    assert ["continue=" in seen.path for seen in site_proxy.requests("GET", "/nodes")] == [False, True] * 2


@pytest.mark.parametrize("code", [410, 403])
def test_a_partial_list_feeds_no_plan(cluster, site, site_proxy, small_pages, code):
    site_proxy.on("GET", "continue=", answer(code), times=None)
    assert site.apply(code=2).out == ""
    assert cluster.writes() == []


@pytest.mark.parametrize(("pattern", "fault"), [("watch=", expire_watch), ("continue=", answer(410))])
async def test_410_makes_a_followed_view_stale_until_a_new_list(
    cluster, site_proxy, small_pages, pattern, fault
):
    site_proxy.on("GET", pattern, fault)
    fleet, interruptions = LiveDiffs(), 0
    async with (
        asyncio.timeout(60),
        LiveBackend.open(site_proxy.kubeconfig) as backend,
        aclosing(follow_nodes(backend)) as events,
    ):
        async for event in events:
            fleet.absorb(event)
            if isinstance(event, Interrupted):
                interruptions += 1
                with pytest.raises(NodeplanError, match="stale"):
                    fleet.require_current()
                cluster.delete_node("a")
            elif "late" in fleet.nodes:
                break
            elif interruptions and fleet.is_current and "late" not in cluster.nodes():
                cluster.add_nodes(node_object("late"))
    assert (interruptions, sorted(fleet.nodes)) == (1, [*"bcdef", "late"])


def stalled_apply(site, proxy):
    """A real process that has written a, b and c. It has no answer for c, and d is held back."""
    unanswered, unsent = Hold(), Hold()

    def store_only(exchange):
        upstream = exchange.send_upstream()
        upstream.getresponse()
        upstream.close()
        unanswered(exchange)

    proxy.on("PATCH", "/nodes/c", store_only)
    proxy.on("PATCH", "/nodes/d", unsent)
    process = start_nodeplan("apply", site.folder, "-y", "--concurrency=2", "--kubeconfig", proxy.kubeconfig)
    wait_until(lambda: unanswered.waiting and unsent.waiting, "the apply to stall")
    return process


@pytest.mark.parametrize(
    ("stop", "code", "outcome"),
    [(signal.SIGINT, 2, "2 applied, 2 skipped, 2 failed"), (signal.SIGKILL, -9, "interrupted")],
)
def test_a_stopped_apply_leaves_whole_nodes_and_can_be_undone_or_finished(
    site, site_proxy, stop, code, outcome
):
    process = stalled_apply(site, site_proxy)
    process.send_signal(stop)
    _, err = process.communicate(timeout=60)
    assert process.returncode == code and "Traceback" not in err
    assert ("wholly old or wholly new" in err) == (stop == signal.SIGINT)
    halfway = [NEW] * 3 + [OLD] * 3
    assert states(site) == halfway
    assert outcome in site.run("history").out

    site.undo()
    assert states(site) == [OLD] * 6
    site.undo()
    assert states(site) == halfway
    assert site.apply("-o", "json").json["applied"] == 9
    assert states(site) == [NEW] * 6


def test_the_server_dying_leaves_whole_nodes_and_running_again_finishes(site, new_control_plane):
    with new_control_plane() as mortal, FaultProxy(mortal) as proxy:
        mortal.add_nodes(*(node_object(name, **OLD) for name in NAMES))
        site.cluster, site.kubeconfig = mortal, proxy.kubeconfig

        def die(exchange):
            drop_after(exchange)
            mortal.kill("kube-apiserver")
            proxy.__exit__()

        proxy.on("PATCH", "/nodes/c", die)
        ran = site.apply("--concurrency", 1, code=2)
        assert "d: it is not known whether the write was stored" in ran.err
        mortal.start_api_server()
        assert states(site) == [NEW] * 3 + [OLD] * 3
        site.kubeconfig = mortal.kubeconfig
        site.apply()
        assert states(site) == [NEW] * 6
