"""The journal. An entry is saved before a run's first write, and again with what it really changed."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

import msgspec
import platformdirs
from msgspec import Struct
from msgspec.structs import replace

from nodeplan.cluster.backend.protocol import Target
from nodeplan.cluster.identity import ClusterIdentity
from nodeplan.errors import InputError, Location, NodeplanError, Problem
from nodeplan.files.disk import MEBIBYTE, read_bytes, write_atomically
from nodeplan.inventory.diff.change import Change
from nodeplan.inventory.diff.ownership import UNNAMED, owners_in
from nodeplan.inventory.diff.step import NodeStep
from nodeplan.kube.node import Field, Taint
from nodeplan.kube.scope import short_name
from nodeplan.nodes.cordon import CordonStep
from nodeplan.plan.model import Action, Plan
from nodeplan.plan.results import CordonResult, NodeResult
from nodeplan.steps import Operation, StepState
from nodeplan.text import counted, listed

JOURNAL_VERSION = 1
_STEP_NOUNS = {"manifests": "manifest", "releases": "release", "subnets": "subnet tag"}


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
    surged: tuple[str, ...] = ()
    """The Deployments that got one more replica for this node's drain, as in `Deployment shop/web`."""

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
            Change.between(self.name, each.field, each.key, each.old, each.value, self.record_key)
            for each in self.changes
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


class JournalStep(Struct, frozen=True, omit_defaults=True):
    """A manifest, release or subnet tag. Its content stays out, since that may be secret."""

    part: str
    operation: Operation
    subject: str
    summary: str
    outcome: StepState | None = None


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
    steps: tuple[JournalStep, ...] = ()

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
            tuple(
                JournalStep(section.part, step.operation, step.subject, step.summary)
                for section in plan.sections
                for step in section.steps
            ),
        )

    @property
    def change_count(self) -> int:
        return sum(len(node.changes) for node in self.nodes)

    @property
    def size(self) -> str:
        nodes = counted(len(self.nodes), "node")
        if self.kind is Action.APPLY:
            parts = [f"{counted(self.change_count, 'change')} on {nodes}"] if self.nodes else []
            totals = Counter(step.part for step in self.steps)
            parts += (counted(total, _STEP_NOUNS.get(part, "step")) for part, total in totals.items())
            return ", ".join(parts) or "no change"
        return f"{self.kind} of {nodes}"

    @property
    def subject(self) -> str:
        """What was changed, such as `tier on web-1`."""
        nodes = listed([short_name(node.name) for node in self.nodes], 2)
        if self.kind is not Action.APPLY:
            pods = [pod for node in self.nodes for pod in node.evicted]
            is_eviction = pods and not any(node.uid for node in self.nodes)
            return f"eviction of {listed(pods, 2)}" if is_eviction else f"{self.kind} of {nodes}"
        keys = dict.fromkeys(change.key.rpartition("/")[2] for node in self.nodes for change in node.changes)
        parts = [f"{listed(list(keys), 2)} on {nodes}"] if keys else []
        parts += [listed([step.subject for step in self.steps], 1)] if self.steps else []
        return "; ".join(parts) or "no change"

    @property
    def may_have_written(self) -> bool:
        return any(node.may_be_written for node in self.nodes)

    @property
    def unfinished(self) -> list[JournalNode]:
        return [node for node in self.nodes if node.outcome is not StepState.APPLIED]

    @property
    def outcome(self) -> str:
        totals = Counter([node.outcome for node in self.nodes] + [step.outcome for step in self.steps])
        if totals[None]:
            return "interrupted"
        if len(totals) == 1:
            return str(*totals)
        return ", ".join(f"{totals[state]:,} {state}" for state in StepState if totals[state])

    @property
    def target(self) -> Target:
        return Target(self.context, self.server, self.live)

    @property
    def identity(self) -> ClusterIdentity:
        uids = tuple(node.uid for node in self.nodes if node.uid)
        return ClusterIdentity(self.context, self.server, self.live, self.cluster_id, uids)

    def ran_on(self, target: Target, cluster_id: str) -> bool:
        return not self.identity.why_another(target, cluster_id)


_MOST_ENTRY_BYTES = 1024 * MEBIBYTE
_MOST_LOOKED_BACK = 10
ROLL_ORIGIN = "roll"

OnProblem = Callable[[Problem], None]


class NewerEntry(InputError):
    pass


def is_of_roll(entry: JournalEntry) -> bool:
    """A plain `undo` is about what the admin applied, not about a step that a roll took."""
    return entry.id.endswith(f"-{ROLL_ORIGIN}")


def _ignore(problem: Problem) -> None:
    pass


class Journal:
    """A file for each run, so that two runs at once cannot spoil each other's."""

    def __init__(self, state_folder: os.PathLike[str] | str | None = None) -> None:
        self.state_folder = Path(state_folder or platformdirs.user_state_path("nodeplan"))
        self._folder = self.state_folder / "journal"

    def save(self, entry: JournalEntry) -> None:
        """Raises InputError."""
        write_atomically(self._file(entry.id), msgspec.json.encode(entry) + b"\n", mode=0o600)

    def read(self, on_problem: OnProblem = _ignore, *, before: str = "") -> Iterator[JournalEntry]:
        """The newest first, each read only when it is asked for."""
        for entry_id in self.ids():
            if not before or entry_id < before:
                try:
                    yield self._load(entry_id)
                except InputError as error:
                    on_problem(error.problems[0])

    def latest(self, *, live: bool = True, on_problem: OnProblem = _ignore) -> JournalEntry:
        """What `undo` takes by default. A run on the mock is never the latest for a real cluster."""
        for entry_id in self.ids():
            try:
                entry = self._load(entry_id)
            except NewerEntry:
                raise
            except InputError as error:
                on_problem(error.problems[0])
                continue
            if entry.live != live or entry.kind is not Action.APPLY or is_of_roll(entry):
                continue
            if entry.undoes and entry.unfinished:
                # Running an unfinished undo again must finish it, not take it back.
                return self._undone_by(entry)
            if entry.may_have_written:
                return entry
        raise NodeplanError("The journal holds no apply to undo.")

    def find(self, entry_id: str) -> JournalEntry:
        """By its id, or by a start that no other id has."""
        found = [each for each in self.ids() if entry_id and each.startswith(entry_id)]
        if not found:
            raise NodeplanError(f"The journal has no apply {entry_id!r}. See: nodeplan history")
        if len(found) > 1 and entry_id not in found:
            raise NodeplanError(f"Several ids start with {entry_id!r}: {listed(found)}. Give more of one.")
        return self._load(min(found))

    def resumed_by(self, entry: JournalEntry) -> list[JournalEntry]:
        """The runs before it that stopped part-way and that it carried on, the latest first."""
        runs, keys = [], _keys(entry.nodes)
        for earlier in islice(self.read(before=entry.id), _MOST_LOOKED_BACK):
            if (
                earlier.kind is Action.APPLY
                and earlier.nodes
                and earlier.ran_on(entry.target, entry.cluster_id)
            ):
                is_same_work = (earlier.cluster, earlier.undoes) == (entry.cluster, entry.undoes)
                if not is_same_work or keys.isdisjoint(_keys(earlier.unfinished)):
                    break
                if earlier.may_have_written:
                    runs.append(earlier)
        return runs

    def keep_latest(self, origin: str, number: int) -> None:
        """Removes the older entries of that origin, and no other."""
        for entry_id in [each for each in self.ids() if each.endswith(f"-{origin}")][number:]:
            try:
                self._file(entry_id).unlink(missing_ok=True)
            except OSError as error:
                raise InputError.at(
                    Location(self._file(entry_id)), f"cannot be removed: {error.strerror}."
                ) from error

    def ids(self) -> list[str]:
        """The newest first."""
        return sorted((file.stem for file in self._folder.glob("[0-9]*.json")), reverse=True)

    def _undone_by(self, undo: JournalEntry) -> JournalEntry:
        try:
            return self._load(undo.undoes)
        except InputError:
            # Its file is gone or damaged, but the undo itself says what there is to take back.
            nodes = [
                replace(
                    node,
                    changes=[change.inverse for change in node.changes],
                    outcome=StepState.APPLIED,
                    refused=False,
                    former_taints=(),
                )
                for node in undo.nodes
            ]
            return replace(undo, id=undo.undoes, undoes="", nodes=nodes)

    def _file(self, entry_id: str) -> Path:
        return self._folder / f"{entry_id}.json"

    def _load(self, entry_id: str) -> JournalEntry:
        file = self._file(entry_id)
        content = read_bytes(file, _MOST_ENTRY_BYTES)
        try:
            version = msgspec.json.decode(content, type=Versioned).version
            if version != JOURNAL_VERSION:
                raise NewerEntry.at(Location(file), f"has version {version}, which needs a newer nodeplan.")
            return msgspec.json.decode(content, type=JournalEntry)
        except (ValueError, RecursionError) as error:
            raise InputError.at(Location(file), f"is not a journal entry ({error}). Move it away.") from error


def _keys(nodes: Iterable[JournalNode]) -> set[tuple[str, str, str]]:
    return {(node.name, change.field, change.key) for node in nodes for change in node.changes}
