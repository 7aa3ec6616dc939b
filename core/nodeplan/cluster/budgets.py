"""Pod disruption budgets, and which of them cover a pod."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache

from msgspec import Struct, field

from nodeplan.cluster.kind import Kind, Metadata
from nodeplan.cluster.pods import Labels, Pod
from nodeplan.kube.node import Wire
from nodeplan.kube.resources import DISRUPTION_BUDGETS
from nodeplan.kube.selectors import LabelSelector, Selector


class Budget(Struct, frozen=True, cache_hash=True):
    namespace: str
    name: str
    selector: Selector
    allowed: int
    """How many healthy pods may be evicted now."""
    lets_unready_go: bool
    """Whether the Eviction API takes a pod that is not ready without asking `allowed`."""
    healthy: int = 0
    desired: int = 0
    """How many healthy pods it demands."""
    expected: int = 0
    """How many pods its workloads should have."""
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    sync_failure: str = ""
    """Why the disruption controller cannot work it out. It then allows nothing."""
    operator: str = ""
    """The kind of its owner, which may change or delete it at any time."""

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}"

    def desired_of(self, total: int) -> int:
        """How many healthy pods it would demand if its workloads had that many."""

        def pods(amount: int | str | None) -> int | None:
            if isinstance(amount, str):
                percent = amount.removesuffix("%")
                return -(-int(percent) * total // 100) if percent.isdecimal() else None
            return amount

        if (unavailable := pods(self.max_unavailable)) is not None:
            return max(total - unavailable, 0)
        return self.desired if (available := pods(self.min_available)) is None else available


class Budgets:
    """Each budget is filed under its rarest label, so a pod is compared with a few and not with all."""

    def __init__(self, budgets: Iterable[Budget] = ()) -> None:
        wanted = {budget: _exact_labels(budget.selector) for budget in budgets}
        uses = Counter(label for labels in wanted.values() for label in labels)
        self._filed: dict[tuple[str, tuple[str, str] | None], list[Budget]] = defaultdict(list)
        for budget, labels in wanted.items():
            self._filed[budget.namespace, min(labels, key=uses.__getitem__, default=None)].append(budget)
        self._namespaces = {budget.namespace for budget in wanted}
        self._matching = cache(self._find_matching)

    def covering(self, pod: Pod) -> tuple[Budget, ...]:
        return self._matching(pod.namespace, pod.labels) if pod.namespace in self._namespaces else ()

    def _find_matching(self, namespace: str, labels: Labels) -> tuple[Budget, ...]:
        by_key = dict(labels)
        return tuple(
            budget
            for label in (None, *labels)
            for budget in self._filed.get((namespace, label), ())
            if budget.selector.matches(by_key)
        )


def _exact_labels(selector: Selector) -> list[tuple[str, str]]:
    return [
        (requirement.key, requirement.values[0])
        for requirement in selector.requirements
        if requirement.operator == "In" and len(requirement.values) == 1
    ]


class _Spec(Wire, frozen=True):
    selector: LabelSelector | None = None
    unhealthy_pod_eviction_policy: str = ""
    min_available: int | str | None = None
    max_unavailable: int | str | None = None


class _Condition(Wire, frozen=True):
    reason: str = ""
    message: str = ""


class _Status(Wire, frozen=True):
    conditions: tuple[_Condition, ...] = ()
    observed_generation: int | None = None
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0
    expected_pods: int = 0


class _WireBudget(Wire, frozen=True):
    metadata: Metadata
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = _Status()


def _budget(wire: _WireBudget) -> Budget | None:
    status, pods = wire.status, wire.spec.selector
    # An empty selector covers the namespace, but a missing one covers nothing.
    if pods is None:
        return None
    # The server allows nothing on a status that is older than the spec.
    stale = status.observed_generation is not None and status.observed_generation < wire.metadata.generation
    return Budget(
        wire.metadata.namespace,
        wire.metadata.name,
        pods.selector,
        allowed=0 if stale else max(status.disruptions_allowed, 0),
        lets_unready_go=wire.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
        or status.current_healthy >= status.desired_healthy > 0,
        healthy=status.current_healthy,
        desired=status.desired_healthy,
        expected=status.expected_pods,
        min_available=wire.spec.min_available,
        max_unavailable=wire.spec.max_unavailable,
        sync_failure=next(
            (each.message or each.reason for each in status.conditions if each.reason == "SyncFailed"), ""
        ),
        operator=next((owner.kind for owner in wire.metadata.owner_references if "." in owner.group), ""),
    )


BUDGET_KIND = Kind(DISRUPTION_BUDGETS, _WireBudget, _budget)
