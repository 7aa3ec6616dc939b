"""What a roll would do, before anything is written."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from nodeplan.diagnostics import Diagnostic
from nodeplan.errors import NodeplanError
from nodeplan.inventory.diff.change import Change
from nodeplan.inventory.model import Inventory
from nodeplan.kube.node import Node
from nodeplan.kube.resources import DISRUPTION_BUDGETS
from nodeplan.kube.scope import Scope
from nodeplan.nodes.drain.preview import Previewer
from nodeplan.nodes.hold import is_being_removed
from nodeplan.operations.roll.record import Record, Step
from nodeplan.operations.roll.settings import RollSettings
from nodeplan.operations.roll.waiting import count_pending
from nodeplan.operations.roll.waves import Blocked, Wave, WavePlanner, objections_of
from nodeplan.plan.build.builder import OnStage, PlanOptions, build_apply, quietly
from nodeplan.plan.build.inputs import NodeListing
from nodeplan.plan.build.maintenance import UNREAD_BUDGETS, read_previewer, slow_to_stop
from nodeplan.plan.model import Plan
from nodeplan.plan.policy import Consent, Decision, Flag, Objection, Refusal, flags_for
from nodeplan.scheduling.findings.model import Findings, worst_of_each
from nodeplan.scheduling.simulator.room import Verdict
from nodeplan.text import counted, listed

_Planned = tuple[list[Wave], list[Blocked]]
_WAVES_AT_ONCE = 10
_MOST_ROUNDS = 4


class RollRefused(NodeplanError):
    title = "Not rolled"


class RollBlocked(Refusal):
    title = "Not rolled"


class RollStopped(NodeplanError):
    title = "The roll stopped"

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision.refusal(lead="The roll cannot go on"))


@dataclass(frozen=True, slots=True)
class RollPreview:
    """What a roll would do. Only the first wave is certain: each is planned again just before it starts."""

    nodes: tuple[Node, ...]
    settings: RollSettings
    waves: tuple[Wave, ...]
    blocked: tuple[Blocked, ...]
    pending: dict[str, int]
    inventory_plan: Plan | None
    """The inventory's plan for the nodes as they are now."""
    diagnostics: tuple[Diagnostic, ...]
    findings: Findings
    """The worst of each workload, over all the waves and the nodes that cannot go."""
    decision: Decision
    selector: str = ""

    @property
    def changes(self) -> list[Change]:
        return self.inventory_plan.changes if self.inventory_plan else []

    @property
    def refusal(self) -> str:
        """Why the roll must not begin or resume. Empty if it may."""
        return self.decision.refusal()

    def require_allowed(self) -> None:
        if self.decision.objections:
            raise RollBlocked(self.decision)


def retired_by(record: Record) -> set[str]:
    return {node.uid for node in record.nodes if node.successor}


async def preview_roll(
    scope: Scope,
    listing: NodeListing,
    settings: RollSettings,
    inventory: Inventory | None,
    state_folder: Path,
    on_stage: OnStage = quietly,
) -> RollPreview:
    nodes = scope.live(listing.nodes)
    preview = await _preview(nodes, None, listing, settings, inventory, state_folder, on_stage)
    return replace(preview, selector=str(scope.selector))


async def preview_rest(
    record: Record,
    listing: NodeListing,
    settings: RollSettings,
    inventory: Inventory | None,
    state_folder: Path,
) -> RollPreview:
    """The preview of the nodes that an unfinished roll has not done yet."""
    left = (*record.in_progress, *record.at(Step.WAITING))
    nodes = [listing.nodes[node.name] for node in left if node.name in listing.nodes]
    return await _preview(nodes, record, listing, settings, inventory, state_folder, quietly)


async def _preview(
    nodes: Sequence[Node],
    record: Record | None,
    listing: NodeListing,
    settings: RollSettings,
    inventory: Inventory | None,
    state_folder: Path,
    on_stage: OnStage,
) -> RollPreview:
    names = tuple(node.name for node in nodes if not is_being_removed(node))
    on_stage("Reading the pods")
    previewer = await read_previewer(listing, settings.drain, is_for_roll=True)
    total, retired = (len(record.nodes), retired_by(record)) if record else (len(names), set())
    reopened = {node.name for node in record.in_progress if not node.was_cordoned} if record else set()

    async def plan_waves(settings: RollSettings, names: Sequence[str] = names) -> _Planned:
        arguments = previewer.with_options(settings.drain), names, settings, total, retired
        planner = await asyncio.to_thread(WavePlanner, *arguments)
        waves, coming = list[Wave](), planner.waves(reopened)
        # A few waves at a time, so that Ctrl+C need not wait for all of them.
        while more := await asyncio.to_thread(list, islice(coming, _WAVES_AT_ONCE)):
            waves += more
            on_stage(f"Planning wave {len(waves) + 1:,}")
        return waves, planner.blocked

    await asyncio.to_thread(lambda: previewer.simulation)
    waves, blocked = await plan_waves(settings)
    # A roll that has begun goes as far as it can, so that the nodes in progress get opened.
    goes_on = not blocked or (
        record.in_progress or waves or settings.skip_blocked if record else settings.skip_blocked and waves
    )
    decision, refused = (
        (Decision(), blocked) if goes_on else await _way_on(settings, (waves, blocked), plan_waves)
    )
    if record:
        new = {node.successor for node in record.in_progress} & listing.nodes.keys()
        names += tuple(sorted(new.difference(names)))
    options, read = PlanOptions(Scope(names)), replace(listing, state=previewer.state)
    plan = await build_apply(inventory, read, options, state_folder) if inventory and names else None
    pending, said = count_pending(previewer.state.pods), tuple(_diagnostics(previewer, waves, plan))
    if leaving := [node.name for node in nodes if is_being_removed(node)]:
        said += (Diagnostic.warning("being_removed", f"Left alone, as being removed: {listed(leaving)}."),)
    if plan and (more := _of_inventory(plan, settings)):
        flags = Decision.against(more).flags
        has_way = flags and (decision.flags or not decision.objections)
        decision = Decision(
            (*more, *decision.objections), tuple(dict.fromkeys((*decision.flags, *flags))) if has_way else ()
        )
    findings = _worst_findings(previewer, waves, refused)
    return RollPreview(
        tuple(nodes), settings, tuple(waves), tuple(blocked), pending, plan, said, findings, decision
    )


async def _way_on(
    settings: RollSettings, planned: _Planned, plan_waves: Callable[[RollSettings], Awaitable[_Planned]]
) -> tuple[Decision, list[Blocked]]:
    """A roll's refusal, and what was blocked. Its flags are tried, as they may reveal other obstacles."""
    (waves, blocked), seen, flags = planned, list(planned[1]), list[Flag]()
    for _ in range(_MOST_ROUNDS):
        curable = [each for each in blocked if not any(one.needs_fixing for one in each.why.objections)]
        if not (waves or curable):
            curable = [each for each in blocked if all(one.flags for one in each.why.objections)]
        if not (new := [flag for flag in flags_for(objections_of(curable)) if flag not in flags]):
            break
        flags += new
        waves, blocked = await plan_waves(settings.with_flags(flags))
        seen += blocked
    flags += [Flag("--skip-blocked")] if blocked and not settings.skip_blocked else []
    return Decision(tuple(objections_of(seen)), tuple(flags) if waves else ()), seen


def _of_inventory(plan: Plan, settings: RollSettings) -> list[Objection]:
    if plan.problems:
        message = f"it has errors: {' '.join(plan.problems)} Fix them, or add --no-inventory"
        return [Objection("The inventory", message)]
    return [
        each._replace(subject="The inventory", message=f"it needs consent, or --no-inventory: {each.message}")
        for each in plan.decision(Consent(settings.allow_disruption)).objections
    ]


def _worst_findings(previewer: Previewer, waves: Sequence[Wave], blocked: Sequence[Blocked]) -> Findings:
    each_one = [*(wave.findings for wave in waves), *(each.why.findings for each in blocked)]
    found = worst_of_each(finding for findings in each_one for finding in findings)
    running = {
        key for key, pods in previewer.state.replicas.pods.items() if pods and pods[0].leaves_in_a_drain
    }
    return Findings(
        found,
        len(running.difference(finding.workload for finding in found)),
        min((each.shortage for each in each_one), key=lambda verdict: verdict.rank, default=Verdict.FITS),
        next((each.not_checked for each in each_one if each.not_checked), ()),
    )


def _diagnostics(previewer: Previewer, waves: Sequence[Wave], plan: Plan | None) -> Iterator[Diagnostic]:
    if cause := previewer.state.unread.get(DISRUPTION_BUDGETS):
        said = f"Disruption budgets could not be read, so they slow the waves but do not size them: {cause}"
        yield Diagnostic.warning(UNREAD_BUDGETS, said)
    pods = [pod for wave in waves for pod in wave.drain.evicted]
    if returning := sorted({str(pod.workload) for pod in pods if pod.may_return}):
        yield Diagnostic.warning(
            "may_come_back",
            f"Pods of {listed(returning)} may come back to a cordoned node, which stops the roll. "
            "--pod-selector can leave them where they are.",
        )
    if emptied := sorted({pod.full_name for pod in pods if pod.needs}):
        said = (
            f"{counted(len(emptied), 'pod')} will lose emptyDir data or not be replaced: {listed(emptied)}."
        )
        yield Diagnostic.warning("lost_pods", said)
    yield from slow_to_stop(wave.drain for wave in waves)
    if marked := sorted(
        map(
            str,
            {pod.workload for pod in previewer.state.pods if pod.do_not_evict}
            & {pod.workload for pod in pods},
        )
    ):
        said = f"Pods of {listed(marked)} ask autoscalers not to evict them. The roll will evict them anyway."
        yield Diagnostic.warning("do_not_evict", said)
    if plan and plan.needs_consent:
        yield Diagnostic.warning(
            "inventory_impact", f"Applied now, the inventory would harm pods: {plan.impact.summary}"
        )
