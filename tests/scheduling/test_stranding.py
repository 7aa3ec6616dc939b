"""Workloads that lose the last node that is large enough for them, and input that hides a harm."""

import pytest

from nodeplan.kube.node import Field
from nodeplan.scheduling.analysis.assessment import assess
from tests.scheduling.clusters import node, pod, room_of, state_of, verdict
from tests.support.objects import node_object
from tests.support.workloads import container, controller_object, daemon_set_object

GPU = "example.com/gpu"
SMALL, LARGE = node("small"), node("large", "64", more={GPU: "1"})
DEMANDS = [{GPU: "1"}, {"cpu": "32"}]


def tainting_large(*objects, taint="dedicated:NoSchedule"):
    state = state_of(LARGE, *objects)
    return assess(state, {"large": state.nodes["large"].with_values(Field.TAINT, {taint: ""})})


@pytest.mark.parametrize("requests", DEMANDS)
@pytest.mark.parametrize("kind", ["CronJob", "Deployment", "StatefulSet"])
def test_an_idle_workload_is_stranded_with_the_last_node_that_is_large_enough(kind, requests):
    idle = controller_object(kind, "train", 0, containers=[container(**requests)])
    impact = tainting_large(SMALL, idle)
    assert ([it.name for it in impact.stranded_workloads], impact.needs_consent) == (["train"], True)
    assert impact.stranded_workloads[0].reason.endswith("is not tolerated on large")
    assert not tainting_large(SMALL, node("other", "64", more={GPU: "1"}), idle).needs_consent


@pytest.mark.parametrize("requests", DEMANDS)
def test_so_is_a_running_pod(requests):
    impact = tainting_large(SMALL, pod("infer", "large", containers=[container(**requests)]))
    assert ([it.outcome for it in impact.pods], impact.needs_consent) == (["stranded"], True)


def test_a_node_that_is_only_full_or_of_unknown_size_still_counts():
    assert not tainting_large(SMALL, pod("full", "small", "4"), pod("web", "large", "3")).needs_consent
    silent = node_object("silent") | {"status": {}}
    assert not tainting_large(silent, pod("web", "large", "32")).needs_consent


def test_a_resource_that_no_node_lists_is_left_to_whatever_places_the_pod():
    odd = pod("web", "large", containers=[container(**{"example.com/x": "1"})])
    assert [it.outcome for it in tainting_large(odd).pods] == ["stranded"]
    assert not tainting_large(SMALL, odd).pods


def test_an_idle_workload_that_cannot_be_read_is_named():
    impact = tainting_large(SMALL, controller_object("CronJob", "train", selector={"disk": ["ssd"]}))
    assert any(line.startswith("CronJob default/train is not checked") for line in impact.not_checked)
    assert impact.needs_consent


def test_a_leaving_pod_whose_owner_cannot_be_read_is_not_taken_to_have_none():
    web = pod("web", "a", "9")
    web["metadata"]["ownerReferences"][0]["apiVersion"] = 1
    room = room_of(node("a"), node("b"), web)
    assert room.verdict == "unknown"
    assert "default/web cannot be read" in room.unknown[0]


def test_pods_of_a_dump_that_were_copied_with_their_uid_each_count():
    twins = pod("web-1", "a", "3"), pod("web-2", "a", "3")
    for twin in twins:
        twin["metadata"]["uid"] = "copied"
    assert verdict(node("a"), node("b"), *twins) == "no_room"


def test_a_daemon_set_that_cannot_be_read_is_named():
    agent = pod("agent", "large", owner="DaemonSet/agent", tolerations=[{"operator": "Exists"}])
    impact = tainting_large(SMALL, agent, daemon_set_object("agent", selector={"disk": ["ssd"]}))
    assert impact.not_checked[0].startswith("DaemonSet default/agent is not checked")
    assert impact.needs_consent and impact.harms


@pytest.mark.parametrize(
    "workloads", [[], [controller_object("Deployment", "web", containers=[container(cpu="1")])]]
)
def test_a_short_dump_is_enough_for_a_verdict(workloads):
    owners = "Deployment/web", "StatefulSet/db", "Job/batch", "DaemonSet/agent", "ReplicaSet/old"
    pods = [pod(f"pod-{number}", "a", "500m", owner=owner) for number, owner in enumerate(owners)]
    for it in pods:
        del it["status"], it["metadata"]["ownerReferences"][0]["apiVersion"]
    room = room_of(node("a"), node("b"), *pods, *workloads)
    assert (room.verdict, room.moving) == ("fits", 4)
