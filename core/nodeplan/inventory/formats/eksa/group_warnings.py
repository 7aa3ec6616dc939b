"""What is doubtful in the labels and taints of a cluster's node groups, for any provider."""

from collections.abc import Iterator

from nodeplan.errors import Problem
from nodeplan.files.scalars import typed_key
from nodeplan.files.tree import Document
from nodeplan.inventory.formats.eksa.fields import field_at, problem_at
from nodeplan.inventory.formats.eksa.node_groups import WORKERS, NodeGroup, NodeGroups
from nodeplan.kube.syntax import in_domain, is_kubernetes_key

_KUBELET_DOMAINS = ("kubelet.kubernetes.io", "node.kubernetes.io")
_KUBELET_LABELS = {
    "kubernetes.io/hostname",
    "kubernetes.io/os",
    "kubernetes.io/arch",
    "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region",
    "beta.kubernetes.io/os",
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/instance-type",
    "failure-domain.beta.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region",
}


def group_warnings(cluster: NodeGroups, document: Document) -> Iterator[Problem]:
    for path, group in cluster.spec.groups.items():
        yield from _labels(group, field_at(document, f"{path}.labels"))
    workers = cluster.spec.workers
    if cluster.is_self_managed and workers and all(any(t.repels for t in group.taints) for group in workers):
        yield problem_at(
            document,
            WORKERS,
            "every worker group has a NoSchedule or NoExecute taint, which EKS Anywhere refuses for a "
            "self-managed cluster: its own pods need a group without one.",
        )


def _labels(group: NodeGroup, labels: Document) -> Iterator[Problem]:
    for key, value in group.labels.items():
        written = labels.at(key)
        if is_kubernetes_key(key) and key not in _KUBELET_LABELS and not in_domain(key, *_KUBELET_DOMAINS):
            yield Problem(
                written.location,
                f"labels: a kubelet may not set {key} on itself, so new nodes of this group fail to start. "
                "Use a key under your own domain or node.kubernetes.io.",
            )
        if value and (meaning := typed_key(written.content)) != value:
            message = f"labels: without quotes, YAML makes {meaning} of the value {value} of {key}. Quote it."
            yield Problem(written.location, message)
