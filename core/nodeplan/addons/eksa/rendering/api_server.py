"""The API server's flags, volumes, encryption and audit policy."""

from collections.abc import Mapping, Sequence

from nodeplan.addons.eksa.rendering.formats import Data, Format, Values, fixed_documents, if_set
from nodeplan.files.yaml_writer import dump_yaml
from nodeplan.inventory.formats.eksa.cluster import ClusterSpec, Encryption, Kms
from nodeplan.inventory.formats.eksa.cluster_file import ClusterFile
from nodeplan.kube.version import parse_version

AUDIT_POLICY = "/etc/kubernetes/audit-policy.yaml"
ENCRYPTION_CONFIG = "/etc/kubernetes/enc/encryption-config.yaml"
IAM_FOLDER = "/var/lib/kubeadm/aws-iam-authenticator/"
CLOUD_PROVIDER = {"cloud-provider": "external"}
FIRST_MINOR_WITHOUT_CLOUD_PROVIDER = 33

_IAM_MOUNT = "/etc/kubernetes/aws-iam-authenticator/"
_AUDIT_FLAGS = {
    "audit-policy-file": AUDIT_POLICY,
    "audit-log-path": "/var/log/kubernetes/api-audit.log",
    "audit-log-maxage": "30",
    "audit-log-maxbackup": "10",
    "audit-log-maxsize": "512",
}


def extra_arguments(file: ClusterFile) -> dict[str, str]:
    """The flags that follow from the file. An empty value sets nothing, and so unsets nothing."""
    spec = file.spec
    layers: list[Mapping[str, str]] = [
        file.oidc.spec.arguments if file.oidc else {},
        {"authentication-token-webhook-config-file": f"{_IAM_MOUNT}kubeconfig.yaml" if file.uses_iam else ""},
        spec.control_plane.api_server_extra_args,
        {"encryption-provider-config": ENCRYPTION_CONFIG if spec.etcd_encryption else ""},
    ]
    flags = {name: value for layer in layers for name, value in layer.items() if value}
    if spec.pod_iam_config:
        issuers = [flags.get("service-account-issuer"), spec.pod_iam_config.service_account_issuer]
        flags["service-account-issuer"] = ",".join(filter(None, issuers))
    return dict(sorted(flags.items()))


def encryption_config(entries: Sequence[Encryption]) -> str:
    resources = [
        {
            "resources": entry.resources,
            "providers": [*({"kms": _kms(provider.kms)} for provider in entry.providers), {"identity": {}}],
        }
        for entry in entries
    ]
    return dump_yaml(
        {
            "apiVersion": "apiserver.config.k8s.io/v1",
            "kind": "EncryptionConfiguration",
            "resources": resources,
        }
    )


def _kms(kms: Kms) -> Data:
    return {
        "apiVersion": "v1",
        "name": kms.name,
        "endpoint": kms.socket_listen_address,
        "cachesize": kms.cachesize,
        "timeout": kms.timeout,
    }


def audit_policy(spec: ClusterSpec, capi: Format) -> str:
    if capi is Format.V1BETA2 and spec.control_plane.audit_policy_content:
        return spec.control_plane.audit_policy_content
    (rules,) = fixed_documents("audit-rules.yaml")
    if spec.minor < 24:
        return dump_yaml({"apiVersion": "audit.k8s.io/v1beta1", "kind": "Policy", "rules": rules})
    # This hides everyone's `get` of a node, not only the nodes' own. EKS Anywhere does so too.
    del rules[3]["userGroups"]
    for rule in rules:
        if "resources" in rule:
            rule["resources"] = [if_set(**resource) for resource in rule["resources"]]
    metadata = {"creationTimestamp": None} if capi is Format.V1BETA1 else {}
    return dump_yaml(
        {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "metadata": metadata, "rules": rules}
    )


def api_server(values: Values, capi: Format) -> Data:
    return {
        "certSANs": ["localhost", "127.0.0.1", "0.0.0.0", *values["apiServerCertSANs"]],
        "extraArgs": capi.arguments(_all_flags(values)),
        "extraVolumes": _volumes(values),
    }


def _all_flags(values: Values) -> dict[str, str]:
    minor = parse_version(values["kubernetesVersion"]).minor
    extra = dict(values["apiServerExtraArgs"])
    flags = CLOUD_PROVIDER | _AUDIT_FLAGS
    if "encryptionProviderConfig" in values and minor >= 29:
        gates = [gate.strip() for gate in extra.pop("feature-gates", "").split(",")]
        others = [gate for gate in gates if gate.partition("=")[0].strip() not in ("", "KMSv1")]
        flags["feature-gates"] = ",".join(["KMSv1=true", *others])
    flags |= extra
    if minor >= FIRST_MINOR_WITHOUT_CLOUD_PROVIDER:
        del flags["cloud-provider"]
    return flags


def _volumes(values: Values) -> list[Data]:
    volumes = [
        _volume("audit-policy", AUDIT_POLICY, pathType="File", readOnly=True),
        _volume("audit-log-dir", "/var/log/kubernetes", pathType="DirectoryOrCreate"),
    ]
    if "awsIamAuth" in values:
        volumes.append(_volume("authconfig", IAM_FOLDER, mountPath=_IAM_MOUNT))
        volumes.append(_volume("awsiamcert", f"{IAM_FOLDER}pki/", mountPath="/var/aws-iam-authenticator/"))
    if "encryptionProviderConfig" in values:
        volumes.append(_volume("encryption-config", ENCRYPTION_CONFIG, pathType="File"))
        volumes.append(_volume("kms-plugin", "/var/run/kmsplugin/"))
    return volumes


def _volume(name: str, path: str, **overrides: str | bool) -> Data:
    return {"name": name, "hostPath": path, "mountPath": path, "readOnly": False, **overrides}
