"""A surge: one more replica of a Deployment while its pods are evicted, and where that is unsafe."""

import asyncio
import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec import Struct

from nodeplan.cluster.backend.errors import BackendError, Conflict, NotFound
from nodeplan.cluster.backend.protocol import FIELD_MANAGER, Backend
from nodeplan.cluster.backend.replies import decode
from nodeplan.cluster.budgets import Budget
from nodeplan.cluster.kind import Kind, Metadata
from nodeplan.cluster.namespaces import QUOTA_KIND
from nodeplan.cluster.operators import operator_of
from nodeplan.cluster.pods import POD_KIND, Pod, WorkloadKey
from nodeplan.cluster.state import ClusterState
from nodeplan.cluster.storage import CLAIM_KIND
from nodeplan.errors import NodeplanError
from nodeplan.kube.kinds import dig, dig_list
from nodeplan.kube.node import Wire
from nodeplan.kube.resources import AUTOSCALERS, CLAIMS, DEPLOYMENTS, PODS
from nodeplan.kube.selectors import LabelSelector
from nodeplan.tasks import briefly_until

MARK_KEY = "nodeplan-surge"
"""A label: a Deployment's annotations are copied to its ReplicaSet, and stay there."""
_MARK = re.compile(r"v1\.from-([0-9]{1,10})\.([0-9a-f]{8})")
_ATTEMPTS = 10
_NO_NODE = "the added pod would find no node while the old one runs"


class SurgeFailed(NodeplanError):
    pass


class Mark(NamedTuple):
    replicas: int
    """The count to go back to."""
    node_digest: str
    """A digest of the node whose drain added the replica. Its name can be too long for a label."""

    def __str__(self) -> str:
        return f"v1.from-{self.replicas}.{self.node_digest}"


def digest_of(node: str) -> str:
    return hashlib.sha256(node.encode()).hexdigest()[:8]


class _Spec(Wire, frozen=True):
    replicas: int = 1
    min_ready_seconds: int = 0
    selector: LabelSelector = LabelSelector()


class Deployment(Wire, frozen=True):
    metadata: Metadata
    spec: _Spec = _Spec()

    @property
    def key(self) -> WorkloadKey:
        return WorkloadKey("Deployment", self.metadata.namespace, self.metadata.name)

    def __str__(self) -> str:
        return str(self.key)

    @property
    def is_marked(self) -> bool:
        return MARK_KEY in self.metadata.labels

    @property
    def mark(self) -> Mark | None:
        """The surge's label, read. None also for a label of another version."""
        found = _MARK.fullmatch(self.metadata.labels.get(MARK_KEY, ""))
        return Mark(int(found[1]), found[2]) if found else None

    @property
    def is_surged(self) -> bool:
        return self.mark is not None and self.spec.replicas == self.mark.replicas + 1


DEPLOYMENT_KIND: Kind[Deployment] = Kind(DEPLOYMENTS, Deployment, lambda deployment: deployment)


async def list_marked(backend: Backend) -> list[Deployment]:
    reply = await backend.list_fresh(DEPLOYMENTS, label_selector=MARK_KEY)
    return list(DEPLOYMENT_KIND.read_page(reply)[1].values())


async def read_deployment(backend: Backend, namespace: str, name: str) -> Deployment:
    return decode(await backend.get(DEPLOYMENTS, name, namespace), Deployment)


async def add_replica(backend: Backend, namespace: str, name: str, node: str, *, dry_run: bool) -> None:
    """One write sets the count and the mark, and none is made while an added replica is still there."""

    def change(now: Deployment) -> tuple[int, str | None] | None:
        return (
            None if now.is_surged else (now.spec.replicas + 1, str(Mark(now.spec.replicas, digest_of(node))))
        )

    await _write(backend, namespace, name, change, dry_run=dry_run)


async def restore_count(backend: Backend, namespace: str, name: str) -> str:
    """Says what it did, or nothing if there was no mark. A count that someone has changed since stays."""
    said = ""

    def change(now: Deployment) -> tuple[int, str | None] | None:
        nonlocal said
        if now.mark is None:
            return None
        if now.is_surged:
            said = f"{now} is back to replicas: {now.mark.replicas}"
            return now.mark.replicas, None
        said = f"{now} keeps replicas: {now.spec.replicas}, which someone else set"
        return now.spec.replicas, None

    with suppress(NotFound):
        if stored := await _write(backend, namespace, name, change):
            await _disown_count(backend, namespace, name, stored)
    return said


async def _write(
    backend: Backend,
    namespace: str,
    name: str,
    change: Callable[[Deployment], tuple[int, str | None] | None],
    *,
    dry_run: bool = False,
) -> bytes | None:
    for _ in range(_ATTEMPTS):
        now = await read_deployment(backend, namespace, name)
        if now.is_marked and now.mark is None:
            raise SurgeFailed(unknown_mark(now))
        if (wanted := change(now)) is None:
            return None
        metadata = {"resourceVersion": now.metadata.resource_version, "labels": {MARK_KEY: wanted[1]}}
        patch = {"metadata": metadata, "spec": {"replicas": wanted[0]}}
        with suppress(Conflict):
            return await backend.patch(DEPLOYMENTS, name, patch, namespace, dry_run=dry_run)
    raise SurgeFailed(f"Deployment {namespace}/{name} changed each time that it was to be scaled.")


def unknown_mark(deployment: Deployment) -> str:
    return (
        f"the label {MARK_KEY} of {deployment} is from a newer nodeplan, or was edited. "
        "Check its replicas, and remove the label."
    )


async def _disown_count(backend: Backend, namespace: str, name: str, stored: bytes) -> None:
    """Else the next server-side apply of another count would conflict with nodeplan."""
    for number, entry in enumerate(dig_list(decode(stored, dict[str, Any]), "metadata", "managedFields")):
        is_ours = (dig(entry, "manager"), dig(entry, "operation")) == (FIELD_MANAGER, "Update")
        if is_ours and dig(entry, "fieldsV1") == {"f:spec": {"f:replicas": {}}}:
            path = f"/metadata/managedFields/{number}"
            patch = [{"op": "test", "path": path, "value": entry}, {"op": "remove", "path": path}]
            # The count is right either way.
            with suppress(BackendError):
                await backend.patch(DEPLOYMENTS, name, patch, namespace)


class SurgeStep(Struct, frozen=True, omit_defaults=True):
    namespace: str
    name: str
    node: str
    why: str
    ready: int = 0
    """Its pods wait until more than this many are ready."""
    refusal: str = ""

    @property
    def workload(self) -> WorkloadKey:
        return WorkloadKey("Deployment", self.namespace, self.name)

    def __str__(self) -> str:
        if self.refusal:
            return f"{self.workload} needs one more replica, as {self.why}, but {self.refusal}"
        return f"{self.workload} gets one more replica first, as {self.why}"

    def as_json(self) -> dict[str, Any]:
        return {"workload": str(self.workload), "reason": self.why, "refusal": self.refusal or None}


class SurgePlanner:
    def __init__(self, state: ClusterState, marked: Iterable[Deployment]) -> None:
        """`marked` are the Deployments that have the label of a surge."""
        self._state, self._replicas = state, state.replicas
        self._marked = {deployment.key: deployment for deployment in marked}

    def needed(self, leaving: Iterable[Pod], has_node: Callable[[Pod], bool]) -> Iterator[SurgeStep]:
        """A surge for each Deployment that needs one. `has_node` places one more pod beside the given one."""
        for key, pods in _by_deployment(leaving).items():
            if key in self._marked and self._marked[key].is_surged:
                continue
            ready, budgets = self._replicas.ready[key], self._state.budgets.covering(pods[0])
            stuck = next(filter(self._replicas.never_allows, budgets), None)
            if ready <= 1:
                why = "its only ready replica must move"
            # A budget may count other workloads too, and so let all the pods of this one go.
            elif len(pods) >= ready and all(self._replicas.spare(budget) >= ready for budget in budgets):
                why = "all its ready replicas must move"
            elif stuck:
                why = f"budget {stuck.full_name} can never allow an eviction"
            else:
                continue
            # An operator that holds its pods with a budget also decides when they may go.
            if operator_of(pods[0]) is None:
                refusal = self._refusal(pods[0], stuck) or ("" if has_node(pods[0]) else _NO_NODE)
                yield SurgeStep(key.namespace, key.name, pods[0].node, why, ready, refusal)

    def left_behind(self, nodes: Sequence[str], leaving: Iterable[Pod]) -> Iterator[SurgeStep]:
        """The surges of a drain that was killed. This one uses their replicas, and takes them away."""
        ours, by_workload = {digest_of(node): node for node in nodes}, _by_deployment(leaving)
        for key, deployment in self._marked.items():
            if deployment.mark and deployment.is_surged:
                node = (
                    by_workload[key][0].node if key in by_workload else ours.get(deployment.mark.node_digest)
                )
                if node:
                    yield SurgeStep(key.namespace, key.name, node, "an earlier drain began that")

    def _refusal(self, pod: Pod, stuck: Budget | None) -> str:
        state, key = self._state, pod.workload
        for kind in (DEPLOYMENTS, AUTOSCALERS, *([CLAIMS] if pod.claims else [])):
            if kind in state.unread:
                return (
                    f"that may be unsafe, and {kind.plural} cannot be read: {state.unread[kind].rstrip('.')}"
                )
        if autoscaler := state.autoscalers.get(key):
            return f"the HorizontalPodAutoscaler {autoscaler.name} sets its replicas, and would undo that"
        for name in (f"{pod.namespace}/{claim}" for claim in pod.claims):
            if not ((claim := state.of(CLAIM_KIND).get(name)) and claim.is_shared):
                found = "ReadWriteOnce" if claim else "not found"
                return f"its volume claim {name} is {found}, so two nodes cannot share it"
        if (deployment := state.workloads.get(key)) is None:
            return "the Deployment was not found"
        if deployment.operator:
            return f"a {deployment.operator} owns it, and its operator may set the count back"
        if key in self._marked and not self._marked[key].mark:
            return unknown_mark(self._marked[key]).rstrip(".")
        if (deployment.max_unavailable, deployment.max_surge, deployment.replicas) == ("100%", 0, 1):
            return "its strategy is Recreate, which says that two of its pods must not run at once"
        if len({each.controller_name for each in self._replicas.pods[key]}) > 1:
            return "it is in the middle of a rollout"
        if stuck and self._replicas.never_allows(stuck, added=1):
            return f"budget {stuck.full_name} would allow no eviction even then"
        for quota in state.of(QUOTA_KIND).values():
            if quota.namespace == pod.namespace and (limit := quota.lacks_for(pod.needs)):
                return f"the quota {quota.name} has too little of {limit} left for the added pod"
        return ""


def _by_deployment(leaving: Iterable[Pod]) -> dict[WorkloadKey, list[Pod]]:
    by_workload = defaultdict(list)
    for pod in leaving:
        if pod.ready and not pod.terminating and pod.workload.kind == "Deployment":
            by_workload[pod.workload].append(pod)
    return by_workload


class Surge:
    def __init__(
        self, backend: Backend, step: SurgeStep, closed: Collection[str], shown: Collection[str]
    ) -> None:
        """`closed` has the nodes of the drain, and `shown` the UIDs of the pods that were on them."""
        self.step = step
        self.has_evicted = False
        self._backend, self._closed, self._shown = backend, closed, shown
        self._more_than = step.ready
        self._adding: asyncio.Task[None] | None = None
        self._is_added = False

    async def add(self, *, dry_run: bool) -> bool:
        """Adds the replica. False if that was done before."""
        if self._is_added:
            return False
        step = self.step
        # A write that a signal cut off could still arrive after the count was found to need no restoring.
        self._adding = asyncio.create_task(
            add_replica(self._backend, step.namespace, step.name, step.node, dry_run=dry_run)
        )
        await asyncio.shield(self._adding)
        self._is_added = True
        return True

    async def waits_for(self) -> str:
        """What the old pods wait for, or nothing once they may go. Raises SurgeFailed if they never may."""
        workload = self.step.workload
        deployment = await self._deployment()
        if not deployment.is_surged:
            raise SurgeFailed(f"something else has changed the replicas of {workload} during the surge")
        pods = await self._pods(deployment)
        seconds = deployment.spec.min_ready_seconds
        ready = [pod for pod in pods if pod.is_available(seconds)]
        if len(ready) > self._more_than and any(pod.node not in self._closed for pod in ready):
            self._more_than = 0
            return ""
        added = [pod for pod in pods if pod.uid not in self._shown]
        if added and all(pod.node in self._closed for pod in added):
            raise SurgeFailed(
                f"the replica added to {workload} tolerates the cordon, and went to {added[0].node}"
            )
        cause = next((f" ({pod.waiting})" for pod in added if pod.waiting and not pod.ready), "")
        lasting = f" for its minReadySeconds, {seconds} s" if seconds else ""
        return f"it waits until the replica added to {workload} is ready on another node{lasting}{cause}"

    async def restore(self) -> str:
        """Restores the count, and says what it did. Raises a NodeplanError if it may still be raised."""
        if self._adding:
            await asyncio.gather(self._adding, return_exceptions=True)
        if self.has_evicted:
            # A ReplicaSet that has not seen the eviction yet would give up the added replica, not the old.
            await self._let_controller_follow()
        if said := await restore_count(self._backend, self.step.namespace, self.step.name):
            # Whatever comes next must not count on the replica that is about to go.
            await self._let_controller_follow()
        return said

    async def _let_controller_follow(self) -> None:
        async def has_its_count() -> bool:
            return len(await self._pods(deployment)) == deployment.spec.replicas

        # Failing to look is no reason to leave the count raised.
        with suppress(BackendError):
            deployment = await self._deployment()
            await briefly_until(has_its_count)

    async def _deployment(self) -> Deployment:
        return await read_deployment(self._backend, self.step.namespace, self.step.name)

    async def _pods(self, deployment: Deployment) -> list[Pod]:
        reply = await self._backend.list_fresh(
            PODS,
            label_selector=str(deployment.spec.selector.selector),
            field_selector=f"metadata.namespace={self.step.namespace}",
        )
        pods = POD_KIND.read_page(reply)[1].values()
        return [
            pod
            for pod in pods
            if pod.workload == self.step.workload and not (pod.terminating or pod.finished)
        ]
