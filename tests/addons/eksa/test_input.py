import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from nodeplan.addons.eksa.control_plane import Options, load_control_plane
from nodeplan.errors import InputError
from nodeplan.inventory.formats.eksa.fields import canonical_size, size_in_bytes
from nodeplan.kube.duration import canonical_duration
from tests.addons.eksa.clusters import (
    ETCD,
    MIRROR,
    OIDC,
    PROXY,
    REMOVE,
    eksa_object,
    kms,
    load,
    machine,
    write_cluster,
)

PACKAGES = [
    {"registry": f"783794618700.dkr.ecr.{region}.amazonaws.com"} for region in ("us-west-2", "eu-west-1")
]


@pytest.mark.parametrize(
    ("edits", "said"),
    [
        ({"cluster": REMOVE}, "has no object with kind: Cluster"),
        ({"cluster.apiVersion": "cluster.x-k8s.io/v1beta1"}, "yaml:1: apiVersion: expected anywhere.eks"),
        ({"second": eksa_object("Cluster", "other", {})}, "there is already a Cluster"),
        ({"cluster.metadata.name": "9lives"}, "metadata.name: '9lives' must be 2 to 35"),
        ({"cluster.metadata.name": "a" * 36}, "metadata.name: "),
        ({"spec.kubernetesVersion": "1.30.1"}, "kubernetesVersion: '1.30.1' is not MAJOR.MINOR"),
        ({"spec.kubernetesVersion": "1.31"}, "kubernetesVersion: the versions input has no entry for 1.31"),
        ({"spec.datacenterRef.kind": "VSphereDatacenterConfig"}, "datacenterRef.kind: only a Nutanix"),
        ({"spec.datacenterRef": REMOVE}, "'spec.datacenterRef' is required"),
        ({"cp.machineGroupRef.name": "mian"}, "machineGroupRef: the file has no NutanixMachineConfig named"),
        (
            {"cp.machineGroupRef.kind": "OIDCConfig"},
            "machineGroupRef: expected the kind NutanixMachineConfig",
        ),
        ({"worker": REMOVE}, "workerNodeGroupConfigurations.machineGroupRef: the file has no"),
        ({"twin": machine("main")}, "'main' is defined more than once"),
        ({**OIDC, "oidc.metadata.name": "other"}, "identityProviderRefs: the file has no OIDCConfig"),
        ({"cp.endpoint": REMOVE}, "endpoint.host' is required"),
        ({"cp.endpoint.host": ""}, "endpoint.host: must not be empty"),
        ({"cp.count": 0}, "controlPlaneConfiguration.count: should be greater"),
        ({"cp.count": 2}, "controlPlaneConfiguration.count: must be odd"),
        ({"cp.Count": 1}, "count is set twice"),
        ({"cp.labels": {"a b": "c"}}, "labels.a b: 'a b' is not a valid key"),
        ({"cp.labels": {"a": "b,c=d"}}, "labels.a: 'b,c=d' is not a valid label"),
        ({"cp.taints": [{"key": "a", "effect": "noschedule"}]}, "taints.effect: unknown taint effect"),
        ({"cp.taints": [{"key": "a", "effect": "NoSchedule"}] * 2}, "taints: a:NoSchedule is listed twice"),
        ({"cp.certSans": ["a b"]}, "certSans: 'a b' is not a valid address or domain name"),
        ({"cp.certSans": ["10.0.0.256"]}, "certSans: '10.0.0.256' is neither"),
        ({"cp.kubeletConfiguration": {"providerID": "x"}}, "kubeletConfiguration.providerID: "),
        ({"workers.0.kubeletConfiguration": {"providerID": "x"}}, "kubeletConfiguration.providerID: "),
        (
            {"cp.upgradeRolloutStrategy": {"type": "InPlace"}},
            "upgradeRolloutStrategy.rollingUpdate' is required",
        ),
        ({"cp.upgradeRolloutStrategy.rollingUpdate.maxSurge": 2}, "maxSurge: must be 0 or 1"),
        ({"cp.skipAdmissionForSystemResources": True}, "skipAdmissionForSystemResources: needs a rules file"),
        ({**OIDC, "cp.apiServerExtraArgs.oidc-groups-claim": "g"}, "apiServerExtraArgs.oidc-groups-claim: "),
        ({**OIDC, "oidc.spec.issuerUrl": "http://id.example"}, "issuerUrl: must be an https"),
        ({"workers": [{}, {}]}, "workerNodeGroupConfigurations: group 2 needs a name"),
        ({"workers": [{}, {"name": "md-0"}]}, "two groups have the name 'md-0'"),
        ({"workers.0.autoscalingConfiguration": {"minCount": 3, "maxCount": 2}}, "minCount 3 is above"),
        ({**ETCD, "spec.externalEtcdConfiguration.count": 2}, "externalEtcdConfiguration.count: must be odd"),
        (
            {**ETCD, "spec.externalEtcdConfiguration.count": -1},
            "externalEtcdConfiguration.count: must be odd",
        ),
        ({"spec.clusterNetwork.pods.cidrBlocks": []}, "pods.cidrBlocks: needs exactly one"),
        (
            {"spec.clusterNetwork.services.cidrBlocks": ["10.0.0.0"]},
            "services.cidrBlocks: '10.0.0.0' is not a",
        ),
        ({**PROXY, "spec.proxyConfiguration.httpsProxy": REMOVE}, "httpsProxy' is required"),
        ({"mirror.port": 5000}, "registryMirrorConfiguration.endpoint' is required"),
        ({"mirror.endpoint": "https://mirror.example"}, "endpoint: must be a host name or an address"),
        ({**MIRROR, "mirror.port": "65536"}, "registryMirrorConfiguration.port: "),
        ({**MIRROR, "mirror.ociNamespaces": PACKAGES}, "ociNamespaces: an earlier entry already stands for"),
        ({"spec.podIamConfig.serviceAccountIssuer": ""}, "serviceAccountIssuer: must not be empty"),
        (kms(name=""), "kms.name: must not be empty"),
        (kms(socketListenAddress="tcp://kms"), "socketListenAddress: 'tcp://kms' must be a unix:"),
        (kms(timeout="3"), "timeout: '3' is not a duration"),
        ({"dc.endpoint": REMOVE}, "'spec.endpoint' is required"),
        ({"dc.port": None}, "'spec.port' is required"),
        ({"dc.additionalTrustBundle": "hello"}, "additionalTrustBundle: is not a PEM certificate"),
        ({"dc.failureDomains": [{"name": "Rack_1"}]}, "failureDomains.name: 'Rack_1' must be lower-case"),
        ({"dc.ccmExcludeNodeIPs": ["10.0.0.0/8"]}, "ccmExcludeNodeIPs: covers 16,777,216 addresses"),
        ({"dc.ccmExcludeNodeIPs": ["fd00::/64"]}, "the limit is 4,096"),
        ({"dc.ccmExcludeNodeIPs": ["10.0.0.0/20", "10.9.9.9"]}, "covers 4,097 addresses"),
        ({"dc.ccmExcludeNodeIPs": ["10.0.0.9-10.0.0.1"]}, "descends. Write 10.0.0.1-10.0.0.9"),
        ({"dc.ccmExcludeNodeIPs": ["10.0.0.1-::9"]}, "mixes IPv4 and IPv6"),
        ({"dc.ccmExcludeNodeIPs": ["10.0.0.1-9"]}, "ccmExcludeNodeIPs: '10.0.0.1-9' is not an address"),
        ({"dc.ccmExcludeNodeIPs": ["10.0.0.0/33"]}, "is not a CIDR"),
        ({"vm.image.type": "url"}, "image.type: expected 'name' or 'uuid'"),
        ({"vm.subnet.type": "uuid"}, "subnet: its type is uuid, so it needs the field 'uuid'"),
        ({"vm.additionalCategories": [{"key": "team"}]}, "additionalCategories.value' is required"),
        ({"vm.memorySize": "8GB"}, "memorySize: '8GB' is not a size"),
        ({"vm.bootType": "bios"}, "bootType: expected 'legacy'"),
        ({"vm.users": []}, "users: needs a first user with a key"),
        ({"vm.users": [{"name": "ops"}]}, "users: needs a first user with a key in sshAuthorizedKeys"),
        ({**ETCD, "etcd.spec.users": REMOVE}, "'spec.users' is required"),
    ],
)
def test_an_error_names_its_field(tmp_path, edits, said):
    with pytest.raises(InputError) as raised:
        load(tmp_path, edits)
    assert said in str(raised.value)


def test_every_fault_is_reported_at_once_on_its_own_line(tmp_path):
    edits = {
        "cp.count": "many",
        "dc.port": 0,
        "vm.memorySize": "lots",
        "workers.0.machineGroupRef.name": "gone",
    }
    with pytest.raises(InputError) as raised:
        load(tmp_path, edits)
    lines = (tmp_path / "cluster.yaml").read_text().splitlines()
    placed = [lines[problem.location.line - 1].strip() for problem in raised.value.problems]
    assert placed == ["count: many", "machineGroupRef:", "port: 0", "memorySize: lots"]


def test_the_spelling_of_a_file_changes_nothing(tmp_path):
    clean = load(tmp_path, {"cp.certSans": ["*.lab.example"]})
    path = write_cluster(
        tmp_path,
        {
            "cp.CERTSANS": ["*.lab.example"],
            "cp.labels": None,
            "spec.proxyConfiguration": None,
            "spec.future": {"field": 1},
            "capi": {"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "Cluster"},
            "unused": machine("unused", users=[]),
            "scalar": "text",
        },
    )
    text = path.read_text().replace("'1.30'", "1.30").replace("kind:", "Kind:")
    path.write_bytes(f"\ufeff---\n---\n{text}---\n".replace("\n", "\r\n").encode())

    assert load_control_plane(path, clean.options).values == clean.values


BUNDLES = """
kind: Bundles
spec:
  versionsBundles:
    - {kubeVersion: "1.29"}
    - kubeVersion: 1.30
      cloudStack: {}
      cloudStack: {}
      eksD: {manifestUrl: "https://distro.example/kubernetes-1-30-eks-7.yaml"}
      nutanix: {kubeVip: {uri: "r/vip:1"}, cloudProvider: {uri: "r/ccm:2"}}
"""
RELEASE = """
kind: Release
metadata: {name: kubernetes-1-30-eks-7}
status:
  components:
    - assets:
        - {name: kube-apiserver-image, image: {uri: "r:5000/k8s/kube-apiserver:v1.30.4-eks-7"}}
        - {name: coredns-image, image: {uri: "r/dns/coredns:v1.11"}}
    - name: etcd
      gitTag: v3.5.15
      assets:
        - {name: etcd-image, arch: [amd64, arm64], image: {uri: "r/etcd-io/etcd:v3.5.15-eks-7"}}
        - {arch: [arm64], archive: {uri: "https://distro.example/arm.tgz"}}
        - {arch: [amd64], archive: {uri: "https://distro.example/amd.tgz"}}
"""


def from_manifests(folder, *texts):
    paths = [folder / f"manifest-{index}.yaml" for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    return load(folder, {"spec.eksaVersion": "v0.22.0"}, versions=paths).values


def test_versions_come_from_the_two_published_manifests(tmp_path):
    expected = {
        "kubernetesRepository": "r:5000/k8s",
        "kubernetesVersion": "v1.30.4-eks-7",
        "corednsRepository": "r/dns",
        "corednsVersion": "v1.11",
        "etcdRepository": "r/etcd-io",
        "etcdImageTag": "v3.5.15-eks-7",
        "externalEtcdVersion": "3.5.15",
        "externalEtcdReleaseUrl": "https://distro.example/amd.tgz",
        "kubeVipImage": "r/vip:1",
        "cloudProviderImage": "r/ccm:2",
    }
    assert expected.items() <= from_manifests(tmp_path, RELEASE, BUNDLES).items()


@pytest.mark.parametrize(
    ("texts", "said"),
    [
        ([BUNDLES], "Download https://distro.example/kubernetes-1-30-eks-7.yaml"),
        ([BUNDLES, RELEASE.replace("1-30-eks-7", "1-29-eks-2")], "the EKS Distro Release is missing"),
        ([BUNDLES, RELEASE.replace("coredns-image", "other")], "no asset coredns-image"),
        ([RELEASE], "nor any `versions` or `Bundles`"),
        (["versions: {1.30: {etcdImageTag: v3}}"], "'kubernetesRepository' is required"),
        (["versions: {1.30: {}, 1.30: {}}"], "already set on line 1"),
    ],
)
def test_versions_that_do_not_serve_are_refused(tmp_path, texts, said):
    with pytest.raises(InputError) as raised:
        from_manifests(tmp_path, *texts)
    assert said in str(raised.value)


def test_external_etcd_needs_its_version(tmp_path):
    path = write_cluster(tmp_path, ETCD)
    table = yaml.safe_load((tmp_path / "versions.yaml").read_text())
    del table["versions"]["1.30"]["externalEtcdVersion"]
    (tmp_path / "versions.yaml").write_text(yaml.safe_dump(table))
    with pytest.raises(InputError, match="externalEtcdVersion: is required"):
        load_control_plane(path, Options())


@pytest.mark.parametrize(
    ("written", "canonical"),
    [
        ("60s", "1m0s"),
        ("1.5h", "1h30m0s"),
        ("1500ms", "1.5s"),
        ("0.25s", "250ms"),
        ("1500ns", "1.5µs"),
        ("0", "0s"),
    ],
)
def test_a_duration_is_written_as_go_writes_it(written, canonical):
    assert canonical_duration(written) == canonical


@given(st.integers(0, 10**6), st.sampled_from(["", ".5"]), st.sampled_from(["", "k", "G", "Ki", "Gi", "e4"]))
def test_a_canonical_size_is_the_same_size(number, fraction, suffix):
    written = f"{number}{fraction}{suffix}"
    canonical = canonical_size(written)
    assert size_in_bytes(canonical) == size_in_bytes(written)
