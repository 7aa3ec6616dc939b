"""Marking a node as closed to new pods, or as open again."""

from nodeplan.backend.errors import Conflict, Refused
from nodeplan.backend.protocol import Backend
from nodeplan.backend.replies import decode
from nodeplan.cluster.nodes import read_node
from nodeplan.errors import NodeplanError
from nodeplan.kube.node import Node
from nodeplan.kube.resources import NODES
from nodeplan.nodes.writing import NotStoredAsAsked


class NodeReplaced(NodeplanError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} is now another node of the same name, so it was left alone.")


async def read_same_node(backend: Backend, node: Node) -> Node:
    """The node as it is now. Raises NodeReplaced, or NotFound."""
    current = await read_node(backend, node.name)
    if current.uid != node.uid:
        raise NodeReplaced(node.name)
    return current


async def set_cordon(backend: Backend, node: Node, cordoned: bool, *, dry_run: bool = False) -> bool:
    """Whether that was a change. A node that is already so gets no request."""
    if node.spec.unschedulable == cordoned:
        return False
    # The UID is the guard: unlike a resourceVersion, it does not go stale with each status report.
    patch = {"metadata": {"uid": node.uid}, "spec": {"unschedulable": cordoned or None}}
    try:
        reply = await backend.patch(NODES, node.name, patch, dry_run=dry_run)
    except (Conflict, Refused):
        await read_same_node(backend, node)
        raise
    if decode(reply, Node).spec.unschedulable != cordoned:
        raise NotStoredAsAsked(
            f"The server took the request, but {node.name} is {'not' if cordoned else 'still'} cordoned. "
            "A mutating webhook or admission policy may be altering it."
        )
    return True
