import base64
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodeplan.addons.eksa.control_plane import rendered_manifests
from nodeplan.addons.eksa.rendering.credentials import MissingCredentials
from nodeplan.errors import NodeplanError
from nodeplan.files.yaml_writer import dump_yaml_documents
from tests.addons.eksa.clusters import (
    ETCD,
    IAM,
    MIRROR,
    PRISM,
    PROXY,
    REGISTRY,
    REMOVE,
    SAMPLE,
    kms,
    load,
    rendered,
    write_cluster,
)
from tests.support.certificates import Authority

both_formats = pytest.mark.parametrize("capi", ["v1beta1", "v1beta2"])
CA = Authority().certificate.decode()
AUTHENTICATED = MIRROR | {"mirror.authenticate": True}
EVERYTHING = {
    **(ETCD | IAM | PROXY | AUTHENTICATED | kms()),
    "mirror.caCertContent": CA,
    "dc.additionalTrustBundle": CA,
    "cp.kubeletConfiguration": {},
}


def kubeadm(objects):
    return objects["KubeadmControlPlane/lab"]["spec"]["kubeadmConfigSpec"]


def files(objects):
    return {file["path"]: file.get("content") for file in kubeadm(objects)["files"]}


def pairs(flags):
    return list(flags.items()) if isinstance(flags, dict) else [(f["name"], f["value"]) for f in flags]


def api_flags(objects):
    return pairs(kubeadm(objects)["clusterConfiguration"]["apiServer"]["extraArgs"])


@both_formats
def test_objects_and_files_come_in_order(tmp_path, capi):
    objects = rendered(tmp_path, EVERYTHING, capi, etcd_template="lab-etcd-7")
    newer = capi == "v1beta2"
    assert list(objects) == [
        "NutanixCluster/lab",
        *["ConfigMap/lab-trust-bundle"] * newer,
        "Cluster/lab",
        "KubeadmControlPlane/lab",
        "NutanixMachineTemplate/lab-control-plane-1",
        "EtcdadmCluster/lab-etcd",
        "NutanixMachineTemplate/lab-etcd-7",
        "Secret/registry-credentials",
        "ConfigMap/lab-nutanix-ccm",
        "ClusterResourceSet/lab-nutanix-ccm-crs",
        "Secret/lab-nutanix-ccm-secret",
    ]
    assert [path.rpartition("/")[2] for path in files(objects)] == [
        *("kubeletconfiguration0+strategic.yaml", "encryption-config.yaml", "kube-vip.yaml", "ca.crt"),
        *("http-proxy.conf", "config_append.toml", *["hosts.toml"] * 2 * newer),
        *("kubeconfig.yaml", "cert.pem", "key.pem", "audit-policy.yaml"),
    ]
    assert objects["Cluster/lab"]["apiVersion"] == f"cluster.x-k8s.io/{capi}"


def test_etcd_gets_its_own_machine_the_proxy_and_the_mirror(tmp_path):
    objects = rendered(
        tmp_path, EVERYTHING | {"etcd.spec.memorySize": "1.5Gi", "etcd.spec.image.name": "unused"}
    )
    config = objects["EtcdadmCluster/lab-etcd"]["spec"]["etcdadmConfigSpec"]
    assert config["registryMirror"] == {"endpoint": "mirror.example:443", "caCert": CA}
    assert (config["proxy"]["httpsProxy"], config["proxy"]["noProxy"][2]) == ("http://p:2", ".lan")
    assert config["users"][0]["sshAuthorizedKeys"] == ["store-key"]
    machine = objects["NutanixMachineTemplate/lab-etcd-1"]["spec"]["template"]["spec"]
    assert (machine["memorySize"], machine["image"]) == ("1536Mi", {"type": "uuid", "uuid": "image-id"})


@both_formats
def test_a_repeated_flag_gives_one_entry_and_kms_survives(tmp_path, capi):
    own = {"feature-gates": "A=true, KMSv1=false", "audit-log-maxage": "7", "a-first": "1"}
    flags = api_flags(rendered(tmp_path, kms() | {"cp.apiServerExtraArgs": own}, capi))
    assert flags[3:-1] == [
        ("audit-log-maxage", "7"),
        ("audit-log-maxbackup", "10"),
        ("audit-log-maxsize", "512"),
        ("feature-gates", "KMSv1=true,A=true"),
        ("a-first", "1"),
    ]


@both_formats
@pytest.mark.parametrize("minor", [28, 29, 33])
def test_what_depends_on_the_minor_version(tmp_path, capi, minor):
    objects = rendered(tmp_path, kms() | {"spec.kubernetesVersion": f"1.{minor}"}, capi)
    assert ("feature-gates" in dict(api_flags(objects))) is (minor >= 29)
    assert ("super-admin.conf" in kubeadm(objects)["preKubeadmCommands"][-1]) is (minor >= 29)
    assert ("cloud-provider" in dict(api_flags(objects))) is (minor < 33)


def test_the_sed_command_finds_the_host_path_in_the_kube_vip_file(tmp_path):
    config = load(tmp_path).objects()[2]["spec"]["kubeadmConfigSpec"]
    script = config["preKubeadmCommands"][-1].split("'")[1]
    after = subprocess.check_output(["sed", script], input=config["files"][0]["content"], text=True)
    assert " path: /etc/kubernetes/super-admin.conf\n" in after
    assert " mountPath: /etc/kubernetes/admin.conf\n" in after


@both_formats
def test_taints_and_labels_reach_init_and_join_as_text(tmp_path, capi):
    taints = [
        {"key": "a", "value": True, "effect": "NoSchedule"},
        {"key": "b", "value": 1, "effect": "NoExecute", "timeAdded": "2026-01-02T03:04:05Z"},
        {"key": "c", "effect": "PreferNoSchedule"},
    ]
    config = kubeadm(rendered(tmp_path, {"cp.taints": taints, "cp.labels": {"k": "v"}}, capi))
    for phase in ("initConfiguration", "joinConfiguration"):
        node = config[phase]["nodeRegistration"]
        assert node["taints"] == [taints[0] | {"value": "true"}, taints[1] | {"value": "1"}, taints[2]]
        flags = pairs(node["kubeletExtraArgs"])
        assert (flags[0], flags[-1]) == (("cloud-provider", "external"), ("node-labels", "k=v"))


def test_the_rollout_strategy_in_each_format(tmp_path):
    def spec(edits, capi):
        return rendered(tmp_path, edits, capi)["KubeadmControlPlane/lab"]["spec"]

    surge, own = {"cp.upgradeRolloutStrategy.rollingUpdate.maxSurge": 0}, {"rollingUpdate": {"maxSurge": 0}}
    assert "rolloutStrategy" not in spec({}, "v1beta1")
    assert spec(surge, "v1beta1")["rolloutStrategy"] == own
    assert spec(surge, "v1beta2")["rollout"]["strategy"] == own
    assert spec({}, "v1beta2")["rollout"]["strategy"] == {
        "type": "RollingUpdate",
        "rollingUpdate": {"maxSurge": 1},
    }


@settings(max_examples=25)
@given(st.text("a1 '\"\\\n\t#:{}$%é", max_size=8).map(lambda text: f"{text}'\"\\"))
def test_any_password_survives_in_every_place(tmp_path_factory, password):
    environment = PRISM | REGISTRY | {"EKSA_NUTANIX_PASSWORD": password, "REGISTRY_PASSWORD": password}
    old, new = (
        rendered(tmp_path_factory.mktemp("eksa"), AUTHENTICATED, capi, environment, show_secrets=True)
        for capi in ("v1beta1", "v1beta2")
    )
    (secret,) = old["Secret/lab-nutanix-ccm-secret"]["stringData"]["nutanix-ccm-secret.yaml"]
    assert secret["stringData"]["credentials"][0]["data"]["prismCentral"]["password"] == password
    assert base64.b64decode(old["Secret/registry-credentials"]["data"]["password"]).decode() == password
    registry = files(old)["/etc/containerd/config_append.toml"]["plugins"]["io.containerd.grpc.v1.cri"][
        "registry"
    ]
    assert registry["configs"] == {
        "mirror.example:443": {"auth": {"username": "mirror-user", "password": password}}
    }
    (host,) = files(new)["/etc/containerd/certs.d/public.ecr.aws/hosts.toml"]["host"].values()
    token = host["header"]["authorization"].removeprefix("Basic ")
    assert base64.b64decode(token).decode() == f"mirror-user:{password}"


@both_formats
def test_masked_output_does_not_depend_on_any_secret(tmp_path, capi):
    def output(environment, proxy_password):
        edits = EVERYTHING | {"spec.proxyConfiguration.httpProxy": f"http://me:{proxy_password}@p:1"}
        control_plane = load(tmp_path, edits, capi, environment)
        return dump_yaml_documents([control_plane.values, *control_plane.objects()]) + repr(control_plane)

    assert output(PRISM | REGISTRY, "p@ss/word") == output({}, "other")


def test_a_proxy_url_is_revealed_with_systemds_escapes(tmp_path):
    edits = PROXY | {"spec.proxyConfiguration.httpProxy": 'http://me:a"b@p:1'}
    objects = rendered(tmp_path, edits, environment=PRISM, show_secrets=True)
    unit = files(objects)["/etc/systemd/system/containerd.service.d/http-proxy.conf"]
    assert unit.splitlines()[:2] == ["[Service]", r'Environment="HTTP_PROXY=http://me:a\"b@p:1"']


def test_revealing_needs_the_real_credentials_but_takes_empty_ones_for_a_mirror(tmp_path):
    environment = {"EKSA_NUTANIX_USERNAME": "me", "EKSA_NUTANIX_PASSWORD": "", "REGISTRY_USERNAME": ""}
    with pytest.raises(
        MissingCredentials, match=r"set EKSA_NUTANIX_PASSWORD in.*\n.*set REGISTRY_PASSWORD in"
    ):
        load(tmp_path, AUTHENTICATED, environment=environment, show_secrets=True)
    with pytest.raises(MissingCredentials, match="EKSA_NUTANIX_PASSWORD is not UTF-8"):
        load(tmp_path, environment=PRISM | {"EKSA_NUTANIX_PASSWORD": "\udce9"}, show_secrets=True)
    empty = PRISM | dict.fromkeys(REGISTRY, "")
    assert (
        load(tmp_path, AUTHENTICATED, environment=empty, show_secrets=True).values["registryPassword"] == ""
    )


def test_the_preview_is_masked_and_needs_no_credentials(tmp_path, monkeypatch):
    monkeypatch.delenv("REGISTRY_USERNAME", raising=False)
    monkeypatch.setenv("REGISTRY_PASSWORD", "mirror-secret")
    manifests = rendered_manifests(write_cluster(tmp_path, AUTHENTICATED))
    assert str(manifests[2]) == "KubeadmControlPlane eksa-system/lab"
    assert 'authorization = "Basic ********"' in manifests[2].yaml()
    assert len(rendered_manifests(SAMPLE / "cluster.yaml")) == 7


@pytest.mark.parametrize(
    ("edits", "advice"),
    [
        ({"versions": REMOVE}, "Put a versions.yaml beside this file"),
        ({"spec.datacenterRef.kind": "DockerDatacenterConfig", "cp.endpoint": REMOVE}, "run `nodeplan plan`"),
    ],
)
def test_a_preview_that_cannot_render_says_what_to_do(tmp_path, edits, advice):
    with pytest.raises(NodeplanError, match=advice):
        rendered_manifests(write_cluster(tmp_path, edits))
