"""Whether a node works: its DaemonSet and static pods, and its conditions."""

import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.health.conditions import faults
from nodeplan.cluster.pods import Pod, WorkloadKey, list_pods
from nodeplan.cluster.state import read_state
from nodeplan.kube.constraints import barring_taints
from nodeplan.kube.node import Node, Taint
from nodeplan.kube.resources import DAEMON_SETS
from nodeplan.operations.roll.record import NodeRecord
from nodeplan.text import listed

_PASSING_TAINTS = ("node.kubernetes.io/", "DeletionCandidateOfClusterAutoscaler")


def lasting_taints(node: Node) -> list[Taint]:
    """Those that keep pods away by design, and not for the node's present state."""
    return [taint for taint in barring_taints(node) if not taint.key.startswith(_PASSING_TAINTS)]


def ready_node_pods(pods: Iterable[Pod]) -> dict[str, str]:
    """A node's ready DaemonSet and static pods, as `NodeRecord.node_pods` holds them."""
    return {_role(pod): _run_digest(pod) for pod in pods if _role(pod) and pod.ready and not pod.terminating}


def _role(pod: Pod) -> str:
    """Names the pod in a way that also fits the pod that follows it, on this node or on its replacement."""
    if pod.mirror:
        return f"static pod {pod.full_name.removesuffix(f'-{pod.node}')}"
    return str(pod.workload) if pod.is_daemon else ""


def _run_digest(pod: Pod) -> str:
    """Changes when the pod's containers start again."""
    return f"{zlib.crc32(f'{pod.uid} {pod.restarts} {pod.ready_since}'.encode()):08x}"


async def what_is_missing(
    backend: Backend, node: NodeRecord, live: Node, min_ready: Mapping[str, int], *, needs_restart: bool
) -> str:
    """What a Ready node lacks of what it had before the drain. Empty if nothing.

    With `needs_restart`, a pod's status does not count while it is the one from before the drain.
    """
    if new_faults := [fault for fault in faults(live) if fault not in node.faults]:
        return f"{listed(new_faults)} to clear on {live.name}"
    if not node.node_pods:
        return ""
    found = defaultdict(list)
    for pod in await list_pods(backend, node=live.name):
        if not pod.terminating:
            found[_role(pod)].append(pod)
    absent = node.node_pods.keys() - found.keys()
    unwanted = await _no_longer_wanted(backend, absent, live) if absent else set()

    def lack(role: str) -> str:
        if role in absent:
            return "" if role in unwanted else "no pod"
        if not (ready := [pod for pod in found[role] if pod.ready]):
            return found[role][0].waiting or "not ready"
        if needs_restart and all(_run_digest(pod) == node.node_pods[role] for pod in ready):
            return "no status since the reboot"
        return "" if any(pod.is_available(min_ready.get(role, 0)) for pod in ready) else "minReadySeconds"

    missing = [f"{role} ({why})" for role in sorted(node.node_pods) if (why := lack(role))]
    return f"{listed(missing)} to be ready on {live.name}" if missing else ""


async def _no_longer_wanted(backend: Backend, roles: Collection[str], node: Node) -> set[str]:
    """The DaemonSets that were deleted since, or that no longer run on the node."""
    state = await read_state(backend, {}, [DAEMON_SETS])

    def is_wanted(role: str) -> bool:
        if (daemon_set := state.workloads.get(WorkloadKey.stored_as(role))) is None:
            return False
        constraints = daemon_set.constraints
        return not constraints.mismatch(node) and all(map(constraints.tolerates, lasting_taints(node)))

    daemon_sets = [role for role in roles if role.startswith("DaemonSet ") and state.has(DAEMON_SETS)]
    return {role for role in daemon_sets if not is_wanted(role)}
