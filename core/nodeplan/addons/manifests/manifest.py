"""One Kubernetes object as a file declares it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nodeplan.addons.manifests.masking import masked
from nodeplan.errors import Location, Problem
from nodeplan.files.yaml_writer import dump_yaml
from nodeplan.kube.kinds import BUILT_IN_KINDS, POD_SPEC_PATHS, GroupKind, dig, dig_text


class ObjectKey(NamedTuple):
    """What names an object in a cluster, whatever its API version."""

    group_kind: GroupKind
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.group_kind.kind} {self.namespace}{'/' if self.namespace else ''}{self.name}"


@dataclass(frozen=True, slots=True)
class Manifest:
    content: dict[str, Any] = field(repr=False, hash=False)
    """Holds Secret values as they are: show `yaml()` instead."""
    location: Location
    key: ObjectKey = field(init=False)
    """With the namespace as written, which may be none."""

    def __post_init__(self) -> None:
        metadata = self.content["metadata"]
        group_kind = GroupKind.of(self.api_version, self.kind)
        object.__setattr__(
            self, "key", ObjectKey(group_kind, dig_text(metadata, "namespace"), metadata["name"])
        )

    @property
    def api_version(self) -> str:
        return str(self.content["apiVersion"])

    @property
    def kind(self) -> str:
        return str(self.content["kind"])

    @property
    def group_kind(self) -> GroupKind:
        return self.key.group_kind

    @property
    def namespace(self) -> str:
        return self.key.namespace

    @property
    def name(self) -> str:
        return self.key.name

    @property
    def annotations(self) -> dict[str, Any]:
        annotations = self.content["metadata"].get("annotations")
        return annotations if isinstance(annotations, dict) else {}

    @property
    def pod_specs(self) -> list[dict[str, Any]]:
        """In a custom kind, every mapping under `spec` that has a list of `containers`."""
        if path := POD_SPEC_PATHS.get(self.group_kind):
            spec = dig(self.content, *path)
            return [spec] if isinstance(spec, dict) else []
        return [] if self.group_kind in BUILT_IN_KINDS else list(_with_containers(self.content.get("spec")))

    @property
    def pod_spec(self) -> dict[str, Any] | None:
        return next(iter(self.pod_specs), None)

    def yaml(self) -> str:
        """The manifest as YAML, with Secret values masked."""
        return dump_yaml(masked(self.content))

    def as_json(self) -> dict[str, Any]:
        return {
            "apiVersion": self.api_version,
            "kind": self.kind,
            "namespace": self.namespace,
            "name": self.name,
        }

    def __str__(self) -> str:
        return str(self.key)


def _with_containers(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict) and isinstance(value.get("containers"), list):
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _with_containers(child)


def defined_twice(manifests: Iterable[tuple[ObjectKey, Manifest]]) -> Iterator[Problem]:
    first: dict[ObjectKey, Location] = {}
    for key, manifest in manifests:
        if key in first:
            yield Problem(manifest.location, f"{key} is already defined at {first[key]}. Keep one.")
        else:
            first[key] = manifest.location
