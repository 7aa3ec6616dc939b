"""NodePorts: two pods on a node cannot have the same host port."""

from collections.abc import Iterator

from nodeplan.scheduling.framework.filters import ExclusiveUse, Rule, Step
from nodeplan.scheduling.framework.pod_to_place import PodOnNodes

_REASON = "node(s) didn't have free ports for the requested pod ports"


def rules(subject: PodOnNodes) -> Iterator[Rule]:
    for port in subject.pod.needs.exclusives:
        for mark in port.clashes if port.is_port else ():
            yield ExclusiveUse(Step.PORTS, _REASON, f"host port {port.name}", subject.infos.holding(mark))
