"""What the API server makes of a template: a pod with its defaults and classes, or a refusal."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cache, cached_property
from typing import NamedTuple

from msgspec.structs import replace

from nodeplan.cluster.admission import (
    LIMIT_RANGE_KIND,
    PRIORITY_CLASS_KIND,
    RUNTIME_CLASS_KIND,
    LimitRange,
    Limits,
)
from nodeplan.cluster.pods import Pod, WorkloadKey
from nodeplan.cluster.state import ClusterState
from nodeplan.cluster.workloads import Workload
from nodeplan.kube.constraints import Toleration
from nodeplan.kube.needs import Needs, needs_of
from nodeplan.kube.node import Quantities
from nodeplan.kube.pod_spec import Container, PodSpec, Resources
from nodeplan.kube.quantity import in_units, parse_quantity, spell_amount, thousandths
from nodeplan.kube.requests import pod_limits, pod_requests, requested
from nodeplan.kube.resources import LIMIT_RANGES, PRIORITY_CLASSES, RESOURCE_QUOTAS
from nodeplan.scheduling.simulator.admission import Admitted, readmitted, with_requests_of
from nodeplan.scheduling.simulator.replacements import SYSTEM_PRIORITIES


class Admission(NamedTuple):
    needs: Needs
    refusal: str = ""
    """Why no such pod is created."""
    doubts: tuple[str, ...] = ()


class Admitter:
    """Goes by the cluster's rules, and learns what webhooks do from the pods that run."""

    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._ranges: dict[str, list[LimitRange]] = defaultdict(list)
        for each in state.of(LIMIT_RANGE_KIND).values():
            self._ranges[each.metadata.namespace].append(each)
        self._webhook_in = cache(self._sign_of_webhook)

    def admit(self, workload: Workload) -> Admission:
        if workload.needs.unreadable:
            return Admission(workload.needs)
        try:
            return self._admit(workload)
        except ValueError as error:
            return Admission(replace(workload.needs, unreadable=f"a rule of its namespace says {error}"))

    def _admit(self, workload: Workload) -> Admission:
        ranges, current = self._ranges[workload.namespace], self._state.workloads.get(workload.key)
        pods = self._state.replicas.pods.get(workload.key, ())
        readable = (pod for pod in pods if not pod.needs.unreadable)
        sibling = max(readable, key=lambda pod: pod.created, default=None)
        spec, doubts = _with_defaults(workload.needs.spec, ranges), list(_clashing_defaults(workload, ranges))
        if sibling and current and not current.needs.unreadable:
            spec = _like(sibling, spec, _with_defaults(current.needs.spec, ranges), current.has_one_template)
            is_shown = _sizes(workload.needs.spec) == _sizes(current.needs.spec)
        else:
            wanted = dict(workload.needs.requests)
            tolerations = tuple(each for each in self._device_tolerations if each.key in wanted)
            spec, is_shown = readmitted(spec, PodSpec(tolerations=tolerations), None), False
            doubts += filter(None, [self._webhook_in(workload.namespace)])
        unread = [] if is_shown or self._state.has(LIMIT_RANGES) else [LIMIT_RANGES]
        unread += [] if self._state.has(RESOURCE_QUOTAS) else [RESOURCE_QUOTAS]
        doubts += (f"It depends on {kind.plural}, which could not be read." for kind in unread)
        shown = sibling.needs.spec if sibling else None
        spec, of_priority = self._with_priority(spec, shown, doubts)
        spec, of_runtime = self._with_runtime(spec, shown, doubts)
        refusal = of_priority or of_runtime or next(_out_of_range(spec, ranges), "")
        return Admission(needs_of(spec), refusal, tuple(doubts))

    def _with_priority(self, spec: PodSpec, shown: PodSpec | None, doubts: list[str]) -> tuple[PodSpec, str]:
        classes, name = self._state.of(PRIORITY_CLASS_KIND), spec.priority_class_name
        defaults = (each for each in classes.values() if each.global_default)
        if found := classes.get(name) if name else min(defaults, key=lambda each: each.value, default=None):
            name, value, policy = found.metadata.name, found.value, found.preemption_policy
            return replace(spec, priority_class_name=name, priority=value, preemption_policy=policy), ""
        if name in SYSTEM_PRIORITIES:
            return replace(spec, priority=SYSTEM_PRIORITIES[name]), ""
        if name and classes:
            return spec, f"There is no PriorityClass {name}"
        # Every cluster has two classes, so a dump with none leaves them out.
        if name and (
            pod := next((pod for pod in self._state.pods if pod.needs.priority_class == name), None)
        ):
            policy = pod.needs.spec.preemption_policy
            return replace(spec, priority=pod.needs.priority, preemption_policy=policy), ""
        if name or not (shown or self._state.has(PRIORITY_CLASSES)):
            doubts.append("Its priority is not known, as priorityclasses could not be read.")
        return spec, ""

    def _with_runtime(self, spec: PodSpec, shown: PodSpec | None, doubts: list[str]) -> tuple[PodSpec, str]:
        classes, name = self._state.of(RUNTIME_CLASS_KIND), spec.runtime_class_name
        if found := classes.get(name):
            selector = found.scheduling.node_selector
            if any(spec.node_selector.get(key, value) != value for key, value in selector.items()):
                return spec, f"Its nodeSelector contradicts that of the RuntimeClass {name}"
            return replace(
                spec,
                overhead=found.overhead.pod_fixed,
                node_selector=spec.node_selector | selector,
                tolerations=tuple(dict.fromkeys(spec.tolerations + found.scheduling.tolerations)),
            ), ""
        if name and classes:
            return spec, f"There is no RuntimeClass {name}"
        if shown and shown.runtime_class_name == name:
            return replace(spec, overhead=shown.overhead), ""
        if name:
            doubts.append(f"Its RuntimeClass {name} could not be read, nor could any other.")
        return spec, ""

    @cached_property
    def _examples(self) -> list[tuple[Pod, Needs]]:
        """A pod of each workload, with the template that is known to have made it."""
        examples = []
        for key, (pod, *_) in ((key, pods) for key, pods in self._state.replicas.pods.items() if pods):
            maker = self._state.workloads.get(
                WorkloadKey(pod.controller_kind, key.namespace, pod.controller_name)
            )
            if maker and maker.has_one_template and not (maker.needs.unreadable or pod.needs.unreadable):
                examples.append((pod, maker.needs))
        return examples

    @cached_property
    def _device_tolerations(self) -> set[Toleration]:
        """Those that the server is seen to add for an extended resource, as EKS and GKE do."""
        return {
            each
            for pod, template in self._examples
            for each in pod.constraints.tolerations
            if each.key in dict(pod.requests) and each not in template.constraints.tolerations
        }

    def _sign_of_webhook(self, namespace: str) -> str:
        for pod, template in self._examples:
            if pod.namespace == namespace:
                ran, written = pod.needs.spec, template.spec
                added = [f"the container {name}" for name in _sizes(ran) if name not in _sizes(written)]
                if not ran.runtime_class_name:
                    added += (
                        f"the nodeSelector {key}" for key in ran.node_selector.keys() - written.node_selector
                    )
                if added:
                    return f"Admission added {added[0]} to {pod.full_name}, and may change its pods too."
        return ""


def _sizes(spec: PodSpec) -> dict[str, Resources]:
    return {each.name: each.resources for each in spec.all_containers}


def _resized(spec: PodSpec, sizes: Mapping[str, Resources]) -> PodSpec:
    def each(containers: tuple[Container, ...]) -> tuple[Container, ...]:
        return tuple(replace(one, resources=sizes.get(one.name, one.resources)) for one in containers)

    return replace(spec, containers=each(spec.containers), init_containers=each(spec.init_containers))


def _with_defaults(spec: PodSpec, ranges: Sequence[LimitRange]) -> PodSpec:
    """A container's own limit stands in for its request before a LimitRange's default does."""
    requests: Quantities = {}
    limits: Quantities = {}
    for item in (item for each in ranges for item in each.spec.limits):
        requests, limits = requests | item.default_requests, limits | item.default_limits
    sizes = {
        each.name: Resources(requests | requested(each), limits | each.resources.limits)
        for each in spec.all_containers
    }
    return _resized(spec, sizes)


def _clashing_defaults(workload: Workload, ranges: Sequence[LimitRange]) -> Iterator[str]:
    if (
        len({repr(_sizes(_with_defaults(workload.needs.spec, order))) for order in (ranges, ranges[::-1])})
        > 1
    ):
        yield "The LimitRanges of its namespace have different defaults, and either may apply."


def _like(sibling: Pod, spec: PodSpec, origin: PodSpec, is_certain: bool) -> PodSpec:
    """With what admission did to the sibling, but without the requests that only its template made."""
    old, made = sibling.needs.spec, _sizes(origin)
    new = readmitted(spec, old, Admitted(old, origin, is_certain))
    if sibling.is_autoscaled:
        return with_requests_of(new, old)
    sizes = _sizes(new)
    for name, written in _sizes(spec).items():
        dropped = made[name].requests.keys() - written.requests.keys() if name in made else set()
        kept = {key: amount for key, amount in sizes[name].requests.items() if key not in dropped}
        sizes[name] = replace(sizes[name], requests=kept)
    # A container that the old template had and the new one lacks was not injected.
    gone = made.keys() - _sizes(spec).keys()
    containers, init = (
        [each for each in part if each.name not in gone] for part in (new.containers, new.init_containers)
    )
    return _resized(replace(new, containers=tuple(containers), init_containers=tuple(init)), sizes)


def _amounts(quantities: Quantities) -> dict[str, int]:
    return {name: in_units(name, thousandths(str(amount))) for name, amount in quantities.items()}


def _out_of_range(spec: PodSpec, ranges: Sequence[LimitRange]) -> Iterator[str]:
    containers = [
        (f"its container {name}", _amounts(size.requests), _amounts(size.limits))
        for name, size in _sizes(spec).items()
    ]
    for subject, requests, limits in containers:
        for name in (name for name in requests if requests[name] > limits.get(name, requests[name])):
            limit = spell_amount(name, limits[name])
            yield f"The {name} request of {subject} is above its limit of {limit}"
    bare = replace(spec, overhead={})
    whole = [("its pod", dict(pod_requests(bare)), dict(pod_limits(bare)))]
    for each in ranges:
        for item in each.spec.limits:
            for subject, requests, limits in {"Container": containers, "Pod": whole}.get(item.type, ()):
                for rule in _broken(item, requests, limits):
                    yield f"LimitRange {each.metadata.name} refuses {subject}: {rule}"


def _broken(item: Limits, requests: Mapping[str, int], limits: Mapping[str, int]) -> Iterator[str]:
    for name, least in _amounts(item.min).items():
        if name not in requests or min(requests[name], limits.get(name, least)) < least:
            yield f"it must request at least {spell_amount(name, least)} {name}"
    for name, most in _amounts(item.max).items():
        if name not in limits or max(limits[name], requests.get(name, 0)) > most:
            yield f"it must have a limit of at most {spell_amount(name, most)} {name}"
    for name, ratio in item.max_limit_request_ratio.items():
        is_set = requests.get(name) and limits.get(name)
        if not is_set or Fraction(limits[name], requests[name]) > parse_quantity(ratio):
            yield f"its {name} limit must be at most {ratio} times its request"
