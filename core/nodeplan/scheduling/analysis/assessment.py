"""Working out the impact of a change to nodes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter

from msgspec.structs import replace

from nodeplan.cluster.pods import Pod, WorkloadKey
from nodeplan.cluster.state import ClusterState
from nodeplan.cluster.storage import VOLUME_KIND
from nodeplan.cluster.workloads import Workload
from nodeplan.kube.constraints import CORDON, PASSING_TOLERATIONS, barring_taints
from nodeplan.kube.node import Effect, Node, Taint
from nodeplan.kube.resources import (
    CRON_JOBS,
    DAEMON_SETS,
    DEPLOYMENTS,
    DISRUPTION_BUDGETS,
    PODS,
    STATEFUL_SETS,
    VOLUMES,
)
from nodeplan.scheduling.analysis.impact import (
    IDLE_KINDS,
    BrokenBudget,
    DaemonGain,
    Impact,
    LostVolume,
    PodImpact,
    PodOutcome,
    StayingPods,
    StrandedWorkload,
)
from nodeplan.scheduling.analysis.node_change import NodeChange
from nodeplan.scheduling.findings.model import (
    WHOLE_CLUSTER,
    Finding,
    FindingCause,
    Findings,
    Handling,
    Harm,
    worst_of_each,
)
from nodeplan.scheduling.simulator.room import Loads, Room, Verdict
from nodeplan.scheduling.simulator.scenario import Scenario
from nodeplan.scheduling.snapshot.node_index import NodeIndex
from nodeplan.text import listed

_MOST_ALWAYS_REPLAYED = 2000
_NEVER_CHECKED = "Selectors inside custom resources are not checked."
_UNREAD = {
    DAEMON_SETS: "DaemonSets could not be read, so their node affinity and gains are not checked",
    DISRUPTION_BUDGETS: "Disruption budgets could not be read, so they are not checked",
    VOLUMES: "Volumes could not be read, so their node affinity is not checked",
}
IMPACT_KINDS = (PODS, *_UNREAD, CRON_JOBS, DEPLOYMENTS, STATEFUL_SETS)
"""What `assess` reads of a state if no pod moves."""


def _barring(node: Node) -> set[Taint]:
    return {Taint(taint.key, taint.effect, taint.value) for taint in barring_taints(node)}


def new_taints(before: Node, after: Node) -> set[Taint]:
    """The new taints that keep pods away, with a cordon as one."""
    return _barring(after) - _barring(before)


def could_matter(before: Node, after: Node) -> bool:
    """Whether pods are worth reading. Any label can matter: a new one may fail a NotIn or DoesNotExist."""
    return before.labels != after.labels or _barring(before) != _barring(after)


def scheduling_changes(nodes: Mapping[str, Node], changed: Mapping[str, Node]) -> dict[str, Node]:
    """The changed nodes whose change could matter to a pod."""
    return {name: node for name, node in changed.items() if name in nodes and could_matter(nodes[name], node)}


def may_evict(nodes: Mapping[str, Node], changed: Mapping[str, Node]) -> bool:
    return any(
        taint.effect == Effect.NO_EXECUTE
        for name, after in changed.items()
        for taint in new_taints(nodes[name], after)
    )


def assess(
    state: ClusterState,
    changed: Mapping[str, Node],
    evicted: Collection[str] = (),
    drain: Handling | None = None,
) -> Impact:
    """The impact of a plan that leaves these nodes as in `changed`, and drains the pods with these UIDs."""
    nodes, evicted = state.nodes, frozenset(evicted)
    changed = scheduling_changes(nodes, changed)
    if not (changed or evicted or drain):
        return Impact()
    relabelled = {name for name, after in changed.items() if after.labels != nodes[name].labels}
    gains = daemon_gains(state, changed)
    could_hurt = bool(relabelled or evicted or gains) or any(
        new_taints(nodes[name], after) for name, after in changed.items()
    )
    if not state.has(PODS):
        return _unknown(state.unread[PODS], could_hurt, bool(evicted or gains) or may_evict(nodes, changed))
    change = NodeChange(state, changed)
    running = [pod for pod in state.pods if pod.is_held and pod.deleted_at is None and not pod.mirror]
    hurt: dict[PodOutcome, list[PodImpact]] = {outcome: [] for outcome in PodOutcome}
    deleted = []
    for pod in running:
        if harm := change.harm_to(pod):
            found = PodImpact(
                pod.full_name, pod.node, str(pod.workload), harm.outcome, harm.after_seconds, harm.reason
            )
            hurt[harm.outcome].append(found)
            if harm.after_seconds is not None:
                deleted.append(pod)
    local = [pod for pod in running if pod.node in changed]
    daemons = [pod for pod in local if pod.is_daemon]
    leaving = evicted | {pod.uid for pod in deleted}
    idle = list(_idle_workloads(running, state))
    unreadable = dict(_unreadable(local, idle, state))
    # Nothing replaces a pod that its DaemonSet removes, but a Pending pod may take its room and preempt.
    needs_replays = (
        len(leaving) > len(hurt[PodOutcome.DAEMON_REMOVED])
        or gains
        or unreadable
        or any(not pod.node for pod in state.pods)
    )
    room, findings = _without_any_node(change, deleted), Findings()
    load: Loads = {}
    if room is None:
        handling = drain or Handling(evicts=bool(evicted))
        room, findings, load = _simulated(
            state, changed, leaving if needs_replays else (), gains, handling, bool(drain)
        )
    stranded = tuple(sorted(_stranded_workloads(change, idle)))
    # A cordon is meant to keep pods away, and a drain has the findings of its simulation.
    if relabelled or any(new_taints(nodes[name], after) - {CORDON} for name, after in changed.items()):
        unsimulated = room.verdict is Verdict.NO_ROOM and not room.replays
        of_change = _of_change(state, change, hurt, stranded, running, unsimulated)
        findings = replace(findings, found=worst_of_each((*findings, *of_change)))
    return Impact(
        pods=tuple(pod for pods in hurt.values() for pod in sorted(pods, key=attrgetter("pod"))),
        budgets=_broken_budgets(deleted, state),
        gains=gains,
        volumes=tuple(_lost_volumes(change, state)),
        stranded_workloads=stranded,
        staying=_staying((pod for pod in local if pod.uid not in leaving), nodes, changed),
        room=room,
        findings=findings,
        load=load,
        not_checked=tuple(_not_checked(daemons, unreadable, state)),
        unread=tuple(kind.plural for kind in IMPACT_KINDS if kind in state.unread),
        could_hurt=could_hurt,
        may_hide_harm=(could_hurt and bool(unreadable or state.missing_pods))
        or (DAEMON_SETS in state.unread and any(pod.node in relabelled for pod in daemons))
        or (VOLUMES in state.unread and _may_strand_claims(change, relabelled, running)),
    )


def _unknown(cause: str, could_hurt: bool, moves_pods: bool) -> Impact:
    """Without the pods, only a plan that merely lifts taints is known to be harmless."""
    room = Room(Verdict.UNKNOWN, unknown=(f"Pods could not be read: {cause}",)) if moves_pods else Room()
    unknown = Finding(
        WHOLE_CLUSTER, Harm.UNKNOWN, FindingCause.NOT_SIMULATED, 0, 0, (), f"Pods could not be read: {cause}"
    )
    return Impact(
        known=False,
        cause=cause,
        room=room,
        findings=Findings((unknown,) if could_hurt else ()),
        could_hurt=could_hurt,
        may_hide_harm=could_hurt,
    )


def _without_any_node(change: NodeChange, deleted: Sequence[Pod]) -> Room | None:
    """Spares the replays of a plan that evicts much of a cluster, where their verdict is plain already."""
    if len(deleted) <= _MOST_ALWAYS_REPLAYED:
        return None
    moving = [pod for pod in deleted if pod.controller and not pod.is_daemon]
    if not (nowhere := sum(not change.has_node_for(pod) for pod in moving)):
        return None
    note = "Only the pods that no node would accept are counted. Others may lack room too."
    return Room(Verdict.NO_ROOM, len(moving), (nowhere, nowhere), assumptions=(note,))


def _simulated(
    state: ClusterState,
    changed: Mapping[str, Node],
    leaving: Collection[str],
    gains: Sequence[DaemonGain],
    handling: Handling,
    is_drain: bool,
) -> tuple[Room, Findings, Loads]:
    if not (leaving or gains or is_drain):
        return Room(), Findings(), {}
    # Here, so that a plan in which no pod moves does not pay for numpy.
    from nodeplan.scheduling.analysis.load import loads
    from nodeplan.scheduling.findings.judge import Judge, room_beside
    from nodeplan.scheduling.simulator.simulation import Simulation

    simulation = Simulation.of(state)
    pods = [pod for pod in state.pods if pod.uid in leaving and pod.is_held]
    touched = changed.keys() | {pod.node for pod in pods}
    nodes = (changed.get(name) or state.nodes.get(name) for name in sorted(touched))
    drained = [node.name for node in nodes if node and node.spec.unschedulable]
    drain = Scenario.draining(drained, (pod for name in drained for pod in state.pods_on(name)), leaving)
    first_pod, workloads = (
        simulation.replacements.first_of_daemon_set,
        {str(key): key for key in state.workloads},
    )
    change = Scenario(
        changed=changed,
        evicted=tuple(pod for pod in pods if pod.node not in drain.losses),
        proposed=tuple(first_pod(workloads[gain.workload], node) for gain in gains for node in gain.nodes),
    )
    outcome = simulation.run(drain | change)
    findings = Judge(simulation).findings(outcome, handling)
    load = loads(simulation, outcome) if 0 < len(pods) <= _MOST_ALWAYS_REPLAYED else {}
    return room_beside(outcome.room, findings), findings, load


def _of_change(
    state: ClusterState,
    change: NodeChange,
    hurt: Mapping[PodOutcome, Sequence[PodImpact]],
    idle: Iterable[StrandedWorkload],
    running: Iterable[Pod],
    unsimulated: bool,
) -> Iterator[Finding]:
    """The findings that need no simulation: DaemonSets that lose pods, and pods whose next has no node."""
    harms = {each.pod: each for pods in hurt.values() for each in pods if each.outcome.disrupts}
    by_workload: dict[WorkloadKey, list[tuple[Pod, PodImpact]]] = defaultdict(list)
    for pod in running if harms else ():
        if harm := harms.get(pod.full_name):
            by_workload[pod.workload].append((pod, harm))
    for key, pods in by_workload.items():
        ready, (first, harm) = state.replicas.ready[key], pods[0]
        nodes, gone = (
            tuple(sorted({pod.node for pod, _ in pods})),
            [pod for pod, each in pods if each.after_seconds is not None],
        )
        after = ready - sum(pod.ready for pod in gone)
        effect = Harm.DEGRADED if after or not ready else Harm.DOWN
        if gone and first.is_daemon:
            yield Finding(
                key, effect, FindingCause.DAEMON_REMOVED, ready, after, nodes, f"It loses pods: {harm.reason}"
            )
        elif gone and unsimulated:
            is_certain, message = not change.has_node_for(first), f"It is evicted: {harm.reason}"
            yield Finding(
                key, effect, FindingCause.STRANDED, ready, after, nodes, message, is_certain=is_certain
            )
        elif not gone and first.controller:
            yield Finding(
                key,
                Harm.BLOCKED,
                FindingCause.STRANDED,
                ready,
                ready,
                nodes,
                f"It runs on, but {harm.reason}",
            )
    for each in idle:
        effect = Harm.DOWN if each.kind == "CronJob" else Harm.DEGRADED
        key, message = (
            WorkloadKey(each.kind, each.namespace, each.name),
            each.reason[0].upper() + each.reason[1:],
        )
        yield Finding(key, effect, FindingCause.STRANDED, 0, 0, (), message)


def _broken_budgets(deleted: Iterable[Pod], state: ClusterState) -> tuple[BrokenBudget, ...]:
    covering = state.budgets.covering
    lost = Counter(budget for pod in deleted if pod.ready for budget in covering(pod))
    broken = (
        BrokenBudget(budget.full_name, budget.allowed, count)
        for budget, count in lost.items()
        if count > budget.allowed
    )
    return tuple(sorted(broken))


def daemon_gains(state: ClusterState, changed: Mapping[str, Node]) -> tuple[DaemonGain, ...]:
    """The DaemonSets that the change starts on more nodes, now or once those are back in service."""
    daemon_sets = [
        workload for _, workload in sorted(state.workloads.items()) if workload.kind == "DaemonSet"
    ]
    if not daemon_sets:
        return ()
    before, after = NodeIndex([state.nodes[name] for name in changed]), NodeIndex(list(changed.values()))
    # A pod that outlived a NoSchedule taint is still there when the taint is lifted.
    occupied: dict[WorkloadKey, int] = defaultdict(int)
    for name in changed:
        for pod in state.pods_on(name):
            if pod.is_daemon and pod.is_held and not pod.terminating:
                occupied[pod.workload] |= before.bits[name]
    gains = []
    for daemon_set in daemon_sets:
        now = daemon_set.constraints
        later = now.tolerating(*PASSING_TOLERATIONS)
        gained = after.accepting(now) & ~before.accepting(now) | after.accepting(later) & ~before.accepting(
            later
        )
        if (gained := gained & ~occupied[daemon_set.key]) and not daemon_set.needs.unreadable:
            gains.append(
                DaemonGain(str(daemon_set), tuple(sorted(node.name for node in after.members(gained))))
            )
    return tuple(gains)


def _lost_volumes(change: NodeChange, state: ClusterState) -> Iterator[LostVolume]:
    for volume in state.of(VOLUME_KIND).values():
        nodes = volume.affinity
        if nodes and change.before.matching(nodes) and not change.after.matching(nodes):
            yield LostVolume(volume.name, volume.claim, str(nodes))


def _idle_workloads(running: Iterable[Pod], state: ClusterState) -> Iterator[Workload]:
    busy, kinds = {pod.workload for pod in running}, {resource.kind for resource in IDLE_KINDS}
    return (workload for key, workload in state.workloads.items() if key.kind in kinds and key not in busy)


def _unreadable(
    local: Sequence[Pod], idle: Iterable[Workload], state: ClusterState
) -> Iterator[tuple[str, str]]:
    """What the change may hurt unseen, each with the cause."""
    yield from ((f"Pod {pod.full_name}", pod.needs.unreadable) for pod in local if pod.needs.unreadable)
    daemon_sets = map(state.workloads.get, sorted({pod.workload for pod in local if pod.is_daemon}))
    yield from (
        (str(owner), owner.needs.unreadable)
        for owner in (*idle, *daemon_sets)
        if owner and owner.needs.unreadable
    )


def _stranded_workloads(change: NodeChange, idle: Iterable[Workload]) -> Iterator[StrandedWorkload]:
    for workload in idle:
        if not workload.needs.unreadable and (reason := change.stranding_of(workload)):
            yield StrandedWorkload(workload.kind, workload.namespace, workload.name, reason)


def _staying(
    pods: Iterable[Pod], nodes: Mapping[str, Node], changed: Mapping[str, Node]
) -> tuple[StayingPods, ...]:
    added = {
        name: [
            taint for taint in new_taints(nodes[name], after) - {CORDON} if taint.effect == Effect.NO_SCHEDULE
        ]
        for name, after in changed.items()
    }
    found = defaultdict(list)
    for pod in pods if any(added.values()) else ():
        for taint in added[pod.node]:
            if not (pod.is_daemon or pod.constraints.tolerates(taint)):
                found[pod.node, taint].append(pod.full_name)
    return tuple(
        sorted(StayingPods(node, str(taint), tuple(sorted(names))) for (node, taint), names in found.items())
    )


def _may_strand_claims(change: NodeChange, relabelled: Iterable[str], pods: Iterable[Pod]) -> bool:
    """An unseen volume may tie a pod to any one node that accepts it, by any label."""
    touched = sum(change.before.bits[name] for name in relabelled)
    return any(
        change.before.accepting(constraints) & (touched | ~change.after.accepting(constraints))
        for constraints in {pod.constraints for pod in pods if pod.claims}
    )


def _not_checked(daemons: Sequence[Pod], unreadable: Mapping[str, str], state: ClusterState) -> Iterator[str]:
    yield from state.missing_pods
    yield from (f"{words}: {state.unread[kind]}" for kind, words in _UNREAD.items() if kind in state.unread)
    if idle := [kind for kind in IDLE_KINDS if kind in state.unread]:
        kinds = ", ".join(f"{kind.kind}s" for kind in idle)
        yield f"{kinds} could not be read, so those with no pod are not checked: {state.unread[idle[0]]}"
    missing = sorted(map(str, {pod.workload for pod in daemons} - state.workloads.keys()))
    if missing and DAEMON_SETS not in state.unread:
        yield f"The node affinity of {listed(missing)} is not checked: only the pods were found."
    yield from (f"{name} is not checked: {cause}" for name, cause in unreadable.items())
    yield _NEVER_CHECKED
