"""The whole plan: nodes, their impact, and what comes after them."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from nodeplan.backend.protocol import Backend
from nodeplan.cluster.state import load_workloads
from nodeplan.diagnostics import Severity, messages
from nodeplan.inventory.model import Inventory
from nodeplan.kube.node import Node
from nodeplan.nodes.diff import Plan, SyncState
from nodeplan.nodes.planner import Planner
from nodeplan.nodes.scope import Scope
from nodeplan.plan.consequences import judge_impact, nodes_after
from nodeplan.plan.inputs import Snapshot
from nodeplan.plan.journal import Journal, JournalEntry
from nodeplan.plan.parts import Part, compare_part, parts_used
from nodeplan.plan.undo import plan_undo
from nodeplan.scheduling.impact import Impact
from nodeplan.steps import PartOptions, Section, Step
from nodeplan.text import counted


@dataclass(frozen=True, slots=True)
class PlanOptions:
    scope: Scope = field(default_factory=Scope)
    only: Collection[Part] = ()
    """Without any: all parts, or only the nodes when the scope chooses some."""
    adopt: bool = False
    prune_orphans: bool = False
    manifests: PartOptions = field(default_factory=PartOptions)

    def covers(self, part: Part) -> bool:
        return part in self.only if self.only else part is Part.NODES or not self.scope.is_narrowed


@dataclass(frozen=True, slots=True)
class ClusterPlan:
    nodes: Plan
    impact: Impact
    sections: tuple[Section, ...] = ()
    file_problems: tuple[str, ...] = ()
    file_warnings: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    """Warnings that only the whole plan gives."""
    notes: tuple[str, ...] = ()
    """What was compared and needs no step."""
    part_options: PartOptions = field(default_factory=PartOptions)

    @property
    def has_changes(self) -> bool:
        return bool(self.nodes.pending) or any(section.steps for section in self.sections)

    @property
    def size(self) -> int:
        """How many results applying it gives."""
        return len(self.nodes.pending) + sum(len(section.steps) for section in self.sections)

    @property
    def problems(self) -> list[str]:
        """What makes the run an error, though the rest proceeds."""
        return [*self.file_problems, *self.nodes.problems]

    @property
    def warnings(self) -> list[str]:
        of_sections = [warning for section in self.sections for warning in section.warnings]
        return [*self.file_warnings, *self.nodes.warnings, *of_sections, *self.cautions]

    @property
    def summary(self) -> str:
        parts = [self.nodes.summary] if self.nodes.pending else []
        parts += [section_summary(section) for section in self.sections if section.steps]
        return "; ".join(parts) or "No changes"

    def as_json(self) -> dict[str, Any]:
        return {
            "version": 1,
            "cluster": self.nodes.cluster,
            "missing": self.nodes.named(SyncState.MISSING),
            "changes": [change.as_json() for change in self.nodes.changes],
            **self.impact.as_json(),
            "invalid": self.nodes.named(SyncState.INVALID),
            "orphaned": self.nodes.named(SyncState.ORPHANED),
            "adoptable": self.nodes.adoptable,
            **{section.part: list(map(_step_json, section.steps)) for section in self.sections},
            "errors": self.problems,
            "warnings": self.warnings,
            "notes": list(self.notes),
        }


def section_summary(section: Section) -> str:
    return f"{counted(len(section.steps), 'change')} to {section.part}"


def _step_json(step: Step) -> dict[str, Any]:
    fields = {"operation": step.operation.value, "subject": step.subject, "summary": step.summary}
    return {**step.facts, **fields, "diff": list(step.diff)}


async def plan_cluster(
    snapshot: Snapshot, options: PlanOptions, journal: Journal, on_stage: Callable[[str], None]
) -> ClusterPlan:
    inventory, backend, nodes = snapshot.inventory, snapshot.backend, snapshot.nodes
    with_nodes = options.covers(Part.NODES)
    planner = Planner(inventory, options.adopt, options.prune_orphans)
    plan = planner.plan(nodes, options.scope.choose(nodes, inventory.nodes) if with_nodes else ())
    cautions = _idle_scope(plan) if with_nodes and options.scope.is_narrowed else []
    notes = _group_sizes(inventory, nodes) if with_nodes else []
    sections = []
    for part in filter(options.covers, parts_used(inventory, journal.state_folder)):
        on_stage(f"Comparing {part}")
        after = nodes_after(plan, nodes)
        compared = await compare_part(
            part, inventory, backend, after, journal.state_folder, options.manifests
        )
        sections.append(compared.section)
        notes += messages(compared.section.diagnostics, Severity.NOTE)
    on_stage("Judging the impact on pods")
    return ClusterPlan(
        plan,
        await judge_impact(plan, nodes, partial(load_workloads, backend)),
        tuple(sections),
        tuple(map(str, inventory.problems if with_nodes else ())),
        tuple(map(str, inventory.warnings)),
        tuple(cautions),
        tuple(notes),
        options.manifests,
    )


def _idle_scope(plan: Plan) -> list[str]:
    """A mistyped selector would otherwise pass for a cluster that is in sync."""
    if not plan.nodes:
        return ["No node matches the selector."]
    uncovered = len(plan.named(SyncState.UNMANAGED)) == len(plan.nodes)
    return ["The inventory covers none of the chosen nodes."] if uncovered else []


def _group_sizes(inventory: Inventory, nodes: Mapping[str, Node]) -> list[str]:
    """In the whole cluster, whatever the scope."""
    groups = [profile for profile in inventory.profiles.values() if profile.expected_nodes]
    if not groups:
        return []
    resolved = filter(None, (inventory.resolve(name, node) for name, node in nodes.items()))
    sizes = Counter(profile for node in resolved for profile in node.profiles)
    return [
        f"group {it.name}: {counted(sizes[it.name], 'node')}, {it.expected_nodes} expected" for it in groups
    ]


async def plan_cluster_undo(entry: JournalEntry, backend: Backend, nodes: Mapping[str, Node]) -> ClusterPlan:
    plan = plan_undo(entry, nodes, backend.target)
    impact = await judge_impact(plan, nodes, partial(load_workloads, backend))
    redo = (
        "This takes back an undo, and so puts back what that undid. "
        "To go further back, choose an earlier apply from the history."
    )
    return ClusterPlan(plan, impact, cautions=(redo,) if entry.undoes else ())
