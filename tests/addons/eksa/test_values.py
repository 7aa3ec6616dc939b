import pytest
import yaml

from nodeplan.errors import InputError
from tests.addons.eksa.clusters import ETCD, IAM, MIRROR, OIDC, PROXY, kms, load, machine, versions_entry

CIPHER = "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"


def test_the_values_of_a_plain_cluster(tmp_path):
    values = load(tmp_path, {"vm.memorySize": "8192Mi"}).values
    versions = versions_entry(30)
    del versions["externalEtcdReleaseUrl"], values["auditPolicy"]
    assert values == versions | {
        "clusterName": "lab",
        "eksaSystemNamespace": "eksa-system",
        "secretName": "capx-lab",
        "format": "cloud-config",
        "controlPlaneEndpointIp": "192.0.2.1",
        "controlPlaneReplicas": 3,
        "controlPlaneTaints": [],
        "controlPlaneSshUsername": "eksa",
        "controlPlaneSshAuthorizedKey": "main-key",
        "apiServerCertSANs": [],
        "apiServerExtraArgs": {},
        "podCidrs": ["10.1.0.0/16"],
        "serviceCidrs": ["10.2.0.0/16"],
        "kubeVipSvcEnable": False,
        "kubeVipLBEnable": False,
        "etcdCipherSuites": CIPHER,
        "kubeletExtraArgs": {"tls-cipher-suites": CIPHER},
        "failureDomains": [],
        "ccmIgnoredNodeIPs": ["192.0.2.1"],
        "nutanixEndpoint": "pc.example",
        "nutanixPort": 9440,
        "nutanixInsecure": False,
        "nutanixAdditionalTrustBundle": "",
        "nutanixPCUsername": "********",
        "nutanixPCPassword": "********",
        "vcpusPerSocket": 1,
        "vcpuSockets": 2,
        "memorySize": "8Gi",
        "systemDiskSize": "40Gi",
        "imageIDType": "uuid",
        "imageName": None,
        "imageUUID": "image-id",
        "nutanixPEClusterIDType": "name",
        "nutanixPEClusterName": "element",
        "nutanixPEClusterUUID": None,
        "subnetIDType": "name",
        "subnetName": "vlan",
        "subnetUUID": None,
    }


def test_external_etcd_adds_the_keys_of_its_own_machine(tmp_path):
    store = machine(
        "store",
        vcpusPerSocket=3,
        bootType="uefi",
        project={"type": "name", "name": "infra"},
        additionalCategories=[{"key": "team", "value": "1"}],
    )
    plain = load(tmp_path, capi="v1beta2").values
    values = load(tmp_path, ETCD | {"etcd": store}, "v1beta2").values
    assert {key: value for key, value in values.items() if key not in plain} == {
        "externalEtcd": True,
        "externalEtcdReplicas": 3,
        "etcdSshUsername": "eksa",
        "etcdSshAuthorizedKey": "store-key",
        "etcdVCPUsPerSocket": 3,
        "etcdVcpuSockets": 2,
        "etcdMemorySize": "4Gi",
        "etcdSystemDiskSize": "40Gi",
        "etcdImageIDType": "uuid",
        "etcdImageName": None,
        "etcdImageUUID": "image-id",
        "etcdSubnetIDType": "name",
        "etcdSubnetName": "vlan",
        "etcdSubnetUUID": None,
        "etcdProjectIDType": "name",
        "etcdProjectName": "infra",
        "etcdProjectUUID": None,
        "etcdNutanixPEClusterIDType": "name",
        "etcdNutanixPEClusterName": "element",
        "etcdNutanixPEClusterUUID": None,
        "etcdAdditionalCategories": [{"key": "team", "value": "1"}],
        "etcdBootType": "uefi",
        "placeholderExternalEtcdEndpoint": "https://placeholder:2379",
    }


@pytest.mark.parametrize(
    ("in_file", "supplied", "has_url"),
    [
        ("v0.19.0-dev+latest", None, True),
        ("v1.0.0", None, True),
        ("v0.18.9", None, False),
        ("latest", None, False),
        ("v0.22.0", "v0.9.0", False),
        (None, "v0.22.0", True),
    ],
)
def test_the_etcd_url_needs_eks_anywhere_0_19(tmp_path, in_file, supplied, has_url):
    values = load(tmp_path, {"spec.eksaVersion": in_file, "versions.eksaVersion": supplied}).values
    assert ("externalEtcdReleaseUrl" in values) is has_url


def test_api_server_arguments_are_layered(tmp_path):
    own = {"encryption-provider-config": "/mine", "service-account-issuer": "https://a", "v": 4, "unset": ""}
    edits = OIDC | IAM | kms() | {"cp.apiServerExtraArgs": own}
    edits["spec.identityProviderRefs"] = OIDC["spec.identityProviderRefs"] + IAM["spec.identityProviderRefs"]
    edits["oidc.spec.requiredClaims"] = [{"claim": "org", "value": "lab"}, {"claim": "x", "value": "y"}]
    edits["spec.podIamConfig.serviceAccountIssuer"] = "https://b"
    assert load(tmp_path, edits).values["apiServerExtraArgs"] == {
        "authentication-token-webhook-config-file": "/etc/kubernetes/aws-iam-authenticator/kubeconfig.yaml",
        "encryption-provider-config": "/etc/kubernetes/enc/encryption-config.yaml",
        "oidc-client-id": "lab",
        "oidc-issuer-url": "https://id.example",
        "oidc-required-claim": "org=lab",
        "service-account-issuer": "https://a,https://b",
        "v": "4",
    }


def test_the_kubelet_configuration_keeps_its_types_and_the_users_choices(tmp_path):
    own = {"maxPods": 50, "tlsCipherSuites": ["mine"], "evictionHard": {"b": "1", "a": "5%"}, "kind": "K"}
    edits = {"cp.kubeletConfiguration": own, "spec.clusterNetwork.dns.resolvConf.path": "/etc/r"}
    values = load(tmp_path, edits).values
    assert values["kubeletConfiguration"] == yaml.safe_dump(own | {"resolvConf": "/etc/r"}, sort_keys=True)
    assert "kubeletExtraArgs" not in values


def test_node_labels_are_sorted_as_whole_strings(tmp_path):
    values = load(tmp_path, {"cp.labels": {"a": "z", "a-b": True, "b": None}}).values
    assert values["nodeLabelArgs"] == {"node-labels": "a-b=true,a=z,b="}


def test_excluded_addresses_are_written_out_in_order(tmp_path):
    entries = [" 10.0.0.6/30 ", "10.0.0.255 - 10.0.1.0", "FD00:0::1", "fd00::/127", "192.0.2.1"]
    assert load(tmp_path, {"dc.ccmExcludeNodeIps": entries}).values["ccmIgnoredNodeIPs"] == [
        *("192.0.2.1", "10.0.0.4", "10.0.0.5", "10.0.0.6", "10.0.0.7", "10.0.0.255", "10.0.1.0"),
        *("FD00:0::1", "fd00::", "fd00::1", "192.0.2.1"),
    ]


def test_the_no_proxy_list(tmp_path):
    assert load(tmp_path, PROXY).values["noProxy"] == [
        *("10.1.0.0/16", "10.2.0.0/16", ".lan", "localhost", "127.0.0.1", ".svc", "pc.example", "192.0.2.1")
    ]


@pytest.mark.parametrize(("capi", "region", "root"), [("v1beta1", "*", ""), ("v1beta2", "us-west-2", "/v2")])
def test_mirror_endpoints(tmp_path, capi, region, root):
    bare = load(tmp_path, {"mirror.endpoint": "fd00::1", "mirror.port": ""}, capi).values
    assert (bare["mirrorBase"], bare["publicMirror"]) == ("[fd00::1]:443", f"[fd00::1]:443{root}")

    namespaces = [
        {"registry": "quay.io", "namespace": "old"},
        {"registry": "783794618700.dkr.ecr.us-west-2.amazonaws.com"},
        {"registry": "quay.io", "namespace": "new"},
    ]
    values = load(tmp_path, MIRROR | {"mirror.port": "5000", "mirror.ociNamespaces": namespaces}, capi).values
    assert values["publicMirror"] == ""
    assert values["registryMirrorMap"] == {
        f"783794618700.dkr.ecr.{region}.amazonaws.com": f"mirror.example:5000{root}",
        "quay.io": "mirror.example:5000/v2/new",
    }


def test_the_mirror_ca_comes_from_a_file_unless_the_cluster_has_one(tmp_path):
    environment = {"EKSA_REGISTRY_MIRROR_CA": str(tmp_path / "ca.pem")}
    inline = load(tmp_path, MIRROR | {"mirror.caCertContent": "inline"}, environment=environment)
    assert inline.values["registryCACert"] == "inline"
    with pytest.raises(InputError, match=r"ca\.pem: cannot be read.*EKSA_REGISTRY_MIRROR_CA"):
        load(tmp_path, MIRROR, environment=environment)
    (tmp_path / "ca.pem").write_text("from a file\n")
    assert load(tmp_path, MIRROR, environment=environment).values["registryCACert"] == "from a file\n"


def test_encryption_ends_with_the_identity_provider(tmp_path):
    config = yaml.safe_load(load(tmp_path, kms(timeout="90s")).values["encryptionProviderConfig"])
    vault = {"apiVersion": "v1", "name": "vault", "endpoint": "unix:///run/kms.sock", "cachesize": 1000}
    providers = [{"kms": vault | {"timeout": "1m30s"}}, {"identity": {}}]
    assert config["resources"] == [{"resources": ["secrets"], "providers": providers}]


def test_the_audit_policy_changes_at_1_24(tmp_path):
    def policy(version, capi):
        return yaml.safe_load(load(tmp_path, {"spec.kubernetesVersion": version}, capi).values["auditPolicy"])

    nodes, get = {"resources": ["nodes", "nodes/status"]}, {"level": "None", "verbs": ["get"]}
    old, new = policy("1.23", "v1beta2"), policy("1.24", "v1beta1")
    assert (old["apiVersion"], old.get("metadata"), len(old["rules"])) == ("audit.k8s.io/v1beta1", None, 17)
    assert old["rules"][3] == get | {"userGroups": ["system:nodes"], "resources": [{"group": "", **nodes}]}
    assert (new["apiVersion"], new["metadata"]) == ("audit.k8s.io/v1", {"creationTimestamp": None})
    assert new["rules"][3] == get | {"resources": [nodes]}
    assert policy("1.24", "v1beta2") == new | {"metadata": {}}


def test_an_own_audit_policy_replaces_the_default_in_v1beta2(tmp_path):
    edits = {"cp.auditPolicyContent": "\nkind: Policy\nrules: []\n\n"}
    assert load(tmp_path, edits, "v1beta2").values["auditPolicy"] == "kind: Policy\nrules: []"
    assert load(tmp_path, edits, "v1beta1").values["auditPolicy"] == load(tmp_path).values["auditPolicy"]
