"""The fields of a pod's spec that nodeplan has heard of, so that any other is noticed.

A decoder of a `strict` shape refuses an unheard-of field, which costs nothing where there is none. Only an
object that it refuses is searched for their names.
"""

import operator
from collections.abc import Iterator
from functools import cache, reduce
from types import UnionType
from typing import Any, get_args, get_origin

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import astuple, fields

from nodeplan.kube import constraints, pod_spec, selectors
from nodeplan.kube.pod_spec import Container, PodSpec

_UNREAD: dict[type, str] = {
    PodSpec: """activeDeadlineSeconds automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks
        ephemeralContainers evictionResponders hostAliases hostname hostnameOverride imagePullSecrets
        readinessGates restartPolicy serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace
        subdomain""",
    Container: """args command env envFrom imagePullPolicy lifecycle livenessProbe readinessProbe resizePolicy
        startupProbe stdin stdinOnce terminationMessagePath terminationMessagePolicy tty volumeDevices
        volumeMounts workingDir""",
    pod_spec.Resources: "claims",
    pod_spec.Port: "name",
    pod_spec.DeviceRequest: "resourceClaimTemplateName",
    **dict.fromkeys(
        (
            pod_spec.PodVolume,
            pod_spec.Affinities,
            pod_spec.NodeAffinity,
            pod_spec.PreferredNodes,
            pod_spec.PodAffinity,
            pod_spec.PodAffinityTerm,
            pod_spec.PreferredPods,
            pod_spec.SpreadConstraint,
            constraints.Toleration,
            constraints.Affinity,
            constraints.Term,
            selectors.LabelSelector,
            selectors.Requirement,
        ),
        "",
    ),
}
"""The parts in which a new field may bear on scheduling, each with its fields that are known not to."""
_OF_SPEC, _OF_CONTAINER = len(fields(PodSpec)), len(fields(Container))
_CONTAINERS = [PodSpec.__struct_fields__.index(name) for name in ("containers", "init_containers")]


@cache
def strict(shape: Any) -> Any:
    """The type, with each part of a pod's spec in it swapped for a subclass that refuses unknown fields."""
    if isinstance(shape, UnionType):
        return reduce(operator.or_, map(strict, get_args(shape)))
    if get_origin(shape) is tuple:
        return get_origin(shape)[tuple(map(strict, get_args(shape)))]
    if not (isinstance(shape, type) and issubclass(shape, Struct)):
        return shape
    own = [
        (each.name, strict(each.type), _declared(each))
        for each in fields(shape)
        if strict(each.type) != each.type
    ]
    if not (own or shape in _UNREAD):
        return shape
    own += [
        (f"unread_{name}", Raw, msgspec.field(default=Raw(), name=name))
        for name in _UNREAD.get(shape, "").split()
    ]
    return msgspec.defstruct(shape.__name__, own, bases=(shape,), forbid_unknown_fields=shape in _UNREAD)


def _declared(field: msgspec.structs.FieldInfo) -> Any:
    given: dict[str, Any] = {"default": field.default, "default_factory": field.default_factory}
    return msgspec.field(name=field.encode_name, **given)


def without_unread(spec: PodSpec) -> PodSpec:
    """A spec of the strict shape, without its environment, arguments and the like."""
    values = list(astuple(spec)[:_OF_SPEC])
    for index in _CONTAINERS:
        if containers := values[index]:
            values[index] = tuple([Container(*astuple(each)[:_OF_CONTAINER]) for each in containers])
    return PodSpec(*values)


def unheard_of(spec: object) -> tuple[str, ...]:
    """The paths of the unknown fields in a spec that is given as plain data."""
    return tuple(dict.fromkeys(_unknown(spec, strict(PodSpec), "spec")))


def _unknown(value: object, shape: Any, path: str) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _unknown(item, shape, path)
    elif isinstance(value, dict) and (known := _parts(shape)):
        for name, item in value.items():
            if name in known:
                yield from _unknown(item, known[name], f"{path}.{name}")
            elif item is not None:
                yield f"{path}.{name}"


@cache
def _parts(shape: Any) -> dict[str, Any]:
    """The types by field of the strict struct that the type holds. Empty if it holds none."""
    for each in (shape, *get_args(shape)):
        if (
            isinstance(each, type)
            and issubclass(each, Struct)
            and each.__struct_config__.forbid_unknown_fields
        ):
            return {field.encode_name: field.type for field in fields(each)}
    return {}
