"""The library's safe path: the builder and the executor, as the commands use them."""

from collections.abc import Iterable

from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.identity import require_context
from nodeplan.errors import NodeplanError
from nodeplan.inventory.model import Inventory
from nodeplan.kube.scope import Scope
from nodeplan.kube.selectors import Selector
from nodeplan.plan.build.builder import PlanOptions, build_apply
from nodeplan.plan.build.inputs import read_snapshot
from nodeplan.plan.execute.batches import Batching
from nodeplan.plan.execute.executor import ApplyOptions, Execution
from nodeplan.plan.journal.store import Journal
from nodeplan.plan.model import Plan
from nodeplan.plan.results import ApplyResult
from nodeplan.steps import PartOptions
from nodeplan.text import printable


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
    return await build_apply(inventory, await read_snapshot(backend), options, state_folder)


async def apply_cluster(
    plan: Plan,
    backend: Backend,
    *,
    allow_disruption: bool = False,
    require_room: bool = False,
    dry_run: bool = False,
    reason: str = "",
    rollout: Batching | None = None,
    journal: Journal | None = None,
) -> ApplyResult:
    """What `nodeplan apply` does. A refusal is a NodeplanError, and then nothing was written."""
    batching = rollout or Batching(widens=True)
    options = ApplyOptions(dry_run, allow_disruption, require_room, batching, reason=printable(reason))
    return await Execution(plan, backend, journal or Journal(), options).run()
