"""What disruption budgets do to a drain: they pace it, and some stop it for good."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from nodeplan.cluster.budgets import Budget
from nodeplan.cluster.operators import STRIMZI_DRAIN_CLEANER, Release, has_unknown_owner
from nodeplan.cluster.pods import Pod, WorkloadKey
from nodeplan.cluster.replicas import is_starting
from nodeplan.cluster.state import ClusterState
from nodeplan.scheduling.findings.disruption import Disruption, Judgement, why
from nodeplan.scheduling.findings.model import FindingCause, Harm
from nodeplan.text import continued, counted, listed

_Covered = dict[WorkloadKey, tuple[Disruption, list[Pod]]]
"""For one budget, each workload with those of its evicted pods that the budget covers."""
_Evictions = list[tuple[Disruption, Pod]]


def _who_must_ask(budget: Budget, spare: int, covered: _Covered) -> tuple[_Evictions, _Evictions]:
    """The evictions that the budget must allow, and those of pods that it lets go for not being ready."""
    asking, passing = _Evictions(), _Evictions()
    is_met_soon = not budget.sync_failure and spare >= 0 and budget.desired > 0
    for each, pods in covered.values():
        for pod in pods:
            passes = not pod.ready and (budget.lets_unready_go or (is_met_soon and not is_starting(pod)))
            (passing if passes else asking).append((each, pod))
    return asking, passing


def _lets_all_go(budget: Budget, covered: _Covered) -> bool:
    """Whether the budget allows all these evictions as it stands, and so neither paces nor stops them."""
    ready = [pod.ready for _, pods in covered.values() for pod in pods]
    return len(ready) <= budget.allowed and all(ready) and not budget.sync_failure


class BudgetJudge:
    def __init__(self, state: ClusterState, surged: Collection[WorkloadKey], closed: Collection[str]) -> None:
        """`closed` names the nodes that are out of service."""
        self._state, self._replicas, self._surged, self._closed = state, state.replicas, surged, closed

    def judge(self, disruptions: Iterable[Disruption]) -> None:
        """Sets `blocked`, `held`, `spared` and `doubt` afresh, given `stuck`."""
        by_budget: dict[Budget, _Covered] = defaultdict(dict)
        surged = []
        for each in disruptions:
            each.blocked, each.held, each.spared = None, set(), 0
            surged += [each] * (each.key in self._surged)
            # The Eviction API asks no budget about a pod that has not started, or is terminating.
            for pod in (pod for pod in each.evicted if pod.phase != "Pending" and not pod.terminating):
                budgets = self._state.budgets.covering(pod)
                if len(budgets) > 1:
                    names = listed([budget.name for budget in budgets], 3)
                    message = f"No pod under two budgets can be evicted ({names})"
                    each.blocked = (
                        Harm.BLOCKED,
                        why(FindingCause.TWO_BUDGETS, message, "Keep one of the budgets"),
                    )
                    each.spared += pod.ready
                    each.held.add(pod.uid)
                elif budgets:
                    by_budget[budgets[0]].setdefault(each.key, (each, []))[1].append(pod)
        for budget, covered in by_budget.items():
            if not _lets_all_go(budget, covered):
                self._apply(budget, covered)
        for each in surged:
            each.spared = max(each.spared, 1)

    def _apply(self, budget: Budget, covered: _Covered) -> None:
        added = sum(key in self._surged for key in covered)
        spare = 0 if budget.sync_failure else self._replicas.spare(budget, added)
        asking, passing = _who_must_ask(budget, spare, covered)
        # A starting pod that goes for good is one less, and a broken one may get ready elsewhere.
        spare -= sum(is_starting(pod) and pod.uid in each.stuck for each, pod in passing)
        hoped = sum(not (is_starting(pod) or pod.uid in each.stuck) for each, pod in passing)
        waits = self._waiting_for_replacements(budget, spare, asking) if spare > 0 else None
        for each, pods in covered.values():
            own = [pod for other, pod in asking if other is each]
            allowed, found = max(spare, 0), waits if own else None
            if own and spare <= 0 < spare + hoped:
                message = f"Budget {budget.name} waits for a broken pod to get ready on another node"
                allowed, found = spare + hoped, (Harm.UNKNOWN, why(FindingCause.BUDGET_UNHEALTHY, message))
            elif own and spare <= 0:
                found = self._spent(budget, each, own)
                # An operator that lifts the budget moves one pod at a time.
                allowed = 0 if found and found[0] is Harm.BLOCKED else 1
            elif own and not (found or budget.allowed or added):
                found = self._starting(budget, each)
            # What the workload's own pods must first make up for takes none of its ready pods away.
            owed = len(each.starting) + sum(
                other is each and not is_starting(pod) for other, pod in passing if spare <= 0
            )
            at_once = max(allowed - owed, min(allowed, budget.allowed), 0)
            each.spared += max(sum(pod.ready for pod in pods) - at_once, 0)
            if found and found[0] is Harm.BLOCKED:
                each.blocked = each.blocked or found
                stuck = [pod.uid for pod in own if pod.uid in each.stuck]
                each.held.update(stuck[allowed:] if allowed else (pod.uid for pod in own))
            elif found:
                each.doubt = each.doubt or found[1]

    def _waiting_for_replacements(self, budget: Budget, spare: int, asking: _Evictions) -> Judgement | None:
        """Each replacement that never gets ready uses up one of the evictions that the budget allows."""
        ownerless = why(FindingCause.NO_OWNER, "Nothing replaces a pod with no owner")
        stuck = [
            each.stuck.get(pod.uid, ownerless)
            for each, pod in asking
            if pod.uid in each.stuck or not pod.controller
        ]
        if len(stuck) < spare or len(asking) <= spare:
            return None
        is_shared = len({each.key for each, _ in asking}) > 1
        # Where room runs out, it does so for the last to be evicted, for whom nobody waits.
        if len(stuck) == spare and not is_shared and stuck[0].cause is FindingCause.NO_ROOM:
            return None
        cause = stuck[0]
        message = f"Budget {budget.name} waits for a replacement: {continued(cause.message)}"
        is_certain = cause.is_certain and len(stuck) > spare and not is_shared
        return Harm.BLOCKED, cause._replace(message=message, is_certain=is_certain)

    def _starting(self, budget: Budget, each: Disruption) -> Judgement | None:
        if not (starting := len(each.starting)):
            return None
        message = f"Budget {budget.name} waits for {counted(starting, 'pod')} to get ready"
        fix = "" if each.going else "Set unhealthyPodEvictionPolicy: AlwaysAllow"
        return Harm.UNKNOWN, why(FindingCause.BUDGET_UNHEALTHY, message, fix)

    def _spent(self, budget: Budget, each: Disruption, pods: list[Pod]) -> Judgement | None:
        """The judgement on a budget that allows no eviction, and will not by itself."""
        name = f"Budget {budget.name}"
        if budget.sync_failure:
            message = f"{name} allows nothing, as it cannot be worked out: {budget.sync_failure}"
            return Harm.BLOCKED, why(
                FindingCause.BUDGET_SYNC, message, "Narrow its selector, or give minAvailable as a count"
            )
        never = self._replicas.never_allows(budget, int(each.key in self._surged))
        release = each.operator.release if each.operator else Release.NOTHING
        if each.operator and release is not Release.NOTHING and (never or release is Release.HEALING):
            return self._of_operator(name, each, each.operator.name, release)
        if never and (has_unknown_owner(pods[0]) or budget.operator):
            owner = budget.operator or pods[0].controller_kind
            return Harm.UNKNOWN, why(
                FindingCause.UNKNOWN_OWNER,
                f"{name} allows no eviction, unless the operator of {owner} lifts it",
            )
        if never:
            return Harm.BLOCKED, why(
                FindingCause.BUDGET, f"{name} can never allow an eviction", self._loosening(budget, each)
            )
        if not any(pod.ready for pod in pods):
            message, fix = (
                f"{name} holds on to pods that are not ready",
                "Set unhealthyPodEvictionPolicy: AlwaysAllow",
            )
            return Harm.BLOCKED, why(FindingCause.BUDGET_UNHEALTHY, message, fix)
        message = f"{name} is used up by pods that are not ready"
        return Harm.BLOCKED, why(FindingCause.BUDGET_UNHEALTHY, message, "Repair those pods")

    def _of_operator(self, name: str, each: Disruption, operator: str, release: Release) -> Judgement | None:
        if release is Release.SWITCHOVER:
            nodes, leaving = self._state.nodes, {pod.uid for pod in each.leaving}
            others = (pod.node for pod in each.pods if pod.ready and pod.uid not in leaving)
            if any(
                node in nodes and node not in self._closed and not nodes[node].spec.unschedulable
                for node in others
            ):
                return None
            message = f"{operator} has no other instance to switch over to"
            fix = (
                "Run a second instance"
                if len(each.pods) == 1
                else "Keep a ready replica on a schedulable node"
            )
            return Harm.BLOCKED, why(FindingCause.OPERATOR, message, fix)
        if release is Release.HEALING:
            return Harm.UNKNOWN, why(
                FindingCause.OPERATOR, f"{name} allows an eviction only once {operator} finds it safe"
            )
        if operator == "Strimzi" and all(hook.name != STRIMZI_DRAIN_CLEANER for hook in self._state.webhooks):
            message = f"{name} allows no eviction, and Strimzi's Drain Cleaner was not found"
            return Harm.UNKNOWN, why(FindingCause.OPERATOR, message)
        return None

    def _loosening(self, budget: Budget, each: Disruption) -> str:
        if self._replicas.never_allows(budget, 1) or not each.can_scale or each.stuck:
            return "Loosen the budget"
        more = (each.owner.replicas if each.owner else len(each.pods)) + 1
        if autoscaler := self._state.autoscalers.get(each.key):
            return f"Raise minReplicas of {autoscaler.name} to {more}, or loosen the budget"
        return f"Run {more} replicas, or loosen the budget"
