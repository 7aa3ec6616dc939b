"""What the loss of nodes does to etcd and the API server."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from nodeplan.cluster.pods import WorkloadKey
from nodeplan.cluster.state import ClusterState
from nodeplan.kube.topology import ETCD_ROLE
from nodeplan.scheduling.findings.model import (
    Finding,
    FindingCause,
    Harm,
)
from nodeplan.scheduling.framework.obstacles import Advice
from nodeplan.text import counted

_NEEDED_AS = {"etcd": "the cluster's etcd", "kube-apiserver": "the API server"}
_ETCD_OUTSIDE_PODS = WorkloadKey("ControlPlane", "kube-system", "etcd")


class ControlPlane:
    def __init__(self, state: ClusterState) -> None:
        self._members: dict[WorkloadKey, dict[str, bool]] = defaultdict(dict)
        """Whether each member is ready, by its node."""
        for pod in state.pods:
            if pod.mirror and pod.is_held and (name := pod.name.removesuffix(f"-{pod.node}")) in _NEEDED_AS:
                self._members[WorkloadKey("StaticPod", pod.namespace, name)][pod.node] = pod.ready
        # Where etcd runs outside a pod, as in k3s, only the nodes' role tells of it.
        etcd = next((key for key in self._members if key.name == "etcd"), _ETCD_OUTSIDE_PODS)
        for node in state.nodes.values():
            if ETCD_ROLE in node.labels:
                self._members[etcd].setdefault(node.name, node.readiness == "Ready")

    @property
    def etcd_nodes(self) -> set[str]:
        return {node for key, members in self._members.items() if key.name == "etcd" for node in members}

    def findings(self, going: Collection[str], for_good: Collection[str]) -> Iterator[Finding]:
        """`going` names the nodes that stop, and `for_good` those of them that do not come back."""
        for key, members in self._members.items():
            ready = [node for node, is_ready in members.items() if is_ready]
            needed = len(members) // 2 + 1 if key.name == "etcd" else 1
            left, after = (sum(node not in gone for node in ready) for gone in (going, for_good))
            if len(ready) < needed or (left >= needed and after == len(ready)):
                continue
            effect = Harm.DOWN if after < needed else Harm.INTERRUPTED if left < needed else Harm.DEGRADED
            fix = "Run three members" if len(members) < 3 else "Keep a majority of its members on other nodes"
            if len(ready) < len(members):
                fix = "Repair the members that are not ready"
            yield Finding(
                key,
                effect,
                FindingCause.QUORUM if left < needed and len(members) > 1 else FindingCause.PINNED,
                len(ready),
                after,
                tuple(sorted(node for node in ready if node in going)),
                f"It keeps {left} of {counted(len(members), 'member')}, and needs {needed}",
                Advice(fix) if left < needed else None,
                needed_as=_NEEDED_AS[key.name],
            )
