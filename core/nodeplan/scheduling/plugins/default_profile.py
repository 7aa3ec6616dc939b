"""The plugins of the scheduler's default profile."""

from nodeplan.scheduling.framework.pod_to_place import Profile
from nodeplan.scheduling.plugins import (
    dynamic_resources,
    gang_scheduling,
    image_locality,
    inter_pod_affinity,
    node_affinity,
    node_declared_features,
    node_ports,
    node_resources,
    node_volume_limits,
    pod_topology_spread,
    taint_toleration,
    volume_binding,
    volume_restrictions,
)

DEFAULT_PROFILE = Profile(
    lasting=(
        node_affinity.rules,
        node_declared_features.rules,
        gang_scheduling.rules,
        node_ports.rules,
        node_resources.rules,
        volume_restrictions.rules,
        node_volume_limits.rules,
        volume_binding.rules,
        dynamic_resources.rules,
        inter_pod_affinity.rules,
    ),
    by_scenario=(taint_toleration.filters, pod_topology_spread.filters, dynamic_resources.rules_of_allocated),
    of_other_pods=inter_pod_affinity.filters_of_other_pods,
    scores=(
        node_resources.scores,
        taint_toleration.scores,
        node_affinity.scores,
        pod_topology_spread.scores,
        inter_pod_affinity.scores,
        image_locality.scores,
    ),
    emptiness=node_resources.least_allocated,
    unknown_rules=(inter_pod_affinity.unknown_rules, dynamic_resources.unknown_rules),
)
