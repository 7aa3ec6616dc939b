"""What a picture of a cluster cannot predict, and the signs of it."""

from collections.abc import Iterable, Iterator

from nodeplan.cluster.namespaces import QUOTA_KIND
from nodeplan.cluster.pods import Pod
from nodeplan.cluster.state import ClusterState

_AUTOSCALERS = ("cluster-autoscaler", "karpenter")
_NODE_KEYS = (
    "karpenter.sh/",
    "cluster-autoscaler.kubernetes.io/",
    "k8s.io/cluster-autoscaler",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
)
ASSUMPTION = "Assumes the default scheduler profile, and that no webhook, quota or kubelet refuses a new pod."


def autoscaler_sign(state: ClusterState) -> str:
    for workload in sorted({pod.workload for pod in state.pods}):
        if any(name in workload.rpartition("/")[2] for name in _AUTOSCALERS):
            return f"the cluster runs {workload}"
    for node in state.nodes.values():
        for key in (*node.labels, *node.annotations, *(taint.key for taint in node.taints)):
            if key.startswith(_NODE_KEYS):
                return f"node {node.name} has {key}"
    return ""


def exceeded_quotas(state: ClusterState) -> dict[str, str]:
    """A sentence for each namespace in which a pod that goes may not be let in again."""
    return {
        quota.namespace: f"Its namespace is over the quota {quota.name}, which may refuse a new pod."
        for quota in state.of(QUOTA_KIND).values()
        if quota.is_exceeded
    }


def unreadable_pods(pods: Iterable[Pod]) -> Iterator[str]:
    """Those that take room, or may, where it is not known how much."""
    for pod in pods:
        if pod.needs.unreadable and not pod.finished:
            yield f"The spec of {pod.full_name} cannot be read: {pod.needs.unreadable}"
