"""When a controller does not replace a pod: Jobs that fail, StatefulSets that wait, and failed nodes."""

from collections import Counter
from collections.abc import Collection, Iterable

from nodeplan.cluster.operators import MACHINE_KIND, RUNNER_IS_BUSY_KIND, Fate, has_built_in_owner
from nodeplan.cluster.pods import Pod
from nodeplan.cluster.replicas import is_starting
from nodeplan.cluster.state import ClusterState
from nodeplan.kube.constraints import UNREACHABLE
from nodeplan.kube.node import Node
from nodeplan.kube.topology import zone_of
from nodeplan.scheduling.findings.disruption import Disruption, Judgement, Why, why
from nodeplan.scheduling.findings.model import FindingCause, Harm

_UNHEALTHY_SHARE, _LARGE_ZONE = 0.55, 50
"""The node controller's --unhealthy-zone-threshold and --large-cluster-size-threshold."""
_EXCLUDED = "node.kubernetes.io/exclude-disruption"
_WAIT = "Let it finish first"


def lost_work(each: Disruption, state: ClusterState) -> Judgement | None:
    """The judgement on work that ends with its pod. None for a workload whose pods are just replaced."""
    running = [pod for pod in each.leaving if not pod.terminating]
    if not running or running[0].mirror:
        return None
    if each.key.kind == "Job" and has_built_in_owner(running[0]):
        return _of_job(each, len(running))
    if each.operator and each.operator.fate is Fate.LOST:
        return _of_operator(each, each.operator.name, state)
    if running[0].controller is None:
        return Harm.LOST, why(
            FindingCause.NO_OWNER, "It has no owner, so nothing creates it again", "Run it under a controller"
        )
    return None


def _of_job(each: Disruption, leaving: int) -> Judgement | None:
    if each.owner is None:
        return Harm.UNKNOWN, why(
            FindingCause.JOB_FAILS, "The Job was not read, so the eviction may fail it", _WAIT
        )
    if (left := each.owner.disruptions_left) is None or leaving <= left:
        return None
    message = (
        "Losing a pod fails the Job" if left == 0 else f"Losing {leaving} pods passes the Job's backoffLimit"
    )
    return Harm.LOST, why(
        FindingCause.JOB_FAILS, message, f"{_WAIT}, or ignore DisruptionTarget in its podFailurePolicy"
    )


def _of_operator(each: Disruption, operator: str, state: ClusterState) -> Judgement | None:
    if each.key.kind == RUNNER_IS_BUSY_KIND.resource.kind:
        if (is_busy := state.of(RUNNER_IS_BUSY_KIND).get(each.key.full_name)) is False:
            return None
        return Harm.LOST, why(
            FindingCause.WORK_ENDS, "The runner's job ends with its pod", _WAIT, is_certain=bool(is_busy)
        )
    if each.key.kind == "RayCluster":
        return Harm.LOST, why(
            FindingCause.WORK_ENDS, "The Ray head holds the cluster's state", "Turn on GCS fault tolerance"
        )
    if each.key.kind == "Workflow":
        message = "The step ends as an error, unless it has a retryStrategy"
        return Harm.LOST, why(FindingCause.WORK_ENDS, message, _WAIT, is_certain=False)
    return Harm.LOST, why(
        FindingCause.WORK_ENDS, f"{operator} does not resume the work that ends with this pod", _WAIT
    )


def virtual_machine(each: Disruption, state: ClusterState) -> Judgement | None:
    """The judgement on a KubeVirt machine that does not simply migrate."""
    machine = state.of(MACHINE_KIND).get(each.key.full_name)
    strategy = machine.strategy if machine else ""
    if each.evicted and strategy in ("", "External"):
        return Harm.UNKNOWN, why(
            FindingCause.OPERATOR, "KubeVirt migrates or stops it, by an evictionStrategy that is not known"
        )
    if each.evicted and machine and strategy.startswith("LiveMigrate") and machine.can_migrate:
        if not each.stuck:
            return None
        cause = next(iter(each.stuck.values()))
        return Harm.BLOCKED, cause._replace(message=f"It has no node to migrate to. {cause.message}")
    if each.evicted and strategy == "LiveMigrate":
        return Harm.BLOCKED, why(
            FindingCause.OPERATOR, "It must migrate, and cannot", "Stop the machine first"
        )
    return Harm.DOWN, why(
        FindingCause.OPERATOR, "The machine stops, and its runStrategy decides on a restart", is_certain=False
    )


def wait_in_order(each: Disruption) -> None:
    """Marks the pods that an OrderedReady StatefulSet does not create while an earlier one is not ready."""
    if not (each.owner and each.owner.is_ordered):
        return
    broken = [pod for pod in each.pods if pod.uid in each.stuck or not (pod.ready or is_starting(pod))]
    young = [pod for pod in each.pods if not pod.ready and is_starting(pod)]
    for pod in each.leaving:
        if earlier := [other for other in broken if other.ordinal < pod.ordinal]:
            first = min(earlier, key=lambda other: other.ordinal)
            message = f"No later pod is created while {first.name} is not ready"
            if cause := each.stuck.get(first.uid):
                each.stuck.setdefault(pod.uid, cause)
            else:
                each.stuck.setdefault(
                    pod.uid, why(FindingCause.ORDERED_READY, message, f"Repair {first.name} first")
                )
        elif earlier := [other for other in young if other.ordinal < pod.ordinal]:
            each.doubt = why(
                FindingCause.ORDERED_READY, f"No later pod is created until {earlier[0].name} is ready"
            )


def on_failed_node(pod: Pod, is_paused: bool) -> Why | None:
    """Why nothing replaces a pod of a node that has failed."""
    if is_paused:
        message = "With so many nodes down, the node controller evicts no pod"
        return why(
            FindingCause.EVICTIONS_PAUSED, message, "Delete the failed nodes, or taint them out-of-service"
        )
    if pod.constraints.eviction([UNREACHABLE]) is None:
        return why(
            FindingCause.DEAD_NODE,
            "It tolerates an unreachable node for good",
            "Give that toleration a tolerationSeconds",
        )
    if pod.controller_kind == "StatefulSet":
        message = "A StatefulSet does not replace a pod on a dead node"
        return why(FindingCause.DEAD_NODE, message, "Delete the failed node, or taint it out-of-service")
    return None


def paused_zones(nodes: Iterable[Node], failed: Collection[str]) -> set[str]:
    """The zones in which the node controller stops evicting. Nodes with no zone are one zone."""
    counted = [node for node in nodes if _EXCLUDED not in node.labels]
    sizes = Counter(map(zone_of, counted))
    down = Counter(zone_of(node) for node in counted if node.name in failed or node.readiness == "NotReady")
    if down == sizes:
        return set(sizes)
    return {
        zone
        for zone, count in down.items()
        if 2 < count < sizes[zone] <= _LARGE_ZONE and count >= _UNHEALTHY_SHARE * sizes[zone]
    }
