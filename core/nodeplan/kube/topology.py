"""Where a node is: its host name and its zone."""

from nodeplan.kube.node import Node

HOST_LABEL = "kubernetes.io/hostname"
ZONE_LABELS = ("topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone")


def zone_of(node: Node) -> str:
    return next((node.labels[key] for key in ZONE_LABELS if key in node.labels), "")
