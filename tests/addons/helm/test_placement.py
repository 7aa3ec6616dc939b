import pytest
import yaml

from nodeplan.addons.helm import placement
from nodeplan.scheduling.analysis.fit import fit
from tests.addons.helm.inventories import inventory
from tests.support.commands import nodeplan
from tests.support.objects import live_node

ROLE = "node-role.kubernetes.io/control-plane"
CONTROL_PLANE = [{"key": ROLE, "effect": "NoSchedule"}]
BOOTSTRAP = [
    {"key": "node.cloudprovider.kubernetes.io/uninitialized", "value": "true", "effect": "NoSchedule"},
    {"key": "node.cilium.io/agent-not-ready", "value": "true", "effect": "NoSchedule"},
]


def test_the_fragments_are_exact_and_fresh():
    placement.control_plane_selector().clear()
    placement.control_plane_tolerations()[0].clear()
    placement.bootstrap_tolerations()[0].clear()
    assert placement.control_plane_selector() == {ROLE: ""}
    assert placement.control_plane_tolerations() == CONTROL_PLANE
    assert placement.bootstrap_tolerations() == BOOTSTRAP


def test_a_profiles_placement_fits_its_nodes_only(tmp_path):
    labels, taints = (
        {"example.com/accelerator": "a100"},
        ["nvidia.com/gpu=present:NoSchedule", "busy:NoExecute"],
    )
    nodes = [
        live_node("gpu", labels, taints),
        live_node("plain"),
        live_node("taken", labels, ["x:NoSchedule"]),
    ]
    assert fit(placement.placement_for("gpu", inventory(tmp_path)), nodes).accepted == ("gpu",)


@pytest.mark.parametrize(
    ("name", "tolerations"), [("control-plane", CONTROL_PLANE), ("bootstrap", CONTROL_PLANE + BOOTSTRAP)]
)
def test_the_command_prints_a_built_in_placement_without_an_inventory(tmp_path, name, tolerations):
    printed = yaml.safe_load(nodeplan("placement", name, tmp_path).out)
    assert printed == {"nodeSelector": {ROLE: ""}, "tolerations": tolerations}


def test_the_command_prints_a_profile_under_a_path(tmp_path):
    inventory(tmp_path)
    expected = {
        "nodeSelector": {"example.com/accelerator": "a100"},
        "tolerations": [
            {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"},
            {"key": "busy", "effect": "NoExecute"},
        ],
    }
    ran = nodeplan("placement", "gpu", tmp_path, "--under", "csi.plugin", "-o", "json")
    assert ran.json == {"csi": {"plugin": expected}}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gpus"], "Did you mean 'gpu'?"),
        (["controlplane"], "'control-plane'?"),
        (["--under=a.", "gpu"], "not a path"),
    ],
)
def test_the_command_refuses(tmp_path, arguments, message):
    inventory(tmp_path)
    ran = nodeplan("placement", *arguments, tmp_path)
    assert (ran.code, ran.out, message in ran.err) == (2, "", True)
