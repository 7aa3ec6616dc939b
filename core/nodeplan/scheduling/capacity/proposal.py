"""Workloads that are to be created, changed or scaled, and the answer about each, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from msgspec import Struct

from nodeplan.cluster.pods import WorkloadKey
from nodeplan.cluster.state import ClusterState
from nodeplan.cluster.storage import CLAIM_KIND, VOLUME_KIND
from nodeplan.cluster.workloads import AUTOSCALER_KIND, Workload
from nodeplan.errors import NodeplanError
from nodeplan.kube.resources import AUTOSCALERS, Resource
from nodeplan.scheduling.simulator.room import Verdict
from nodeplan.text import suggestion

MOST_REPLICAS = 150_000
"""As many pods as a cluster supports."""
SCALED_KINDS = ("Deployment", "StatefulSet", "ReplicaSet")
_Objects = Mapping[Resource, Mapping[str, Any]]


@dataclass(frozen=True)
class Proposal:
    workloads: Mapping[WorkloadKey, Workload] = field(default_factory=dict)
    """As their manifests have them."""
    replicas: Mapping[WorkloadKey, int] = field(default_factory=dict)
    """The counts that are asked for. A workload that runs and has none here keeps its own."""
    same_template: frozenset[WorkloadKey] = frozenset()
    """Those of `workloads` that run with this very template, and so start no rollout."""
    objects: _Objects = field(default_factory=dict)
    """What comes with them and bears on pods, such as Namespaces, claims and quotas."""
    unknown: Mapping[WorkloadKey, str] = field(default_factory=dict)
    """What may run pods and cannot be simulated, each with the cause."""
    admission: _Objects = field(default_factory=dict)
    """The cluster's LimitRanges, PriorityClasses and RuntimeClasses, as far as they could be read."""
    at_most: bool = False
    """Whether every HorizontalPodAutoscaler is at its maximum."""

    def __bool__(self) -> bool:
        return bool(self.workloads or self.replicas or self.unknown or self.at_most)

    def beside(self, state: ClusterState) -> ClusterState:
        """The state with the proposal's other objects. A claim or a volume that exists stays as it is."""
        objects = {**state.objects, **self.admission}
        for resource, proposed in self.objects.items():
            if (existing := objects.get(resource)) is not None:
                is_kept = resource in (CLAIM_KIND.resource, VOLUME_KIND.resource)
                objects[resource] = {**proposed, **existing} if is_kept else {**existing, **proposed}
        return replace(state, objects=objects)

    def counts(self, state: ClusterState) -> dict[WorkloadKey, int]:
        """The replicas of each workload that is asked about. Raises NodeplanError if one does not exist."""
        known = {**state.workloads, **self.workloads}
        for key in self.replicas.keys() - known.keys():
            unread = next((cause for kind, cause in state.unread.items() if kind.kind == key.kind), "")
            near = suggestion(key.full_name, (each.full_name for each in known if each.kind == key.kind))
            raise NodeplanError(f"{key} cannot be read: {unread}" if unread else f"There is no {key}.{near}")
        if self.at_most and AUTOSCALERS in state.unread:
            raise NodeplanError(f"HorizontalPodAutoscalers cannot be read: {state.unread[AUTOSCALERS]}")
        counts = {key: state.workloads.get(key, each).replicas for key, each in self.workloads.items()}
        counts |= self.replicas
        proposed = self.objects.get(AUTOSCALERS, {})
        for name, autoscaler in {**state.of(AUTOSCALER_KIND), **proposed}.items():
            key = autoscaler.target
            if self.at_most and key in known:
                counts[key] = min(max(autoscaler.max_replicas, self.replicas.get(key, 0)), MOST_REPLICAS)
            elif name in proposed and counts.get(key):
                counts[key] = min(max(counts[key], autoscaler.min_replicas), MOST_REPLICAS)
        return counts


class Rollout(StrEnum):
    NONE = "none"
    FINISHES = "finishes"
    MAY_STICK = "may_stick"
    STICKS = "sticks"


class Proposed(Struct, frozen=True):
    """How one workload of a proposal fares."""

    workload: WorkloadKey
    wanted: int
    placed_range: tuple[int, int]
    """The fewest and the most of its pods that are as proposed and have a node, in any replay."""
    more: int
    """How many further replicas would fit, if no other workload grows."""
    room: Verdict
    rollout: Rollout = Rollout.NONE
    running: int = 0
    """Its pods that have a node now."""

    @property
    def placed(self) -> int:
        return self.placed_range[0]

    def as_json(self) -> dict[str, Any]:
        return {
            "workload": str(self.workload),
            "wanted": self.wanted,
            "placed": self.placed,
            "placed_range": list(self.placed_range),
            "more": self.more,
            "running": self.running,
            "rollout": self.rollout.value,
            "room": self.room.value,
        }
