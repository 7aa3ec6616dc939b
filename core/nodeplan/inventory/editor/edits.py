"""What a person can change about a node or a profile, and how it is typed."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from nodeplan.inventory.diff.change import Change
from nodeplan.inventory.model import DeclaredNode, Inventory, Profile, is_record_key
from nodeplan.inventory.values import full_label_key, written_label_key
from nodeplan.kube import syntax
from nodeplan.kube.node import Field, Node

_MOST_VALUES_OFFERED = 50
"""A key with more values than this, such as the hostname, is offered without any."""


@dataclass(frozen=True, slots=True)
class SetValue:
    field: Field
    key: str
    """As on a live node: a label's key has its prefix, and a taint's is `key:Effect`."""
    value: str


@dataclass(frozen=True, slots=True)
class RemoveValue:
    """No longer declared. A key that would then be inherited is listed under `absent`."""

    field: Field
    key: str


@dataclass(frozen=True, slots=True)
class MakeAbsent:
    """Listed under `absent`, so that a plan removes it whoever set it."""

    field: Field
    key: str
    """A taint's may lack its effect."""


@dataclass(frozen=True, slots=True)
class AssignProfile:
    profile: str
    """Empty for none."""
    create: bool = False
    """Add it to the inventory, empty, if it is not there."""


ValueEdit = SetValue | RemoveValue | MakeAbsent
Edit = ValueEdit | AssignProfile


def parse_edit(field: Field, text: str, inventory: Inventory) -> SetValue | RemoveValue:
    """kubectl's `key=value` and `key-`, or `key=value:Effect` and `key:Effect-`. Raises ValueError."""
    text = text.strip()
    if field is Field.TAINT:
        return _parse_taint(text)
    key, equals, value = text.partition("=")
    if not equals and not key.endswith("-"):
        raise ValueError(f"write key=value to set the {field}, or key- to remove it.")
    key = key.rstrip() if equals else key[:-1]
    if field is Field.LABEL and key:
        # The key as typed comes first, so that a fault is shown in the person's own spelling.
        syntax.check_key(key[1:] if key.rfind("/") == 0 else key)
        key = full_label_key(key, inventory.label_prefix)
    edit = SetValue(field, key, value.lstrip()) if equals else RemoveValue(field, key)
    check_edit(edit)
    return edit


def parse_edits(field: Field, text: str, inventory: Inventory) -> list[SetValue | RemoveValue]:
    """Labels or taints with spaces between them. An annotation comes alone, as its value may hold spaces."""
    if field is Field.ANNOTATION:
        return [parse_edit(field, text, inventory)]
    # `rack = b2` is one edit, and `spot= rack=b2` is two.
    words = re.sub(r"=\s+(?=[^\s=]*[^\s=-](?:\s|$))", "=", re.sub(r"\s+=", "=", text)).split()
    return [parse_edit(field, word, inventory) for word in words or [""]]


def check_edit(edit: ValueEdit) -> None:
    """Raises ValueError."""
    value = edit.value if isinstance(edit, SetValue) else ""
    if isinstance(edit, MakeAbsent) and edit.field is Field.TAINT and ":" not in edit.key:
        syntax.check_key(edit.key)
    else:
        syntax.check_entry(edit.field, edit.key, value)
    if edit.field is Field.ANNOTATION and is_record_key(edit.key):
        raise ValueError(f"{edit.key} is nodeplan's own record, and is never declared.")
    if len(value.encode()) > syntax.MOST_ANNOTATION_BYTES:
        raise ValueError(f"a node's annotations may hold {syntax.MOST_ANNOTATION_BYTES:,} bytes at most.")


def completions(field: Field, inventory: Inventory, nodes: Mapping[str, Node]) -> list[str]:
    """Keys and pairs as they are typed, the inventory's first. A live annotation gives only its key."""
    declared: dict[str, set[str]] = {}
    owners: list[Profile | DeclaredNode] = [*inventory.profiles.values(), *inventory.nodes.values()]
    for owner in owners:
        for key, setting in owner.values[field].items():
            declared.setdefault(key, set()).add(setting.value)
    live: dict[str, set[str]] = {}
    for node in nodes.values():
        for key, value in node.values(field).items():
            if field is not Field.ANNOTATION:
                live.setdefault(key, set()).add(value)
            elif not is_record_key(key):
                live.setdefault(key, set())
    offered = [text for known in (declared, live) for text in sorted(_spellings(field, known, inventory))]
    return list(dict.fromkeys(offered))


def keep_live(change: Change) -> SetValue | RemoveValue:
    """The edit after which the node's file agrees with its live value, so that the change is gone."""
    if change.old is None:
        return RemoveValue(change.field, change.key)
    return SetValue(change.field, change.key, change.old)


def _parse_taint(text: str) -> SetValue | RemoveValue:
    if text.endswith("-"):
        if ":" not in text:
            raise ValueError("name the effect of the taint to remove, as in key:NoSchedule-.")
        return RemoveValue(Field.TAINT, syntax.parse_taint(text[:-1]).identity)
    taint = syntax.parse_taint(text)
    return SetValue(Field.TAINT, taint.identity, taint.value)


def _spellings(field: Field, known: Mapping[str, set[str]], inventory: Inventory) -> Iterable[str]:
    for key, values in known.items():
        typed = written_label_key(key, inventory.label_prefix) if field is Field.LABEL else key
        yield typed.partition(":")[0]
        if len(values) <= _MOST_VALUES_OFFERED:
            yield from (field.spell(typed, value) for value in values if value.isprintable())
