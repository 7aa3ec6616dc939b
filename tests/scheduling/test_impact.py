import asyncio
import json

import pytest

from nodeplan.cluster.backend.errors import Forbidden
from nodeplan.cluster.backend.mock.backend import MockBackend
from nodeplan.cluster.state import ClusterState, read_state
from nodeplan.kube.resources import DAEMON_SETS, DISRUPTION_BUDGETS, PODS, VOLUMES
from nodeplan.scheduling.analysis.assessment import assess, could_matter
from nodeplan.scheduling.analysis.impact import Impact
from tests.support.objects import live_node
from tests.support.workloads import budget_object, daemon_set_object, pod_object, toleration, volume_object

SSD = {"disk": "ssd"}
A, B = live_node("a", SSD), live_node("b")
A_UNLABELLED = live_node("a")
A_EVICTING = live_node("a", SSD, ["out=x:NoExecute"])
A_CLOSED = live_node("a", SSD, ["out=x:NoSchedule"])


def by_name(nodes):
    return {node.name: node for node in nodes}


def impact_of(objects, *changed, nodes=(A, B), unreadable=None):
    backend = MockBackend(objects)
    if unreadable:
        backend.fail("list", Forbidden("not for you"), resource=unreadable)
    return assess(asyncio.run(read_state(backend, by_name(nodes))), by_name(changed))


def outcomes(impact):
    return {pod.pod.partition("/")[2]: pod.outcome for pod in impact.pods}


def web(name="web", node="a", **more):
    return pod_object(name, node, owner="Deployment/web", labels={"app": "web"}, **more)


def agent(node="a", **spec):
    return pod_object(
        f"agent-{node}", node, owner="DaemonSet/agent", affinity=[f"metadata.name={node}"], **spec
    )


@pytest.mark.parametrize(
    ("tolerations", "after_seconds"),
    [
        ([], 0),
        ([toleration("out", "y")], 0),
        ([toleration("out", effect="NoSchedule")], 0),
        ([toleration("out", "x")], None),
        ([toleration()], None),
        ([toleration("out", effect="NoExecute", seconds=60)], 60),
        ([toleration("out", effect="NoExecute", seconds=-5)], 0),
        ([toleration(effect="NoExecute", seconds=60), toleration("out")], 60),
        ([toleration("out"), toleration(effect="NoExecute", seconds=60)], None),
    ],
)
def test_the_first_matching_toleration_decides_an_eviction(tolerations, after_seconds):
    impact = impact_of([web(tolerations=tolerations)], A_EVICTING)
    expected = [] if after_seconds is None else [("evicted", after_seconds)]
    assert [(pod.outcome, pod.after_seconds) for pod in impact.pods] == expected
    assert impact.needs_consent is bool(expected)


@pytest.mark.parametrize(("seconds", "reported"), [(30, [30]), (600, [])])
def test_a_pod_already_counting_down_is_reported_only_if_it_would_go_sooner(seconds, reported):
    timed = [
        toleration("old", effect="NoExecute", seconds=300),
        toleration("new", effect="NoExecute", seconds=seconds),
    ]
    before, after = (
        live_node("a", {}, ["old:NoExecute"]),
        live_node("a", {}, ["old:NoExecute", "new:NoExecute"]),
    )
    impact = impact_of([web(tolerations=timed)], after, nodes=[before])
    assert [pod.after_seconds for pod in impact.pods] == reported


def test_an_eviction_says_when_nothing_will_take_the_pods_place():
    impact = impact_of([web("free"), web("tied", selector=SSD), pod_object("bare", "a")], A_EVICTING)
    assert {
        pod.pod: pod.reason.removeprefix("taint out=x:NoExecute is not tolerated") for pod in impact.pods
    } == {
        "default/free": "",
        "default/tied": "; it cannot start again",
        "default/bare": "; it has no owner, so nothing creates it again",
    }


def test_finished_mirror_terminating_and_unscheduled_pods_are_left_out():
    terminating = web("going")
    terminating["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    pods = [web("done", phase="Succeeded"), web("dead", phase="Failed"), web("static", mirror=True)]
    pods += [terminating, web("waiting", "", selector=SSD), web("starting", phase="Pending")]
    assert outcomes(impact_of(pods, A_EVICTING)) == {"starting": "evicted"}


def test_losing_the_last_node_strands_and_losing_ones_own_only_misplaces():
    stranded = impact_of([web(selector=SSD)], A_UNLABELLED)
    assert str(stranded.pods[0]) == (
        "default/web on a: stranded: it cannot start again: "
        "nodeSelector disk=ssd does not match on a; it runs there until its kubelet restarts"
    )
    assert stranded.needs_consent
    moved = impact_of([web(selector=SSD)], A_UNLABELLED, live_node("b", SSD))
    assert (outcomes(moved), moved.needs_consent) == ({"web": "misplaced"}, False)


def test_a_pod_on_an_untouched_node_can_be_stranded():
    assert outcomes(impact_of([web(node="b", selector=SSD)], A_CLOSED)) == {"web": "stranded"}


def test_an_added_label_can_hurt():
    impact = impact_of([web(affinity=["!spot"])], live_node("a", SSD | {"spot": ""}))
    assert outcomes(impact) == {"web": "misplaced"}


def test_harm_that_was_there_already_is_not_reported():
    impact = impact_of([web(selector={"gone": "long-ago"})], A_CLOSED)
    assert (impact.pods, impact.summary) == ((), "No pod is hurt")


def test_a_pod_on_a_node_that_is_gone_is_checked_by_its_replacement():
    pods = [web(node="deleted", selector=SSD), agent("deleted")]
    assert outcomes(impact_of(pods, A_CLOSED)) == {"web": "stranded"}


@pytest.mark.parametrize(
    ("after", "outcome"), [(A_UNLABELLED, "daemon_removed"), (A_CLOSED, "stranded"), (A_EVICTING, "evicted")]
)
def test_a_daemon_pod_follows_its_template_on_its_own_node(after, outcome):
    objects = [daemon_set_object("agent", affinity=["disk=ssd"]), agent("a"), agent("b")]
    assert outcomes(impact_of(objects, after, nodes=[A, live_node("b", SSD)])) == {"agent-a": outcome}


def test_a_daemon_set_removes_an_old_pod_that_tolerates_more_than_its_template():
    objects = [daemon_set_object("agent"), agent(tolerations=[toleration()])]
    assert outcomes(impact_of(objects, A_EVICTING)) == {"agent-a": "daemon_removed"}


def test_a_timed_toleration_does_not_delay_a_daemon_sets_removal():
    spec = {"selector": SSD, "tolerations": [toleration(effect="NoExecute", seconds=60)]}
    impact = impact_of(
        [daemon_set_object("agent", **spec), agent(**spec)], live_node("a", {}, ["out:NoExecute"])
    )
    assert [(pod.outcome, pod.after_seconds) for pod in impact.pods] == [("evicted", 0)]


def test_a_daemon_set_gains_only_nodes_that_have_no_pod_of_it():
    objects = [daemon_set_object("agent", selector=SSD), agent("a", selector=SSD)]
    impact = impact_of(objects, A, live_node("b", SSD), nodes=[A_CLOSED, B])
    assert list(map(str, impact.gains)) == ["DaemonSet default/agent would start on 1 more node: b"]
    assert not impact.needs_consent


def test_a_budget_breaks_when_it_loses_more_ready_pods_than_it_allows():
    objects = [
        *(web("one"), web("two"), web("unready", ready=False), web("safe", "b")),
        budget_object("tight", {"app": "web"}, allowed=1),
        budget_object("everything", {}, allowed=0),
        budget_object("roomy", {"app": "web"}, allowed=2),
        budget_object("other-app", {"app": "db"}),
        budget_object("elsewhere/tight", {"app": "web"}),
    ]
    assert list(map(str, impact_of(objects, A_EVICTING).budgets)) == [
        "Disruption budget default/everything allows 0 disruptions, but would lose 2 ready pods",
        "Disruption budget default/tight allows 1 disruption, but would lose 2 ready pods",
    ]
    assert not impact_of(objects, A_CLOSED, live_node("b", {}, ["out:NoSchedule"])).budgets


def test_a_volume_ties_its_pod_to_its_nodes():
    objects = [web(claims=["data"]), volume_object("local", "disk=ssd", claim="data")]
    closed, unlabelled = impact_of(objects, A_CLOSED), impact_of(objects, A_UNLABELLED)
    assert outcomes(closed) == outcomes(unlabelled) == {"web": "stranded"}
    assert not closed.volumes
    assert list(map(str, unlabelled.volumes)) == [
        "Volume local (claim default/data) would match no node: it needs disk=ssd"
    ]


def test_a_released_volume_ties_nothing():
    released = volume_object("old", "disk=ssd", claim="data") | {"status": {"phase": "Released"}}
    assert not impact_of([web(claims=["data"]), released], A_CLOSED).pods


@pytest.mark.parametrize(
    ("unreadable", "pod", "after", "consent"),
    [
        (DAEMON_SETS, agent("a"), A_UNLABELLED, True),
        (DAEMON_SETS, agent("b"), A_UNLABELLED, False),
        (VOLUMES, web(claims=["data"]), A_UNLABELLED, True),
        (VOLUMES, web(claims=["data"]), A_CLOSED, True),
        (VOLUMES, web(claims=["data"], tolerations=[toleration()]), A_CLOSED, False),
        (VOLUMES, web(), A_UNLABELLED, False),
        (DISRUPTION_BUDGETS, web(), A_UNLABELLED, False),
    ],
)
def test_what_cannot_be_read_is_not_checked_and_needs_consent_where_it_could_hide_harm(
    unreadable, pod, after, consent
):
    impact = impact_of([pod], after, unreadable=unreadable)
    assert "not for you" in impact.not_checked[0]
    assert (impact.pods, impact.needs_consent) == ((), consent)
    assert ("unknown" in impact.summary) is consent
    null_key = {DAEMON_SETS: "daemon_gains", VOLUMES: "lost_volumes", DISRUPTION_BUDGETS: "broken_budgets"}
    assert [key for key, value in impact.as_json().items() if value is None] == [null_key[unreadable]]


def test_a_pod_whose_daemon_set_is_missing_is_checked_by_its_own_selector():
    impact = impact_of([agent(selector=SSD)], A_UNLABELLED)
    assert outcomes(impact) == {"agent-a": "daemon_removed"}
    assert "DaemonSet default/agent" in impact.not_checked[0]


@pytest.mark.parametrize(
    ("before", "after", "matters", "could_hurt"),
    [
        (A, live_node("a", SSD, annotations={"note": "x"}), False, False),
        (A, live_node("a", SSD, ["soft:PreferNoSchedule"]), False, False),
        (A_EVICTING, A, True, False),
        (A, A_CLOSED, True, True),
        (A_EVICTING, live_node("a", SSD, ["out=y:NoExecute"]), True, True),
        (A_UNLABELLED, A, True, True),
    ],
)
def test_an_unknown_impact_needs_consent_if_the_change_could_hurt(before, after, matters, could_hurt):
    assert could_matter(before, after) is matters
    impact = assess(ClusterState({"a": before}, unread={PODS: "Cannot list\npods."}), {"a": after})
    assert (impact.known, impact.needs_consent) == (not matters, could_hurt)
    assert (impact.summary == "Impact unknown: Cannot list pods.") is matters
    assert (impact.as_json()["impact"] is None) is matters


def test_reports_put_the_worst_first_and_group_by_workload():
    waiting = [toleration(effect="NoExecute", seconds=60)]
    db = pod_object("shop/db-0", "b", owner="StatefulSet/db", selector=SSD)
    impact = impact_of(
        [db, web("shop/web-2", tolerations=waiting), web("shop/web-1", tolerations=waiting)], A_EVICTING
    )
    assert impact.summary == "2 pods evicted, 1 pod stranded (no node to restart on)"
    assert [group.workload for group in impact.by_workload()] == [
        "Deployment shop/web",
        "StatefulSet shop/db",
    ]
    reason = "taint out=x:NoExecute is tolerated for 60 s"
    assert str(impact.by_workload()[0]) == f"Deployment shop/web: 2 pods on a evicted after 60 s: {reason}"
    first, _, last = json.loads(json.dumps(impact.as_json()))["impact"]
    assert first == {
        "pod": "shop/web-1",
        "node": "a",
        "outcome": "evicted",
        "after_seconds": 60,
        "reason": reason,
    }
    assert last["after_seconds"] is None
    assert Impact().as_json()["impact"] == []
