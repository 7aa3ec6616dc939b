"""What admission will add to a new pod, going by what it added to the one that runs."""

from typing import TypeVar

from msgspec.structs import replace

from nodeplan.kube.constraints import ADMITTED_TOLERATIONS, ANY_NO_SCHEDULE, Affinity, Toleration
from nodeplan.kube.needs import DEFAULT_SCHEDULER
from nodeplan.kube.pod_spec import (
    Affinities,
    Container,
    PodAffinityTerm,
    PodSpec,
    Resources,
    SpreadConstraint,
)
from nodeplan.kube.requests import requested

_Rule = TypeVar("_Rule", bound=PodAffinityTerm | SpreadConstraint)
_FOR_FIVE_MINUTES = tuple(replace(each, toleration_seconds=300) for each in ADMITTED_TOLERATIONS)


def readmitted(template: PodSpec, old: PodSpec, *, is_current: bool) -> PodSpec:
    """`is_current` says that the old pod was made from this very template, and not from an earlier one."""
    spec = _with_injected_containers(template, old)
    if is_current:
        spec = _with_injected_rules(spec, old)
    elif spec.runtime_class_name:
        spec = replace(spec, node_selector=old.node_selector | spec.node_selector)
    # Tolerations can also be added by hand. Admission adds them together with a choice of nodes.
    is_steered = (spec.selector, spec.required_affinity) != (template.selector, template.required_affinity)
    if is_steered or spec.runtime_class_name:
        spec = replace(spec, tolerations=spec.tolerations + old.tolerations)
    return replace(spec, tolerations=_tolerations(spec, old))


def _with_injected_containers(spec: PodSpec, old: PodSpec) -> PodSpec:
    """With the default requests of a LimitRange, and the sidecars of a webhook."""
    ours = {each.name: each for each in (*spec.init_containers, *spec.containers)}
    theirs = {each.name: each for each in (*old.init_containers, *old.containers)}

    def defaulted(container: Container) -> Container:
        defaults = requested(theirs[container.name]) if container.name in theirs else {}
        return replace(
            container, resources=Resources(defaults | requested(container), container.resources.limits)
        )

    def merged(written: tuple[Container, ...], admitted: tuple[Container, ...]) -> tuple[Container, ...]:
        # Where the template has a container that the pod lacks, the pod's others may just have been renamed.
        injected = (
            [each for each in admitted if each.name not in ours] if ours.keys() <= theirs.keys() else []
        )
        return (*injected, *map(defaulted, written))

    return replace(
        spec,
        containers=merged(spec.containers, old.containers),
        init_containers=merged(spec.init_containers, old.init_containers),
    )


def _with_injected_rules(spec: PodSpec, old: PodSpec) -> PodSpec:
    """These fields of a pod cannot be edited, so in a pod of this very template they came from admission."""
    ours, theirs = spec.affinity, old.affinity
    affinity = Affinities(
        theirs.node_affinity
        if _narrows(old.required_affinity, spec.required_affinity)
        else ours.node_affinity,
        replace(ours.pod_affinity, required=_more(ours.pod_affinity.required, theirs.pod_affinity.required)),
        replace(
            ours.pod_anti_affinity,
            required=_more(ours.pod_anti_affinity.required, theirs.pod_anti_affinity.required),
        ),
    )
    return replace(
        spec,
        node_selector=old.node_selector | spec.node_selector,
        affinity=affinity,
        topology_spread_constraints=_more(spec.topology_spread_constraints, old.topology_spread_constraints),
        scheduler_name=old.scheduler_name
        if spec.scheduler_name == DEFAULT_SCHEDULER
        else spec.scheduler_name,
    )


def _narrows(admitted: Affinity | None, written: Affinity | None) -> bool:
    return admitted is not None and (
        written is None
        or all(
            any(set(own.requirements) <= set(term.requirements) for own in written.terms)
            for term in admitted.terms
        )
    )


def _more(written: tuple[_Rule, ...], admitted: tuple[_Rule, ...]) -> tuple[_Rule, ...]:
    keys = {rule.topology_key for rule in written}
    return (*written, *(rule for rule in admitted if rule.topology_key not in keys))


def _tolerations(spec: PodSpec, old: PodSpec) -> tuple[Toleration, ...]:
    """With those that the API server adds: for a while on a lost node, and for each extended resource."""
    resources = {
        name for container in (*spec.init_containers, *spec.containers) for name in requested(container)
    }
    added = (each for each in old.tolerations if each.key in resources)
    unscheduled = (ANY_NO_SCHEDULE,) if spec.node_name else ()
    return tuple(dict.fromkeys((*spec.tolerations, *added, *_FOR_FIVE_MINUTES, *unscheduled)))
