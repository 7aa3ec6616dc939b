"""When a controller does not replace a pod: work that ends, machines, and StatefulSets that wait."""

from nodeplan.cluster.operators import MACHINE_KIND, RUNNER_IS_BUSY_KIND, Fate, has_built_in_owner
from nodeplan.cluster.replicas import is_starting
from nodeplan.cluster.state import ClusterState
from nodeplan.scheduling.findings.disruption import Disruption, Judgement, why
from nodeplan.scheduling.findings.model import FindingCause, Harm

_WAIT = "Let it finish first"


def lost_work(each: Disruption, state: ClusterState) -> Judgement | None:
    """The judgement on work that ends with its pod. None for a workload whose pods are just replaced."""
    running = [pod for pod in each.leaving if not (pod.terminating or pod.uid in each.held)]
    if not running or running[0].mirror:
        return None
    if each.operator and each.operator.fate is Fate.LOST:
        return _of_operator(each, each.operator.name, state)
    if not (running := [pod for pod in running if pod.uid not in each.lingering]):
        return None
    if each.key.kind == "Job" and has_built_in_owner(running[0]):
        return _of_job(each, len(running))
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
    fix = _WAIT if each.evicted else "Ignore DisruptionTarget in its podFailurePolicy"
    return Harm.LOST, why(FindingCause.JOB_FAILS, message, fix)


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
    young = each.starting
    for pod in each.leaving:
        if earlier := [other for other in broken if other.ordinal < pod.ordinal]:
            first = min(earlier, key=lambda other: other.ordinal)
            message = f"No later pod is created while {first.name} is not ready"
            if cause := each.stuck.get(first.uid):
                each.stuck.setdefault(pod.uid, cause)
            else:
                # A pod that leaves too may get ready elsewhere.
                fix, stays = f"Repair {first.name} first", first not in each.leaving
                each.stuck.setdefault(
                    pod.uid, why(FindingCause.ORDERED_READY, message, fix, is_certain=stays)
                )
        elif earlier := [other for other in young if other.ordinal < pod.ordinal]:
            each.doubt = why(
                FindingCause.ORDERED_READY, f"No later pod is created until {earlier[0].name} is ready"
            )
