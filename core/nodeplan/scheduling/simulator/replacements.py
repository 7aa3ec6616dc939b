"""The pod that a controller makes when one of its pods goes."""

from functools import cache, cached_property
from typing import NamedTuple

from msgspec.structs import replace

from nodeplan.cluster.kind import Owner
from nodeplan.cluster.operators import Fate, has_built_in_owner, operator_of
from nodeplan.cluster.pods import NOT_STARTED, Labels, Pod, WorkloadKey
from nodeplan.cluster.state import ClusterState
from nodeplan.cluster.workloads import PER_POD_LABELS, REVISION_LABEL, WORKLOAD_KINDS, Workload
from nodeplan.kube.constraints import NAME_FIELD, PASSING_TOLERATIONS, Affinity, Term
from nodeplan.kube.needs import Needs, needs_of
from nodeplan.kube.node import Node
from nodeplan.kube.pod_spec import PodSpec
from nodeplan.kube.selectors import Requirement
from nodeplan.scheduling.simulator.admission import Admitted, readmitted, with_requests_of

_MADE_AGAIN = ("RayCluster", "EphemeralRunner")
"""The owners that create a pod again, although its work is lost."""
SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
_HIGHEST_USER_PRIORITY = 1_000_000_000


class Replacement(NamedTuple):
    pods: tuple[Pod, ...]
    """What it may be: several during a rollout, or where it is unclear what admission does to it."""
    doubt: str = ""
    """What had to be assumed about it."""


class Replacements:
    def __init__(self, state: ClusterState) -> None:
        self.untemplated: set[str] = set()
        """The kinds whose pods stood in for a template that could not be read."""
        self._state = state
        self._unread_kinds = {kind.kind for kind in WORKLOAD_KINDS if not state.has(kind)}
        self._admitted = cache(self._admit)
        self.first_of = cache(self._first_of)

    def of(self, pod: Pod) -> Replacement:
        """The replacement of a pod that has a controller."""
        assert pod.controller, "a pod with no owner has no replacement"
        kind, group = pod.controller.kind, pod.controller.api_version
        if not has_built_in_owner(pod):
            if operator := operator_of(pod):
                return Replacement(
                    ()
                    if operator.fate in (Fate.STAYS, Fate.LOST) and kind not in _MADE_AGAIN
                    else (self._copy(pod),)
                )
            doubt = f"How its owner, a {kind} ({group}), replaces pods is not known. A copy is assumed."
            return Replacement((self._copy(pod),), doubt)
        workloads = self._state.workloads
        owner = workloads.get(WorkloadKey(kind, pod.namespace, pod.controller.name))
        parent = workloads.get(pod.workload) if kind == "ReplicaSet" else None
        if kind in self._unread_kinds:
            self.untemplated.add(kind)
        if pod.needs.unreadable:
            return Replacement((self._copy(pod),))
        if owner is None:
            return Replacement(
                self._from(parent, pod, parent) if parent and not parent.paused else (self._copy(pod),)
            )
        if kind == "StatefulSet" and pod.ordinal - owner.first_ordinal < owner.partition:
            return Replacement((self._copy(pod),))
        pods = self._from(owner, pod, owner)
        if parent and not parent.paused and parent.needs != owner.needs:
            pods += self._from(parent, pod, owner)
        return Replacement(pods)

    def waits_for_end(self, pod: Pod) -> bool:
        """Whether the pod is replaced only once it has ended, and not when it begins to terminate."""
        if (kind := pod.controller_kind) != "Job":
            return kind == "StatefulSet"
        owner = self._state.workloads.get(pod.workload)
        return bool(owner and owner.replaces_when_ended)

    def of_daemon(self, pod: Pod, node: Node) -> Replacement:
        """A DaemonSet's replacement, tied to the node. None if it no longer wants the node."""
        replacement = self.of(pod)
        if any(new.needs.unreadable for new in replacement.pods):
            return replacement
        specs = ((new, new.needs.spec.of_daemon()) for new in replacement.pods)
        wanted = ((new, spec) for new, spec in specs if not spec.as_template(daemon=True).refusal(node))
        pods = tuple(replace(new, needs=tied(spec, node.name)) for new, spec in wanted)
        return Replacement(pods, replacement.doubt if pods else "")

    def first_of_daemon_set(self, workload: WorkloadKey, node: str) -> Pod:
        """The pod that a DaemonSet starts on a node that it gains, once that node is in service."""
        pod = self.first_of(workload)
        spec = pod.needs.spec.of_daemon()
        needs = tied(replace(spec, tolerations=spec.tolerations + PASSING_TOLERATIONS), node)
        name = f"{workload.name}-on-{node}"
        return replace(pod, name=name, uid=f"{workload} on {node}", node="", needs=needs)

    def of_next_revision(self, workload: WorkloadKey) -> Pod:
        """The first pod of a Deployment's next rollout, which changes nothing that the scheduler reads."""
        pod = self.first_of(workload)
        labels = tuple((dict(pod.labels) | {"pod-template-hash": "next"}).items())
        return replace(pod, uid=f"{workload} next", node="", labels=labels)

    def _first_of(self, workload: WorkloadKey) -> Pod:
        """A new pod of the workload's current template, admitted as a running one was, if there is any."""
        if sibling := next((pod for pod in self._state.replicas.pods.get(workload, ()) if pod.is_held), None):
            return self.of(sibling).pods[-1]
        owner = self._state.workloads[workload]
        needs = needs_of(replace(owner.needs.spec, priority=self._priority_of(owner.needs)))
        controller = Owner(owner.kind, owner.name, True)
        return Pod(
            owner.namespace,
            owner.name,
            "",
            "",
            workload,
            controller,
            owner.labels,
            needs,
            needs.requests,
            owner.claims,
        )

    def _priority_of(self, template: Needs) -> int:
        """What admission gives a template's pods. A class that no pod shows may outrank all the others."""
        if name := template.priority_class:
            known = self._by_priority_class.get(name)
            return SYSTEM_PRIORITIES.get(name) or (known.priority if known else _HIGHEST_USER_PRIORITY)
        workloads = self._state.workloads
        of_default_class = (
            pod.needs.priority
            for pod in self._state.pods
            if pod.needs.priority_class
            and (owner := workloads.get(pod.workload))
            and not owner.needs.priority_class
        )
        return next(of_default_class, template.priority)

    def _copy(self, pod: Pod) -> Pod:
        return _fresh(pod, pod.needs, pod.labels, pod.claims)

    def _from(self, workload: Workload, pod: Pod, maker: Workload) -> tuple[Pod, ...]:
        """The pods that the workload's template may give in place of one that `maker` made."""
        own = dict(pod.labels)
        is_current = maker.has_one_template
        if maker.revision and REVISION_LABEL in own:
            is_current = own[REVISION_LABEL] == maker.revision
        if is_current and workload is maker:
            labels = own | dict(workload.labels)
        else:
            labels = {key: own[key] for key in own if key in PER_POD_LABELS or key == "pod-template-hash"}
            labels |= dict(workload.labels) | ({REVISION_LABEL: maker.revision} if maker.revision else {})
        claims = (*workload.claims, *(f"{name}-{pod.name}" for name in workload.claim_templates))
        if pod.claims:
            kept = (
                claim
                for claim in pod.claims
                if (claim not in maker.claims if is_current else claim.endswith(f"-{pod.name}"))
            )
            claims = tuple(dict.fromkeys((*claims, *kept)))
        origin = maker.needs if is_current else None
        options = self._admitted(workload.needs, pod.needs, origin, pod.is_edited, pod.is_autoscaled)
        return tuple([_fresh(pod, needs, tuple(labels.items()), claims) for needs in options])

    def _admit(
        self, template: Needs, running: Needs, origin: Needs | None, is_edited: bool, is_autoscaled: bool
    ) -> tuple[Needs, ...]:
        """The template, with what admission did to the running pod, which `origin` made if that is known.

        Where the pod may differ from its template for another cause, both readings are given.
        """
        if unreadable := next((each for each in (template, origin) if each and each.unreadable), None):
            return (unreadable,)
        spec, old = template.spec, running.spec
        evidence = Admitted(old, (origin or template).spec, is_certain=origin is not None)
        specs = [readmitted(spec, old, evidence)]
        if origin is None:
            specs.append(readmitted(spec, old, None))
        elif is_edited:
            # Tolerations and requests can be changed on a running pod, and the next one lacks that.
            unedited = replace(old, tolerations=evidence.template.tolerations)
            unedited = with_requests_of(unedited, readmitted(evidence.template, old, None))
            specs.append(readmitted(spec, old, evidence._replace(pod=unedited)))
        if is_autoscaled:
            specs = [specs[0], *(with_requests_of(each, old) for each in specs)]
        options = [self._with_classes(each, old) for each in specs]
        asked = [needs.asked for needs in options] if options[1:] else []
        return tuple(needs for at, needs in enumerate(options) if not at or asked[at] not in asked[:at])

    def _with_classes(self, spec: PodSpec, old: PodSpec) -> Needs:
        """With the priority and the overhead that its classes stand for."""
        if spec.priority_class_name == old.priority_class_name:
            spec = replace(spec, priority=old.priority, preemption_policy=old.preemption_policy)
        elif known := self._by_priority_class.get(spec.priority_class_name):
            spec = replace(spec, priority=known.priority, preemption_policy=known.spec.preemption_policy)
        elif spec.priority_class_name and not spec.priority:
            fault = f"no pod shows the value of the class {spec.priority_class_name}."
            return replace(needs_of(spec), unreadable=fault)
        if spec.runtime_class_name == old.runtime_class_name:
            spec = replace(spec, overhead=spec.overhead or old.overhead)
        elif spec.runtime_class_name:
            fault = f"it shows nothing of the runtime class {spec.runtime_class_name}."
            return replace(needs_of(spec), unreadable=fault)
        return needs_of(spec)

    @cached_property
    def _by_priority_class(self) -> dict[str, Needs]:
        return {pod.needs.priority_class: pod.needs for pod in self._state.pods}


def tied(spec: PodSpec, node: str) -> Needs:
    own_node = Affinity((Term(match_fields=(Requirement(NAME_FIELD, "In", (node,)),)),))
    return needs_of(spec.with_required(own_node))


def _fresh(pod: Pod, needs: Needs, labels: Labels, claims: tuple[str, ...]) -> Pod:
    """A new pod. It keeps the name, by which people know what it replaces."""
    return replace(
        pod,
        uid=f"{pod.uid}+",
        needs=needs,
        requests=needs.requests,
        labels=labels,
        claims=claims,
        deleted_at=None,
        nominated_node="",
        started=NOT_STARTED,
    )
