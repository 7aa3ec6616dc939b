"""NodeDeclaredFeatures: a pod that uses a new feature of the kubelet goes only to nodes that declare it."""

from collections.abc import Iterator

import numpy as np

from nodeplan.scheduling.framework.filters import Rule, StaticFilter, Step
from nodeplan.scheduling.framework.obstacles import Advice, Cause, Obstacle
from nodeplan.scheduling.framework.pod_to_place import PodOnNodes

_ON_BY_DEFAULT = (1, 36)
_REASON = "node(s) didn't match Pod's required features"


def rules(subject: PodOnNodes) -> Iterator[Rule]:
    for feature in subject.pod.needs.node_features:
        declared = [node.status.declared_features for node in subject.nodes.nodes]
        if any(declared) or (subject.state.version or (1, 0)) >= _ON_BY_DEFAULT:
            lacking = np.array([feature not in features for features in declared], np.bool_)
            fix = Advice(f"upgrade a node's kubelet, or turn on {feature} there")
            obstacle = Obstacle(Cause.FEATURE, f"the node does not declare {feature}", (fix,), feature, 3)
            yield StaticFilter(Step.DECLARED_FEATURES, _REASON, lacking, obstacle)
