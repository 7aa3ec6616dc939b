"""DynamicResources: where the devices of a pod's ResourceClaims are."""

from collections.abc import Iterator

from nodeplan.cluster.namespaces import DEVICE_CLAIM_KIND, DEVICE_CLASS_KIND
from nodeplan.cluster.pods import POD_KIND
from nodeplan.kube.resources import RESOURCE_CLAIMS
from nodeplan.scheduling.framework.filters import Filter, Rule, SkippedRule, StaticFilter, Step, Unschedulable
from nodeplan.scheduling.framework.obstacles import Advice, Cause, Obstacle
from nodeplan.scheduling.framework.pod_to_place import PodOnNodes, PodToPlace

_SERVED_AS_V1 = (1, 34)
_NOT_SIMULATED = SkippedRule("It claims devices, and which of them are free is not simulated.")


def rules(subject: PodOnNodes) -> Iterator[Rule]:
    state = subject.state
    for name in subject.pod.needs.device_claims:
        full_name = f"{subject.pod.namespace}/{name}"
        claim = state.of(DEVICE_CLAIM_KIND).get(full_name)
        if name and not state.has(RESOURCE_CLAIMS):
            yield SkippedRule(f"It depends on {RESOURCE_CLAIMS.plural}, which could not be read.")
        elif name and claim is None and (state.version or _SERVED_AS_V1) < _SERVED_AS_V1:
            yield SkippedRule(f"It depends on {RESOURCE_CLAIMS.plural}, which are read only from 1.34.")
        elif name and claim is None and not subject.is_new:
            message, fix = f"its ResourceClaim {name} does not exist", Advice("create that claim")
            yield Unschedulable(
                f'could not find ResourceClaim "{full_name}"', Obstacle(Cause.DEVICE, message, (fix,))
            )
        elif claim is None or not claim.is_allocated:
            yield _NOT_SIMULATED


def rules_of_allocated(pod: PodToPlace) -> Iterator[Filter | SkippedRule]:
    """A claim keeps its devices only until its last pod goes."""
    for name in pod.needs.device_claims:
        claim = pod.subject.state.of(DEVICE_CLAIM_KIND).get(f"{pod.pod.namespace}/{name}")
        if claim is None or not claim.is_allocated:
            continue
        if pod.subject.is_new and (len(claim.users) == 1 or all(_leaves(user, pod) for user in claim.users)):
            yield _NOT_SIMULATED
        elif claim.nodes:
            message = f"the devices of its claim {name} need {claim.nodes}"
            obstacle = Obstacle(Cause.DEVICE, message, (Advice(f"open a node with {claim.nodes}"),), effort=5)
            refused = ~pod.subject.nodes.matching(claim.nodes)
            yield StaticFilter(Step.DEVICES, "resourceclaim not available on the node", refused, obstacle)


def _leaves(name: str, beside: PodToPlace) -> bool:
    user, nodes = (
        beside.subject.state.of(POD_KIND).get(f"{beside.pod.namespace}/{name}"),
        beside.subject.nodes,
    )
    if user is None or (position := nodes.positions.get(user.node)) is None:
        return False
    is_evicted = nodes.evicting(user.constraints.tolerations)[position]
    return bool(user.terminating or is_evicted or (user.leaves_in_a_drain and beside.out.lost[position]))


def unknown_rules(subject: PodOnNodes) -> Iterator[str]:
    classes, nodes = subject.state.of(DEVICE_CLASS_KIND), subject.nodes
    for name, _ in subject.pod.requests if classes else ():
        if name in classes.values() and not (
            name in nodes.rows and nodes.allocatable[nodes.rows[name]].all()
        ):
            yield f"A DeviceClass offers {name} too, and which of its devices are free is not simulated."
