import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodeplan.addons.eksa.machines import with_machines
from nodeplan.cluster.backend.errors import Forbidden
from nodeplan.cluster.backend.mock.backend import MockBackend
from nodeplan.cluster.nodes import read_nodes
from nodeplan.errors import InputError
from nodeplan.inventory.diff.node_diff import SyncState
from nodeplan.inventory.formats.eksa.inventory import Membership
from nodeplan.inventory.load import load_inventory
from nodeplan.kube.node import Field, Node
from nodeplan.kube.resources import NODES
from nodeplan.operations.api import Labeler
from nodeplan.plan.build.node_steps import Planner
from tests.addons.eksa.clusters import REMOVE, SAMPLE, capi_machine, capi_node, machine_crd, write_cluster
from tests.support.objects import node_object

ROLE = "node-role.kubernetes.io/control-plane"
LONG = "x" * 60
GROUPS = {
    "workers": [{"name": name} for name in ("md-1", "md-1-gpu", "web", "web-east", f"{LONG}-a", f"{LONG}-b")],
    "dc.failureDomains": [{"name": name, "workerMachineGroups": ["web"]} for name in ("east", "west")],
}


def inventory_of(folder, edits=None):
    return load_inventory(write_cluster(folder, edits))


def planned(inventory, node):
    return Planner(inventory).diff_node(msgspec.convert(node, Node))


def group_of(inventory, node):
    plan = planned(inventory, node)
    return plan.resolved.profiles[0] if plan.resolved and plan.resolved.profiles else plan.state


def test_a_lone_cluster_of_any_provider_gives_profiles_with_counts(tmp_path):
    path = tmp_path / "docker.yaml"
    path.write_text(
        """\
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: Cluster
metadata: {name: dev}
spec:
  kubernetesVersion: 1.30
  datacenterRef: {kind: DockerDatacenterConfig, name: dev}
  controlPlaneConfiguration: {count: 1}
  workerNodeGroupConfigurations:
    - labels: {disk: ssd, fast: True, release: 1.10, empty: }
    - {name: burst, autoscalingConfiguration: {minCount: 0, maxCount: 9}}
    - {name: control-plane, count: 0}
"""
    )
    inventory = load_inventory(path)
    counts = {profile.name: profile.expected_nodes for profile in inventory.profiles_in_use}
    assert counts == {"control-plane-nodes": "1", "md-0": "1", "burst": "0 to 9", "control-plane": "0"}
    labels = inventory.profiles["md-0"].values[Field.LABEL]
    assert {key: label.value for key, label in labels.items()} == {
        "disk": "ssd",
        "fast": "true",
        "release": "1.10",
        "empty": "",
    }
    assert labels["disk"].source.location == (path, 9)
    assert [str(warning).partition("labels: ")[2] for warning in inventory.warnings] == [
        "without quotes, YAML makes 1.1 of the value 1.10 of release. Quote it."
    ]
    assert not inventory.editable


def test_a_fault_in_a_group_stops_it_and_a_missing_datacenter_does_not(tmp_path):
    with pytest.raises(InputError, match=r"taints\.effect' is required"):
        inventory_of(tmp_path, {"workers.0.taints": [{"key": "a"}]})
    (warning,) = inventory_of(tmp_path, {"datacenter": REMOVE}).warnings
    assert "no NutanixDatacenterConfig" in warning.message


@pytest.mark.parametrize(
    ("node", "group"),
    [
        (capi_node("n", "lab"), "control-plane"),
        (capi_node("n", "lab-md-1-abcde"), "md-1"),
        (capi_node("n", "lab-md-1-gpu-abcde"), "md-1-gpu"),
        (capi_node("n", "lab-md-1-abcde", {ROLE: ""}), "md-1"),
        (capi_node("n", "lab-web-west-abcde"), "web"),
        (capi_node("n", "lab-web-abcde"), SyncState.UNMANAGED),
        (capi_node("n", "lab-md-1-big-abcde"), SyncState.UNMANAGED),
        (capi_node("n", "lab-md-1-abcde", cluster="lab-md"), SyncState.UNMANAGED),
        (capi_node("n", "hub", {ROLE: ""}, cluster="hub"), SyncState.UNMANAGED),
        (node_object("lab-md-1-abcde-fghij", {ROLE: ""}), SyncState.UNMANAGED),
        (node_object("n", {ROLE: ""}, (), {"cluster.x-k8s.io/cluster-name": "lab"}), "control-plane"),
        (capi_node("n", "lab-web-east-abcde"), SyncState.INVALID),
        (capi_node("n", f"lab-{LONG}"[:58] + "abcde"), SyncState.INVALID),
    ],
)
def test_the_group_of_a_node(tmp_path, node, group):
    assert group_of(inventory_of(tmp_path, GROUPS), node) == group


@given(st.lists(st.from_regex(r"a{0,53}(-a){0,4}", fullmatch=True), min_size=1, max_size=4, unique=True))
def test_a_node_always_fits_its_own_group_and_with_a_whole_name_no_other(names):
    membership = Membership("lab", "control-plane", {name: (f"lab-{name}",) for name in names})
    for name in names:
        owner = f"lab-{name}-"[:58] + "bcdfg"
        groups = membership.groups_of(msgspec.convert(capi_node("n", owner), Node))
        assert name in groups
        assert groups == [name] or len(owner) == 63


def test_an_ambiguous_node_is_named_and_left_alone(tmp_path):
    inventory = inventory_of(tmp_path, GROUPS | {"workers.2.labels.a": "b"})
    plan = planned(inventory, capi_node("n", "lab-web-east-abcde"))
    assert not plan.writes
    assert "ambiguous: it fits the groups web and web-east" in plan.problems[0]


@pytest.mark.parametrize(
    ("edits", "taints"),
    [
        ({}, [f"{ROLE}:NoSchedule"]),
        ({"spec.kubernetesVersion": "1.23"}, ["node-role.kubernetes.io/master:NoSchedule"]),
        ({"cp.taints": [{"key": "own", "effect": "NoExecute"}]}, ["own:NoExecute"]),
        ({"cp.taints": []}, [f"{ROLE}:NoSchedule"]),
        ({"cp.taints": [], "spec.datacenterRef.kind": "TinkerbellDatacenterConfig"}, []),
    ],
)
def test_the_taints_expected_on_the_control_plane(tmp_path, edits, taints):
    inventory = inventory_of(tmp_path, edits)
    assert [change.key for change in planned(inventory, capi_node("n", "lab")).changes] == taints
    assert planned(inventory, capi_node("n", "lab-md-1-abcde")).state is SyncState.IN_SYNC


def test_what_controllers_keep_is_not_drift(tmp_path):
    startup = [{"key": "node.cilium.io/agent-not-ready", "effect": "NoExecute"}]
    inventory = inventory_of(tmp_path, {"workers.0.labels": {"zone": "a"}, "workers.0.taints": startup})
    node = capi_node(
        "n", "lab-md-1-abcde", {"zone": "b", "other": "x"}, ["x:NoSchedule"], labels_from_machine="q,zone"
    )
    assert planned(inventory, node).state is SyncState.IN_SYNC


async def test_what_controllers_keep_is_not_removed_even_if_nodeplan_once_set_it(tmp_path):
    backend = MockBackend([capi_node("n", "lab-md-1-abcde")])
    await Labeler(backend).sync_labels(
        inventory_of(tmp_path, {"workers.0.labels": {"zone": "a", "old": "b"}})
    )
    backend.edit(NODES, "n", {"metadata": {"annotations": {"cluster.x-k8s.io/labels-from-machine": "zone"}}})
    await Labeler(backend).sync_labels(inventory_of(tmp_path))
    assert await Labeler(backend).get_labels("n") == {"zone": "a"}


@pytest.mark.parametrize("version", ["v1beta1", "v1beta2"])
@pytest.mark.parametrize(
    ("node", "machine", "group"),
    [
        (capi_node("n", f"lab-{LONG}"[:58] + "abcde"), {"deployment": "lab-md-1"}, "md-1"),
        (node_object("n"), {"deployment": "lab-web-west"}, "web"),
        (node_object("n"), {"deployment": None}, "control-plane"),
        (capi_node("n", "lab-md-1-abcde"), {"deployment": "lab-retired"}, SyncState.UNMANAGED),
        (node_object("n"), {"deployment": "lab-md-1", "cluster": "hub"}, SyncState.UNMANAGED),
        (node_object("n"), {"deployment": "lab-md-1", "namespace": "other"}, SyncState.UNMANAGED),
        (capi_node("n", "hub", cluster="hub"), {"deployment": "lab-md-1"}, SyncState.UNMANAGED),
        (capi_node("n", "lab-md-1-gpu-abcde", machine="later"), {"deployment": "lab-md-1"}, "md-1-gpu"),
    ],
)
async def test_machines_settle_the_group(tmp_path, version, node, machine, group):
    pending = capi_machine("pending", "lab-md-1", version) | {"status": {}}
    backend = MockBackend([machine_crd(version), capi_machine("n", version=version, **machine), pending])
    assert group_of(await with_machines(inventory_of(tmp_path, GROUPS), backend), node) == group


async def test_absent_or_unreadable_machines_change_nothing(tmp_path):
    inventory = inventory_of(tmp_path)
    assert await with_machines(inventory, MockBackend()) is inventory
    backend = MockBackend([machine_crd("v1beta2"), capi_machine("n", "lab-md-1", "v1beta2")])
    backend.fail("list", Forbidden("no"))
    assert await with_machines(inventory, backend) is inventory


async def test_the_sample_has_the_drift_that_it_describes():
    inventory, backend = load_inventory(SAMPLE), MockBackend.from_file(SAMPLE / "state.yaml")
    plan = Planner(inventory).plan(await read_nodes(backend))
    assert [(change.node[-5:], change.key, change.old) for change in plan.changes] == [
        ("k5dws", "example.com/tier", None),
        ("tq2xl", "example.com/tier", "batch"),
        ("zp6mf", "nvidia.com/gpu:NoSchedule", None),
    ]
    assert [it.state for it in Planner(inventory).diffs(await read_nodes(backend))].count(
        SyncState.IN_SYNC
    ) == 5
    assert "lost when its machine is replaced" in plan.warnings[-1]
