"""Where an object refers to a key: in the fields of Kubernetes' own kinds, or anywhere in another's."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from nodeplan.cluster.uses.query import Hit, Path, Query, requirement_of
from nodeplan.kube.kinds import POD_SPEC_PATHS, GroupKind, dig, dig_text
from nodeplan.kube.node import Effect
from nodeplan.kube.selectors import Requirement
from nodeplan.kube.topology import REGION_LABELS, ZONE_LABELS

# In an object whose fields nodeplan does not know, a doubtful match is a match.
_COPIES = {
    ("metadata", "managedFields"),
    ("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"),
}
"""These only repeat the object's own fields."""
_OPERATORS = ("In", "NotIn", "Gt", "Lt")
_BEFORE_A_KEY = (r"\\[nt]", " -l", "%2C", "%3D", "[Ll]abels[./]", "[Ss]elector[./]", "[Aa]nnotations[./]")
"""What may touch a key without being a part of it."""


def text_hits(content: Any, query: Query, path: Path = ()) -> Iterator[Hit]:
    if path in _COPIES:
        return
    if isinstance(content, str):
        yield from _in_text(content, query, path)
    elif isinstance(content, list):
        for index, item in enumerate(content):
            yield from text_hits(item, query, (*path, index))
    elif isinstance(content, dict) and not _is_about_another_value(content, query):
        for name, value in content.items():
            is_other_value = name == query.key and isinstance(value, str) and _differs(value, query)
            if _pattern(query.key).search(name) and not is_other_value:
                yield Hit((*path, name), "text")
            else:
                yield from text_hits(value, query, (*path, name))


def needle(key: str) -> bytes:
    """What every spelling of the key holds. An object without it needs no decoding."""
    return max(_parts(key), key=len).encode()


@lru_cache(maxsize=8)
def _parts(key: str) -> list[str]:
    return re.split("[^A-Za-z0-9]", key)


def _in_text(text: str, query: Query, path: Path) -> Iterator[Hit]:
    """One hit for the first match."""
    if not all(part in text for part in _parts(query.key)):  # Many times faster than the pattern.
        return
    for found in _pattern(query.key).finditer(text):
        if not (found["value"] and _differs(found["value"], query)):
            line = text.count("\n", 0, found.start()) + 1 if "\n" in text.rstrip() else None
            yield Hit(path, "text", line=line)
            return


def _differs(value: str, query: Query) -> bool:
    is_plain = bool(re.fullmatch(r"[\w.-]+", value)) and value not in tuple(Effect)
    return is_plain and query.value not in (None, value)


def _is_about_another_value(content: dict[str, Any], query: Query) -> bool:
    """Custom resources often hold the same expressions and tolerations as pods do."""
    if query.value is None or content.get("key") != query.key:
        return False
    if content.get("operator") in _OPERATORS and "values" in content:
        return not Query(query.key, query.value).decides(requirement_of(content))
    return isinstance(content.get("value"), str) and not query.is_named_by(content)


@lru_cache(maxsize=8)
def _pattern(key: str) -> re.Pattern[str]:
    """The whole key: also as JSONPath escapes it, in a JSON pointer or a URL, and as Prometheus names it."""
    spelled = re.escape(key).replace(r"\.", r"\\*\.").replace("/", r"(?:\\*/|~1|%2[Ff])")
    start = "|".join([r"(?<![\w./-])", *(f"(?<={each})" for each in _BEFORE_A_KEY)])
    metric = "label(?:present)?_" + re.sub(r"\W", "_", key)
    value = r"""(?:\\?["']?[ ]*(?:==?|:)[ ]*\\?["']?(?P<value>[\w.-]+)(?![\w.|*+-]|,[\w.-]+(?![\w./=!-])))?"""
    return re.compile(rf"(?:(?:{start}){spelled}|{metric})(?![\w/]|[.-]\w){value}", re.ASCII)


_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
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
    if query.key in ZONE_LABELS + REGION_LABELS and (zones := dig_text(labels, query.key)):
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
