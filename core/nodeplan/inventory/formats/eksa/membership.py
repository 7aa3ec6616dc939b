"""Which group a live node is in. No label says so: Cluster API's annotations do, or better its Machines."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from nodeplan.inventory.formats.eksa.node_groups import CONTROL_PLANE_ROLE, OLD_CONTROL_PLANE_ROLE
from nodeplan.kube.node import Node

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
        has_role = CONTROL_PLANE_ROLE in node.labels or OLD_CONTROL_PLANE_ROLE in node.labels
        return [self.control_plane] if has_role else []


def _is_set_of(deployment: str, machine_set: str) -> bool:
    """Never by prefix, or `md-1` would claim `md-1-gpu`."""
    if len(machine_set) == _LONGEST_NAME:
        kept = _LONGEST_NAME - _RANDOM_CHARACTERS
        return machine_set[:kept] == f"{deployment}-"[:kept]
    return machine_set.rpartition("-")[0] == deployment
