"""Everything besides nodes that the impact of a plan depends on, read once."""

from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from msgspec import field

from nodeplan.backend.errors import BackendError
from nodeplan.backend.protocol import Backend
from nodeplan.cluster.budgets import Budgets, ObjectMetadata, list_budgets
from nodeplan.cluster.listing import list_all
from nodeplan.cluster.pods import Pod, list_pods
from nodeplan.kube.constraints import NAME_FIELD, Affinity, Constraints, PodSpec, Term
from nodeplan.kube.node import Wire
from nodeplan.kube.resources import DAEMON_SETS, DISRUPTION_BUDGETS, VOLUMES, Resource
from nodeplan.kube.selectors import Requirement

_Read = TypeVar("_Read")
_ANY_NAME = (Requirement(NAME_FIELD, "Exists"),)


class Volume(NamedTuple):
    """A persistent volume that only some nodes can reach."""

    name: str
    affinity: Affinity
    claim: str
    """`namespace/name`, or empty if it is not bound."""


@dataclass(frozen=True, slots=True)
class Workloads:
    pods: Sequence[Pod]
    """Those on a node, in the order listed. Finished, terminating and mirror pods are left out."""
    daemon_sets: Mapping[str, Constraints]
    """Each one's template, by the name that its pods have as `workload`."""
    budgets: Budgets
    volumes: Sequence[Volume]
    unread: Mapping[Resource, str]
    """The kinds that could not be read, each with the cause. Their fields above are empty."""


class _Template(Wire, frozen=True):
    spec: PodSpec = field(default_factory=PodSpec)


class _DaemonSetSpec(Wire, frozen=True):
    template: _Template = field(default_factory=_Template)


class _DaemonSet(Wire, frozen=True):
    metadata: ObjectMetadata
    spec: _DaemonSetSpec = field(default_factory=_DaemonSetSpec)


class _VolumeAffinity(Wire, frozen=True):
    required: Affinity | None = None


class _ClaimReference(Wire, frozen=True):
    namespace: str = ""
    name: str = ""


class _VolumeSpec(Wire, frozen=True):
    node_affinity: _VolumeAffinity = _VolumeAffinity()
    claim_ref: _ClaimReference | None = None


class _VolumeStatus(Wire, frozen=True):
    phase: str = ""


class _Volume(Wire, frozen=True):
    metadata: ObjectMetadata
    spec: _VolumeSpec = _VolumeSpec()
    status: _VolumeStatus = _VolumeStatus()

    @property
    def claim(self) -> str:
        # A released volume keeps its old claim's name, which a new claim may have taken since.
        claim = None if self.status.phase in ("Released", "Failed") else self.spec.claim_ref
        return f"{claim.namespace}/{claim.name}" if claim else ""


async def _list_daemon_sets(backend: Backend) -> dict[str, Constraints]:
    return {
        f"DaemonSet {found.metadata.namespace}/{found.metadata.name}": template.as_template(daemon=True)
        for found in await list_all(backend, DAEMON_SETS, _DaemonSet)
        if found.metadata.deletion_timestamp is None
        for template in [found.spec.template.spec]
    }


def _by_labels_only(affinity: Affinity) -> Affinity:
    """The scheduler checks a volume against a node's labels alone, so any `matchFields` holds."""
    return Affinity(
        tuple(Term(term.match_expressions, term.match_fields and _ANY_NAME) for term in affinity.terms)
    )


async def _list_volumes(backend: Backend) -> list[Volume]:
    return [
        Volume(found.metadata.name, _by_labels_only(affinity), found.claim)
        for found in await list_all(backend, VOLUMES, _Volume)
        if (affinity := found.spec.node_affinity.required) is not None
    ]


async def load_workloads(backend: Backend) -> Workloads:
    """Raises BackendError if pods cannot be read. Failing to read any other kind is recorded instead."""
    unread: dict[Resource, str] = {}

    async def attempt(resource: Resource, reading: Awaitable[_Read], otherwise: _Read) -> _Read:
        try:
            return await reading
        except BackendError as error:
            unread[resource] = str(error)
            return otherwise

    pods = await list_pods(backend)
    return Workloads(
        pods=[pod for pod in pods if pod.node and not (pod.finished or pod.terminating or pod.mirror)],
        daemon_sets=await attempt(DAEMON_SETS, _list_daemon_sets(backend), {}),
        budgets=await attempt(DISRUPTION_BUDGETS, list_budgets(backend), Budgets()),
        volumes=await attempt(VOLUMES, _list_volumes(backend), []),
        unread=unread,
    )
