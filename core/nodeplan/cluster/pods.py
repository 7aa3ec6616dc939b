"""Reading pods into a form small enough to hold 150,000: few fields, and equal parts shared."""

import asyncio
from collections.abc import Hashable
from typing import Any, TypeVar

from msgspec import Struct, field

from nodeplan.backend.protocol import Backend
from nodeplan.cluster.listing import list_pages, restarting
from nodeplan.kube.constraints import Constraints, PodSpec
from nodeplan.kube.node import Wire
from nodeplan.kube.resources import PODS

_Shared = TypeVar("_Shared", bound=Hashable)

Labels = tuple[tuple[str, str], ...]
NO_OWNER = "it has no owner, so nothing creates it again"


class Pod(Struct, frozen=True, gc=False):
    namespace: str
    name: str
    uid: str
    node: str
    """Empty until the pod is scheduled."""
    workload: str
    """As in `Deployment shop/web`. A pod with no controller is its own workload."""
    controller_kind: str
    labels: Labels
    constraints: Constraints
    claims: tuple[str, ...]
    phase: str
    ready: bool
    terminating: bool
    mirror: bool
    uses_empty_dir: bool

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def is_daemon(self) -> bool:
        return self.controller_kind == "DaemonSet"


class _Owner(Wire, frozen=True):
    kind: str = ""
    name: str = ""
    controller: bool = False


class _Annotations(Wire, frozen=True):
    mirror: str | None = field(default=None, name="kubernetes.io/config.mirror")


class _Metadata(Wire, frozen=True):
    name: str
    namespace: str = "default"
    uid: str = ""
    labels: dict[str, str] = {}
    annotations: _Annotations = _Annotations()
    owner_references: tuple[_Owner, ...] = ()
    deletion_timestamp: str | None = None


class _Claim(Wire, frozen=True):
    claim_name: str = ""


class _Volume(Wire, frozen=True):
    empty_dir: Wire | None = None
    persistent_volume_claim: _Claim | None = None


class _Spec(PodSpec, frozen=True):
    volumes: tuple[_Volume, ...] = ()


class _Condition(Wire, frozen=True):
    type: str = ""
    status: str = ""


class _Status(Wire, frozen=True):
    phase: str = ""
    conditions: tuple[_Condition, ...] = ()


class _WirePod(Wire, frozen=True):
    metadata: _Metadata
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = _Status()


_READY = _Condition("Ready", "True")


def _workload(metadata: _Metadata, owner: _Owner | None) -> str:
    if owner is None:
        return f"Pod {metadata.namespace}/{metadata.name}"
    kind, name = owner.kind, owner.name
    # A Deployment names its ReplicaSets after itself and this label, which saves reading them.
    suffix = f"-{metadata.labels.get('pod-template-hash')}"
    if kind == "ReplicaSet" and name.endswith(suffix):
        kind, name = "Deployment", name.removesuffix(suffix)
    return f"{kind} {metadata.namespace}/{name}"


class _Compactor:
    def __init__(self) -> None:
        self._seen: dict[Any, Any] = {}

    def _shared(self, value: _Shared) -> _Shared:
        first: _Shared = self._seen.setdefault(value, value)
        return first

    def compact(self, wire: _WirePod) -> Pod:
        metadata, spec, shared = wire.metadata, wire.spec, self._shared
        owner = next((owner for owner in metadata.owner_references if owner.controller), None)
        kind = owner.kind if owner else ""
        # A DaemonSet overwrites its pod's affinity with the node's name, which `node` already says.
        affinity = None if kind == "DaemonSet" else spec.required_affinity
        claims = (volume.persistent_volume_claim for volume in spec.volumes)
        return Pod(
            namespace=shared(metadata.namespace),
            name=metadata.name,
            uid=metadata.uid,
            node=shared(spec.node_name),
            workload=shared(_workload(metadata, owner)),
            controller_kind=shared(kind),
            labels=shared(tuple(map(shared, metadata.labels.items()))),
            constraints=shared(Constraints(spec.selector, affinity, shared(spec.tolerations))),
            claims=tuple(claim.claim_name for claim in claims if claim),
            phase=shared(wire.status.phase),
            ready=_READY in wire.status.conditions,
            terminating=metadata.deletion_timestamp is not None,
            mirror=metadata.annotations.mirror is not None,
            uses_empty_dir=any(volume.empty_dir is not None for volume in spec.volumes),
        )


async def list_pods(backend: Backend, *, node: str = "") -> list[Pod]:
    """Every pod, or every pod on one node. Each page is compacted before the next is read."""
    return await restarting(lambda: _list_once(backend, node))


async def _list_once(backend: Backend, node: str) -> list[Pod]:
    compactor = _Compactor()
    pods: list[Pod] = []
    async for page in list_pages(backend, PODS, _WirePod, field_selector=node and f"spec.nodeName={node}"):
        pods += map(compactor.compact, page.items)
        await asyncio.sleep(0)  # A backend that answers from memory would otherwise hold the loop.
    return pods
