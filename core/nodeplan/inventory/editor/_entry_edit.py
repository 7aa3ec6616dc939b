"""From the values wanted of a node or profile to operations on its entry. Pure."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from nodeplan.files.tree import is_null
from nodeplan.inventory.diff.ownership import Key
from nodeplan.inventory.editor._splicing import Drop, Extend, Operation, Put, Route, performed
from nodeplan.inventory.entries.nodes import absent_taint_key
from nodeplan.inventory.values import full_label_key, written_label_key
from nodeplan.kube.node import Field, Taint
from nodeplan.kube.syntax import parse_taint


@dataclass(frozen=True, slots=True)
class EntryEdit:
    """A change to one entry, with only what differs from the entry as it is."""

    values: Mapping[Key, str | None]
    """None removes the key."""
    profile: str | None = None
    """None leaves it as it is."""
    absent: Mapping[Key, bool] = dataclasses.field(default_factory=dict)
    """Whether to list the key under `absent`, or to take it off."""

    def __bool__(self) -> bool:
        return bool(self.values or self.absent) or self.profile is not None


@dataclass(frozen=True, slots=True)
class Spelling:
    label_prefix: str
    is_kustodian: bool
    """Kustodian itself reads a taint only as a mapping."""

    def operations(self, entry: Any, edit: EntryEdit, under: Route = ()) -> list[Operation]:
        operations: list[Operation] = []
        entry = {} if is_null(entry) else entry

        def add(*more: Operation) -> None:
            nonlocal entry
            entry = reduce(performed, more, entry)
            operations.extend(replace(each, route=(*under, *each.route)) for each in more)

        if edit.profile is not None:
            add(Put(("profile",), edit.profile) if edit.profile else Drop(("profile",)))
        for (field, key), is_absent in sorted(edit.absent.items(), key=lambda item: not item[1]):
            add(*self._on_absent(entry.get("absent"), field, key, is_absent))
        # Additions come first, so that a section whose only key is replaced keeps its place and its style.
        for (field, key), value in sorted(edit.values.items(), key=lambda item: item[1] is None):
            section = entry.get(field.plural)
            if field is Field.TAINT:
                add(*self._on_taints([] if is_null(section) else section, key, value))
            else:
                add(self._on_mapping({} if is_null(section) else section, field, key, value))
            if not entry[field.plural]:
                add(Drop((field.plural,)))
        if under and not entry:
            # With nothing after its colon, it would look cut short.
            operations.append(Put(under, {}))
        return operations

    def new_entry(self, edit: EntryEdit) -> dict[str, Any]:
        return reduce(performed, self.operations({}, edit), {})

    def _on_mapping(self, section: Mapping[str, Any], field: Field, key: str, value: str | None) -> Operation:
        if field is Field.LABEL:
            spellings = (each for each in section if full_label_key(each, self.label_prefix) == key)
            key = next(spellings, written_label_key(key, self.label_prefix))
        return Drop((field.plural, key)) if value is None else Put((field.plural, key), value)

    def _on_absent(self, absent: Any, field: Field, key: str, is_absent: bool) -> list[Operation]:
        route = ("absent", field.plural)
        if is_absent:
            written = written_label_key(key, self.label_prefix) if field is Field.LABEL else key
            return [
                Put(("absent",), {field.plural: [written]}) if is_null(absent) else Extend(route, [written])
            ]
        keys = absent[field.plural]
        if field is Field.LABEL:
            keys = [full_label_key(each, self.label_prefix) for each in keys]
        elif field is Field.TAINT:
            keys = [absent_taint_key(each) for each in keys]
        if set(keys) == {key}:
            return [Drop(route if len(absent) > 1 else ("absent",))]
        return [Drop((*route, index)) for index in reversed(range(len(keys))) if keys[index] == key]

    def _on_taints(self, taints: list[Any], identity: str, value: str | None) -> Iterator[Operation]:
        index = next((index for index, taint in enumerate(taints) if _identity(taint) == identity), None)
        taint = Taint.from_identity(identity, value or "")
        if index is None:
            as_mapping = self.is_kustodian or (taints and isinstance(taints[-1], dict))
            fields = {"key": taint.key, **({"value": value} if value else {}), "effect": taint.effect}
            yield Extend(("taints",), [fields if as_mapping else str(taint)])
        elif value is None:
            yield Drop(("taints", index))
        elif isinstance(taints[index], dict):
            yield Put(("taints", index, "value"), value)
        else:
            yield Put(("taints", index), str(taint))


def _identity(taint: Any) -> str:
    return parse_taint(taint).identity if isinstance(taint, str) else f"{taint['key']}:{taint['effect']}"
