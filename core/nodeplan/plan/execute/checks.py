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
from nodeplan.plan.build.forecast import forecast, with_new_objects
from nodeplan.plan.build.inputs import read_node_listing
from nodeplan.plan.build.parts import changed_part_sources, prepare_part
from nodeplan.plan.model import Plan
from nodeplan.plan.policy import ROOM, Consent, ConsentNeeded, DrainRefused, NoRoom
from nodeplan.scheduling.analysis.impact import Impact
from nodeplan.steps import NewObjects, PartMoved, PartOptions, Runner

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


class Remaining(NamedTuple):
    """What is still to do of a reviewed plan."""

    plan: Plan
    runners: Mapping[str, Runner]


def require_allowed(plan: Plan, consent: Consent) -> None:
    decision = plan.decision(consent)
    if any(objection.subject == ROOM for objection in decision.objections):
        raise NoRoom(decision)
    if decision.objections:
        raise DrainRefused(decision) if plan.drain else ConsentNeeded(decision)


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
        plan = plan.with_impact(await forecast(backend, listing.nodes, changed, plan.drain))
        worse = plan.impact.findings.worse_than(reviewed.impact.findings) if plan.drain else []
        moved = list(map(str, worse))
    runners = {}
    for section in plan.sections:
        if section.steps:
            try:
                runners[section.part] = await prepare_part(
                    section, backend, state_folder, options, just_planned=just_planned
                )
            except PartMoved as error:
                moved += error.moved
    if not just_planned:
        of_nodes, new = (
            plan.impact,
            sum([await each.new_objects() for each in runners.values()], NewObjects()),
        )
        plan = replace(plan, impact=await with_new_objects(of_nodes, backend, listing.nodes, changed, new))
        # An earlier release did not place a plan's workloads, so its review says nothing about them.
        compared = of_nodes if reviewed.impact.proposed_pods is None else plan.impact
        moved = [*compared.harms_beyond(reviewed.impact), *moved]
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
