"""Which pods of each workload leave in a scenario, and which of them no ready pod replaces."""

from collections.abc import Mapping

from msgspec.structs import replace

from nodeplan.cluster.operators import Fate, operator_of
from nodeplan.cluster.pods import Pod, WorkloadKey
from nodeplan.scheduling.findings.controllers import lost_work
from nodeplan.scheduling.findings.disruption import Disruption, Disruptions, why
from nodeplan.scheduling.findings.model import (
    FindingCause,
    Handling,
    Harm,
)
from nodeplan.scheduling.findings.unplaced import why_unplaced
from nodeplan.scheduling.simulator.outcome import Outcome
from nodeplan.scheduling.simulator.room import Scaling
from nodeplan.scheduling.simulator.scenario import Loss

_HOLD_FOR_GOOD = (FindingCause.BUDGET, FindingCause.TWO_BUDGETS, FindingCause.BUDGET_SYNC)


def disruptions_of(outcome: Outcome, handling: Handling) -> Disruptions:
    shared, found = outcome.displacement, Disruptions()
    losses, state = shared.scenario.losses, shared.view.state

    def add(pod: Pod) -> Disruption:
        if (each := found.get(key := pod.workload)) is None:
            pods = state.replicas.pods.get(key, [])
            each = found[key] = Disruption(key, state.workloads.get(key), pods, state.replicas.ready[key])
        operator = operator_of(pod)
        if each.operator is None or (operator and operator.fate is Fate.LOST):
            each.operator = operator
        each.leaving.append(pod)
        return each

    for move in shared.moves:
        pod, loss = move.pod, losses.get(move.pod.node)
        if move.is_waiting or pod.mirror or (pod.is_daemon and pod.node) or loss is Loss.FAILED:
            continue
        each = add(pod)
        if handling.evicts and pod.node:
            each.evicted.append(pod)
    for name in (name for name, loss in losses.items() if loss is Loss.FAILED):
        for pod in shared.before.pods_on(shared.before.nodes.positions[name]).values():
            if pod.leaves_in_a_drain:
                add(replace(pod, node=name))
    for key, victims in outcome.tally.victims.items():
        each, by = [add(move.pod) for move, _ in victims][-1], victims[0][1].workload
        is_certain = outcome.tally.preempted_in[key] == len(outcome.tally.pending)
        each.preempted = why(
            FindingCause.PREEMPTED,
            f"{by} preempts it",
            "Make room, so that no pod is preempted",
            is_certain=is_certain,
        )
    return found


def mark_unplaced(outcome: Outcome, disruptions: Disruptions) -> set[WorkloadKey]:
    """Marks the pods whose replacements find no node. Returns the workloads where that is so by design."""
    by_design = set()
    may_find_room = bool(outcome.tally.unplaced) and any(
        _frees_room_elsewhere(each, outcome) for each in disruptions.values()
    )
    for key, (unplaced, occupancy) in outcome.tally.unplaced.items():
        pods = dict.fromkeys(option.to_place for _, option in unplaced)
        causes = {pod: why_unplaced(pod, occupancy) for pod in pods}
        if all(cause.cause is not FindingCause.NO_ROOM for cause in causes.values()):
            by_design.add(key)
        is_certain = all(pending[key] == len(unplaced) for pending in outcome.tally.pending)
        is_certain = is_certain and (key in by_design or not may_find_room)
        for move, option in unplaced if key in disruptions else ():
            disruptions[key].stuck[move.pod.uid] = causes[option.to_place]._replace(is_certain=is_certain)
    return by_design


def _frees_room_elsewhere(each: Disruption, outcome: Outcome) -> bool:
    """A Job that fails ends its pods on the other nodes too, which no replay counts on."""
    if each.key.kind != "Job" or sum(pod.is_held for pod in each.pods) <= len(each.leaving):
        return False
    lost = lost_work(each, outcome.displacement.view.state)
    return lost is not None and lost[0] is Harm.LOST


def mark_autoscaling(
    disruptions: Disruptions, autoscaling: Mapping[WorkloadKey, Scaling], *, has_groups: bool
) -> None:
    """Moves the pods that should get a new node from `stuck` to `awaiting`, and says why others do not."""
    for key in autoscaling.keys() & disruptions.keys():
        each, scaling = disruptions[key], autoscaling[key]
        for uid, cause in list(each.stuck.items()):
            said = cause._replace(message=f"{cause.message}. {scaling.message}")
            if scaling.should_add and cause.cause in (FindingCause.NO_ROOM, FindingCause.PINNED):
                del each.stuck[uid]
                each.awaiting[uid] = said._replace(cause=FindingCause.NEW_NODE, fix=None)
            elif has_groups and cause.cause is FindingCause.NO_ROOM:
                each.stuck[uid] = said


def mark_refused(outcome: Outcome, disruptions: Disruptions) -> None:
    """Marks the pods whose replacements Pod Security refuses. Its exemptions cannot be read."""
    unknowns, fix = outcome.displacement.unknowns, "Make its template meet the namespace's level"
    for uid, move in outcome.tally.moves.items():
        if (refusal := unknowns.refusal(move)) and (each := disruptions.get(move.pod.workload)):
            each.stuck[uid] = why(FindingCause.POD_SECURITY, refusal.rstrip("."), fix, is_certain=False)


def without_uncreated(outcome: Outcome, disruptions: Disruptions) -> Outcome | None:
    """The outcome without the replacements that are sure never to be made. None if their room is not missed.

    They are those of a Job that fails, of pods that stay on a dead node, and of pods that are never evicted.
    """
    shared, uncreated, staying = outcome.displacement, set[str](), set[str]()
    if not any(
        cause.cause is FindingCause.NO_ROOM for each in disruptions.values() for cause in each.missing
    ):
        return None
    for each in disruptions.values():
        # One that is pinned takes no room, and its finding must go on saying so.
        uncreated.update(uid for uid in each.lingering if each.stuck[uid].cause is not FindingCause.PINNED)
        if each.blocked and each.blocked[1].cause in _HOLD_FOR_GOOD:
            staying |= each.held
        lost = lost_work(each, shared.view.state) if each.key.kind == "Job" and not each.preempted else None
        if lost and lost[0] is Harm.LOST:
            uncreated.update(pod.uid for pod in each.leaving)
    if not any(move.pod.uid in uncreated or move.pod.uid in staying for move in shared.moving):
        return None
    moves = [
        replace(move, options=(), position=None if move.pod.uid in staying else move.position)
        if move.pod.uid in uncreated or move.pod.uid in staying
        else move
        for move in shared.moves
    ]
    return outcome.with_moves(moves)
