"""Gathering profiles, nodes and pools from files of either format, with every fault on the way."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from nodeplan.errors import InputError, Location, Problem
from nodeplan.files.tree import Document
from nodeplan.files.validation import validated
from nodeplan.inventory import truncation
from nodeplan.inventory.entries import NodeSpecEntry, PoolEntry, SshEntry, ValuesEntry
from nodeplan.inventory.file_set import FileSet
from nodeplan.inventory.model import DeclaredNode, Inventory, Pool, Profile, is_record_key
from nodeplan.inventory.values import NO_VALUES, Layer, Setting, Settings, Source, Values, full_label_key
from nodeplan.kube.node import Field
from nodeplan.kube.selectors import Selector

_Entry = TypeVar("_Entry", bound=ValuesEntry)


class Collector:
    def __init__(self, files: FileSet, label_prefix: str) -> None:
        self.problems = files.problems
        self.warnings = files.warnings
        self.profiles: dict[str, Profile] = {}
        self.files = files
        self._label_prefix = label_prefix
        self._nodes: dict[str, DeclaredNode] = {}
        self._pools: list[Pool] = []
        self._already_read = {os.path.realpath(files.main)}
        self._has_read_all = True
        self._without_profile: list[Document] = []
        self._first_seen: dict[tuple[Layer, str], Document] = {}

    def documents(self, files: Iterable[Path]) -> Iterator[Document]:
        """What is named twice is read once."""
        for file in files:
            if (real := os.path.realpath(file)) in self._already_read:
                continue
            self._already_read.add(real)
            try:
                yield from self.files.read(file)
            except InputError as error:
                self.problems += error.problems
                self._has_read_all = False

    def checked(self, model: type[_Entry], layer: Layer, name: Document, body: Document) -> _Entry | None:
        """The entry, unless it is faulty or its name is taken."""
        is_first = self._claim(layer, name)
        entry = validated(model, body, self.problems)
        if entry and layer is Layer.NODE:
            self.problems += truncation.blank_fields(body, "profile")
        return entry if is_first else None

    def add_profile(
        self, name: str, entry: ValuesEntry, body: Document, title: str, description: str
    ) -> None:
        if body.content is None or truncation.is_blank(body.content):
            message = f"the profile {name!r} is empty. Was it cut short? If not, write {{}} as its body."
            self.warnings.append(Problem(body.location, message))
        values = self._values(entry, body, Layer.PROFILE, name)
        self.profiles[name] = Profile(name, body.location, values, title, description)

    def add_node(self, name: str, entry: NodeSpecEntry, body: Document) -> None:
        values = self._values(entry, body, Layer.NODE, name)
        if values is not NO_VALUES and "profile" not in body.content:
            self._without_profile.append(body)
        ssh = ssh_settings(entry.ssh, body, Layer.NODE, name)
        self._nodes[name] = DeclaredNode(
            name, body.location, entry.role, entry.address, entry.profile, values, ssh
        )

    def add_pool(self, body: Document) -> None:
        self._claim(Layer.POOL, body.at("name"))
        if entry := validated(PoolEntry, body, self.problems):
            labels = Selector.parse(entry.selector)
            annotations = Selector.parse(entry.annotation_selector, any_values=True)
            if labels.keys | annotations.keys:
                self.problems += truncation.blank_fields(body, "selector", "annotation_selector")
            else:
                self.report(body, "a pool needs a selector. For every node, use kubernetes.io/hostname.")
            self._pools.append(Pool(entry.name, body.location, entry.profile, labels, annotations))

    def report_missing(self, where: Document, message: str) -> None:
        self._has_read_all = False
        self.report(where, message)

    def report(self, where: Document, message: str) -> None:
        self.problems.append(Problem(where.location, message))

    def inventory(self, **settings: Any) -> Inventory:
        """Raises InputError with all that was found wrong."""
        inventory = Inventory(
            file=self.files.main,
            sources=self.files.sources,
            label_prefix=self._label_prefix,
            profiles=self.profiles,
            nodes=self._nodes,
            pools=tuple(self._pools),
            warnings=tuple(self.warnings),
            **settings,
        )
        problems = [*self.problems, *_unstable_selectors(inventory)]
        for body in self._without_profile:
            problems += truncation.swallowed_profile(body, self.profiles)
        if problems:
            # A profile with a fault of its own is not unknown, and a broken file may hold any.
            declared = {name for layer, name in self._first_seen if layer is Layer.PROFILE}
            unknown = inventory.unknown_profiles(declared) if self._has_read_all else ()
            raise InputError([*problems, *unknown])
        return inventory

    def _claim(self, layer: Layer, name: Document) -> bool:
        if not isinstance(name.content, str):
            return True
        if first := self._first_seen.get((layer, name.content)):
            message = f"the {layer} {name.content!r} is already declared at {first.location}. Keep one."
            self.report(name, message)
            return False
        self._first_seen[layer, name.content] = name
        return True

    def _values(self, entry: ValuesEntry, body: Document, layer: Layer, name: str) -> Values:
        if not (entry.labels or entry.taints or entry.annotations):
            return NO_VALUES
        self.problems += truncation.swallowed_sections(body)
        values: dict[Field, dict[str, Setting]] = {field: {} for field in NO_VALUES}

        def add(field: Field, key: str, value: str, line: int) -> None:
            where = Location(body.file, line)
            if first := values[field].get(key):
                message = f"the {field} {key} is already set on line {first.source.location.line}. Keep one."
                self.problems.append(Problem(where, message))
            values[field][key] = Setting(value, Source(layer, name, where))

        written = body.content
        for key, value in entry.labels.items():
            add(Field.LABEL, full_label_key(key, self._label_prefix), value, written["labels"].lines[key])
        for index, taint in enumerate(entry.taints):
            add(Field.TAINT, f"{taint.key}:{taint.effect}", taint.value, written["taints"].lines[index])
        for key, value in entry.annotations.items():
            add(Field.ANNOTATION, key, value, written["annotations"].lines[key])
            if is_record_key(key):
                self.report(body.at("annotations", key), f"{key} is nodeplan's own record. Remove it here.")
        return values


def ssh_settings(entry: SshEntry | None, body: Document, layer: Layer, name: str) -> Settings:
    return {
        key: Setting(
            str(value).lower() if isinstance(value, bool) else str(value),
            Source(layer, name, body.at("ssh", key).location),
        )
        for key, value in entry or ()
        if value is not None
    }


def _unstable_selectors(inventory: Inventory) -> Iterable[Problem]:
    """A pool whose members an apply could change would never settle."""
    if not inventory.pools:
        return
    every_values = [profile.values for profile in inventory.profiles_in_use]
    every_values += [node.values for node in inventory.nodes.values()]
    for pool in inventory.pools:
        for field in Field:
            for key in sorted(pool.selected_keys(field)):
                setting = next((values[field][key] for values in every_values if key in values[field]), None)
                if setting:
                    cause = f"sets at {setting.source.location}"
                elif field is Field.ANNOTATION and key == inventory.record_key:
                    cause = "sets as its record"
                elif field is Field.LABEL and key.startswith(inventory.pruned_prefix or ()):
                    cause = "would prune"
                else:
                    continue
                yield Problem(
                    pool.location,
                    f"the pool {pool.name!r} selects on the {field} {key}, which this inventory {cause}. "
                    "Select on a key that something else sets.",
                )
