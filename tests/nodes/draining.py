"""A drain through the builder and the executor."""

from nodeplan.kube.scope import Scope
from nodeplan.nodes.drain.evictor import DrainEvent
from nodeplan.nodes.drain.preview import DrainOptions
from nodeplan.plan.build.inputs import read_node_listing
from nodeplan.plan.build.maintenance import build_drain
from nodeplan.plan.execute.executor import ApplyOptions, Execution
from nodeplan.plan.execute.writes import Listener
from nodeplan.plan.journal import Journal


async def previewed(backend, *names, **options):
    return await build_drain(
        Scope(names or ("a",)), await read_node_listing(backend), DrainOptions(**options)
    )


async def drain(backend, plan, *, dry_run=False, on_progress=lambda event: None):
    """As with --yes: the plan is not compared with the cluster again."""
    execution = Execution(plan, backend, Journal(), ApplyOptions(dry_run))
    await execution.approve(just_planned=True)
    listener = Listener(lambda each: on_progress(each) if isinstance(each, DrainEvent) else None)
    return (await execution.run(listener)).drain
