"""What a pod takes of a node, as the scheduler and `kubectl describe node` add it up.

Every function raises ValueError for a quantity that cannot be read.
"""

from collections import Counter
from collections.abc import Callable

from nodeplan.kube.node import Quantities
from nodeplan.kube.pod_spec import Container, PodSpec, Resources
from nodeplan.kube.quantity import in_units, thousandths

Amounts = tuple[tuple[str, int], ...]
"""Resources in order of name, each above zero: cpu in millicores, all else in whole units."""

_SCORED_IF_UNSET = {"cpu": "100m", "memory": "200Mi"}


def requested(container: Container) -> Quantities:
    """A limit stands in for a missing request. The server does that for pods, but not for templates."""
    return container.resources.limits | container.resources.requests


def largest(*sources: Quantities) -> Quantities:
    """Of each resource, the most that any of them has."""
    pairs = (pair for source in sources for pair in source.items())
    return dict(sorted(pairs, key=lambda pair: thousandths(str(pair[1]))))


def pod_requests(spec: PodSpec) -> Amounts:
    return _requests(spec, requested)


def scored_requests(spec: PodSpec) -> tuple[int, int]:
    """cpu and memory for scoring, in which a container that asks for nothing still counts."""
    amounts = dict(_requests(spec, lambda container: _SCORED_IF_UNSET | requested(container)))
    return amounts.get("cpu", 0), amounts.get("memory", 0)


def pod_limits(spec: PodSpec) -> Amounts:
    total = _of_containers(spec, lambda container: container.resources.limits)
    total |= _exact(spec.resources.limits) if spec.resources else {}
    for name, amount in _exact(spec.overhead).items():
        if total.get(name):
            total[name] += amount
    return _rounded(total)


def _requests(spec: PodSpec, of: Callable[[Container], Quantities]) -> Amounts:
    whole_pod = spec.resources or Resources()
    total = Counter(_exact(whole_pod.limits) | _of_containers(spec, of) | _exact(whole_pod.requests))
    total.update(_exact(spec.overhead))
    return _rounded(total)


def _of_containers(spec: PodSpec, of: Callable[[Container], Quantities]) -> dict[str, int]:
    """The most that runs at once. A plain init container runs beside the sidecars listed before it."""
    running: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in spec.init_containers:
        if container.is_sidecar:
            running.update(_exact(of(container)))
        else:
            peak |= running + Counter(_exact(of(container)))
    for container in spec.containers:
        running.update(_exact(of(container)))
    return {name: max(running[name], peak[name]) for name in {*running, *peak}}


def _exact(quantities: Quantities) -> dict[str, int]:
    return {name: thousandths(str(amount)) for name, amount in quantities.items()}


def _rounded(total: dict[str, int]) -> Amounts:
    return tuple((name, in_units(name, amount)) for name, amount in sorted(total.items()) if amount)
