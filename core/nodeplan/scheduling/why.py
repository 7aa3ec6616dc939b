"""Why pods are Pending."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from nodeplan.cluster.pods import Pod
from nodeplan.cluster.state import ClusterState
from nodeplan.kube.node import Node
from nodeplan.scheduling.candidates import Candidate
from nodeplan.scheduling.filters import Check, Fixed, Request
from nodeplan.scheduling.node_arrays import Mask
from nodeplan.scheduling.obstacles import Cause, Obstacle, smallest_change
from nodeplan.scheduling.occupancy import Occupancy
from nodeplan.scheduling.shortage import NearNode, lacking_resources, nearest_nodes
from nodeplan.scheduling.simulation import Simulation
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
    workload: str
    message: str
    """In one sentence."""
    reasons: dict[str, int] = {}
    """The scheduler's words, each with a number of nodes. Empty if the scheduler does not refuse the pod."""
    short: tuple[str, ...] = ()
    obstacles: tuple[InTheWay, ...] = ()
    nearest: tuple[NearNode, ...] = ()
    fix: str = ""
    """The smallest change that lets it in."""
    unknown: tuple[str, ...] = ()
    autoscaler: str = ""


def why(
    state: ClusterState, pods: Iterable[Pod] | None = None, planned: Mapping[str, Node] | None = None
) -> list[Explanation]:
    """For these pods, or all that wait for a node, by workload.

    `planned` has the nodes that an inventory would change, as it would leave them.
    """
    chosen = [pod for pod in state.pods if pod.is_unscheduled] if pods is None else list(pods)
    if not chosen:
        return []
    simulation = Simulation(state)
    setting, known = simulation.setting(), dict[Candidate, Explanation]()
    applied = Simulation(state.with_nodes(planned)).setting() if planned else None

    def explain(pod: Pod) -> Explanation:
        if not pod.is_unscheduled:
            return Explanation(pod.full_name, pod.workload, _not_waiting(pod))
        candidate = setting.candidate(pod, is_new=False)
        if candidate not in known:
            known[candidate] = _explain(candidate, simulation)
            if applied and known[candidate].nearest:
                opened = applied.candidate(pod, is_new=False).feasible(applied.occupancy)
                for near in nearest_nodes(candidate, simulation.occupancy, 1, compared=20, among=opened):
                    fix = f"apply the inventory, after which {near.node} takes it"
                    known[candidate] = replace(known[candidate], nearest=(near,), fix=fix)
        return replace(known[candidate], pod=pod.full_name, workload=pod.workload)

    return [explain(pod) for pod in sorted(chosen, key=lambda pod: (pod.workload, pod.name))]


def _not_waiting(pod: Pod) -> str:
    if pod.finished or pod.terminating:
        return "It waits for no node: it " + ("has finished." if pod.finished else "is being deleted.")
    if pod.phase == "Pending":
        cause = pod.waiting or "its kubelet has not started it"
        return f"It has the node {pod.node}, so the scheduler is not the cause: {cause}."
    return f"It is not Pending: it runs on {pod.node}."


def _explain(candidate: Candidate, simulation: Simulation) -> Explanation:
    pod, occupancy = candidate.pod, simulation.occupancy
    unknown = tuple(dict.fromkeys((*candidate.mysteries, *candidate.doubts, *simulation.unknown)))
    blank = Explanation(pod.full_name, pod.workload, "", unknown=unknown)
    if pod.needs.gated:
        gates = ", ".join(gate.name for gate in pod.needs.spec.scheduling_gates)
        message = f"The scheduler does not try it while it has the scheduling gates {gates}."
        return replace(
            blank, message=message, fix="see why their controller has not removed them", unknown=()
        )
    if candidate.mysteries:
        return replace(blank, message="It is unknown why it waits.")
    if open_nodes := [node.name for node in occupancy.nodes.members(candidate.feasible(occupancy))]:
        found = f"{counted(len(open_nodes), 'node')} would take it ({listed(open_nodes, 3)})"
        if unknown:
            return replace(blank, message=f"By the rules that could be checked, {found}.")
        return replace(blank, message=f"{found}. The scheduler has not got to it yet, or is not running.")
    blank = replace(blank, reasons=candidate.reasons(occupancy), autoscaler=simulation.autoscaler)
    if not simulation.state.nodes:
        return replace(blank, message="The cluster has no nodes.", fix="add a node")
    if candidate.failures:
        obstacle = candidate.failures[0][1]
        in_the_way = (InTheWay(obstacle.cause, obstacle.message, obstacle.key, ()),)
        return replace(
            blank, message=f"No node can take it: {obstacle.message}.", obstacles=in_the_way, fix=obstacle.fix
        )
    nearest = nearest_nodes(candidate, occupancy, 3, compared=200)
    message = f"0/{len(occupancy.nodes)} nodes are available."
    if pod.nominated_node:
        message += f" It has preempted pods on {pod.nominated_node}, and waits for them to end."
    return replace(
        blank,
        message=message,
        short=tuple(lacking_resources(candidate, occupancy)),
        obstacles=_in_the_way(candidate, occupancy),
        nearest=tuple(nearest),
        fix=smallest_change(nearest[0].obstacles) if nearest else "",
    )


def _in_the_way(candidate: Candidate, occupancy: Occupancy) -> tuple[InTheWay, ...]:
    found: dict[tuple[Cause, str, str], dict[str, None]] = defaultdict(dict)
    for check, view, refused in candidate.first_refusals(occupancy):
        for obstacle, position in _obstacles(check, view, refused):
            found[obstacle.cause, obstacle.message, obstacle.key][view.nodes.nodes[position].name] = None
    groups = (InTheWay(*key, tuple(nodes)) for key, nodes in found.items())
    return tuple(sorted(groups, key=lambda group: -len(group.nodes)))


def _obstacles(check: Check, occupancy: Occupancy, refused: Mask) -> Iterator[tuple[Obstacle, int]]:
    positions = np.flatnonzero(refused).tolist()
    if isinstance(check, Fixed | Request):
        return ((it, position) for position in positions for it in check.obstacles(occupancy, position))
    # These have one message for all nodes, and are slow to word.
    return ((it, position) for it in check.obstacles(occupancy, positions[0]) for position in positions)
