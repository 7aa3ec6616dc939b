"""What each apply set out to do, written before its first write, and how it ended."""

from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import platformdirs
from msgspec import Struct
from msgspec.structs import replace

from nodeplan.backend.protocol import Target
from nodeplan.errors import InputError, Location, NodeplanError, Problem
from nodeplan.files.disk import MEBIBYTE, read_bytes, write_atomically
from nodeplan.kube.node import Field, Taint
from nodeplan.nodes.diff import NodeDiff, Plan
from nodeplan.plan.results import NodeResult
from nodeplan.steps import StepState
from nodeplan.text import counted

JOURNAL_VERSION = 1
_MOST_ENTRY_BYTES = 1024 * MEBIBYTE


class JournalChange(Struct, frozen=True, gc=False):
    field: Field
    key: str
    old: str | None
    value: str | None
    owned_before: bool
    owned_after: bool


class JournalNode(Struct, frozen=True, omit_defaults=True):
    name: str
    uid: str
    record_key: str
    changes: list[JournalChange]
    outcome: StepState | None = None
    """None if the apply was killed, so that the node may or may not have been written."""
    cause: str = ""
    refused: bool = False
    former_taints: tuple[Taint, ...] = ()
    """The whole list as it was, if a taint changes."""

    @property
    def may_be_written(self) -> bool:
        return not self.refused and self.outcome is not StepState.SKIPPED


class _Versioned(Struct, frozen=True):
    version: int


class JournalEntry(_Versioned, frozen=True):
    id: str
    time: datetime
    cluster: str
    context: str
    server: str
    live: bool
    nodes: list[JournalNode]
    undoes: str = ""

    @property
    def change_count(self) -> int:
        return sum(len(node.changes) for node in self.nodes)

    @property
    def size(self) -> str:
        return f"{counted(self.change_count, 'change')} on {counted(len(self.nodes), 'node')}"

    @property
    def outcome(self) -> str:
        totals = Counter(node.outcome for node in self.nodes)
        if totals[None]:
            return "interrupted"
        if len(totals) == 1:
            return str(*totals)
        return ", ".join(f"{totals[state]:,} {state}" for state in StepState if totals[state])


class Journal:
    """A file for each apply, so that two applies at once cannot spoil each other's."""

    def __init__(self, state_folder: Path | None = None) -> None:
        self.state_folder = state_folder or platformdirs.user_state_path("nodeplan")
        self._folder = self.state_folder / "journal"

    def begin(self, plan: Plan, target: Target) -> JournalEntry:
        now = datetime.now(UTC)
        nodes = [_journalled(node) for node in plan.pending if node.changes]
        entry = JournalEntry(
            JOURNAL_VERSION,
            f"{now:%Y%m%d-%H%M%S-%f}",
            now,
            plan.cluster,
            target.context,
            target.server,
            target.live,
            nodes,
            plan.undoes,
        )
        try:
            self._save(entry)
        except InputError as error:
            raise NodeplanError(
                f"Nothing was applied, because the journal {error} Make room, or set XDG_STATE_HOME."
            ) from error
        return entry

    def finish(self, entry: JournalEntry, results: Mapping[str, NodeResult]) -> None:
        nodes = [
            replace(node, outcome=result.state, cause=result.cause, refused=result.refused)
            if (result := results.get(node.name))
            else node
            for node in entry.nodes
        ]
        try:
            self._save(replace(entry, nodes=nodes))
        except InputError as error:
            raise NodeplanError(
                f"The nodes were written, but the journal {error} Undo still works. Plan again to check."
            ) from error

    def entries(self) -> tuple[list[JournalEntry], list[Problem]]:
        """Newest first, and the files that could not be read."""
        entries = []
        problems: list[Problem] = []
        for file in self._files():
            try:
                entries.append(_load(file))
            except InputError as error:
                problems += error.problems
        return entries, problems

    def latest(self, *, live: bool) -> JournalEntry:
        """What `undo` takes by default. A run on the mock is never the latest for a real cluster."""
        for entry in map(_load, self._files()):
            if entry.live != live:
                continue
            if entry.undoes and any(node.outcome is not StepState.APPLIED for node in entry.nodes):
                # Running an unfinished undo again must finish it, not take it back.
                return self.find(entry.undoes)
            if any(node.may_be_written for node in entry.nodes):
                return entry
        raise NodeplanError("The journal holds no apply to undo.")

    def find(self, entry_id: str) -> JournalEntry:
        for file in self._files():
            if file.stem == entry_id:
                return _load(file)
        raise NodeplanError(f"The journal has no apply {entry_id!r}. See: nodeplan history")

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob("[0-9]*.json"), reverse=True)

    def _save(self, entry: JournalEntry) -> None:
        write_atomically(self._folder / f"{entry.id}.json", msgspec.json.encode(entry) + b"\n", mode=0o600)


def _journalled(node: NodeDiff) -> JournalNode:
    assert node.live, "a missing node has no changes"
    changes = [
        JournalChange(
            change.field,
            change.key,
            change.old,
            change.value,
            change.target in node.owned,
            change.target in node.owned_after,
        )
        for change in node.changes
    ]
    taints = node.live.taints if any(change.field is Field.TAINT for change in changes) else ()
    return JournalNode(node.name, node.live.uid, node.record_key, changes, former_taints=taints)


def _load(file: Path) -> JournalEntry:
    content = read_bytes(file, _MOST_ENTRY_BYTES)
    try:
        version = msgspec.json.decode(content, type=_Versioned).version
        if version != JOURNAL_VERSION:
            raise InputError.at(Location(file), f"has version {version}, which needs a newer nodeplan.")
        return msgspec.json.decode(content, type=JournalEntry)
    except (ValueError, RecursionError) as error:
        raise InputError.at(Location(file), f"is not a journal entry ({error}). Move it away.") from error
