"""What is to be tried on a cluster, as a value."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import count, islice
from typing import NamedTuple

from msgspec.structs import replace

from nodeplan.cluster.pods import Pod
from nodeplan.kube.node import Node, NodeSpec
from nodeplan.kube.topology import HOST_LABEL

PASSING_TAINTS = ("node.kubernetes.io/", "ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupt")


class Loss(StrEnum):
    """The ways in which a node goes out of service."""

    DRAINED = "drained"
    """Cordoned and emptied. It is still a domain of topology spread."""
    REMOVED = "removed"
    """Deleted, with all its pods."""
    FAILED = "failed"
    """Unreachable. Its pods are marked for deletion, but never finish."""


class NewNode(NamedTuple):
    node: Node
    like: str
    """The node whose DaemonSet pods, static pods and volume limits it gets."""


@dataclass(frozen=True)
class Scenario:
    """`one | other` is both at once. Where both name a node, the second decides."""

    losses: Mapping[str, Loss] = field(default_factory=dict)
    changed: Mapping[str, Node] = field(default_factory=dict)
    """With other labels or taints. That alone evicts no pod."""
    added: tuple[NewNode, ...] = ()
    evicted: tuple[Pod, ...] = ()
    """Besides those that go with a lost node."""
    kept: frozenset[str] = frozenset()
    """The UIDs of pods that stay on a drained node."""
    proposed: tuple[Pod, ...] = ()
    """New pods that need a node."""
    places_pending: bool = False
    """Whether the pods that are Pending now must find room too."""

    @classmethod
    def losing(cls, names: Iterable[str], loss: Loss = Loss.DRAINED) -> "Scenario":
        return cls(dict.fromkeys(names, loss))

    @classmethod
    def draining(cls, names: Iterable[str], pods: Iterable[Pod], leaving: Collection[str]) -> "Scenario":
        """A drain that has chosen, of the `pods` on its nodes, the UIDs that are `leaving`."""
        evicted, kept = [], set()
        for pod in pods:
            if pod.uid not in leaving:
                kept.add(pod.uid)
            elif pod.is_held and not pod.leaves_in_a_drain:
                evicted.append(pod)
        return cls(dict.fromkeys(names, Loss.DRAINED), evicted=tuple(evicted), kept=frozenset(kept))

    @classmethod
    def adding(cls, number: int, like: Node, taken: Collection[str]) -> "Scenario":
        """New nodes like that one, open and healthy, under names that are not `taken`."""
        names = (name for serial in count(1) if (name := f"{like.name}-copy-{serial}") not in taken)
        return cls(added=tuple(NewNode(_copy(like, name), like.name) for name in islice(names, number)))

    def __or__(self, other: "Scenario") -> "Scenario":
        return Scenario(
            {**self.losses, **other.losses},
            {**self.changed, **other.changed},
            self.added + other.added,
            self.evicted + other.evicted,
            self.kept | other.kept,
            self.proposed + other.proposed,
            self.places_pending or other.places_pending,
        )


def _copy(model: Node, name: str) -> Node:
    # Storage drivers repeat the host's name in labels of their own, and a copy has none of its volumes.
    own_names = {model.name, model.labels.get(HOST_LABEL)}
    labels = {
        key: name if value in own_names and ("host" in key or "node" in key) else value
        for key, value in model.labels.items()
    }
    taints = tuple(taint for taint in model.taints if not taint.key.startswith(PASSING_TAINTS))
    metadata = replace(model.metadata, name=name, uid=name, labels=labels)
    return Node(metadata, NodeSpec(taints), replace(model.status, images=()))
