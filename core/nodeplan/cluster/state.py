"""A frozen picture of a cluster, which also says what could not be read."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from nodeplan.cluster import namespaces, operators, services, storage
from nodeplan.cluster.autoscalers import NODE_POOL_KIND, SCALER_STATUS_KIND, NodeGroup, node_groups
from nodeplan.cluster.backend.errors import BackendError, NotFound
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.budgets import BUDGET_KIND, Budgets
from nodeplan.cluster.kind import Item, Kind, read_kind
from nodeplan.cluster.nodes import read_nodes
from nodeplan.cluster.pods import POD_KIND, Pod, WorkloadKey
from nodeplan.cluster.replicas import Replicas
from nodeplan.cluster.workloads import AUTOSCALER_KIND, WORKLOAD_KINDS, Autoscaler, Workload
from nodeplan.kube.node import Node
from nodeplan.kube.resources import DEVICE_CLASSES, PODS, Resource
from nodeplan.kube.version import release_of
from nodeplan.tasks import concurrently, started

_KINDS: tuple[Kind[Any], ...] = (
    POD_KIND,
    *WORKLOAD_KINDS.values(),
    BUDGET_KIND,
    storage.VOLUME_KIND,
    storage.CLAIM_KIND,
    storage.STORAGE_CLASS_KIND,
    storage.VOLUME_LIMIT_KIND,
    storage.DRIVER_KIND,
    storage.ATTACHMENT_KIND,
    namespaces.NAMESPACE_LABELS_KIND,
    namespaces.QUOTA_KIND,
    namespaces.DEVICE_CLAIM_KIND,
    namespaces.DEVICE_CLASS_KIND,
    AUTOSCALER_KIND,
    *services.WEBHOOK_KINDS,
    services.SERVICE_SELECTOR_KIND,
    services.API_SERVICE_KIND,
    operators.MACHINE_KIND,
    operators.RUNNER_IS_BUSY_KIND,
    NODE_POOL_KIND,
    SCALER_STATUS_KIND,
)
KINDS: Mapping[Resource, Kind[Any]] = {kind.resource: kind for kind in _KINDS}
"""All that a state holds besides nodes."""


# Without a repr, since asyncio.run formats its result, and this one holds every pod.
@dataclass(frozen=True, eq=False, repr=False)
class ClusterState:
    nodes: Mapping[str, Node]
    objects: Mapping[Resource, Mapping[str, Any]] = field(default_factory=dict)
    """Of each kind that was read, what is kept of its objects, by `name` or `namespace/name`."""
    unread: Mapping[Resource, str] = field(default_factory=dict)
    """The kinds that could not be read, each with the cause."""
    server_version: str = ""
    """Empty if the server did not say."""
    missing_pods: tuple[str, ...] = ()
    """The proofs that the dump that it was read from leaves pods out."""
    groups_as_read: Sequence[NodeGroup] | None = None
    """For a state whose nodes a scenario has added or removed, so that an autoscaler's count is off."""

    @cached_property
    def version(self) -> tuple[int, int] | None:
        """The server's release, or else the newest kubelet's, which is never later."""
        of_kubelets = {node.status.node_info.kubelet_version for node in self.nodes.values()}
        return release_of(self.server_version) or max(
            filter(None, map(release_of, of_kubelets)), default=None
        )

    def has(self, resource: Resource) -> bool:
        return resource in self.objects

    def of(self, kind: Kind[Item]) -> Mapping[str, Item]:
        """Empty if the kind was not read."""
        return self.objects.get(kind.resource, {})

    @property
    def pods(self) -> Collection[Pod]:
        """Pending, finished, terminating and mirror pods included."""
        return self.of(POD_KIND).values()

    def pods_on(self, node: str) -> Sequence[Pod]:
        """With the empty name, those that have no node."""
        return self._pods_by_node.get(node, ())

    @cached_property
    def workloads(self) -> Mapping[WorkloadKey, Workload]:
        """Without those that are being deleted."""
        found = (workload for kind in WORKLOAD_KINDS.values() for workload in self.of(kind).values())
        return {workload.key: workload for workload in found if workload and not workload.deleting}

    @cached_property
    def budgets(self) -> Budgets:
        return Budgets(filter(None, self.of(BUDGET_KIND).values()))

    @cached_property
    def replicas(self) -> Replicas:
        return Replicas(self.pods, self.workloads, self.budgets)

    @cached_property
    def autoscalers(self) -> Mapping[WorkloadKey, Autoscaler]:
        """The HorizontalPodAutoscalers, by the workload that each scales."""
        return {autoscaler.target: autoscaler for autoscaler in self.of(AUTOSCALER_KIND).values()}

    @cached_property
    def node_groups(self) -> list[NodeGroup]:
        """Those of Karpenter and Cluster Autoscaler."""
        if self.groups_as_read is not None:
            return [
                group._replace(nodes=tuple(node for node in group.nodes if node.name in self.nodes))
                for group in self.groups_as_read
            ]
        statuses = self.of(SCALER_STATUS_KIND).values()
        return list(node_groups(self.nodes.values(), self.of(NODE_POOL_KIND), statuses))

    @cached_property
    def webhooks(self) -> list[services.Webhook]:
        return [hook for kind in services.WEBHOOK_KINDS for hooks in self.of(kind).values() for hook in hooks]

    @cached_property
    def _pods_by_node(self) -> Mapping[str, Sequence[Pod]]:
        by_node = defaultdict(list)
        for pod in self.pods:
            by_node[pod.node].append(pod)
        return by_node


def means_none(resource: Resource, error: BackendError) -> bool:
    """Whether the error only says that the cluster does not serve an optional kind."""
    return KINDS[resource].is_optional and isinstance(error, NotFound)


async def read_server_version(backend: Backend, kinds: Collection[Resource]) -> str:
    """Empty if the server does not say, or if these kinds are too few for a simulation, which alone asks."""
    try:
        return await backend.server_version() if DEVICE_CLASSES in kinds else ""
    except BackendError:
        return ""


async def read_state(
    backend: Backend, nodes: Mapping[str, Node] | None = None, kinds: Iterable[Resource] = KINDS
) -> ClusterState:
    """Lists the kinds side by side. Raises BackendError only if nodes are not given and cannot be read."""
    if nodes is not None:
        return await read_more(backend, ClusterState(nodes), kinds)
    rest = asyncio.ensure_future(read_more(backend, ClusterState({}), kinds))
    try:
        nodes = await read_nodes(backend)
        return replace(await rest, nodes=nodes)
    finally:
        rest.cancel()
        await asyncio.gather(rest, return_exceptions=True)


async def read_more(
    backend: Backend,
    state: ClusterState,
    kinds: Iterable[Resource],
    *,
    pods_on: Collection[str] | None = None,
) -> ClusterState:
    """The state with these kinds read anew. With `pods_on`, it holds only the pods of those nodes."""
    wanted = list(kinds)
    objects = {kind: found for kind, found in state.objects.items() if kind not in wanted}
    unread = {kind: cause for kind, cause in state.unread.items() if kind not in wanted}

    async def read(request: tuple[Resource, str]) -> dict[str, Any]:
        resource, field_selector = request
        try:
            return await read_kind(backend, KINDS[resource], field_selector)
        except BackendError as error:
            if not means_none(resource, error):
                unread[resource] = str(error)
            return {}

    # Pods take longest, so they get the connections that are open already.
    selectors = [""] if pods_on is None else [f"spec.nodeName={node}" for node in pods_on]
    requests = [(PODS, each) for each in selectors if PODS in wanted] + [
        (each, "") for each in wanted if each != PODS
    ]
    async with started(read_server_version(backend, wanted)) as reading_version:
        parts = await concurrently(read, requests, len(requests))
        version = await reading_version or state.server_version
    objects |= {resource: {} for resource in wanted if resource not in unread}
    for (resource, _), part in zip(requests, parts, strict=True):
        if resource not in unread:
            objects[resource] = {**objects[resource], **part}
    in_order = {kind: unread[kind] for kind in KINDS if kind in unread}
    return ClusterState(state.nodes, objects, in_order, version, backend.missing_pods)
