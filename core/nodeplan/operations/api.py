"""The library's entry points. They use the builder and the executor, as the commands do."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

from msgspec import structs

from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.identity import require_context
from nodeplan.cluster.nodes import read_node
from nodeplan.errors import NodeplanError
from nodeplan.inventory.diff.change import Change, operation_between
from nodeplan.inventory.diff.ownership import UnreadableRecord, owners_in, parse_record, record_of
from nodeplan.inventory.diff.step import ChangedSincePlan, NodeStep
from nodeplan.inventory.model import Inventory
from nodeplan.kube.node import Node
from nodeplan.kube.scope import Scope
from nodeplan.kube.selectors import Selector
from nodeplan.plan.build.builder import PlanOptions, build, build_apply
from nodeplan.plan.build.inputs import bind_inventory, read_node_listing
from nodeplan.plan.build.node_steps import Planner
from nodeplan.plan.execute.batches import Rollout
from nodeplan.plan.execute.executor import ApplyOptions, Execution
from nodeplan.plan.execute.writes import Listener, Progress
from nodeplan.plan.journal import Journal, JournalEntry
from nodeplan.plan.model import Plan, section_summary
from nodeplan.plan.results import ApplyResult, NodeResult, SyncResult
from nodeplan.steps import PartOptions
from nodeplan.text import checked_reason


async def plan_cluster(
    inventory: Inventory,
    backend: Backend,
    *,
    nodes: Iterable[str] = (),
    selector: str = "",
    adopt: bool = False,
    prune_orphans: bool = False,
    force_conflicts: bool = False,
    journal: Journal | None = None,
) -> Plan:
    """What `nodeplan plan` gives. It stores nothing."""
    require_context(inventory.context, backend.target)
    try:
        scope = Scope((nodes,) if isinstance(nodes, str) else tuple(nodes), Selector.parse(selector))
    except ValueError as error:
        raise NodeplanError(f"The selector cannot be read: {error}") from error
    options = PlanOptions(scope, (), adopt, prune_orphans, PartOptions(force_conflicts))
    state_folder = (journal or Journal()).state_folder
    return await build_apply(inventory, await read_node_listing(backend), options, state_folder)


async def apply_cluster(
    plan: Plan,
    backend: Backend,
    *,
    allow_disruption: bool = False,
    require_room: bool = False,
    dry_run: bool = False,
    reason: str = "",
    rollout: Rollout | None = None,
    journal: Journal | None = None,
) -> ApplyResult:
    """What `nodeplan apply` does. A refusal is a NodeplanError, and then nothing was written."""
    batching = rollout or Rollout(widens=True)
    try:
        options = ApplyOptions(
            dry_run, allow_disruption, require_room, batching, reason=checked_reason(reason)
        )
    except ValueError as error:
        raise NodeplanError(f"The reason is too long: {error}") from error
    return await Execution(plan, backend, journal or Journal(), options).run()


class _NoJournal(Journal):
    def save(self, entry: JournalEntry) -> None:
        pass

    def ids(self) -> list[str]:
        return []


class Labeler:
    """A writer of node changes, with the checks and the consent of `apply_cluster`."""

    def __init__(self, backend: Backend, *, journal: Journal | None = None) -> None:
        self._backend = backend
        self._journal = journal

    async def get_labels(self, node: str) -> dict[str, str]:
        return dict((await read_node(self._backend, node)).labels)

    async def apply_change(self, change: Change, *, allow_disruption: bool = False) -> None:
        """Raises a NodeplanError unless the key had the change's old value, or its new one already."""
        if change.operation is not operation_between(change.old, change.value):
            raise NodeplanError(
                f"{change.node}: a change of {change.key} from {change.old!r} to {change.value!r} does "
                f"not fit the operation '{change.operation}'. Give `old` and `value`, with None for absent."
            )
        self._backend.require_writable()
        steps = _steps_for(change, await read_node(self._backend, change.node))
        plan = Plan(change.inventory, nodes=steps)
        for failure in (await self.apply_plan(plan, allow_disruption=allow_disruption)).failures:
            raise NodeplanError(f"{failure.node}: {failure.cause}")

    async def sync_labels(
        self,
        inventory: Inventory,
        dry_run: bool = False,
        verify: bool = True,
        *,
        allow_disruption: bool = False,
    ) -> SyncResult:
        """Plan and apply labels, taints and annotations in one go."""
        planner = Planner(await bind_inventory(inventory, self._backend))
        listing = await read_node_listing(self._backend)
        plan = await build(planner.plan(listing.nodes), listing)
        options = ApplyOptions(dry_run, allow_disruption, batching=Rollout(), verify=verify)
        return await self._execute(plan, options, Listener(), just_planned=True)

    async def apply_plan(
        self,
        plan: Plan,
        *,
        dry_run: bool = False,
        verify: bool = True,
        allow_disruption: bool = False,
        rollout: Rollout | None = None,
        on_result: Callable[[NodeResult], None] = lambda result: None,
    ) -> SyncResult:
        """A refusal is a NodeplanError, and then nothing was written. One node's failure is a result."""
        self._backend.require_writable()
        others = [section_summary(section) for section in plan.sections if section.steps]
        if others := others + ([f"a {plan.action}"] if plan.cordons or plan.drain else []):
            raise NodeplanError(
                "Nothing was changed. A Labeler writes only labels, taints and annotations, and this plan "
                f"holds {' and '.join(others)}. Give it to apply_cluster."
            )

        def pass_on(progress: Progress) -> None:
            assert isinstance(progress, NodeResult), "only nodes are written"
            on_result(progress)

        options = ApplyOptions(dry_run, allow_disruption, batching=rollout or Rollout(), verify=verify)
        plan = plan if plan.identity.is_known else await self._with_impact(plan)
        return await self._execute(plan, options, Listener(pass_on), just_planned=False)

    async def _with_impact(self, plan: Plan) -> Plan:
        """A plan that was made from nodes alone has none, and consent covers only the harm in the plan."""
        listing = await read_node_listing(self._backend)
        left = []
        for step in plan.nodes:
            # The executor reports these.
            with suppress(ChangedSincePlan):
                left.append(step.left_on(listing.nodes.get(step.name)))
        built = await build(structs.replace(plan, nodes=tuple(left)), listing)
        return structs.replace(built, nodes=plan.nodes)

    async def _execute(
        self, plan: Plan, options: ApplyOptions, listener: Listener, *, just_planned: bool
    ) -> SyncResult:
        execution = Execution(plan, self._backend, self._journal or _NoJournal(), options)
        await execution.approve(just_planned=just_planned)
        result = await execution.run(listener)
        for diagnostic in result.own_diagnostics:
            if diagnostic.type == "journal":
                raise NodeplanError(f"The nodes were written. {diagnostic.message}")
        return result.nodes if self._journal else replace(result.nodes, journal_id="")


def _steps_for(change: Change, node: Node) -> tuple[NodeStep, ...]:
    found = change.found_on(node)
    if found not in (change.old, change.value):
        raise ChangedSincePlan(f"the {change.field} {change.key} of {node.name} is now {found!r}")
    if found != change.old:
        return ()
    if not change.record_key:
        return (NodeStep(node, (change,)),)
    try:
        record = parse_record(node.annotations.get(change.record_key))
    except UnreadableRecord as error:
        raise NodeplanError(f"{node.name}: its annotation {change.record_key} {error}.") from error
    after = record_of(
        {**owners_in(record), change.target: None if change.value is None else change.inventory}
    )
    return (NodeStep(node, (change,), change.record_key, record, after),)
