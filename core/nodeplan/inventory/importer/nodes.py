"""A node with the evidence that an import needs: who wrote each key, and what the node says of itself."""

from typing import Any

from msgspec import field

from nodeplan.kube.node import Node, NodeInfo, NodeMetadata, NodeSpec, NodeStatus, Wire


class _WrittenMetadata(Wire, frozen=True):
    labels: dict[str, Any] = field(default_factory=dict, name="f:labels")
    annotations: dict[str, Any] = field(default_factory=dict, name="f:annotations")


class _WrittenSpec(Wire, frozen=True):
    taints: dict[str, Any] | None = field(default=None, name="f:taints")


class _Written(Wire, frozen=True):
    metadata: _WrittenMetadata = field(default=_WrittenMetadata(), name="f:metadata")
    spec: _WrittenSpec = field(default=_WrittenSpec(), name="f:spec")


class ManagedFields(Wire, frozen=True):
    manager: str = ""
    written: _Written = field(default=_Written(), name="fieldsV1")


class _Metadata(NodeMetadata, frozen=True):
    managed_fields: tuple[ManagedFields, ...] = ()


class _Spec(NodeSpec, frozen=True):
    provider_id: object = field(default="", name="providerID")
    pod_cidr: object = field(default="", name="podCIDR")


class _Info(NodeInfo, frozen=True):
    machine_id: object = field(default="", name="machineID")
    system_uuid: object = field(default="", name="systemUUID")
    """The ids are not always text: people blank them out before they share a dump."""


class _Status(NodeStatus, frozen=True):
    node_info: _Info = _Info()


class ImportNode(Node, frozen=True):
    metadata: _Metadata
    spec: _Spec = _Spec()
    status: _Status = _Status()
