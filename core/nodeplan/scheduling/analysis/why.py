"""Why pods are Pending."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from nodeplan.cluster.pods import Pod, WorkloadKey
from nodeplan.cluster.state import ClusterState
from nodeplan.kube.node import Node
from nodeplan.scheduling.framework.filters import Filter, StaticFilter
from nodeplan.scheduling.framework.obstacles import Cause, Obstacle, smallest_change
from nodeplan.scheduling.framework.pod_to_place import PodToPlace
from nodeplan.scheduling.plugins.node_resources import ResourceFit
from nodeplan.scheduling.simulator.room import Shortage
from nodeplan.scheduling.simulator.scenario import Scenario
from nodeplan.scheduling.simulator.shortage import NearNode, lacking_resources, nearest_nodes
from nodeplan.scheduling.simulator.simulation import Simulation
from nodeplan.scheduling.snapshot.node_arrays import Mask
from nodeplan.scheduling.snapshot.occupancy import Occupancy
from nodeplan.text import counted, listed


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
    autoscaler: str = ""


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
    view, known = simulation.view, dict[PodToPlace, Explanation]()
    applied = simulation.with_nodes(Scenario(changed=planned)).view if planned else None

    def explain(pod: Pod) -> Explanation:
        if not pod.is_unscheduled:
            return Explanation(pod.full_name, pod.workload, _not_waiting(pod))
        to_place = view.to_place(pod, is_new=False)
        if to_place not in known:
            known[to_place] = _explain(to_place, simulation)
            if applied and known[to_place].nearest:
                opened = applied.to_place(pod, is_new=False).feasible(applied.occupancy)
                for near in nearest_nodes(to_place, simulation.occupancy, 1, compared=20, among=opened):
                    fix = f"apply the inventory, after which {near.node} takes it"
                    known[to_place] = replace(known[to_place], nearest=(near,), fix=fix)
        return replace(known[to_place], pod=pod.full_name, workload=pod.workload)

    return [explain(pod) for pod in sorted(chosen, key=lambda pod: (str(pod.workload), pod.name))]


def _not_waiting(pod: Pod) -> str:
    if pod.finished or pod.terminating:
        return "It waits for no node: it " + ("has finished." if pod.finished else "is being deleted.")
    if pod.phase == "Pending":
        cause = pod.waiting or "its kubelet has not started it"
        return f"It has the node {pod.node}, so the scheduler is not the cause: {cause}."
    return f"It is not Pending: it runs on {pod.node}."


def _explain(to_place: PodToPlace, simulation: Simulation) -> Explanation:
    pod, occupancy = to_place.pod, simulation.occupancy
    unknown = tuple(
        dict.fromkeys((*to_place.unknown_rules, *to_place.skipped_rules, *simulation.unknowns.of_all))
    )
    blank = Explanation(pod.full_name, pod.workload, "", unknown=unknown)
    if pod.needs.gated:
        gates = ", ".join(gate.name for gate in pod.needs.spec.scheduling_gates)
        message = f"The scheduler does not try it while it has the scheduling gates {gates}."
        return replace(
            blank, message=message, fix="see why their controller has not removed them", unknown=()
        )
    if to_place.unknown_rules:
        return replace(blank, message="It is unknown why it waits.")
    if open_nodes := [node.name for node in occupancy.nodes.members(to_place.feasible(occupancy))]:
        found = f"{counted(len(open_nodes), 'node')} would take it ({listed(open_nodes, 3)})"
        if unknown:
            return replace(blank, message=f"By the rules that could be checked, {found}.")
        return replace(blank, message=f"{found}. The scheduler has not got to it yet, or is not running.")
    blank = replace(blank, reasons=to_place.reasons(occupancy), autoscaler=simulation.unknowns.autoscaler)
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
    if pod.nominated_node:
        message += f" It has preempted pods on {pod.nominated_node}, and waits for them to end."
    return replace(
        blank,
        message=message,
        short=tuple(lacking_resources(to_place, occupancy)),
        obstacles=_in_the_way(to_place, occupancy),
        nearest=tuple(nearest),
        fix=smallest_change(nearest[0].obstacles) if nearest else "",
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
