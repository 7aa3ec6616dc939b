"""The plan: plain data that survives a trip through JSON, however it was built."""

from collections import Counter
from collections.abc import Mapping
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from nodeplan.cluster.identity import ClusterIdentity
from nodeplan.diagnostics import Diagnostic, Severity, messages
from nodeplan.inventory.diff.change import Change
from nodeplan.inventory.diff.ownership import owners_in
from nodeplan.inventory.diff.step import NodeStep
from nodeplan.inventory.sources import Sources
from nodeplan.kube.node import Field, Node
from nodeplan.nodes.cordon import CordonStep
from nodeplan.nodes.drain.preview import DrainStep
from nodeplan.plan.policy import Consent, Decision, decide
from nodeplan.scheduling.analysis.impact import Impact
from nodeplan.steps import NewObjects, Operation, Section
from nodeplan.text import counted

_GIVE_UP = "stop managing (the values stay)"
"""What undoing an adoption does."""


class Action(StrEnum):
    APPLY = "apply"
    """From an inventory, of a one-line change, or an undo."""
    CORDON = "cordon"
    UNCORDON = "uncordon"
    DRAIN = "drain"


class KeyOnNode(Struct, frozen=True):
    node: str
    field: Field
    key: str


class LastWrite(KeyOnNode, frozen=True):
    """Someone else's last write to a key that the plan changes."""

    manager: str
    time: str | None

    def __str__(self) -> str:
        return f"last written by {self.manager}{f' at {self.time}' if self.time else ''}"


class Undeclared(KeyOnNode, frozen=True):
    value: str


class Plan(Struct, frozen=True, omit_defaults=True):
    cluster: str
    """The cluster's name in the inventory, or else the context's name."""
    identity: ClusterIdentity = ClusterIdentity()
    action: Action = Action.APPLY
    nodes: tuple[NodeStep, ...] = ()
    cordons: tuple[CordonStep, ...] = ()
    drain: DrainStep | None = None
    sections: tuple[Section, ...] = ()
    impact: Impact = Impact()
    own_diagnostics: tuple[Diagnostic, ...] = ()
    """The plan's diagnostics, without those of its sections."""
    sources: Sources | None = None
    """The files that must stay as they were read. A saved plan stands without them."""
    commit: str = ""
    """The commit of the git checkout that holds the inventory."""
    undoes: str = ""
    """The id of the journal entry that this plan takes back."""
    missing: tuple[str, ...] = ()
    invalid: tuple[str, ...] = ()
    orphaned: tuple[str, ...] = ()
    adoptable: int = 0
    last_writes: tuple[LastWrite, ...] = ()
    undeclared: tuple[Undeclared, ...] = ()
    """Keys that the inventory does not declare. A strict plan counts them as drift, and leaves them."""
    uncovered: tuple[str, ...] = ()
    """Nodes that the inventory does not cover, which a strict plan also counts as drift."""

    def __repr__(self) -> str:
        # asyncio.run formats its result, and this one can hold every node.
        return f"<Plan for {self.cluster}: {self.size:,} steps>"

    @property
    def changes(self) -> list[Change]:
        return [change for step in self.nodes for change in step.changes]

    @property
    def size(self) -> int:
        """How many nodes, objects and pods it writes."""
        return (
            len(self.nodes)
            + sum(step.differs for step in self.cordons)
            + len(self.drain.evicted if self.drain else ())
            + sum(len(section.steps) for section in self.sections)
        )

    @property
    def evicted(self) -> frozenset[str]:
        """The UIDs of the pods that the plan evicts."""
        return frozenset(pod.uid for pod in self.drain.evicted) if self.drain else frozenset()

    @property
    def new_objects(self) -> NewObjects:
        return sum((section.new_objects for section in self.sections), NewObjects())

    @property
    def has_changes(self) -> bool:
        return bool(self.size)

    @property
    def has_drift(self) -> bool:
        return self.has_changes or bool(self.undeclared or self.uncovered)

    @property
    def needs_consent(self) -> bool:
        """Whether an apply needs --allow-disruption. A drain's findings decide what a drain needs."""
        return self.action is Action.APPLY and self.impact.needs_consent

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return [*self.own_diagnostics, *(each for section in self.sections for each in section.diagnostics)]

    @property
    def problems(self) -> list[str]:
        """What makes the run an error, though the rest proceeds."""
        return messages(self.diagnostics, Severity.ERROR)

    @property
    def warnings(self) -> list[str]:
        return messages(self.diagnostics, Severity.WARNING)

    @property
    def notes(self) -> list[str]:
        return messages(self.diagnostics, Severity.NOTE)

    @property
    def summary(self) -> str:
        """`5 changes on 2 nodes: 4 to add, 1 to remove; 3 changes to manifests`."""
        if self.drain:
            return self.drain.summary
        parts = [self._node_summary] if self.nodes else []
        if cordons := sum(step.differs for step in self.cordons):
            parts.append(f"{counted(cordons, 'node')} to {self.action}")
        parts += [section_summary(section) for section in self.sections if section.steps]
        return "; ".join(parts) or ("No changes" if self.identity.is_known else "No node changes")

    @property
    def _node_summary(self) -> str:
        totals = Counter(_verb(change, step) for step in self.nodes for change in step.changes)
        parts = [f"{totals[verb]:,} to {verb}" for verb in (*Operation, _GIVE_UP) if totals[verb]]
        if records := sum(not step.changes for step in self.nodes):
            parts.append(f"{counted(records, 'leftover record')} to clear")
        size = f"{counted(totals.total(), 'change')} on {counted(len(self.nodes), 'node')}"
        return f"{size}: {', '.join(parts)}"

    @property
    def cordon_verb(self) -> str:
        return "uncordon" if self.action is Action.UNCORDON else "cordon"

    def with_impact(self, impact: Impact) -> "Plan":
        """The plan with this forecast, less the harm that its drain avoids."""
        if self.drain:
            impact = replace(impact, findings=self.drain.left_of(impact.findings))
        return replace(self, impact=impact)

    def decision(self, consent: Consent) -> Decision:
        """Asking for a cordon is consent to what it does."""
        consent = consent._replace(require_room=consent.require_room and self.has_changes)
        return (
            decide(self.impact, consent, self.drain)
            if self.drain or self.action is Action.APPLY
            else Decision()
        )

    def with_diagnostics(self, *diagnostics: Diagnostic) -> "Plan":
        return replace(self, own_diagnostics=(*self.own_diagnostics, *diagnostics))

    def changed_nodes(self, nodes: Mapping[str, Node]) -> dict[str, Node]:
        """The nodes that the plan writes, as it leaves them. `nodes` are those that it was checked on."""
        changed = {step.name: step.after() for step in self.nodes}
        for step in self.cordons:
            if step.name in nodes:
                changed[step.name] = step.applied_to(changed.get(step.name, nodes[step.name]))
        return changed


def section_summary(section: Section) -> str:
    return f"{counted(len(section.steps), 'change')} to {section.part}"


def _verb(change: Change, step: NodeStep) -> str:
    gives_up = change.operation is Operation.ADOPT and change.target not in owners_in(step.owned_after)
    return _GIVE_UP if gives_up else change.operation
