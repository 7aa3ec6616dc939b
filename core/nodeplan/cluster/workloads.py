"""The controllers that make pods, each with the template of the pods that it would make now."""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from nodeplan.cluster.backend.replies import decode
from nodeplan.cluster.kind import Kind, Metadata, Owner
from nodeplan.cluster.pods import Labels, WorkloadKey
from nodeplan.kube import resources
from nodeplan.kube.constraints import Constraints
from nodeplan.kube.kinds import dig
from nodeplan.kube.known_fields import strict, unheard_of, without_unread
from nodeplan.kube.needs import Needs, needs_of
from nodeplan.kube.node import Wire
from nodeplan.kube.pod_spec import PodSpec
from nodeplan.kube.resources import Resource

REVISION_LABEL = "controller-revision-hash"
PER_POD_LABELS = frozenset(
    {
        REVISION_LABEL,
        "statefulset.kubernetes.io/pod-name",
        "apps.kubernetes.io/pod-index",
        "batch.kubernetes.io/job-completion-index",
    }
)
"""The labels that a controller adds to its template's."""


class Workload(Struct, frozen=True, gc=False):
    kind: str
    namespace: str
    name: str
    labels: Labels = ()
    """Of its template, as are `needs` and `claims`."""
    needs: Needs = Needs()
    claims: tuple[str, ...] = ()
    claim_templates: tuple[str, ...] = ()
    """A StatefulSet gives each pod the claim `<this name>-<the pod's name>`."""
    replicas: int = 1
    paused: bool = False
    """Or, for a CronJob, suspended."""
    deleting: bool = False
    revision: str = ""
    """A StatefulSet's `controller-revision-hash` for the template."""
    partition: int = 0
    """So many of a StatefulSet's pods, from the first ordinal up, keep their revision."""
    min_ready_seconds: int = 0
    failed_create: str = ""
    """Why a Deployment or a ReplicaSet cannot create a pod, as its status says."""
    is_ordered: bool = False
    """A StatefulSet that creates no pod while an earlier one is not ready."""
    disruptions_left: int | None = None
    """How many more pods a Job can lose without failing. None for any number."""
    max_unavailable: int | str = "25%"
    max_surge: int | str = "25%"
    """Of a Deployment's or a DaemonSet's rollout. With the strategy Recreate, they are 100% and 0."""
    operator: str = ""
    """The kind of the custom resource that controls it."""
    own_labels: Labels = ()
    first_ordinal: int = 0
    has_one_template: bool = False
    """Its template is known not to have changed since it made any of its pods."""
    replaces_when_ended: bool = False
    """It makes a new pod only once the old one has ended, and not when that begins to terminate."""
    wanted: int = 0
    """How many pods it should have now, whatever its kind."""
    created: int = 0
    """How many it has, as its status says."""
    recreates: bool = False
    updates_on_delete: bool = False
    claim_classes: tuple[str, ...] = ()
    """The storage class of each claim template, or nothing for the default."""

    @property
    def key(self) -> WorkloadKey:
        return WorkloadKey(self.kind, self.namespace, self.name)

    def __str__(self) -> str:
        return str(self.key)

    @property
    def rollout_steps(self) -> tuple[int, int]:
        """How many pods a Deployment's rollout may add, and how many it may lack."""

        def pods(amount: int | str, rounding: Callable[[float], int]) -> int:
            if isinstance(amount, int):
                return amount
            return rounding(int(amount[:-1]) * self.replicas / 100) if amount[:-1].isdecimal() else 0

        surge, unavailable = pods(self.max_surge, math.ceil), pods(self.max_unavailable, math.floor)
        return surge, unavailable or int(not surge)

    @property
    def constraints(self) -> Constraints:
        """With the tolerations that Kubernetes adds to its pods."""
        return _as_template(self.needs, self.kind == "DaemonSet")


@lru_cache(maxsize=4096)
def _as_template(needs: Needs, is_daemon: bool) -> Constraints:
    return needs.spec.as_template(daemon=is_daemon)


class _Labelled(Wire, frozen=True):
    name: str = ""
    labels: dict[str, str] = {}


class _Template(Wire, frozen=True):
    metadata: _Labelled = field(default_factory=_Labelled)
    spec: PodSpec | None = None


class _ClaimSpec(Wire, frozen=True):
    storage_class_name: str | None = None


class _ClaimTemplate(Wire, frozen=True):
    metadata: _Labelled = field(default_factory=_Labelled)
    spec: _ClaimSpec = _ClaimSpec()


class _RollingUpdate(Wire, frozen=True):
    partition: int = 0
    max_unavailable: int | str | None = None
    max_surge: int | str | None = None


class _Strategy(Wire, frozen=True):
    type: str = ""
    rolling_update: _RollingUpdate = _RollingUpdate()


class _PodCondition(Wire, frozen=True):
    type: str = ""
    status: str = "True"


class _FailureRule(Wire, frozen=True):
    action: str = ""
    on_pod_conditions: tuple[_PodCondition, ...] | None = None


class _FailurePolicy(Wire, frozen=True):
    rules: tuple[_FailureRule, ...] = ()


class _JobSpec(Wire, frozen=True):
    template: _Template = field(default_factory=_Template)


class _JobTemplate(Wire, frozen=True):
    spec: _JobSpec | None = None


class _Ordinals(Wire, frozen=True):
    start: int = 0


class _Spec(Wire, frozen=True):
    template: _Template = field(default_factory=_Template)
    job_template: _JobTemplate | None = None
    replicas: int = 1
    min_ready_seconds: int = 0
    paused: bool = False
    suspend: bool = False
    strategy: _Strategy = _Strategy()
    update_strategy: _Strategy = _Strategy()
    pod_management_policy: str = "OrderedReady"
    backoff_limit: int = 6
    backoff_limit_per_index: int | None = None
    pod_failure_policy: _FailurePolicy = _FailurePolicy()
    pod_replacement_policy: str = ""
    parallelism: int = 1
    completions: int | None = None
    volume_claim_templates: tuple[_ClaimTemplate, ...] = ()
    ordinals: _Ordinals = _Ordinals()


class _Condition(_PodCondition, frozen=True):
    reason: str = ""
    message: str = ""


class _Status(Wire, frozen=True):
    conditions: tuple[_Condition, ...] = ()
    update_revision: str = ""
    failed: int = 0
    succeeded: int = 0
    active: int = 0
    replicas: int = 0
    desired_number_scheduled: int = 0
    current_number_scheduled: int = 0


class _Head(Wire, frozen=True):
    metadata: Metadata


class _WireWorkload(_Head, frozen=True):
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = _Status()


def _workload(kind: str, wire: _WireWorkload, unheard: tuple[str, ...] = ()) -> Workload | None:
    """None for one that can make no pod: an old ReplicaSet, or a dump's object without a template."""
    spec = wire.spec
    template = ((spec.job_template and spec.job_template.spec) or spec).template
    if template.spec is None or (kind == "ReplicaSet" and not spec.replicas):
        return None
    owner = wire.metadata.controller
    max_unavailable, max_surge = _rollout_limits(kind, spec)
    claim_templates = tuple(claim.metadata.name for claim in spec.volume_claim_templates)
    # A claim template takes the place of the volume of its name.
    volumes = tuple(each for each in template.spec.volumes if each.name not in claim_templates)
    pod = replace(without_unread(template.spec), volumes=volumes, unheard_of=unheard)
    # What controls a ReplicaSet makes a new one for each template, and says so in a label.
    is_revision = kind == "ReplicaSet" and (
        owner is not None or any(key.endswith("template-hash") for key in template.metadata.labels)
    )
    replacement_policy = spec.pod_replacement_policy or ("Failed" if spec.pod_failure_policy.rules else "")
    return Workload(
        kind,
        wire.metadata.namespace,
        wire.metadata.name,
        labels=tuple(template.metadata.labels.items()),
        needs=needs_of(pod),
        claims=pod.claims,
        claim_templates=claim_templates,
        first_ordinal=spec.ordinals.start,
        has_one_template=kind == "Job" or is_revision or wire.metadata.generation == 1,
        replaces_when_ended=kind == "StatefulSet" or replacement_policy == "Failed",
        wanted=_wanted(kind, wire),
        created=wire.status.replicas or wire.status.current_number_scheduled or wire.status.active,
        replicas=spec.replicas,
        paused=spec.paused or spec.suspend,
        deleting=wire.metadata.deletion_timestamp is not None,
        revision=wire.status.update_revision,
        partition=spec.update_strategy.rolling_update.partition,
        min_ready_seconds=spec.min_ready_seconds,
        is_ordered=kind == "StatefulSet" and spec.pod_management_policy != "Parallel",
        disruptions_left=_disruptions_left(wire) if kind == "Job" else None,
        max_unavailable=max_unavailable,
        max_surge=max_surge,
        recreates=spec.strategy.type == "Recreate",
        updates_on_delete=spec.update_strategy.type == "OnDelete",
        claim_classes=tuple(claim.spec.storage_class_name or "" for claim in spec.volume_claim_templates),
        own_labels=tuple(wire.metadata.labels.items()),
        operator=owner.kind if owner and "." in owner.group else "",
        failed_create=next(
            (each.message for each in wire.status.conditions if each.reason == "FailedCreate"), ""
        ),
    )


def _rollout_limits(kind: str, spec: _Spec) -> tuple[int | str, int | str]:
    """maxUnavailable and maxSurge, with the server's defaults."""
    if spec.strategy.type == "Recreate":
        return "100%", 0
    written = (spec.update_strategy if kind == "DaemonSet" else spec.strategy).rolling_update
    unavailable, surge = (1, 0) if kind == "DaemonSet" else ("25%", "25%")
    return (
        unavailable if written.max_unavailable is None else written.max_unavailable,
        surge if written.max_surge is None else written.max_surge,
    )


def _wanted(kind: str, wire: _WireWorkload) -> int:
    spec, status = wire.spec, wire.status
    if kind != "Job":
        return {"DaemonSet": status.desired_number_scheduled, "CronJob": 0}.get(kind, spec.replicas)
    if spec.suspend or any(each.status == "True" for each in status.conditions):
        return 0
    if spec.completions is None:
        return 0 if status.succeeded else spec.parallelism
    return min(spec.parallelism, spec.completions - status.succeeded)


def _disruptions_left(job: _WireWorkload) -> int | None:
    """A pod that is evicted, preempted or on a lost node gets the condition DisruptionTarget, and fails."""
    spec = job.spec
    rules = (
        rule
        for rule in spec.pod_failure_policy.rules
        if _PodCondition("DisruptionTarget") in (rule.on_pod_conditions or ())
    )
    if (action := next((rule.action for rule in rules), "Count")) != "Count":
        return None if action == "Ignore" else 0
    if spec.backoff_limit_per_index is not None:
        return None if spec.backoff_limit_per_index else 0
    return max(spec.backoff_limit - job.status.failed, 0)


def _salvage(kind: str, content: bytes, cause: str) -> Workload | None:
    written = decode(content, dict[str, Any])
    try:
        wire = msgspec.convert(written, _WireWorkload)
    except msgspec.ValidationError as error:
        cause = f"{str(error).replace('$.', '')}."
    else:
        spec = dig(written, "spec", "jobTemplate", "spec") or written.get("spec")
        return _workload(kind, wire, unheard_of(dig(spec, "template", "spec")))
    metadata = decode(content, _Head).metadata
    return Workload(kind, metadata.namespace, metadata.name, needs=Needs(unreadable=cause))


WORKLOAD_KINDS: Mapping[Resource, Kind[Workload | None]] = {
    resource: Kind(
        resource, strict(_WireWorkload), partial(_workload, resource.kind), partial(_salvage, resource.kind)
    )
    for resource in (
        resources.DAEMON_SETS,
        resources.DEPLOYMENTS,
        resources.REPLICA_SETS,
        resources.STATEFUL_SETS,
        resources.JOBS,
        resources.CRON_JOBS,
    )
}


class Autoscaler(NamedTuple):
    """A HorizontalPodAutoscaler."""

    name: str
    target: WorkloadKey
    max_replicas: int
    min_replicas: int = 1


class _AutoscalerSpec(Wire, frozen=True):
    scale_target_ref: Owner = Owner()
    max_replicas: int = 0
    min_replicas: int = 1


class _WireAutoscaler(_Head, frozen=True):
    spec: _AutoscalerSpec = _AutoscalerSpec()


def _autoscaler(wire: _WireAutoscaler) -> Autoscaler:
    metadata, target = wire.metadata, wire.spec.scale_target_ref
    key = WorkloadKey(target.kind, metadata.namespace, target.name)
    return Autoscaler(metadata.full_name, key, wire.spec.max_replicas, wire.spec.min_replicas)


AUTOSCALER_KIND = Kind(resources.AUTOSCALERS, _WireAutoscaler, _autoscaler)
