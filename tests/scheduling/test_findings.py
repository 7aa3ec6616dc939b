import random
from datetime import UTC, datetime

import pytest

from nodeplan.kube import resources
from nodeplan.kube.node import Field
from nodeplan.scheduling.analysis.assessment import assess
from nodeplan.scheduling.analysis.whatif import WhatIf
from nodeplan.scheduling.simulator.scenario import Loss
from tests.scheduling.clusters import HOST, ZONE, node, pod, state_of
from tests.scheduling.test_simulation import random_cluster
from tests.support.workloads import (
    budget_object,
    claim_object,
    controller_object,
    daemon_set_object,
    pod_affinity,
    spread,
    toleration,
    volume_object,
)

A, B, C = (node(name, zone=name) for name in "abc")


def findings(*objects, lose="a", loss=Loss.DRAINED, unreadable=()):
    return WhatIf(state_of(*objects, unreadable=unreadable)).lose(list(lose), loss).findings


def found(*objects, **options):
    """Each finding as `name effect cause ready→after`, with a ? where it is not certain."""
    return [
        f"{each.workload.name} {each.effect}{'' if each.is_certain else '?'} {each.cause} "
        f"{each.ready}→{each.ready_after}"
        for each in findings(*objects, **options)
    ]


def replicas(app, nodes, cpu=None, **spec):
    return [pod(f"{app}-{number}", on, cpu, **spec) for number, on in enumerate(nodes)]


def stateful(app, nodes, *, ordered=False, **spec):
    owner = controller_object("StatefulSet", app, len(nodes))
    owner["spec"]["podManagementPolicy"] = "OrderedReady" if ordered else "Parallel"
    return [owner, *replicas(app, nodes, owner=f"StatefulSet/{app}", **spec)]


def owned(content, api_version, kind, name, **labels):
    content["metadata"]["ownerReferences"] = [
        {"apiVersion": api_version, "kind": kind, "name": name, "controller": True}
    ]
    content["metadata"]["labels"] |= labels
    return content


def budget(app, least, ready, **spec):
    return budget_object(app, {"app": app}, allowed=max(ready - least, 0), desired=least, **spec) | {
        "status": {
            "disruptionsAllowed": max(ready - least, 0),
            "desiredHealthy": least,
            "currentHealthy": ready,
        }
    }


def test_a_workload_that_keeps_serving_has_no_finding():
    answer = findings(A, B, *replicas("web", "ab"), *replicas("api", "b"))
    assert (answer.found, answer.summary) == ((), "2 unaffected")


def test_all_ready_pods_at_once_is_an_interruption_unless_a_budget_paces_them():
    assert found(A, B, *replicas("web", "aa"), *replicas("api", "a")) == [
        "api interrupted only_replica 1→1",
        "web interrupted all_replicas 2→2",
    ]
    assert found(A, B, *replicas("web", "aa"), budget("web", 1, 2)) == []
    assert found(A, B, *replicas("web", "aa"), budget("web", 1, 2), loss=Loss.FAILED) == [
        "web interrupted all_replicas 2→2"
    ]


def test_a_budget_that_other_pods_fill_does_not_pace_a_workload():
    shared = (
        *replicas("web", "aa"),
        *(pod(f"worker-{number}", "b", app="web", owner="Deployment/worker") for number in "12"),
    )
    assert found(A, B, *shared, budget("web", 2, 4)) == ["web interrupted all_replicas 2→2"]


@pytest.mark.parametrize(
    ("spec", "more", "cause", "shortage"),
    [
        ({"cpu": "3"}, [pod("big", "b", "3")], "no_room", "no_room"),
        ({"selector": {"gpu": "yes"}}, [], "no_room", "no_room"),
        ({"selector": {HOST: "a"}}, [], "pinned", "fits"),
        ({"selector": {ZONE: "a"}}, [], "pinned", "fits"),
        (
            {"claims": ["data"]},
            [volume_object("disk", f"{ZONE}=a", claim="data"), claim_object("data", "disk")],
            "pinned",
            "fits",
        ),
        ({"selector": {ZONE: "a"}, "cpu": "3"}, [node("a2", "1", zone="a")], "no_room", "no_room"),
    ],
)
def test_a_shortage_is_told_from_a_pod_that_is_pinned(spec, more, cause, shortage):
    cluster = node("a", zone="a", labels={"gpu": "yes"}), B, pod("db", "a", **spec), *more
    assert (found(*cluster), findings(*cluster).shortage) == ([f"db down {cause} 1→0"], shortage)


def test_one_pod_a_node_and_spare_capacity_are_so_by_design():
    one_each = replicas("proxy", "ab", pod_rules=pod_affinity(apart=[("proxy", HOST)]))
    cluster = A, B, *one_each, *replicas("spare", "ab", "3", priority=-11)
    assert found(*cluster) == ["proxy degraded pinned 2→1", "spare degraded low_priority 2→1"]
    assert findings(*cluster).shortage == "fits"


def test_a_spread_that_counts_the_failed_zone_names_its_fix():
    (finding,) = findings(
        A, B, C, *replicas("web", "abc", topologySpreadConstraints=[spread("web", ZONE)]), loss=Loss.FAILED
    )
    assert (finding.effect, str(finding.fix)) == ("degraded", "Set nodeTaintsPolicy: Honor")
    honouring = replicas(
        "web", "abc", topologySpreadConstraints=[spread("web", ZONE, nodeTaintsPolicy="Honor")]
    )
    assert found(A, B, C, *honouring, loss=Loss.FAILED) == []


def test_a_stateful_set_of_three_needs_its_majority():
    assert found(A, B, C, *stateful("zk", "abc")) == []
    assert found(A, B, C, *stateful("zk", "aab")) == ["zk interrupted quorum 3→3"]
    assert found(A, B, C, *stateful("zk", "abc"), loss=Loss.FAILED) == ["zk degraded dead_node 3→2"]
    assert found(A, B, C, *stateful("zk", "aab"), loss=Loss.FAILED) == ["zk down dead_node 3→1"]


def test_an_ordered_stateful_set_waits_for_an_earlier_pod():
    for ordered, expected in (
        (True, "db down ordered_ready 1→0"),
        (False, "db interrupted only_replica 1→1"),
    ):
        owner, first, second = stateful("db", "ba", ordered=ordered)
        first["status"]["conditions"][0]["status"] = "False"
        assert found(A, B, owner, first, second) == [expected]


@pytest.mark.parametrize(
    ("spec", "failed", "is_lost"),
    [
        ({}, 0, False),
        ({"backoffLimit": 0}, 0, True),
        ({"backoffLimit": 2}, 2, True),
        ({"backoffLimitPerIndex": 0}, 0, True),
        (
            {
                "backoffLimit": 0,
                "podFailurePolicy": {
                    "rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]
                },
            },
            0,
            False,
        ),
        (
            {
                "podFailurePolicy": {
                    "rules": [{"action": "FailJob", "onPodConditions": [{"type": "DisruptionTarget"}]}]
                }
            },
            0,
            True,
        ),
    ],
)
def test_a_job_is_lost_if_the_eviction_fails_it(spec, failed, is_lost):
    job = controller_object("Job", "train") | {"status": {"failed": failed}}
    job["spec"] |= spec
    assert found(A, B, job, pod("train", "a", owner="Job/train")) == ["train lost job_fails 1→0"] * is_lost


def test_budgets_that_stop_a_drain_for_good():
    web = replicas("web", "ab")
    assert found(A, B, *web, budget("web", 2, 2)) == ["web blocked budget 2→2"]
    twin = budget("web", 1, 2) | {"metadata": {"name": "twin", "namespace": "default"}}
    assert found(A, B, *web, budget("web", 1, 2), twin) == ["web blocked two_budgets 2→2"]
    assert found(A, *replicas("dns", "aa"), budget("dns", 1, 2)) == ["dns blocked no_room 2→1"]
    assert found(A, B, pod("db", "a", selector={HOST: "a"}), budget("db", 1, 1)) == ["db blocked budget 1→1"]


def test_a_budget_waits_for_a_pod_that_is_starting_but_not_for_one_that_is_broken():
    unready = pod("web-9", "b", ready=False)
    cluster = A, B, pod("web-1", "a"), pod("web-2", "b"), budget("web", 2, 2)
    unready["metadata"]["creationTimestamp"] = "2020-01-01T00:00:00Z"
    assert found(*cluster, unready) == ["web blocked budget_unhealthy 2→2"]
    unready["metadata"]["creationTimestamp"] = f"{datetime.now(UTC):%FT%TZ}"
    assert found(*cluster, unready) == ["web unknown budget_unhealthy 2→2"]


def test_the_node_controller_evicts_nothing_where_most_of_a_small_zone_fails():
    cluster = *map(node, "abcde"), *replicas("web", "ad")
    assert found(*cluster, lose="ab", loss=Loss.FAILED) == []
    assert found(*cluster, lose="abc", loss=Loss.FAILED) == ["web degraded evictions_paused 2→1"]
    whole_zone = *(node(name, zone="x") for name in "abc"), node("d", zone="y"), *replicas("web", "ad")
    assert found(*whole_zone, lose="abc", loss=Loss.FAILED) == []


def test_a_dead_node_blocks_its_drain_and_keeps_a_pod_that_tolerates_it():
    dead = node("a", taints=["node.kubernetes.io/unreachable:NoExecute"])
    dead["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    assert found(dead, B, pod("web", "a", ready=False)) == ["web blocked dead_node 0→0"]
    assert found(A, B, pod("web", "a", tolerations=[toleration()]), loss=Loss.FAILED) == [
        "web down dead_node 1→0"
    ]


def test_an_idle_cron_job_is_down_only_if_its_nodes_go_for_good():
    cluster = (
        A,
        B,
        controller_object("CronJob", "backup", selector={HOST: "a"}),
        controller_object("CronJob", "free"),
    )
    assert found(*cluster) == ["backup degraded pinned 0→0"]
    assert found(*cluster, loss=Loss.REMOVED) == ["backup down stranded 0→0"]


def test_etcd_needs_its_majority():
    members = [pod(f"kube-system/etcd-{name}", name, owner="", mirror=True) for name in "abc"]
    assert found(A, B, C, *members, lose="ab") == []
    assert found(A, B, C, *members, loss=Loss.FAILED) == ["etcd degraded pinned 3→2"]
    assert found(A, B, C, *members, lose="ab", loss=Loss.REMOVED) == ["etcd down quorum 3→1"]


def webhook(**more):
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "hook", "namespace": "policy"}}
    rule = {"apiGroups": [""], "operations": ["CREATE"], "resources": ["pods"]}
    hook = {"name": "hook.example.com", "clientConfig": {"service": service["metadata"]}, "rules": [rule]}
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
    return service | {"spec": {"selector": {"app": "hook"}}}, kind | {
        "metadata": {"name": "hook"},
        "webhooks": [hook | more],
    }


_OTHER_NAMESPACES = {
    "matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["policy"]}]
}


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({}, ["hook down webhook 1→0", "api down? webhook 1→0"]),
        (
            {"namespaceSelector": _OTHER_NAMESPACES},
            ["hook interrupted only_replica 1→1", "api interrupted only_replica 1→1"],
        ),
        (
            {"failurePolicy": "Ignore"},
            ["api interrupted only_replica 1→1", "hook interrupted only_replica 1→1"],
        ),
        ({"matchConditions": [{"name": "x"}]}, ["hook unknown webhook 1→1", "api unknown webhook 1→1"]),
    ],
)
def test_a_webhook_that_refuses_its_own_replacement_is_down(more, expected):
    assert found(A, B, *webhook(**more), pod("policy/hook", "a"), pod("api", "a")) == expected
    assert found(A, B, *webhook(**more), *replicas("policy/hook", "ab"), *replicas("api", "ab")) == []


def test_what_others_depend_on_comes_first_and_what_cannot_be_read_is_named():
    dns = pod("kube-system/dns", "a")
    dns["metadata"]["labels"]["k8s-app"] = "kube-dns"
    answer = findings(A, B, dns, pod("api", "a"), unreadable=[resources.SERVICES])
    assert [each.needed_as for each in answer] == ["cluster DNS", ""]
    assert answer.not_checked == (
        "Admission webhooks are not checked, as services cannot be read: not for you",
    )


def instances(api_version, kind, nodes, **labels):
    return [owned(each, api_version, kind, "db", **labels) for each in replicas("db", nodes, owner="")]


@pytest.mark.parametrize(
    ("owner", "nodes", "expected"),
    [
        (("postgresql.cnpg.io/v1", "Cluster"), "abc", []),
        (("postgresql.cnpg.io/v1", "Cluster"), "a", ["db blocked operator 1→1"]),
        (("longhorn.io/v1beta2", "InstanceManager"), "a", []),
        (("core.strimzi.io/v1beta2", "StrimziPodSet"), "abc", ["db unknown operator 3→3"]),
        (("apps.kruise.io/v1alpha1", "CloneSet"), "abc", ["db blocked budget 3→3"]),
        (("example.com/v1", "Cluster"), "abc", ["db unknown unknown_owner 3→3"]),
    ],
)
def test_an_operator_may_lift_a_budget_that_allows_nothing(owner, nodes, expected):
    assert found(A, B, C, *instances(*owner, nodes), budget("db", len(nodes), len(nodes))) == expected


def test_a_pod_of_an_unknown_owner_is_placed_as_a_copy_and_said_to_be_assumed():
    (finding,) = findings(
        A, B, owned(pod("db", "a", "3", owner=""), "example.com/v1", "Db", "db"), pod("big", "b", "3")
    )
    assert (finding.effect, finding.cause) == ("down", "no_room")
    assert "assuming that a copy replaces its pod" in finding.message


@pytest.mark.parametrize(
    ("api_version", "kind", "fields", "expected"),
    [
        ("argoproj.io/v1alpha1", "Workflow", None, ["db lost? work_ends 1→0"]),
        (
            "actions.github.com/v1alpha1",
            "EphemeralRunner",
            {"status": {"jobId": "7"}},
            ["db lost work_ends 1→0"],
        ),
        ("actions.github.com/v1alpha1", "EphemeralRunner", {}, []),
        ("actions.github.com/v1alpha1", "EphemeralRunner", None, ["db lost? work_ends 1→0"]),
        ("kubevirt.io/v1", "VirtualMachineInstance", None, ["db unknown operator 1→1"]),
        (
            "kubevirt.io/v1",
            "VirtualMachineInstance",
            {"spec": {"evictionStrategy": "LiveMigrate"}},
            ["db blocked operator 1→1"],
        ),
        (
            "kubevirt.io/v1",
            "VirtualMachineInstance",
            {
                "spec": {"evictionStrategy": "LiveMigrate"},
                "status": {"conditions": [{"type": "LiveMigratable", "status": "True"}]},
            },
            [],
        ),
    ],
)
def test_what_becomes_of_a_pod_follows_its_owner(api_version, kind, fields, expected):
    owner = {"apiVersion": api_version, "kind": kind, "metadata": {"name": "db", "namespace": "default"}}
    assert (
        found(A, B, *instances(api_version, kind, "a"), *([] if fields is None else [owner | fields]))
        == expected
    )


def test_a_victim_of_preemption_has_a_finding_of_its_own():
    cluster = A, B, *replicas("web", "a", "3", priority=9), pod("scratch", "b", "3", owner="")
    assert found(*cluster) == ["scratch lost no_owner 1→0", "web interrupted only_replica 1→1"]
    assert findings(*cluster).shortage == "tight"


def test_a_change_of_nodes_has_findings_too():
    ssd = {"disk": "ssd"}
    agent = daemon_set_object("agent", selector=ssd), pod("agent", "a", owner="DaemonSet/agent", selector=ssd)
    backup = controller_object("CronJob", "backup", selector=ssd)
    state = state_of(
        node("a", labels=ssd), B, *agent, backup, pod("db", "a", selector=ssd), budget("db", 1, 1)
    )

    def effects(field, values):
        impact = assess(state, {"a": state.nodes["a"].with_values(field, values)})
        return {each.workload.name: each.effect for each in impact.findings}

    assert effects(Field.LABEL, {"disk": None}) == {"agent": "down", "backup": "down", "db": "blocked"}
    assert effects(Field.TAINT, {"x:NoExecute": ""}) == {"agent": "down", "backup": "down", "db": "down"}


@pytest.mark.parametrize("seed", range(40))
def test_every_workload_that_is_left_short_has_one_finding(seed):
    answer = WhatIf(state_of(*random_cluster(random.Random(seed)))).lose(["n0"], list(Loss)[seed % 3])
    named = [str(each.workload) for each in answer.findings]
    assert len(named) == len(set(named))
    assert {each.workload for each in answer.room.workloads if each.pending} <= set(named)
    assert all(0 <= each.ready_after <= each.ready for each in answer.findings)
    assert answer.findings.shortage.rank >= answer.room.verdict.rank


def test_an_interruption_says_when_it_is_not_known_to_end():
    (finding,) = findings(A, B, pod("web", "a", schedulerName="volcano"))
    assert finding.effect == "interrupted"
    assert finding.message.startswith("Its only ready pod moves, and may not return: ")
