"""A drain through the builder and the executor."""

from nodeplan.maintenance.drain import DrainOptions
from nodeplan.maintenance.eviction import DrainEvent
from nodeplan.nodes.scope import Scope
from nodeplan.plan.executor import ApplyOptions, Execution
from nodeplan.plan.inputs import read_snapshot
from nodeplan.plan.journal import Journal
from nodeplan.plan.maintenance import build_drain
from nodeplan.plan.writes import Listener


async def previewed(backend, *names, **options):
    return await build_drain(Scope(names or ("a",)), await read_snapshot(backend), DrainOptions(**options))


async def drain(backend, plan, *, dry_run=False, on_progress=lambda event: None):
    """As with --yes: the plan is not compared with the cluster again."""
    execution = Execution(plan, backend, Journal(), ApplyOptions(dry_run))
    await execution.approve(just_planned=True)
    listener = Listener(lambda each: on_progress(each) if isinstance(each, DrainEvent) else None)
    return (await execution.run(listener)).drain
