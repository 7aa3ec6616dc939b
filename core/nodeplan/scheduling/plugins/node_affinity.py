"""NodeAffinity and NodeName: the nodes that a pod selects, and those that it prefers."""

from collections.abc import Iterator
from functools import partial

from nodeplan.kube.constraints import Affinity, Constraints
from nodeplan.kube.node import Node
from nodeplan.kube.selectors import Requirement
from nodeplan.scheduling.framework.filters import Rule, StaticFilter, Step, Unschedulable
from nodeplan.scheduling.framework.obstacles import Advice, Cause, Fix, Obstacle, SetLabel
from nodeplan.scheduling.framework.pod_to_place import PodOnNodes, Score
from nodeplan.scheduling.snapshot.node_arrays import normalized

_WEIGHT = 200
_CONTROL_PLANE_ROLES = {
    f"node-role.kubernetes.io/{role}" for role in ("control-plane", "controlplane", "master", "etcd")
}


def rules(subject: PodOnNodes) -> Iterator[Rule]:
    constraints, nodes = subject.pod.constraints, subject.nodes
    names, reason = _named_nodes(constraints.affinity), "node(s) didn't satisfy plugin(s) [NodeAffinity]"
    if names == set():
        message, fix = (
            "its node affinity names different nodes in one term",
            Advice("correct its matchFields"),
        )
        yield Unschedulable("pod affinity terms conflict", Obstacle(Cause.NODE_NAME, message, (fix,)))
    if constraints.node_name:
        names, reason = {constraints.node_name}, "node(s) didn't match the requested node name"
    if names:
        message = f"it may run only on {', '.join(sorted(names))}"
        tied = Obstacle(Cause.NODE_NAME, message, (Advice("let it run on other nodes"),), effort=20)
        yield StaticFilter(Step.NAMED_NODES, reason, ~nodes.named(*names), tied)
    yield StaticFilter(
        Step.NODE_AFFINITY,
        "node(s) didn't match Pod's node affinity/selector",
        ~nodes.selected(Constraints(constraints.selector, constraints.affinity)),
        partial(_obstacles, constraints),
    )


def scores(subject: PodOnNodes) -> Iterator[Score]:
    if wishes := subject.pod.needs.preferred_nodes:
        preference = subject.nodes.preference(wishes)
        yield lambda _, __, nodes: normalized(preference[nodes], _WEIGHT)


def _named_nodes(affinity: Affinity | None) -> set[str] | None:
    """The only nodes that are tried, if every term of the node affinity names some."""
    names = set[str]()
    for term in affinity.terms if affinity else ():
        lists = [set(field.values) for field in term.match_fields if field.operator == "In"]
        if not lists:
            return None
        names |= set.intersection(*lists)
    return names if affinity and affinity.terms else None


def _obstacles(constraints: Constraints, node: Node) -> Iterator[Obstacle]:
    for requirement in constraints.selector:
        if not requirement.matches(node.labels):
            yield _label_obstacle("nodeSelector", requirement, node)
    if constraints.affinity is not None and not constraints.affinity.matches(node):
        yield from _affinity_obstacles(constraints.affinity, node)


def _affinity_obstacles(affinity: Affinity, node: Node) -> list[Obstacle]:
    """The obstacles of the term that comes nearest."""
    by_term = [
        [
            _label_obstacle("node affinity", each, node)
            for each in term.match_expressions
            if not each.matches(node.labels)
        ]
        for term in affinity.terms
        if term.match_expressions
        and all(field.matches({field.key: node.name}) for field in term.match_fields)
    ]
    message, fix = f"node affinity {affinity} does not match", Advice("change its node affinity")
    return min(by_term, key=len, default=[Obstacle(Cause.NODE_NAME, message, (fix,), effort=9)])


def _label_obstacle(field: str, requirement: Requirement, node: Node) -> Obstacle:
    key, value = requirement.key, node.labels.get(requirement.key)
    message, of_pod = f"{field} {requirement} does not match", Advice(f"change the pod's {field}")
    # Zones, architectures and host names are facts about a machine, which a label only reports.
    is_fact = key.partition("/")[0] in ("kubernetes.io", "topology.kubernetes.io", "node.kubernetes.io")
    if is_fact and value is not None:
        return Obstacle(Cause.LABEL, message, (of_pod,), key, 3, requirement)
    if key in _CONTROL_PLANE_ROLES and value is None:
        # The label would lure the control plane's pods, and their credentials, onto a worker.
        return Obstacle(Cause.LABEL, message, (of_pod,), key, 8)
    of_node: Fix = Advice(f"give {node.name} a label that matches {requirement}")
    if requirement.operator == "In" and requirement.values:
        of_node = SetLabel(node.name, key, requirement.values[0], value)
    elif requirement.operator in ("NotIn", "DoesNotExist"):
        of_node = SetLabel(node.name, key, None, value)
    return Obstacle(Cause.LABEL, message, (of_node, of_pod), key, 1.1)
