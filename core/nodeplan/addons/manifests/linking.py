"""The links that follow from what objects are and name."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from nodeplan.addons.manifests.graph import Graph, Link, Wait
from nodeplan.addons.manifests.manifest import Manifest, ObjectKey
from nodeplan.addons.manifests.references import API_SERVICE, NAMESPACE, Reference, references
from nodeplan.addons.manifests.tiers import kind_defined_by
from nodeplan.kube.kinds import CRD, POD_SPEC_PATHS, dig, dig_text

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
