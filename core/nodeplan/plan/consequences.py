"""What a plan of nodes does to pods."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from typing import TYPE_CHECKING

from nodeplan.backend.errors import BackendError
from nodeplan.cluster.state import Workloads
from nodeplan.kube.node import Node
from nodeplan.nodes.diff import Plan
from nodeplan.scheduling.fit import MalformedPodSpec, fit
from nodeplan.scheduling.impact import NO_IMPACT, Impact, assess, could_matter, unknown_impact

if TYPE_CHECKING:
    from nodeplan.manifests.manifest import Manifest, ObjectKey


def nodes_after(plan: Plan, nodes: Mapping[str, Node]) -> dict[str, Node]:
    return {**nodes, **{node.name: node.after() for node in plan.pending}}


def headline(impact: Impact) -> str:
    return impact.summary if impact.summary.startswith("Impact") else f"Impact: {impact.summary}"


async def judge_impact(
    plan: Plan, nodes: Mapping[str, Node], read_workloads: Callable[[], Awaitable[Workloads]]
) -> Impact:
    """`nodes` is the whole cluster. Pods are read only if a change can matter to them."""
    changed = await asyncio.to_thread(_changed, plan)
    if not changed:
        return NO_IMPACT
    try:
        workloads = await read_workloads()
    except BackendError as error:
        return unknown_impact(str(error), nodes, changed)
    return await asyncio.to_thread(assess, nodes, changed, workloads)


def unfit_workloads(manifests: Iterable["Manifest"], nodes: Collection[Node]) -> dict["ObjectKey", str]:
    """Those that no node would accept, each with the reason."""
    unfit = {}
    for manifest in manifests:
        for pod_spec in manifest.pod_specs:
            try:
                found = fit(pod_spec, nodes, daemon=manifest.kind == "DaemonSet")
            except MalformedPodSpec as error:
                unfit[manifest.key] = str(error)
            else:
                if not found.accepted:
                    unfit[manifest.key] = str(found)
    return unfit


def _changed(plan: Plan) -> dict[str, Node]:
    return {
        node.name: after
        for node in plan.pending
        if node.live and could_matter(node.live, after := node.after())
    }
