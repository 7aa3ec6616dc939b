"""Gathering profiles, nodes and pools from files of either format, with every fault on the way."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from nodeplan.errors import InputError, Location, Problem
from nodeplan.files.tree import Document
from nodeplan.files.validation import validated
from nodeplan.inventory.entries import truncation
from nodeplan.inventory.entries.nodes import InheritingEntry, NodeSpecEntry, PoolEntry, ValuesEntry
from nodeplan.inventory.formats.entry_values import ssh_settings, wanted_by
from nodeplan.inventory.formats.file_set import FileSet
from nodeplan.inventory.model import DeclaredNode, Inventory
from nodeplan.inventory.pools import Pool
from nodeplan.inventory.profiles import Profile, with_inherited
from nodeplan.inventory.values import NOTHING, Layer, Setting, Wanted
from nodeplan.kube.node import Field
from nodeplan.kube.selectors import Selector
from nodeplan.text import suggestion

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
        self._defaults = NOTHING
        self._defaults_place: Location | None = None
        self._extends_places: dict[str, Location] = {}
        self._already_read = {os.path.realpath(files.main)}
        self._has_read_all = True
        self._without_profile: list[Document] = []
        self._profile_bodies: list[Document] = []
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
        self, name: str, entry: InheritingEntry, body: Document, title: str, description: str
    ) -> None:
        if body.content is None or truncation.is_blank(body.content):
            message = f"the profile {name!r} is empty. Was it cut short? If not, write {{}} as its body."
            self.warnings.append(Problem(body.location, message))
        self.problems += truncation.blank_fields(body, "extends")
        values, absent = self._wanted(entry, body, Layer.PROFILE, name)
        self._extends_places[name] = body.at("extends").location
        self.profiles[name] = Profile(
            name, body.location, values, title, description, absent=absent, extends=tuple(entry.extends)
        )
        self._profile_bodies.append(body)

    def add_defaults(self, body: Document) -> None:
        if self._defaults_place:
            self.report(body, f"defaults are already declared at {self._defaults_place}. Keep one.")
            return
        self._defaults_place = body.location
        if truncation.is_blank(body.content):
            message = "defaults is empty. Was it cut short? If not, remove the line."
            self.warnings.append(Problem(body.location, message))
        if entry := validated(ValuesEntry, body, self.problems):
            self._defaults = self._wanted(entry, body, Layer.DEFAULTS, "")

    def add_node(self, name: str, entry: NodeSpecEntry, body: Document) -> None:
        wanted = self._wanted(entry, body, Layer.NODE, name)
        if wanted is not NOTHING and "profile" not in body.content:
            self._without_profile.append(body)
        ssh = ssh_settings(entry.ssh, body, Layer.NODE, name)
        self._nodes[name] = DeclaredNode(
            name, body.location, entry.role, entry.address, entry.profile, wanted.values, ssh, wanted.absent
        )

    def add_pool(self, body: Document) -> None:
        self._claim(Layer.POOL, body.at("name"))
        if entry := validated(PoolEntry, body, self.problems):
            labels = Selector.parse(entry.selector)
            annotations = Selector.parse(entry.annotation_selector, any_values=True)
            if not (labels.keys or annotations.keys or entry.names):
                self.report(body, 'a pool needs a selector or names. For every node, write names: ["*"].')
            elif "names" in body.content and not entry.names:
                self.report(body.at("names"), "names has no pattern. Give it one, or remove the line.")
            else:
                self.problems += truncation.blank_fields(body, "selector", "annotation_selector")
            names = tuple(entry.names)
            self._pools.append(Pool(entry.name, body.location, entry.profile, labels, annotations, names))

    def report_missing(self, where: Document, message: str) -> None:
        self._has_read_all = False
        self.report(where, message)

    def report(self, where: Document, message: str) -> None:
        self.problems.append(Problem(where.location, message))

    def inventory(self, **settings: Any) -> Inventory:
        """Raises InputError with all that was found wrong."""
        # A profile with a fault of its own is not unknown, and a broken file may hold any.
        declared = {name for layer, name in self._first_seen if layer is Layer.PROFILE}
        if self._has_read_all:
            self.problems += self._unknown_parents(declared)
        for body in self._profile_bodies:
            self.warnings += truncation.swallowed_extends(body, self.profiles)
        inventory = Inventory(
            file=self.files.main,
            sources=self.files.sources,
            label_prefix=self._label_prefix,
            defaults=self._defaults,
            profiles=with_inherited(self.profiles, self._extends_places, self.problems),
            nodes=self._nodes,
            pools=tuple(self._pools),
            warnings=tuple(self.warnings),
            **settings,
        )
        problems = [*self.problems, *_unstable_selectors(inventory)]
        for body in self._without_profile:
            problems += truncation.swallowed_profile(body, self.profiles)
        if problems:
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

    def _wanted(self, entry: ValuesEntry, body: Document, layer: Layer, name: str) -> Wanted:
        return wanted_by(entry, body, layer, name, self._label_prefix, self.files)

    def _unknown_parents(self, known: set[str]) -> Iterator[Problem]:
        for name, profile in self.profiles.items():
            for parent in profile.extends:
                if parent not in known:
                    hint = " Give several as a list." if "," in parent else suggestion(parent, known - {name})
                    message = f"the profile {name!r} extends the unknown profile {parent!r}.{hint}"
                    yield Problem(self._extends_places[name], message)


def _unstable_selectors(inventory: Inventory) -> Iterable[Problem]:
    """A pool whose members an apply could change would never settle."""
    if not inventory.selected_keys:
        return
    owners: list[Profile | DeclaredNode] = [*inventory.profiles_in_use, *inventory.nodes.values()]
    first: dict[tuple[Field, str], Setting] = {}
    for values in (part for wanted in (inventory.defaults, *(it.wanted for it in owners)) for part in wanted):
        for field, settings in values.items():
            for key, each in settings.items():
                first.setdefault((field, key), each)
    for pool in inventory.pools:
        for field in Field:
            for key in sorted(pool.selected_keys(field)):
                if setting := first.get((field, key)):
                    cause = f"{'removes' if setting.is_absent else 'sets'} at {setting.source.location}"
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
