"""Why a replacement finds no node: a real shortage, or a tie to its node or zone by design."""

import numpy as np

from nodeplan.kube.topology import HOST_LABEL, ZONE_LABELS
from nodeplan.scheduling.findings.disruption import Why, why
from nodeplan.scheduling.findings.model import EXPENDABLE_BELOW, FindingCause
from nodeplan.scheduling.framework.filters import Filter, StaticFilter, Step
from nodeplan.scheduling.framework.pod_to_place import PodToPlace
from nodeplan.scheduling.plugins.pod_topology_spread import TopologySpread
from nodeplan.scheduling.simulator.shortage import lacking_resources
from nodeplan.scheduling.snapshot.occupancy import Occupancy

_CAPACITY = (Step.RESOURCES, Step.VOLUME_LIMITS)
_POOL = (Step.UNSCHEDULABLE, Step.TAINTS, Step.DECLARED_FEATURES)


def why_unplaced(pod: PodToPlace, occupancy: Occupancy) -> Why:
    if pod.needs.priority < EXPENDABLE_BELOW:
        return why(
            FindingCause.LOW_PRIORITY, f"No room, and with priority {pod.needs.priority} it is expendable"
        )
    if pod.failures:
        obstacle = pod.failures[0].obstacle
        return Why(FindingCause.PINNED, f"No node can take it: {obstacle.message}", obstacle.fixes[0])
    # A device that is short matters more than the cpu beside it.
    shortages = lacking_resources(pod, occupancy)
    if shortage := min(shortages, key=lambda each: "/" not in each.needs[0].resource, default=None):
        wanted = " and ".join(
            "room for a pod" if need.resource == "pods" else str(need) for need in shortage.needs
        )
        return why(
            FindingCause.NO_ROOM,
            f"No node that suits it has {wanted} free",
            f"Add a node that suits it, with {wanted}",
        )
    return _tie(pod, occupancy) or why(
        FindingCause.NO_ROOM, "No node that is left suits it", "Add a node that suits it"
    )


def _tie(pod: PodToPlace, occupancy: Occupancy) -> Why | None:
    """The first rule that closes the last of the nodes which the pod's pool still has."""
    rules = [each for each in pod.filters if each.step not in _CAPACITY]
    ties = [each for each in rules if _is_tie(each, pod)]
    left = pod.out.present.copy()
    for each in rules:
        if not any(each is tie for tie in ties):
            left &= ~each.refuses(occupancy)
    # Rules between pods do not tie a pod whose pool has no node left.
    for tie in ties if left.any() else [tie for tie in ties if isinstance(tie, StaticFilter)]:
        refused = tie.refuses(occupancy)
        if not (left := left & ~refused).any() and refused.any():
            return _words(tie, pod, int(np.count_nonzero(~refused)))
    return None


def _is_tie(rule: Filter, pod: PodToPlace) -> bool:
    if rule.step is not Step.NODE_AFFINITY:
        return rule.step not in _POOL
    affinity = pod.needs.constraints.affinity
    terms = affinity.terms if affinity else ()
    requirements = (*pod.needs.constraints.selector, *(each for term in terms for each in term.requirements))
    return any(each.key in (HOST_LABEL, *ZONE_LABELS) for each in requirements)


def _words(tie: Filter, pod: PodToPlace, nodes: int) -> Why:
    place = "this node" if nodes <= 1 else "nodes that are out of service"
    if tie.step in (Step.VOLUME_BINDING, Step.VOLUME_ZONE, Step.DEVICES):
        message = f"Its {'device' if tie.step is Step.DEVICES else 'volume'} is only on {place}"
    elif tie.step in (Step.NAMED_NODES, Step.NODE_AFFINITY):
        message = f"It selects only {place}"
    elif isinstance(tie, TopologySpread):
        message = f"Its spread over {tie.spread.rule.topology_key} has no domain left for it"
        if not (tie.spread.honors_taints or tie.lacks_domains) and (tie.eligible & pod.out.lost).any():
            message = (
                f"Its spread over {tie.spread.rule.topology_key} counts the nodes that are out of service"
            )
            return why(FindingCause.PINNED, message, "Set nodeTaintsPolicy: Honor")
    else:
        rule = {Step.PORTS: "host port", Step.POD_AFFINITY: "pod affinity", Step.SPREAD: "spread"}.get(
            tie.step
        )
        message = (
            f"Its {rule or ('volume' if tie.step < Step.SPREAD else 'anti-affinity')} leaves it no other node"
        )
    return why(FindingCause.PINNED, message)
