"""What renders, but would be refused by EKS Anywhere or would not do what the file seems to say."""

import re
from collections.abc import Iterator, Mapping

from nodeplan.addons.eksa.rendering.api_server import FIRST_MINOR_WITHOUT_CLOUD_PROVIDER
from nodeplan.addons.eksa.rendering.cloud_controller import tolerated_taints
from nodeplan.addons.eksa.rendering.formats import Format, Values
from nodeplan.errors import Problem
from nodeplan.files.tree import Document
from nodeplan.inventory.formats.eksa.cluster_file import ClusterFile
from nodeplan.inventory.formats.eksa.fields import problem_at, size_in_bytes, text_at
from nodeplan.inventory.formats.eksa.node_groups import CONTROL_PLANE, WORKERS, group_warnings
from nodeplan.inventory.formats.eksa.objects import checked
from nodeplan.inventory.formats.eksa.referenced import Machine
from nodeplan.inventory.formats.eksa.versions import Versions
from nodeplan.kube.version import parse_version

_Notes = Iterator[tuple[str, str]]
"""The path of a field, and what to say of it."""

_REFUSES = "EKS Anywhere refuses"
_ONLY_V1BETA2 = "is left out of the v1beta1 format. Use --capi v1beta2."
_EXTRA_ARGS_SWITCH = "API_SERVER_EXTRA_ARGS_ENABLED"


def warnings(
    file: ClusterFile, versions: Versions, values: Values, capi: Format, environment: Mapping[str, str]
) -> tuple[Problem, ...]:
    """Each once, in file order."""
    found = [
        *group_warnings(file.cluster, file.document),
        *_placed(file.document, _cluster(file, values)),
        *_placed(file.document, _control_plane(file, capi)),
        *_placed(file.document, _api_server(file, values, environment)),
        *_references(file),
        *_machines(file, capi),
        *_versions(file, versions),
    ]
    return tuple(sorted(set(found)))


def _placed(document: Document, notes: _Notes) -> Iterator[Problem]:
    return (problem_at(document, path, message) for path, message in notes)


def _cluster(file: ClusterFile, values: Values) -> _Notes:
    spec = file.spec
    if not spec.workers:
        yield WORKERS, f"{_REFUSES} a cluster with no worker group."
    if spec.etcd_encryption:
        yield "spec.etcdEncryption", f"{_REFUSES} encryption when it creates a cluster. Add it in an upgrade."
    if len(spec.etcd_encryption) > 1 or any(len(entry.providers) > 1 for entry in spec.etcd_encryption):
        yield "spec.etcdEncryption", f"{_REFUSES} several encryption entries or providers."
    if spec.mirror and spec.external_etcd:
        path = "spec.registryMirrorConfiguration"
        if not values["publicMirror"]:
            yield f"{path}.ociNamespaces", "none is for public.ecr.aws, so etcd gets an empty publicMirror."
        if spec.mirror.authenticate:
            yield f"{path}.authenticate", "the external etcd machines get no credentials for the mirror."
    if sum(reference.kind == "OIDCConfig" for reference in spec.identity_provider_refs) > 1:
        yield "spec.identityProviderRefs", "only the first OIDCConfig is used."


def _control_plane(file: ClusterFile, capi: Format) -> _Notes:
    group = file.spec.control_plane
    if group.upgrade_rollout_strategy:
        yield f"{CONTROL_PLANE}.upgradeRolloutStrategy", f"{_REFUSES} a rollout strategy on Nutanix."
    if group.audit_policy_content and capi is Format.V1BETA1:
        yield f"{CONTROL_PLANE}.auditPolicyContent", _ONLY_V1BETA2
    if group.asks_for_no_taints:
        yield (
            f"{CONTROL_PLANE}.taints",
            "an empty list renders like none, so kubeadm still adds its own taint.",
        )
    tolerated = tolerated_taints()
    for index, declared in enumerate(group.taints):
        if declared.repels and declared.taint.identity not in tolerated:
            message = f"the cloud controller runs only on these nodes and does not tolerate {declared.taint}."
            yield f"{CONTROL_PLANE}.taints.{index}", message


def _api_server(file: ClusterFile, values: Values, environment: Mapping[str, str]) -> _Notes:
    flags, path = file.spec.control_plane.api_server_extra_args, f"{CONTROL_PLANE}.apiServerExtraArgs"
    if flags and environment.get(_EXTRA_ARGS_SWITCH) != "true":
        yield path, f"{_REFUSES} these unless {_EXTRA_ARGS_SWITCH}=true is in its environment."
    if flags.get("service-account-issuer") and file.spec.pod_iam_config:
        message = (
            "is joined by a comma to the pod IAM issuer, and the API server reads the two as one issuer."
        )
        yield f"{path}.service-account-issuer", message
    first = FIRST_MINOR_WITHOUT_CLOUD_PROVIDER
    if flags.get("cloud-provider") and parse_version(values["kubernetesVersion"]).minor >= first:
        yield f"{path}.cloud-provider", f"is left out, since the API server has no such flag from 1.{first}."


def _references(file: ClusterFile) -> Iterator[Problem]:
    placed = [part.document for part in (file.datacenter, file.machine, file.etcd_machine) if part]
    own = file.cluster.metadata.namespace or "default"
    for document in (*placed, *file.identity_providers, *file.worker_machines.values()):
        if (text_at(document, "metadata.namespace") or own) != own:
            message = f"{_REFUSES} an object outside the Cluster's namespace, {own}."
            yield problem_at(document, "metadata.namespace", message)
    if file.oidc and len(file.oidc.spec.required_claims) > 1:
        message = f"only the first is used, and {_REFUSES} several."
        yield problem_at(file.oidc.document, "spec.requiredClaims", message)


def _machines(file: ClusterFile, capi: Format) -> Iterator[Problem]:
    version = file.spec.kubernetes_version
    for machine in filter(None, (file.machine, file.etcd_machine)):
        yield from _placed(machine.document, _any_machine(machine.spec, version))
        yield from _placed(machine.document, _rendered_machine(machine.spec, capi))
    for group in file.spec.workers:
        faults: list[Problem] = []
        if worker := checked(Machine, file.worker_machines.get(group.name), faults):
            yield from _placed(
                worker.document, _any_machine(worker.spec, group.kubernetes_version or version)
            )
        yield from faults


def _any_machine(machine: Machine, version: str) -> _Notes:
    image = machine.image
    if image.type == "name" and version.replace(".", "") not in re.sub(r"[-._]", "", image.name or ""):
        yield "spec.image.name", f"{_REFUSES} an image whose name lacks the Kubernetes version, {version}."
    if machine.os_family not in ("ubuntu", "redhat"):
        yield "spec.osFamily", f"{_REFUSES} any but ubuntu and redhat on Nutanix."
    for name, size, least in (
        ("vcpuSockets", machine.vcpu_sockets, "2"),
        ("vcpusPerSocket", machine.vcpus_per_socket, "1"),
        ("memorySize", size_in_bytes(machine.memory_size), "4Gi"),
        ("systemDiskSize", size_in_bytes(machine.system_disk_size), "40Gi"),
    ):
        if size < size_in_bytes(least):
            yield f"spec.{name}", f"{_REFUSES} less than {least}."


def _rendered_machine(machine: Machine, capi: Format) -> _Notes:
    if machine.gpus:
        yield "spec.gpus", f"{_REFUSES} GPUs on a control-plane or etcd machine, and none is rendered."
    if len(machine.users) > 1 or len(machine.users[0].ssh_authorized_keys) > 1:
        yield "spec.users", "only the first user's first key is used."
    if machine.boot_type and capi is Format.V1BETA1:
        yield "spec.bootType", _ONLY_V1BETA2


def _versions(file: ClusterFile, versions: Versions) -> Iterator[Problem]:
    parts = versions.components
    for key, uri in (
        ("kubeVipImage", parts.kube_vip_image),
        ("cloudProviderImage", parts.cloud_provider_image),
    ):
        if not uri:
            yield Problem(versions.location, f"{key}: the image URI is empty, so its pod cannot start.")
    if parse_version(parts.kubernetes_version).minor != file.spec.minor:
        message = f"{parts.kubernetes_version} is not a tag of Kubernetes {file.spec.kubernetes_version}."
        yield Problem(versions.location, f"kubernetesVersion: {message}")
