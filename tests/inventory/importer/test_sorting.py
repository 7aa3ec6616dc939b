"""Which keys are a person's. The `imported` fixture checks that each plan is empty."""

import msgspec
import pytest

from nodeplan.inventory.importer._sorting import sort_fleet
from nodeplan.inventory.importer.nodes import ImportNode
from nodeplan.inventory.importer.reasons import Rule
from nodeplan.inventory.importer.undeclared import undeclared
from nodeplan.plan.build.node_steps import Planner
from tests.inventory.importer.fleets import as_nodes, written_by
from tests.support.objects import node_object

POOL = {"karpenter.sh/nodepool": "web"}
ZONE, HOSTNAME = "topology.kubernetes.io/zone", "kubernetes.io/hostname"


def sort(*objects):
    """The keys that are taken, and the rule that left out each of the others."""
    fleet = sort_fleet(msgspec.convert(objects, list[ImportNode]), None)
    taken = {key for node in fleet.nodes.values() for _, key in node.taken}
    return taken, {each.key: each.reason.rule for each in fleet.left_out()}


@pytest.mark.parametrize(
    "taint",
    [
        "cni.istio.io/not-ready",
        "drbd.linbit.com/lost-quorum",
        "drbd.linbit.com/force-io-error",
        "agent.x.io/AgentNotReady",
        "x.io/notready",
        "x.io/uninitialized=true",
        "startup-taint.x.io/cni",
        "remediation.x.io/node",
        "x.io/node-state=draining",
        "x.io/upgrade-in-progress",
        "NodeWithImpairedVolumes=true",
        "x.io/cni=NotReady",
        "x.io/storage=lost-quorum",
        "x.io/healthy=false",
        "x.io/noquorum",
        "x.io/not-synced",
        "x.io/driver-missing",
        "x.io/warming-up",
        "x.io/to-be-removed",
        "x.io/not-ready-for-workloads",
    ],
)
def test_a_taint_that_tells_of_a_passing_state_is_left_out(taint):
    taken, left_out = sort(node_object("a", taints=[f"{taint}:NoSchedule"]))
    assert (taken, list(left_out.values())) == (set(), [Rule.PASSING_STATE])


@pytest.mark.parametrize(
    "taint",
    [
        "dedicated=db",
        "dedicated=maintenance",
        "preemptible=true",
        "failure-domain=a",
        "x.io/lifecycle=interruptible",
        "CriticalAddonsOnly=true",
        "nvidia.com/gpu=present",
        "startup.io/downloads",
        "x.io/update-server",
        "x.io/offline-batch",
        "x.io/no-eviction",
        "node.ocs.openshift.io/storage=true",
    ],
)
def test_a_lasting_taint_stays_whoever_wrote_the_list(taint):
    node = written_by(node_object("a", taints=[f"{taint}:NoExecute"]), "kube-controller-manager", taints=True)
    assert sort(node, node_object("b")) == ({f"{taint.partition('=')[0]}:NoExecute"}, {})


def test_a_taint_with_time_added_or_on_part_of_a_pool_is_left_out_whoever_wrote_the_list():
    timed = {"key": "x.io/y", "effect": "NoExecute", "timeAdded": "2026-01-01T00:00:00Z"}
    odd = node_object("a", POOL, ["dedicated=db:NoSchedule", "odd:NoSchedule"])
    taken, left_out = sort(
        written_by(odd, "kubectl-taint", taints=True),
        node_object("b", POOL, ["dedicated=db:NoSchedule"]),
        written_by(node_object("c", taints=[timed]), "kubectl-taint", taints=True),
    )
    assert taken == {"dedicated:NoSchedule"}
    assert (left_out["odd:NoSchedule"], left_out["x.io/y:NoExecute"]) == (Rule.SOME_OF_POOL, Rule.TIME_ADDED)


@pytest.mark.parametrize("manager", ["kubectl-label", "kubectl-edit", "kubectl", "k9s", "oc", "nodeplan"])
def test_what_a_person_set_is_taken_whatever_its_domain_but_no_secret(manager):
    labels = {ZONE: "room-a", "nvidia.com/gpu.workload.config": "vm", "x.io/hostname": "n1"}
    notes = {"karpenter.sh/do-not-disrupt": "true", "x.io/status": "since 2026-01-02 10:00"}
    notes |= {"x.io/disks": '[{"path": "/mnt"}]', "x.io/note": "Two\nlines. " * 30}
    never = {"kubectl.kubernetes.io/last-applied-configuration": "{}", "x.io/bmc": '{"password": "x"}'}
    never |= {"x.io/token": "hunter2", "nodeplan-cordoned": "1", "x.io/nodeplan-roll": "1"}
    taken, left_out = sort(
        written_by(node_object("n1", labels, (), notes | never), manager, labels, notes | never)
    )
    assert taken == {*labels, *notes}
    assert list(left_out.values()) == [*[Rule.DOUBTFUL] * 2, Rule.KUBERNETES, *[Rule.BOOKKEEPING] * 2]


@pytest.mark.parametrize("manager", ["kubelet", "manager", "Go-http-client", "vendor-agent"])
def test_what_a_program_set_is_left_out_however_plain(manager):
    node = node_object("a", {"tier": "fast", "node-role.kubernetes.io/gpu": "", "team": "web"})
    taken, left_out = sort(written_by(node, manager, ["tier", "node-role.kubernetes.io/gpu"]))
    assert (taken, set(left_out.values())) == ({"team"}, {Rule.PROGRAM})


@pytest.mark.parametrize("manager", ["kubectl-create", "kubectl-client-side-apply", "velero", "unknown"])
def test_whoever_copied_a_whole_node_is_no_evidence(manager):
    labels = {HOSTNAME: "a", ZONE: "z", "team": "web"}
    assert sort(written_by(node_object("a", labels), manager, labels))[0] == {"team"}


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("called", "n1.lab"),
        ("called", "n1"),
        ("reach", "10.0.0.1"),
        ("reach", "10-0-0-1"),
        ("reach", "10.0.0.1:51820"),
        ("reach", "https://n1.lab:9100/metrics"),
        ("range", "10.244.1.0/24"),
        ("release", "v1-34-3"),
        ("release", "v1.34"),
        ("release", "1.34.3"),
        ("kubeletVersion", "v1.2"),
        ("node-id", "7"),
    ],
)
def test_an_echo_and_its_siblings_are_left_out(key, value):
    siblings = ["a.vendor.io/size", "b.vendor.io/spot", "a.vendor.io.client"]
    labels = {f"a.vendor.io/{key}": value, "team": "web", "acme.io/tier": "1"} | dict.fromkeys(siblings, "x")
    node = node_object("n1.lab", labels)
    node["status"]["addresses"] = [{"type": "InternalIP", "address": "10.0.0.1"}]
    node["spec"]["podCIDR"] = "10.244.1.0/24"
    taken, left_out = sort(node)
    assert taken == {"team", "acme.io/tier"}
    assert left_out == {f"a.vendor.io/{key}": Rule.ECHO} | dict.fromkeys(siblings, Rule.SIBLING)


def test_a_node_id_echoes_and_one_that_was_blanked_out_does_no_harm():
    node = node_object("a", {"v.io/vm": "vm-4711", "team": "web"})
    node["spec"]["providerID"] = "cloud:///zone/vm-4711"
    node["status"]["nodeInfo"] |= {"machineID": 0, "systemUUID": None}
    assert sort(node) == ({"team"}, {"v.io/vm": Rule.ECHO})


def test_a_bare_echo_takes_only_its_twin_with_it():
    labels = {"hostname": "vm-7", "title": "vm-7", "addr": "10.0.0.1", "team": "web"}
    assert sort(node_object("10.0.0.1", labels))[0] == {"team"}


def test_a_label_that_happens_to_match_a_name_is_no_echo():
    nodes = [
        node_object(name, {"x.io/backs-up": "db-1", "x.io/has": "gpu"}) for name in ("db-1", "db-2", "gpu")
    ]
    assert sort(*nodes) == ({"x.io/backs-up", "x.io/has"}, {})


def test_names_that_are_plain_words_echo_if_they_all_do():
    assert sort(*(node_object(name, {"v.io/on": name}) for name in ("ant", "bee")))[1] == {
        "v.io/on": Rule.ECHO
    }


@pytest.mark.parametrize("manager", ["kubelet", "k3s", "Go-http-client", "virtual-kubelet", "x-node-agent"])
def test_what_a_kubelet_registers_is_left_out(manager):
    labels = {HOSTNAME: "a", "node-role.kubernetes.io/worker": ""}
    assert sort(written_by(node_object("a", labels), manager, labels))[0] == set()


def test_a_domain_that_a_person_uses_has_no_siblings_left_out():
    node = node_object("n1", {"x.io/name": "n1", "x.io/team": "web", "x.io/rack": "r1"})
    assert sort(written_by(node, "kubectl-label", ["x.io/team"]))[0] == {"x.io/team", "x.io/rack"}


@pytest.mark.parametrize(
    ("labels", "left_out"),
    [
        ({"x.io/public-ip": "true", "x.io/disk": "ssd"}, set()),
        ({"x.io/os-version": "22.04", "x.io/team": "web", "x.io/disk": "ssd"}, {"x.io/os-version"}),
        (POOL | {"x.io/node-group": "web"}, set(POOL)),
    ],
)
def test_an_admins_labels_that_resemble_a_programs_are_taken(labels, left_out):
    assert sort(node_object("a", labels))[0] == labels.keys() - left_out


def test_an_id_on_each_node_of_a_pool_is_left_out():
    nodes = [node_object(f"n{n}", POOL | {"v.io/vm": f"s-4821{n}", "rack": f"r{n}"}) for n in (1, 2)]
    taken, left_out = sort(*nodes)
    assert (taken, left_out["v.io/vm"]) == ({"rack"}, Rule.PER_NODE)


def test_an_unknown_programs_clocks_and_ids_are_left_out():
    uid = "0b5c1f7e-3a52-4c0e-9d53-6f0d2a9e7c41"
    notes = {"v.io/seen": "Requesting_2026.01.01 10:00:00", "v.io/devices": f"GPU-{uid},10,true:"}
    assert sort(node_object("a", {"v.io/claim": uid, "v.io/born": "1767225600"}, (), notes))[0] == set()


@pytest.mark.parametrize(
    ("by_hand", "by_program", "unknown", "prefix"),
    [
        (["acme.io/team"], [], [], "acme.io"),
        ([], [], ["vendor.io/tier", "vendor.io/spot"], ""),
        (["vendor.io/enabled", "vendor.io/tier", "vendor.io/rack", "vendor.io/owner"], [], [], ""),
        (["vendor.io/team"], ["agent.vendor.io/seen"], [], ""),
        (["nvidia.com/team", "topology.kubernetes.io/team", "node.longhorn.io/team"], [], [], ""),
        (["acme.io/team"], [], ["vendor.io/a", "vendor.io/b"], "acme.io"),
    ],
)
def test_only_a_domain_that_is_shown_to_be_the_admins_is_the_prefix(
    imported, by_hand, by_program, unknown, prefix
):
    node = node_object("a", dict.fromkeys([*by_hand, *by_program, *unknown], "x"))
    node = written_by(written_by(node, "kubectl-label", by_hand), "agent", by_program)
    assert imported([node]).label_prefix == prefix


@pytest.mark.parametrize(
    ("labels", "annotations"),
    [
        (
            {
                "doks.digitalocean.com/node-pool": "web",
                "doks.digitalocean.com/node-pool-id": "{}",
                "region": "{}",
            },
            {},
        ),
        ({"lke.linode.com/pool-id": "71"}, {}),
        ({"k8s.scaleway.com/pool": "{}", "k8s.scaleway.com/pool-name": "web"}, {}),
        ({"vke.vultr.com/node-pool": "web"}, {}),
        ({"nodepool": "web", "node.k8s.ovh/type": "standard"}, {}),
        ({"ibm-cloud.kubernetes.io/worker-pool-name": "web", "privateVLAN": "{}"}, {}),
        ({"alibabacloud.com/nodepool-id": "np1"}, {}),
        ({"worker.gardener.cloud/pool": "web"}, {}),
        ({"kops.k8s.io/instancegroup": "masters", "node-role.kubernetes.io/control-plane": ""}, {}),
        ({"unheard-of.cloud/node-group-id": "g1", "unheard-of.cloud/image": "{}"}, {}),
        ({"unheard-of.cloud/uks-nodepool": "web"}, {}),
        ({"unheard-of.cloud/scaling-group": "web"}, {}),
        ({"unheard-of.cloud/pool-id": "p1"}, {}),
        ({"instance-group-id": "ig-1"}, {}),
        ({"node.deckhouse.io/group": "web"}, {}),
        ({"cloud.google.com/gke-nodepool": "web"}, {"container.googleapis.com/instance_id": "7"}),
        ({}, {"cluster.x-k8s.io/owner-name": "prod-md-0-7x9kq"}),
        (
            {"displayName": "{}", "oci.oraclecloud.com/fault-domain": "1"},
            {"oci.oraclecloud.com/node-pool-id": "o.1"},
        ),
        ({"eks.amazonaws.com/compute-type": "fargate", "pod": "{}"}, {}),
    ],
)
def test_a_providers_node_can_be_replaced(imported, labels, annotations):
    def node(name):
        return node_object(name, {key: value.format(name) for key, value in labels.items()}, (), annotations)

    inventory = imported([node("old")])
    after = as_nodes([node("new")])
    plan = Planner(inventory).plan(after)
    assert (inventory.nodes, plan.nodes, plan.problems) == ({}, (), [])
    assert len(inventory.resolve("new", after["new"]).pools) == 1


def test_an_admins_own_pool_label_is_imported(imported):
    nodes = [node_object("a", {"nodepool": "web", "acme.io/pool": "web"})]
    assert (sort(*nodes)[0], imported(nodes).pools) == ({"nodepool", "acme.io/pool"}, ())


def machine(name, team, owner=None):
    notes = {"cluster.x-k8s.io/machine": name, "cluster.x-k8s.io/owner-name": owner or name[:-6]}
    return node_object(name, {"team": team} if team else {}, (), notes)


def test_nodes_that_are_called_after_machines_survive_a_rollout(imported):
    inventory = imported([machine("web-7x9kq-bcdfg", "shop"), machine("db-7x9kq-hjklm", "data")])
    after = as_nodes([machine("web-b4w2z-npqrs", "")])
    plan = Planner(inventory).plan(after)
    assert ([pool.names for pool in inventory.pools], plan.problems) == ([("db-*",), ("web-*",)], [])
    assert [change.value for step in plan.nodes for change in step.changes] == ["shop"]


@pytest.mark.parametrize(
    "other",
    [machine("web-big-7x9kq-hjklm", "data"), machine("metal-1", "data", "web-7x9kq"), node_object("web-1")],
)
def test_a_pattern_of_names_never_puts_a_node_in_two_pools_or_the_wrong_one(imported, other):
    nodes = [machine("web-7x9kq-bcdfg", "shop"), other]
    inventory = imported(nodes)
    assert ("web-*",) not in [pool.names for pool in inventory.pools]
    assert all(len(inventory.pools_of(name, node)) <= 1 for name, node in as_nodes(nodes).items())


@pytest.mark.parametrize(("manager", "reported"), [("kubectl-taint", ["maintenance:NoSchedule"]), ("x", [])])
def test_a_maintenance_taint_is_not_imported_but_is_drift_if_a_person_added_it(imported, manager, reported):
    keys = ["maintenance", "x.io/not-ready", "cloud.google.com/active-node-maintenance"]
    node = written_by(node_object("a", taints=[f"{key}:NoSchedule" for key in keys]), manager, taints=True)
    assert [each.key for each in undeclared(imported([node_object("a")]), [node])] == reported
    assert (sort(node)[0], sorted(imported([node]).strict_ignore)) == (set(), reported)
