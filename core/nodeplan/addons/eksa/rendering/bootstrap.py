"""The objects that turn machines into a control plane, and the files that cloud-init writes there."""

import json
from collections.abc import Iterator

from nodeplan.addons.eksa.rendering.api_server import (
    AUDIT_POLICY,
    CLOUD_PROVIDER,
    ENCRYPTION_CONFIG,
    IAM_FOLDER,
    api_server,
)
from nodeplan.addons.eksa.rendering.formats import (
    API_SERVER_PORT,
    Data,
    Format,
    Values,
    fixed_documents,
    if_set,
)
from nodeplan.addons.eksa.rendering.mirror import CONFIG_APPEND, ca_path, containerd_files
from nodeplan.files.yaml_writer import dump_yaml
from nodeplan.kube.topology import CONTROL_PLANE_ROLE
from nodeplan.kube.version import parse_version

PATCHES = "/etc/kubernetes/patches"
KUBE_VIP = "/etc/kubernetes/manifests/kube-vip.yaml"


def machine_files(values: Values, capi: Format) -> Iterator[Data]:
    if "kubeletConfiguration" in values:
        path = f"{PATCHES}/kubeletconfiguration0+strategic.yaml"
        yield _file(path, permissions="0644", content=values["kubeletConfiguration"])
    if "encryptionProviderConfig" in values:
        yield _file(ENCRYPTION_CONFIG, content=values["encryptionProviderConfig"])
    yield _file(KUBE_VIP, content=_kube_vip(values))
    if ca := ca_path(values):
        yield _file(ca, content=values["registryCACert"])
    if "proxyConfig" in values:
        yield _file("/etc/systemd/system/containerd.service.d/http-proxy.conf", content=_proxy_unit(values))
    if "mirrorBase" in values:
        yield from (_file(path, content=content) for path, content in containerd_files(values, capi).items())
    if "awsIamAuth" in values:
        yield from _iam_files(values["clusterName"])
    yield _file(AUDIT_POLICY, content=values["auditPolicy"])


def _file(path: str, **fields: str | Data) -> Data:
    return {"path": path, "owner": "root:root", **fields}


def _kube_vip(values: Values) -> str:
    settings = {
        "vip_arp": True,
        "address": values["controlPlaneEndpointIp"],
        "port": API_SERVER_PORT,
        "vip_cidr": 32,
        "cp_enable": True,
        "cp_namespace": "kube-system",
        "vip_ddns": False,
        "vip_leaderelection": True,
        "vip_leaseduration": 15,
        "vip_renewdeadline": 10,
        "vip_retryperiod": 2,
        "svc_enable": values["kubeVipSvcEnable"],
        "lb_enable": values["kubeVipLBEnable"],
    }
    environment = [
        {"name": name, "value": value if isinstance(value, str) else json.dumps(value)}
        for name, value in settings.items()
    ]
    (pod,) = fixed_documents("kube-vip.yaml")
    pod["spec"]["containers"][0] |= {"image": values["kubeVipImage"] or None, "env": environment}
    return dump_yaml(pod)


def _proxy_unit(values: Values) -> str:
    variables = {
        "HTTP_PROXY": values["httpProxy"],
        "HTTPS_PROXY": values["httpsProxy"],
        "NO_PROXY": ",".join(values["noProxy"]),
    }
    # Between double quotes, systemd reads the escapes that JSON writes.
    quoted = (json.dumps(f"{name}={value}", ensure_ascii=False) for name, value in variables.items())
    return "[Service]\n" + "".join(f"Environment={assignment}\n" for assignment in quoted)


def _iam_files(cluster: str) -> Iterator[Data]:
    (kubeconfig,) = fixed_documents("iam-webhook.yaml")
    yield _file(f"{IAM_FOLDER}kubeconfig.yaml", permissions="0640", content=dump_yaml(kubeconfig))
    for key in ("cert.pem", "key.pem"):
        secret = {"name": f"{cluster}-aws-iam-authenticator-ca", "key": key}
        yield _file(f"{IAM_FOLDER}pki/{key}", permissions="0640", contentFrom={"secret": secret})


_HOSTNAME = "{{ ds.meta_data.hostname }}"
"""Filled in by cloud-init."""
_LOOPBACK_HOSTS = (
    'echo "::1         ipv6-localhost ipv6-loopback" >/etc/hosts',
    'echo "127.0.0.1   localhost" >>/etc/hosts',
)
# Only the first node has disk eviction turned off, as in EKS Anywhere.
_INIT_FLAGS = {"eviction-hard": "nodefs.available<0%,nodefs.inodesFree<0%,imagefs.available<0%"}
_JOIN_FLAGS = {"read-only-port": "0", "anonymous-auth": "false"}


def kubeadm_control_plane(values: Values, capi: Format, template: str) -> Data:
    spec = {"replicas": values["controlPlaneReplicas"], "version": values["kubernetesVersion"]}
    machines: Data = {"infrastructureRef": capi.ref("NutanixMachineTemplate", template)}
    strategy: Data | None = (
        {"rollingUpdate": {"maxSurge": values["maxSurge"]}} if "maxSurge" in values else None
    )
    if capi is Format.V1BETA1:
        spec |= if_set(machineTemplate=machines, rolloutStrategy=strategy)
    else:
        spec["machineTemplate"] = {"metadata": {"labels": {CONTROL_PLANE_ROLE: ""}}, "spec": machines}
        spec["rollout"] = {
            "strategy": strategy or {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1}}
        }
    spec["kubeadmConfigSpec"] = _kubeadm_config(values, capi)
    return capi.head("KubeadmControlPlane", values["clusterName"]) | {"spec": spec}


def _kubeadm_config(values: Values, capi: Format) -> Data:
    join = _registration(values, capi, _JOIN_FLAGS)
    join["nodeRegistration"] |= {"criSocket": "/var/run/containerd/containerd.sock", "name": _HOSTNAME}
    return {
        "clusterConfiguration": _cluster_configuration(values, capi),
        "initConfiguration": _registration(values, capi, _INIT_FLAGS),
        "joinConfiguration": join,
        "users": [_user(values, "controlPlane") | {"lockPassword": False}],
        "preKubeadmCommands": list(_before_kubeadm(values)),
        "postKubeadmCommands": ["echo export KUBECONFIG=/etc/kubernetes/admin.conf >> /root/.bashrc"],
        **if_set(useExperimentalRetryJoin=capi is Format.V1BETA1),
        "files": list(machine_files(values, capi)),
    }


def _cluster_configuration(values: Values, capi: Format) -> Data:
    controller_flags = CLOUD_PROVIDER | {"enable-hostpath-provisioner": "true"}
    return {
        "imageRepository": values["kubernetesRepository"],
        "apiServer": api_server(values, capi),
        "controllerManager": {"extraArgs": capi.arguments(controller_flags)},
        "dns": {"imageRepository": values["corednsRepository"], "imageTag": values["corednsVersion"]},
        "etcd": _etcd(values),
    }


def _etcd(values: Values) -> Data:
    if "externalEtcd" not in values:
        return {"local": {"imageRepository": values["etcdRepository"], "imageTag": values["etcdImageTag"]}}
    placeholder = values.get("placeholderExternalEtcdEndpoint")
    external = {
        "endpoints": [placeholder] if placeholder else [],
        "caFile": "/etc/kubernetes/pki/etcd/ca.crt",
        "certFile": "/etc/kubernetes/pki/apiserver-etcd-client.crt",
        "keyFile": "/etc/kubernetes/pki/apiserver-etcd-client.key",
    }
    return {"external": external}


def _registration(values: Values, capi: Format, own_flags: dict[str, str]) -> Data:
    patched = "kubeletConfiguration" in values
    settings = {} if patched else own_flags | values["kubeletExtraArgs"]
    flags = CLOUD_PROVIDER | settings | values.get("nodeLabelArgs", {})
    node = {"kubeletExtraArgs": capi.arguments(flags), **if_set(taints=values["controlPlaneTaints"])}
    return {"nodeRegistration": node, **if_set(patches=patched and {"directory": PATCHES})}


def _user(values: Values, stem: str) -> Data:
    return {
        "name": values[f"{stem}SshUsername"],
        "sudo": "ALL=(ALL) NOPASSWD:ALL",
        "sshAuthorizedKeys": [values[f"{stem}SshAuthorizedKey"]],
    }


def _before_kubeadm(values: Values) -> Iterator[str]:
    if "mirrorBase" in values:
        yield f"cat {CONFIG_APPEND} >> /etc/containerd/config.toml"
    if "mirrorBase" in values or "proxyConfig" in values:
        yield "sudo systemctl daemon-reload"
        yield "sudo systemctl restart containerd"
    yield f'hostnamectl set-hostname "{_HOSTNAME}"'
    yield from _LOOPBACK_HOSTS
    yield f'echo "127.0.0.1   {_HOSTNAME}" >> /etc/hosts'
    if parse_version(values["kubernetesVersion"]).minor >= 29:
        # admin.conf has no rights until `kubeadm init` ends, and that waits for kube-vip.
        swap = "s#path: /etc/kubernetes/admin.conf#path: /etc/kubernetes/super-admin.conf#"
        yield f"if [ -f /run/kubeadm/kubeadm.yaml ]; then sed -i '{swap}' {KUBE_VIP}; fi"


def etcd_cluster_name(values: Values) -> str:
    return f"{values['clusterName']}-etcd"


def etcdadm_cluster(values: Values, template: str) -> Data:
    install = {"version": values["externalEtcdVersion"], "installDir": "/usr/bin"}
    config = {
        "etcdadmBuiltin": True,
        "format": values["format"],
        "cipherSuites": values["etcdCipherSuites"],
        "cloudInitConfig": install | if_set(etcdReleaseURL=values.get("externalEtcdReleaseUrl")),
        "users": [_user(values, "etcd")],
        "preEtcdadmCommands": [
            f'hostname "{_HOSTNAME}"',
            *_LOOPBACK_HOSTS,
            f'echo "127.0.0.1   {_HOSTNAME}" >>/etc/hosts',
            f'echo "{_HOSTNAME}" >/etc/hostname',
        ],
    }
    if "proxyConfig" in values:
        config["proxy"] = {key: values[key] for key in ("httpProxy", "httpsProxy", "noProxy")}
    if "mirrorBase" in values:
        ca = if_set(caCert=values.get("registryCACert"))
        config["registryMirror"] = {"endpoint": values["publicMirror"], **ca}
    spec = {
        "replicas": values["externalEtcdReplicas"],
        "infrastructureTemplate": Format.V1BETA1.ref("NutanixMachineTemplate", template),
        "etcdadmConfigSpec": config,
    }
    return Format.V1BETA1.head("EtcdadmCluster", etcd_cluster_name(values)) | {"spec": spec}
