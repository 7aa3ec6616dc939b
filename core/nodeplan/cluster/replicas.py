"""The pods of each workload, and how many evictions each budget can allow."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, cached_property

from nodeplan.cluster.budgets import Budget, Budgets
from nodeplan.cluster.pods import Pod, WorkloadKey
from nodeplan.cluster.workloads import Workload

_SECONDS_TO_START = 300


def is_starting(pod: Pod) -> bool:
    """Whether a pod that is not ready is young, has a node, and has not failed so far."""
    is_on_its_way = (
        pod.node and not pod.restarts and pod.waiting in ("", "ContainerCreating", "PodInitializing")
    )
    return bool(is_on_its_way) and pod.age < _SECONDS_TO_START


class Replicas:
    def __init__(
        self, pods: Iterable[Pod], workloads: Mapping[WorkloadKey, Workload], budgets: Budgets
    ) -> None:
        self._workloads, self._budgets = workloads, budgets
        # A roll asks about the same budgets in every wave.
        self.never_allows, self.spare = cache(self._never_allows), cache(self._spare)
        self.pods: dict[WorkloadKey, list[Pod]] = defaultdict(list)
        """Without those that have finished or are terminating."""
        for pod in pods:
            if not (pod.finished or pod.terminating):
                self.pods[pod.workload].append(pod)
        self.ready = Counter(pod.workload for pods in self.pods.values() for pod in pods if pod.ready)

    def _never_allows(self, budget: Budget, added: int = 0) -> bool:
        """Whether the budget would allow no eviction even if all its pods were ready."""
        total = self._counts[0][budget] + added
        return self._desired(budget, total) >= total

    def _spare(self, budget: Budget, added: int = 0) -> int:
        """How many evictions the budget allows once the pods that are starting are ready. May be below 0."""
        totals, broken = self._counts
        spare = totals[budget] + added - broken[budget] - self._desired(budget, totals[budget] + added)
        return max(spare, budget.allowed) if budget.allowed else spare

    def _desired(self, budget: Budget, total: int) -> int:
        """A budget that goes by replica counts skips ownerless pods, and with no others allows nothing."""
        if budget.max_unavailable is None and not isinstance(budget.min_available, str):
            return budget.desired_of(total)
        owned = total - self._ownerless[budget]
        return budget.desired_of(owned) if owned > 0 else total

    @cached_property
    def _ownerless(self) -> Counter[Budget]:
        pods = (pod for pods in self.pods.values() for pod in pods if pod.controller is None)
        return Counter(budget for pod in pods for budget in self._budgets.covering(pod))

    @cached_property
    def _counts(self) -> tuple[Counter[Budget], Counter[Budget]]:
        """The pods that each budget should have, and those of them that will not get ready by themselves.

        From the counts that are asked for: a budget's status also counts pods that are terminating.
        """
        totals, broken, guessed = Counter[Budget](), Counter[Budget](), set()
        for key, pods in self.pods.items():
            workload = self._workloads.get(key)
            stuck = [pod for pod in pods if not (pod.ready or is_starting(pod))]
            broken.update(budget for pod in stuck for budget in self._budgets.covering(pod))
            for budget, count in Counter(
                budget for pod in pods for budget in self._budgets.covering(pod)
            ).items():
                if workload and count == len(pods) and workload.kind not in ("DaemonSet", "Job"):
                    totals[budget] += workload.replicas
                    broken[budget] += (
                        max(workload.replicas - count, 0) if stuck or workload.failed_create else 0
                    )
                else:
                    totals[budget] += count
                    guessed.add(budget)
        for budget in guessed:
            totals[budget] = max(totals[budget], budget.expected)
        return totals, broken
