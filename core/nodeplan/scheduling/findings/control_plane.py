"""What the loss of nodes does to etcd and the API server, where they run as static pods."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from nodeplan.cluster.pods import Pod, WorkloadKey
from nodeplan.scheduling.findings.model import (
    Finding,
    FindingCause,
    Harm,
)
from nodeplan.scheduling.framework.obstacles import Advice
from nodeplan.text import counted

_NEEDED_AS = {"etcd": "the cluster's etcd", "kube-apiserver": "the API server"}


class ControlPlane:
    def __init__(self, pods: Iterable[Pod]) -> None:
        self._members: dict[str, list[Pod]] = defaultdict(list)
        for pod in pods:
            if pod.mirror and pod.is_held and (name := pod.name.removesuffix(f"-{pod.node}")) in _NEEDED_AS:
                self._members[name].append(pod)

    def findings(self, going: Collection[str], for_good: Collection[str]) -> Iterator[Finding]:
        """`going` names the nodes that stop, and `for_good` those of them that do not come back."""
        for name, pods in self._members.items():
            ready = [pod.node for pod in pods if pod.ready]
            needed = len(pods) // 2 + 1 if name == "etcd" else 1
            left, after = (sum(node not in gone for node in ready) for gone in (going, for_good))
            if len(ready) < needed or (left >= needed and after == len(ready)):
                continue
            effect = Harm.DOWN if after < needed else Harm.INTERRUPTED if left < needed else Harm.DEGRADED
            fix = "Run three members" if len(pods) < 3 else "Keep a majority of its members on other nodes"
            if len(ready) < len(pods):
                fix = "Repair the members that are not ready"
            yield Finding(
                WorkloadKey("StaticPod", pods[0].namespace, name),
                effect,
                FindingCause.QUORUM if left < needed and len(pods) > 1 else FindingCause.PINNED,
                len(ready),
                after,
                tuple(sorted(node for node in ready if node in going)),
                f"It keeps {left} of {counted(len(pods), 'member')}, and needs {needed}",
                Advice(fix) if left < needed else None,
                needed_as=_NEEDED_AS[name],
            )
