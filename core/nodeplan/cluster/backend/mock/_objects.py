"""Objects as plain JSON data, and the little of them that the mock decodes for itself."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec

from nodeplan.kube.kinds import BUILT_IN_KINDS, GroupKind
from nodeplan.kube.node import Wire
from nodeplan.kube.resources import Resource

Object = dict[str, Any]


class Key(NamedTuple):
    """What makes an object one object. The API version is no part of it."""

    group: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def at(cls, resource: Resource, name: str, namespace: str = "") -> "Key":
        return cls(resource.group, resource.kind, namespace if resource.namespaced else "", name)

    def __str__(self) -> str:
        return f'{self.kind} "{f"{self.namespace}/" if self.namespace else ""}{self.name}"'


class _ManagedFields(Wire, frozen=True):
    manager: str = ""
    fields_v1: dict[str, msgspec.Raw] = {}


class Metadata(Wire, frozen=True):
    name: str
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    generation: int = 0
    managed_fields: tuple[_ManagedFields, ...] = ()


class Head(Wire, frozen=True):
    api_version: str
    kind: str
    metadata: Metadata

    @property
    def key(self) -> Key:
        kind, namespace = GroupKind.of(self.api_version, self.kind), self.metadata.namespace
        if built_in := BUILT_IN_KINDS.get(kind):
            return Key.at(built_in, self.metadata.name, namespace or "default")
        return Key(*kind, namespace, self.metadata.name)


head_of = msgspec.json.Decoder(Head).decode
decoded = msgspec.json.Decoder(Object).decode


def _as_builtin(value: object) -> object:
    """For read-only mappings and the YAML reader's kind of text."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str):
        return str(value)
    raise TypeError(f"{type(value).__name__} is not JSON data")


encoded = msgspec.json.Encoder(enc_hook=_as_builtin).encode


def merge_patched(target: Any, patch: Any) -> Any:
    """RFC 7386. The result shares its untouched parts with the target."""
    if not isinstance(patch, Mapping):
        return patch
    result = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merge_patched(result.get(key), value)
    return result


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
