"""Nodes with their load, read once: as a table, as totals for each value of a label, and as JSON."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from nodeplan.cluster.backend.errors import BackendError, NotFound
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.health.conditions import status_words
from nodeplan.cluster.health.load import Amounts, Fullness, allocatable_of, read_usage, summed
from nodeplan.cluster.nodes import read_nodes, read_whole_node
from nodeplan.cluster.pods import Pod
from nodeplan.cluster.state import ClusterState, read_more
from nodeplan.kube.node import Node
from nodeplan.kube.resources import PODS
from nodeplan.kube.scope import Scope
from nodeplan.kube.topology import Grouping, instance_type_of, pool_of, zone_of
from nodeplan.nodes.cordon import Closure, closure_of
from nodeplan.tasks import concurrently, started
from nodeplan.text import numeric_order

_MOST_NODES_READ_APART = 2
_READS_AT_A_TIME = 16


@dataclass(frozen=True)
class NodeReport:
    node: Node
    fullness: Fullness
    closure: Closure | None

    @property
    def is_overloaded(self) -> bool:
        return self.fullness.is_overloaded

    def as_json(self) -> dict[str, Any]:
        node, closure = self.node, self.closure
        conditions = [
            {
                "type": condition.type,
                "status": condition.status,
                "reason": condition.reason,
                "message": condition.message,
                "since": _time(condition.last_transition_time),
            }
            for condition in node.status.conditions
        ]
        return {
            "name": node.name,
            "status": ",".join(status_words(node)),
            "zone": zone_of(node) or None,
            "pool": pool_of(node) or None,
            "instance_type": instance_type_of(node) or None,
            "conditions": conditions,
            **_fullness_json(self.fullness),
            "kubelet_version": node.status.node_info.kubelet_version,
            "created": _time(node.metadata.creation_timestamp),
            "cordon": closure and closure._asdict() | {"since": _time(closure.since)},
        }


@dataclass(frozen=True)
class NodeGroup:
    value: str | None
    """None for the nodes that lack the label."""
    members: Sequence[NodeReport]

    @cached_property
    def fullness(self) -> Fullness:
        return summed(member.fullness for member in self.members)

    @cached_property
    def schedulable(self) -> Fullness:
        """Of the members that take new pods."""
        return summed(member.fullness for member in self.members if member.node.is_schedulable)

    @property
    def ready(self) -> int:
        return sum(member.node.readiness == "Ready" for member in self.members)

    @property
    def cordoned(self) -> int:
        return sum(member.node.spec.unschedulable for member in self.members)

    def as_json(self) -> dict[str, Any]:
        names = [member.node.name for member in self.members]
        counts = {"ready": self.ready, "cordoned": self.cordoned}
        return {"name": self.value, "nodes": names, **counts, **_fullness_json(self.fullness)}


async def read_reports(backend: Backend, scope: Scope) -> tuple[list[NodeReport], list[str]]:
    """By name, with a warning for each part that could not be read. Raises only if the nodes cannot be."""
    few = scope.names if 0 < len(scope.names) <= _MOST_NODES_READ_APART else None
    warnings: list[str] = []
    async with (
        started(read_more(backend, ClusterState({}), [PODS], pods_on=few)) as reading_pods,
        started(_usage(backend, warnings)) as reading_usage,
    ):
        every = await read_nodes(backend)
        nodes = [every[name] for name in sorted(scope.choose(every), key=numeric_order)]
        closed = [node for node in nodes if node.spec.unschedulable]
        closures = await concurrently(lambda node: read_closure(backend, node), closed, _READS_AT_A_TIME)
        state, usage = await reading_pods, await reading_usage
    if few and not every.keys() >= set(few):
        # Those were short names, which no pod has.
        state = await read_more(backend, state, [PODS], pods_on=[node.name for node in nodes])
    closure_by_name = {node.name: closure for node, closure in zip(closed, closures, strict=True)}
    if cause := state.unread.get(PODS):
        warnings.append(f"Requests are not shown, as pods cannot be read: {cause}")
    reports = []
    for node in nodes:
        held = [pod for pod in state.pods_on(node.name) if pod.is_held]
        unreadable = [
            f"{pod.full_name} cannot be read: {pod.needs.unreadable}" for pod in held if pod.needs.unreadable
        ]
        warnings += (f"{node.name}: {fault}" for fault in unreadable)
        requested = None if cause or unreadable else _requests(held)
        fullness = Fullness(allocatable_of(node), requested, usage.get(node.name))
        reports.append(NodeReport(node, fullness, closure_by_name.get(node.name)))
    return reports, warnings


async def read_closure(backend: Backend, node: Node) -> Closure | None:
    """Only the whole object says which program cordoned a node. Without it, the cordon shows with less."""
    try:
        return closure_of(node, await read_whole_node(backend, node.name))
    except BackendError:
        return closure_of(node)


def grouped(reports: Iterable[NodeReport], by: Grouping) -> list[NodeGroup]:
    members = defaultdict(list)
    for report in reports:
        members[by.of(report.node)].append(report)
    values = sorted(members, key=lambda value: (value is None, value))
    return [NodeGroup(value, members[value]) for value in values]


async def _usage(backend: Backend, warnings: list[str]) -> Mapping[str, Amounts]:
    try:
        return await read_usage(backend)
    except NotFound:
        return {}
    except BackendError as error:
        warnings.append(f"Usage is not shown, as metrics cannot be read: {error}")
        return {}


def _requests(pods: Collection[Pod]) -> dict[str, int]:
    total = Counter({"pods": len(pods)})
    for pod in pods:
        for resource, amount in pod.requests:
            total[resource] += amount
    return total


def _fullness_json(fullness: Fullness) -> dict[str, Any]:
    allocatable, requested, used = fullness
    nothing = dict.fromkeys(("cpu", "memory", "pods", *allocatable), 0)
    return {
        "allocatable": allocatable,
        "requested": None if requested is None else {**nothing, **requested},
        "used": used,
    }


def _time(moment: datetime | None) -> str | None:
    return moment.isoformat().replace("+00:00", "Z") if moment else None
