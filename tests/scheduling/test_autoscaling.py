import random
from datetime import UTC, datetime, timedelta

import pytest

from nodeplan.kube.resources import NODE_POOLS
from nodeplan.scheduling.analysis.whatif import WhatIf
from nodeplan.scheduling.capacity.keepers import autoscaler_keepers, size_limits, standing_keeper
from nodeplan.scheduling.simulator.scenario import Loss
from tests.scheduling.clusters import HOST, ZONE, explained, node, pod, state_of
from tests.scheduling.test_findings import budget, found, replicas
from tests.support.autoscalers import group_status, node_pool, pool_labels, status_map
from tests.support.sized import ago, with_condition
from tests.support.workloads import claim_object, container, pod_affinity, volume_object

KARPENTERS = [node(name, zone=name, labels=pool_labels()) for name in "ab"]
WORKERS = [node(name, zone="z", labels={"pool": "workers"}) for name in "ab"]
WEB, FULL = pod("web", "a", "3"), pod("other", "b", "3")
OLD_STATUS = """\
Cluster-autoscaler status at 2024-03-02 08:15:00.5 +0000 UTC:
Cluster-wide:
  Health:      Healthy (ready=2 unready=0 notStarted=0 longNotStarted=0 registered=2 longUnregistered=0)
               LastProbeTime:      2024-03-02 08:15:00.4 +0000 UTC m=+90.1
  ScaleUp:     NoActivity (ready=2 registered=2)

NodeGroups:
  Name:        workers
  Health:      Healthy (ready=2 unready=0 (resourceUnready=0) notStarted=0 longNotStarted=0 registered=2 \
longUnregistered=0 cloudProviderTarget=2 (minSize=1, maxSize=5))
               LastProbeTime:      2024-03-02 08:15:00.4 +0000 UTC m=+90.1
  ScaleUp:     NoActivity (ready=2 cloudProviderTarget=2)

  Name:        spare
  Health:      Healthy (ready=0 unready=0 notStarted=0 longNotStarted=0 registered=0 longUnregistered=0 \
cloudProviderTarget=1 (minSize=0, maxSize=3))
  ScaleUp:     InProgress (ready=0 cloudProviderTarget=1)
"""


def answer(*objects, lose="a", loss=Loss.DRAINED, unreadable=()):
    return WhatIf(state_of(*objects, unreadable=unreadable)).lose(list(lose), loss)


def said(*objects, **options):
    """The autoscaler's answer for the workload web."""
    (scaling,) = (each for each in answer(*objects, **options).room.autoscaling if "/web" in each.workload)
    return f"{scaling.answer}: {scaling.message.split(': ', 1)[-1]}"


def annotated(content, **annotations):
    return content | {"metadata": content["metadata"] | {"annotations": annotations}}


def in_zone(zone, key=ZONE):
    return volume_object("disk", f"{key}={zone}", claim="data"), claim_object("data", "disk")


def test_a_node_that_should_be_added_makes_an_interruption_and_is_no_room():
    cluster = (*KARPENTERS, WEB, FULL)
    assert found(*cluster) == ["web down no_room 1→0"]
    assert found(*cluster, node_pool()) == ["web interrupted new_node 1→1"]
    written = answer(*cluster, node_pool()).as_json()
    message = "Karpenter should add about 1 node to NodePool general"
    assert (written["room"], written["room_details"]["autoscaler"]) == ("no_room", f"{message}.")
    assert written["findings"][0]["message"] == f"No node that suits it has 3 cpu free. {message}"
    assert written["room_details"]["autoscaling"] == [
        {
            "workload": "Deployment default/web",
            "answer": "should_add",
            "message": message,
            "nodes": 1,
            "groups": ["general"],
            "coming": 0,
        }
    ]


def test_a_budget_waits_for_the_new_nodes_and_does_not_block():
    cluster = (*KARPENTERS, *replicas("web", "aaab", "1"), FULL, budget("web", 3, 4))
    assert found(*cluster)[0].startswith("web blocked")
    assert found(*cluster, node_pool()) == ["web degraded new_node 4→4"]
    assert answer(*cluster, node_pool()).findings.shortage == "fits"


@pytest.mark.parametrize(
    ("pool", "web", "expected"),
    [
        (node_pool(taints=["gpu"]), {}, "cannot_help: NodePool general has the taint gpu:NoSchedule, which"),
        (node_pool(limits={"cpu": "10"}, used={"cpu": "8"}), {}, "cannot_help: NodePool general has 2 left"),
        (node_pool(limits={"nodes": 2}, used={"nodes": "2"}), {}, "cannot_help: NodePool general has 0 left"),
        (node_pool(limits={"cpu": "12"}, used={"cpu": "8"}), {}, "should_add"),
        (
            node_pool(limits={"cpu": "11"}, used={"cpu": "8"}),
            {},
            "unknown: NodePool general has no node that",
        ),
        (node_pool(limits={"cpu": "lots"}), {}, "unknown: NodePool general cannot be read"),
        (node_pool(limits=["cpu"]), {}, "unknown: NodePool general cannot be read"),
        (node_pool(replicas=2), {}, "cannot_help: NodePool general has a fixed number of nodes"),
        (node_pool(conditions={"Ready": "False"}), {}, "cannot_help: NodePool general is not ready"),
        (node_pool(conditions={}), {}, "unknown: NodePool general does not say that it is ready"),
        (node_pool(conditions={"Ready": "True", "NodeRegistrationHealthy": "False"}), {}, "unknown"),
        (node_pool(), {"team": "x"}, "cannot_help: NodePool general does not define the label team"),
        (node_pool(labels={"team": "x"}), {"team": "x"}, "should_add"),
        (
            node_pool(labels={"team": "y"}),
            {"team": "x"},
            "cannot_help: NodePool general does not allow team=x",
        ),
        (node_pool("general", ("size", "Gte", "4")), {"size": "4"}, "should_add"),
        (node_pool("general", ("size", "Gte", "5")), {"size": "4"}, "cannot_help"),
        (node_pool("general", (ZONE, "In", "b")), {ZONE: "a"}, "cannot_help"),
        (node_pool("general", (ZONE, "In", "c")), {}, "unknown"),
        (node_pool(), {ZONE: "a"}, "should_add"),
        (node_pool(), {HOST: "a"}, "cannot_help: it selects its nodes by name"),
    ],
)
def test_a_node_pool_is_held_to_its_own_rules(pool, web, expected):
    nodes = [node(name, zone=name, labels=pool_labels() | {"team": "x", "size": "4"}) for name in "ab"]
    assert said(*nodes, pod("web", "a", "3", nodeSelector=web), FULL, pool).startswith(expected)


def test_a_volume_gets_a_node_in_its_zone_but_not_on_its_host():
    web = pod("web", "a", claims=["data"])
    assert found(*KARPENTERS, web, *in_zone("a"), node_pool()) == ["web interrupted new_node 1→1"]
    elsewhere = node_pool("general", (ZONE, "In", "b"))
    assert said(*KARPENTERS, web, *in_zone("a"), elsewhere).endswith("the zone of its volume disk")
    local = (*KARPENTERS, web, *in_zone("a", HOST), node_pool())
    assert (found(*local), said(*local)) == (
        ["web down pinned 1→0"],
        "cannot_help: its volume disk is on one node",
    )


def test_no_node_is_counted_on_in_a_zone_that_has_failed():
    web = pod("web", "a", "1", nodeSelector={ZONE: "a"})
    assert said(*KARPENTERS, web, node_pool(), loss=Loss.FAILED).startswith("unknown")


def test_an_autoscaler_whose_own_pod_finds_no_room_is_not_counted_on():
    own = pod("karpenter", "a", "500m")
    cluster = (*KARPENTERS, WEB, pod("other", "b", "4"), node_pool())
    assert (
        said(*cluster, own)
        == "unknown: NodePool general needs Karpenter itself, which would have no ready pod"
    )
    assert said(*cluster, own, pod("karpenter-2", "b")).startswith("should_add")


def test_each_pod_that_must_be_alone_gets_a_node_while_the_maximum_allows():
    nodes = [node(name, zone="z", labels={"pool": "workers"}) for name in "abc"]
    cluster = (*nodes, *replicas("web", "abc", pod_rules=pod_affinity(apart=[("web", HOST)])))
    assert said(*cluster, status_map(group_status("workers", 3, most=5)), lose="ab") == (
        "should_add: Cluster Autoscaler should add about 2 nodes to node group workers"
    )
    assert said(*cluster, status_map(group_status("workers", 3, most=4)), lose="ab") == (
        "cannot_help: node group workers can add only 1 node within its maximum size"
    )


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        (status_map(group_status("workers", 2)), "should_add"),
        (status_map(text=OLD_STATUS), "should_add"),
        (status_map(group_status("workers", 2, most=2)), "cannot_help: node group workers is at its maximum"),
        (
            status_map(group_status("workers", 2), health="Unhealthy"),
            "cannot_help: node group workers is halted",
        ),
        (
            status_map(group_status("workers", 2, activity="Backoff", error="QuotaExceeded")),
            "unknown: node group workers is in backoff after a failed scale-up (QuotaExceeded)",
        ),
        (status_map(group_status("asg-7", 2)), "unknown: node group asg-7 has 2 nodes, and it is not known"),
        (status_map(group_status("workers", 3)), "unknown: node group workers has 3 nodes"),
        (status_map(group_status("empty", 0)), "unknown: node group empty has no node to judge by"),
        (status_map(), "cannot_help: Cluster Autoscaler has no node group"),
        (status_map(text="Initializing"), "unknown: Cluster Autoscaler runs, but it is still starting"),
        *(
            (status_map(text=text), "unknown: Cluster Autoscaler runs, but its status has a form")
            for text in (
                "",
                "a: [",
                "- 1",
                "[" * 10**5,
                OLD_STATUS[:420],
                "autoscalerStatus: {}",
                "a: 1\n---\nb: 1",
            )
        ),
    ],
    ids=range(17),
)
def test_cluster_autoscalers_status_is_read_in_both_forms(status, expected):
    assert said(*WORKERS, WEB, FULL, status).startswith(expected)


def test_the_old_form_gives_sizes_and_the_nodes_on_their_way():
    groups = state_of(*WORKERS, status_map(text=OLD_STATUS)).node_groups
    assert [(it.name, len(it.nodes), it.minimum, it.left, it.coming) for it in groups] == [
        ("workers", 2, 1, {"nodes": 3}, 0),
        ("spare", 0, 0, {"nodes": 2}, 1),
    ]


def test_a_status_that_an_autoscaler_left_behind_is_not_counted_on():
    nodes = [with_condition(node(name, labels={"pool": "workers"}), "Ready", "True") for name in "ab"]
    for hours, expected in ((5, "should_add"), (30, "unknown: node group workers has a status that is more")):
        status = status_map(group_status("workers", 2), time=datetime.now(UTC) - timedelta(hours=hours))
        assert said(*nodes, WEB, FULL, status).startswith(expected)


def test_a_group_is_trusted_only_for_what_all_its_nodes_have():
    nodes = [node("a", zone="a", labels={"pool": "w", "ssd": "1"}), node("b", zone="b", labels={"pool": "w"})]
    cluster = (*nodes, FULL, status_map(group_status("w", 2)))
    assert said(*cluster, WEB).startswith("should_add")
    for selector in ({"ssd": "1"}, {ZONE: "a"}):
        assert said(*cluster, pod("web", "a", "3", nodeSelector=selector)).startswith("unknown")


@pytest.mark.parametrize(
    ("group", "member"),
    [
        ("https://example.invalid/zones/z/instanceGroups/gke-c-web-1a2b-grp", node("gke-c-web-1a2b-x9k")),
        ("aks-web-1234-vmss", node("aks-web-1234-vmss00000a")),
        (
            "eks-web-1-0a1b2c3d-0a1b-0a1b-0a1b-0a1b2c3d4e5f",
            node("n", labels={"eks.amazonaws.com/nodegroup": "web-1"}),
        ),
        (
            "MachineDeployment/infra/web",
            annotated(
                node("n"),
                **{"cluster.x-k8s.io/cluster-namespace": "infra", "cluster.x-k8s.io/owner-name": "web-x7k2p"},
            ),
        ),
    ],
)
def test_a_groups_nodes_are_found_by_each_platforms_naming(group, member):
    (limit,) = size_limits(
        state_of(member, node("gke-c-web-9f9f-x9k"), status_map(group_status(group, 1, 1)))
    )
    assert (limit.nodes, limit.removable) == ({member["metadata"]["name"]}, 0)


def test_a_pods_name_is_no_sign_of_an_autoscaler():
    room = answer(*WORKERS, WEB, FULL, pod("x", "b", app="cluster-autoscaler-operator")).room
    assert (room.verdict, room.autoscaler, room.autoscaling) == ("no_room", "", ())


def test_what_may_not_be_read_changes_no_finding():
    cluster = (*KARPENTERS, WEB, FULL)
    refused = answer(*cluster, node_pool(), unreadable=[NODE_POOLS])
    assert refused.findings.found == answer(*cluster).findings.found
    assert list(map(str, refused.findings)) == list(map(str, answer(*WORKERS, WEB, FULL).findings))
    assert refused.room.autoscaler.endswith("but Karpenter's NodePools could not be read.")
    assert answer(*WORKERS, WEB, FULL, unreadable=[NODE_POOLS]) == answer(*WORKERS, WEB, FULL)


def test_why_counts_on_a_node_that_is_on_its_way_and_a_drain_does_not():
    status = status_map(group_status("workers", 2, most=3, target=3, activity="InProgress"))
    cluster = (*WORKERS, WEB, FULL, status)
    scaling = explained(*cluster, pod("new", cpu="3")).autoscaling
    assert (scaling.answer, scaling.nodes, scaling.coming) == ("should_add", 1, 1)
    assert said(*cluster).startswith("unknown")


@pytest.mark.parametrize("seed", range(12))
def test_the_nodes_that_should_be_added_suffice_and_stay_within_the_maximum(seed):
    dice, names = random.Random(seed), "abcd"
    nodes, spare = [node(name, labels={"pool": "w"}) for name in names], dice.randint(0, 3)
    sizes = ("1", "1", "2"), ("1500m", "2"), ("3",), ("500m", "3")
    pods = [
        pod(f"{name}{n}", name, containers=[container(cpu=cpu)])
        for name in names
        for n, cpu in enumerate(dice.choice(sizes))
    ]
    before = answer(*nodes, *pods, lose="ab")
    after = answer(*nodes, *pods, status_map(group_status("w", 4, most=4 + spare)), lose="ab")
    assert after.room.verdict == before.room.verdict == "no_room"
    count = max(each.nodes for each in after.room.autoscaling)
    assert count <= spare and (spare < 3 or after.findings.shortage == "fits")
    if all(each.should_add for each in after.room.autoscaling):
        assert (
            answer(*nodes, *pods, *(node(f"new{n}") for n in range(count)), lose="ab").room.verdict == "fits"
        )


def kept(*objects):
    state = state_of(*objects)
    found = autoscaler_keepers(state, state.nodes["a"])
    return found and [found[0], *map(str, found[1])]


def marked(started=None, **marks):
    keys = {
        "disrupt": "karpenter.sh/do-not-disrupt",
        "evict": "cluster-autoscaler.kubernetes.io/safe-to-evict",
    }
    content = annotated(pod("web", "a"), **{keys[name]: value for name, value in marks.items()})
    content["status"]["startTime"] = started or ago(hours=1)
    return content


def test_each_autoscaler_keeps_a_node_by_its_own_marks():
    both, workers = (
        marked(disrupt="true", evict="false"),
        (*WORKERS, status_map(group_status("workers", 2, 1))),
    )
    assert kept(*KARPENTERS, both) == ["Karpenter", "Deployment default/web, which is marked do-not-disrupt"]
    assert kept(*workers, both)[1:] == ["Deployment default/web, which is marked safe-to-evict=false"]
    assert kept(*KARPENTERS, marked(evict="false")) == ["Karpenter"]
    assert kept(*workers, marked(disrupt="true")) == ["Cluster Autoscaler"]
    assert kept(*WORKERS, both) is None


@pytest.mark.parametrize(("value", "holds"), [("2h", True), ("30m", False), ("7200", False), ("yes", False)])
def test_do_not_disrupt_may_be_a_duration_from_the_pods_start(value, holds):
    state = state_of(*KARPENTERS, marked(disrupt=value))
    assert bool(standing_keeper(state.nodes["a"], state.pods_on("a"))) is holds


def test_a_budget_and_a_minimum_keep_a_node():
    cluster = (*WORKERS, budget("web", 1, 1), status_map(group_status("workers", 2, 2)))
    minimum = "the minimum size of node group workers, which is 2 nodes"
    assert kept(*cluster, marked())[1:] == [
        "Deployment default/web, whose budget web allows no eviction now",
        minimum,
    ]
    assert kept(*cluster, marked(evict="true"))[1:] == [minimum]


def test_cluster_autoscaler_is_not_counted_on_once_half_the_nodes_have_failed():
    nodes = [node(name, labels={"pool": "w"}) for name in "abcdefgh"]
    cluster = (*nodes, *replicas("web", "abcdefgh", "3"), status_map(group_status("w", 8, most=20)))
    assert said(*cluster, lose="abc", loss=Loss.FAILED).startswith("should_add")
    halted = said(*cluster, lose="abcd", loss=Loss.FAILED)
    assert halted == "unknown: node group w may be halted, with 4 of 8 nodes down"


@pytest.mark.parametrize(("most", "expected"), [(4, "should_add"), (3, "cannot_help")])
def test_a_group_is_still_known_after_a_first_step_has_removed_one_of_its_nodes(most, expected):
    empty = node("c", zone="z", labels={"pool": "workers"})
    state = state_of(*WORKERS, empty, WEB, FULL, status_map(group_status("workers", 3, most=most)))
    (scaling,) = WhatIf(state, without=["c"]).lose(["a"], Loss.DRAINED).room.autoscaling
    assert scaling.answer == expected
