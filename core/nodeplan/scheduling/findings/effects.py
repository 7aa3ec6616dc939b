"""The finding about one workload, from what the scenario does to its pods."""

from nodeplan.cluster.operators import Fate, has_unknown_owner
from nodeplan.cluster.state import ClusterState
from nodeplan.scheduling.findings import controllers
from nodeplan.scheduling.findings.disruption import Disruption, Judgement, Why, why
from nodeplan.scheduling.findings.model import (
    EXPENDABLE_BELOW,
    Finding,
    FindingCause,
    Handling,
    Harm,
)
from nodeplan.scheduling.framework.obstacles import Advice
from nodeplan.scheduling.simulator.outcome import Outcome
from nodeplan.text import continued, counted

_SKIP_WAIT = "Add --skip-wait-for-delete-timeout 1s"
_MAY_NOT_RETURN = (FindingCause.WEBHOOK, FindingCause.UNKNOWN_OWNER)


def finding_of(each: Disruption, outcome: Outcome, handling: Handling, needed_as: str) -> Finding | None:
    state = outcome.displacement.view.state
    is_machine = each.operator is not None and each.operator.fate is Fate.MIGRATED
    if is_machine:
        harm = each.blocked or controllers.virtual_machine(each, state)
    else:
        harm = _lost(each, state) or _blocked_or(each.blocked, _availability(each))
    on_dead_node = _on_dead_node(each, outcome) if handling.waits_for_dead_nodes else None
    doubt = _doubt(each, outcome)
    if not (found := [judgement for judgement in (harm, on_dead_node, doubt) if judgement]):
        return None
    effect, cause = min(found, key=lambda judgement: judgement[0].rank)
    # An interruption promises that the pods come back.
    if effect is Harm.INTERRUPTED and doubt and doubt[1].cause in _MAY_NOT_RETURN:
        effect, cause = doubt
    elif effect is Harm.INTERRUPTED and doubt and doubt[1].cause is FindingCause.NOT_SIMULATED:
        cause = cause._replace(message=f"{cause.message}, and may not return: {continued(doubt[1].message)}")
    elif has_unknown_owner(each.leaving[0]) and cause.cause is not FindingCause.UNKNOWN_OWNER:
        cause = cause._replace(message=f"{cause.message}, assuming that a copy replaces its pod")
    after = each.ready_after
    if effect is Harm.LOST or (is_machine and effect.is_grave):
        after = each.ready if effect is Harm.BLOCKED else 0
    nodes = tuple(sorted({pod.node for pod in each.leaving} - {""}))
    return Finding(
        each.key,
        effect,
        cause.cause,
        each.ready,
        after,
        nodes,
        cause.message,
        cause.fix,
        cause.is_certain,
        needed_as,
    )


def _lost(each: Disruption, state: ClusterState) -> Judgement | None:
    lost = controllers.lost_work(each, state)
    if lost and each.preempted and not each.evicted:
        message = f"{each.preempted.message}. {lost[1].message}"
        return Harm.LOST, each.preempted._replace(cause=lost[1].cause, message=message)
    return lost


def _blocked_or(blocked: Judgement | None, harm: Judgement | None) -> Judgement | None:
    """A sure block comes first, as consent to an outage must not start a drain that cannot end."""
    if not (blocked and harm and harm[0] is Harm.DOWN):
        return blocked or harm
    if not blocked[1].is_certain:
        return Harm.DOWN, harm[1]._replace(is_certain=False)
    return Harm.BLOCKED, blocked[1]._replace(message=f"{blocked[1].message}. It is down by then")


def _availability(each: Disruption) -> Judgement | None:
    """The judgement on how many ready pods a workload keeps, in the end and at the worst moment."""
    pod, ready, missing = each.leaving[0], each.ready, each.missing
    is_never_replaced = each.operator and each.operator.fate in (Fate.STAYS, Fate.LOST)
    if (pod.controller is None or is_never_replaced) and not missing:
        return None
    serves = (each.operator is None or each.operator.serves) and pod.needs.priority >= EXPENDABLE_BELOW
    members = each.owner.replicas if each.owner else len(each.pods)
    needed = members // 2 + 1 if each.key.kind == "StatefulSet" and members >= 3 else 1
    # A StatefulSet that lacks a majority already has only its last pod to lose.
    needed = needed if ready >= needed else 1
    if not (missing or each.awaiting) and ready - len(each.leaving) >= needed:
        return None
    cause = min(missing, key=lambda each: each.cause is not FindingCause.NO_ROOM, default=None)
    awaited = next(iter(each.awaiting.values()), None)
    if cause and serves and each.ready_after < needed <= ready:
        return Harm.DOWN, _without_majority(cause) if each.ready_after else cause
    if serves and each.key.kind != "Job" and each.fewest_ready < needed <= ready:
        return Harm.INTERRUPTED, awaited or _all_at_once(each)
    return (Harm.DEGRADED, worst) if (worst := cause or awaited) else None


def _without_majority(cause: Why) -> Why:
    fix = cause.fix or Advice("Keep a majority of its members on other nodes")
    return cause._replace(message=f"It loses its majority. {cause.message}", fix=fix)


def _all_at_once(each: Disruption) -> Why:
    if each.preempted and not each.evicted:
        return each.preempted
    slowly = ". The node controller empties one node in 100 s" if each.is_slowed else ""
    if each.ready == 1:
        fix = "Run 2 replicas on different nodes" if len(each.pods) == 1 and each.can_scale else ""
        return why(FindingCause.ONLY_REPLICA, f"Its only ready pod moves{slowly}", fix)
    fix = "Spread its pods over more nodes and zones"
    if each.evicted and not (each.missing or each.operator):
        fix = "Give it a budget of its own with maxUnavailable: 1"
    if not each.fewest_ready:
        return why(FindingCause.ALL_REPLICAS, f"All {each.ready} ready pods go at once{slowly}", fix)
    message = f"It loses its majority, with {counted(each.fewest_ready, 'member')} ready{slowly}"
    is_short = each.ready < len(each.pods)
    return why(FindingCause.QUORUM, message, "Wait until all members are ready" if is_short else fix)


def _on_dead_node(each: Disruption, outcome: Outcome) -> Judgement | None:
    for pod in each.evicted:
        if node := outcome.dead_drained.get(pod.node):
            if node.is_unreachable:
                message = "Its node is dead, so its pod never finishes terminating"
                return Harm.BLOCKED, why(FindingCause.DEAD_NODE, message, _SKIP_WAIT)
            message = "Its node is NotReady, so its pod may never finish terminating"
            return Harm.UNKNOWN, why(FindingCause.DEAD_NODE, message, _SKIP_WAIT)
    return None


def _doubt(each: Disruption, outcome: Outcome) -> Judgement | None:
    if each.doubt:
        return Harm.UNKNOWN, each.doubt
    pod = each.leaving[0]
    if has_unknown_owner(pod):
        message = f"How a {pod.controller_kind} replaces pods is not known. A copy of its pod is assumed"
        return Harm.UNKNOWN, why(FindingCause.UNKNOWN_OWNER, message)
    for pod in each.leaving:
        if doubts := outcome.doubts.get(pod.uid):
            return Harm.UNKNOWN, why(FindingCause.NOT_SIMULATED, doubts[0].rstrip("."))
    return None
