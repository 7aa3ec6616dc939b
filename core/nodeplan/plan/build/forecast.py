"""Reading as much of a cluster as the impact of a change depends on, and no more."""

import asyncio
from collections.abc import Mapping

from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.state import KINDS, ClusterState, read_more, read_state
from nodeplan.kube.node import Node
from nodeplan.nodes.drain.preview import DrainStep
from nodeplan.scheduling.analysis.assessment import (
    IMPACT_KINDS,
    assess,
    daemon_gains,
    may_evict,
    new_taints,
    scheduling_changes,
)
from nodeplan.scheduling.analysis.impact import Impact
from nodeplan.steps import NewObjects

_MOST_SEPARATE_LISTS = 8
"""A server with an old etcd goes through all its pods for each."""


async def forecast(
    backend: Backend,
    nodes: Mapping[str, Node],
    changed: Mapping[str, Node],
    drain: DrainStep | None = None,
    *,
    state: ClusterState | None = None,
) -> Impact:
    """The impact of a drain, and of leaving some of the cluster's `nodes` as in `changed`.

    With a `state`, nothing is read. What cannot be read is reported in the impact, and never raised.
    """
    changed = await asyncio.to_thread(scheduling_changes, nodes, changed)
    if not (changed or drain):
        return Impact()
    if state is not None:
        state = ClusterState(nodes, state.objects, state.unread, state.server_version, state.missing_pods)
    elif drain or may_evict(nodes, changed):
        state = await read_state(backend, nodes, KINDS)
    else:
        # Lifting a taint takes no node from any pod, but a pod anywhere may shun a new label.
        is_local = len(changed) <= _MOST_SEPARATE_LISTS and not any(
            new_taints(nodes[name], after) or nodes[name].labels != after.labels
            for name, after in changed.items()
        )
        near = list(changed) if is_local else None
        state = await read_more(backend, ClusterState(nodes), IMPACT_KINDS, pods_on=near)
        if await asyncio.to_thread(daemon_gains, state, changed):
            state = await read_more(
                backend, state, [kind for kind in KINDS if near or kind not in IMPACT_KINDS]
            )
    if drain is None:
        return await asyncio.to_thread(assess, state, changed)
    return await asyncio.to_thread(assess, state, changed, {pod.uid for pod in drain.evicted}, drain.handling)


async def with_new_objects(
    impact: Impact, backend: Backend, nodes: Mapping[str, Node], changed: Mapping[str, Node], new: NewObjects
) -> Impact:
    """The impact of a plan's nodes, followed by that of its manifests and releases."""
    if not (new.objects or new.unread):
        return impact
    from nodeplan.addons.manifests.proposing import read_proposal, with_admission

    if not (proposal := await read_proposal(backend, new.objects, new.unread, only_changes=True)):
        return impact
    from nodeplan.scheduling.analysis.deploying import with_proposal

    proposal, state = await with_admission(backend, proposal), await read_state(backend, nodes, KINDS)
    return await asyncio.to_thread(with_proposal, impact, state, changed, proposal)
