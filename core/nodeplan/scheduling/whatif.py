"""What would happen if nodes were drained, removed or failed."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace as replace_state
from functools import cached_property
from itertools import count, islice
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from nodeplan.cluster.pods import POD_KIND, Pod
from nodeplan.cluster.state import ClusterState
from nodeplan.cluster.storage import VOLUME_LIMIT_KIND
from nodeplan.kube.node import Node, NodeSpec
from nodeplan.kube.resources import CSI_NODES, PODS
from nodeplan.scheduling.loss import Loss
from nodeplan.scheduling.room import Room
from nodeplan.scheduling.simulation import Simulation

EACH_NODE = "node"
_ZONE_KEYS = ("topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone")
_PASSING_TAINTS = ("node.kubernetes.io/", "ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupt")


class Scenario(Struct, frozen=True):
    name: str
    nodes: tuple[str, ...]
    room: Room
    unavailable: tuple[str, ...] = ()
    """If the nodes fail: the workloads that have a ready pod now, and would have none."""

    @property
    def severity(self) -> tuple[int, ...]:
        """Sorts the worst first."""
        room = self.room
        return room.verdict.rank, -room.pending[1], -len(self.unavailable), -len(room.preempted), -room.moving

    def as_json(self) -> dict[str, Any]:
        named = {"name": self.name, "nodes": list(self.nodes)}
        return named | self.room.as_json() | {"unavailable": list(self.unavailable)}


class WhatIf:
    """Prepared once for any number of questions."""

    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._simulation = Simulation(state)

    def lose(self, names: Collection[str], loss: Loss, name: str = "", *, is_quick: bool = False) -> Scenario:
        room = self._simulation.lose(names, loss, is_quick=is_quick)
        unavailable = self._unavailable(set(names)) if loss is Loss.FAILED else ()
        return Scenario(name or ", ".join(names), tuple(names), room, unavailable)

    def pending(self) -> Scenario:
        return Scenario("Pending pods", (), self._simulation.place_pending())

    def each(self, named: Mapping[str, Sequence[str]], loss: Loss) -> list[Scenario]:
        """Each group of nodes in turn, worst first."""
        is_quick = len(named) > 20
        scenarios = (self.lose(nodes, loss, name, is_quick=is_quick) for name, nodes in named.items())
        return sorted(scenarios, key=lambda scenario: (scenario.severity, scenario.name))

    @cached_property
    def _ready_on(self) -> Mapping[str, set[str]]:
        nodes = defaultdict(set)
        for pod in self._state.pods:
            if pod.ready and pod.is_held and not (pod.terminating or pod.is_daemon or pod.mirror):
                nodes[pod.workload].add(pod.node)
        return nodes

    def _unavailable(self, names: set[str]) -> tuple[str, ...]:
        present = {
            pod.workload for name in names for pod in self._state.pods_on(name)
        } & self._ready_on.keys()
        return tuple(sorted(workload for workload in present if self._ready_on[workload] <= names))


def whatif(state: ClusterState, names: Collection[str], loss: Loss = Loss.DRAINED) -> Scenario:
    return WhatIf(state).lose(names, loss)


def groups(nodes: Collection[Node], by: str) -> dict[str, list[str]]:
    """`by` is `node`, `zone` or a label's key. Nodes without the label are in no group."""
    keys = _ZONE_KEYS if by == "zone" else (by,)
    # A cluster may have a label of its own that is called `zone`.
    if by == "zone" and not any(key in node.labels for node in nodes for key in keys):
        keys = (by,)
    found = defaultdict(list)
    for node in nodes:
        values = [node.name] if by == EACH_NODE else [node.labels[key] for key in keys if key in node.labels]
        if values:
            found[values[0]].append(node.name)
    return dict(found)


def with_copies(state: ClusterState, like: str, number: int) -> ClusterState:
    """With new nodes like that one: open and healthy, and empty but for DaemonSet and static pods."""
    model = state.nodes[like]
    unused = (name for serial in count(1) if (name := f"{like}-copy-{serial}") not in state.nodes)
    copies = {name: _copy(model, name) for name in islice(unused, number)}
    objects = dict(state.objects)
    if state.has(PODS):
        born = {pod.full_name: pod for name in copies for pod in _first_pods(state, like, name)}
        objects[PODS] = {**state.of(POD_KIND), **born}
    if limits := state.of(VOLUME_LIMIT_KIND).get(like):
        objects[CSI_NODES] = {**state.of(VOLUME_LIMIT_KIND), **dict.fromkeys(copies, limits)}
    return replace_state(state, nodes={**state.nodes, **copies}, objects=objects)


def _copy(model: Node, name: str) -> Node:
    # Storage drivers repeat the host's name in labels of their own, and a copy has none of its volumes.
    own_names = {model.name, model.labels.get("kubernetes.io/hostname")}
    labels = {
        key: name if it in own_names and ("host" in key or "node" in key) else it
        for key, it in model.labels.items()
    }
    taints = tuple(taint for taint in model.taints if not taint.key.startswith(_PASSING_TAINTS))
    return Node(replace(model.metadata, name=name, uid=name, labels=labels), NodeSpec(taints), model.status)


def _first_pods(state: ClusterState, like: str, name: str) -> Iterator[Pod]:
    for pod in state.pods_on(like):
        if pod.is_held and (pod.is_daemon or pod.mirror) and not pod.terminating:
            yield replace(pod, name=f"{pod.name}-on-{name}", uid=f"{pod.uid} on {name}", node=name)
