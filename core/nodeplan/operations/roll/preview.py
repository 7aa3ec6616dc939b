"""What a roll would do, before anything is written."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nodeplan.diagnostics import Diagnostic
from nodeplan.errors import NodeplanError
from nodeplan.inventory.diff.change import Change
from nodeplan.inventory.model import Inventory
from nodeplan.kube.node import Node
from nodeplan.kube.resources import DISRUPTION_BUDGETS
from nodeplan.kube.scope import Scope
from nodeplan.nodes.drain.preview import FORCE, SKIP_WAIT, Previewer
from nodeplan.nodes.hold import is_being_removed
from nodeplan.operations.roll.limits import etcd_members
from nodeplan.operations.roll.record import Record, Step
from nodeplan.operations.roll.settings import RollSettings
from nodeplan.operations.roll.waiting import count_pending
from nodeplan.operations.roll.waves import Blocked, Wave, WavePlanner
from nodeplan.plan.build.builder import OnStage, PlanOptions, build_apply, quietly
from nodeplan.plan.build.inputs import NodeListing
from nodeplan.plan.build.maintenance import UNREAD_BUDGETS, read_previewer
from nodeplan.plan.model import Plan
from nodeplan.text import counted, listed


class RollRefused(NodeplanError):
    title = "Not rolled"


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
    selector: str = ""
    is_resumed: bool = False

    @property
    def changes(self) -> list[Change]:
        return self.inventory_plan.changes if self.inventory_plan else []

    @property
    def refusal(self) -> str:
        """Why the roll must not begin or resume. Empty if it may."""
        if self.inventory_plan and (problems := self.inventory_plan.problems):
            return f"The inventory has errors: {' '.join(problems)} Fix them, or add --no-inventory."
        if (plan := self.inventory_plan) and plan.needs_consent and not self.settings.allow_disruption:
            return (
                f"The inventory needs consent: {plan.impact.summary.rstrip('.')}. "
                "Add --allow-disruption, or --no-inventory."
            )
        # A roll that has begun goes as far as it can, so that the nodes in progress get opened.
        if self.is_resumed:
            return ""
        if (victims := preempted_for_good(self.waves)) and not self.settings.drain.force:
            return (
                f"The pods that move may preempt {listed(sorted(victims), 3)} for good. That needs {FORCE}."
            )
        return why_blocked(self.blocked) if self.blocked else ""


def preempted_for_good(waves: Sequence[Wave]) -> set[str]:
    return {pod for wave in waves for pod in wave.room.preempted_for_good}


def why_blocked(blocked: Sequence[Blocked]) -> str:
    first, others = blocked[0], [each.node for each in blocked[1:]]
    rest = f" Nor can {listed(others, 3)}." if others else ""
    return f"{first.node} cannot be drained: {first.why.reason}{rest}"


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
    previewer = await read_previewer(listing, settings.drain)
    total, retired = (len(record.nodes), retired_by(record)) if record else (len(names), set())
    reopened = {node.name for node in record.in_progress if not node.was_cordoned} if record else set()
    planner = await asyncio.to_thread(WavePlanner, previewer, names, settings, total, retired)
    waves, coming = list[Wave](), planner.waves(reopened)
    # A wave at a time, so that Ctrl+C need not wait for all of them.
    while wave := await asyncio.to_thread(next, coming, None):
        waves.append(wave)
        on_stage(f"Planning wave {len(waves) + 1:,}")
    if record:
        new = {node.successor for node in record.in_progress} & listing.nodes.keys()
        names += tuple(sorted(new.difference(names)))
    options, read = PlanOptions(Scope(names)), replace(listing, state=previewer.state)
    plan = await build_apply(inventory, read, options, state_folder) if inventory and names else None
    pending, said = count_pending(previewer.state.pods), tuple(_diagnostics(previewer, waves, plan))
    if leaving := [node.name for node in nodes if is_being_removed(node)]:
        said += (Diagnostic.warning("being_removed", f"Left alone, as being removed: {listed(leaving)}."),)
    blocked = tuple(planner.blocked)
    return RollPreview(tuple(nodes), settings, tuple(waves), blocked, pending, plan, said, "", bool(record))


def _diagnostics(previewer: Previewer, waves: Sequence[Wave], plan: Plan | None) -> Iterator[Diagnostic]:
    if cause := previewer.state.unread.get(DISRUPTION_BUDGETS):
        said = f"Disruption budgets could not be read, so they slow the waves but do not size them: {cause}"
        yield Diagnostic.warning(UNREAD_BUDGETS, said)
    members = etcd_members(previewer.state)
    if len(members) == 2 and any(members.intersection(wave.nodes) for wave in waves):
        yield Diagnostic.warning(
            "etcd_quorum",
            f"etcd has two members, on {listed(sorted(members))}, and needs both. "
            "The control plane stops while either is down.",
        )
    pods = [pod for wave in waves for pod in wave.drain.evicted]
    if returning := sorted({str(pod.workload) for pod in pods if pod.may_return}):
        yield Diagnostic.warning(
            "may_come_back",
            f"Pods of {listed(returning)} may come back to a cordoned node, which stops the roll. "
            "--pod-selector can leave them where they are.",
        )
    down = {name for wave in waves for name in wave.drain.down} & {pod.node for pod in pods}
    if down and not previewer.options.skip_wait_for_delete_timeout:
        yield Diagnostic.warning(
            "not_ready",
            f"Pods on {listed(sorted(down))} may never finish terminating, as the node is not Ready. "
            f"That stops the roll at --timeout. {SKIP_WAIT} goes on without them.",
        )
    if lost := sorted({pod.full_name for pod in pods if pod.needs} | preempted_for_good(waves)):
        said = f"{counted(len(lost), 'pod')} will lose emptyDir data or not be replaced: {listed(lost)}."
        yield Diagnostic.warning("lost_pods", said)
    if marked := sorted(
        map(
            str,
            {pod.workload for pod in previewer.state.pods if pod.do_not_evict}
            & {pod.workload for pod in pods},
        )
    ):
        said = f"Pods of {listed(marked)} ask autoscalers not to evict them. A roll does."
        yield Diagnostic.warning("do_not_evict", said)
    if alone := sorted(_left_without_replica(previewer, waves)):
        hint = "" if previewer.options.surge else " For a Deployment, --surge avoids that."
        yield Diagnostic.warning("downtime", f"{listed(alone)} will have no ready pod while it moves.{hint}")
    if plan and plan.needs_consent:
        yield Diagnostic.warning(
            "inventory_impact", f"Applied now, the inventory would hurt: {plan.impact.summary}"
        )


def _left_without_replica(previewer: Previewer, waves: Sequence[Wave]) -> set[str]:
    return {
        str(pod.workload)
        for wave in waves
        for pod in wave.drain.evicted
        if previewer.replicas.ready[pod.workload] == 1
        and pod.workload.kind in ("Deployment", "StatefulSet")
        and all(surge.workload != pod.workload for surge in wave.drain.surges)
    }
