"""Which nodes run the control plane, and whether one of them may go."""

from collections.abc import Collection, Iterable

from nodeplan.cluster.pods import Pod
from nodeplan.cluster.state import ClusterState
from nodeplan.kube.node import Node

_ETCD_LABEL = "node-role.kubernetes.io/etcd"
_LABELS = (
    _ETCD_LABEL,
    *(f"node-role.kubernetes.io/{role}" for role in ("control-plane", "master", "controlplane")),
)


def is_control_plane(node: Node) -> bool:
    return any(key in node.labels for key in _LABELS)


def etcd_members(state: ClusterState) -> set[str]:
    """The nodes with a static etcd pod, or with the role where etcd runs outside a pod."""
    with_pod = {pod.node for pod in state.pods if pod.mirror and pod.name == f"etcd-{pod.node}"}
    return {name for name, node in state.nodes.items() if name in with_pod or _ETCD_LABEL in node.labels}


def control_plane_nodes(state: ClusterState, retired: Collection[str] = ()) -> set[str]:
    """`retired` has the UIDs of nodes that were replaced, and so are not missed."""
    members = etcd_members(state)
    return {
        name
        for name, node in state.nodes.items()
        if (name in members or is_control_plane(node)) and node.uid not in retired
    }


def why_unhealthy(node: Node, pods: Iterable[Pod]) -> str:
    """Why no other control-plane node may go while this one is as it is. Empty if one may."""
    if node.readiness != "Ready":
        return f"the control-plane node {node.name} is down already"
    for pod in pods:
        if pod.mirror and not pod.ready and pod.phase != "Succeeded":
            cause = f" ({pod.waiting})" if pod.waiting else ""
            return f"the static pod {pod.full_name} on the control-plane node {node.name} is not ready{cause}"
    return ""
