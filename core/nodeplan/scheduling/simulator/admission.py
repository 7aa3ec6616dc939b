"""What admission will do to a new pod, going by what it did to the one that runs."""

from typing import NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import astuple, replace

from nodeplan.kube.constraints import ADMITTED_TOLERATIONS, ANY_NO_SCHEDULE, Affinity, Term, Toleration
from nodeplan.kube.pod_spec import (
    Affinities,
    Container,
    NodeAffinity,
    PodAffinity,
    PodAffinityTerm,
    PodSpec,
    Resources,
    SecurityContext,
    SpreadConstraint,
)
from nodeplan.kube.requests import largest, requested

_Item = TypeVar("_Item")
_Rule = TypeVar("_Rule", PodAffinityTerm, SpreadConstraint)
_FOR_FIVE_MINUTES = tuple(replace(each, toleration_seconds=300) for each in ADMITTED_TOLERATIONS)
_UNSET = PodSpec()
_WHOLE_FIELDS = (
    *("scheduler_name", "runtime_class_name", "priority_class_name", "scheduling_group", "workload_ref"),
    *("host_network", "host_pid", "host_ipc", "host_users", "os"),
)
"""Admission sets these as a whole, and adds to the others."""


class Admitted(NamedTuple):
    """A running pod, beside the template that made it. Where the two differ, admission was at work."""

    pod: PodSpec
    template: PodSpec
    is_certain: bool
    """False where that template is a guess, so that a difference may be an edit of the template."""


def readmitted(template: PodSpec, old: PodSpec, evidence: Admitted | None) -> PodSpec:
    """The pod that the template makes. With no evidence, it gets only what every pod shows of admission."""
    spec = _with_defaults(template, old)
    if evidence:
        spec = _with_changes(spec, template, evidence)
    elif spec.runtime_class_name:
        spec = replace(
            spec,
            node_selector=old.node_selector | spec.node_selector,
            tolerations=spec.tolerations + old.tolerations,
        )
    return replace(spec, tolerations=_tolerations(spec, old))


def with_requests_of(spec: PodSpec, old: PodSpec) -> PodSpec:
    """With the requests of the old pod, whether higher or lower, as a VerticalPodAutoscaler sets them."""
    sizes = {each.name: each.resources for each in old.all_containers}
    return replace(
        spec,
        containers=tuple(
            replace(each, resources=sizes.get(each.name, each.resources)) for each in spec.containers
        ),
    )


def _with_defaults(spec: PodSpec, old: PodSpec) -> PodSpec:
    """With the default requests of a LimitRange, and the sidecars and security settings of a webhook."""
    ours = {each.name: each for each in spec.all_containers}
    theirs = {each.name: each for each in old.all_containers}

    def defaulted(container: Container) -> Container:
        running = theirs.get(container.name, Container())
        return replace(
            container,
            resources=Resources(requested(running) | requested(container), container.resources.limits),
            security_context=_filled_in(container.security_context, running.security_context),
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
        security_context=_filled_in(spec.security_context, old.security_context),
    )


def _filled_in(written: SecurityContext | None, admitted: SecurityContext | None) -> SecurityContext | None:
    if written is None or admitted is None:
        return written or admitted
    pairs = zip(astuple(written), astuple(admitted), strict=True)
    return SecurityContext(*(theirs if ours is None else ours for ours, theirs in pairs))


def _with_changes(spec: PodSpec, template: PodSpec, evidence: Admitted) -> PodSpec:
    old, origin, is_certain = evidence

    def overrides(name: str, parts: tuple[Struct, Struct, Struct], unset: Struct) -> bool:
        new, admitted, written = (getattr(part, name) for part in parts)
        default = getattr(unset, name)
        return admitted not in (written, default) and (new == default or (is_certain and new == written))

    ran = {each.name: each for each in old.all_containers}
    made = {each.name: each for each in origin.all_containers}

    def changed(container: Container) -> Container:
        if not (container.name in ran and container.name in made):
            return container
        parts = container, ran[container.name], made[container.name]
        names = (name for name in ("image", "security_context") if overrides(name, parts, Container()))
        return replace(
            container,
            resources=_raised(*(part.resources for part in parts)),
            **{name: getattr(parts[1], name) for name in names},
        )

    chosen = {
        key: value for key, value in old.node_selector.items() if origin.node_selector.get(key) != value
    }
    whole_pod = (each.resources or Resources() for each in (spec, old, origin))
    names = (name for name in _WHOLE_FIELDS if overrides(name, (template, old, origin), _UNSET))
    return replace(
        spec,
        containers=tuple(map(changed, spec.containers)),
        init_containers=tuple(map(changed, spec.init_containers)),
        resources=_raised(*whole_pod) if old.resources else spec.resources,
        node_selector=spec.node_selector | chosen if is_certain else chosen | spec.node_selector,
        affinity=_affinities(spec.affinity, old.affinity, origin.affinity, is_certain),
        topology_spread_constraints=_more_rules(
            *(each.topology_spread_constraints for each in (spec, old, origin))
        ),
        tolerations=_more(spec.tolerations, old.tolerations, origin.tolerations),
        volumes=_more(spec.volumes, old.volumes, origin.volumes),
        resource_claims=_more(spec.resource_claims, old.resource_claims, origin.resource_claims),
        unheard_of=_more(spec.unheard_of, old.unheard_of, origin.unheard_of),
        **{name: getattr(old, name) for name in names},
    )


def _raised(new: Resources, admitted: Resources, written: Resources) -> Resources:
    """A lower request is not taken over, since a resize by hand leaves the same trace."""
    asked, given = written.limits | written.requests, admitted.limits | admitted.requests
    most = largest(given, asked)
    higher = {name: amount for name, amount in given.items() if most[name] != asked.get(name)}
    return Resources(largest(higher, new.requests), new.limits)


def _affinities(new: Affinities, admitted: Affinities, written: Affinities, is_certain: bool) -> Affinities:
    def of_pods(*parts: PodAffinity) -> PodAffinity:
        wishes = (
            tuple(
                replace(wish, pod_affinity_term=_as_written(wish.pod_affinity_term))
                for wish in part.preferred
            )
            for part in parts
        )
        return PodAffinity(_more_rules(*(part.required for part in parts)), _more(*wishes))

    nodes = [each.node_affinity for each in (new, admitted, written)]
    return Affinities(
        NodeAffinity(
            _required_nodes(nodes[0].required, nodes[1].required, nodes[2].required, is_certain),
            _more(*(each.preferred for each in nodes)),
        ),
        of_pods(new.pod_affinity, admitted.pod_affinity, written.pod_affinity),
        of_pods(new.pod_anti_affinity, admitted.pod_anti_affinity, written.pod_anti_affinity),
    )


def _required_nodes(
    new: Affinity | None, admitted: Affinity | None, written: Affinity | None, is_certain: bool
) -> Affinity | None:
    if admitted is None or admitted == written:
        return new
    if is_certain and new == written:
        return admitted
    own = {each for term in (written.terms if written else ()) for each in term.requirements}
    terms = (
        Term(
            _more(term.match_expressions, added.match_expressions, tuple(own)),
            _more(term.match_fields, added.match_fields, tuple(own)),
        )
        for term in (new.terms if new else (Term(),))
        for added in admitted.terms
    )
    narrowed = tuple(dict.fromkeys(terms))
    return Affinity(narrowed) if new or Term() not in narrowed else None


def _more(
    new: tuple[_Item, ...], admitted: tuple[_Item, ...], written: tuple[_Item, ...]
) -> tuple[_Item, ...]:
    return (*new, *(each for each in admitted if each not in written and each not in new))


def _more_rules(*parts: tuple[_Rule, ...]) -> tuple[_Rule, ...]:
    return _more(*(tuple(map(_as_written, rules)) for rules in parts))


def _as_written(rule: _Rule) -> _Rule:
    """Without what the API server merges into the selector for `matchLabelKeys`, which is each pod's own."""
    keys = rule.match_label_keys + (rule.mismatch_label_keys if isinstance(rule, PodAffinityTerm) else ())
    if not (keys and (selector := rule.label_selector)):
        return rule
    kept = tuple(each for each in selector.match_expressions if each.key not in keys)
    return replace(rule, label_selector=replace(selector, match_expressions=kept))


def _tolerations(spec: PodSpec, old: PodSpec) -> tuple[Toleration, ...]:
    """With those that the API server adds: for a while on a lost node, and for each extended resource."""
    resources = {name for container in spec.all_containers for name in requested(container)}
    added = (each for each in old.tolerations if each.key in resources)
    unscheduled = (ANY_NO_SCHEDULE,) if spec.node_name else ()
    return tuple(dict.fromkeys((*spec.tolerations, *added, *_FOR_FIVE_MINUTES, *unscheduled)))
