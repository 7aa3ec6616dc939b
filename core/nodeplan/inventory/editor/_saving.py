"""Edits to several entries of one inventory, checked and saved together."""

import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from nodeplan.errors import InputError, Location, NodeplanError
from nodeplan.files.disk import MOST_FILE_BYTES, read_file, replace_content
from nodeplan.files.search import path_from
from nodeplan.files.tree import Document, YamlMap
from nodeplan.inventory.editor._entry_edit import EntryEdit, Spelling
from nodeplan.inventory.editor._file_edit import FileEdit
from nodeplan.inventory.editor._splicing import Extend, Put, Route
from nodeplan.inventory.entries.truncation import check_ending
from nodeplan.inventory.formats.file_set import FileSet
from nodeplan.inventory.load import read_inventory
from nodeplan.inventory.model import DeclaredNode, Inventory, Profile
from nodeplan.inventory.sources import changed_sources
from nodeplan.text import listed

_SINCE = "on disk in the meantime, so nothing was edited."


class Draft(NamedTuple):
    content: bytes
    documents: list[Document]


class Rewrite(NamedTuple):
    """A file's content before and after. None stands for a file that is not there."""

    path: Path
    old: bytes | None
    new: bytes | None


@dataclass(frozen=True, slots=True)
class _DraftedFiles(FileSet):
    drafts: Mapping[Path, Draft] = field(default_factory=dict)

    def find(self, folder: Path, pattern: str = "") -> list[Path]:
        """A new Kustodian node's file is not on disk yet."""
        new = [path for path in self.drafts if path.parent == folder and not os.path.lexists(path)]
        return [*FileSet.find(self, folder, pattern), *new]

    def read(self, file: Path) -> list[Document]:
        if file not in self.drafts:
            return FileSet.read(self, file)
        check_ending(self.drafts[file].content, file, self.problems, self.warnings)
        return self.drafts[file].documents


def read_unchanged(inventory: Inventory) -> dict[Path, bytes]:
    """Every file, since what an edit does to one entry depends on the profiles in the others."""
    contents = {path: read_file(path) for path in inventory.digests}
    if changes := changed_sources(inventory.sources):
        raise NodeplanError(f"{listed(changes)} {_SINCE} Reload, and make the edit again.")
    if inventory.file not in contents:
        raise InputError.at(Location(inventory.file), "is not a regular file, so nothing was edited.")
    return contents


def check_loads(inventory: Inventory, drafts: Mapping[Path, Draft]) -> Inventory:
    """Reads the inventory as it would be, by the loader's own rules."""
    try:
        return read_inventory(_DraftedFiles(inventory.file, drafts=drafts))
    except InputError as error:
        raise NodeplanError(f"Nothing was edited, as the inventory would no longer load:\n{error}") from error


def check_rewrites(rewrites: Sequence[Rewrite]) -> None:
    for path, old, new in rewrites:
        if (read_file(path) if os.path.lexists(path) else None) != old:
            raise InputError.at(Location(path), f"has changed {_SINCE}")
        if new and len(new) > MOST_FILE_BYTES:
            raise InputError.at(Location(path), "would grow too large to be read. Split it up.")
        # Replacing a file needs no permission on it, so the wish has to be honoured here.
        if old is not None and not path.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP):
            raise InputError.at(Location(path), "is read-only, so nothing was edited.")


def rewrite(rewrites: Sequence[Rewrite]) -> None:
    """Writes the files. If one cannot be written, those before it are put back."""
    check_rewrites(rewrites)
    done: list[Rewrite] = []
    try:
        for each in rewrites:
            _write(each.path, each.new)
            done.append(each)
    except InputError:
        for each in done:
            _write(each.path, each.old)
        raise


def _write(path: Path, content: bytes | None) -> None:
    if content is not None:
        replace_content(path, content)
        return
    try:
        path.unlink()
    except OSError as error:
        raise InputError.at(Location(path), f"cannot be removed: {error.strerror}.") from error


class _Place(NamedTuple):
    document: int
    mapping: Route
    """Leads to the mapping whose text is rewritten. It is never an empty value, as an entry can be."""
    entry: Route
    """Leads from there to the entry."""


class Transaction:
    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._contents = read_unchanged(inventory)
        self._main = FileEdit(inventory.file, self._contents[inventory.file])
        self._edited: dict[Path, FileEdit] = {}
        self._places: dict[Path, dict[tuple[type, str, int], _Place]] = {}
        self._cluster = next((each for each in self._main.documents if _kind(each) == "Cluster"), None)
        self._spelling = Spelling(inventory.label_prefix, is_kustodian=self._cluster is not None)

    def edit(self, owner: DeclaredNode | Profile, edit: EntryEdit) -> None:
        self._refuse_absent(owner.name, owner.location, edit)
        file = self._file(owner.location.file)
        if file.path not in self._places:
            self._places[file.path] = dict(_places(file.documents))
        place = self._places[file.path][type(owner), owner.name, owner.location.line]
        entry = file.documents[place.document].at(*place.mapping, *place.entry).content
        file.edit(place.document, place.mapping, self._spelling.operations(entry, edit, place.entry))

    def add_nodes(self, edits: Mapping[str, EntryEdit]) -> None:
        for name, edit in edits.items():
            self._refuse_absent(name, Location(self._main.path), edit)
        entries = {name: self._spelling.new_entry(edit) for name, edit in edits.items()}
        if self._cluster is None:
            items = [{"name": name, **entry} for name, entry in entries.items()]
            self._file(self._main.path).edit_root(Extend(("nodes",), items))
            return
        for name, entry in entries.items():
            metadata = {"name": name, "cluster": self._inventory.cluster}
            version = self._cluster.at("apiVersion").content
            document = {"apiVersion": version, "kind": "Node", "metadata": metadata, "spec": entry}
            self._file(self._home_of(name, self._cluster)).add_document(document)

    def add_profile(self, name: str) -> None:
        if self._spelling.is_kustodian:
            message = (
                f"is a Kustodian cluster. Add the NodeProfile {name!r} to the project's profiles by hand."
            )
            raise InputError.at(Location(self._main.path), message)
        self._file(self._main.path).edit_root(Put(("profiles", name), {}))

    def checked(self) -> tuple[tuple[Rewrite, ...], Inventory]:
        """What to write, and the inventory as it will then be."""
        drafts = {path: Draft(*file.result()) for path, file in self._edited.items()}
        edited = check_loads(self._inventory, drafts)
        read_unchanged(self._inventory)
        rewrites = tuple(
            Rewrite(path, self._contents.get(path), draft.content) for path, draft in drafts.items()
        )
        check_rewrites(rewrites)
        return rewrites, edited

    def _refuse_absent(self, name: str, where: Location, edit: EntryEdit) -> None:
        for (on, key), is_absent in edit.absent.items():
            if is_absent and self._spelling.is_kustodian:
                raise InputError.at(
                    where,
                    f"Kustodian's files cannot say that {name} must not have the {on} {key}. Nothing "
                    "was edited. If a profile gives it, remove it there or take the node out of it.",
                )

    def _file(self, path: Path) -> FileEdit:
        if path not in self._edited:
            is_main = path == self._main.path
            self._edited[path] = self._main if is_main else FileEdit(path, self._contents.get(path, b""))
        return self._edited[path]

    def _home_of(self, node: str, cluster: Document) -> Path:
        """A Kustodian node gets a file in the first folder of nodes, or else a place in the last file."""
        listed = cluster.at("spec", "nodes")
        if not isinstance(listed.content, list):
            return cluster.file.parent / "nodes" / f"{node}.yaml"
        paths = [path_from(cluster.file.parent, name) for name in listed.content]
        if not paths:
            raise InputError.at(
                listed.location, f"spec.nodes names no file or folder to list {node} in. Add one."
            )
        return next((path / f"{node}.yaml" for path in paths if path.is_dir()), paths[-1])


def _kind(document: Document) -> str:
    return str(document.at("kind").content or "")


def _places(documents: list[Document]) -> Iterator[tuple[tuple[type, str, int], _Place]]:
    """Each entry by its type, name and line: a file may hold another cluster's node of the same name."""
    for index, document in enumerate(documents):
        if kind := {"Node": DeclaredNode, "NodeProfile": Profile}.get(_kind(document)):
            name = document.at("metadata", "name").content
            yield (kind, name, document.at("spec").line), _Place(index, (), ("spec",))
            continue
        for row, node in enumerate(document.at("nodes").items()):
            yield (DeclaredNode, node.at("name").content, node.line), _Place(index, ("nodes", row), ())
        if isinstance(profiles := document.at("profiles").content, YamlMap):
            for name, line in profiles.lines.items():
                yield (Profile, name, line), _Place(index, ("profiles",), (name,))
