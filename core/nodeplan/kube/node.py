"""A live node. Only the fields declared here are decoded, which skips most of a node's bytes."""

from collections.abc import Callable, Mapping
from datetime import datetime
from enum import StrEnum
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import force_setattr, replace

from nodeplan.kube.quantity import in_units, thousandths

Quantities = dict[str, Any]
"""By resource, as written: text, or a number in a dump that was typed by hand."""


class Field(StrEnum):
    """The three things that nodeplan sets on a node."""

    LABEL = "label"
    TAINT = "taint"
    ANNOTATION = "annotation"

    @property
    def plural(self) -> str:
        return f"{self}s"

    def spell(self, key: str, value: str | None) -> str:
        """As kubectl writes it: `key=value`, or `key=value:Effect` for a taint. None leaves the value out."""
        if value is None:
            return key
        return str(Taint.from_identity(key, value)) if self is Field.TAINT else f"{key}={value}"


class Effect(StrEnum):
    NO_SCHEDULE = "NoSchedule"
    PREFER_NO_SCHEDULE = "PreferNoSchedule"
    NO_EXECUTE = "NoExecute"


class Wire(Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    """Base of the structs that API replies are decoded into. They hold no cycles, so need no collector."""


class Taint(Wire, frozen=True):
    key: str
    effect: str
    value: str = ""
    time_added: str | None = None

    @classmethod
    def from_identity(cls, identity: str, value: str) -> "Taint":
        key, _, effect = identity.rpartition(":")
        return cls(key, effect, value)

    @property
    def identity(self) -> str:
        """`key:Effect`. A node holds at most one taint for each."""
        return f"{self.key}:{self.effect}"

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else self.identity


class NodeMetadata(Wire, frozen=True):
    name: str
    uid: str = ""
    resource_version: str = ""
    creation_timestamp: datetime | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    deletion_timestamp: datetime | None = None


class NodeSpec(Wire, frozen=True):
    taints: tuple[Taint, ...] = ()
    unschedulable: bool = False


class NodeCondition(Wire, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_heartbeat_time: datetime | None = None
    last_transition_time: datetime | None = None


class NodeAddress(Wire, frozen=True):
    type: str = ""
    address: str = ""


class NodeInfo(Wire, frozen=True):
    kubelet_version: str = ""
    architecture: str = ""
    os_image: str = ""
    kernel_version: str = ""
    operating_system: str = ""
    container_runtime_version: str = ""
    boot_id: str = msgspec.field(default="", name="bootID")


class NodeImage(Wire, frozen=True):
    names: tuple[str, ...] | None = None
    size_bytes: float = 0


_shared_image: Callable[[NodeImage], NodeImage] = lru_cache(maxsize=16_384)(lambda image: image)


class NodeStatus(Wire, frozen=True):
    conditions: tuple[NodeCondition, ...] = ()
    addresses: tuple[NodeAddress, ...] = ()
    node_info: NodeInfo = NodeInfo()
    allocatable: Quantities = {}
    capacity: Quantities = {}
    declared_features: tuple[str, ...] = ()
    images: tuple[NodeImage, ...] = ()

    def __post_init__(self) -> None:
        # Images are most of a node's bytes, and much the same on every node.
        if self.images:
            force_setattr(self, "images", tuple(map(_shared_image, self.images)))


class Node(Wire, frozen=True):
    metadata: NodeMetadata
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def uid(self) -> str:
        return self.metadata.uid

    @property
    def labels(self) -> Mapping[str, str]:
        return self.metadata.labels

    @property
    def annotations(self) -> Mapping[str, str]:
        return self.metadata.annotations

    @property
    def taints(self) -> tuple[Taint, ...]:
        return self.spec.taints

    @property
    def readiness(self) -> str:
        """`Ready`, `NotReady`, or `Unknown` where no kubelet has reported, as kubectl says it."""
        for condition in self.status.conditions:
            if condition.type == "Ready":
                return "Ready" if condition.status == "True" else "NotReady"
        return "Unknown"

    @property
    def is_schedulable(self) -> bool:
        return not self.spec.unschedulable and self.readiness != "NotReady"

    @property
    def is_unreachable(self) -> bool:
        """Whether its kubelet has stopped reporting, as opposed to reporting that it is not ready."""
        is_silent = any((each.type, each.status) == ("Ready", "Unknown") for each in self.status.conditions)
        return is_silent or any(taint.key == "node.kubernetes.io/unreachable" for taint in self.taints)

    def allocatable(self) -> dict[str, int]:
        """cpu in millicores, all else in whole units. Raises ValueError for a quantity that is not one."""
        # The API server fills in the capacity where a node reports no allocatable.
        written = self.status.allocatable or self.status.capacity
        return {name: in_units(name, thousandths(str(amount))) for name, amount in written.items()}

    def address(self, kind: str) -> str:
        return next((entry.address for entry in self.status.addresses if entry.type == kind), "")

    def values(self, field: Field) -> Mapping[str, str]:
        """The field's values by key. A taint's key is its identity."""
        if field is Field.TAINT:
            return {taint.identity: taint.value for taint in self.spec.taints}
        return self.metadata.labels if field is Field.LABEL else self.metadata.annotations

    def with_values(self, field: Field, values: Mapping[str, str | None]) -> "Node":
        """A copy with these keys set, or removed by None. Other taints keep their order and `timeAdded`."""
        if not values:
            return self
        merged = {key: value for key, value in {**self.values(field), **values}.items() if value is not None}
        if field is not Field.TAINT:
            return replace(self, metadata=replace(self.metadata, **{field.plural: merged}))
        untouched = {taint.identity: taint for taint in self.spec.taints if taint.identity not in values}
        taints = tuple(untouched.get(key) or Taint.from_identity(key, value) for key, value in merged.items())
        return replace(self, spec=replace(self.spec, taints=taints))
