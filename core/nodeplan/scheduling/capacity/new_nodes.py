"""What the new nodes of an autoscaler's group would be like, and which pods they cannot take."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import product

from msgspec.structs import replace

from nodeplan.cluster.autoscalers import NodeGroup, NodePool, amounts
from nodeplan.cluster.storage import CLAIM_KIND, VOLUME_KIND, Volume
from nodeplan.kube.constraints import Affinity
from nodeplan.kube.node import Effect, Node, NodeSpec, Taint
from nodeplan.kube.quantity import spell_amount
from nodeplan.kube.selectors import Requirement
from nodeplan.kube.topology import HOST_LABEL, ZONE_LABELS, instance_type_of, zone_of
from nodeplan.scheduling.findings.model import EXPENDABLE_BELOW
from nodeplan.scheduling.framework.filters import StaticFilter, Step
from nodeplan.scheduling.framework.pod_to_place import PodToPlace
from nodeplan.scheduling.simulator.scenario import PASSING_TAINTS
from nodeplan.text import counted

_BY_LABELS = (Step.NODE_AFFINITY, Step.VOLUME_BINDING, Step.VOLUME_ZONE)
_WELL_KNOWN = (
    "kubernetes.io/",
    "beta.kubernetes.io/",
    "failure-domain.beta.kubernetes.io/",
    "node.kubernetes.io/",
    "topology.",
    "karpenter.",
    "kubernetes.azure.com/",
)
"""The labels that a kubelet, a storage driver or Karpenter's provider sets on every new node."""


def tie_to_a_node(pod: PodToPlace) -> str:
    """Why no new node of any group can take the pod. Empty if one may."""
    if pod.failures:
        return pod.failures[0].obstacle.message
    constraints = pod.needs.constraints

    def names_a_node(requirement: Requirement) -> bool:
        is_of_host = "host" in requirement.key or requirement.key.endswith(("node", "name", "nodeid"))
        is_known = requirement.key == HOST_LABEL or not pod.subject.state.nodes.keys().isdisjoint(
            requirement.values
        )
        return requirement.operator == "In" and is_of_host and is_known

    def is_tied(affinity: Affinity | None) -> bool:
        return affinity is not None and all(any(map(names_a_node, t.requirements)) for t in affinity.terms)

    if constraints.node_name or any(map(names_a_node, constraints.selector)) or is_tied(constraints.affinity):
        return "it selects its nodes by name"
    local = (volume for volume in _volumes(pod) if is_tied(volume.affinity))
    return next((f"its volume {volume.name} is on one node" for volume in local), "")


def _volumes(pod: PodToPlace) -> Iterator[Volume]:
    state = pod.subject.state
    for name in pod.pod.claims:
        claim = state.of(CLAIM_KIND).get(f"{pod.pod.namespace}/{name}")
        if claim and (volume := state.of(VOLUME_KIND).get(claim.volume)):
            yield volume


def capacity_of(node: Node) -> dict[str, int]:
    """What a node counts for against a group's limits."""
    try:
        return amounts(node.status.capacity or node.status.allocatable) | {"nodes": 1}
    except ValueError:
        # The simulation takes nothing on such a node, and says that it cannot be read.
        return {"nodes": 1}


class NewNodes:
    """The nodes that one group would add."""

    def __init__(self, group: NodeGroup, nodes: Sequence[Node], dead_zones: Collection[str]) -> None:
        """`nodes` are the group's, as the scenario leaves them."""
        self.group, self._nodes = group, nodes
        self._zones = {zone_of(node) for node in nodes}
        self._has_dead_zone = not self._zones.isdisjoint(dead_zones)
        usable = [node for node in nodes if zone_of(node) not in dead_zones]
        # A ready node has all its DaemonSet pods.
        usable.sort(key=lambda node: (node.readiness != "Ready", -capacity_of(node).get("cpu", 0)))
        self.models: list[Node] = []
        """Present nodes, each changed to be as a new one would be."""
        if usable and not (group.refusal or group.doubt):
            self.models = _of_pool(group.pool, usable) if group.pool else [self._template(usable)]

    def _template(self, usable: Sequence[Node]) -> Node:
        """Cluster Autoscaler copies any node of the group, so only what holds of them all is relied on."""
        model = min(usable, key=lambda node: [capacity_of(node).get(name, 0) for name in ("cpu", "memory")])
        # A label that a plan has just set would not be on a new node.
        every = (*self._nodes, *self.group.nodes)
        labels = {
            key: value
            for key, value in model.labels.items()
            if key.startswith(("topology.", "failure-domain.", HOST_LABEL))
            or all(node.labels.get(key) == value for node in every)
        }
        taints = {taint.identity: taint for node in every for taint in _lasting(node.taints)}
        return _like(model, labels, taints.values())

    def refusal(self, pod: PodToPlace) -> str:
        """Why the group adds no node for the pod, to follow the group's name. Empty if it may."""
        group, constraints = self.group, pod.needs.constraints
        if group.refusal or (group.pool and not group.pool.requirements):
            return group.refusal
        if not group.pool and pod.needs.priority < EXPENDABLE_BELOW:
            return f"does not grow for a priority below {EXPENDABLE_BELOW}"
        if not (group.pool or (group.is_matched and self._nodes)):
            return ""
        each_node = [group.pool.taints] if group.pool else [node.taints for node in self._nodes]
        barring = [[t for t in _lasting(taints) if not constraints.tolerates(t)] for taints in each_node]
        if all(barring):
            return f"has the taint {barring[0][0]}, which is not tolerated"
        if group.pool:
            return _contradiction(group.pool, pod)
        for step, refused in self._refused_by_labels(pod):
            if all(refused):
                wanted = "that it selects" if step is Step.NODE_AFFINITY else "where its volume is"
                return f"has no nodes {wanted}"
        return ""

    def limit_reached(self, pod: PodToPlace, added: Mapping[str, int]) -> str:
        """The limit that leaves no place for a node which holds the pod, once that much is added."""
        asked = {"nodes": 1, "cpu": 1, "memory": 1} | dict(pod.pod.requests)
        for resource, left in self.group.left.items():
            if resource in asked and left - added.get(resource, 0) < asked[resource]:
                if added:
                    more = counted(added["nodes"], "node")
                    return f"can add only {more} within its {'limits' if self.group.pool else 'maximum size'}"
                if not self.group.pool:
                    return "is at its maximum size"
                return f"has {spell_amount(resource, max(left, 0))} left of its limit on {resource}"
        return ""

    def doubt(self, pod: PodToPlace) -> str:
        """Why a copy of a present node may not stand for what the group adds for this pod."""
        if self.group.doubt:
            return self.group.doubt
        if not self._nodes:
            return "has no node to judge by"
        if self.group.pool or len(self._zones) == 1:
            return ""
        needs = pod.needs
        rules = (*needs.affinity, *needs.anti_affinity, *(spread.rule for spread in needs.spread))
        minds_zone = any(rule.topology_key != HOST_LABEL for rule in rules) or any(
            any(refused) for _, refused in self._refused_by_labels(pod)
        )
        return "spans zones, and its cloud chooses one" if minds_zone or self._has_dead_zone else ""

    def _refused_by_labels(self, pod: PodToPlace) -> Iterator[tuple[Step, list[bool]]]:
        positions = [pod.subject.nodes.positions[node.name] for node in self._nodes]
        for each in pod.filters:
            if isinstance(each, StaticFilter) and each.step in _BY_LABELS:
                yield each.step, each.refused[positions].tolist()


def _lasting(taints: Iterable[Taint]) -> Iterator[Taint]:
    for taint in taints:
        if taint.effect != Effect.PREFER_NO_SCHEDULE and not taint.key.startswith(PASSING_TAINTS):
            yield taint


def _like(model: Node, labels: dict[str, str], taints: Iterable[Taint]) -> Node:
    return Node(replace(model.metadata, labels=labels), NodeSpec(tuple(taints)), model.status)


def _of_pool(pool: NodePool, nodes: Iterable[Node]) -> list[Node]:
    """One for each zone and instance type that the pool still allows, without the labels set by hand."""
    defined, kinds = {each.key for each in pool.requirements}, dict[object, Node]()
    for node in nodes:
        kind = zone_of(node), instance_type_of(node), node.labels.get("karpenter.sh/capacity-type")
        if kind not in kinds and all(each.matches(node.labels) for each in pool.requirements):
            labels = {k: v for k, v in node.labels.items() if k in defined or k.startswith(_WELL_KNOWN)}
            kinds[kind] = _like(node, labels, pool.taints)
    return list(kinds.values())


def _contradiction(pool: NodePool, pod: PodToPlace) -> str:
    constraints, defined = pod.needs.constraints, {each.key for each in pool.requirements}

    def unmet(wanted: Sequence[Requirement]) -> str:
        for each in wanted:
            if not (each.key in defined or each.key.startswith(_WELL_KNOWN) or each.matches({})):
                return f"does not define the label {each.key}"
            if not _can_all_hold([other for other in (*pool.requirements, *wanted) if other.key == each.key]):
                return f"does not allow {each}"
        return ""

    def ways(affinity: Affinity | None) -> list[tuple[Requirement, ...]]:
        return [term.match_expressions for term in affinity.terms] if affinity and affinity.terms else [()]

    if all(causes := [unmet(constraints.selector + way) for way in ways(constraints.affinity)]):
        return causes[0]
    for volume in _volumes(pod):
        zones = [Requirement(key, "In", values) for key, values in volume.zones]
        in_zone = (
            # Each storage driver has a key of its own for the zone.
            [replace(each, key=ZONE_LABELS[0]) for each in (*way, *zones) if each.key.endswith("/zone")]
            for way in ways(volume.affinity)
        )
        if all(map(unmet, in_zone)):
            return f"does not allow the zone of its volume {volume.name}"
    return ""


def _can_all_hold(requirements: Sequence[Requirement]) -> bool:
    """Of requirements on one key: whether some value, or having none, meets them all."""
    key, named = requirements[0].key, {value for each in requirements for value in each.values}
    numbers = [int(value) for value in named if value.isdecimal() and len(value) < 20]
    others = {"any other", *(str(number + step) for number, step in product(numbers, (-1, 1)))}
    choices = [{}, *({key: value} for value in named | others)]
    return any(all(each.matches(labels) for each in requirements) for labels in choices)
