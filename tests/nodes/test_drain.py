import asyncio

import pytest

from nodeplan.cluster.backend.errors import EvictionBlocked, Forbidden, ReadOnly, Unavailable
from nodeplan.cluster.backend.mock.backend import MockBackend
from nodeplan.cluster.nodes import read_node
from nodeplan.kube.resources import DAEMON_SETS, DISRUPTION_BUDGETS, NODES, PODS
from nodeplan.nodes.cordon import CordonStep, NodeReplaced, set_cordon
from nodeplan.nodes.drain.preview import DrainOptions
from nodeplan.plan.build.inputs import read_node_listing
from nodeplan.plan.build.maintenance import build_drain_of_staying
from nodeplan.plan.policy import DrainRefused
from nodeplan.scheduling.analysis.impact import StayingPods
from tests.nodes.draining import drain, previewed
from tests.support.objects import node_object
from tests.support.waiting import eventually
from tests.support.workloads import budget_object, daemon_set_object, pod_object

WEB = {"app": "web"}
ANYWAY = {"accept": ("default/web", "default/db")}


def web(name, node="a", **more):
    return pod_object(name, node, owner="Deployment/web", labels=WEB, **more)


def cluster_of(*objects, **options):
    return MockBackend([node_object("a"), node_object("b"), *objects], **options)


def verdicts(preview):
    return {each.pod.name: each.action for each in preview.drain.actions}


def states(result):
    return {pod.pod.removeprefix("default/"): pod.state for pod in result.pods}


def requests(backend):
    return [(write.verb, write.name) for write in backend.writes]


def is_cordoned(backend, name="a"):
    return backend.read(NODES, name)["spec"].get("unschedulable", False)


def replace_node(backend, name):
    node = node_object(name)
    node["metadata"]["uid"] = "another"
    backend.put(node)


async def test_cordon_and_uncordon_write_only_when_they_change_something():
    backend = cluster_of()
    for cordoned, changes in [(False, False), (True, True), (True, False), (False, True)]:
        assert await set_cordon(backend, CordonStep.of(await read_node(backend, "a"), cordoned)) is changes
        assert is_cordoned(backend) is cordoned
    assert len(backend.writes) == 2


async def test_cordon_leaves_another_node_of_the_same_name_alone():
    backend = cluster_of()
    seen = await read_node(backend, "a")
    replace_node(backend, "a")
    with pytest.raises(NodeReplaced):
        await set_cordon(backend, CordonStep.of(seen, True))
    assert not is_cordoned(backend)


async def test_each_pod_gets_a_verdict():
    backend = cluster_of(
        web("plain"),
        web("cache", empty_dir=True),
        web("elsewhere", "b"),
        pod_object("bare", "a"),
        pod_object("done", "a", phase="Succeeded", empty_dir=True),
        daemon_set_object("agent"),
        pod_object("agent", "a", owner="DaemonSet/agent", empty_dir=True),
        pod_object("etcd", "a", mirror=True),
    )
    preview = await previewed(backend, "a", "a")
    assert verdicts(preview) == {
        "plain": "evict",
        "cache": "refused",
        "bare": "refused",
        "done": "evict",
        "agent": "skip",
        "etcd": "skip",
    }
    assert preview.drain.missing_flags == ("--delete-emptydir-data", "--force")
    assert (await previewed(backend, force=True)).drain.missing_flags == ("--delete-emptydir-data",)
    allowed = await previewed(backend, force=True, delete_emptydir_data=True)
    assert allowed.summary == "Drain of 1 node: 4 pods to evict, 2 pods to skip"
    assert not backend.writes


async def test_a_budget_is_spent_across_the_nodes_of_one_drain():
    backend = cluster_of(web("one"), web("two", "b"), budget_object("web", WEB, allowed=1))
    first, second = (await previewed(backend, "a", "b")).drain.actions
    assert (first.action, first.pod.budgets) == ("evict", ())
    assert (second.action, second.pod.budgets) == ("blocked", ("default/web",))


async def test_unreadable_budgets_are_said_to_be_so():
    backend = cluster_of(web("one"))
    backend.fail("list", Forbidden("no budgets for you"), resource=DISRUPTION_BUDGETS)
    (note,) = (await previewed(backend)).warnings
    assert "no budgets for you" in note


async def test_a_missing_flag_stops_the_drain_before_any_write():
    backend = cluster_of(web("one"), pod_object("bare", "a"))
    with pytest.raises(DrainRefused, match=r"default/bare: lost.* needs --force"):
        await drain(backend, await previewed(backend))
    assert not backend.writes


async def test_every_node_is_cordoned_first_and_then_emptied_in_turn():
    agent = daemon_set_object("agent"), pod_object("agent", "a", owner="DaemonSet/agent")
    backend = cluster_of(web("one"), web("two", "b"), *agent)
    events = []
    result = await drain(backend, await previewed(backend, "a", "b", **ANYWAY), on_progress=events.append)
    assert requests(backend) == [("patch", "a"), ("patch", "b"), ("evict", "one"), ("evict", "two")]
    assert list(map(str, events)) == [
        "a: default/one terminating",
        "a: default/one gone",
        "a: empty",
        "b: default/two terminating",
        "b: default/two gone",
        "b: empty",
    ]
    assert (result.ok, result.summary) == (True, "Drained: 2 pods gone.")


async def test_a_node_uncordoned_since_the_preview_is_cordoned_again():
    backend = cluster_of(web("one"))
    backend.edit(NODES, "a", {"spec": {"unschedulable": True}})
    preview = await previewed(backend)
    backend.edit(NODES, "a", {"spec": {"unschedulable": None}})
    await drain(backend, preview)
    assert is_cordoned(backend)


async def test_a_failed_cordon_evicts_nothing_and_names_the_nodes_already_cordoned():
    backend = cluster_of(web("one"))
    preview = await previewed(backend, "a", "b", **ANYWAY)
    replace_node(backend, "b")
    assert (
        "Cannot cordon b, so no pod was evicted. Cordoned so far: a"
        in (await drain(backend, preview)).stopped
    )
    assert requests(backend) == [("patch", "a")]


async def test_a_blocked_pod_is_tried_again_until_its_budget_allows():
    backend = cluster_of(web("one"), budget_object("web", WEB))
    events = []
    task = asyncio.create_task(drain(backend, await previewed(backend, **ANYWAY), on_progress=events.append))
    await eventually(lambda: requests(backend).count(("evict", "one")) > 1)
    backend.put(budget_object("web", WEB, allowed=1))
    assert (await task).ok
    assert [event.state for event in events] == ["blocked", "terminating", "gone", "empty"]


async def test_a_timeout_accounts_for_every_pod_and_spares_the_later_nodes():
    backend = cluster_of(web("one"), pod_object("db", "b", owner="StatefulSet/db"), budget_object("web", WEB))
    result = await drain(backend, await previewed(backend, "a", "b", timeout=0.05, **ANYWAY))
    assert states(result) == {"one": "timed_out", "db": "timed_out"}
    assert result.summary == (
        "Not drained: 2 pods timed out. The cordon stays. The timeout of 0.05 s ran out. "
        "Still there: default/one on a, default/db on b."
    )
    assert ("evict", "db") not in requests(backend)


async def test_a_drain_that_cordons_nothing_speaks_of_no_cordon():
    backend = cluster_of(web("one"))
    backend.put(node_object("a", taints=[{"key": "gpu", "effect": "NoSchedule"}]))
    staying = [StayingPods("a", "gpu:NoSchedule", ("default/one",))]
    plan = await build_drain_of_staying(staying, await read_node_listing(backend), DrainOptions())

    async def refuse(*arguments, **options):
        raise Forbidden("Not yours.")

    backend.evict = refuse
    result = await drain(backend, plan)
    assert result.summary == "Not evicted: 1 pod failed. Still there: default/one on a."
    assert not is_cordoned(backend)


async def test_cancelling_stops_the_drain_and_leaves_the_cordon():
    backend = cluster_of(web("one"), budget_object("web", WEB))
    task = asyncio.create_task(drain(backend, await previewed(backend, timeout=0, **ANYWAY)))
    await eventually(lambda: ("evict", "one") in requests(backend))
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert is_cordoned(backend)
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_a_pod_that_was_not_shown_is_reported_and_not_evicted():
    backend = cluster_of(web("one"), web("same-name"))
    preview = await previewed(backend)
    backend.delete(PODS, "same-name", "default")
    backend.put(web("same-name"))
    backend.put(pod_object("late", "a"))
    backend.put(pod_object("late-agent", "a", owner="DaemonSet/agent"))
    result = await drain(backend, preview)
    assert requests(backend) == [("patch", "a"), ("evict", "one")]
    assert {pod.pod: pod.state for pod in result.remaining} == {
        "default/late": "left",
        "default/same-name": "left",
    }
    assert not result.ok


async def test_one_refusal_does_not_stop_the_other_pods():
    backend = cluster_of(web("one"), web("two"))
    backend.fail("evict", Forbidden("not that one"), name="one")
    result = await drain(backend, await previewed(backend))
    assert states(result) == {"one": "failed", "two": "gone"}
    assert result.remaining[0].message == "not that one"


@pytest.mark.parametrize(
    ("verb", "error"),
    [
        ("list", Unavailable("restarting")),
        ("evict", Unavailable("restarting")),
        ("evict", EvictionBlocked("the VM is migrating")),
        ("evict", Forbidden("going", {"details": {"causes": [{"reason": "NamespaceTerminating"}]}})),
    ],
)
async def test_a_passing_fault_is_shown_and_waited_out(verb, error):
    backend = cluster_of(web("one"))
    preview, events = await previewed(backend), []
    backend.fail(verb, error, times=1)
    assert (await drain(backend, preview, on_progress=events.append)).ok
    assert str(error) in [event.message for event in events]


async def test_a_node_whose_pods_can_no_longer_be_read_is_not_called_drained():
    backend = cluster_of()
    preview = await previewed(backend)
    backend.fail("list", Forbidden("rights withdrawn"))
    result = await drain(backend, preview)
    assert (result.ok, result.stopped) == (False, "rights withdrawn")


async def test_a_dry_run_asks_once_for_each_pod_and_changes_nothing():
    backend = cluster_of(web("one"), pod_object("db", "a", owner="StatefulSet/db"), budget_object("web", WEB))
    result = await drain(backend, await previewed(backend, **ANYWAY), dry_run=True)
    assert states(result) == {"one": "blocked", "db": "checked"}
    assert [write.dry_run for write in backend.writes] == [True] * 3
    assert not is_cordoned(backend)


async def test_read_only_allows_the_preview_and_no_more():
    backend = cluster_of(web("one"), read_only=True)
    preview = await previewed(backend)
    with pytest.raises(ReadOnly):
        await drain(backend, preview, dry_run=True)


async def test_a_daemon_pod_goes_only_if_it_has_finished_or_its_daemon_set_is_known_to_be_gone():
    foreign = pod_object("foreign", "a", owner="DaemonSet/foreign")
    foreign["metadata"]["ownerReferences"][0]["apiVersion"] = "apps.example.com/v1"
    backend = cluster_of(
        daemon_set_object("agent"),
        pod_object("agent", "a", owner="DaemonSet/agent"),
        pod_object("failed", "a", owner="DaemonSet/agent", phase="Failed"),
        pod_object("orphan", "a", owner="DaemonSet/deleted"),
        foreign,
    )
    expected = {"agent": "skip", "failed": "evict", "orphan": "refused", "foreign": "skip"}
    assert verdicts(await previewed(backend)) == expected
    backend.fail("list", Forbidden("no"), resource=DAEMON_SETS)
    preview = await previewed(backend)
    assert verdicts(preview) == expected | {"orphan": "skip"}
    assert [it.type for it in preview.diagnostics] == ["unread_daemon_sets"]


@pytest.mark.parametrize(
    ("key", "value"),
    [("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"), ("karpenter.sh/do-not-disrupt", "true")],
)
async def test_the_preview_notes_a_pod_that_asks_to_stay(key, value):
    pod = web("one")
    pod["metadata"]["annotations"] = {key: value}
    (action,) = (await previewed(cluster_of(pod))).drain.actions
    assert action.action == "evict"
    assert f"{key}={value}" in action.reason
