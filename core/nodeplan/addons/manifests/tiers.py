"""The coarse order of kinds, which stands wherever no dependency decides."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from nodeplan.addons.manifests.manifest import Manifest
from nodeplan.kube.kinds import BUILT_IN_KINDS, CRD, POD_SPEC_PATHS, GroupKind, dig, dig_list, dig_text
from nodeplan.text import suggestion

WEBHOOK_CONFIGURATIONS = frozenset(
    GroupKind("admissionregistration.k8s.io", f"{sort}WebhookConfiguration")
    for sort in ("Mutating", "Validating")
)
_DEFINITIONS = frozenset({CRD, GroupKind("extensions", "ThirdPartyResource")})


class KindFacts(NamedTuple):
    namespaced: bool
    holds_pod_spec: bool


Kinds = Mapping[GroupKind, KindFacts]

OFFLINE_KINDS: Kinds = {
    group_kind: KindFacts(resource.namespaced, group_kind in POD_SPEC_PATHS)
    for group_kind, resource in BUILT_IN_KINDS.items()
}


def tier_of(group_kind: GroupKind, kinds: Kinds) -> tuple[int, str]:
    """The tier, and the reason for it."""
    if group_kind in _DEFINITIONS:
        return 10, "it defines a kind"
    if group_kind in WEBHOOK_CONFIGURATIONS:
        return 200, "a webhook can refuse whatever follows it"
    facts = kinds.get(group_kind)
    if facts is None:
        return 50, "its kind is unknown"
    if not facts.namespaced:
        return 20, "it is cluster-scoped"
    return (100, "it holds a pod spec") if facts.holds_pod_spec else (50, "it is namespaced and runs no pods")


def misspelled(group_kind: GroupKind) -> str:
    """A sentence for a kind that one of Kubernetes' own groups lacks; nothing for any other."""
    group, kind = group_kind
    siblings = [each.kind for each in OFFLINE_KINDS if each.group == group]
    if not siblings or kind in siblings:
        return ""
    homes = (resource.api_version for resource in BUILT_IN_KINDS.values() if resource.kind == kind)
    hint = next((f" Write apiVersion {home}." for home in homes), "") or suggestion(kind, siblings)
    return f"the API group {group or 'core'} has no kind {kind!r} that nodeplan knows.{hint}"


def kind_defined_by(crd: Manifest) -> GroupKind:
    return GroupKind(dig_text(crd.content, "spec", "group"), dig_text(crd.content, "spec", "names", "kind"))


def kinds_defined_in(manifests: Iterable[Manifest]) -> Kinds:
    return {
        kind_defined_by(crd): KindFacts(
            dig(crd.content, "spec", "scope") != "Cluster",
            any(
                holds_pod_spec(dig(version, "schema", "openAPIV3Schema"), {})
                for version in dig_list(crd.content, "spec", "versions")
            ),
        )
        for crd in manifests
        if crd.group_kind == CRD
    }


def holds_pod_spec(schema: Any, named: Mapping[str, Any]) -> bool:
    """Whether a schema has a list of `containers` outside `status`. `named` is what a `$ref` can name.

    A CRD cannot refer to PodSpec but copies it, so it is known by its shape.
    """
    pending, followed = [schema], set()
    while pending:
        schema = pending.pop()
        if not isinstance(schema, dict):
            continue
        if dig(schema, "properties", "containers", "type") == "array":
            return True
        if isinstance(properties := schema.get("properties"), dict):
            pending += [child for name, child in properties.items() if name != "status"]
        pending += [schema.get("items"), schema.get("additionalProperties"), *dig_list(schema, "allOf")]
        if (name := dig_text(schema, "$ref").rpartition("/")[2]) not in followed:
            followed.add(name)
            pending.append(named.get(name))
    return False
