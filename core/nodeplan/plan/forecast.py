"""Reading as much of a cluster as the impact of a change depends on, and no more."""

import asyncio
from collections.abc import Collection, Iterator, Mapping

from msgspec.structs import replace

from nodeplan.backend.protocol import Backend
from nodeplan.cluster.state import KINDS, ClusterState, read_more, read_state
from nodeplan.cluster.storage import VOLUME_KIND
from nodeplan.kube.constraints import Affinity
from nodeplan.kube.node import Node
from nodeplan.kube.resources import DISRUPTION_BUDGETS, JOBS, PODS
from nodeplan.scheduling.assessment import IMPACT_KINDS, assess, mattering, may_evict, new_taints
from nodeplan.scheduling.impact import Impact

_FEWEST_NODES_TO_READ_IN_PART = 50
_MOST_SEPARATE_LISTS = 8
"""A server with an old etcd goes through all its pods for each."""
_KINDS_FOR_NEW_LABELS = (*(kind for kind in IMPACT_KINDS if kind != DISRUPTION_BUDGETS), JOBS)
"""Budgets matter only where a pod is deleted."""
_ONLY_SOME_PODS = (
    "No workload or volume selects on the new labels, so only the pods on the changed and the cordoned "
    "nodes were checked."
)


async def forecast(
    backend: Backend,
    nodes: Mapping[str, Node],
    changed: Mapping[str, Node],
    evicted: Collection[str] = (),
    *,
    state: ClusterState | None = None,
) -> Impact:
    """`nodes` is the whole cluster now. For `changed` and `evicted`, see `assess`.

    With a `state`, nothing is read. What cannot be read is reported in the impact, and never raised.
    """
    changed = await asyncio.to_thread(mattering, nodes, changed)
    if not (changed or evicted):
        return Impact()
    if state is not None:
        state = ClusterState(nodes, state.objects, state.unread)
    elif evicted or may_evict(nodes, changed):
        state = await read_state(backend, nodes, KINDS)
    elif (near := _nodes_to_read(nodes, changed)) is None:
        state = await read_state(backend, nodes, IMPACT_KINDS)
    else:
        keys = {
            key for name, node in changed.items() for key in node.labels.keys() - nodes[name].labels.keys()
        }
        state = await read_more(backend, ClusterState(nodes), _KINDS_FOR_NEW_LABELS, pods_on=near)
        if keys and (state.unread or not keys.isdisjoint(_keys_in_use(state))):
            state = await read_more(backend, state, [PODS, DISRUPTION_BUDGETS])
        elif keys:
            impact = await asyncio.to_thread(assess, state, changed)
            return replace(impact, not_checked=(_ONLY_SOME_PODS, *impact.not_checked))
    return await asyncio.to_thread(assess, state, changed, evicted)


def _nodes_to_read(nodes: Mapping[str, Node], changed: Mapping[str, Node]) -> set[str] | None:
    """None for all. Lifting a taint hurts no pod, and a new label only those that ask for its absence.

    Such a pod on another node is stranded only if its own node no longer accepts it, as after a cordon.
    """
    if len(nodes) < _FEWEST_NODES_TO_READ_IN_PART or any(
        new_taints(nodes[name], after) or not nodes[name].labels.items() <= after.labels.items()
        for name, after in changed.items()
    ):
        return None
    near = set(changed)
    if any(after.labels != nodes[name].labels for name, after in changed.items()):
        near.update(name for name, node in nodes.items() if node.spec.unschedulable)
    return near if len(near) <= _MOST_SEPARATE_LISTS else None


def _keys_in_use(state: ClusterState) -> Iterator[str]:
    """The node labels whose arrival can take a node away from a pod, or change a topology."""
    affinities: set[Affinity | None] = {volume.affinity for volume in state.of(VOLUME_KIND).values()}
    for needs in {pod.needs for pod in state.pods} | {it.needs for it in state.workloads.values()}:
        affinities.add(needs.constraints.affinity)
        yield from needs.topology_keys
        yield from (rule.topology_key for rule in needs.anti_affinity)
    for affinity in filter(None, affinities):
        for term in affinity.terms:
            yield from (it.key for it in term.match_expressions if it.operator in ("NotIn", "DoesNotExist"))
