"""The record, kept on each node, of the keys that each inventory set there. And other tools' records."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple, TypeVar

import msgspec

from nodeplan.inventory.model import is_record_key
from nodeplan.kube.node import Field, Node

RECORD_VERSION = 2
UNNAMED = ""
"""The owner of the keys in a record of version 1, which names no inventory."""
UNKNOWN = "?"
"""The owner of unnamed keys once an inventory has found that they may be another's."""
NO_NAMES = (UNNAMED, UNKNOWN)

Key = tuple[Field, str]
Keys = frozenset[Key]
_Item = TypeVar("_Item")


class Claim(NamedTuple):
    field: Field
    key: str
    inventory: str = UNNAMED
    """Saved plans from before records had names lack it."""


Record = frozenset[Claim]
"""It holds at most one claim for a key."""


class UnreadableRecord(ValueError):
    pass


class _Versioned(msgspec.Struct):
    version: int


class _KeyLists(msgspec.Struct, omit_defaults=True):
    labels: list[str] = []
    taints: list[str] = []
    annotations: list[str] = []


class _Named(_Versioned):
    inventories: dict[str, _KeyLists]


@lru_cache(maxsize=1024)
def parse_record(text: str | None) -> Record:
    """Guessing at a record could remove what is not ours, so one that is not understood is an error."""
    if text is None:
        return frozenset()
    try:
        version = msgspec.json.decode(text, type=_Versioned).version
        if version == 1:
            inventories = {UNNAMED: msgspec.json.decode(text, type=_KeyLists)}
        elif version == RECORD_VERSION:
            inventories = msgspec.json.decode(text, type=_Named).inventories
        else:
            raise UnreadableRecord(f"has version {version}, which needs a newer nodeplan")
    except (msgspec.DecodeError, RecursionError) as error:
        raise UnreadableRecord(f"cannot be read ({error}); remove it and apply with --adopt") from error
    record = frozenset(
        Claim(field, key, name)
        for name, lists in inventories.items()
        for field in Field
        for key in getattr(lists, field.plural)
    )
    if len(owners_in(record)) < len(record):
        raise UnreadableRecord("gives a key to two inventories; remove it and apply with --adopt")
    return record


@lru_cache(maxsize=1024)
def format_record(record: Record) -> str | None:
    """The annotation's text. None when nothing is owned: the annotation then goes."""
    inventories: dict[str, dict[str, list[str]]] = {}
    for claim in sorted(record, key=lambda each: (each.inventory, list(Field).index(each.field), each.key)):
        inventories.setdefault(claim.inventory, {}).setdefault(claim.field.plural, []).append(claim.key)
    if inventories.keys() == {UNNAMED}:
        return msgspec.json.encode({"version": 1, **inventories[UNNAMED]}).decode()
    content = {"version": RECORD_VERSION, "inventories": inventories}
    return msgspec.json.encode(content).decode() if record else None


@lru_cache(maxsize=1024)
def owners_in(record: Record) -> Mapping[Key, str]:
    return {(field, key): inventory for field, key, inventory in record}


def record_of(owners: Mapping[Key, str | None]) -> Record:
    """The record of those keys that have an owner."""
    return shared(frozenset(Claim(*key, name) for key, name in owners.items() if name is not None))


def owners_for(
    record: Record, inventory: str, declared: Collection[Key], *, sets_keys: bool
) -> Mapping[Key, str]:
    """The owners as an inventory reads them: each key that has no name is either its own or UNKNOWN.

    Unnamed keys were set by one inventory, and declaring one of them shows which. An inventory that declares
    none has either dropped them all or is new to the node. It counts as new if it has other keys to set.
    """
    owners = owners_in(record)
    names = set(owners.values())
    if names.isdisjoint(NO_NAMES):
        return owners
    nameless = {key for key, name in owners.items() if name in NO_NAMES}
    ours = nameless.intersection(declared)
    if inventory not in names and (ours or (names == {UNNAMED} and not sets_keys)):
        ours = nameless
    return {**owners, **dict.fromkeys(nameless, UNKNOWN), **dict.fromkeys(ours, inventory)}


def is_another(owner: str | None, inventory: str) -> bool:
    """Whether the owner of a key is known to be another inventory."""
    return owner not in (None, inventory, *NO_NAMES)


@lru_cache(maxsize=1024)
def shared(items: frozenset[_Item]) -> frozenset[_Item]:
    """The one copy of a set that thousands of nodes have in common."""
    return items


_NFD = "nfd.node.kubernetes.io"
_OTHER_RECORDS = {
    "cluster.x-k8s.io/labels-from-machine": ("Cluster API", Field.LABEL),
    "cluster.x-k8s.io/annotations-from-machine": ("Cluster API", Field.ANNOTATION),
    "talos.dev/owned-labels": ("Talos", Field.LABEL),
    "talos.dev/owned-taints": ("Talos", Field.TAINT),
    "talos.dev/owned-annotations": ("Talos", Field.ANNOTATION),
    f"{_NFD}/feature-labels": ("Node Feature Discovery", Field.LABEL),
    f"{_NFD}/taints": ("Node Feature Discovery", Field.TAINT),
    f"{_NFD}/feature-annotations": ("Node Feature Discovery", Field.ANNOTATION),
}


def other_claims(node: Node) -> Iterator[tuple[Key, str]]:
    """The keys that other tools' records list, each with the tool. A taint's key comes without its effect."""
    for annotation in _OTHER_RECORDS.keys() & node.annotations.keys():
        tool, field = _OTHER_RECORDS[annotation]
        # Talos writes a JSON list and the others join with commas. No key holds a bracket or a quote.
        for item in node.annotations[annotation].strip("[] ").split(","):
            key = item.strip('" ').partition("=")[0].partition(":")[0]
            if annotation.startswith(_NFD) and field is not Field.TAINT and "/" not in key:
                key = f"feature.node.kubernetes.io/{key}"
            yield (field, key), tool


def other_inventories(node: Node, record_key: str) -> Iterator[tuple[Key, str]]:
    """The keys in nodeplan's records under other prefixes. An unreadable one is for its owner to report."""
    for annotation, text in node.annotations.items():
        if annotation != record_key and is_record_key(annotation):
            with suppress(UnreadableRecord):
                keys = owners_in(parse_record(text))
                yield from ((key, f"another inventory ({annotation})") for key in keys)
