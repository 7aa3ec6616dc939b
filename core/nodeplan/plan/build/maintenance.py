"""The plans of a cordon and of a drain."""

import asyncio
import dataclasses
from collections.abc import Collection, Iterable, Iterator, Sequence
from importlib import import_module

from msgspec.structs import replace

from nodeplan.cluster.backend.errors import BackendError
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.pods import Pod
from nodeplan.cluster.state import ClusterState, read_state
from nodeplan.diagnostics import Diagnostic
from nodeplan.errors import NodeplanError
from nodeplan.kube.resources import AUTOSCALERS, DAEMON_SETS, DISRUPTION_BUDGETS, PODS
from nodeplan.kube.scope import Scope
from nodeplan.nodes.cordon import CordonStep
from nodeplan.nodes.drain.preview import DrainOptions, DrainStep, Previewer, why_skipped
from nodeplan.nodes.surge import Deployment, list_marked
from nodeplan.plan.build.builder import OnStage, build, quietly
from nodeplan.plan.build.inputs import NodeListing
from nodeplan.plan.model import Action, Plan
from nodeplan.scheduling.analysis.impact import StayingPods
from nodeplan.tasks import started
from nodeplan.text import listed

UNREAD_BUDGETS = "unread_budgets"


async def build_cordon(
    scope: Scope, listing: NodeListing, *, cordoned: bool, on_stage: OnStage = quietly
) -> Plan:
    steps = tuple(CordonStep.of(node, cordoned) for node in scope.live(listing.nodes))
    action = Action.CORDON if cordoned else Action.UNCORDON
    return await build(Plan(listing.backend.target.context, action=action, cordons=steps), listing, on_stage)


async def build_drain(
    scope: Scope, listing: NodeListing, options: DrainOptions, on_stage: OnStage = quietly
) -> Plan:
    """Raises BackendError if the pods cannot be read."""
    names = [node.name for node in scope.live(listing.nodes)]
    on_stage("Reading the pods")
    previewer = await read_previewer(listing, options)
    plan = await build_drain_from(names, listing, previewer, on_stage)
    assert plan.drain, "it is a drain"
    return plan.with_diagnostics(*_leftover_surges(previewer.marked, plan.drain))


async def read_previewer(
    listing: NodeListing, options: DrainOptions, *, is_for_roll: bool = False
) -> Previewer:
    """What a drain is planned from. Raises BackendError if the pods cannot be read."""
    backend = listing.backend
    # Loading the simulation takes the time in which the server prepares its pages.
    loading = asyncio.to_thread(import_module, "nodeplan.scheduling.findings.judge")
    async with started(_marked(backend)) as reading, started(loading):
        state, marked = await read_state(backend, listing.nodes), await reading
    # A roll of a dump with no pods still has its order, its control plane and its inventory to show.
    if not state.has(PODS) and not (is_for_roll and backend.coverage):
        raise BackendError(state.unread[PODS])
    if backend.coverage and AUTOSCALERS.name not in backend.coverage.faulty:
        # Few dumps have autoscalers, and a surge on the cluster itself looks for one before it writes.
        unread = {kind: cause for kind, cause in state.unread.items() if kind != AUTOSCALERS}
        state = dataclasses.replace(state, unread=unread)
    return Previewer(state, options, marked, is_for_roll=is_for_roll)


async def build_drain_from(
    names: Sequence[str],
    listing: NodeListing,
    previewer: Previewer,
    on_stage: OnStage = quietly,
    only: Collection[str] | None = None,
) -> Plan:
    """The plan that drains these nodes, or `only` the pods with these names."""
    step = await asyncio.to_thread(previewer.step, names, None, only)
    steps = Plan(
        listing.backend.target.context,
        action=Action.DRAIN,
        cordons=tuple(CordonStep.of(listing.nodes[name], True) for name in names if step.cordons),
        drain=step,
        own_diagnostics=(*_unread(previewer.state, names), *slow_to_stop([step])),
    )
    plan = await build(steps, dataclasses.replace(listing, state=previewer.state), on_stage)
    step = step.with_returning(plan.impact.room).sparing(plan.impact.findings)
    return replace(plan, drain=step).with_impact(plan.impact)


def slow_to_stop(steps: Iterable[DrainStep]) -> Iterator[Diagnostic]:
    """A warning if a drain may time out on pods that merely use their grace period."""
    slow: dict[str, int] = {}
    for step in steps:
        timeout, given = step.options.timeout, step.options.grace_period
        for pod in step.evicted:
            if pod.workload.name and 0 < timeout < (seconds := pod.grace_period if given < 0 else given):
                slow[pod.full_name] = seconds
    if slow:
        yield Diagnostic.warning(
            "grace_over_timeout",
            f"{listed(sorted(slow), 3)} may take up to {max(slow.values()):,} s to stop, longer than "
            f"--timeout, {timeout:g} s. Raise --timeout, or give --grace-period.",
        )


def _unread(state: ClusterState, names: Sequence[str]) -> Iterator[Diagnostic]:
    if cause := state.unread.get(DISRUPTION_BUDGETS):
        said = f"Disruption budgets could not be read, but the server still enforces them: {cause}"
        yield Diagnostic.warning(UNREAD_BUDGETS, said)
    if DAEMON_SETS in state.unread and any(pod.is_daemon for name in names for pod in state.pods_on(name)):
        said = "DaemonSets could not be read, so their pods are skipped even if the DaemonSet is gone."
        yield Diagnostic.warning("unread_daemon_sets", said)


async def _marked(backend: Backend) -> list[Deployment]:
    try:
        return await list_marked(backend)
    except BackendError:
        # The role for a drain does not cover Deployments, and the impact says that they were not read.
        return []


def _leftover_surges(marked: Sequence[Deployment], step: DrainStep) -> Iterator[Diagnostic]:
    ours = {surge.workload for surge in step.surges}
    for deployment in marked:
        if deployment.key not in ours:
            yield Diagnostic.warning(
                "leftover_surge",
                f"{deployment} has a replica that a surge added. If that drain or roll is no longer running, "
                "`nodeplan roll --abort` restores the count.",
            )


async def build_drain_of_staying(
    staying: Sequence[StayingPods], listing: NodeListing, options: DrainOptions
) -> Plan:
    """The drain of the pods that a new taint left behind. That keeps replacements away, so no cordon."""
    tainted = [
        group
        for group in staying
        if (node := listing.nodes.get(group.node)) and group.taint in map(str, node.taints)
    ]
    if not tainted:
        raise NodeplanError("The taint is gone again, so the pods would only come back.")
    names = list(dict.fromkeys(group.node for group in tainted))
    chosen = {pod for group in tainted for pod in group.pods}
    return await build_drain_from(names, listing, await read_previewer(listing, options), only=chosen)


async def build_eviction(pod: Pod, listing: NodeListing, options: DrainOptions) -> Plan:
    """The drain of one pod, which cordons nothing."""
    previewer = await read_previewer(listing, options)
    now = next((each for each in previewer.state.pods_on(pod.node) if each.uid == pod.uid), None)
    if now is None or pod.node not in listing.nodes:
        raise NodeplanError(f"{pod.full_name} is no longer on {pod.node}.")
    if not previewer.evicts(now):
        raise NodeplanError(f"{pod.full_name} is not evicted: {why_skipped(now, options)}.")
    plan = await build_drain_from([pod.node], listing, previewer, only={pod.full_name})
    if now.controller is None or listing.nodes[pod.node].spec.unschedulable:
        return plan
    said = "Its replacement may start on the same node. To keep it away, cordon the node first."
    return plan.with_diagnostics(Diagnostic.warning("may_come_back", said))
