"""What the executor checks before the first write: the cluster, freshness and consent."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from nodeplan.cluster.backend.protocol import Backend
from nodeplan.errors import NodeplanError
from nodeplan.inventory.diff.node_diff import once_each
from nodeplan.inventory.diff.step import ChangedSincePlan, NodeStep
from nodeplan.inventory.sources import changed_sources
from nodeplan.kube.node import Node
from nodeplan.nodes.cordon import CordonStep
from nodeplan.nodes.drain.preview import FORCE, DrainRefused
from nodeplan.plan.build.forecast import forecast
from nodeplan.plan.build.inputs import read_node_listing
from nodeplan.plan.build.parts import changed_part_sources, prepare_part
from nodeplan.plan.model import Plan
from nodeplan.plan.policy import is_sure_to_fit
from nodeplan.scheduling.analysis.impact import Impact
from nodeplan.steps import PartMoved, PartOptions, Runner
from nodeplan.text import listed

_MOST_SHOWN = 20


class StalePlan(NodeplanError):
    title = "The plan is stale"

    def __init__(self, moved: Sequence[str], impact: Impact | None = None) -> None:
        self.moved = tuple(moved)
        self.impact = impact
        """What the plan would do now, if that was worked out."""
        lines = [f"  {each}" for each in moved[:_MOST_SHOWN]]
        if rest := len(moved) - len(lines):
            lines.append(f"  and {rest:,} more")
        super().__init__(
            "\n".join(["Nothing was changed: the plan is stale. Plan again. Since it was made:", *lines])
        )


class ConsentNeeded(NodeplanError):
    title = "Consent needed"


class NoRoom(NodeplanError):
    title = "No room"


class Remaining(NamedTuple):
    """What is still to do of a reviewed plan."""

    plan: Plan
    runners: Mapping[str, Runner]


def require_allowed(plan: Plan, *, allow_disruption: bool, require_room: bool) -> None:
    if plan.drain and plan.drain.refusal:
        raise DrainRefused(plan.drain.refusal)
    if victims := plan.needs_force:
        raise DrainRefused(
            f"The pods that move may preempt {listed(victims, 3)}, which nothing creates again. "
            f"That needs {FORCE}. Nothing was changed."
        )
    if require_room and plan.has_changes and not is_sure_to_fit(plan.impact.room):
        raise NoRoom(
            f"Nothing was changed: room is {plan.impact.verdict}, and --require-room takes only fits."
        )
    if plan.needs_consent and not allow_disruption:
        harm = plan.impact.summary.rstrip(".")
        raise ConsentNeeded(f"Nothing was applied. {harm}. To go on anyway, add --allow-disruption.")


async def what_remains(
    plan: Plan, backend: Backend, state_folder: Path, options: PartOptions, *, just_planned: bool
) -> Remaining:
    """What is left to do of a plan. Raises WrongCluster or StalePlan, but trusts one `just_planned`."""
    reviewed = plan
    _require_none(await asyncio.to_thread(_changed_files, plan))
    moved: list[str] = []
    if not just_planned:
        listing = await read_node_listing(backend)
        plan.identity.require_same(backend.target, listing.nodes, listing.cluster_id)
        plan, moved = await asyncio.to_thread(_on_nodes, plan, listing.nodes)
        _require_none(moved)
        changed = await asyncio.to_thread(plan.changed_nodes, listing.nodes)
        impact = await forecast(backend, listing.nodes, changed, plan.evicted)
        plan = replace(plan, impact=impact.with_new_pods(plan.new_pods))
        moved = list(plan.impact.harms_beyond(reviewed.impact))
    runners = {}
    for section in plan.sections:
        if section.steps:
            try:
                runners[section.part] = await prepare_part(
                    section, backend, state_folder, options, just_planned=just_planned
                )
            except PartMoved as error:
                moved += error.moved
    if moved:
        raise StalePlan(moved, plan.impact)
    sections = [
        replace(part, steps=tuple(runners[part.part].steps)) if part.steps else part for part in plan.sections
    ]
    return Remaining(replace(plan, sections=tuple(sections)), runners)


def _require_none(moved: Sequence[str]) -> None:
    if moved:
        raise StalePlan(moved)


def _changed_files(plan: Plan) -> list[str]:
    of_inventory = changed_sources(plan.sources) if plan.sources else []
    of_parts = [each for section in plan.sections for each in changed_part_sources(section)]
    return list(dict.fromkeys([*of_inventory, *of_parts]))


def _on_nodes(plan: Plan, nodes: Mapping[str, Node]) -> tuple[Plan, list[str]]:
    moved: list[tuple[str, str]] = []
    steps = tuple(_steps_left(plan.nodes, nodes, moved))
    cordons = []
    for step in plan.cordons:
        node = nodes.get(step.name)
        if node and node.uid == step.uid:
            cordons.append(CordonStep.of(node, step.cordoned))
        else:
            moved.append((step.name, ChangedSincePlan.of_lost_node(node).how))
    return replace(plan, nodes=steps, cordons=tuple(cordons)), once_each(moved)


def _steps_left(
    steps: Iterable[NodeStep], nodes: Mapping[str, Node], moved: list[tuple[str, str]]
) -> Iterator[NodeStep]:
    for step in steps:
        try:
            if (left := step.left_on(nodes.get(step.name))).writes:
                yield left
        except ChangedSincePlan as error:
            moved.append((step.name, error.how))
