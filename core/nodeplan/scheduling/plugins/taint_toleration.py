"""TaintToleration and NodeUnschedulable: the taints and cordons that keep a pod away."""

from collections.abc import Iterator
from functools import partial

from nodeplan.kube.constraints import CORDON, Constraints, barring_taints
from nodeplan.kube.node import Node
from nodeplan.kube.topology import ROLE_PREFIX
from nodeplan.scheduling.framework.filters import Filter, StaticFilter, Step
from nodeplan.scheduling.framework.obstacles import Advice, Cause, Fix, Obstacle, RemoveTaint, Uncordon
from nodeplan.scheduling.framework.pod_to_place import PodOnNodes, PodToPlace, Score
from nodeplan.scheduling.snapshot.node_arrays import normalized

_WEIGHT = -300


def filters(pod: PodToPlace) -> Iterator[Filter]:
    constraints = pod.needs.constraints
    if not constraints.tolerates(CORDON):
        closed = pod.subject.nodes.cordoned | pod.out.drained
        yield StaticFilter(Step.UNSCHEDULABLE, "node(s) were unschedulable", closed, _cordon_obstacles)
    explain = partial(_taint_obstacles, constraints)
    yield StaticFilter(Step.TAINTS, "node(s) had untolerated taint(s)", pod.tainted, explain)


def scores(subject: PodOnNodes) -> Iterator[Score]:
    if (reluctance := subject.nodes.reluctance(subject.pod.constraints.tolerations)) is not None:
        yield lambda _, __, nodes: normalized(reluctance[nodes], _WEIGHT)


def _cordon_obstacles(node: Node) -> Iterator[Obstacle]:
    yield Obstacle(Cause.CORDON, "the node is cordoned", (Uncordon(node.name),), effort=0.5)


def _taint_obstacles(constraints: Constraints, node: Node) -> Iterator[Obstacle]:
    for taint in barring_taints(node, cordon=False):
        if constraints.tolerates(taint) or (node.spec.unschedulable and taint.key.endswith("/unschedulable")):
            continue
        fix: Fix = RemoveTaint(node.name, taint)
        effort = 2.5 if taint.key.startswith(ROLE_PREFIX) else 1.0
        if taint.key.startswith("node.kubernetes.io/"):
            fix, effort = Advice(f"repair {node.name}, so that Kubernetes lifts the taint {taint.key}"), 1.2
        yield Obstacle(Cause.TAINT, f"taint {taint} is not tolerated", (fix,), taint.identity, effort)
