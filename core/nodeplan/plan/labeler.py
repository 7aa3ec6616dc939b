"""The library's plain way to write to nodes: the executor's writes, without its checks."""

from collections.abc import Callable

from nodeplan.backend.protocol import Backend
from nodeplan.cluster.nodes import read_node, read_nodes
from nodeplan.errors import NodeplanError
from nodeplan.inventory.model import Inventory
from nodeplan.kube.node import Node
from nodeplan.nodes.change import Change, operation_between
from nodeplan.nodes.ownership import UnreadableRecord, parse_record
from nodeplan.nodes.step import ChangedSincePlan, NodeStep
from nodeplan.plan.batches import Batching
from nodeplan.plan.executor import begin, finish
from nodeplan.plan.inputs import settle
from nodeplan.plan.journal import Journal
from nodeplan.plan.journal_entry import JournalEntry
from nodeplan.plan.model import Plan
from nodeplan.plan.planner import Planner
from nodeplan.plan.results import NodeResult, SyncResult
from nodeplan.plan.writes import Listener, Progress, Writes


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
        steps = _steps_for(change, await read_node(self._backend, change.node))
        for failure in (await self.apply_plan(Plan("", nodes=steps))).failures:
            raise NodeplanError(f"{failure.node}: {failure.cause}")

    async def sync_labels(
        self, inventory: Inventory, dry_run: bool = False, verify: bool = True
    ) -> SyncResult:
        """Plan and apply labels, taints and annotations in one go."""
        plan = Planner(await settle(inventory, self._backend)).plan(await read_nodes(self._backend))
        return await self.apply_plan(plan, dry_run=dry_run, verify=verify)

    async def apply_plan(
        self,
        plan: Plan,
        *,
        dry_run: bool = False,
        verify: bool = True,
        rollout: Batching | None = None,
        on_result: Callable[[NodeResult], None] = lambda result: None,
    ) -> SyncResult:
        """One node's failure is a result, not an exception."""
        self._backend.require_writable()
        if plan.cordons:
            raise NodeplanError("A Labeler does not cordon or uncordon. Give this plan to apply_cluster.")

        def pass_on(progress: Progress) -> None:
            assert isinstance(progress, NodeResult), "only nodes are written"
            on_result(progress)

        writes = Writes(plan, self._backend, dry_run=dry_run, verify=verify, listener=Listener(pass_on))
        journal = self._journal if plan.changes and not dry_run else None
        if journal is None:
            await writes.nodes(rollout or Batching())
            return writes.result("").nodes
        entry = JournalEntry.of(plan, self._backend.target, await self._backend.whoami(), "")
        begin(journal, entry)
        try:
            await writes.nodes(rollout or Batching())
        finally:
            unsaved = finish(journal, writes.completed(entry))
        for warning in unsaved:
            raise NodeplanError(f"The nodes were written. {warning.message}")
        return writes.result(entry.id).nodes


def _steps_for(change: Change, node: Node) -> tuple[NodeStep, ...]:
    found = change.found_on(node)
    if found not in (change.old, change.value):
        raise ChangedSincePlan(f"the {change.field} {change.key} of {node.name} is now {found!r}")
    if found != change.old:
        return ()
    try:
        owned = parse_record(node.annotations.get(change.record_key))
    except UnreadableRecord as error:
        raise NodeplanError(f"{node.name}: its annotation {change.record_key} {error}.") from error
    after = owned - {change.target} if change.value is None else owned | {change.target}
    return (NodeStep(node, (change,), change.record_key, owned, after),)
