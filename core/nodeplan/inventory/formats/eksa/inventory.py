"""A cluster file of any provider as an inventory: a profile for the control plane and each worker group."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nodeplan.errors import InputError, Problem
from nodeplan.files.tree import Document
from nodeplan.files.validation import validated
from nodeplan.inventory.formats.eksa.fields import field_at
from nodeplan.inventory.formats.eksa.group_warnings import group_warnings
from nodeplan.inventory.formats.eksa.membership import CAPI, Membership
from nodeplan.inventory.formats.eksa.node_groups import (
    CONTROL_PLANE,
    CONTROL_PLANE_ROLE,
    OLD_CONTROL_PLANE_ROLE,
    WORKERS,
    NodeGroup,
    NodeGroups,
    NodeGroupsSpec,
)
from nodeplan.inventory.formats.eksa.objects import NUTANIX_DATACENTER, Objects, checked
from nodeplan.inventory.formats.eksa.referenced import WorkerPlacement
from nodeplan.inventory.model import Inventory, Profile, ResolvedNode
from nodeplan.inventory.values import NO_VALUES, Layer, Setting, Source, Values
from nodeplan.kube.node import Effect, Field, Node, Taint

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
        default = Taint(
            CONTROL_PLANE_ROLE if spec.minor >= 24 else OLD_CONTROL_PLANE_ROLE, Effect.NO_SCHEDULE
        )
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
