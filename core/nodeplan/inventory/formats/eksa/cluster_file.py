"""A Nutanix cluster file, checked, with its references resolved."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from nodeplan.errors import InputError, Problem
from nodeplan.files.tree import Document
from nodeplan.files.validation import validated
from nodeplan.files.yaml_reader import read_yaml
from nodeplan.inventory.formats.eksa.cluster import Cluster, ClusterSpec
from nodeplan.inventory.formats.eksa.fields import field_at, problem_at, text_at
from nodeplan.inventory.formats.eksa.node_groups import CONTROL_PLANE, WORKERS
from nodeplan.inventory.formats.eksa.objects import NUTANIX_DATACENTER, Objects, Placed, checked
from nodeplan.inventory.formats.eksa.referenced import Datacenter, Machine, Oidc


@dataclass(frozen=True)
class ClusterFile:
    cluster: Cluster
    document: Document
    datacenter: Placed[Datacenter]
    machine: Placed[Machine]
    etcd_machine: Placed[Machine] | None
    oidc: Placed[Oidc] | None
    identity_providers: tuple[Document, ...]
    worker_machines: Mapping[str, Document]
    """By group. They are not rendered, so a fault in one stops nothing."""

    @property
    def name(self) -> str:
        return self.cluster.metadata.name

    @property
    def spec(self) -> ClusterSpec:
        return self.cluster.spec

    @property
    def uses_iam(self) -> bool:
        return any(reference.kind == "AWSIamConfig" for reference in self.spec.identity_provider_refs)


def read_cluster_file(path: Path) -> ClusterFile:
    """Raises InputError."""
    problems: list[Problem] = []
    objects = Objects(read_yaml(path, problems), path)
    _require_nutanix(objects)

    def machine_of(group: str) -> Document | None:
        return objects.resolve(f"{group}.machineGroupRef", ("NutanixMachineConfig",), problems)

    cluster = validated(Cluster, objects.cluster, problems)
    datacenter_document = objects.resolve("spec.datacenterRef", (NUTANIX_DATACENTER,), problems)
    datacenter = checked(Datacenter, datacenter_document, problems)
    machine = checked(Machine, machine_of(CONTROL_PLANE), problems)
    etcd_machine = checked(Machine, machine_of("spec.externalEtcdConfiguration"), problems)
    worker_machines = [machine_of(group) for group in objects.paths(WORKERS)]
    providers = tuple(_identity_providers(objects, problems))
    oidc_document = next((found for found in providers if text_at(found, "kind") == "OIDCConfig"), None)
    oidc = checked(Oidc, oidc_document, problems)
    problems += _provider_ids(objects)
    if cluster:
        problems += _conflicts(cluster.spec, objects.cluster, oidc)
    if problems or not (cluster and datacenter and machine):
        raise InputError(problems)
    groups = zip(cluster.spec.workers, worker_machines, strict=True)
    by_group = {group.name: document for group, document in groups if document}
    return ClusterFile(cluster, objects.cluster, datacenter, machine, etcd_machine, oidc, providers, by_group)


def _require_nutanix(objects: Objects) -> None:
    if objects.datacenter_kind not in ("", NUTANIX_DATACENTER):
        message = (
            f"only a Nutanix control plane can be rendered, and this is a {objects.datacenter_kind}. "
            "Its node groups still work: run `nodeplan plan` on this file."
        )
        raise InputError([problem_at(objects.cluster, "spec.datacenterRef.kind", message)])


def _identity_providers(objects: Objects, problems: list[Problem]) -> Iterator[Document]:
    for path in objects.paths("spec.identityProviderRefs"):
        if found := objects.resolve(path, ("OIDCConfig", "AWSIamConfig"), problems):
            yield found


def _conflicts(spec: ClusterSpec, document: Document, oidc: Placed[Oidc] | None) -> Iterator[Problem]:
    if spec.control_plane.count % 2 == 0 and not spec.external_etcd:
        message = f"must be odd without external etcd, to keep a quorum, not {spec.control_plane.count}."
        yield problem_at(document, f"{CONTROL_PLANE}.count", message)
    for flag in oidc.spec.arguments if oidc else ():
        if flag in spec.control_plane.api_server_extra_args:
            message = "the OIDCConfig governs this flag. Set it there."
            yield problem_at(document, f"{CONTROL_PLANE}.apiServerExtraArgs.{flag}", message)


def _provider_ids(objects: Objects) -> Iterator[Problem]:
    for group in (CONTROL_PLANE, *objects.paths(WORKERS)):
        path = f"{group}.kubeletConfiguration.providerID"
        if field_at(objects.cluster, path).content is not None:
            yield problem_at(objects.cluster, path, "each machine gets its own from Cluster API. Remove it.")
