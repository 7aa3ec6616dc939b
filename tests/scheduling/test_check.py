from nodeplan.scheduling.analysis.check import check_cluster, team_of
from nodeplan.scheduling.findings.model import Harm
from tests.scheduling.clusters import HOST, node, pod, state_of
from tests.scheduling.test_findings import budget, replicas, stateful
from tests.support.workloads import deployment_object, pod_affinity

NODES = [node(f"{zone}{number}", zone=zone) for zone in "ab" for number in "12"]


def weaknesses(*objects):
    found = check_cluster(state_of(*objects)).weaknesses
    return [(each.finding.workload.name, each.finding.effect, each.trigger, each.places) for each in found]


def test_a_sound_cluster_has_no_weakness():
    checkup = check_cluster(state_of(*NODES, deployment_object("web", 2), *replicas("web", ["a1", "b1"])))
    assert (checkup.weaknesses, checkup.notes) == ([], [])
    assert checkup.tried == {"drain": 4, "rollout": 1, "node_failure": 4, "zone_failure": 2}


def test_each_weakness_is_listed_once_with_its_most_ordinary_trigger():
    assert weaknesses(
        *NODES,
        pod("db", "a1", selector={HOST: "a1"}),
        *replicas("ledger", ["a1", "b1"]),
        budget("ledger", 2, 2),
        *stateful("zk", ["a1", "a2", "b1"]),
        *replicas("web", ["b1", "b2"]),
    ) == [
        ("db", "down", "drain", ("a1",)),
        ("zk", "down", "zone_failure", ("a",)),
        ("ledger", "blocked", "drain", ("a1", "b1")),
        ("web", "interrupted", "zone_failure", ("b",)),
    ]


def test_a_cluster_of_one_node_is_not_blamed_for_its_failure():
    assert weaknesses(node("a"), pod("web", "a")) == [("web", "down", "drain", ("a",))]


def test_a_rollout_that_can_never_place_its_extra_pod_is_blocked():
    apart = {"pod_rules": pod_affinity(apart=[("proxy", HOST)])}
    cluster = node("a"), node("b"), *replicas("proxy", "ab", **apart)
    stuck, free = deployment_object("proxy", 2, **apart), deployment_object("proxy", 2, **apart)
    free["spec"]["strategy"] = {"rollingUpdate": {"maxUnavailable": 1}}
    assert ("proxy", "blocked", "rollout", ()) in weaknesses(*cluster, stuck)
    assert [each[1] for each in weaknesses(*cluster, free)] == ["degraded"]


def test_kubelets_that_the_next_upgrade_leaves_behind_are_named():
    old, older = node("old"), node("older")
    old["status"]["nodeInfo"]["kubeletVersion"], older["status"]["nodeInfo"]["kubeletVersion"] = (
        "v1.32.1",
        "v1.31.9",
    )
    assert check_cluster(state_of(*NODES, old, older)).notes == [
        "Upgrade 1 kubelet before the control plane goes to 1.35, which needs at least 1.32: older."
    ]


def test_findings_can_be_narrowed_accepted_and_given_to_a_team():
    shop = {
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": "shop", "labels": {"team": "sales"}},
    }
    api = deployment_object("shop/api")
    api["metadata"]["labels"] = {"team": "platform"}
    state = state_of(
        *NODES, shop, api, pod("shop/api", "a1"), pod("shop/cart", "a1"), pod("scratch", "a1", owner="")
    )
    checkup = check_cluster(state)
    assert [team_of(state, each.finding.workload, "team") for each in checkup.weaknesses] == [
        "",
        "platform",
        "sales",
    ]
    assert checkup.reaches(Harm.BLOCKED)
    assert not checkup.narrowed(["shop"], []).reaches(Harm.BLOCKED)
    assert [
        each.finding.workload.name
        for each in checkup.narrowed([], ["default/scratch", "shop/api"]).weaknesses
    ] == ["cart"]
