"""The fields in which Kubernetes' own kinds refer to a node's labels and taints. Pure."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from nodeplan.cluster.uses._text import text_hits
from nodeplan.cluster.uses.query import Hit, Path, Query, requirement_of
from nodeplan.kube.kinds import POD_SPEC_PATHS, GroupKind, dig, dig_text
from nodeplan.kube.selectors import Requirement

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_ZONE_LABELS = {
    f"{domain}.kubernetes.io/{name}"
    for domain in ("topology", "failure-domain.beta")
    for name in ("zone", "region")
}
_NAMESPACE_ANNOTATIONS = (
    "scheduler.alpha.kubernetes.io/node-selector",
    "scheduler.alpha.kubernetes.io/defaultTolerations",
    "scheduler.alpha.kubernetes.io/tolerationsWhitelist",
    "openshift.io/node-selector",
)

_Match = Callable[[Any, Query], Iterator[tuple[Path, str]]]
"""Gives each match's path within the field, and its term."""


def _labels(labels: Any, query: Query) -> Iterator[tuple[Path, str]]:
    if isinstance(labels, dict) and query.key in labels:
        requirement = Requirement(query.key, "In", (str(labels[query.key]),))
        if query.decides(requirement):
            yield (query.key,), str(requirement)


def _expression(expression: Any, query: Query) -> Iterator[tuple[Path, str]]:
    if query.decides(requirement := requirement_of(expression)):
        yield (), str(requirement)


def _toleration(toleration: Any, query: Query) -> Iterator[tuple[Path, str]]:
    if query.is_named_by(toleration):
        sign = {"Gt": ">", "Lt": "<"}.get(dig_text(toleration, "operator"), "=")
        value, effect = dig_text(toleration, "value"), dig_text(toleration, "effect")
        yield (), query.key + (value and sign + value) + (effect and f":{effect}")


def _topology_key(key: Any, query: Query) -> Iterator[tuple[Path, str]]:
    if key == query.key and not query.effect:
        yield (), query.key


def _zones(labels: Any, query: Query) -> Iterator[tuple[Path, str]]:
    """The scheduler keeps a volume's pods to the zones that its labels name, joined by `__`."""
    if query.key in _ZONE_LABELS and (zones := dig_text(labels, query.key)):
        requirement = Requirement(query.key, "In", tuple(zones.split("__")))
        if query.decides(requirement):
            yield (query.key,), str(requirement)


_Fields = Mapping[str, tuple[str, _Match]]
"""By path, where `*` is each item of a list."""

_TERMS = "nodeSelectorTerms.*.matchExpressions.*"
_POD_SPEC: _Fields = {
    "nodeSelector": ("node selector", _labels),
    f"affinity.nodeAffinity.{_REQUIRED}.{_TERMS}": ("required node affinity", _expression),
    f"affinity.nodeAffinity.{_PREFERRED}.*.preference.matchExpressions.*": (
        "preferred node affinity",
        _expression,
    ),
    "tolerations.*": ("toleration", _toleration),
    "topologySpreadConstraints.*.topologyKey": ("topology spread", _topology_key),
    **{
        f"affinity.{field}.{term}.topologyKey": (f"{strength} {name}", _topology_key)
        for field, name in (("podAffinity", "pod affinity"), ("podAntiAffinity", "pod anti-affinity"))
        for strength, term in (
            ("required", f"{_REQUIRED}.*"),
            ("preferred", f"{_PREFERRED}.*.podAffinityTerm"),
        )
    },
}
_OTHER_KINDS: Mapping[GroupKind, _Fields] = {
    GroupKind("", "PersistentVolume"): {
        f"spec.nodeAffinity.required.{_TERMS}": ("required node affinity", _expression),
        "metadata.labels": ("volume zone", _zones),
    },
    GroupKind("storage.k8s.io", "StorageClass"): {
        "allowedTopologies.*.matchLabelExpressions.*": ("allowed topology", _expression),
    },
    GroupKind("node.k8s.io", "RuntimeClass"): {
        "scheduling.nodeSelector": ("node selector", _labels),
        "scheduling.tolerations.*": ("toleration", _toleration),
    },
}
_NAMESPACE = GroupKind("", "Namespace")
KINDS = (*POD_SPEC_PATHS, *_OTHER_KINDS, _NAMESPACE)


def field_hits(kind: GroupKind, content: Any, query: Query) -> Iterator[Hit]:
    if kind == _NAMESPACE:
        for name in _NAMESPACE_ANNOTATIONS:
            path = ("metadata", "annotations", name)
            hits = text_hits(dig(content, *path), query, path)
            yield from (hit._replace(how="namespace default") for hit in hits)
        return
    for pattern, (how, match) in _OTHER_KINDS.get(kind, _POD_SPEC).items():
        for field, found in _at(content, [*POD_SPEC_PATHS.get(kind, ()), *pattern.split(".")], ()):
            yield from (Hit((*field, *within), how, term) for within, term in match(found, query))


def _at(content: Any, steps: list[str], path: Path) -> Iterator[tuple[Path, Any]]:
    if not steps:
        yield path, content
    elif steps[0] == "*" and isinstance(content, list):
        for index, item in enumerate(content):
            yield from _at(item, steps[1:], (*path, index))
    elif isinstance(content, dict) and steps[0] in content:
        yield from _at(content[steps[0]], steps[1:], (*path, steps[0]))
