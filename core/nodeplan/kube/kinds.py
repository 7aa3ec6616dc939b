"""The kinds that Kubernetes itself serves, for when there is no cluster to ask."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from nodeplan.files.limits import MOST_DEPTH
from nodeplan.kube.resources import Resource


class GroupKind(NamedTuple):
    """What names a kind across all its versions."""

    group: str
    kind: str

    @classmethod
    def of(cls, api_version: str, kind: str) -> "GroupKind":
        return cls(api_version.rpartition("/")[0], kind)


CRD = GroupKind("apiextensions.k8s.io", "CustomResourceDefinition")

_CLUSTER_SCOPED = {
    "v1": "ComponentStatus Namespace Node PersistentVolume",
    "admissionregistration.k8s.io/v1": "MutatingWebhookConfiguration ValidatingAdmissionPolicy "
    "ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
    "admissionregistration.k8s.io/v1beta1": "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding",
    "apiextensions.k8s.io/v1": "CustomResourceDefinition",
    "apiregistration.k8s.io/v1": "APIService",
    "certificates.k8s.io/v1": "CertificateSigningRequest",
    "certificates.k8s.io/v1beta1": "ClusterTrustBundle",
    "flowcontrol.apiserver.k8s.io/v1": "FlowSchema PriorityLevelConfiguration",
    "networking.k8s.io/v1": "IngressClass IPAddress ServiceCIDR",
    "node.k8s.io/v1": "RuntimeClass",
    "rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding",
    "resource.k8s.io/v1": "DeviceClass ResourceSlice",
    "scheduling.k8s.io/v1": "PriorityClass",
    "storage.k8s.io/v1": "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
}
_NAMESPACED = {
    "v1": "ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate ReplicationController "
    "ResourceQuota Secret Service ServiceAccount",
    "apps/v1": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
    "autoscaling/v2": "HorizontalPodAutoscaler",
    "batch/v1": "CronJob Job",
    "coordination.k8s.io/v1": "Lease",
    "discovery.k8s.io/v1": "EndpointSlice",
    "events.k8s.io/v1": "Event",
    "networking.k8s.io/v1": "Ingress NetworkPolicy",
    "policy/v1": "PodDisruptionBudget",
    "rbac.authorization.k8s.io/v1": "Role RoleBinding",
    "resource.k8s.io/v1": "ResourceClaim ResourceClaimTemplate",
    "storage.k8s.io/v1": "CSIStorageCapacity",
}

_TEMPLATE = ("spec", "template", "spec")
POD_SPEC_PATHS: Mapping[GroupKind, tuple[str, ...]] = {
    GroupKind("", "Pod"): ("spec",),
    GroupKind("", "PodTemplate"): ("template", "spec"),
    GroupKind("", "ReplicationController"): _TEMPLATE,
    GroupKind("apps", "DaemonSet"): _TEMPLATE,
    GroupKind("apps", "Deployment"): _TEMPLATE,
    GroupKind("apps", "ReplicaSet"): _TEMPLATE,
    GroupKind("apps", "StatefulSet"): _TEMPLATE,
    GroupKind("batch", "CronJob"): ("spec", "jobTemplate", *_TEMPLATE),
    GroupKind("batch", "Job"): _TEMPLATE,
}


def plural_of(kind: str) -> str:
    word = kind.lower()
    if word.endswith("y"):
        return f"{word[:-1]}ies"
    return word if word == "endpoints" else f"{word}es" if word.endswith("s") else f"{word}s"


BUILT_IN_KINDS: Mapping[GroupKind, Resource] = {
    GroupKind.of(api_version, kind): Resource(api_version, kind, plural_of(kind), namespaced)
    for namespaced, table in ((False, _CLUSTER_SCOPED), (True, _NAMESPACED))
    for api_version, kinds in table.items()
    for kind in kinds.split()
}
"""Each at its preferred version."""


def dig(content: Any, *path: str) -> Any:
    """The value at a path of keys, or None. Safe on objects that no server has checked yet."""
    for key in path:
        if not isinstance(content, dict):
            return None
        content = content.get(key)
    return content


def dig_text(content: Any, *path: str) -> str:
    value = dig(content, *path)
    return value if isinstance(value, str) else ""


def dig_list(content: Any, *path: str) -> list[Any]:
    value = dig(content, *path)
    return value if isinstance(value, list) else []


def without_nulls(value: Any, depth: int = MOST_DEPTH) -> Any:
    """As the server reads JSON: null is an absent field, or the empty value of a label or annotation."""
    if depth and isinstance(value, list):
        return [without_nulls(item, depth - 1) for item in value]
    if not (depth and isinstance(value, Mapping)):
        return value
    return {
        key: {name: "" if text is None else text for name, text in item.items()}
        if key in ("labels", "annotations") and isinstance(item, Mapping)
        else without_nulls(item, depth - 1)
        for key, item in value.items()
        if item is not None
    }


def custom_resources(crd: Mapping[str, Any]) -> list[Resource]:
    """What a CustomResourceDefinition serves, one for each version."""
    spec = crd.get("spec")
    return [
        Resource(
            f"{dig_text(spec, 'group')}/{dig_text(version, 'name')}",
            dig_text(spec, "names", "kind"),
            dig_text(spec, "names", "plural"),
            dig(spec, "scope") != "Cluster",
        )
        for version in dig_list(spec, "versions")
        if dig(version, "served")
    ]
