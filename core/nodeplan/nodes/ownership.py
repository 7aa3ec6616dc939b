"""The record, kept on each node, of the keys that nodeplan set there. And other tools' records."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

import msgspec

from nodeplan.inventory.model import is_record_key
from nodeplan.kube.node import Field, Node

RECORD_VERSION = 1

Key = tuple[Field, str]
Keys = frozenset[Key]


class UnreadableRecord(ValueError):
    pass


class _Versioned(msgspec.Struct, omit_defaults=True):
    version: int


class _Record(_Versioned, omit_defaults=True):
    labels: list[str] = []
    taints: list[str] = []
    annotations: list[str] = []


@lru_cache(maxsize=1024)
def parse_record(text: str | None) -> Keys:
    """Guessing at a record could remove what is not ours, so one that is not understood is an error."""
    if text is None:
        return frozenset()
    try:
        version = msgspec.json.decode(text, type=_Versioned).version
        if version != RECORD_VERSION:
            raise UnreadableRecord(f"has version {version}, which needs a newer nodeplan")
        record = msgspec.json.decode(text, type=_Record)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UnreadableRecord(f"cannot be read ({error}); remove it and apply with --adopt") from error
    return frozenset((field, key) for field in Field for key in getattr(record, field.plural))


@lru_cache(maxsize=1024)
def format_record(owned: Keys) -> str | None:
    """None when nothing is owned: the annotation then goes."""
    keys = {field.plural: sorted(key for kind, key in owned if kind is field) for field in Field}
    return msgspec.json.encode(_Record(RECORD_VERSION, **keys)).decode() if owned else None


@lru_cache(maxsize=1024)
def shared(keys: Keys) -> Keys:
    """The one copy of a set that thousands of nodes have in common."""
    return keys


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
                yield from ((key, f"another inventory ({annotation})") for key in parse_record(text))
