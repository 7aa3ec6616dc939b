"""The other objects that an object names. Any field may be malformed, since no server has checked it."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from nodeplan.addons.manifests.manifest import Manifest, ObjectKey
from nodeplan.addons.manifests.tiers import OFFLINE_KINDS, WEBHOOK_CONFIGURATIONS
from nodeplan.kube.kinds import GroupKind, dig, dig_list, dig_text

_RBAC = "rbac.authorization.k8s.io"
_ADMISSION = "admissionregistration.k8s.io"
NAMESPACE = GroupKind("", "Namespace")
SERVICE = GroupKind("", "Service")
API_SERVICE = GroupKind("apiregistration.k8s.io", "APIService")
_ACCOUNT = GroupKind("", "ServiceAccount")
_CONFIG_MAP = GroupKind("", "ConfigMap")
_SECRET = GroupKind("", "Secret")
_CLAIM = GroupKind("", "PersistentVolumeClaim")
_VOLUME = GroupKind("", "PersistentVolume")
_CLUSTER_ROLE = GroupKind(_RBAC, "ClusterRole")
_PRIORITY_CLASS = GroupKind("scheduling.k8s.io", "PriorityClass")
_RUNTIME_CLASS = GroupKind("node.k8s.io", "RuntimeClass")
_STORAGE_CLASS = GroupKind("storage.k8s.io", "StorageClass")
_INGRESS_CLASS = GroupKind("networking.k8s.io", "IngressClass")

_IN_EVERY_CLUSTER = {
    NAMESPACE: {"default", "kube-system", "kube-public", "kube-node-lease"},
    _ACCOUNT: {"default"},
    _CONFIG_MAP: {"kube-root-ca.crt"},
    _CLUSTER_ROLE: {"cluster-admin", "admin", "edit", "view"},
    GroupKind(_RBAC, "Role"): {"extension-apiserver-authentication-reader"},
    _PRIORITY_CLASS: {"system-cluster-critical", "system-node-critical"},
}


class Reference(NamedTuple):
    target: ObjectKey
    reason: str
    """Completes `<the object> …`, as in `mounts it`."""
    optional: bool = False
    """The object works without its target, so a missing one is no cause for a warning."""
    calls: bool = False
    """The API server calls the target, a Service, and fails requests while nothing answers."""


def references(manifest: Manifest, namespace: str) -> Iterator[Reference]:
    """`namespace` is the one that the object will be in."""
    own = _BY_KIND.get(manifest.group_kind)
    found = [*(own(manifest.content) if own else ())]
    for spec in manifest.pod_specs:
        found += _of_pod(spec)
    for reference in found:
        group_kind, named_namespace, name = reference.target
        if name:
            facts = OFFLINE_KINDS.get(group_kind)
            within = "" if facts and not facts.namespaced else named_namespace or namespace
            yield reference._replace(target=ObjectKey(group_kind, within, name))


def is_in_every_cluster(key: ObjectKey) -> bool:
    is_system_role = key.group_kind == _CLUSTER_ROLE and key.name.startswith("system:")
    return is_system_role or key.name in _IN_EVERY_CLUSTER.get(key.group_kind, ())


def _named(kind: GroupKind, holder: Any, field: str, reason: str, *, optional: bool = False) -> Reference:
    """Kubernetes' references keep `namespace` and `optional` beside the name."""
    target = ObjectKey(kind, dig_text(holder, "namespace"), dig_text(holder, field))
    return Reference(target, reason, optional or dig(holder, "optional") is True)


def _of_pod(spec: dict[str, Any]) -> Iterator[Reference]:
    account = dig_text(spec, "serviceAccountName") or dig_text(spec, "serviceAccount") or "default"
    yield Reference(ObjectKey(_ACCOUNT, "", account), "runs as it")
    yield _named(_PRIORITY_CLASS, spec, "priorityClassName", "takes its priority from it")
    yield _named(_RUNTIME_CLASS, spec, "runtimeClassName", "takes its runtime from it")
    yield from _pull_secrets(spec)
    for volume in dig_list(spec, "volumes"):
        yield from _of_volume(volume)
    reason = "takes environment variables from it"
    for container in (*dig_list(spec, "initContainers"), *dig_list(spec, "containers")):
        for source in dig_list(container, "envFrom"):
            yield _named(_CONFIG_MAP, dig(source, "configMapRef"), "name", reason)
            yield _named(_SECRET, dig(source, "secretRef"), "name", reason)
        for variable in dig_list(container, "env"):
            if source := dig(variable, "valueFrom"):
                yield _named(_CONFIG_MAP, dig(source, "configMapKeyRef"), "name", reason)
                yield _named(_SECRET, dig(source, "secretKeyRef"), "name", reason)


def _of_volume(volume: Any) -> Iterator[Reference]:
    yield _named(_CONFIG_MAP, dig(volume, "configMap"), "name", "mounts it")
    yield _named(_SECRET, dig(volume, "secret"), "secretName", "mounts it")
    yield _named(_CLAIM, dig(volume, "persistentVolumeClaim"), "claimName", "mounts it")
    yield _named(_SECRET, dig(volume, "csi", "nodePublishSecretRef"), "name", "mounts a volume with it")
    yield from _of_claim(dig(volume, "ephemeral", "volumeClaimTemplate"))
    for source in dig_list(volume, "projected", "sources"):
        yield _named(_CONFIG_MAP, dig(source, "configMap"), "name", "mounts it")
        yield _named(_SECRET, dig(source, "secret"), "name", "mounts it")


def _pull_secrets(holder: Any) -> Iterator[Reference]:
    # A ServiceAccount's `secrets` are left out on purpose: a token Secret must follow its account.
    for secret in dig_list(holder, "imagePullSecrets"):
        yield _named(_SECRET, secret, "name", "pulls images with it")


def _of_claim(claim: Any) -> Iterator[Reference]:
    spec = dig(claim, "spec")
    is_bound = bool(dig(spec, "volumeName"))
    yield _named(_STORAGE_CLASS, spec, "storageClassName", "takes storage from it", optional=is_bound)
    yield _named(_VOLUME, spec, "volumeName", "claims it")


def _of_persistent_volume(volume: Any) -> Iterator[Reference]:
    yield _named(_STORAGE_CLASS, dig(volume, "spec"), "storageClassName", "belongs to it", optional=True)


def _of_stateful_set(stateful_set: Any) -> Iterator[Reference]:
    yield _named(SERVICE, dig(stateful_set, "spec"), "serviceName", "names its pods by it", optional=True)
    for template in dig_list(stateful_set, "spec", "volumeClaimTemplates"):
        yield from _of_claim(template)


def _of_secret(secret: Any) -> Iterator[Reference]:
    if dig(secret, "type") == "kubernetes.io/service-account-token":
        account = dig_text(secret, "metadata", "annotations", "kubernetes.io/service-account.name")
        yield Reference(ObjectKey(_ACCOUNT, "", account), "is its token, and would be deleted without it")


def _of_binding(binding: Any) -> Iterator[Reference]:
    role = dig(binding, "roleRef")
    yield _named(GroupKind(_RBAC, dig_text(role, "kind") or "Role"), role, "name", "grants it")
    for subject in dig_list(binding, "subjects"):
        if dig(subject, "kind") == _ACCOUNT.kind:
            yield _named(_ACCOUNT, subject, "name", "grants a role to it")


def _of_ingress(ingress: Any) -> Iterator[Reference]:
    spec = dig(ingress, "spec")
    yield _named(_INGRESS_CLASS, spec, "ingressClassName", "is served by it")
    for entry in dig_list(spec, "tls"):
        # A certificate controller often creates this Secret from the Ingress.
        yield _named(_SECRET, entry, "secretName", "takes its certificate from it", optional=True)
    paths = [path for rule in dig_list(spec, "rules") for path in dig_list(rule, "http", "paths")]
    for backend in (dig(spec, "defaultBackend"), *(dig(path, "backend") for path in paths)):
        yield _named(SERVICE, dig(backend, "service"), "name", "routes to it")


def _of_webhooks(configuration: Any) -> Iterator[Reference]:
    for webhook in dig_list(configuration, "webhooks"):
        service = _named(SERVICE, dig(webhook, "clientConfig", "service"), "name", "calls it")
        yield service._replace(calls=dig(webhook, "failurePolicy") != "Ignore")


def _of_api_service(api_service: Any) -> Iterator[Reference]:
    yield _named(SERVICE, dig(api_service, "spec", "service"), "name", "calls it")._replace(calls=True)


def _of_policy_binding(binding: Any) -> Iterator[Reference]:
    policy = GroupKind(_ADMISSION, dig_text(binding, "kind").removesuffix("Binding"))
    yield _named(policy, dig(binding, "spec"), "policyName", "enforces it")


def _of_capi_cluster(cluster: Any) -> Iterator[Reference]:
    kind, topology = GroupKind("cluster.x-k8s.io", "ClusterClass"), dig(cluster, "spec", "topology")
    target = ObjectKey(kind, dig_text(topology, "classNamespace"), dig_text(topology, "class"))
    yield Reference(target, "is built from it")
    yield _named(kind, dig(topology, "classRef"), "name", "is built from it")


# A CRD's conversion webhook is left out on purpose: the controller behind it needs the CRD first.
_BY_KIND: dict[GroupKind, Callable[[Any], Iterator[Reference]]] = {
    _ACCOUNT: _pull_secrets,
    _SECRET: _of_secret,
    _CLAIM: _of_claim,
    _VOLUME: _of_persistent_volume,
    API_SERVICE: _of_api_service,
    GroupKind("apps", "StatefulSet"): _of_stateful_set,
    GroupKind(_RBAC, "RoleBinding"): _of_binding,
    GroupKind(_RBAC, "ClusterRoleBinding"): _of_binding,
    GroupKind("networking.k8s.io", "Ingress"): _of_ingress,
    GroupKind(_ADMISSION, "ValidatingAdmissionPolicyBinding"): _of_policy_binding,
    GroupKind(_ADMISSION, "MutatingAdmissionPolicyBinding"): _of_policy_binding,
    GroupKind("cluster.x-k8s.io", "Cluster"): _of_capi_cluster,
    **dict.fromkeys(WEBHOOK_CONFIGURATIONS, _of_webhooks),
}
