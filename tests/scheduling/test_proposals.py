"""`whatif` about workloads that are proposed, and about nodes that are added and removed first."""

import json
from copy import deepcopy

import pytest
import yaml

from nodeplan.addons.manifests.proposing import read_proposal, with_admission
from nodeplan.cluster.backend.errors import Forbidden
from nodeplan.cluster.backend.mock.backend import MockBackend
from nodeplan.cluster.state import read_state
from nodeplan.kube.resources import LIMIT_RANGES, PRIORITY_CLASSES, RESOURCE_QUOTAS
from nodeplan.scheduling.analysis.whatif import WhatIf
from tests.scheduling.clusters import HOST, ZONE, node, pod
from tests.support.commands import SAMPLES, nodeplan
from tests.support.objects import whole_cluster
from tests.support.workloads import container, controller_object, pod_affinity, spread

NODES = [node("a", zone="one"), node("b", zone="two")]


def workload(name="web", replicas=1, cpu="1", kind="Deployment", *, more=None, **spec):
    spec = ({"containers": [container(cpu=cpu)]} if cpu else {}) | spec
    content = controller_object(kind, name, replicas, **spec)
    content["spec"] |= more or {}
    return content


def running(content, *nodes):
    """The workload with a pod on each of the nodes."""
    name, spec = content["metadata"]["name"], content["spec"]["template"]["spec"]
    pods = [pod(f"{name}-{at}", on, owner=f"{content['kind']}/{name}") for at, on in enumerate(nodes)]
    for each in pods:
        each["spec"] |= deepcopy(spec)
    return [content, *pods]


def changed(content, cpu=None):
    content = deepcopy(content)
    main = content["spec"]["template"]["spec"]["containers"][0]
    main |= container(cpu=cpu) if cpu else {"env": [{"name": "MODE", "value": "new"}]}
    return content


def thing(kind, name="team", api="v1", **fields):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name}, **fields}


def quota(hard, **spec):
    return thing("ResourceQuota", spec={"hard": hard, **spec})


def limit_range(**limits):
    return thing("LimitRange", spec={"limits": [{"type": "Container", **limits}]})


def priority(name, value, **more):
    return thing("PriorityClass", name, "scheduling.k8s.io/v1", value=value, **more)


@pytest.fixture
def ask(tmp_path):
    def ask(cluster, proposal=(), *arguments, output="json"):
        dump = tmp_path / "dump.json"
        dump.write_text(whole_cluster(cluster))
        text = yaml.safe_dump_all(json.loads(json.dumps(list(proposal))))
        files = ("-f", "-") if proposal else ()
        ran = nodeplan("whatif", *files, *arguments, "--mock", dump, "-o", output, stdin=text.encode())
        return ran.json if output == "json" and ran.code < 2 else ran

    return ask


def counts(answer):
    (each,) = answer["proposed"]
    return each["wanted"], each["placed"], each["more"], answer["room"]


def findings(answer):
    return [
        (each["workload"].rpartition("/")[2], each["effect"], each["cause"]) for each in answer["findings"]
    ]


def test_a_new_workload_gets_counts_and_the_nodes_that_it_lacks(ask):
    assert counts(ask(NODES, [workload(replicas=3)])) == (3, 3, 5, "fits")
    answer = ask(NODES, [workload(replicas=13)])
    assert counts(answer) == (13, 8, 0, "no_room")
    assert findings(answer) == [("web", "degraded", "no_room")]
    assert [(each["count"], each["like"]) for each in answer["add"]] == [(2, "a")]
    assert answer["findings"][0]["fix"] == "Add 2 nodes like a (one)"
    assert ask(NODES, [workload(replicas=13)], "--add", 2, "--like", "a")["room"] == "fits"
    assert "add: 2 nodes like a (one)\n" in ask(NODES, [workload(replicas=13)], output="text").out


def test_more_nodes_cannot_help_a_pod_that_is_larger_than_any(ask):
    answer = ask(NODES, [workload(cpu="5")])
    assert (answer["add"], answer["more_nodes_cannot_help"]) == ([], ["Deployment default/web"])
    assert "web: Add a node that suits it, with 5 cpu\n" in ask(NODES, [workload(cpu="5")], output="text").out


def test_workloads_that_compete_get_a_range(ask):
    answer = ask(NODES, [workload("one", 6), workload("two", 6)])
    assert [(each["placed"], each["placed_range"]) for each in answer["proposed"]] == [(2, [2, 6])] * 2


def test_more_keeps_to_anti_affinity(ask):
    apart = workload(pod_rules=pod_affinity(apart=[("web", HOST)]))
    assert counts(ask(NODES, [apart])) == (1, 1, 1, "fits")


@pytest.mark.parametrize("is_proposed", [False, True])
@pytest.mark.parametrize(
    ("rules", "spec", "expected", "cause"),
    [
        ([limit_range(defaultRequest={"cpu": "2"})], {"cpu": None}, (5, 4, 0, "no_room"), "no_room"),
        ([limit_range(max={"cpu": "4"})], {"cpu": None}, (5, 2, 0, "no_room"), "no_room"),
        ([limit_range(default={"cpu": "500m"})], {}, (5, 0, 0, "no_room"), "refused"),
        ([limit_range(min={"cpu": "2"})], {}, (5, 0, 0, "no_room"), "refused"),
        ([quota({"requests.cpu": "3"})], {}, (5, 3, 0, "no_room"), "quota"),
        ([quota({"pods": "6"})], {}, (5, 5, 1, "fits"), None),
        ([quota({"limits.memory": "1Ti"})], {}, (5, 0, 0, "no_room"), "refused"),
        ([quota({"pods": "0"}, scopes=["BestEffort"])], {}, (5, 5, 3, "fits"), None),
        ([quota({"pods": "1"}, scopes=["NotBestEffort"])], {}, (5, 1, 0, "no_room"), "quota"),
        ([priority("high", 9)], {"priorityClassName": "hihg"}, (5, 0, 0, "no_room"), "refused"),
        (
            [thing("RuntimeClass", "vm", "node.k8s.io/v1", overhead={"podFixed": {"cpu": "1"}})],
            {"runtimeClassName": "vm"},
            (5, 4, 0, "no_room"),
            "no_room",
        ),
    ],
)
def test_admission_decides_what_a_pod_asks(ask, rules, spec, expected, cause, is_proposed):
    new = [workload(replicas=5, **spec)]
    answer = ask(NODES, new + rules) if is_proposed else ask(NODES + rules, new)
    assert counts(answer) == expected
    assert [each["cause"] for each in answer["findings"]] == ([cause] if cause else [])
    assert bool(answer["add"]) == (cause == "no_room")


def test_a_priority_class_of_the_proposal_preempts(ask):
    full = [*NODES, *running(workload("batch", 2, "4"), "a", "b")]
    answer = ask(full, [priority("high", 9), workload(priorityClassName="high")])
    assert answer["proposed"][0]["placed"] == 1
    assert (findings(answer), answer["room"]) == ([("batch", "degraded", "no_room")], "no_room")


@pytest.mark.parametrize("resource", [LIMIT_RANGES, PRIORITY_CLASSES, RESOURCE_QUOTAS])
async def test_a_rule_that_cannot_be_read_gives_unknown(resource):
    backend = MockBackend(NODES, controllers=False)
    backend.fail("list", Forbidden("not for you"), resource=resource)
    proposal = await with_admission(backend, await read_proposal(backend, [workload()]))
    answer = WhatIf(await read_state(backend), proposal=proposal).proposed()
    assert answer.room.verdict == "unknown"
    assert resource.plural in answer.findings.found[0].message


def test_a_custom_resource_with_pods_and_a_strict_namespace_give_unknown(ask):
    rollout = workload() | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}
    assert findings(ask(NODES, [rollout])) == [("web", "unknown", "not_simulated")]
    assert ask(NODES, [rollout])["room"] == "unknown"
    strict = thing("Namespace", "default")
    strict["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": "restricted"}
    assert "Pod Security" in ask(NODES, [strict, workload()])["findings"][0]["message"]


def storage(mode):
    return thing(
        "StorageClass", "disk", "storage.k8s.io/v1", provisioner="csi.example", volumeBindingMode=mode
    )


def database(replicas):
    claims = [{"metadata": {"name": "data"}, "spec": {"storageClassName": "disk"}}]
    return workload(
        "db",
        replicas,
        kind="StatefulSet",
        more={"volumeClaimTemplates": claims, "podManagementPolicy": "OrderedReady"},
    )


def test_new_claims_go_by_their_class(ask):
    late = storage("WaitForFirstConsumer")
    assert counts(ask([*NODES, late], [database(3)])) == (3, 3, 5, "fits")
    assert ask([*NODES, late], [database(40)])["add"][0]["count"] == 8
    assert ask([*NODES, storage("Immediate")], [database(3)])["room"] == "unknown"
    late["allowedTopologies"] = [{"matchLabelExpressions": [{"key": ZONE, "values": ["one"]}]}]
    claim = thing("PersistentVolumeClaim", "data", spec={"storageClassName": "disk"})
    assert counts(ask(NODES, [late, claim, workload(claims=["data"])])) == (1, 1, 3, "fits")
    # The volume is made where the pod goes, and does not follow it.
    assert findings(ask(NODES, [late, claim, workload(claims=["data"])], "a")) == [("web", "down", "pinned")]


APART = {"pod_rules": pod_affinity(apart=[("web", HOST)])}
ONE_BY_ONE = {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}


@pytest.mark.parametrize(
    ("old", "cpu", "placed", "effect"),
    [
        (workload(replicas=2, cpu="2"), None, 2, None),
        (workload(replicas=2, cpu="3"), None, 0, "blocked"),
        (workload(replicas=2, **APART), None, 0, "blocked"),
        (workload(replicas=2, cpu="3", more=ONE_BY_ONE), "4", 2, None),
        (workload(replicas=2, more={"strategy": {"type": "Recreate"}}), "5", 0, "down"),
        (workload(replicas=2, cpu="3", kind="StatefulSet"), "4", 2, None),
        (workload(replicas=2, kind="StatefulSet"), "5", 0, "blocked"),
        (
            workload(replicas=2, kind="StatefulSet", more={"updateStrategy": {"type": "OnDelete"}}),
            "5",
            2,
            None,
        ),
        (workload(cpu="3", kind="DaemonSet"), "4", 2, None),
        (workload(kind="DaemonSet"), "5", 0, "blocked"),
    ],
)
def test_a_changed_workload_rolls_out_beside_its_pods(ask, old, cpu, placed, effect):
    answer = ask([*NODES, *running(old, "a", "b")], [changed(old, cpu)])
    assert answer["proposed"][0]["placed"] == placed
    assert [each["effect"] for each in answer["findings"]] == ([effect] if effect else [])


def test_a_later_pod_of_another_workload_may_take_the_room_that_a_rollout_frees(ask):
    old = workload(cpu="4", more=ONE_BY_ONE, selector={ZONE: "one"})
    ordered = {"podManagementPolicy": "OrderedReady"}
    members = workload(
        "db", 2, "1", "StatefulSet", more=ordered, topologySpreadConstraints=[spread("db", ZONE)]
    )
    # The spread keeps db-0 off a, so only db-1, which comes later, can slip in.
    cluster = [*NODES, *running(old, "a"), pod("other", "a", app="db", owner="")]
    rollouts = [each["rollout"] for each in ask(cluster, [changed(old), members])["proposed"]]
    assert rollouts == ["may_stick", "none"]


def test_a_quota_can_stop_a_surge(ask):
    old = workload(replicas=2)
    answer = ask([*NODES, quota({"pods": "2"}), *running(old, "a", "b")], [changed(old)])
    assert findings(answer) == [("web", "blocked", "quota")]
    assert (answer["add"], answer["more_nodes_cannot_help"]) == ([], ["Deployment default/web"])


def test_nodes_are_no_fix_where_a_quota_would_stop_the_pods_next(ask):
    old = workload(replicas=2, cpu="3")
    cluster, proposal = (
        [*NODES, quota({"pods": "3"}), *running(old, "a", "b")],
        [changed(old), workload("new", 2, "2")],
    )
    answer = ask(cluster, proposal)
    assert answer["more_nodes_cannot_help"] == ["Deployment default/new", "Deployment default/web"]
    assert not any("like" in each["fix"] for each in answer["findings"])
    assert "web: The quota team is used up for pods" in ask(cluster, proposal, output="text").out


def test_a_template_that_is_stored_with_defaults_starts_no_rollout(ask):
    written = workload(replicas=2, cpu="3000m")
    stored = workload(replicas=2, cpu="3", dnsPolicy="ClusterFirst", securityContext={})
    assert ask([*NODES, *running(stored, "a", "b")], [written])["proposed"][0]["rollout"] == "none"
    stored["spec"]["template"]["metadata"]["annotations"] = {"checksum": "1"}
    assert ask([*NODES, *running(stored, "a", "b")], [written])["proposed"][0]["rollout"] == "sticks"


def test_what_runs_can_be_scaled(ask):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "minReplicas": 4, "maxReplicas": 10}
    autoscaler = thing("HorizontalPodAutoscaler", "web", "autoscaling/v2", spec=spec)
    cluster = [*NODES, *running(workload(replicas=2), "a", "b")]
    assert counts(ask(cluster, (), "--scale", "deploy/default/web=5")) == (5, 5, 3, "fits")
    assert counts(ask(cluster, (), "--scale", "Deployment/default/web=1")) == (1, 1, 7, "fits")
    assert counts(ask([*cluster, autoscaler], (), "--hpa-max")) == (10, 8, 0, "no_room")
    unsized = workload()
    del unsized["spec"]["replicas"]
    assert counts(ask(cluster, [unsized]))[0] == 2
    assert counts(ask(NODES, [unsized, autoscaler]))[0] == 4


def test_added_nodes_can_be_of_several_kinds_and_sizes(ask):
    more = ["--add", 1, "--like", "a", "--add", 2, "--like", "a"]
    answer = ask(NODES, [workload()], *more, "--size", "same", "--size", "cpu=32,memory=128Gi")
    assert (len(set(answer["added"])), counts(answer)) == (3, (1, 1, 75, "fits"))
    gpus = workload(replicas=3, containers=[container(**{"example.com/gpu": "1"})])
    assert counts(ask(NODES, [gpus], *more[:4], "--size", "example.com/gpu=2")) == (3, 2, 0, "no_room")
    reserving = node("a")
    reserving["status"]["capacity"] = reserving["status"]["capacity"] | {"cpu": "5"}
    assert counts(ask([reserving], [workload()], *more[:4], "--size", "cpu=8"))[2] == 4 + 7 - 1


def test_questions_combine(ask):
    nodes = [*NODES, node("old", zone="one", labels={"pool": "old"})]
    cluster = [*nodes, *running(workload(replicas=3, cpu="2"), "a", "b", "old")]
    each_zone = "--each", "zone", "--as", "removed"
    assert ask(cluster, (), "b", "--as", "removed")["room"] == "fits"
    answer = ask(cluster, (), "--without", "pool=old", *each_zone)
    assert sorted((each["nodes"], each["room"]) for each in answer["scenarios"]) == [
        (["a"], "no_room"),
        (["b"], "no_room"),
    ]
    assert (answer["without"], answer["add"][0]["count"]) == (["old"], 1)
    # What the removal itself leaves Pending is not forgotten.
    assert findings(ask(cluster, (), "--without", "old", "--without", "a")) == [
        ("web", "degraded", "no_room")
    ]
    assert (
        ask(cluster, [workload("new", 1, "100m")], "--without", "old", "--without", "a")["room"] == "no_room"
    )
    new = [workload("new", 3, "2")]
    assert ask(cluster, new)["room"] == "fits"
    answer = ask(cluster, new, "b")
    assert (answer["room"], answer["proposed"][0]["placed"], answer["add"][0]["count"]) == ("no_room", 3, 1)


@pytest.mark.parametrize(
    ("proposal", "arguments", "message"),
    [
        (
            [quota({}), workload(cpu="2 cores")],
            "",
            "<stdin>:8: Deployment default/web: '2 cores' is not a quantity",
        ),
        (
            [workload(replicas="3")],
            "",
            "<stdin>:1: Deployment default/web: spec.replicas must be a whole number",
        ),
        ([workload(replicas=10**9)], "", "from 0 to 150,000"),
        ([workload(more={"replica": 3})], "", "Did you mean 'replicas'?"),
        ([workload(more={"template": None})], "", "its pod has no containers"),
        ([workload(tolerations=["all"])], "", "spec.template.spec.tolerations[0]"),
        ([quota({"cpu": "lots"}), workload()], "", "<stdin>:1: ResourceQuota team: 'lots' is not a quantity"),
        ([quota({})], "", "no workload"),
        ([thing("Resourcequota"), workload()], "", "<stdin>:1: v1 has no kind 'Resourcequota'. Did you"),
        ((), "--hpa-max", "No HorizontalPodAutoscaler"),
        ((), "--scale web=3", "KIND/NAMESPACE/NAME=N"),
        ((), "--scale ds/default/web=3", "cannot be scaled"),
        ((), "--scale deploy/default/web=3", "There is no Deployment default/web"),
        ((), "--add 1 --like a --size cpu=many", "'many' is not a quantity"),
        ((), "--add 1 --like a --size memory=128", "Add a unit"),
        ((), "--add 1 --like a --size cpus=1", "Did you mean 'cpu'?"),
        ((), "--add 1 --like a --add 1 --like b --size cpu=1", "one --size for each"),
        ((), "--add 1 --add 1 --like b", "go together"),
        ((), "--without pool=none", "No node matches pool=none"),
        ((), "--without a a", "none is left to lose"),
    ],
)
def test_bad_input_is_named(ask, proposal, arguments, message):
    ran = ask(NODES, proposal, *arguments.split())
    assert (ran.code, ran.out) == (2, "")
    assert message in " ".join(ran.err.split())


def test_a_snapshot_keeps_the_rules_of_admission(tmp_path):
    whole, snapshot = tmp_path / "whole.json", tmp_path / "snapshot.json"
    whole.write_text(whole_cluster([*NODES, limit_range(defaultRequest={"cpu": "2"})]))
    assert nodeplan("snapshot", snapshot, "--mock", whole).code == 0
    ran = nodeplan(
        "whatif", "-f", "-", "--mock", snapshot, "-o", "json", stdin=json.dumps(workload(cpu=None)).encode()
    )
    assert counts(ran.json) == (1, 1, 3, "fits")


def test_a_plan_places_its_manifests_also_when_it_is_checked_again(tmp_path):
    crowded, manifests = SAMPLES / "crowded", tmp_path / "big.json"
    (tmp_path / "state.yaml").write_text((crowded / "state.yaml").read_text())
    (tmp_path / "cluster.yaml").write_text((crowded / "cluster.yaml").read_text() + "manifests: [big.json]\n")
    mock, saved = ("--mock", tmp_path / "state.yaml"), tmp_path / "plan.json"
    manifests.write_text(json.dumps(workload("shop/big", 6, "1")))
    plan = nodeplan("plan", tmp_path, *mock, "--only", "manifests", "-o", "json", "--out", saved).json
    assert (plan["room"], plan["proposed"][0]["placed"]) == ("fits", 6)
    assert nodeplan("apply", "--plan", saved, *mock, "--dry-run", "--require-room").code == 0
    state = (tmp_path / "state.yaml").read_text()
    (tmp_path / "state.yaml").write_text(state + "\n---\n" + json.dumps(pod("filler", "web-c2", "1800m")))
    stale = nodeplan("apply", "--plan", saved, *mock, "--dry-run")
    assert "Room was fits, and is now no room" in stale.err
    refused = nodeplan("apply", tmp_path, *mock, "--only", "manifests", "--dry-run", "--require-room")
    assert "--require-room takes only fits" in refused.err
    assert "Fewest nodes to add: " in refused.out
