"""Keeping a roll to what its preview showed: the harm to workloads, and the inventory's changes."""

from collections.abc import Sequence

from msgspec.structs import replace

from nodeplan.errors import NodeplanError
from nodeplan.inventory.diff.change import Change
from nodeplan.inventory.diff.ownership import NO_NAMES, owners_in
from nodeplan.inventory.diff.step import NodeStep
from nodeplan.inventory.sources import changed_sources
from nodeplan.kube.scope import Scope
from nodeplan.nodes.drain.preview import DrainedPod
from nodeplan.operations.roll.context import Context
from nodeplan.plan.build.builder import PlanOptions, build_apply
from nodeplan.plan.build.inputs import NodeListing
from nodeplan.plan.model import Plan
from nodeplan.steps import Operation
from nodeplan.text import listed


class NotShown(NodeplanError):
    title = "Not in the preview"


def as_shown(context: Context, plan: Plan) -> Plan:
    """The drain of a wave, with no more harm than the preview showed. Raises NotShown."""
    assert plan.drain, "it is a drain"
    preview, findings = context.preview, plan.impact.findings
    # Earlier waves may have put a workload's pods together, which no preview can foresee.
    drain = plan.drain.sparing(findings, findings.worse_than(preview.findings))
    plan = replace(plan, drain=drain).with_impact(plan.impact)
    new = [f"{finding}." for finding in plan.impact.findings.worse_than(preview.findings)]
    shown = {loss for wave in preview.waves for pod in wave.drain.evicted for loss in _losses(pod)}
    if pods := [pod.full_name for pod in drain.evicted if not _losses(pod) <= shown]:
        new.append(f"{listed(pods)} would lose emptyDir data or not be replaced.")
    if new:
        raise NotShown(f"{' '.join(new)} The preview did not show that. --resume shows it, and asks again.")
    return plan


def _losses(pod: DrainedPod) -> set[tuple[str, str]]:
    """By workload, as a pod that one wave moves has another name when a later wave evicts it."""
    owner = pod.uid if pod.workload.kind == "Pod" else str(pod.workload)
    return {(owner, flag) for flag in pod.needs}


async def plan_inventory(context: Context, names: Sequence[str], listing: NodeListing) -> Plan | None:
    """From the inventory as it was read for the preview. Raises NotShown for a change that is new."""
    if (inventory := context.inventory) is None:
        return None
    if edits := changed_sources(inventory.sources):
        context.warn_once(
            f"{listed(edits, 3)}. The roll keeps to the inventory as it was shown. "
            "To use the new one, stop the roll: --resume takes the files as they are then."
        )
    options = PlanOptions(Scope(tuple(names)))
    plan = await build_apply(inventory, listing, options, context.journal.state_folder)
    shown = set(context.preview.changes)
    old_nodes = {node.uid for node in context.preview.nodes}
    on_any_node = {(change.operation, change.description) for change in shown}

    def is_covered(step: NodeStep, change: Change) -> bool:
        if step.before.uid not in old_nodes:
            is_shown = (change.operation, change.description) in on_any_node
            return is_shown or change.operation in (Operation.ADD, Operation.ADOPT)
        # A key that is gone but still owned was wiped, as by the command. Another apply would disown it.
        is_owned = owners_in(step.owned).get(change.target) in (change.inventory, *NO_NAMES)
        return change in shown or (change.operation is Operation.ADD and is_owned)

    if new := [str(change) for step in plan.nodes for change in step.changes if not is_covered(step, change)]:
        raise NotShown(
            f"The inventory would now make changes that the preview did not show: {listed(new)}. "
            "If a newer inventory was applied meanwhile, update this one. "
            "--resume shows the changes, and asks again."
        )
    return replace(plan, sources=None)
