"""What is imported, and how it is grouped. The `imported` fixture checks that each plan is empty."""

import pytest
from hypothesis import given, settings

from nodeplan.errors import NodeplanError
from nodeplan.kube.node import Field
from nodeplan.plan.build.node_steps import Planner
from tests.inventory.importer.fleets import KINDS, as_nodes, five_kinds, fleets
from tests.support.objects import live_node

EKS = "eks.amazonaws.com/nodegroup"


def declared(inventory, node):
    values = inventory.resolve(node.name, node).values
    return {field.spell(key, setting.value) for field in Field for key, setting in values[field].items()}


@settings(max_examples=150)
@given(fleets())
def test_any_fleet_has_an_empty_plan_and_keeps_a_persons_labels(imported, objects):
    nodes = as_nodes(objects)
    inventory = imported(objects)
    for node in nodes.values():
        chosen = {
            f"{key}={value}" for key, value in node.labels.items() if key in ("rack", "x.io/on", "1.10")
        }
        assert chosen <= declared(inventory, node)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("keys", [("tier", "rack", "zone"), ("alpha", "beta", "gamma")])
def test_five_kinds_give_five_profiles_whatever_the_keys_are_called(imported, keys, seed):
    nodes = as_nodes(five_kinds(300, keys=keys, seed=seed))
    inventory = imported(nodes.values())
    pairs = {
        (node.labels[f"acme.io/{keys[0]}"], inventory.nodes[name].profile) for name, node in nodes.items()
    }
    assert len(pairs) == len(inventory.profiles) == 5
    assert {profile for _, profile in pairs} == set(inventory.profiles)
    if keys[0] == "tier":
        assert set(inventory.profiles) == {"control-plane", *KINDS} - {"system"}


def test_kinds_that_are_marked_by_different_keys_are_found(imported):
    kinds = ["gpu", "storage", "edge", "ingress", "build"]
    nodes = [live_node(f"n{n}", {kinds[n % 5]: "true", "zone": "abc"[n % 3]}) for n in range(300)]
    assert sorted(imported(nodes).profiles) == sorted(kinds)


def test_an_odd_node_overrides_its_profile_or_goes_without(imported):
    nodes = [live_node(f"web-{n}", {"tier": "web", "team": "shop"}) for n in range(30)]
    nodes += [live_node("web-other", {"tier": "web", "team": "ads"}), live_node("web-bare", {"tier": "web"})]
    inventory = imported(nodes)
    other, bare = inventory.nodes["web-other"], inventory.nodes["web-bare"]
    assert (other.profile, list(other.values[Field.LABEL])) == ("web", ["team"])
    assert (bare.profile, list(bare.values[Field.LABEL])) == ("", ["tier"])


def test_a_label_called_profile_is_not_taken_for_the_field(imported):
    nodes = [live_node(f"web-{n}", {"profile": "web", "team": "shop"}) for n in range(3)]
    inventory = imported([*nodes, live_node("odd", {"profile": "web"})])
    assert (list(inventory.profiles), inventory.nodes["odd"].profile) == (["web"], "")


def test_what_programs_set_is_left_out(imported):
    labels = """
        kubernetes.io/hostname topology.kubernetes.io/zone node.kubernetes.io/instance-type storagetier
        feature.node.kubernetes.io/cpu-cpuid.AVX nvidia.com/gpu.count eks.amazonaws.com/capacityType
        topology.ebs.csi.aws.com/zone karpenter.k8s.aws/instance-cpu topology.gke.io/zone from-capi
        node-role.kubernetes.io/control-plane node-role.kubernetes.io/etcd node-role.kubernetes.io/infra
        nvidia.com/mig.config topology.acme.io/rack
    """
    taints = """
        node.kubernetes.io/unschedulable:NoSchedule node-role.kubernetes.io/control-plane:NoSchedule
        ToBeDeletedByClusterAutoscaler=1:NoSchedule karpenter.sh/disrupted:NoSchedule
        nvidia.com/gpu:NoSchedule
    """
    annotations = {
        "node.alpha.kubernetes.io/ttl": "0",
        "flannel.alpha.coreos.com/public-ip": "10.0.0.1",
        "cluster.x-k8s.io/labels-from-machine": "from-capi",
        "acme.io/runbook": "https://wiki.acme.io/nodes/restarting-a-node-2",
    }
    node = live_node("a", dict.fromkeys(labels.split(), "1"), taints.split(), annotations)
    inventory = imported([node])
    assert declared(inventory, node) == {
        "node-role.kubernetes.io/infra=1",
        "nvidia.com/mig.config=1",
        "topology.acme.io/rack=1",
        "nvidia.com/gpu:NoSchedule",
        "acme.io/runbook=https://wiki.acme.io/nodes/restarting-a-node-2",
    }
    assert inventory.primary_controller.name == "a"


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("bmc-password", "hunter2"),
        ("joinToken", "hunter2"),
        ("apiKey", "hunter2"),
        ("bmc", "ipmi://admin:hunter2@10.0.0.1"),
        ("bmc", "user=admin password=hunter2"),
        ("bmc", "ipmitool -U admin -P hunter2"),
        ("agent", "aHVudGVyMmh1bnRlcjJodW50ZXIy"),
        ("agent", "abcdef.0123456789abcdef"),
        ("agent", '{"phase": "hunter2"}'),
        ("seen", "2026-01-02T03:04:05Z"),
        ("pem", "-----BEGIN\nhunter2"),
    ],
)
def test_an_annotation_that_may_be_secret_or_state_is_named_but_not_copied(imported, key, value):
    node = live_node("a", annotations={f"acme.io/{key}": value})
    inventory = imported([node])
    assert declared(inventory, node) == set()
    assert f"acme.io/{key}" in inventory.file.read_text()
    assert value not in inventory.file.read_text()


@pytest.mark.parametrize(
    "label", [EKS, "cloud.google.com/gke-nodepool", "kubernetes.azure.com/agentpool", "karpenter.sh/nodepool"]
)
def test_a_node_group_is_a_pool_whose_newcomers_lose_nothing(imported, label):
    nodes = [live_node(f"ip-{n}", {label: "web", "acme.io/tier": "web"}) for n in range(3)]
    inventory = imported(nodes)
    assert ([str(pool.selector) for pool in inventory.pools], inventory.nodes) == ([f"{label}=web"], {})
    newcomer = live_node("ip-9", {label: "web", "acme.io/new": "1"}, ["new:NoSchedule"])
    assert list(map(str, Planner(inventory).diff_node(newcomer).changes)) == ["[+] ip-9: acme.io/tier=web"]


def test_groups_that_are_alike_share_a_profile_and_keep_racks_on_the_node(imported):
    groups = ["web-1a", "web-1a", "web-1b"]
    nodes = [
        live_node(f"ip-{n}", {EKS: group, "tier": "web", "rack": f"r{n}"}) for n, group in enumerate(groups)
    ]
    inventory = imported(nodes)
    assert [(pool.name, pool.profile) for pool in inventory.pools] == [("web-1a", "web"), ("web-1b", "web")]
    assert list(inventory.profiles["web"].values[Field.LABEL]) == ["tier"]


def test_a_node_in_two_kinds_of_group_is_in_one_pool(imported):
    eksctl = {"alpha.eksctl.io/nodegroup-name": "a"}
    nodes = [live_node("managed", {EKS: "a", **eksctl}), live_node("own", eksctl)]
    inventory = imported(nodes)
    assert [len(inventory.resolve(node.name, node).pools) for node in nodes] == [1, 1]


def test_a_prefix_that_is_given_is_used(imported):
    node = live_node("a", {"example.com/a": "1", "example.com/b": "1", "other.io/c": "1", "d": "1"})
    assert imported([node]).label_prefix == "example.com"
    assert imported([node], label_prefix="other.io").label_prefix == "other.io"
    assert imported([node], label_prefix="").label_prefix == ""
    with pytest.raises(NodeplanError, match="not a valid label prefix"):
        imported([node], label_prefix="Acme.io/")


def test_a_record_is_carried_on_and_another_teams_keys_stay_theirs(imported):
    records = {
        "ours.io/nodeplan-owned": '{"version":1,"labels":["kubernetes.io/role"]}',
        "theirs.io/nodeplan-owned": '{"version":1,"labels":["theirs.io/a"]}',
    }
    node = live_node("a", {"kubernetes.io/role": "edge", "theirs.io/a": "1", "free": "1"}, (), records)
    inventory = imported([node], label_prefix="ours.io")
    assert declared(inventory, node) == {"kubernetes.io/role=edge", "free=1"}
    assert "nodeplan-owned" not in inventory.file.read_text()
    del records["theirs.io/nodeplan-owned"]
    assert imported([live_node("a", node.labels, (), records)]).label_prefix == "ours.io"


def test_an_unreadable_record_rules_out_its_prefix(imported):
    node = live_node("a", {"example.com/a": "1"}, (), {"example.com/nodeplan-owned": "?"})
    assert imported([node]).label_prefix == ""
    with pytest.raises(NodeplanError, match="cannot be read on a"):
        imported([node], label_prefix="example.com")
