"""The files that cloud-init writes on a control-plane machine."""

import json
from collections.abc import Iterator

from nodeplan.addons.eksa.rendering.api_server import AUDIT_POLICY, ENCRYPTION_CONFIG, IAM_FOLDER
from nodeplan.addons.eksa.rendering.formats import API_SERVER_PORT, Data, Format, Values, fixed_documents
from nodeplan.addons.eksa.rendering.mirror import ca_path, containerd_files
from nodeplan.files.yaml_writer import dump_yaml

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
