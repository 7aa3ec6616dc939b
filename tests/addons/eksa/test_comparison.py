import pytest

from nodeplan.addons.eksa.comparison import compare
from tests.addons.eksa.clusters import ETCD, MIRROR, PROXY, load, versions_entry

both_formats = pytest.mark.parametrize("capi", ["v1beta1", "v1beta2"])
REPLACED = "machines are replaced"


@both_formats
@pytest.mark.parametrize(
    ("edits", "said"),
    [
        ({"vm.memorySize": "4096Mi", "worker.spec.memorySize": "4096Mi"}, []),
        ({"dc.ccmExcludeNodeIPs": ["10.0.0.1"]}, []),
        ({"cp.upgradeRolloutStrategy.rollingUpdate.maxSurge": 0}, []),
        ({"versions.versions": {"1.30": versions_entry(30) | {"corednsVersion": "v2"}}}, []),
        ({"cp.count": 5}, ["control plane: machines are scaled (count 5, was 3)"]),
        ({"cp.labels.a": "b", "cp.count": 1}, [f"control plane: {REPLACED} (node-labels, count 1, was 3)"]),
        ({"cp.certSans": ["api.example"]}, [f"control plane: {REPLACED} (certSANs)"]),
        ({"vm.image.uuid": "newer"}, [f"control plane: {REPLACED} (image)"]),
        ({"workers.0.labels.a": "b"}, [f"worker group md-1: {REPLACED} (labels)"]),
        (
            {"workers.0.taints": [{"key": "a", "effect": "NoSchedule"}]},
            [f"worker group md-1: {REPLACED} (taints)"],
        ),
        ({"worker.spec.vcpuSockets": 8}, [f"worker group md-1: {REPLACED} (vcpuSockets)"]),
        (
            {"workers.0.name": "md-2"},
            [
                "worker group md-2: machines are added (count 1)",
                "worker group md-1: machines are removed (count 1)",
            ],
        ),
        (
            {"spec.kubernetesVersion": "1.29", "workers.0.kubernetesVersion": "1.30"},
            [f"control plane: {REPLACED} (version)"],
        ),
    ],
)
def test_which_machines_an_edit_touches(tmp_path, capi, edits, said):
    comparison = compare(load(tmp_path, {}, capi), load(tmp_path, edits, capi))
    assert list(map(str, comparison.machines)) == said


def test_new_etcd_machines_replace_the_control_plane_and_need_a_new_template(tmp_path):
    old, new = (
        load(tmp_path, ETCD | edits, etcd_template="db-9") for edits in ({}, {"etcd.spec.vcpuSockets": 4})
    )
    comparison = compare(old, new)
    assert list(map(str, comparison.machines)) == [
        f"control plane: {REPLACED} (etcd endpoints)",
        f"etcd: {REPLACED} (vcpuSockets)",
    ]
    ((kind, name, operation, diff),) = comparison.objects
    assert (kind, name, operation) == ("NutanixMachineTemplate", "db-9", "update")
    assert [line.replace(" ", "") for line in diff if line[0] in "+-"] == ["-vcpuSockets:2", "+vcpuSockets:4"]
    assert comparison.notes == (
        "Machine templates are immutable: render the new db-9 with --etcd-template db-10.",
    )


def test_objects_come_and_go(tmp_path):
    plain, mirrored = load(tmp_path), load(tmp_path, MIRROR | {"mirror.authenticate": True})
    assert [change[:3] for change in compare(plain, mirrored).objects] == [
        ("KubeadmControlPlane", "lab", "update"),
        ("Secret", "registry-credentials", "add"),
    ]
    assert compare(mirrored, plain).objects[1].operation == "remove"
    assert compare(plain, plain).as_json() == {"version": 1, "objects": [], "machines": [], "notes": ()}


def test_a_new_proxy_password_replaces_machines_without_being_shown(tmp_path):
    old, new = (
        load(tmp_path, PROXY | {"spec.proxyConfiguration.httpProxy": f"http://me:{password}@p"})
        for password in ("first", "second")
    )
    comparison = compare(old, new)
    assert comparison.objects == ()
    assert [change.reasons for change in comparison.machines] == [("proxyConfiguration",)] * 2


def test_a_new_name_is_a_new_cluster(tmp_path):
    (note,) = compare(load(tmp_path), load(tmp_path, {"cluster.metadata.name": "other"})).notes
    assert "creates a new cluster" in note
