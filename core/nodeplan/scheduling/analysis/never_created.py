"""The replicas that are not even Pending, because their controller has not created them."""

from contextlib import suppress
from typing import Any

from msgspec import Struct

from nodeplan.cluster.backend.errors import BackendError
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.health.events import read_failed_create
from nodeplan.cluster.namespaces import QUOTA_KIND
from nodeplan.cluster.pods import WorkloadKey
from nodeplan.cluster.state import ClusterState
from nodeplan.cluster.workloads import Workload
from nodeplan.scheduling.simulator.unknowns import Unknowns
from nodeplan.tasks import concurrently

_MOST_EVENT_READS = 20


class NeverCreated(Struct, frozen=True):
    workload: WorkloadKey
    missing: int
    wanted: int
    message: str

    def __str__(self) -> str:
        return f"{self.workload}: {self.missing:,} of {self.wanted:,} pods not created. {self.message}"

    def as_json(self) -> dict[str, Any]:
        counts = {"missing": self.missing, "wanted": self.wanted}
        return {"workload": str(self.workload), **counts, "message": self.message}


async def never_created(state: ClusterState, backend: Backend) -> list[NeverCreated]:
    """Only a Deployment and a ReplicaSet keep the refusal in their status, so the others' events are read."""
    short = _short_of_pods(state)
    unknowns = Unknowns(state, ()) if short else None

    async def explained(entry: tuple[int, Workload]) -> NeverCreated:
        number, workload = entry
        refusal = workload.failed_create
        if number < _MOST_EVENT_READS and workload.kind not in ("Deployment", "ReplicaSet"):
            with suppress(BackendError):
                refusal = await read_failed_create(backend, workload.kind, workload.namespace, workload.name)
        assert unknowns
        message = (
            _waiting_in_order(state, workload)
            or (refusal and f"The API server refused: {refusal}")
            or unknowns.refusal_of(workload.namespace, workload.needs)
            or _other_cause(state, workload)
        )
        return NeverCreated(workload.key, short[workload], workload.wanted, message)

    return await concurrently(explained, list(enumerate(short)), 4)


def _short_of_pods(state: ClusterState) -> dict[Workload, int]:
    short = {}
    for key, workload in sorted(state.workloads.items()):
        if key.kind == "ReplicaSet" and _is_of_a_deployment(state, workload):
            continue
        missing = workload.wanted - max(workload.created, len(state.replicas.pods.get(key, ())))
        if missing > 0:
            short[workload] = missing
    return short


def _is_of_a_deployment(state: ClusterState, replica_set: Workload) -> bool:
    name = replica_set.name.removesuffix(f"-{dict(replica_set.labels).get('pod-template-hash')}")
    return (
        name != replica_set.name and WorkloadKey("Deployment", replica_set.namespace, name) in state.workloads
    )


def _waiting_in_order(state: ClusterState, workload: Workload) -> str:
    pods = sorted(state.replicas.pods.get(workload.key, ()), key=lambda pod: pod.ordinal)
    for ordinal, pod in enumerate(pods, workload.first_ordinal) if workload.is_ordered else ():
        if pod.ordinal == ordinal and not pod.ready:
            return f"It creates its pods in order, and waits for {pod.name} to be ready."
    return ""


def _other_cause(state: ClusterState, workload: Workload) -> str:
    if workload.replaces_when_ended:
        for pod in state.pods:
            if pod.terminating and pod.workload == workload.key:
                return f"It waits for {pod.name} on {pod.node} to finish terminating."
    if workload.paused:
        return "It is paused."
    for quota in state.of(QUOTA_KIND).values():
        if quota.namespace == workload.namespace and quota.is_exceeded:
            return f"Its namespace is over the quota {quota.name}."
    return "No refusal is known. Its controller has not got to it yet, or is not running."
