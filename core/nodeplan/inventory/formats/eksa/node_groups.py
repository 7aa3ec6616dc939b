"""The node groups of a cluster file, and what is doubtful in their labels and taints."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from nodeplan.errors import Problem
from nodeplan.files.scalars import typed_key
from nodeplan.files.tree import Document
from nodeplan.inventory.formats.eksa.fields import (
    Fields,
    Section,
    Text,
    TextOrNull,
    fault,
    field_at,
    problem_at,
    rule,
)
from nodeplan.kube.node import Effect, Taint
from nodeplan.kube.syntax import check_effect, check_key, check_value, in_domain, is_kubernetes_key
from nodeplan.kube.version import parse_version

# The part of a `Cluster` that says what its nodes look like. It is the same for every provider.


CONTROL_PLANE = "spec.controlPlaneConfiguration"
WORKERS = "spec.workerNodeGroupConfigurations"


def _major_minor(version: str) -> str:
    if not re.fullmatch(r"[0-9]{1,4}\.[0-9]{1,4}", version):
        raise ValueError(f"{version[:60]!r} is not MAJOR.MINOR. Write a version such as 1.30.")
    return version


def _boolean_as_text(value: object) -> object:
    return typed_key(value) if isinstance(value, str) and value.lower() in ("true", "false") else value


KubernetesVersion = Annotated[str, rule(_major_minor)]
_Key = Annotated[str, rule(check_key)]
_Value = Annotated[TextOrNull, BeforeValidator(_boolean_as_text), rule(check_value)]
_Count = Annotated[int, Field(ge=0)]


class Reference(Fields):
    kind: Text
    name: Text


class DeclaredTaint(Fields):
    key: _Key
    value: _Value = ""
    effect: Annotated[str, rule(lambda effect: check_effect(effect).value)]
    time_added: str = ""

    @property
    def taint(self) -> Taint:
        return Taint(self.key, self.effect, self.value)

    @property
    def repels(self) -> bool:
        return self.effect != Effect.PREFER_NO_SCHEDULE


def _each_once(taints: Sequence[DeclaredTaint]) -> Sequence[DeclaredTaint]:
    seen = set()
    for identity in (declared.taint.identity for declared in taints):
        if identity in seen:
            raise ValueError(f"{identity} is listed twice, and a node holds it only once. Keep one.")
        seen.add(identity)
    return taints


class NodeGroup(Fields):
    labels: dict[_Key, _Value] = {}
    taints: Annotated[tuple[DeclaredTaint, ...], rule(_each_once)] = ()


class ControlPlaneGroup(NodeGroup):
    count: Annotated[int, Field(ge=1)]

    @property
    def asks_for_no_taints(self) -> bool:
        """`taints: []`, as against saying nothing."""
        return not self.taints and "taints" in self.model_fields_set


class Autoscaling(Fields):
    min_count: _Count = 0
    max_count: _Count

    @model_validator(mode="after")
    def _ascends(self) -> Self:
        if self.min_count > self.max_count:
            raise fault(f"minCount {self.min_count} is above maxCount {self.max_count}.")
        return self


class WorkerGroup(NodeGroup):
    name: str = ""
    count: _Count = 1
    autoscaling_configuration: Autoscaling | None = None
    machine_group_ref: Reference | None = None
    kubernetes_version: KubernetesVersion | None = None

    @property
    def expected(self) -> str:
        """How many nodes it should have: `3`, or `1 to 5`."""
        if scaling := self.autoscaling_configuration:
            return f"{scaling.min_count} to {scaling.max_count}"
        return str(self.count)


class Named(Fields):
    name: str = ""


class NodeGroupsSpec(Fields):
    kubernetes_version: KubernetesVersion
    control_plane: Annotated[ControlPlaneGroup, Field(alias="controlPlaneConfiguration")]
    workers: Annotated[tuple[WorkerGroup, ...], Field(alias="workerNodeGroupConfigurations")] = ()
    management_cluster: Section[Named]

    @field_validator("workers")
    @classmethod
    def _named_once(cls, groups: tuple[WorkerGroup, ...]) -> tuple[WorkerGroup, ...]:
        named: dict[str, WorkerGroup] = {}
        for number, group in enumerate(groups, start=1):
            if not group.name and named:
                raise fault(f"group {number} needs a name; only the first may go without.")
            name = group.name or "md-0"
            if name in named:
                raise fault(f"two groups have the name {name!r}. Rename one.")
            named[name] = group.model_copy(update={"name": name})
        return tuple(named.values())

    @property
    def groups(self) -> dict[str, NodeGroup]:
        """By the path of each in the `Cluster`."""
        workers = {f"{WORKERS}.{index}": group for index, group in enumerate(self.workers)}
        return {CONTROL_PLANE: self.control_plane, **workers}

    @property
    def minor(self) -> int:
        return parse_version(self.kubernetes_version).minor


class Metadata(Fields):
    name: Text
    namespace: str = ""


class NodeGroups(Fields):
    metadata: Section[Metadata]
    spec: NodeGroupsSpec

    @property
    def is_self_managed(self) -> bool:
        return self.spec.management_cluster.name in ("", self.metadata.name)


_KUBELET_DOMAINS = ("kubelet.kubernetes.io", "node.kubernetes.io")
_KUBELET_LABELS = {
    "kubernetes.io/hostname",
    "kubernetes.io/os",
    "kubernetes.io/arch",
    "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region",
    "beta.kubernetes.io/os",
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/instance-type",
    "failure-domain.beta.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region",
}


def group_warnings(cluster: NodeGroups, document: Document) -> Iterator[Problem]:
    for path, group in cluster.spec.groups.items():
        yield from _labels(group, field_at(document, f"{path}.labels"))
    workers = cluster.spec.workers
    if cluster.is_self_managed and workers and all(any(t.repels for t in group.taints) for group in workers):
        yield problem_at(
            document,
            WORKERS,
            "every worker group has a NoSchedule or NoExecute taint, which EKS Anywhere refuses for a "
            "self-managed cluster: its own pods need a group without one.",
        )


def _labels(group: NodeGroup, labels: Document) -> Iterator[Problem]:
    for key, value in group.labels.items():
        written = labels.at(key)
        if is_kubernetes_key(key) and key not in _KUBELET_LABELS and not in_domain(key, *_KUBELET_DOMAINS):
            yield Problem(
                written.location,
                f"labels: a kubelet may not set {key} on itself, so new nodes of this group fail to start. "
                "Use a key under your own domain or node.kubernetes.io.",
            )
        if value and (meaning := typed_key(written.content)) != value:
            message = f"labels: without quotes, YAML makes {meaning} of the value {value} of {key}. Quote it."
            yield Problem(written.location, message)
