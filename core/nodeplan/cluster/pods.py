"""Reading pods into a form small enough to hold 150,000: few fields, and equal parts shared."""

import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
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
from nodeplan.kube.known_fields import strict, unheard_of, without_unread
from nodeplan.kube.needs import Needs, needs_of
from nodeplan.kube.node import Quantities, Wire
from nodeplan.kube.pod_spec import Container, PodSpec, Resources
from nodeplan.kube.quantity import in_units, thousandths
from nodeplan.kube.requests import Amounts, largest, pod_requests, requested
from nodeplan.kube.resources import PODS

_Shared = TypeVar("_Shared", bound=Hashable)

Labels = tuple[tuple[str, str], ...]
NOT_STARTED = 2**40
"""Later than any real start."""
NO_OWNER = "it has no owner, so nothing creates it again"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"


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
    safe_to_evict: str = ""
    """The value of Cluster Autoscaler's annotation."""
    do_not_disrupt: str = ""
    """The value of Karpenter's."""
    started: int = NOT_STARTED
    """When its kubelet took it on. Among equals, the last to start is preempted first."""
    ready_since: int = 0
    """In seconds since 1970. 0 if it is not ready, or does not say."""
    grace_period: int = 30
    """The seconds that it gets to stop."""
    is_fault_tolerant: bool = False
    """A Ray head that keeps its state elsewhere."""
    is_edited: bool = False
    """Its spec was changed after admission. A server before 1.33 does not say."""
    is_autoscaled: bool = False
    """A VerticalPodAutoscaler set its requests."""
    saved_at: float = 0
    """The time of its snapshot, if it is from one."""

    @property
    def age(self) -> float:
        """The seconds from its creation until now, or until the snapshot that it is from."""
        return (self.saved_at or time.time()) - self.created

    def is_available(self, min_ready_seconds: int) -> bool:
        """Whether it has been ready for as long as its workload's `minReadySeconds` asks."""
        has_lasted = not min_ready_seconds or self.ready_since + min_ready_seconds <= time.time()
        return self.ready and not self.terminating and has_lasted

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def do_not_evict(self) -> str:
        """An annotation that asks autoscalers to leave it alone, as `key=value`."""
        if self.safe_to_evict == "false":
            return f"{SAFE_TO_EVICT}=false"
        return "" if self.do_not_disrupt in ("", "false") else f"{DO_NOT_DISRUPT}={self.do_not_disrupt}"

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
    safe_to_evict: str = field(default="", name=SAFE_TO_EVICT)
    do_not_disrupt: str = field(default="", name=DO_NOT_DISRUPT)
    ray_fault_tolerance: str = field(default="", name="ray.io/ft-enabled")
    vpa_updates: str | None = None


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


class _DeviceAmount(Wire, frozen=True):
    name: str = ""
    quantity: str | float = 0
    per_pod: str | float = 0
    per_container: str | float = 0


class _DeviceResources(Wire, frozen=True):
    """The cpu and memory that a ResourceClaim takes of the node. 1.36 has `resources`, and 1.37 the rest."""

    containers: tuple[str, ...] = ()
    resources: Quantities = {}
    mapping: tuple[_DeviceAmount, ...] = ()
    overhead: tuple[_DeviceAmount, ...] = ()

    def amounts(self) -> Iterator[tuple[str, int]]:
        written = [(name, amount, 1) for name, amount in self.resources.items()]
        for each in self.mapping + self.overhead:
            written += [(each.name, each.quantity, 1), (each.name, each.per_pod, 1)]
            written.append((each.name, each.per_container, len(self.containers)))
        return ((name, times * in_units(name, thousandths(str(amount)))) for name, amount, times in written)


class _Status(Wire, frozen=True):
    phase: str = ""
    reason: str = ""
    nominated_node_name: str = ""
    start_time: datetime | None = None
    conditions: tuple[_Condition, ...] = ()
    init_container_statuses: tuple[_ContainerStatus, ...] = ()
    container_statuses: tuple[_ContainerStatus, ...] = ()
    resources: Resources | None = None
    allocated_resources: Quantities | None = None
    node_allocatable_resource_claim_statuses: tuple[_DeviceResources, ...] = ()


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


def _portable_needs(spec: PodSpec, owner: Owner | None) -> Needs:
    """Without what ties the pod to the node that it is on, so that the pods of a workload are equal."""
    is_daemon = owner is not None and owner.kind == "DaemonSet"
    if spec.node_name:
        # A DaemonSet overwrites its pod's node affinity with the node's name.
        spec = replace(spec.with_required(None) if is_daemon else spec, node_name="")
    return _of_daemon(needs_of(spec)) if is_daemon else needs_of(spec)


@lru_cache(maxsize=1024)
def _of_daemon(needs: Needs) -> Needs:
    return needs_of(needs.spec.of_daemon())


def _held_requests(spec: PodSpec, status: _Status, needs: Needs) -> Amounts:
    held = _resized(spec, status)
    requests = needs.requests if held is spec else _shared(pod_requests(held))
    if not status.node_allocatable_resource_claim_statuses:
        return requests
    total, whole_pod = Counter(dict(requests)), spec.resources.requests if spec.resources else {}
    for claim in status.node_allocatable_resource_claim_statuses:
        for name, amount in claim.amounts():
            total[name] += 0 if name in whole_pod else amount
    return _shared(tuple(sorted((+total).items())))


def _resized(spec: PodSpec, status: _Status) -> PodSpec:
    """During a resize, a pod or container holds the most of what it asks, was granted and really has."""
    actual = {
        each.name: (each.resources.requests, each.allocated_resources)
        for each in (*status.init_container_statuses, *status.container_statuses)
        if each.resources is not None
    }
    if not (spec.resources and (status.resources or status.allocated_resources)) and (
        not actual
        or all(
            amounts == container.resources.requests
            for container in spec.all_containers
            for amounts in actual.get(container.name, ())
        )
    ):
        return spec
    refused = any(
        (each.type, each.reason) == ("PodResizePending", "Infeasible") for each in status.conditions
    )

    def resized(container: Container) -> Container:
        if container.name not in actual:
            return container
        most = largest(*actual[container.name], {} if refused else requested(container))
        return replace(container, resources=Resources(most))

    if whole := spec.resources:
        granted = status.resources.requests if status.resources else {}, status.allocated_resources or {}
        most = largest(*granted, {} if refused else whole.requests)
        whole = Resources(
            {name: most.get(name, asked) for name, asked in whole.requests.items()}, whole.limits
        )
    init = tuple(resized(each) if each.is_sidecar else each for each in spec.init_containers)
    return replace(
        spec, containers=tuple(map(resized, spec.containers)), init_containers=init, resources=whole
    )


def _compact(wire: _WirePod) -> Pod:
    metadata, spec, status = wire.metadata, without_unread(wire.spec), wire.status
    owner = metadata.controller
    needs = _portable_needs(spec, owner)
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
        safe_to_evict=_shared(metadata.annotations.safe_to_evict),
        do_not_disrupt=_shared(metadata.annotations.do_not_disrupt),
        started=int(status.start_time.timestamp()) if status.start_time else NOT_STARTED,
        ready_since=int(since.timestamp()) if ready and since else 0,
        grace_period=spec.termination_grace_period_seconds,
        is_fault_tolerant=metadata.annotations.ray_fault_tolerance == "true",
        # Deleting a pod raises its generation too.
        is_edited=metadata.generation > (2 if metadata.deletion_timestamp else 1),
        is_autoscaled=metadata.annotations.vpa_updates is not None,
    )


def _salvage(content: bytes, cause: str) -> Pod:
    """Keeps each field that can be read, so that the pod still shows on its node, and marks the pod."""
    written = decode(content, dict[str, Any])
    try:
        wire = msgspec.convert(written, _WirePod)
    except msgspec.ValidationError as error:
        cause = f"{str(error).replace('$.', '')}."
    else:
        return _compact(replace(wire, spec=replace(wire.spec, unheard_of=unheard_of(written.get("spec")))))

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


POD_KIND = Kind(
    PODS, strict(_WirePod), _compact, _salvage, as_of=lambda pod, time: replace(pod, saved_at=time)
)


async def list_pods(backend: Backend, *, node: str = "") -> list[Pod]:
    """Every pod, or every pod on one node."""
    return list((await read_kind(backend, POD_KIND, node and f"spec.nodeName={node}")).values())
