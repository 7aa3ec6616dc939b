"""What a plan of nodes does to pods."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from typing import TYPE_CHECKING

from nodeplan.cluster.state import Workloads
from nodeplan.kube.node import Node
from nodeplan.nodes.diff import Plan
from nodeplan.scheduling.assessment import assess, could_matter
from nodeplan.scheduling.fit import MalformedPodSpec, fit
from nodeplan.scheduling.impact import NO_IMPACT, Impact

if TYPE_CHECKING:
    from nodeplan.manifests.manifest import Manifest, ObjectKey


def nodes_after(plan: Plan, nodes: Mapping[str, Node]) -> dict[str, Node]:
    return {**nodes, **{node.name: node.after() for node in plan.pending}}


def headline(impact: Impact) -> str:
    return impact.headline


async def judge_impact(
    plan: Plan, nodes: Mapping[str, Node], read_workloads: Callable[[], Awaitable[Workloads]]
) -> Impact:
    """`nodes` is the whole cluster. Pods are read only if a change can matter to them."""
    changed = await asyncio.to_thread(_changed, plan)
    if not changed:
        return NO_IMPACT
    return await asyncio.to_thread(assess, (await read_workloads()).with_nodes(nodes), changed)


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
