"""The order in which manifests are applied, with the reason for every position."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal, NamedTuple, get_args

from nodeplan.addons.manifests.declared import link_declared
from nodeplan.addons.manifests.graph import Graph, Group, Link, Wait
from nodeplan.addons.manifests.manifest import Manifest, ObjectKey, defined_twice
from nodeplan.addons.manifests.references import (
    API_SERVICE,
    NAMESPACE,
    Reference,
    is_in_every_cluster,
    references,
)
from nodeplan.addons.manifests.tiers import (
    OFFLINE_KINDS,
    Kinds,
    kind_defined_by,
    kinds_defined_in,
    misspelled,
    tier_of,
)
from nodeplan.errors import InputError, NodeplanError
from nodeplan.kube.kinds import CRD, POD_SPEC_PATHS, dig, dig_text
from nodeplan.text import listed

Outside = Mapping[ObjectKey, list[Manifest]]
"""Objects that are needed but are not among the manifests, each with those that need it."""

_SERVING_KINDS = frozenset(
    {"DaemonSet", "Deployment", "Pod", "ReplicaSet", "ReplicationController", "StatefulSet"}
)


def link_references(graph: Graph, nodes: Mapping[ObjectKey, int]) -> Outside:
    providers = _providers(graph)
    workloads = _Workloads(graph, nodes)
    outside: dict[ObjectKey, dict[int, Manifest]] = defaultdict(dict)
    for key, node in nodes.items():
        manifest = graph.manifests[node]
        if provider := providers.get(key.group_kind) or providers.get(manifest.api_version):
            graph.link(node, *provider)
        home = [Reference(ObjectKey(NAMESPACE, "", key.namespace), "is in it")] if key.namespace else []
        for target, reason, optional, calls in (*home, *references(manifest, key.namespace)):
            after = nodes.get(target)
            if after is None:
                if not optional:
                    outside[target][node] = manifest
                continue
            graph.link(node, after, Link(reason, Wait.EXISTS, firm=target.group_kind == NAMESPACE))
            if calls:
                link = Link(f"calls its pods through {target}", Wait.READY, firm=False)
                for workload in workloads.behind(graph.manifests[after], target.namespace):
                    graph.link(node, workload, link)
    return {target: list(users.values()) for target, users in outside.items()}


def _providers(graph: Graph) -> dict[object, tuple[int, Link]]:
    """What brings a kind (a CRD) or a whole API version (an APIService) into being."""
    providers: dict[object, tuple[int, Link]] = {}
    for node, manifest in enumerate(graph.manifests):
        spec = manifest.content.get("spec")
        if manifest.group_kind == CRD:
            link = Link("is of the kind that it defines", Wait.ESTABLISHED, firm=True)
            providers[kind_defined_by(manifest)] = node, link
        elif manifest.group_kind == API_SERVICE and dig(spec, "service"):
            link = Link("is of a kind that it serves", Wait.AVAILABLE, firm=True)
            providers[f"{dig_text(spec, 'group')}/{dig_text(spec, 'version')}"] = node, link
    return providers


class _Workloads:
    """Finds what a Service selects without reading every workload."""

    def __init__(self, graph: Graph, nodes: Mapping[ObjectKey, int]) -> None:
        self._by_label: dict[tuple[str, str, str], set[int]] = defaultdict(set)
        for key, node in nodes.items():
            path = POD_SPEC_PATHS.get(key.group_kind)
            if path and key.group_kind.kind in _SERVING_KINDS:
                labels = dig(graph.manifests[node].content, *path[:-1], "metadata", "labels")
                for label in _labels(labels, key.namespace):
                    self._by_label[label].add(node)

    def behind(self, service: Manifest, namespace: str) -> list[int]:
        selector = _labels(dig(service.content, "spec", "selector"), namespace)
        matches = sorted((self._by_label[label] for label in selector), key=len)
        return sorted(set.intersection(*matches)) if matches else []


def _labels(labels: Any, namespace: str) -> list[tuple[str, str, str]]:
    return [(namespace, key, str(value)) for key, value in labels.items()] if isinstance(labels, dict) else []


OrderBy = Literal["deps", "tier", "name"]
_BUILT_IN_GROUPS = {group for group, _ in OFFLINE_KINDS} | {"extensions"}


class Edge(NamedTuple):
    other: Manifest | Group
    """A Group stands for many objects at once, such as a sync wave."""
    reason: str
    """Completes `<the dependant> …`, where `it` is what the dependant waits for: `mounts it`."""
    wait: Wait

    def as_json(self) -> dict[str, Any]:
        other = {"group": self.other.name} if isinstance(self.other, Group) else self.other.as_json()
        return other | {"reason": self.reason, "wait": self.wait.value}

    def __str__(self) -> str:
        until = "" if self.wait is Wait.EXISTS else f"; waits until {self.wait}"
        return f"{self.other} ({self.reason}{until})"


@dataclass(frozen=True, slots=True)
class OrderedObject:
    manifest: Manifest
    key: ObjectKey
    """With the namespace that the object will be in."""
    tier: int
    tier_reason: str
    stage: int
    """Counted from 1. The objects of one stage do not depend on each other."""
    after: tuple[Edge, ...]
    dependants: tuple[Edge, ...]
    has_declared_order: bool = False

    @property
    def may_get_its_kind_later(self) -> bool:
        """An operator may define the kind once what the object is declared to come after is there."""
        return self.has_declared_order and self.key.group_kind.group not in _BUILT_IN_GROUPS

    @property
    def provider(self) -> Manifest | None:
        """The CRD or APIService among the manifests that brings its kind."""
        others = (edge.other for edge in self.after if edge.wait in (Wait.ESTABLISHED, Wait.AVAILABLE))
        return next((other for other in others if isinstance(other, Manifest)), None)

    def as_json(self) -> dict[str, Any]:
        return self.manifest.as_json() | {
            "tier": self.tier,
            "stage": self.stage,
            "after": [edge.as_json() for edge in self.after],
            "tier_reason": self.tier_reason,
            "source": str(self.manifest.location),
        }


@dataclass(frozen=True, slots=True)
class Ordering:
    objects: tuple[OrderedObject, ...]
    order_warnings: tuple[str, ...]
    outside: Outside
    namespace: str = "default"
    """For namespaced objects that name none."""
    searched_cluster: bool = False
    """Whether what the cluster has was taken out of `outside`."""

    @property
    def warnings(self) -> tuple[str, ...]:
        """Doubtful kinds and dropped edges, then what is needed but was found nowhere."""
        return self.order_warnings + self.missing_references

    @property
    def missing_references(self) -> tuple[str, ...]:
        where = (
            "neither among the manifests nor in the cluster"
            if self.searched_cluster
            else "not among the manifests"
        )
        return tuple(
            f"{key} is needed by {listed([str(user) for user in users], most=3)}, but is {where}."
            for key, users in self.outside.items()
        )

    @property
    def stages(self) -> list[list[OrderedObject]]:
        return [list(stage) for _, stage in groupby(self.objects, key=lambda entry: entry.stage)]

    def as_json(self) -> dict[str, Any]:
        groups = {
            edge.other: None for entry in self.objects for edge in entry.after if type(edge.other) is Group
        }
        return {
            "version": 1,
            "objects": [entry.as_json() for entry in self.objects],
            "groups": {group.name: [member.as_json() for member in group.members] for group in groups},
            "warnings": list(self.warnings),
        }


def order_manifests(
    manifests: Iterable[Manifest],
    by: OrderBy = "deps",
    kinds: Kinds | None = None,
    *,
    namespace: str = "default",
) -> Ordering:
    """The same result for any order of input. Raises InputError.

    `kinds` is what a cluster serves, by default the built-in kinds; the CRDs among the manifests add to it.
    `namespace` is for namespaced objects that name none.
    """
    if by not in get_args(OrderBy):
        raise NodeplanError(f"Manifests cannot be ordered by {by!r}. Use {', '.join(get_args(OrderBy))}.")
    given = list(manifests)
    by_name = sorted(given, key=lambda each: (each.namespace, each.name, each.kind, each.group_kind.group))
    known = {**(OFFLINE_KINDS if kinds is None else kinds), **kinds_defined_in(by_name)}
    if problems := list(defined_twice((_placed(each, known, namespace), each) for each in given)):
        raise InputError(problems)
    tier_by_kind = {kind: tier_of(kind, known) for kind in {each.group_kind for each in given}}
    ranked = by_name if by == "name" else sorted(by_name, key=lambda each: tier_by_kind[each.group_kind][0])
    keys = [_placed(each, known, namespace) for each in ranked]

    graph = Graph(ranked)
    outside = _link(graph, keys) if by == "deps" else {}
    stages = graph.stages([0 if by == "name" else tier_by_kind[each.group_kind][0] for each in ranked])
    dependants = _dependants(graph)
    objects = tuple(
        OrderedObject(
            ranked[node],
            keys[node],
            *tier_by_kind[ranked[node].group_kind],
            number,
            tuple(Edge(graph.nodes[after], *link[:2]) for after, link in sorted(graph.links[node].items())),
            tuple(dependants[node]),
            node in graph.declared,
        )
        for number, stage in enumerate(stages, start=1)
        for node in stage
    )
    # Connected, the plan says which kinds the cluster does not serve.
    unknown = {each.group_kind: each for each in ranked if kinds is None and each.group_kind not in known}
    typos = [f"{each.location}: {typo}" for kind, each in unknown.items() if (typo := misspelled(kind))]
    return Ordering(objects, (*typos, *graph.warnings), outside, namespace)


def _placed(manifest: Manifest, kinds: Kinds, default_namespace: str) -> ObjectKey:
    facts = kinds.get(manifest.group_kind)
    if facts is None or facts.namespaced == bool(manifest.namespace):
        return manifest.key
    return manifest.key._replace(namespace=default_namespace if facts.namespaced else "")


def _link(graph: Graph, keys: Sequence[ObjectKey]) -> Outside:
    nodes = {key: node for node, key in enumerate(keys)}
    outside = link_references(graph, nodes)
    link_declared(graph, nodes)
    graph.break_cycles()
    return {key: users for key, users in outside.items() if not is_in_every_cluster(key)}


def _dependants(graph: Graph) -> list[list[Edge]]:
    """The links the other way round. All that wait for a group are one dependant of each of its members."""
    dependants: list[list[Edge]] = [[] for _ in graph.nodes]
    for node, manifest in enumerate(graph.manifests):
        for after, link in graph.links[node].items():
            dependants[after].append(Edge(manifest, link.reason, link.wait))
    for node, group in enumerate(graph.nodes):
        if isinstance(group, Group):
            edge, *more = dependants[node]
            if more:
                waiting = tuple(each.other for each in dependants[node] if isinstance(each.other, Manifest))
                edge = edge._replace(other=Group(f"what follows {group.name}", waiting))
            for member in graph.links[node]:
                dependants[member].append(edge)
    return dependants
