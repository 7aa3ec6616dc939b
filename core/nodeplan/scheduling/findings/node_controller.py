"""What becomes of the pods on failed nodes, under the limits of the node lifecycle controller."""

from collections import Counter
from collections.abc import Collection, Iterable

from nodeplan.cluster.pods import Pod
from nodeplan.kube.constraints import UNREACHABLE
from nodeplan.kube.node import Node
from nodeplan.kube.topology import zone_of
from nodeplan.scheduling.findings.disruption import Disruption, Why, why
from nodeplan.scheduling.findings.model import (
    FindingCause,
)
from nodeplan.scheduling.simulator.replay import Displacement

_UNHEALTHY_SHARE, _LARGE_ZONE = 0.55, 50
"""The controller's --unhealthy-zone-threshold and --large-cluster-size-threshold."""
_EXCLUDED = "node.kubernetes.io/exclude-disruption"
_FENCE = "Once the node is off for sure, taint it out-of-service"


class NodeController:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self._not_ready = sum(node.readiness == "NotReady" for node in nodes)

    def mark(self, shared: Displacement, disruptions: Iterable[Disruption]) -> None:
        """Marks the pods of failed nodes that nothing replaces."""
        nodes, out = shared.before.nodes, shared.view.out
        if not (failed := {node.name: node for node in nodes.members(out.failed)}):
            return
        is_few = len(failed) + self._not_ready <= 2 < out.node_count
        paused, slowed = (set(), set()) if is_few else _limited_zones(nodes.members(out.present), failed)
        for each in disruptions:
            for pod in (pod for pod in each.leaving if pod.node in failed):
                zone = zone_of(failed[pod.node])
                each.is_slowed |= zone in slowed
                if cause := _never_ends(each, pod, zone in paused):
                    each.lingering.add(pod.uid)
                    unplaced = each.stuck.get(pod.uid)
                    if not (unplaced and unplaced.cause is FindingCause.PINNED):
                        each.stuck[pod.uid] = cause


def _never_ends(each: Disruption, pod: Pod, is_paused: bool) -> Why | None:
    """Why the pod's controller goes on counting it, and makes no other."""
    if is_paused:
        message = "With so many nodes down, the node controller evicts no pod"
        return why(FindingCause.EVICTIONS_PAUSED, message, _FENCE)
    if pod.constraints.eviction([UNREACHABLE]) is None:
        fix = "Give that toleration a tolerationSeconds" if pod.controller else ""
        return why(FindingCause.DEAD_NODE, "It tolerates an unreachable node for good", fix)
    keeps_names = pod.controller_kind == "StatefulSet" or (each.operator and each.operator.keeps_names)
    if keeps_names or (each.owner and each.owner.replaces_when_ended):
        return why(FindingCause.DEAD_NODE, "Its pod is not replaced while it is on a dead node", _FENCE)
    return None


def _limited_zones(nodes: Iterable[Node], failed: Collection[str]) -> tuple[set[str], set[str]]:
    """The zones in which evictions stop, and those in which they slow down. Nodes with no zone are one."""
    members = [node for node in nodes if _EXCLUDED not in node.labels]
    sizes = Counter(map(zone_of, members))
    down = Counter(zone_of(node) for node in members if node.name in failed or node.readiness == "NotReady")
    if down == sizes:
        return set(sizes), set()
    unhealthy = {
        zone
        for zone, count in down.items()
        if 2 < count < sizes[zone] and count / sizes[zone] >= _UNHEALTHY_SHARE
    }
    large = {zone for zone in unhealthy if sizes[zone] > _LARGE_ZONE}
    return unhealthy - large, large
