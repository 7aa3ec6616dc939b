"""Reading pods into a form small enough to hold 150,000: few fields, and equal parts shared."""

import time
from collections.abc import Callable, Hashable
from datetime import datetime
from functools import lru_cache
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.backend.replies import decode
from nodeplan.cluster.kind import Kind, Metadata, Owner, read_kind
from nodeplan.kube.constraints import Constraints
from nodeplan.kube.needs import Needs, needs_of
from nodeplan.kube.node import Quantities, Wire
from nodeplan.kube.pod_spec import Container, PodSpec, Resources
from nodeplan.kube.quantity import thousandths
from nodeplan.kube.requests import Amounts, pod_requests, requested
from nodeplan.kube.resources import PODS

_Shared = TypeVar("_Shared", bound=Hashable)

Labels = tuple[tuple[str, str], ...]
NOT_STARTED = 2**40
"""Later than any real start."""
NO_OWNER = "it has no owner, so nothing creates it again"
_SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
_DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"


class WorkloadKey(Struct, frozen=True, order=True, cache_hash=True, gc=False):
    """What names a workload. A pod with no controller is its own."""

    kind: str = ""
    namespace: str = ""
    name: str = ""

    @classmethod
    def stored_as(cls, text: str) -> "WorkloadKey":
        """From `Kind namespace/name`, as a roll's record has it."""
        kind, _, full_name = text.partition(" ")
        return cls(kind, *full_name.partition("/")[::2])

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}"

    def __str__(self) -> str:
        return f"{self.kind} {self.full_name}" if self.name else self.kind


class Pod(Struct, frozen=True, gc=False):
    namespace: str
    name: str
    uid: str = ""
    node: str = ""
    """Empty until the pod is scheduled."""
    workload: WorkloadKey = WorkloadKey()
    controller: Owner | None = None
    labels: Labels = ()
    needs: Needs = Needs()
    requests: Amounts = ()
    """What it holds on its node. During a resize, that can be more than its spec asks."""
    claims: tuple[str, ...] = ()
    phase: str = ""
    ready: bool = False
    mirror: bool = False
    uses_empty_dir: bool = False
    created: float = 0
    """In seconds since 1970."""
    deleted_at: float | None = None
    """When its grace period ends, if it is terminating."""
    nominated_node: str = ""
    containers: int = 0
    """With sidecars, as kubectl counts."""
    ready_containers: int = 0
    restarts: int = 0
    waiting: str = ""
    """Why it does not run, such as CrashLoopBackOff or Unschedulable."""
    do_not_evict: str = ""
    """The annotation that asks autoscalers to leave it alone, as `key=value`."""
    started: int = NOT_STARTED
    """When its kubelet took it on. Among equals, the last to start is preempted first."""
    ready_since: int = 0
    """In seconds since 1970. 0 if it is not ready, or does not say."""
    grace_period: int = 30
    """The seconds that it gets to stop."""
    is_fault_tolerant: bool = False
    """A Ray head that keeps its state elsewhere."""

    def is_available(self, min_ready_seconds: int) -> bool:
        """Whether it has been ready for as long as its workload's `minReadySeconds` asks."""
        has_lasted = not min_ready_seconds or self.ready_since + min_ready_seconds <= time.time()
        return self.ready and not self.terminating and has_lasted

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def controller_kind(self) -> str:
        return self.controller.kind if self.controller else ""

    @property
    def controller_name(self) -> str:
        return self.controller.name if self.controller else ""

    @property
    def constraints(self) -> Constraints:
        return self.needs.constraints

    @property
    def limits(self) -> Amounts:
        return self.needs.limits

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def terminating(self) -> bool:
        return self.deleted_at is not None

    @property
    def is_daemon(self) -> bool:
        return self.controller is not None and self.controller.kind == "DaemonSet"

    @property
    def ordinal(self) -> int:
        """Of a StatefulSet's pod."""
        number = self.name.rpartition("-")[2]
        return int(number) if number.isdecimal() else 0

    @property
    def leaves_in_a_drain(self) -> bool:
        """A mirror pod is its kubelet's, and a DaemonSet would put its pod back."""
        return not (self.mirror or self.is_daemon)

    @property
    def is_held(self) -> bool:
        """Whether it takes room on a node."""
        return bool(self.node) and self.phase not in ("Succeeded", "Failed")

    @property
    def is_unscheduled(self) -> bool:
        return not (self.node or self.finished or self.terminating)


class _Annotations(Wire, frozen=True):
    mirror: str | None = field(default=None, name="kubernetes.io/config.mirror")
    safe_to_evict: str = field(default="", name=_SAFE_TO_EVICT)
    do_not_disrupt: str = field(default="", name=_DO_NOT_DISRUPT)
    ray_fault_tolerance: str = field(default="", name="ray.io/ft-enabled")

    @property
    def do_not_evict(self) -> str:
        if self.safe_to_evict == "false":
            return f"{_SAFE_TO_EVICT}=false"
        return "" if self.do_not_disrupt in ("", "false") else f"{_DO_NOT_DISRUPT}={self.do_not_disrupt}"


class _Metadata(Metadata, frozen=True):
    annotations: _Annotations = _Annotations()
    creation_timestamp: datetime | None = None


class _Condition(Wire, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    last_transition_time: datetime | None = None


class _Waiting(Wire, frozen=True):
    reason: str = ""


class _State(Wire, frozen=True):
    waiting: _Waiting | None = None


class _ContainerStatus(Wire, frozen=True):
    name: str = ""
    ready: bool = False
    restart_count: int = 0
    state: _State = _State()
    resources: Resources | None = None
    allocated_resources: Quantities = {}


class _Status(Wire, frozen=True):
    phase: str = ""
    reason: str = ""
    nominated_node_name: str = ""
    start_time: datetime | None = None
    conditions: tuple[_Condition, ...] = ()
    init_container_statuses: tuple[_ContainerStatus, ...] = ()
    container_statuses: tuple[_ContainerStatus, ...] = ()


class _WirePod(Wire, frozen=True):
    metadata: _Metadata
    spec: PodSpec = field(default_factory=PodSpec)
    status: _Status = _Status()


# Bounded, so that a watch that runs for weeks does not keep the parts of pods that are gone.
_first: Callable[[Any], Any] = lru_cache(maxsize=32_768)(lambda value: value)


def _shared(value: _Shared) -> _Shared:
    first: _Shared = _first(value)
    return first


@lru_cache(maxsize=4096)
def _shared_labels(labels: Labels) -> Labels:
    return tuple(map(_shared, labels))


def _workload(metadata: Metadata, owner: Owner | None) -> WorkloadKey:
    if owner is None:
        return WorkloadKey("Pod", metadata.namespace, metadata.name)
    kind, name = owner.kind, owner.name
    # A Deployment names its ReplicaSets after itself and this label, which saves reading them.
    suffix = f"-{metadata.labels.get('pod-template-hash')}"
    if kind == "ReplicaSet" and name.endswith(suffix):
        kind, name = "Deployment", name.removesuffix(suffix)
    return _shared(WorkloadKey(kind, metadata.namespace, name))


def _portable(spec: PodSpec, owner: Owner | None) -> PodSpec:
    """Without what ties the pod to the node that it is on, so that the pods of a workload are equal."""
    if owner and owner.kind == "DaemonSet":
        # A DaemonSet overwrites its pod's node affinity with the node's name.
        spec = (spec.with_required(None) if spec.node_name else spec).of_daemon()
    return replace(spec, node_name="") if spec.node_name else spec


def _held_requests(spec: PodSpec, status: _Status, needs: Needs) -> Amounts:
    """During a resize, a container holds the most of what it asks, was granted and really has."""
    actual = {
        it.name: (it.resources.requests, it.allocated_resources)
        for it in (*status.init_container_statuses, *status.container_statuses)
        if it.resources is not None
    }
    if not actual or all(
        amounts == container.resources.requests
        for container in (*spec.init_containers, *spec.containers)
        for amounts in actual.get(container.name, ())
    ):
        return needs.requests
    refused = any(it.type == "PodResizePending" and it.reason == "Infeasible" for it in status.conditions)

    def resized(container: Container) -> Container:
        if container.name not in actual:
            return container
        sources = (*actual[container.name], {} if refused else requested(container))
        pairs = sorted(
            (pair for it in sources for pair in it.items()), key=lambda it: thousandths(str(it[1]))
        )
        return replace(container, resources=Resources(dict(pairs)))

    init = tuple(resized(it) if it.is_sidecar else it for it in spec.init_containers)
    held = replace(spec, containers=tuple(map(resized, spec.containers)), init_containers=init)
    return _shared(pod_requests(held))


def _compact(wire: _WirePod) -> Pod:
    metadata, spec, status = wire.metadata, wire.spec, wire.status
    owner = metadata.controller
    needs = needs_of(_portable(spec, owner))
    try:
        requests = _held_requests(spec, status, needs)
    except ValueError as error:
        requests, needs = needs.requests, replace(needs, unreadable=str(error))
    ready, since, waiting = False, None, status.reason
    for condition in status.conditions:
        if condition.type == "Ready":
            ready, since = condition.status == "True", condition.last_transition_time
        elif condition.type == "PodScheduled" and condition.status == "False":
            waiting = condition.reason
    running = [it.name for it in spec.containers] + [it.name for it in spec.init_containers if it.is_sidecar]
    restarts = ready_containers = 0
    for container in status.init_container_statuses + status.container_statuses:
        restarts += container.restart_count
        ready_containers += container.ready and container.name in running
        if container.state.waiting and not waiting:
            waiting = container.state.waiting.reason
    return Pod(
        namespace=_shared(metadata.namespace),
        name=metadata.name,
        uid=metadata.uid,
        node=_shared(spec.node_name),
        workload=_workload(metadata, owner),
        controller=_shared(owner),
        labels=_shared_labels(tuple(metadata.labels.items())),
        needs=needs,
        requests=requests,
        claims=spec.claims,
        phase=_shared(status.phase),
        ready=ready,
        mirror=metadata.annotations.mirror is not None,
        uses_empty_dir=any(volume.empty_dir is not None for volume in spec.volumes),
        created=metadata.creation_timestamp.timestamp() if metadata.creation_timestamp else 0,
        deleted_at=metadata.deletion_timestamp.timestamp() if metadata.deletion_timestamp else None,
        nominated_node=status.nominated_node_name,
        containers=len(running),
        ready_containers=ready_containers,
        restarts=restarts,
        waiting=waiting,
        do_not_evict=metadata.annotations.do_not_evict,
        started=int(status.start_time.timestamp()) if status.start_time else NOT_STARTED,
        ready_since=int(since.timestamp()) if ready and since else 0,
        grace_period=spec.termination_grace_period_seconds,
        is_fault_tolerant=metadata.annotations.ray_fault_tolerance == "true",
    )


def _salvage(content: bytes, cause: str) -> Pod:
    """Keeps each field that can be read, so that the pod still shows on its node, and marks the pod."""
    written = decode(content, dict[str, Any])

    def readable(part: str, shape: type[Wire], **given: str) -> Any:
        fields = dict(given)
        for name, value in written[part].items() if isinstance(written.get(part), dict) else ():
            try:
                msgspec.convert(given | {name: value}, shape)
            except msgspec.ValidationError:
                continue
            fields[name] = value
        return msgspec.convert(fields, shape)

    metadata = readable("metadata", _Metadata, name="")
    pod = _compact(_WirePod(metadata, readable("spec", PodSpec), readable("status", _Status)))
    return replace(pod, needs=replace(pod.needs, unreadable=cause))


POD_KIND = Kind(PODS, _WirePod, _compact, _salvage)


async def list_pods(backend: Backend, *, node: str = "") -> list[Pod]:
    """Every pod, or every pod on one node."""
    return list((await read_kind(backend, POD_KIND, node and f"spec.nodeName={node}")).values())
