"""Nodes of another size than any that the cluster has."""

import dataclasses
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from nodeplan.cluster.state import ClusterState
from nodeplan.errors import NodeplanError
from nodeplan.kube.node import Node
from nodeplan.kube.quantity import spell_amount, thousandths
from nodeplan.text import suggestion

_NATIVE = ("cpu", "memory", "pods", "ephemeral-storage")
_LEAST_MEMORY = 2**20


def parse_size(text: str) -> dict[str, str]:
    """From `cpu=32,memory=128Gi`. Raises ValueError."""
    size: dict[str, str] = {}
    for part in text.split(","):
        name, sign, amount = (each.strip() for each in part.partition("="))
        if not (name and sign):
            raise ValueError(f"{part!r} is not RESOURCE=AMOUNT. Write one such as cpu=32,memory=128Gi.")
        if not (name in _NATIVE or "/" in name or name.startswith("hugepages-")):
            hint = suggestion(name, _NATIVE) or " A device has a prefix, as in nvidia.com/gpu."
            raise ValueError(f"{name!r} is not a resource of a node.{hint}")
        if name in size:
            raise ValueError(f"{name} is given twice.")
        if thousandths(amount) < 1000 * _LEAST_MEMORY and name == "memory":
            raise ValueError(f"memory={amount} is in bytes. Add a unit, as in 128Gi.")
        size[name] = amount
    return size


def resized(node: Node, size: Mapping[str, str]) -> Node:
    """The node with that capacity. It reserves as much for the system as before, and has no instance type."""
    status = node.status
    allocatable = dict(status.allocatable or status.capacity)
    for name, amount in size.items():
        try:
            usable = thousandths(str(allocatable.get(name, 0)))
            reserved = max(thousandths(str(status.capacity.get(name, 0))) - usable, 0)
        except ValueError as error:
            raise NodeplanError(f"The size of node {node.name} cannot be read: {error}") from error
        if (left := thousandths(amount) - reserved) < 0:
            kept = spell_amount(name, reserved if name == "cpu" else reserved // 1000)
            raise NodeplanError(
                f"{name}={amount} is less than the {kept} that {node.name} keeps for its system."
            )
        allocatable[name] = f"{left}m" if name == "cpu" else left // 1000
    labels = {key: "other" if key.endswith("/instance-type") else value for key, value in node.labels.items()}
    status = replace(status, allocatable=allocatable, capacity=status.capacity | dict(size))
    return replace(node, metadata=replace(node.metadata, labels=labels), status=status)


def knowing(state: ClusterState, added: Iterable[tuple[Node, str]]) -> ClusterState:
    """The state in which each resource of the added nodes is listed, if only as 0, so that it is counted."""
    nodes = dict(state.nodes)
    for node, like in added:
        status = nodes[like].status
        if new := node.status.allocatable.keys() - (listed := status.allocatable or status.capacity).keys():
            nodes[like] = replace(
                nodes[like], status=replace(status, allocatable=dict.fromkeys(new, 0) | listed)
            )
    return state if nodes == state.nodes else dataclasses.replace(state, nodes=nodes)
