"""The one builder. Apply, undo, cordon, drain and one-line changes differ only in the steps given to it."""

import asyncio
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from nodeplan.cluster.backend.protocol import FIELD_MANAGER
from nodeplan.cluster.connect import Access
from nodeplan.cluster.identity import ClusterIdentity
from nodeplan.diagnostics import Diagnostic
from nodeplan.errors import InputError, NodeplanError
from nodeplan.inventory.diff.node_diff import NodeDiff, SyncState
from nodeplan.inventory.load import load_inventory
from nodeplan.inventory.model import Inventory
from nodeplan.inventory.project import all_clusters, unpinned
from nodeplan.kube.managers import writers_of
from nodeplan.kube.node import Node
from nodeplan.kube.scope import Scope
from nodeplan.plan.build.forecast import forecast, with_new_objects
from nodeplan.plan.build.inputs import NodeListing, bind_inventory, checked_out_commit, read_node_listing
from nodeplan.plan.build.node_steps import Planner
from nodeplan.plan.build.parts import Part, compare_part, parts_used
from nodeplan.plan.build.undo import ChosenUndo, undo_steps
from nodeplan.plan.model import LastWrite, Plan, Undeclared
from nodeplan.steps import PartOptions, Section
from nodeplan.tasks import concurrently, started
from nodeplan.text import counted

OnStage = Callable[[str], None]


def quietly(stage: str) -> None:
    pass


@dataclass(frozen=True, slots=True)
class PlanOptions:
    scope: Scope = field(default_factory=Scope)
    only: Collection[Part] = ()
    """Without any: all parts, or only the nodes when the scope chooses some."""
    adopt: bool = False
    prune_orphans: bool = False
    parts: PartOptions = field(default_factory=PartOptions)
    strict: bool = False

    def covers(self, part: Part) -> bool:
        return part in self.only if self.only else part is Part.NODES or not self.scope.is_narrowed


async def build(steps: Plan, listing: NodeListing, on_stage: OnStage = quietly) -> Plan:
    """Adds to some steps which cluster they are for, what they do to pods, and whose values they replace."""
    backend, nodes = listing.backend, listing.nodes
    on_stage("Checking the impact on pods")
    changed = await asyncio.to_thread(steps.changed_nodes, nodes)
    async with started(forecast(backend, nodes, changed, steps.drain, state=listing.state)) as impact:
        last_writes = await asyncio.to_thread(tuple, _last_writes(steps, listing))
        identity = replace(
            ClusterIdentity.of(backend.target, nodes, listing.cluster_id),
            pinned_context=steps.identity.pinned_context,
            pinned_id=steps.identity.pinned_id,
        )
        found = await with_new_objects(await impact, backend, nodes, changed, steps.new_objects)
        return replace(steps, identity=identity, impact=found, last_writes=last_writes)


async def build_apply(
    inventory: Inventory,
    listing: NodeListing,
    options: PlanOptions,
    state_folder: Path,
    on_stage: OnStage = quietly,
) -> Plan:
    """The plan of an inventory. Raises a NodeplanError for another cluster or an unreadable part."""
    inventory = await bind_inventory(inventory, listing.backend, listing.cluster_id)
    async with started(checked_out_commit(inventory.file.parent)) as commit:
        plan = await asyncio.to_thread(_node_plan, inventory, listing, options)
        sections: list[Section] = []
        for part in filter(options.covers, parts_used(inventory, state_folder)):
            on_stage(f"Comparing {part}")
            after = {**listing.nodes, **plan.changed_nodes(listing.nodes)}
            compared = await compare_part(
                part, inventory, listing.backend, after, state_folder, options.parts
            )
            sections.append(compared.section)
        return await build(replace(plan, sections=tuple(sections), commit=await commit), listing, on_stage)


async def build_undo(chosen: ChosenUndo, listing: NodeListing) -> Plan:
    def whole(name: str) -> dict[str, Any] | None:
        return listing.decoded(name, dict[str, Any]) if listing.as_sent else None

    steps = undo_steps(chosen.entry, listing.nodes, listing.backend.target, listing.cluster_id, whole)
    return await build(replace(steps, own_diagnostics=(*chosen.diagnostics, *steps.own_diagnostics)), listing)


def _node_plan(inventory: Inventory, listing: NodeListing, options: PlanOptions) -> Plan:
    planner = Planner(inventory, options.adopt, options.prune_orphans)
    in_files = [Diagnostic.warning("file_warning", warning) for warning in inventory.warnings]
    if not options.covers(Part.NODES):
        return planner.plan_of(()).with_diagnostics(*in_files)
    diffs = planner.diffs(listing.nodes, options.scope.choose(listing.nodes, inventory.nodes))
    plan = planner.plan_of(diffs)
    said = (
        *(Diagnostic.error("unknown_profile", problem) for problem in inventory.problems),
        *in_files,
        *plan.own_diagnostics,
        *(_idle_scope(diffs) if options.scope.is_narrowed else ()),
        *_group_sizes(inventory, listing.nodes),
    )
    plan = replace(plan, own_diagnostics=said)
    return _strictly(plan, inventory, listing, diffs) if options.strict else plan


def _strictly(plan: Plan, inventory: Inventory, listing: NodeListing, diffs: Sequence[NodeDiff]) -> Plan:
    from nodeplan.inventory.importer.nodes import ImportNode
    from nodeplan.inventory.importer.undeclared import undeclared

    chosen = {diff.name for diff in diffs}
    found = undeclared(inventory, [listing.decoded(name, ImportNode) for name in listing.nodes])
    return replace(
        plan,
        undeclared=tuple(Undeclared(*each) for each in found if each.node in chosen),
        uncovered=tuple(
            diff.name for diff in diffs if diff.state in (SyncState.UNMANAGED, SyncState.ORPHANED)
        ),
    )


def _idle_scope(diffs: Sequence[NodeDiff]) -> Iterator[Diagnostic]:
    """A mistyped selector would otherwise pass for a cluster that is in sync."""
    if not diffs:
        yield Diagnostic.warning("empty_scope", "No node matches the selector.")
    elif all(diff.state is SyncState.UNMANAGED for diff in diffs):
        yield Diagnostic.warning("empty_scope", "The inventory covers none of the chosen nodes.")


def _group_sizes(inventory: Inventory, nodes: Mapping[str, Node]) -> Iterator[Diagnostic]:
    """A note on each node group's size in the whole cluster, whatever the scope."""
    if groups := [profile for profile in inventory.profiles.values() if profile.expected_nodes]:
        resolved = filter(None, (inventory.resolve(name, node) for name, node in nodes.items()))
        sizes = Counter(profile for node in resolved for profile in node.profiles)
        for group in groups:
            size = counted(sizes[group.name], "node")
            yield Diagnostic.note(
                "group_size", f"group {group.name}: {size}, {group.expected_nodes} expected"
            )


def _last_writes(plan: Plan, listing: NodeListing) -> Iterator[LastWrite]:
    for step in plan.nodes if listing.as_sent else ():
        if replaced := [change for change in step.changes if change.old not in (None, change.value)]:
            whole = listing.decoded(step.name, dict[str, Any])
            for change in replaced:
                for manager, time in writers_of(whole, change.field, change.key)[:1]:
                    if manager != FIELD_MANAGER:
                        yield LastWrite(step.name, change.field, change.key, manager, time or None)


# The plans of every cluster of a project. One that fails hides no other.


_CLUSTERS_AT_ONCE = 8


async def build_all(
    root: Path, access: Access, options: PlanOptions, state_folder: Path
) -> dict[str, Plan | NodeplanError]:
    """Each cluster's plan or error, by the name of its folder."""

    async def build_one(folder: Path) -> Plan | NodeplanError:
        try:
            inventory = await asyncio.to_thread(load_inventory, folder)
            if problems := unpinned(inventory):
                return InputError(problems)
            async with access.open(inventory.context) as backend:
                return await build_apply(inventory, await read_node_listing(backend), options, state_folder)
        except NodeplanError as error:
            return error

    clusters = all_clusters(root)
    return dict(
        zip(clusters, await concurrently(build_one, clusters.values(), _CLUSTERS_AT_ONCE), strict=True)
    )
