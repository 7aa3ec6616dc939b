"""Karpenter's NodePools and Cluster Autoscaler's status, as groups of nodes that may grow."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import msgspec

from nodeplan.cluster.kind import Kind, Metadata
from nodeplan.errors import InputError
from nodeplan.kube.node import Node, NodeCondition, Quantities, Taint, Wire
from nodeplan.kube.quantity import in_units, thousandths
from nodeplan.kube.resources import CONFIG_MAPS, NODE_POOLS
from nodeplan.kube.selectors import Requirement
from nodeplan.kube.topology import pool_of
from nodeplan.text import counted

NODE_POOL_LABEL = "karpenter.sh/nodepool"
STATUS_NAMESPACE, STATUS_NAME = "kube-system", "cluster-autoscaler-status"
_STALE_AFTER = timedelta(days=1)
"""A managed autoscaler may leave a healthy status unchanged for hours."""


class Scaler(StrEnum):
    KARPENTER = "Karpenter"
    CLUSTER_AUTOSCALER = "Cluster Autoscaler"


class NodePool(NamedTuple):
    name: str
    requirements: tuple[Requirement, ...] = ()
    """With the labels of its template."""
    taints: tuple[Taint, ...] = ()
    left: Mapping[str, int] = {}
    """What is left of each of its limits, in the units of `Node.allocatable`."""
    size: int = 0
    """With the nodes that have not joined yet."""
    replicas: int | None = None
    refusal: str = ""
    doubt: str = ""


class _Template(Wire, frozen=True):
    """Of a template's metadata and of its spec."""

    labels: dict[str, str] = {}
    requirements: tuple[Requirement, ...] = ()
    taints: tuple[Taint, ...] = ()


class _ClaimTemplate(Wire, frozen=True):
    metadata: _Template = _Template()
    spec: _Template = _Template()


class _PoolSpec(Wire, frozen=True):
    template: _ClaimTemplate = _ClaimTemplate()
    limits: Quantities = {}
    replicas: int | None = None


class _PoolStatus(Wire, frozen=True):
    resources: Quantities = {}
    nodes: int = 0
    conditions: tuple[NodeCondition, ...] = ()


class _WirePool(Wire, frozen=True):
    metadata: Metadata
    spec: _PoolSpec = _PoolSpec()
    status: _PoolStatus = _PoolStatus()


def amounts(quantities: Quantities) -> dict[str, int]:
    """Raises ValueError."""
    return {name: in_units(name, thousandths(str(amount))) for name, amount in quantities.items()}


def _exclusive(requirement: Requirement) -> Requirement:
    """Karpenter's Gte and Lte, as the Gt and Lt that selectors have. Raises ValueError."""
    if (step := {"Gte": -1, "Lte": 1}.get(requirement.operator)) is None:
        return requirement
    bounds = tuple(str(int(value) + step) for value in requirement.values)
    return Requirement(requirement.key, requirement.operator[:2], bounds)


def _pool(wire: _WirePool) -> NodePool:
    name, spec, template = wire.metadata.name, wire.spec, wire.spec.template
    try:
        limits, used = amounts(spec.limits), {"nodes": wire.status.nodes} | amounts(wire.status.resources)
        requirements = list(map(_exclusive, template.spec.requirements))
    except ValueError as error:
        return NodePool(name, doubt=f"cannot be read: {error}".rstrip("."))
    labels = template.metadata.labels | {NODE_POOL_LABEL: name}
    requirements += (Requirement(key, "In", (value,)) for key, value in labels.items())
    conditions = {condition.type: condition.status for condition in wire.status.conditions}
    refusals = {
        "is being deleted": wire.metadata.deletion_timestamp is not None,
        "has a fixed number of nodes": spec.replicas is not None,
        "is not ready": conditions.get("Ready") == "False",
    }
    doubts = {
        "does not say that it is ready": conditions.get("Ready") != "True",
        "has new nodes that fail to register": conditions.get("NodeRegistrationHealthy") == "False",
    }
    return NodePool(
        name,
        tuple(requirements),
        template.spec.taints,
        {resource: limit - used.get(resource, 0) for resource, limit in limits.items()},
        used["nodes"],
        spec.replicas,
        _first(refusals),
        _first(doubts),
    )


def _first(facts: Mapping[str, bool]) -> str:
    return next((words for words, is_so in facts.items() if is_so), "")


NODE_POOL_KIND: Kind[NodePool] = Kind(
    NODE_POOLS,
    _WirePool,
    _pool,
    lambda _, cause: NodePool("", doubt=f"cannot be read: {cause}".rstrip(".")),
    is_optional=True,
)


class _Registered(Wire, frozen=True):
    total: int = 0
    ready: int = 0


class _NodeCounts(Wire, frozen=True):
    registered: _Registered = _Registered()


class _Health(Wire, frozen=True):
    status: str = ""
    node_counts: _NodeCounts = _NodeCounts()
    cloud_provider_target: int = 0
    min_size: int = 0
    max_size: int = 0


class _Backoff(Wire, frozen=True):
    error_code: str = ""


class _ScaleUp(Wire, frozen=True):
    status: str = ""
    backoff_info: _Backoff = _Backoff()


class GroupStatus(Wire, frozen=True):
    name: str = ""
    health: _Health = _Health()
    scale_up: _ScaleUp = _ScaleUp()


class _StatusYaml(Wire, frozen=True):
    autoscaler_status: str
    cluster_wide: GroupStatus = GroupStatus()
    node_groups: tuple[GroupStatus, ...] | None = None


class ScalerStatus(NamedTuple):
    """What Cluster Autoscaler last said of itself."""

    groups: tuple[GroupStatus, ...] = ()
    is_healthy: bool = True
    time: datetime | None = None
    """To the hour, so that a scan that finds nothing new changes no state."""
    doubt: str = ""
    """Why it says nothing of the groups."""


class _StatusData(Wire, frozen=True):
    status: str = ""


class _WireStatus(Wire, frozen=True):
    metadata: Metadata
    data: _StatusData = _StatusData()


_TEXT_START = "Cluster-autoscaler status at "
_STARTING, _UNREADABLE = "it is still starting", "its status has a form that nodeplan does not know"
_TIME = re.compile(
    rf"^(?:{_TEXT_START}|time: ['\"]?)(\d{{4}}-\d\d-\d\d \d\d):\S+ ([+-]\d{{4}})", re.MULTILINE
)
_TEXT_HEALTH = re.compile(
    r"Health: +(\w+) \(ready=(\d{1,9}) .* registered=(\d{1,9}) .*"
    r"cloudProviderTarget=(\d{1,9}) \(minSize=(\d{1,9}), maxSize=(\d{1,9})\)"
)


def _status(wire: _WireStatus) -> ScalerStatus:
    text = wire.data.status.strip()
    if text.endswith("Initializing"):
        return ScalerStatus(doubt=_STARTING)
    try:
        status = _from_text(text) if text.startswith(_TEXT_START) else _from_yaml(text)
        written = _TIME.search(text)
        return status._replace(time=written and datetime.strptime("".join(written.groups()), "%Y-%m-%d %H%z"))
    except (InputError, ValueError):
        return ScalerStatus(doubt=_UNREADABLE)


def _from_yaml(text: str) -> ScalerStatus:
    """The form of 1.30 and later."""
    # Here, so that a command on a cluster with no autoscaler does not pay for the parser.
    from nodeplan.files.scalars import typed
    from nodeplan.files.yaml_reader import parse_yaml

    (document,) = parse_yaml(text.encode(), Path(STATUS_NAME))
    status = msgspec.convert(typed(document.content), _StatusYaml)
    if status.autoscaler_status != "Running":
        return ScalerStatus(doubt=_STARTING)
    return ScalerStatus(status.node_groups or (), status.cluster_wide.health.status == "Healthy")


def _from_text(text: str) -> ScalerStatus:
    """The form up to 1.29."""
    whole, *parts = re.split(r"^ *Name: +", text, flags=re.MULTILINE)
    groups = []
    for part in parts:
        health, scale_up = _TEXT_HEALTH.search(part), re.search(r"ScaleUp: +(\w+)", part)
        if not (health and scale_up):
            raise ValueError(_UNREADABLE)
        ready, total, *sizes = map(int, health.groups()[1:])
        counts = _NodeCounts(_Registered(total, ready))
        groups.append(GroupStatus(part.split()[0], _Health(health[1], counts, *sizes), _ScaleUp(scale_up[1])))
    return ScalerStatus(tuple(groups), bool(re.search("Health: +Healthy", whole)))


SCALER_STATUS_KIND: Kind[ScalerStatus] = Kind(
    CONFIG_MAPS,
    _WireStatus,
    _status,
    lambda *_: ScalerStatus(doubt=_UNREADABLE),
    is_optional=True,
    only=(STATUS_NAMESPACE, STATUS_NAME),
)


class NodeGroup(NamedTuple):
    """A NodePool, or a node group of Cluster Autoscaler."""

    scaler: Scaler
    name: str
    nodes: tuple[Node, ...]
    left: Mapping[str, int]
    """What it may still add, by resource and as `nodes`."""
    coming: int = 0
    """The nodes that it has asked for, and that are not ready yet."""
    minimum: int = 0
    refusal: str = ""
    """Why it adds no node, to follow its name."""
    doubt: str = ""
    """Why it may add none."""
    pool: NodePool | None = None
    is_matched: bool = True
    """Whether `nodes` are known to be all its nodes."""

    def __str__(self) -> str:
        return f"NodePool {self.name}" if self.pool else f"node group {self.name.rpartition('/')[2]}"


def node_groups(
    nodes: Collection[Node], pools: Mapping[str, NodePool], statuses: Iterable[ScalerStatus]
) -> Iterator[NodeGroup]:
    for name, pool in pools.items():
        members = tuple(node for node in nodes if node.labels.get(NODE_POOL_LABEL) == name)
        # Karpenter sets the label once a node is ready and has lost its startup taints.
        arrived = sum("karpenter.sh/initialized" in node.labels for node in members)
        coming = 0 if pool.refusal or pool.doubt else max(pool.size - arrived, 0)
        facts = pool.left, coming, pool.replicas or 0, pool.refusal, pool.doubt
        yield NodeGroup(Scaler.KARPENTER, name, members, *facts, pool)
    for status in statuses:
        is_stale = status.time is not None and _last_heartbeat(nodes) - status.time > _STALE_AFTER
        others = [(node, pool_of(node)) for node in nodes if NODE_POOL_LABEL not in node.labels]
        for group in status.groups:
            yield _node_group(group, _members(group.name, others), status.is_healthy, is_stale)


def _last_heartbeat(nodes: Iterable[Node]) -> datetime:
    """Stands for "now", which for a dump is when it was made."""
    times = (each.last_heartbeat_time for node in nodes for each in node.status.conditions)
    return datetime.fromtimestamp(max((time.timestamp() for time in times if time), default=0), UTC)


def _node_group(group: GroupStatus, nodes: tuple[Node, ...], is_healthy: bool, is_stale: bool) -> NodeGroup:
    health, activity, code = group.health, group.scale_up.status, group.scale_up.backoff_info.error_code
    target, registered = health.cloud_provider_target, health.node_counts.registered
    is_matched = min(target, registered.total) <= len(nodes) <= max(target, registered.total)
    doubts = {
        "has a status that is more than a day old": is_stale,
        f"is in backoff after a failed scale-up{f' ({code})' if code else ''}": activity == "Backoff",
        "is unhealthy": health.status != "Healthy",
    }
    doubt = _first(doubts)
    refusal = "" if is_healthy or is_stale else "is halted, as too many nodes are unready"
    coming = max(target - registered.ready, 0) if activity == "InProgress" and not (refusal or doubt) else 0
    if not (doubt or is_matched):
        doubt = f"has {counted(registered.total, 'node')}, and it is not known which"
    facts = {"nodes": health.max_size - target}, coming, health.min_size, refusal, doubt
    return NodeGroup(Scaler.CLUSTER_AUTOSCALER, group.name, nodes, *facts, is_matched=is_matched)


_EKS_GROUP = re.compile(r"eks-(.+)-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CLUSTER_API_GROUP = re.compile(r"(Machine\w+)/([^/]+)/([^/]+)")


def _members(name: str, nodes: Iterable[tuple[Node, str]]) -> tuple[Node, ...]:
    """The status names no node, so each platform's naming is followed. `nodes` come with their pools."""
    if name.endswith("-grp"):  # GKE
        start = name.rpartition("/")[2].removesuffix("grp")
        return tuple(node for node, _ in nodes if node.name.startswith(start))
    if name.endswith("-vmss"):  # AKS
        return tuple(node for node, _ in nodes if node.name.startswith(name))
    if found := _CLUSTER_API_GROUP.fullmatch(name):
        kind, namespace, owner = found.groups()
        # A node names its MachineSet, which a MachineDeployment names after itself.
        owners = re.compile(re.escape(owner) + ("-[a-z0-9]+" if kind == "MachineDeployment" else ""))
        return tuple(
            node
            for node, _ in nodes
            if node.annotations.get("cluster.x-k8s.io/cluster-namespace") == namespace
            and owners.fullmatch(node.annotations.get("cluster.x-k8s.io/owner-name", ""))
        )
    wanted = found[1] if (found := _EKS_GROUP.fullmatch(name)) else name
    return tuple(node for node, pool in nodes if pool and pool == wanted)
