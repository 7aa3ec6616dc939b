"""One entry of the journal: what a run set out to do, and then what it really changed."""

from collections import Counter
from datetime import UTC, datetime

from msgspec import Struct
from msgspec.structs import replace

from nodeplan.cluster.backend.protocol import Target
from nodeplan.inventory.diff.change import Change
from nodeplan.inventory.diff.ownership import UNNAMED, owners_in
from nodeplan.inventory.diff.step import NodeStep
from nodeplan.kube.node import Field, Taint
from nodeplan.nodes.cordon import CordonStep
from nodeplan.plan.model import Action, Plan
from nodeplan.plan.results import CordonResult, NodeResult
from nodeplan.steps import StepState
from nodeplan.text import counted

JOURNAL_VERSION = 1


class JournalChange(Struct, frozen=True, omit_defaults=True, gc=False):
    field: Field
    key: str
    old: str | None
    value: str | None
    owned_before: bool
    owned_after: bool
    owner_before: str = UNNAMED
    """With the next, the inventory that the record named."""
    owner_after: str = UNNAMED

    @classmethod
    def of(cls, change: Change, step: NodeStep) -> "JournalChange":
        before, after = (owners_in(record).get(change.target) for record in (step.owned, step.owned_after))
        owned = before is not None, after is not None
        return cls(*change.target, change.old, change.value, *owned, before or UNNAMED, after or UNNAMED)

    @property
    def inverse(self) -> "JournalChange":
        owned, owners = (self.owned_after, self.owned_before), (self.owner_after, self.owner_before)
        return JournalChange(self.field, self.key, self.value, self.old, *owned, *owners)


class JournalNode(Struct, frozen=True, omit_defaults=True):
    name: str
    uid: str
    record_key: str
    changes: list[JournalChange]
    outcome: StepState | None = None
    """None if the run was killed, so that the node may or may not have been written."""
    cause: str = ""
    refused: bool = False
    former_taints: tuple[Taint, ...] = ()
    """The whole list as it was, if a taint changes."""
    cordoned: bool | None = None
    """What the run made it, unless it was so already."""
    evicted: tuple[str, ...] = ()

    @classmethod
    def of_step(cls, step: NodeStep) -> "JournalNode":
        changes = [JournalChange.of(change, step) for change in step.changes]
        taints = step.before.taints if any(change.field is Field.TAINT for change in changes) else ()
        return cls(step.name, step.before.uid, step.record_key, changes, former_taints=taints)

    @classmethod
    def of_cordon(cls, step: CordonStep) -> "JournalNode":
        return cls(step.name, step.uid, "", [], cordoned=step.cordoned if step.differs else None)

    @property
    def may_be_written(self) -> bool:
        is_empty = not self.changes and self.cordoned is None
        return not (is_empty or self.refused or self.outcome is StepState.SKIPPED)

    @property
    def plan_changes(self) -> list[Change]:
        return [
            Change.between(self.name, it.field, it.key, it.old, it.value, self.record_key)
            for it in self.changes
        ]

    def written(self, result: NodeResult, ours: NodeStep | None) -> "JournalNode":
        """`ours` is what the write stored or may have, which leaves out what someone else wrote first."""
        if ours:
            return replace(self.of_step(ours), outcome=result.state, cause=result.cause)
        if result.state is StepState.APPLIED:
            return replace(self, changes=[], former_taints=(), outcome=result.state)
        return replace(
            self, outcome=result.state, cause=result.cause, refused=result.state is StepState.FAILED
        )

    def with_cordon(self, step: CordonStep, result: CordonResult) -> "JournalNode":
        cordoned = step.cordoned if result.changed else None
        return replace(self, cordoned=cordoned, outcome=result.state, cause=result.cause)


class Versioned(Struct, frozen=True):
    version: int


class JournalEntry(Versioned, frozen=True):
    id: str
    time: datetime
    cluster: str
    context: str
    server: str
    live: bool
    nodes: list[JournalNode]
    undoes: str = ""
    kind: Action = Action.APPLY
    cluster_id: str = ""
    user: str = ""
    """As the cluster knows them."""
    commit: str = ""
    reason: str = ""

    @classmethod
    def of(cls, plan: Plan, target: Target, user: str, reason: str) -> "JournalEntry":
        now = datetime.now(UTC)
        nodes = [JournalNode.of_step(step) for step in plan.nodes if step.changes]
        if plan.drain and not plan.cordons:
            nodes += [JournalNode(name, "", "", []) for name in plan.drain.nodes]
        return cls(
            JOURNAL_VERSION,
            f"{now:%Y%m%d-%H%M%S-%f}",
            now,
            plan.cluster,
            target.context,
            target.server,
            target.live,
            [*nodes, *map(JournalNode.of_cordon, plan.cordons)],
            plan.undoes,
            plan.action,
            plan.identity.cluster_id,
            user,
            plan.commit,
            reason,
        )

    @property
    def change_count(self) -> int:
        return sum(len(node.changes) for node in self.nodes)

    @property
    def size(self) -> str:
        nodes = counted(len(self.nodes), "node")
        if self.kind is Action.APPLY:
            return f"{counted(self.change_count, 'change')} on {nodes}"
        return f"{self.kind} of {nodes}"

    @property
    def may_have_written(self) -> bool:
        return any(node.may_be_written for node in self.nodes)

    @property
    def unfinished(self) -> list[JournalNode]:
        return [node for node in self.nodes if node.outcome is not StepState.APPLIED]

    @property
    def outcome(self) -> str:
        totals = Counter(node.outcome for node in self.nodes)
        if totals[None]:
            return "interrupted"
        if len(totals) == 1:
            return str(*totals)
        return ", ".join(f"{totals[state]:,} {state}" for state in StepState if totals[state])

    def is_beside(self, other: "JournalEntry") -> bool:
        """Whether both ran on one cluster."""
        if self.live and self.cluster_id and other.cluster_id:
            return other.live and self.cluster_id == other.cluster_id
        return (self.live, self.context) == (other.live, other.context)
