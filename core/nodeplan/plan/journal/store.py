"""The journal's folder. An entry is saved before a run's first write, and again when it ends."""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

import msgspec
import platformdirs
from msgspec.structs import replace

from nodeplan.errors import InputError, Location, NodeplanError, Problem
from nodeplan.files.disk import MEBIBYTE, read_bytes, write_atomically
from nodeplan.plan.journal.entry import JOURNAL_VERSION, JournalEntry, JournalNode, Versioned
from nodeplan.plan.model import Action
from nodeplan.steps import StepState
from nodeplan.text import listed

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
            if earlier.kind is Action.APPLY and earlier.is_beside(entry):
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
