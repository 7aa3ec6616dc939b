"""DynamicResources: where the devices of a pod's ResourceClaims are."""

from collections.abc import Iterator

from nodeplan.cluster.namespaces import DEVICE_CLAIM_KIND
from nodeplan.kube.resources import RESOURCE_CLAIMS
from nodeplan.scheduling.framework.filters import Rule, SkippedRule, StaticFilter, Step, Unschedulable
from nodeplan.scheduling.framework.obstacles import Advice, Cause, Obstacle
from nodeplan.scheduling.framework.pod_to_place import PodOnNodes


def rules(subject: PodOnNodes) -> Iterator[Rule]:
    for name in subject.pod.needs.device_claims:
        full_name = f"{subject.pod.namespace}/{name}"
        claim = subject.state.of(DEVICE_CLAIM_KIND).get(full_name)
        if name and not subject.state.has(RESOURCE_CLAIMS):
            yield SkippedRule(f"It depends on {RESOURCE_CLAIMS.plural}, which could not be read.")
        elif name and claim is None and not subject.is_new:
            message, fix = f"its ResourceClaim {name} does not exist", Advice("create that claim")
            yield Unschedulable(
                f'could not find ResourceClaim "{full_name}"', Obstacle(Cause.DEVICE, message, (fix,))
            )
        # A claim loses its devices when its last pod goes.
        elif claim is None or not claim.is_allocated or (subject.is_new and claim.users == 1):
            yield SkippedRule("It claims devices, and which of them are free is not simulated.")
        elif claim.nodes:
            message, fix = (
                f"the devices of its claim {name} need {claim.nodes}",
                Advice(f"open a node with {claim.nodes}"),
            )
            refused, obstacle = (
                ~subject.nodes.matching(claim.nodes),
                Obstacle(Cause.DEVICE, message, (fix,), effort=5),
            )
            yield StaticFilter(Step.DEVICES, "resourceclaim not available on the node", refused, obstacle)
