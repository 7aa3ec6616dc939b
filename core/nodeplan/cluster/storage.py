"""Volumes, claims and drivers: as much of them as decides where a pod can run."""

from typing import NamedTuple

from msgspec import field

from nodeplan.cluster.kind import Kind, Metadata
from nodeplan.kube import resources, topology
from nodeplan.kube.constraints import NAME_FIELD, Affinity, Term
from nodeplan.kube.node import Quantities, Wire
from nodeplan.kube.pod_spec import MIGRATED_DRIVERS, BuiltInDisks, Resources
from nodeplan.kube.quantity import thousandths
from nodeplan.kube.selectors import Requirement

ZONE_LABELS = {key: keys[0] for keys in (topology.ZONE_LABELS, topology.REGION_LABELS) for key in keys}
"""Each with its current spelling."""
_MIGRATED = dict(MIGRATED_DRIVERS.values())
_ANY_NAME = (Requirement(NAME_FIELD, "Exists"),)


class Volume(NamedTuple):
    name: str
    affinity: Affinity | None
    claim: str
    """`namespace/name`, or empty if it is not bound."""
    zones: tuple[tuple[str, tuple[str, ...]], ...]
    """Its zone and region labels, each with the values that it allows."""
    driver: str
    handle: str
    storage_class: str
    is_free: bool
    size: int
    is_built_in_disk: bool
    """It is attached to a node, though by no CSI driver."""


class Claim(NamedTuple):
    volume: str
    """Empty until the binding is complete."""
    is_prebound: bool
    storage_class: str
    selected_node: str
    for_one_pod: bool
    is_lost: bool
    is_deleting: bool
    size: int
    is_shared: bool = False
    """Whether pods on several nodes can mount it at once."""
    for_one_node: bool = False


class Driver(NamedTuple):
    """A CSIDriver. The defaults hold for a driver that has no such object."""

    tracks_capacity: bool = False
    attaches: bool = True
    must_be_installed: bool = False
    """The scheduler keeps its volumes off the nodes that lack it."""


class StorageClass(NamedTuple):
    driver: str
    """Empty if it cannot make volumes."""
    waits_for_pod: bool
    topologies: Affinity | None
    is_default: bool


class Attachment(NamedTuple):
    node: str
    volume: str


class _Annotations(Wire, frozen=True):
    bind_completed: str | None = field(default=None, name="pv.kubernetes.io/bind-completed")
    selected_node: str = field(default="", name="volume.kubernetes.io/selected-node")
    is_default: str = field(default="", name="storageclass.kubernetes.io/is-default-class")


class _Metadata(Metadata, frozen=True):
    annotations: _Annotations = _Annotations()


class _Phase(Wire, frozen=True):
    phase: str = ""


class _VolumeAffinity(Wire, frozen=True):
    required: Affinity | None = None


class _ClaimReference(Wire, frozen=True):
    namespace: str = ""
    name: str = ""


class _Csi(Wire, frozen=True):
    driver: str = ""
    volume_handle: str = ""


class _VolumeSpec(BuiltInDisks, frozen=True):
    node_affinity: _VolumeAffinity = _VolumeAffinity()
    claim_ref: _ClaimReference | None = None
    storage_class_name: str = ""
    capacity: Quantities = {}
    csi: _Csi | None = None


class _Volume(Wire, frozen=True):
    metadata: Metadata
    spec: _VolumeSpec = field(default_factory=_VolumeSpec)
    status: _Phase = _Phase()


def _by_labels_only(affinity: Affinity) -> Affinity:
    """The scheduler checks a volume against a node's labels alone, so any `matchFields` holds."""
    return Affinity(
        tuple(Term(term.match_expressions, term.match_fields and _ANY_NAME) for term in affinity.terms)
    )


def _size(quantities: Quantities) -> int:
    """0 if it cannot be read. It matters only to a claim that looks for a volume, which is in doubt."""
    try:
        return thousandths(str(quantities.get("storage", 0))) // 1000
    except ValueError:
        return 0


def _volume(wire: _Volume) -> Volume:
    spec, labels = wire.spec, wire.metadata.labels
    # A released volume keeps its old claim's name, which a new claim may have taken since.
    is_released = wire.status.phase in ("Released", "Failed")
    claim = None if is_released else spec.claim_ref
    csi = spec.csi or _Csi(*spec.migrated or ())
    return Volume(
        wire.metadata.name,
        affinity=spec.node_affinity.required and _by_labels_only(spec.node_affinity.required),
        claim=f"{claim.namespace}/{claim.name}" if claim else "",
        zones=tuple((key, tuple(labels[key].split("__"))) for key in ZONE_LABELS if labels.get(key)),
        driver=csi.driver,
        handle=csi.volume_handle,
        storage_class=spec.storage_class_name,
        is_free=not (claim or is_released),
        size=_size(spec.capacity),
        is_built_in_disk=bool(spec.iscsi or spec.rbd or spec.fc),
    )


class _ClaimSpec(Wire, frozen=True):
    volume_name: str = ""
    storage_class_name: str = ""
    access_modes: tuple[str, ...] = ()
    resources: Resources = field(default_factory=Resources)


class _Claim(Wire, frozen=True):
    metadata: _Metadata
    spec: _ClaimSpec = field(default_factory=_ClaimSpec)
    status: _Phase = _Phase()


def _claim(wire: _Claim) -> Claim:
    spec, annotations = wire.spec, wire.metadata.annotations
    is_complete = annotations.bind_completed is not None or wire.status.phase == "Bound"
    return Claim(
        volume=spec.volume_name if is_complete else "",
        is_prebound=bool(spec.volume_name),
        storage_class=spec.storage_class_name,
        selected_node=annotations.selected_node,
        for_one_pod="ReadWriteOncePod" in spec.access_modes,
        is_lost=wire.status.phase == "Lost",
        is_deleting=wire.metadata.deletion_timestamp is not None,
        size=_size(spec.resources.requests),
        is_shared=not {"ReadWriteMany", "ReadOnlyMany"}.isdisjoint(spec.access_modes),
        for_one_node=set(spec.access_modes) == {"ReadWriteOnce"},
    )


class _TopologyLabel(Wire, frozen=True):
    key: str
    values: tuple[str, ...] = ()


class _Topology(Wire, frozen=True):
    match_label_expressions: tuple[_TopologyLabel, ...] = ()


class _StorageClass(Wire, frozen=True):
    metadata: _Metadata
    provisioner: str = ""
    volume_binding_mode: str = ""
    allowed_topologies: tuple[_Topology, ...] = ()


def _storage_class(wire: _StorageClass) -> StorageClass:
    terms = tuple(
        Term(tuple(Requirement(it.key, "In", it.values) for it in topology.match_label_expressions))
        for topology in wire.allowed_topologies
    )
    driver = _MIGRATED.get(wire.provisioner, wire.provisioner)
    return StorageClass(
        driver="" if driver == "kubernetes.io/no-provisioner" else driver,
        waits_for_pod=wire.volume_binding_mode == "WaitForFirstConsumer",
        topologies=Affinity(terms) if terms else None,
        is_default=wire.metadata.annotations.is_default == "true",
    )


class _Allocatable(Wire, frozen=True):
    count: int | None = None


class _Driver(Wire, frozen=True):
    name: str = ""
    allocatable: _Allocatable = _Allocatable()


class _Source(Wire, frozen=True):
    persistent_volume_name: str = ""


class _CsiSpec(Wire, frozen=True):
    """The fields of a CSINode, a CSIDriver and a VolumeAttachment."""

    drivers: tuple[_Driver, ...] | None = None
    storage_capacity: bool = False
    attach_required: bool = True
    prevent_pod_scheduling_if_missing: bool = False
    node_name: str = ""
    source: _Source = _Source()


class _CsiObject(Wire, frozen=True):
    metadata: Metadata
    spec: _CsiSpec = _CsiSpec()


def _limits(wire: _CsiObject) -> dict[str, int | None]:
    return {driver.name: driver.allocatable.count for driver in wire.spec.drivers or ()}


def _driver(wire: _CsiObject) -> Driver:
    spec = wire.spec
    return Driver(spec.storage_capacity, spec.attach_required, spec.prevent_pod_scheduling_if_missing)


VOLUME_KIND = Kind(resources.VOLUMES, _Volume, _volume)
CLAIM_KIND = Kind(resources.CLAIMS, _Claim, _claim)
STORAGE_CLASS_KIND = Kind(resources.STORAGE_CLASSES, _StorageClass, _storage_class)
VOLUME_LIMIT_KIND = Kind(resources.CSI_NODES, _CsiObject, _limits)
"""For each node, its drivers, each with the most volumes if it has a limit."""
DRIVER_KIND = Kind(resources.CSI_DRIVERS, _CsiObject, _driver)
ATTACHMENT_KIND: Kind[Attachment] = Kind(
    resources.VOLUME_ATTACHMENTS,
    _CsiObject,
    lambda it: Attachment(it.spec.node_name, it.spec.source.persistent_volume_name),
)
