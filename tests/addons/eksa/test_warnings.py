import pytest

from nodeplan.addons.eksa.control_plane import Options, load_control_plane
from tests.addons.eksa.clusters import ETCD, MIRROR, OIDC, REMOVE, SAMPLE, kms, load, versions_entry

ENABLED = {"API_SERVER_EXTRA_ARGS_ENABLED": "true"}
REPELLING = [{"key": "gpu", "effect": "NoExecute"}]


def versions(**fields):
    return {"versions.versions": {"1.30": versions_entry(30) | fields}}


@pytest.mark.parametrize(
    ("edits", "said"),
    [
        ({"workers": REMOVE}, "no worker group"),
        (kms(), "etcdEncryption: EKS Anywhere refuses encryption when it creates"),
        ({"cp.upgradeRolloutStrategy.rollingUpdate.maxSurge": 1}, "upgradeRolloutStrategy: "),
        ({"vm.gpus": [{"type": "deviceID", "deviceID": 1}]}, "spec.gpus: "),
        ({**OIDC, "oidc.metadata.namespace": "other"}, "metadata.namespace: "),
        ({**OIDC, "oidc.spec.requiredClaims": [{"claim": "a"}, {"claim": "b"}]}, "requiredClaims: "),
        (
            {**OIDC, "spec.identityProviderRefs": OIDC["spec.identityProviderRefs"] * 2},
            "the first OIDCConfig",
        ),
        ({"vm.image": {"type": "name", "name": "ubuntu-1-29"}}, "image.name: "),
        ({"vm.osFamily": "bottlerocket"}, "osFamily: "),
        ({"vm.vcpuSockets": 1}, "vcpuSockets: EKS Anywhere refuses less than 2"),
        ({"vm.vcpusPerSocket": 0}, "vcpusPerSocket: "),
        ({"vm.memorySize": "4G"}, "memorySize: "),
        ({"worker.spec.systemDiskSize": "39Gi"}, "systemDiskSize: "),
        ({"worker.spec.users": []}, "users: needs a first user"),
        ({"vm.users": [{"sshAuthorizedKeys": ["a", "b"]}]}, "only the first user's first key"),
        ({"vm.bootType": "uefi"}, "bootType: is left out of the v1beta1 format"),
        ({"cp.auditPolicyContent": "kind: Policy"}, "auditPolicyContent: is left out"),
        ({"cp.taints": []}, "kubeadm still adds its own"),
        ({"cp.taints": REPELLING}, "does not tolerate gpu:NoExecute"),
        ({"workers.0.taints": REPELLING}, "every worker group has a NoSchedule or NoExecute taint"),
        ({"cp.labels": {"node-role.kubernetes.io/infra": ""}}, "may not set node-role.kubernetes.io/infra"),
        (
            {
                "cp.apiServerExtraArgs.service-account-issuer": "a",
                "spec.podIamConfig.serviceAccountIssuer": "b",
            },
            "reads the two as one issuer",
        ),
        ({"cp.apiServerExtraArgs.cloud-provider": "x", "spec.kubernetesVersion": "1.33"}, "is left out"),
        ({**ETCD, **MIRROR, "mirror.ociNamespaces": [{"registry": "quay.io"}]}, "empty publicMirror"),
        ({**ETCD, **MIRROR, "mirror.authenticate": True}, "get no credentials"),
        (versions(kubeVipImage=""), "kubeVipImage: the image URI is empty"),
        (versions(kubernetesVersion="v1.31.0"), "is not a tag of Kubernetes 1.30"),
    ],
)
def test_it_renders_with_exactly_this_warning(tmp_path, edits, said):
    control_plane = load(tmp_path, edits, environment=ENABLED)
    (warning,) = control_plane.warnings
    assert said in warning.message
    assert control_plane.objects()


@pytest.mark.parametrize(
    "edits",
    [
        {},
        {"cp.count": 2, **ETCD},
        {"cp.apiServerExtraArgs.oidc-ca-file": "/ca", **OIDC},
        {"cp.taints": [{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}]},
        {"cp.taints": [{"key": "soft", "effect": "PreferNoSchedule"}]},
        {"cp.labels": {"topology.kubernetes.io/zone": "a", "x.node.kubernetes.io/y": "b", "myk8s.io/z": "c"}},
        {"workers.0.taints": REPELLING, "spec.managementCluster.name": "hub"},
        {"workers.0.kubernetesVersion": "1.29", "worker.spec.image": {"type": "name", "name": "os_1_29"}},
        {"worker.spec.gpus": [{"type": "name", "name": "L4"}]},
    ],
)
def test_no_warning(tmp_path, edits):
    assert load(tmp_path, edits, environment=ENABLED).warnings == ()


def test_extra_arguments_need_their_switch_and_several_providers_are_refused(tmp_path):
    entries = kms()["spec.etcdEncryption"] * 2
    said = str(load(tmp_path, {"cp.apiServerExtraArgs.v": "2", "spec.etcdEncryption": entries}).warnings)
    assert "API_SERVER_EXTRA_ARGS_ENABLED=true" in said
    assert "several encryption entries" in said


def test_the_sample_gives_none():
    assert load_control_plane(SAMPLE / "cluster.yaml", Options()).warnings == ()
