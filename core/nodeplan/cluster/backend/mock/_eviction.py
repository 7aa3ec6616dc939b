"""The Eviction API, with the server's rules for disruption budgets."""

from collections import Counter, defaultdict

import msgspec

from nodeplan.cluster.backend.errors import EvictionBlocked, Refused
from nodeplan.cluster.backend.mock._objects import Head, Key, decoded, merge_patched
from nodeplan.cluster.backend.mock._store import Store
from nodeplan.kube.node import NodeCondition, Wire
from nodeplan.kube.resources import DISRUPTION_BUDGETS
from nodeplan.kube.selectors import LabelSelector


class _PodStatus(Wire, frozen=True):
    phase: str = ""
    conditions: tuple[NodeCondition, ...] = ()


class Pod(Head, frozen=True):
    status: _PodStatus = _PodStatus()


class _BudgetSpec(Wire, frozen=True):
    selector: LabelSelector | None = None
    unhealthy_pod_eviction_policy: str = ""


class _BudgetStatus(Wire, frozen=True):
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0


class Budget(Head, frozen=True):
    spec: _BudgetSpec = _BudgetSpec()
    status: _BudgetStatus = _BudgetStatus()

    def covers(self, pod: Pod) -> bool:
        pods = self.spec.selector
        return (
            pods is not None
            and self.metadata.namespace == pod.metadata.namespace
            and pods.selector.matches(pod.metadata.labels)
        )


def budgets_of(store: Store, pod: Pod) -> list[Budget]:
    filed, namespace = store.index(DISRUPTION_BUDGETS, _by_label), pod.metadata.namespace
    labels = (None, *pod.metadata.labels.items())
    return [budget for label in labels for budget in filed.get((namespace, label), ()) if budget.covers(pod)]


def _by_label(contents: list[bytes]) -> dict[tuple[str, tuple[str, str] | None], list[Budget]]:
    """Each budget under its rarest label, so that a drain's cost does not grow as pods times budgets."""
    budgets = [msgspec.json.decode(content, type=Budget) for content in contents]
    wanted = [
        list(budget.spec.selector.match_labels.items()) if budget.spec.selector else [] for budget in budgets
    ]
    uses, filed = Counter(label for labels in wanted for label in labels), defaultdict(list)
    for budget, labels in zip(budgets, wanted, strict=True):
        filed[budget.metadata.namespace, min(labels, key=uses.__getitem__, default=None)].append(budget)
    return filed


def evict(store: Store, key: Key, uid: str, *, dry_run: bool) -> None:
    pod = msgspec.json.decode(store.get(key), type=Pod)
    budget = _budget_to_spend(store, pod)
    store.require_uid(key, uid)
    if dry_run:
        return
    if budget:
        spent = {
            "disruptionsAllowed": budget.status.disruptions_allowed - 1,
            "currentHealthy": max(budget.status.current_healthy - 1, 0),
        }
        store.save(budget.key, merge_patched(decoded(store.get(budget.key)), {"status": spent}))
    store.remove(key)


def _budget_to_spend(store: Store, pod: Pod) -> Budget | None:
    if pod.status.phase in ("Pending", "Succeeded", "Failed"):
        return None
    covering = budgets_of(store, pod)
    if not covering:
        return None
    if len(covering) > 1:
        raise Refused(
            "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support."
        )
    budget, status = covering[0], covering[0].status
    if NodeCondition("Ready", "True") not in pod.status.conditions and (
        budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
        or 0 < status.desired_healthy <= status.current_healthy
    ):
        return None
    if status.disruptions_allowed > 0:
        return budget
    message = "Cannot evict pod as it would violate the pod's disruption budget."
    cause = (
        f"The disruption budget {budget.metadata.name} needs {status.desired_healthy} healthy pods "
        f"and has {status.current_healthy} currently"
    )
    details = {"causes": [{"reason": "DisruptionBudget", "message": cause}]}
    raise EvictionBlocked(
        f"{message} {cause}",
        {"kind": "Status", "code": 429, "reason": "TooManyRequests", "message": message, "details": details},
    )
