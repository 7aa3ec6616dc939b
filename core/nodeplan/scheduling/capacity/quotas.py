"""What the ResourceQuotas have left while pods come and go."""

from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from functools import lru_cache

from nodeplan.cluster.namespaces import QUOTA_KIND, Quota
from nodeplan.cluster.pods import Pod
from nodeplan.cluster.state import ClusterState
from nodeplan.kube.needs import Needs
from nodeplan.kube.quantity import in_units, parse_quantity
from nodeplan.kube.requests import requested

_REQUIRED = {f"{prefix}{name}" for prefix in ("", "requests.", "limits.") for name in ("cpu", "memory")}
"""A quota on one of these refuses a container that does not set it."""
_MAY_HAVE_DEADLINE = ("Job", "Pod")


@lru_cache(maxsize=4096)
def _usage(needs: Needs) -> dict[str, int]:
    usage = {"pods": 1, "count/pods": 1} | {f"limits.{name}": amount for name, amount in needs.limits}
    return usage | {
        f"{prefix}{name}": amount for name, amount in needs.requests for prefix in ("", "requests.")
    }


def _in_units(name: str, quantity: object) -> int:
    return in_units(name.rpartition(".")[2], int(parse_quantity(quantity) * 1000))


def _covers(quota: Quota, needs: Needs) -> bool:
    """A pod is taken to have no deadline."""
    is_best_effort = not any(name in ("cpu", "memory") for name, _ in needs.requests + needs.limits)
    rules = (*needs.affinity, *needs.anti_affinity, *(rule for _, rule in needs.preferred_pods))
    holds = {
        "BestEffort": is_best_effort,
        "NotBestEffort": not is_best_effort,
        "NotTerminating": True,
        "CrossNamespacePodAffinity": any(
            rule.namespaces or rule.namespace_selector is not None for rule in rules
        ),
    }
    of_class = {"PriorityClass": needs.priority_class} if needs.priority_class else {}
    return all(
        scope.matches(of_class) if scope.key == "PriorityClass" else holds.get(scope.key, False)
        for scope in quota.scopes
    )


class Quotas:
    def __init__(self, state: ClusterState, namespaces: set[str]) -> None:
        self._left: dict[str, list[tuple[Quota, dict[str, int]]]] = defaultdict(list)
        self._unreadable: dict[str, str] = {}
        for quota in state.of(QUOTA_KIND).values():
            if quota.namespace in namespaces:
                try:
                    self._left[quota.namespace].append((quota, _left_of(quota, state)))
                except ValueError as error:
                    self._unreadable[quota.namespace] = f"The quota {quota.name} cannot be read: {error}"

    def __bool__(self) -> bool:
        return any(self._left.values())

    def fork(self) -> "Quotas":
        fork = copy(self)
        fork._left = {
            name: [(quota, dict(left)) for quota, left in each] for name, each in self._left.items()
        }
        return fork

    def _over(self, pod: Pod) -> Iterator[tuple[Quota, dict[str, int]]]:
        return (each for each in self._left.get(pod.namespace, ()) if _covers(each[0], pod.needs))

    def doubts(self, pod: Pod, *, makes_claims: bool) -> Iterator[str]:
        yield from filter(None, [self._unreadable.get(pod.namespace)])
        for quota, _ in self._left.get(pod.namespace, ()):
            if pod.workload.kind in _MAY_HAVE_DEADLINE and any(
                "Terminating" in each.key for each in quota.scopes
            ):
                yield f"Whether the quota {quota.name} counts it depends on its deadline, which is not read."
            if makes_claims and any(
                name.endswith(("requests.storage", "volumeclaims")) for name in quota.hard
            ):
                yield f"The quota {quota.name} limits storage, which is not checked for its new claims."

    def unset(self, pod: Pod) -> str:
        """Why a quota refuses any such pod. Empty if none does."""
        spec = pod.needs.spec
        for quota, left in () if spec.resources else self._over(pod):
            for name in sorted(_REQUIRED & left.keys()):
                for each in spec.all_containers:
                    written = each.resources.limits if name.startswith("limits.") else requested(each)
                    if name.rpartition(".")[2] not in written:
                        return f"The quota {quota.name} needs {name}, which its container {each.name} lacks"
        return ""

    def room_for(self, pod: Pod) -> tuple[int, str] | None:
        """How many such pods are let in, and what stops the next. None if nothing limits them."""
        usage = _usage(pod.needs)
        limits = (
            (max(amount // usage[name], 0), f"The quota {quota.name} is used up for {name}")
            for quota, left in self._over(pod)
            for name, amount in left.items()
            if name in usage
        )
        return min(limits, default=None)

    def charge(self, pod: Pod, count: int = 1) -> None:
        for _, left in self._over(pod):
            for name in left.keys() & _usage(pod.needs).keys():
                left[name] -= count * _usage(pod.needs)[name]


def _left_of(quota: Quota, state: ClusterState) -> dict[str, int]:
    """A quota that is only proposed has no status, so its pods are added up."""
    left = {
        name: _in_units(name, hard) - _in_units(name, quota.used.get(name, 0))
        for name, hard in quota.hard.items()
    }
    if uncounted := left.keys() - quota.used.keys():
        for pod in state.pods:
            if pod.namespace == quota.namespace and not pod.finished and _covers(quota, pod.needs):
                for name in uncounted:
                    left[name] -= _usage(pod.needs).get(name, 0)
    return left
