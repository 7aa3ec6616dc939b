"""Gathering profiles, nodes and pools from files of either format, with every fault on the way."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from nodeplan.errors import InputError, Location, Problem
from nodeplan.files.tree import Document, is_null
from nodeplan.files.validation import validated
from nodeplan.inventory.entries import truncation
from nodeplan.inventory.entries.nodes import (
    AbsentEntry,
    InheritingEntry,
    NodeSpecEntry,
    PoolEntry,
    SshEntry,
    ValuesEntry,
)
from nodeplan.inventory.formats.file_set import FileSet
from nodeplan.inventory.model import DeclaredNode, Inventory, is_record_key
from nodeplan.inventory.pools import Pool
from nodeplan.inventory.profiles import Profile, with_inherited
from nodeplan.inventory.values import (
    NO_VALUES,
    NOTHING,
    Layer,
    Setting,
    Settings,
    Source,
    Values,
    Wanted,
    full_label_key,
)
from nodeplan.kube.node import Field
from nodeplan.kube.selectors import Selector
from nodeplan.text import suggestion

_CONDITIONS = (
    "not-ready unreachable unschedulable network-unavailable memory-pressure disk-pressure pid-pressure"
)
_CONDITION_TAINTS = {f"node.kubernetes.io/{name}" for name in _CONDITIONS.split()}

_Written = tuple[Field, str, str, int]
"""A field, a key as on a live node, a value and a line."""


def wanted_by(
    entry: ValuesEntry, body: Document, layer: Layer, name: str, label_prefix: str, files: FileSet
) -> Wanted:
    """Faults go to `files`."""
    files.problems.extend(truncation.blank_fields(body, "absent"))
    if not (entry.labels or entry.taints or entry.annotations or entry.absent):
        return NOTHING
    files.problems.extend(truncation.swallowed_sections(body))

    def settings(written: Iterator[_Written], *, is_absent: bool) -> Values:
        values: dict[Field, dict[str, Setting]] = {field: {} for field in NO_VALUES}
        for field, key, value, line in written:
            where = Location(body.file, line)
            if (first := values[field].get(key)) and not is_absent:
                message = f"the {field} {key} is already set on line {first.source.location.line}. Keep one."
                files.problems.append(Problem(where, message))
            if field is Field.ANNOTATION and is_record_key(key):
                files.problems.append(Problem(where, f"{key} is nodeplan's own record. Remove it here."))
            values[field][key] = Setting(value, Source(layer, name, where), (), is_absent)
        return values if any(values.values()) else NO_VALUES

    values = settings(_values(entry, body, label_prefix), is_absent=False)
    files.warnings.extend(_nulls(entry, body))
    if entry.absent is None:
        return Wanted(values)
    absent = settings(_absent_keys(entry.absent, body.at("absent"), label_prefix), is_absent=True)
    files.problems.extend(_contradictions(values, absent))
    files.warnings.extend(_kept_by_kubernetes(absent))
    return Wanted(values, absent)


def ssh_settings(entry: SshEntry | None, body: Document, layer: Layer, name: str) -> Settings:
    return {
        key: Setting(
            str(value).lower() if isinstance(value, bool) else str(value),
            Source(layer, name, body.at("ssh", key).location),
        )
        for key, value in entry or ()
        if value is not None
    }


def _values(entry: ValuesEntry, body: Document, label_prefix: str) -> Iterator[_Written]:
    written = body.content
    for key, value in entry.labels.items():
        yield Field.LABEL, full_label_key(key, label_prefix), value, written["labels"].lines[key]
    for index, taint in enumerate(entry.taints):
        yield Field.TAINT, f"{taint.key}:{taint.effect}", taint.value, written["taints"].lines[index]
    for key, value in entry.annotations.items():
        yield Field.ANNOTATION, key, value, written["annotations"].lines[key]


def _absent_keys(entry: AbsentEntry, body: Document, label_prefix: str) -> Iterator[_Written]:
    for field in Field:
        for index, key in enumerate(getattr(entry, field.plural)):
            live_key = full_label_key(key, label_prefix) if field is Field.LABEL else key
            yield field, live_key, "", body.at(field.plural, index).line


def _nulls(entry: ValuesEntry, body: Document) -> Iterator[Problem]:
    """To kubectl and Helm a null removes a key, so it may be meant that way here."""
    for section, values in (("labels", entry.labels), ("annotations", entry.annotations)):
        for key, value in values.items():
            if value and is_null(body.content[section][key]):
                yield Problem(
                    body.at(section, key).location,
                    f"{key} gets the text {value!r}. If that is meant, put it in quotes. "
                    f"To remove the key, write absent: {{{section}: [{key}]}}.",
                )


def _contradictions(values: Values, absent: Values) -> Iterator[Problem]:
    for field, settings in absent.items():
        for key in settings.keys() & values[field].keys():
            line = values[field][key].source.location.line
            message = f"the {field} {key} is listed as absent, and also set on line {line}. Keep one."
            yield Problem(settings[key].source.location, message)


def _kept_by_kubernetes(absent: Values) -> Iterator[Problem]:
    for key, setting in absent[Field.TAINT].items():
        if key.partition(":")[0] in _CONDITION_TAINTS:
            message = f"Kubernetes sets the taint {key} from the node's state, and will put it back."
            yield Problem(setting.source.location, message)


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
    for values in (
        part for wanted in (inventory.defaults, *(owner.wanted for owner in owners)) for part in wanted
    ):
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
