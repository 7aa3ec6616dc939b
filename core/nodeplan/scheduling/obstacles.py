"""What keeps a pod off one node, in an admin's words."""

from collections.abc import Iterator, Sequence
from enum import StrEnum

from msgspec import Struct

from nodeplan.kube.constraints import Affinity, Constraints, barring_taints
from nodeplan.kube.node import Node
from nodeplan.kube.selectors import Requirement

_OF_CONDITIONS = "node.kubernetes.io/"


class Cause(StrEnum):
    CORDON = "cordon"
    TAINT = "taint"
    LABEL = "label"
    NODE_NAME = "node_name"
    RESOURCE = "resource"
    PORT = "port"
    VOLUME = "volume"
    SPREAD = "spread"
    POD_AFFINITY = "pod_affinity"
    DEVICE = "device"


class Obstacle(Struct, frozen=True):
    cause: Cause
    message: str
    """True of every node that has this obstacle, so that nodes can be grouped by it."""
    fix: str
    key: str = ""
    """The label's key, the taint's `key:Effect`, or the resource."""
    effort: float = 1
    """Ranks fixes: below 1 for a little more of a resource, far above it for what can hardly change."""
    new_node: str = ""
    """What a node must have, where this one cannot be given it. The fix is then to the pod, or is empty."""


def smallest_change(obstacles: Sequence[Obstacle]) -> str:
    """For all the obstacles of one node."""
    there = "; and ".join(it.fix for it in obstacles) if all(it.fix for it in obstacles) else ""
    wanted = " and ".join(it.new_node for it in obstacles if it.new_node)
    return "; or else ".join(filter(None, [wanted and f"add a node with {wanted}", there]))


def cordon_obstacles(node: Node) -> Iterator[Obstacle]:
    yield Obstacle(Cause.CORDON, "the node is cordoned", f"uncordon {node.name}", effort=0.5)


def taint_obstacles(constraints: Constraints, node: Node) -> Iterator[Obstacle]:
    for taint in barring_taints(node, cordon=False):
        if constraints.tolerates(taint) or (node.spec.unschedulable and taint.key.endswith("/unschedulable")):
            continue
        fix, effort = f"tolerate the taint {taint}, or remove it from {node.name}", 1.0
        if taint.key.startswith(_OF_CONDITIONS):
            fix, effort = f"repair {node.name}, so that Kubernetes lifts the taint {taint.key}", 1.2
        elif taint.key.startswith("node-role.kubernetes.io/"):
            effort = 2.5
        yield Obstacle(Cause.TAINT, f"taint {taint} is not tolerated", fix, taint.identity, effort)


def selector_obstacles(constraints: Constraints, node: Node) -> Iterator[Obstacle]:
    for requirement in constraints.selector:
        if not requirement.matches(node.labels):
            yield _label_obstacle("nodeSelector", requirement, node)
    if constraints.affinity is not None and not constraints.affinity.matches(node):
        yield from _affinity_obstacles(constraints.affinity, node)


def _affinity_obstacles(affinity: Affinity, node: Node) -> list[Obstacle]:
    """Those of the term that comes nearest."""
    by_term = [
        [
            _label_obstacle("node affinity", it, node)
            for it in term.match_expressions
            if not it.matches(node.labels)
        ]
        for term in affinity.terms
        if term.match_expressions and all(it.matches({it.key: node.name}) for it in term.match_fields)
    ]
    message = f"node affinity {affinity} does not match"
    return min(
        by_term, key=len, default=[Obstacle(Cause.NODE_NAME, message, "change its node affinity", effort=9)]
    )


def _label_obstacle(field: str, requirement: Requirement, node: Node) -> Obstacle:
    key, value = requirement.key, node.labels.get(requirement.key)
    match requirement.operator:
        case "In" if requirement.values:
            change = f"label {node.name} {key}={requirement.values[0]}"
            change += "" if value is None else f" (it has {value!r})"
        case "NotIn" | "DoesNotExist":
            change = f"remove the label {key} from {node.name}"
        case _:
            change = f"give {node.name} a label that matches {requirement}"
    message = f"{field} {requirement} does not match"
    # Zones, architectures and host names are facts about a machine, which a label only reports.
    is_fact = key.partition("/")[0] in ("kubernetes.io", "topology.kubernetes.io", "node.kubernetes.io")
    if is_fact and value is not None:
        return Obstacle(Cause.LABEL, message, f"change the pod's {field}", key, 3, str(requirement))
    return Obstacle(Cause.LABEL, message, f"{change}, or change the pod's {field}", key, 1.1)
