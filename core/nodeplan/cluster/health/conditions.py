"""What a node's conditions say of its health."""

from nodeplan.kube.node import Node, NodeCondition

CORDONED = "SchedulingDisabled"
# Other programs add conditions of which True is the good state, so only those known to be faults count.
_FAULTS = {"NetworkUnavailable", "KernelDeadlock", "ReadonlyFilesystem"}


def is_pressure(condition_type: str) -> bool:
    return condition_type.endswith("Pressure")


def is_fault(condition: NodeCondition) -> bool:
    if condition.type == "Ready":
        return condition.status != "True"
    if condition.type.endswith("Ready"):
        # As EKS's node monitoring agent reports, with NetworkingReady and the like.
        return condition.status == "False"
    return condition.status == "True" and (is_pressure(condition.type) or condition.type in _FAULTS)


def faults(node: Node) -> list[str]:
    """The conditions that are wrong, apart from Ready: the type, with `=False` where that is the fault."""
    wrong = (each for each in node.status.conditions if each.type != "Ready" and is_fault(each))
    return [each.type if each.status == "True" else f"{each.type}={each.status}" for each in wrong]


def status_words(node: Node) -> list[str]:
    """kubectl's STATUS, and the faults that it leaves out."""
    return [node.readiness, *faults(node), *([CORDONED] if node.spec.unschedulable else [])]


def is_under_pressure(node: Node) -> bool:
    return any(map(is_pressure, faults(node)))


def is_in_trouble(node: Node) -> bool:
    return status_words(node) != ["Ready"]


def worst_first(node: Node) -> tuple[bool, int, bool]:
    """A key to sort by."""
    return node.readiness == "Ready", -len(faults(node)), not node.spec.unschedulable
