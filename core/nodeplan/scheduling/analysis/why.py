"""Why pods are Pending."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from nodeplan.cluster.pods import Pod, WorkloadKey
from nodeplan.cluster.state import ClusterState
from nodeplan.kube.node import Node
from nodeplan.scheduling.analysis.sized_fix import fix_for_all
from nodeplan.scheduling.capacity.autoscaling import Autoscaling
from nodeplan.scheduling.capacity.growth import Growth, fewest_nodes_to_add
from nodeplan.scheduling.framework.filters import Filter, StaticFilter
from nodeplan.scheduling.framework.obstacles import Cause, Obstacle, smallest_change
from nodeplan.scheduling.framework.pod_to_place import PodToPlace
from nodeplan.scheduling.plugins.node_resources import ResourceFit
from nodeplan.scheduling.simulator.room import Scaling, Shortage
from nodeplan.scheduling.simulator.scenario import Scenario
from nodeplan.scheduling.simulator.shortage import NearNode, lacking_resources, nearest_nodes
from nodeplan.scheduling.simulator.simulation import Simulation
from nodeplan.scheduling.snapshot.node_arrays import Mask
from nodeplan.scheduling.snapshot.occupancy import Occupancy
from nodeplan.text import counted, listed

_MOST_TRIED = 50


class InTheWay(Struct, frozen=True):
    """The nodes that have one obstacle as their first."""

    cause: Cause
    message: str
    key: str
    nodes: tuple[str, ...]

    def __str__(self) -> str:
        where = f" ({counted(len(self.nodes), 'node')}: {listed(self.nodes, 3)})" if self.nodes else ""
        return self.message + where


class Explanation(Struct, frozen=True):
    pod: str
    """`namespace/name`."""
    workload: WorkloadKey
    message: str
    """In one sentence."""
    reasons: dict[str, int] = {}
    """The scheduler's words, each with a number of nodes. Empty if the scheduler does not refuse the pod."""
    short: tuple[Shortage, ...] = ()
    obstacles: tuple[InTheWay, ...] = ()
    nearest: tuple[NearNode, ...] = ()
    fix: str = ""
    """The smallest change that lets it in."""
    unknown: tuple[str, ...] = ()
    autoscaling: Scaling | None = None

    @property
    def autoscaler(self) -> str:
        """`autoscaling` in a sentence."""
        return f"{self.autoscaling.message}." if self.autoscaling else ""


def why(
    state: ClusterState, pods: Iterable[Pod] | None = None, planned: Mapping[str, Node] | None = None
) -> list[Explanation]:
    """The explanations for these pods, or for all that wait for a node, by workload.

    `planned` has the nodes that an inventory would change, as it would leave them.
    """
    chosen = [pod for pod in state.pods if pod.is_unscheduled] if pods is None else list(pods)
    if not chosen:
        return []
    simulation = Simulation.of(state)
    view, known = simulation.view, dict[tuple[PodToPlace, WorkloadKey], Explanation]()
    applied = simulation.with_nodes(Scenario(changed=planned)).view if planned else None
    alike = Counter(_kind_of(pod) for pod in state.pods if pod.is_unscheduled)
    later, autoscaling = _without_terminating(simulation), Autoscaling(simulation).of_pending()

    def explain(pod: Pod) -> Explanation:
        if not pod.is_unscheduled:
            return Explanation(pod.full_name, pod.workload, _not_waiting(pod))
        to_place = view.to_place(pod, is_new=False)
        if (key := (to_place, pod.workload)) not in known:
            known[key] = _explain(to_place, simulation, later, alike[_kind_of(pod)])
            if applied and known[key].fix and known[key].nearest:
                opened = applied.to_place(pod, is_new=False).feasible(applied.occupancy)
                for near in nearest_nodes(to_place, simulation.occupancy, 1, compared=20, among=opened):
                    fix = f"apply the inventory, after which {near.node} takes it"
                    known[key] = replace(known[key], nearest=(near,), fix=fix)
        scaling = autoscaling.get(pod.workload) if known[key].reasons else None
        return replace(known[key], pod=pod.full_name, workload=pod.workload, autoscaling=scaling)

    return [explain(pod) for pod in sorted(chosen, key=lambda pod: (str(pod.workload), pod.name))]


def nodes_for_pending(state: ClusterState) -> Growth:
    """The fewest nodes to add for all the pods that wait for one."""
    return fewest_nodes_to_add(Simulation.of(state), Scenario(places_pending=True))


def _kind_of(pod: Pod) -> Hashable:
    """Equal for the pods that one change can let in."""
    return pod.workload, pod.needs, pod.claims


def _without_terminating(simulation: Simulation) -> Occupancy:
    """The cluster once the terminating pods have gone. Those of a dead node never do."""
    later, nodes = simulation.occupancy.fork(), simulation.occupancy.nodes
    for pod in simulation.state.pods:
        position = nodes.positions.get(pod.node) if pod.terminating and pod.is_held else None
        if position is not None and not nodes.nodes[position].is_unreachable:
            later.remove(pod, position)
    return later


def _awaited(to_place: PodToPlace, now: Occupancy, later: Occupancy, position: int) -> list[str]:
    """The terminating pods that keep the pod off the node: its own, or those of its domain."""
    ending = [pod for pod in to_place.subject.state.pods if pod.terminating and pod.is_held]
    needed = []
    for pod in ending[:_MOST_TRIED]:
        if (held := now.nodes.positions.get(pod.node)) is not None and pod.uid not in later.pods_on(held):
            trial = later.fork()
            trial.add(pod, held)
            if not to_place.feasible(trial)[position]:
                needed.append(pod)
    own = (pod for pod in now.pods_on(position).values() if pod.terminating)
    return [f"{pod.full_name} on {pod.node}" for pod in needed or own]


def _not_waiting(pod: Pod) -> str:
    if pod.finished or pod.terminating:
        return "It waits for no node: it " + ("has finished." if pod.finished else "is being deleted.")
    if pod.phase == "Pending":
        cause = pod.waiting or "its kubelet has not started it"
        return f"It has the node {pod.node}, so the scheduler is not the cause: {cause}."
    return f"It is not Pending: it runs on {pod.node}."


def _explain(to_place: PodToPlace, simulation: Simulation, later: Occupancy, count: int) -> Explanation:
    """`count` pods are like this one, and `later` lacks the pods that are terminating."""
    pod, occupancy = to_place.pod, simulation.occupancy
    unknown = (
        tuple(dict.fromkeys((*to_place.unknown_rules, *to_place.skipped_rules, *simulation.unknowns.of_all)))
        + simulation.unknowns.of_version
    )
    blank = Explanation(pod.full_name, pod.workload, "", unknown=unknown)
    if pod.needs.gated:
        gates = ", ".join(gate.name for gate in pod.needs.spec.scheduling_gates)
        message = f"The scheduler does not try it while it has the scheduling gates {gates}."
        return replace(
            blank, message=message, fix="see why their controller has not removed them", unknown=()
        )
    if to_place.unknown_rules and not to_place.lacks_room_anyway(occupancy, to_place.unknown_rules):
        return replace(blank, message="It is unknown why it waits.")
    if open_nodes := [node.name for node in occupancy.nodes.members(to_place.feasible(occupancy))]:
        found = f"{counted(len(open_nodes), 'node')} would take it ({listed(open_nodes, 3)})"
        if unknown:
            return replace(blank, message=f"By the rules that could be checked, {found}.")
        return replace(blank, message=f"{found}. The scheduler has not got to it yet, or is not running.")
    blank = replace(blank, reasons=to_place.reasons(occupancy))
    if not simulation.state.nodes:
        return replace(blank, message="The cluster has no nodes.", fix="add a node")
    if to_place.failures:
        obstacle = to_place.failures[0].obstacle
        in_the_way = (InTheWay(obstacle.cause, obstacle.message, obstacle.key, ()),)
        return replace(
            blank,
            message=f"No node can take it: {obstacle.message}.",
            obstacles=in_the_way,
            fix=smallest_change([obstacle]),
        )
    nearest = nearest_nodes(to_place, occupancy, 3, compared=200)
    message = f"0/{len(occupancy.nodes)} nodes are available."
    trial, opened = later.fork(), to_place.feasible(later)
    if pod.nominated_node:
        message += f" It has preempted pods on {pod.nominated_node}, and waits for them to end."
    elif opened.any():
        awaited = listed(_awaited(to_place, occupancy, later, int(opened.argmax())), 2) or "pods"
        message += f" It waits for {awaited} to finish terminating."
    if opened.any():
        nearest = nearest_nodes(to_place, occupancy, 3, compared=200, among=opened)
    # The pods that get in by waiting need no change.
    while count and (opened := to_place.feasible(trial)).any():
        trial.add(replace(pod, uid=f"waiting {count}"), int(opened.argmax()))
        count -= 1
    fix = fix_for_all(to_place, trial, count) if count else ""
    return replace(
        blank,
        message=message,
        short=tuple(lacking_resources(to_place, occupancy)),
        obstacles=_in_the_way(to_place, occupancy),
        nearest=tuple(nearest),
        fix=fix,
    )


def _in_the_way(to_place: PodToPlace, occupancy: Occupancy) -> tuple[InTheWay, ...]:
    found: dict[tuple[Cause, str, str], dict[str, None]] = defaultdict(dict)
    for each, seen, refused in to_place.first_refusals(occupancy):
        for obstacle, position in _obstacles(each, seen, refused):
            found[obstacle.cause, obstacle.message, obstacle.key][seen.nodes.nodes[position].name] = None
    groups = (InTheWay(*key, tuple(nodes)) for key, nodes in found.items())
    return tuple(sorted(groups, key=lambda group: -len(group.nodes)))


def _obstacles(refusing: Filter, occupancy: Occupancy, refused: Mask) -> Iterator[tuple[Obstacle, int]]:
    positions = np.flatnonzero(refused).tolist()
    if isinstance(refusing, StaticFilter | ResourceFit):
        return (
            (obstacle, position)
            for position in positions
            for obstacle in refusing.obstacles(occupancy, position)
        )
    # These have one message for all nodes, and are slow to word.
    return (
        (obstacle, position)
        for obstacle in refusing.obstacles(occupancy, positions[0])
        for position in positions
    )
