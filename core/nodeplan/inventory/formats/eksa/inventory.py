"""A cluster file of any provider as an inventory: a profile for each node group, and its nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from nodeplan.errors import InputError, Problem
from nodeplan.files.tree import Document
from nodeplan.files.validation import validated
from nodeplan.inventory.formats.eksa.fields import field_at
from nodeplan.inventory.formats.eksa.node_groups import (
    CONTROL_PLANE,
    WORKERS,
    NodeGroup,
    NodeGroups,
    NodeGroupsSpec,
    group_warnings,
)
from nodeplan.inventory.formats.eksa.objects import NUTANIX_DATACENTER, Objects, checked
from nodeplan.inventory.formats.eksa.referenced import WorkerPlacement
from nodeplan.inventory.model import Inventory, Profile, ResolvedNode
from nodeplan.inventory.values import NO_VALUES, Layer, Setting, Source, Values
from nodeplan.kube.node import Effect, Field, Node, Taint
from nodeplan.kube.topology import CONTROL_PLANE_ROLE, MASTER_ROLE

# Which group a live node is in. No label says so: Cluster API's annotations do, or better its Machines.


CAPI = "cluster.x-k8s.io"

_LONGEST_NAME = 63
_RANDOM_CHARACTERS = 5


class Owner(NamedTuple):
    machine: str
    deployment: str | None
    """None for the control plane."""


@dataclass(frozen=True)
class Membership:
    cluster: str
    control_plane: str
    """The name of its group."""
    deployments: Mapping[str, tuple[str, ...]]
    """Of each worker group."""
    owners: Mapping[str, Owner] = field(default_factory=dict)
    """By node, where Machines were readable."""

    def groups_of(self, node: Node) -> list[str]:
        """Several where the names cannot tell them apart."""
        cluster = node.annotations.get(f"{CAPI}/cluster-name")
        owner = self.owners.get(node.name)
        # A node's name can come again, in another cluster or on a later Machine.
        if (
            owner
            and cluster in (None, self.cluster)
            and node.annotations.get(f"{CAPI}/machine") in (None, owner.machine)
        ):
            if owner.deployment is None:
                return [self.control_plane]
            return [group for group, names in self.deployments.items() if owner.deployment in names]
        return self._by_annotations(node) if cluster == self.cluster else []

    def _by_annotations(self, node: Node) -> list[str]:
        if node.annotations.get(f"{CAPI}/owner-kind") == "KubeadmControlPlane":
            return [self.control_plane]
        if machine_set := node.annotations.get(f"{CAPI}/owner-name"):
            return [
                group
                for group, names in self.deployments.items()
                if any(_is_set_of(deployment, machine_set) for deployment in names)
            ]
        has_role = CONTROL_PLANE_ROLE in node.labels or MASTER_ROLE in node.labels
        return [self.control_plane] if has_role else []


def _is_set_of(deployment: str, machine_set: str) -> bool:
    """Never by prefix, or `md-1` would claim `md-1-gpu`."""
    if len(machine_set) == _LONGEST_NAME:
        kept = _LONGEST_NAME - _RANDOM_CHARACTERS
        return machine_set[:kept] == f"{deployment}-"[:kept]
    return machine_set.rpartition("-")[0] == deployment


_NOTICE = (
    "EKS Anywhere sets labels and taints only when a node registers. A change made on a node is lost when "
    "its machine is replaced, and changing them in the cluster file replaces the group's machines."
)
_CONTROLLERS_TAINTS = (
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "node.cluster.x-k8s.io/",
    "node.cilium.io/",
)


@dataclass(frozen=True, kw_only=True)
class EksaInventory(Inventory):
    is_eksa = True

    membership: Membership

    @property
    def profiles_in_use(self) -> list[Profile]:
        return list(self.profiles.values())

    def resolve(self, name: str, live: Node | None = None) -> ResolvedNode | None:
        groups = self.membership.groups_of(live) if live else []
        if len(groups) > 1:
            problem = (
                f"ambiguous: it fits the groups {' and '.join(groups)}, so it is left alone. Rename one."
            )
            return ResolvedNode(name, NO_VALUES, problems=(problem,))
        return ResolvedNode(name, self.profiles[groups[0]].values, tuple(groups)) if groups else None

    def protects(self, node: Node, field: Field, key: str) -> bool:
        if field is Field.LABEL:
            return key in node.annotations.get(f"{CAPI}/labels-from-machine", "").split(",")
        return field is Field.TAINT and key.startswith(_CONTROLLERS_TAINTS)


def eksa_inventory(documents: Sequence[Document], path: Path) -> Inventory:
    """Needs only the `Cluster`, and of that only its node groups. Raises InputError."""
    objects = Objects(documents, path)
    problems: list[Problem] = []
    warnings: list[Problem] = []
    cluster = validated(NodeGroups, objects.cluster, problems)
    placement = _placement(objects, problems, warnings)
    if problems or cluster is None:
        raise InputError(problems)
    name, spec = cluster.metadata.name, cluster.spec
    control_plane = _control_plane_profile(spec, objects)
    profiles = {control_plane.name: control_plane}
    deployments = {}
    for index, group in enumerate(spec.workers):
        document = field_at(objects.cluster, f"{WORKERS}.{index}")
        values = _values(group.name, group, document)
        profiles[group.name] = Profile(group.name, document.location, values, expected_nodes=group.expected)
        stem = f"{name}-{group.name}"
        deployments[group.name] = tuple(
            f"{stem}-{domain}" for domain in placement.domains_of(group.name)
        ) or (stem,)
    return EksaInventory(
        cluster=name,
        file=path,
        label_prefix="",
        profiles=profiles,
        membership=Membership(name, control_plane.name, deployments),
        warnings=(*warnings, *group_warnings(cluster, objects.cluster)),
        notice=_NOTICE,
        editable=False,
    )


def _placement(objects: Objects, problems: list[Problem], warnings: list[Problem]) -> WorkerPlacement:
    """A datacenter that is kept in another file is only warned about."""
    if objects.datacenter_kind != NUTANIX_DATACENTER:
        return WorkerPlacement()
    document = objects.resolve("spec.datacenterRef", (NUTANIX_DATACENTER,), warnings)
    datacenter = checked(WorkerPlacement, document, problems)
    return datacenter.spec if datacenter else WorkerPlacement()


def _control_plane_profile(spec: NodeGroupsSpec, objects: Objects) -> Profile:
    name = "control-plane"
    while any(group.name == name for group in spec.workers):
        name += "-nodes"
    group, document = spec.control_plane, field_at(objects.cluster, CONTROL_PLANE)
    values = _values(name, group, document)
    # Only Nutanix renders `taints: []` like no taints. Elsewhere it lets workloads onto these nodes.
    if not group.taints and (not group.asks_for_no_taints or objects.datacenter_kind == NUTANIX_DATACENTER):
        default = Taint(CONTROL_PLANE_ROLE if spec.minor >= 24 else MASTER_ROLE, Effect.NO_SCHEDULE)
        values = {**values, Field.TAINT: {default.identity: _setting("", name, document)}}
    return Profile(name, document.location, values, expected_nodes=str(group.count))


def _values(name: str, group: NodeGroup, document: Document) -> Values:
    labels, taints = field_at(document, "labels"), field_at(document, "taints")
    return {
        Field.LABEL: {key: _setting(value, name, labels.at(key)) for key, value in group.labels.items()},
        Field.TAINT: {
            declared.taint.identity: _setting(declared.value, name, taints.at(index))
            for index, declared in enumerate(group.taints)
        },
        Field.ANNOTATION: {},
    }


def _setting(value: str, profile: str, written: Document) -> Setting:
    return Setting(value, Source(Layer.PROFILE, profile, written.location))
