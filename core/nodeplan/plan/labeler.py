"""The one way in which labels, taints and annotations reach a cluster."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from nodeplan.backend.errors import ConfigError
from nodeplan.backend.protocol import Backend, Target
from nodeplan.cluster.nodes import read_node, read_nodes
from nodeplan.errors import NodeplanError
from nodeplan.inventory.model import Inventory
from nodeplan.kube.node import Node
from nodeplan.nodes.change import Change, operation_between
from nodeplan.nodes.diff import NodeDiff, Plan, SyncState
from nodeplan.nodes.ownership import UnreadableRecord, parse_record
from nodeplan.nodes.planner import Planner
from nodeplan.nodes.writing import ChangedSincePlan, write_node
from nodeplan.plan.batches import BatchRun, Rollout
from nodeplan.plan.journal import Journal
from nodeplan.plan.results import NodeResult, SyncResult
from nodeplan.steps import StepState


def require_context(inventory: Inventory, target: Target) -> None:
    if target.live and inventory.context not in ("", target.context):
        raise ConfigError(
            f"The inventory of {inventory.cluster} is for the context {inventory.context!r}, not "
            f"{target.context!r}. Use that context, or change 'context' in {inventory.file.name}."
        )


class Labeler:
    """It writes what it is given. Asking for consent to the impact is the caller's part."""

    def __init__(self, backend: Backend, *, journal: Journal | None = None) -> None:
        self._backend = backend
        self._journal = journal

    async def get_labels(self, node: str) -> dict[str, str]:
        return dict((await read_node(self._backend, node)).labels)

    async def apply_change(self, change: Change) -> None:
        """Raises a NodeplanError unless the key had the change's old value, or its new one already."""
        if change.operation is not operation_between(change.old, change.value):
            raise NodeplanError(
                f"{change.node}: a change of {change.key} from {change.old!r} to {change.value!r} does "
                f"not fit the operation '{change.operation}'. Give `old` and `value`, with None for absent."
            )
        self._backend.require_writable()
        node = await read_node(self._backend, change.node)
        planned = _plan_change(change, node)
        plan = Plan("", {node.name: planned}, lambda node: _plan_change(change, node))
        for failure in (await self.apply_plan(plan)).failures:
            raise NodeplanError(f"{failure.node}: {failure.cause}")

    async def sync_labels(
        self, inventory: Inventory, dry_run: bool = False, verify: bool = True
    ) -> SyncResult:
        """Plan and apply labels, taints and annotations in one go."""
        require_context(inventory, self._backend.target)
        plan = Planner(inventory).plan(await read_nodes(self._backend))
        return await self.apply_plan(plan, dry_run=dry_run, verify=verify)

    async def apply_plan(
        self,
        plan: Plan,
        *,
        dry_run: bool = False,
        verify: bool = True,
        rollout: Rollout | None = None,
        on_result: Callable[[NodeResult], None] = lambda result: None,
    ) -> SyncResult:
        """One node's failure is a result, not an exception."""
        self._backend.require_writable()
        rollout = rollout or Rollout()
        results: dict[str, NodeResult] = {}

        async def write(node: NodeDiff) -> StepState:
            await write_node(self._backend, node, plan.replan, dry_run=dry_run, verify=verify)
            return StepState.CHECKED if dry_run else StepState.APPLIED

        def keep(result: NodeResult) -> None:
            results[result.node] = result
            on_result(result)

        journal = self._journal if plan.changes and not dry_run else None
        entry = await asyncio.to_thread(journal.begin, plan, self._backend.target) if journal else None
        try:
            await BatchRun(replace(rollout, pause=0) if dry_run else rollout, write, keep).run(plan.pending)
        finally:
            if journal and entry:
                journal.finish(entry, results)
        return SyncResult(
            [results[node.name] for node in plan.pending],
            dry_run,
            plan.named(SyncState.MISSING),
            plan.named(SyncState.INVALID),
            entry.id if entry else "",
        )


def _plan_change(change: Change, node: Node) -> NodeDiff:
    found = change.found_on(node)
    if found not in (change.old, change.value):
        raise ChangedSincePlan(f"the {change.field} {change.key} of {node.name} is now {found!r}")
    if found != change.old:
        return NodeDiff(node.name, SyncState.IN_SYNC, node)
    try:
        owned = parse_record(node.annotations.get(change.record_key))
    except UnreadableRecord as error:
        raise NodeplanError(f"{node.name}: its annotation {change.record_key} {error}.") from error
    after = owned - {change.target} if change.value is None else owned | {change.target}
    return NodeDiff(node.name, SyncState.DRIFTED, node, None, (change,), change.record_key, owned, after)
