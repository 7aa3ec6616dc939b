"""Whether an object in the cluster has got as far as its dependants need."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from nodeplan.addons.manifests.references import API_SERVICE
from nodeplan.kube.kinds import BUILT_IN_KINDS, CRD, GroupKind, dig, dig_list, dig_text
from nodeplan.text import listed


class Unready(NamedTuple):
    cause: str
    final: bool = False
    """Waiting longer will not help."""


_JOB = GroupKind("batch", "Job")
_UNSEEN = Unready("its controller has not seen the change yet")


def has_readiness(group_kind: GroupKind) -> bool:
    """A claim has none on purpose: it may only bind once a pod that comes after it uses it."""
    return group_kind in _CHECKS or group_kind not in BUILT_IN_KINDS


def deletion_of(live: Mapping[str, Any]) -> str:
    """The words `is being deleted (finalizers: …)`. Empty for an object that is not."""
    if not dig(live, "metadata", "deletionTimestamp"):
        return ""
    finalizers = [*dig_list(live, "metadata", "finalizers"), *dig_list(live, "spec", "finalizers")]
    return f"is being deleted{f' (finalizers: {listed(list(map(str, finalizers)))})' if finalizers else ''}"


def removes_itself(group_kind: GroupKind, content: Mapping[str, Any]) -> bool:
    return group_kind == _JOB and dig(content, "spec", "ttlSecondsAfterFinished") is not None


def has_finished(job: Mapping[str, Any]) -> bool:
    return _holds(job, "Complete") or _holds(job, "Failed")


def unready(group_kind: GroupKind, live: Mapping[str, Any]) -> Unready | None:
    if removes_itself(group_kind, live) and has_finished(live):
        return _job(live)
    if deletion := deletion_of(live):
        return Unready(f"it {deletion}", final=True)
    if not has_readiness(group_kind):
        return None
    return _UNSEEN if _is_stale(live.get("status"), live) else _CHECKS.get(group_kind, _custom)(live)


def _is_stale(report: Any, live: Any) -> bool:
    """For a status or one of its conditions."""
    seen, generation = dig(report, "observedGeneration"), dig(live, "metadata", "generation")
    return isinstance(seen, int) and isinstance(generation, int) and seen < generation


def _condition(live: Any, name: str) -> Any:
    return next((each for each in dig_list(live, "status", "conditions") if dig(each, "type") == name), None)


def _holds(live: Any, name: str) -> bool:
    return dig_text(_condition(live, name), "status") == "True"


def _explained(cause: str, condition: Any, *, final: bool = False) -> Unready:
    detail = dig_text(condition, "message") or dig_text(condition, "reason")
    return Unready(f"{cause} ({detail})" if detail else cause, final)


def _needs(live: Any, name: str) -> Unready | None:
    return None if _holds(live, name) else _explained(f"it is not {name}", _condition(live, name))


def _count(live: Any, field: str) -> int:
    return dig(live, "status", field) or 0


def _replicas(live: Any) -> int:
    wanted = dig(live, "spec", "replicas")
    return 1 if wanted is None else int(wanted)


def _short_of(live: Any, field: str, wanted: int, state: str) -> Unready | None:
    actual = _count(live, field)
    return Unready(f"{actual} of {wanted} pods are {state}") if actual < wanted else None


def _deployment(live: Any) -> Unready | None:
    progress, wanted = _condition(live, "Progressing"), _replicas(live)
    if dig(progress, "reason") == "ProgressDeadlineExceeded":
        return _explained("its rollout has stalled", progress, final=True)
    old_pods = _count(live, "replicas") - _count(live, "updatedReplicas")
    return (
        _short_of(live, "availableReplicas", wanted, "available")
        or _short_of(live, "updatedReplicas", wanted, "up to date")
        or (Unready("old pods are still running") if old_pods > 0 else None)
    )


def _replica_set(live: Any) -> Unready | None:
    return _short_of(live, "readyReplicas", _replicas(live), "ready")


def _rolls_by_itself(live: Any) -> bool:
    return dig_text(live, "spec", "updateStrategy", "type") != "OnDelete"


def _stateful_set(live: Any) -> Unready | None:
    held_back = dig(live, "spec", "updateStrategy", "rollingUpdate", "partition") or 0
    to_update = _replicas(live) - held_back if _rolls_by_itself(live) else 0
    return _replica_set(live) or _short_of(live, "updatedReplicas", to_update, "up to date")


def _daemon_set(live: Any) -> Unready | None:
    if not _count(live, "observedGeneration"):
        return Unready("its controller has not seen it yet")
    wanted = _count(live, "desiredNumberScheduled")
    return _short_of(live, "numberAvailable", wanted, "available") or _short_of(
        live, "updatedNumberScheduled", wanted if _rolls_by_itself(live) else 0, "up to date"
    )


def _job(live: Any) -> Unready | None:
    if _holds(live, "Failed"):
        return _explained("it has failed", _condition(live, "Failed"), final=True)
    return _needs(live, "Complete")


def _pod(live: Any) -> Unready | None:
    phase = dig(live, "status", "phase")
    if phase == "Failed":
        return Unready("it has failed", final=True)
    return None if phase == "Succeeded" else _needs(live, "Ready")


def _definition(live: Any) -> Unready | None:
    names = _condition(live, "NamesAccepted")
    if dig(names, "status") == "False":
        return _explained("its names are not accepted", names, final=True)
    return _needs(live, "Established")


def _custom(live: Any) -> Unready | None:
    """By the conditions that kstatus reads. A kind that reports none of them cannot be seen to be unready."""
    if _holds(live, "Stalled"):
        stalled = _condition(live, "Stalled")
        return _UNSEEN if _is_stale(stalled, live) else _explained("it has stalled", stalled, final=True)
    if _is_stale(_condition(live, "Ready"), live):
        return _UNSEEN
    if _holds(live, "Reconciling"):
        return _explained("it is still being reconciled", _condition(live, "Reconciling"))
    return _needs(live, "Ready") if _condition(live, "Ready") else None


_CHECKS: dict[GroupKind, Callable[[Any], Unready | None]] = {
    CRD: _definition,
    API_SERVICE: lambda live: _needs(live, "Available"),
    GroupKind("", "Pod"): _pod,
    GroupKind("", "ReplicationController"): _replica_set,
    GroupKind("apps", "DaemonSet"): _daemon_set,
    GroupKind("apps", "Deployment"): _deployment,
    GroupKind("apps", "ReplicaSet"): _replica_set,
    GroupKind("apps", "StatefulSet"): _stateful_set,
    _JOB: _job,
}
