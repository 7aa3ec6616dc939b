"""The events of a node or a workload, and a node's last heartbeat."""

from datetime import datetime
from typing import NamedTuple

from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.backend.replies import decode
from nodeplan.cluster.kind import Metadata
from nodeplan.cluster.listing import list_all
from nodeplan.kube.node import Wire
from nodeplan.kube.resources import EVENTS, LEASES

_LEASE_NAMESPACE = "kube-node-lease"


class NodeEvent(NamedTuple):
    time: datetime | None
    """When it was last seen."""
    is_warning: bool
    reason: str
    message: str
    times: int
    source: str


class _Metadata(Wire, frozen=True):
    creation_timestamp: datetime | None = None


class _Series(Wire, frozen=True):
    count: int = 0
    last_observed_time: datetime | None = None


class _Source(Wire, frozen=True):
    component: str = ""


class _Event(Wire, frozen=True):
    """Writers of events.k8s.io fill in other fields than those of the core API."""

    metadata: _Metadata = _Metadata()
    type: str = ""
    reason: str = ""
    message: str = ""
    count: int = 0
    last_timestamp: datetime | None = None
    event_time: datetime | None = None
    series: _Series | None = None
    source: _Source = _Source()
    reporting_component: str = ""


class _Subject(Wire, frozen=True):
    kind: str = ""
    namespace: str = ""
    name: str = ""


class _SavedEvent(Wire, frozen=True):
    """What a snapshot keeps of an event, besides what is decoded: enough to find it again."""

    metadata: Metadata
    involved_object: _Subject = _Subject()


FAILED_CREATE = "reason=FailedCreate"
EVENT_SHAPES: list[type] = [_Event, _SavedEvent]


class _LeaseSpec(Wire, frozen=True):
    renew_time: datetime | None = None


class _Lease(Wire, frozen=True):
    spec: _LeaseSpec = _LeaseSpec()


async def read_events(backend: Backend, node: str) -> list[NodeEvent]:
    """The latest first. They are found by name, as kubelets give that for the node's UID too."""
    return await _read_events(backend, f"involvedObject.kind=Node,involvedObject.name={node}")


async def read_failed_create(backend: Backend, kind: str, namespace: str, name: str) -> str:
    """What a controller last said when it could not create a pod. Empty if it said nothing."""
    about = f"involvedObject.kind={kind},involvedObject.namespace={namespace},involvedObject.name={name}"
    return next((event.message for event in await _read_events(backend, f"{about},{FAILED_CREATE}")), "")


async def _read_events(backend: Backend, selector: str) -> list[NodeEvent]:
    events = map(_node_event, await list_all(backend, EVENTS, _Event, field_selector=selector))
    return sorted(events, key=lambda event: event.time.timestamp() if event.time else 0, reverse=True)


async def read_heartbeat(backend: Backend, node: str) -> datetime | None:
    """When the kubelet last renewed its Lease, which it does far more often than it reports a status."""
    return decode(await backend.get(LEASES, node, _LEASE_NAMESPACE), _Lease).spec.renew_time


def _node_event(event: _Event) -> NodeEvent:
    series = event.series or _Series()
    time = series.last_observed_time or event.last_timestamp or event.event_time
    return NodeEvent(
        time or event.metadata.creation_timestamp,
        event.type == "Warning",
        event.reason,
        event.message,
        series.count or event.count or 1,
        event.source.component or event.reporting_component,
    )
