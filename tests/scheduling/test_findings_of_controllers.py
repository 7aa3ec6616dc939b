"""What real controllers were seen to do, and the advice that goes with it."""

from datetime import UTC, datetime

import pytest

from nodeplan.scheduling.simulator.scenario import Loss
from tests.scheduling.clusters import HOST, ZONE, node, pod
from tests.scheduling.test_findings import (
    A,
    B,
    C,
    budget,
    findings,
    found,
    instances,
    replicas,
    stateful,
    webhook,
)
from tests.scheduling.test_other_clusters import enforcing
from tests.support.workloads import claim_object, controller_object, toleration, volume_object


def unready(content, *, is_starting):
    content["status"]["conditions"][0]["status"] = "False"
    born = datetime.now(UTC) if is_starting else datetime(2020, 1, 1)
    content["metadata"]["creationTimestamp"] = f"{born:%FT%TZ}"
    return content


def job(nodes, cpu=None, **spec):
    owner = controller_object("Job", "train", len(nodes))
    owner["spec"] |= spec
    pods = replicas("train", nodes, cpu, owner="Job/train")
    owner["spec"]["template"]["spec"]["containers"] = pods[0]["spec"]["containers"]
    return owner, *pods


def test_a_pod_that_is_starting_ends_the_outage():
    cluster = A, B, pod("web-1", "a", "3"), pod("big", "b", "3")
    assert found(*cluster, unready(pod("web-2", "b"), is_starting=False)) == ["web down no_room 1→0"]
    starting = unready(pod("web-2", "b"), is_starting=True)
    assert found(*cluster, starting) == ["web interrupted only_replica 1→1"]
    assert found(*cluster, starting, budget("web", 1, 1)) == ["web degraded no_room 1→1"]


def test_a_budget_that_never_allows_also_holds_a_pod_that_is_starting():
    starting = unready(pod("web-1", "a"), is_starting=True)
    assert found(A, B, starting, pod("web-2", "b"), budget("web", 2, 1)) == ["web blocked budget 1→1"]


def test_whether_a_broken_pod_gets_ready_elsewhere_is_not_known():
    cluster = A, B, *replicas("web", "ab"), budget("web", 2, 2)
    assert found(*cluster, unready(pod("web-9", "a"), is_starting=False)) == [
        "web unknown budget_unhealthy 2→2"
    ]


def test_a_budget_waits_for_a_replacement_that_a_webhook_refuses():
    cluster = A, B, *webhook(), pod("policy/hook", "a"), *stateful("zk", "aab"), budget("zk", 2, 3)
    assert found(*cluster) == ["hook down webhook 1→0", "zk blocked webhook 3→2"]


def test_a_webhook_with_a_pod_that_is_starting_comes_back():
    starting = unready(pod("policy/hook-2", "b"), is_starting=True)
    assert found(A, B, *webhook(), pod("policy/hook-1", "a"), starting) == [
        "hook interrupted only_replica 1→1"
    ]


def test_a_budget_waits_in_vain_for_a_pod_with_no_owner():
    cluster = A, B, *replicas("web", "aa", owner=""), budget("web", 1, 2)
    assert {each.effect for each in findings(*cluster)} == {"lost"}
    mixed = A, B, pod("solo", "a", app="web", owner=""), pod("web-1", "a"), budget("web", 1, 2)
    assert found(*mixed) == ["solo lost no_owner 1→0", "web blocked? no_owner 1→1"]


def test_a_job_is_lost_by_the_first_eviction_that_its_budget_allows():
    pinned = [pod(f"train-{number}", "a", owner="Job/train", selector={HOST: "a"}) for number in "01"]
    owner = controller_object("Job", "train", 2, selector={HOST: "a"})
    owner["spec"]["backoffLimit"] = 0
    assert found(A, B, owner, *pinned, budget("train", 1, 2)) == ["train lost job_fails 2→0"]
    assert found(A, B, owner, *pinned, budget("train", 2, 2)) == ["train blocked budget 2→2"]


def test_a_block_does_not_hide_an_outage():
    pinned = replicas("web", "aa", selector={HOST: "a"})
    other = pod("api", "a", app="web", owner="Deployment/api")
    assert "web down? pinned 2→0" in found(A, B, *pinned, other, budget("web", 1, 3))


def test_a_job_that_fails_takes_no_room_from_others():
    assert found(A, B, pod("web", "a", "3"), *job("a", "3"))[0].endswith("down? no_room 1→0")
    assert found(A, B, pod("web", "a", "3"), *job("a", "3", backoffLimit=0)) == [
        "train lost job_fails 1→0",
        "web interrupted only_replica 1→1",
    ]


def test_a_job_that_fails_may_free_room_on_the_other_nodes():
    web = pod("web", "a", "2")
    assert "web down no_room 1→0" in found(A, B, web, *job("b", "3", backoffLimit=0))
    failing = [*job("a", "1", backoffLimit=0), pod("train-2", "b", "3", owner="Job/train")]
    assert found(A, B, web, *failing) == ["train lost job_fails 2→0", "web down? no_room 1→0"]


@pytest.mark.parametrize("action", ["Ignore", "FailJob"])
def test_a_job_with_a_failure_policy_waits_for_a_pod_on_a_dead_node(action):
    policy = {"rules": [{"action": action, "onPodConditions": [{"type": "DisruptionTarget"}]}]}
    assert found(A, B, *job("a", podFailurePolicy=policy), loss=Loss.FAILED) == ["train down dead_node 1→0"]


def test_a_pod_that_is_never_evicted_is_down_and_not_lost():
    staying = pod("solo", "a", owner="", tolerations=[toleration()])
    assert found(A, B, staying, loss=Loss.FAILED) == ["solo down dead_node 1→0"]
    assert found(*map(node, "abcde"), *job("a", backoffLimit=0), lose="abc", loss=Loss.FAILED) == [
        "train down evictions_paused 1→0"
    ]


def test_an_operator_that_keeps_names_replaces_no_pod_on_a_dead_node():
    brokers = instances("core.strimzi.io/v1beta2", "StrimziPodSet", "abc")
    assert found(A, B, C, *brokers, loss=Loss.FAILED) == ["db degraded dead_node 3→2"]


def test_a_large_zone_that_mostly_fails_is_emptied_slowly():
    names = [f"n{number}" for number in range(60)]
    cluster = *map(node, names), pod("web", "n0")
    for count, is_slow in ((32, False), (33, True)):
        (finding,) = findings(*cluster, lose=names[:count], loss=Loss.FAILED)
        assert (finding.effect, "one node in 100 s" in finding.message) == ("interrupted", is_slow)


def test_a_second_replica_is_not_advised_for_a_workload_with_data():
    disk = volume_object("disk", f"{ZONE} in (a,b)", claim="data"), claim_object("data", "disk")
    cluster = A, B, *disk, pod("web", "a"), pod("db", "a", claims=["data"]), *stateful("zk", "a")
    assert {each.workload.name: str(each.fix or "") for each in findings(*cluster)} == {
        "web": "Run 2 replicas on different nodes",
        "db": "",
        "zk": "",
    }


@pytest.mark.parametrize("rule", [{"maxUnavailable": 1}, {"minAvailable": "0%"}])
def test_a_budget_that_goes_by_replica_counts_allows_nothing_for_ownerless_pods(rule):
    guard = budget("solo", 0, 0, **{"minAvailable": None} | rule)
    assert found(A, B, pod("solo", "a", owner=""), guard) == ["solo blocked budget 1→1"]


def test_a_replacement_that_pod_security_refuses_may_never_come():
    assert found(A, B, enforcing("restricted"), pod("web", "a")) == ["web down? pod_security 1→0"]
    assert found(A, B, enforcing("baseline"), pod("web", "a")) == ["web interrupted only_replica 1→1"]


def test_a_pod_that_is_never_evicted_takes_no_room_from_others():
    assert found(A, B, pod("web", "a", "3"), pod("db", "a", "3"), budget("db", 1, 1)) == [
        "db blocked budget 1→1",
        "web interrupted only_replica 1→1",
    ]


def test_a_budget_may_wait_for_a_broken_pod_whose_replacement_has_no_room():
    broken = unready(pod("web-9", "a", "3"), is_starting=False)
    cluster = A, B, *replicas("web", "ab"), broken, budget("web", 2, 2), pod("api", "a", "3")
    assert "web blocked budget_unhealthy 2→2" in found(*cluster)


def test_a_volume_in_a_failed_zone_is_the_cause_also_while_another_pod_lacks_room():
    nodes = node("a", labels={ZONE: "one"}), node("b", labels={ZONE: "two"})
    volume = volume_object("disk", f"{ZONE}=one", claim="default/data"), claim_object("data", "disk")
    member = pod("db-0", "a", owner="StatefulSet/db", claims=["data"])
    assert "db down pinned 1→0" in found(
        *nodes, *volume, member, pod("web", "a", "3"), pod("big", "b", "3"), loss=Loss.FAILED
    )
