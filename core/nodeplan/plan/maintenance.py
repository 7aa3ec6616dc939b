"""The plans of a cordon and of a drain."""

from collections.abc import Sequence

from nodeplan.backend.errors import BackendError
from nodeplan.cluster.budgets import Budgets, list_budgets
from nodeplan.cluster.pods import Pod, list_pods
from nodeplan.diagnostics import Diagnostic
from nodeplan.kube.node import Node
from nodeplan.maintenance.cordon import CordonStep
from nodeplan.maintenance.drain import DrainOptions, drain_step
from nodeplan.nodes.scope import Scope
from nodeplan.plan.builder import OnStage, build, quietly
from nodeplan.plan.inputs import Snapshot
from nodeplan.plan.model import Action, Plan
from nodeplan.tasks import concurrently, started

UNREAD_BUDGETS = "unread_budgets"
_LISTS_AT_ONCE = 8


async def build_cordon(
    scope: Scope, snapshot: Snapshot, *, cordoned: bool, on_stage: OnStage = quietly
) -> Plan:
    steps = tuple(CordonStep.of(node, cordoned) for node in scope.live(snapshot.nodes))
    action = Action.CORDON if cordoned else Action.UNCORDON
    return await build(
        Plan(snapshot.backend.target.context, action=action, cordons=steps), snapshot, on_stage
    )


async def build_drain(
    scope: Scope, snapshot: Snapshot, options: DrainOptions, on_stage: OnStage = quietly
) -> Plan:
    """Raises BackendError if the nodes' pods cannot be read."""
    nodes = scope.live(snapshot.nodes)
    on_stage("Reading the pods")
    async with started(_budgets(snapshot)) as reading:
        pods = await _pods_on(nodes, snapshot)
        budgets, said = await reading
    steps = Plan(
        snapshot.backend.target.context,
        action=Action.DRAIN,
        cordons=tuple(CordonStep.of(node, True) for node in nodes),
        drain=drain_step([node.name for node in nodes], pods, budgets, options),
        own_diagnostics=said,
    )
    return await build(steps, snapshot, on_stage)


async def _pods_on(nodes: Sequence[Node], snapshot: Snapshot) -> list[Pod]:
    lists = await concurrently(
        lambda node: list_pods(snapshot.backend, node=node.name), nodes, _LISTS_AT_ONCE
    )
    return [pod for pods in lists for pod in pods]


async def _budgets(snapshot: Snapshot) -> tuple[Budgets, tuple[Diagnostic, ...]]:
    try:
        return await list_budgets(snapshot.backend), ()
    except BackendError as error:
        said = f"Disruption budgets could not be read, but the server still enforces them: {error}"
        return Budgets(), (Diagnostic.warning(UNREAD_BUDGETS, said),)
