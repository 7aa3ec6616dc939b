"""The mock's objects with their versions and recent history, and paged lists of them."""

import asyncio
import uuid
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from itertools import count, takewhile
from typing import Any, TypeVar, cast

import msgspec

from nodeplan.cluster.backend.errors import Conflict, Expired, NotFound, Refused
from nodeplan.cluster.backend.mock._objects import Key, Object, decoded, encoded, head_of, now
from nodeplan.kube.kinds import dig
from nodeplan.kube.resources import NAMESPACES, Resource
from nodeplan.kube.selectors import Selector

HISTORY = 10_000
"""Changes of one kind that a watch can lag behind."""

_SYSTEM_NAMESPACES = ("default", "kube-node-lease", "kube-public")
_KUBE_SYSTEM = "kube-system"
"""Its UID tells one cluster from another, so the mock never makes one up."""
_Index = TypeVar("_Index")
_fields_of = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class _Table:
    """The objects of one kind, kept as JSON, which is a fraction of the size of dicts."""

    def __init__(self) -> None:
        self.objects: dict[tuple[str, str], bytes] = {}
        self.history: deque[tuple[int, bytes, bytes]] = deque(maxlen=HISTORY)
        self.forgotten_up_to = 0
        self.indexes: dict[object, Any] = {}


class Store:
    def __init__(self, state: Iterable[bytes]) -> None:
        self.version = 0
        self.watchers: set[asyncio.Event] = set()
        self._tables: defaultdict[tuple[str, str], _Table] = defaultdict(_Table)
        uids: dict[tuple[str, str], Key] = {}
        for index, content in enumerate(state):
            try:
                self._load(content, uids)
            except msgspec.ValidationError as error:
                raise Refused(f"The mock's object at index {index} is not valid: {error}.") from error
        self._load_implied_namespaces()
        self._loaded_version = self.version

    def find(self, key: Key) -> bytes | None:
        return self._tables[key.group, key.kind].objects.get((key.namespace, key.name))

    def get(self, key: Key) -> bytes:
        if (content := self.find(key)) is None:
            raise NotFound(f"{key} not found")
        return content

    def require_uid(self, key: Key, uid: str) -> None:
        if uid not in ("", stored := head_of(self.get(key)).metadata.uid):
            raise Conflict(
                f"Operation cannot be fulfilled on {key}: the UID in the precondition ({uid}) does not match "
                f"the UID in record ({stored}). The object might have been deleted and then recreated"
            )

    def require_namespace(self, name: str) -> None:
        if name not in ("", _KUBE_SYSTEM):
            self.get(Key.at(NAMESPACES, name))

    def samples(self) -> list[bytes]:
        """One object of each kind."""
        return [next(iter(table.objects.values())) for table in self._tables.values() if table.objects]

    def snapshot(self, resource: Resource) -> list[bytes]:
        """By namespace and name."""
        objects = self._tables[resource.group, resource.kind].objects
        return [objects[place] for place in sorted(objects)]

    def index(self, resource: Resource, build: Callable[[list[bytes]], _Index]) -> _Index:
        """What `build` makes of a kind's objects. It is kept until one of them changes."""
        indexes = self._tables[resource.group, resource.kind].indexes
        if build not in indexes:
            indexes[build] = build(self.snapshot(resource))
        return cast(_Index, indexes[build])

    def save(self, key: Key, new: Object, *, dry_run: bool = False) -> bytes:
        """Create or replace. The version advances only if something changes."""
        table = self._tables[key.group, key.kind]
        current = self.find(key)
        if current is None:
            identity = {"uid": _uid(*key, str(self.version)), "creationTimestamp": now()}
            new = {**new, "metadata": identity | new["metadata"]}
        elif decoded(current) == new:
            return current
        if dry_run:
            return encoded(new)
        content = self._record(table, b"ADDED" if current is None else b"MODIFIED", new)
        table.objects[key.namespace, key.name] = content
        return content

    def remove(self, key: Key) -> None:
        table = self._tables[key.group, key.kind]
        self._record(table, b"DELETED", decoded(self.get(key)))
        del table.objects[key.namespace, key.name]

    def changes_after(self, resource: Resource, version: int) -> list[tuple[int, bytes, bytes]]:
        """The version, type and object of each, oldest first."""
        table = self._tables[resource.group, resource.kind]
        oldest = max(table.forgotten_up_to, self._loaded_version)
        if version < oldest:
            raise Expired(f"too old resource version: {version} ({oldest})")
        return list(takewhile(lambda change: change[0] > version, reversed(table.history)))[::-1]

    def wake_watchers(self) -> None:
        for watcher in self.watchers:
            watcher.set()

    def _record(self, table: _Table, change: bytes, new: Object) -> bytes:
        self.version += 1
        table.indexes.clear()
        content = encoded({**new, "metadata": {**new["metadata"], "resourceVersion": str(self.version)}})
        if len(table.history) == table.history.maxlen:
            table.forgotten_up_to = table.history[0][0]
        table.history.append((self.version, change, content))
        self.wake_watchers()
        return content

    def _load(self, content: bytes, uids: dict[tuple[str, str], Key]) -> None:
        head = head_of(content)
        key, version = head.key, head.metadata.resource_version
        # An object that was copied by hand has the UID of its model, and would count as that one.
        has_own_uid = head.metadata.uid and uids.setdefault((key.kind, head.metadata.uid), key) == key
        missing = {} if has_own_uid else {"uid": _uid(*key)}
        if key.namespace != head.metadata.namespace:
            missing["namespace"] = key.namespace
        if is_version(version):
            self.version = max(self.version, int(version))
        else:
            self.version += 1
            missing["resourceVersion"] = str(self.version)
        if missing:
            fields: dict[str, Any] = _fields_of(content)
            content = encoded(fields | {"metadata": {**_fields_of(fields["metadata"]), **missing}})
        self._tables[key.group, key.kind].objects[key.namespace, key.name] = content

    def _load_implied_namespaces(self) -> None:
        """A dump of pods seldom holds their Namespaces, yet they exist."""
        used = {namespace for table in self._tables.values() for namespace, _ in table.objects if namespace}
        for name in sorted({*used, *_SYSTEM_NAMESPACES} - {_KUBE_SYSTEM}):
            if self.find(Key.at(NAMESPACES, name)) is None:
                labels = {"kubernetes.io/metadata.name": name}
                metadata = {"name": name, "labels": labels}
                namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
                self._load(encoded(namespace | {"status": {"phase": "Active"}}), {})


def is_version(text: str) -> bool:
    return text.isdecimal() and len(text) <= 20


def _uid(*parts: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, "/".join(parts)))


MOST_OPEN_LISTS = 32
_SCANNED_BETWEEN_YIELDS = 500
_SELECTABLE = {
    "Node": ("spec.unschedulable",),
    "Pod": ("spec.nodeName", "spec.restartPolicy", "spec.schedulerName", "status.phase"),
    "Namespace": ("status.phase",),
    "Secret": ("type",),
    "Event": (
        "reason",
        "type",
        *(f"involvedObject.{field}" for field in ("apiVersion", "kind", "namespace", "name", "uid")),
    ),
}

_Test = Callable[[bytes], bool]


class Lister:
    """Paged lists. Every page of one list comes from the snapshot taken for its first."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._open: dict[str, tuple[int, Sequence[bytes]]] = {}
        self._numbers = count(1)

    async def page(self, resource: Resource, limit: int, token: str, labels: str, fields: str) -> bytes:
        tests = [*_label_tests(labels), *(_field_test(resource, term) for term in fields.split(",") if term)]
        number, _, start = (token or self._start(resource)).partition(":")
        if not start.isdecimal():
            raise Refused(f"invalid continue token {token!r}")
        if number not in self._open:
            raise Expired("The provided continue parameter is too old to display a consistent list result.")
        version, objects = self._open[number]
        items: list[msgspec.Raw] = []
        position = int(start)
        while position < len(objects) and not 0 < limit <= len(items):
            if all(test(objects[position]) for test in tests):
                items.append(msgspec.Raw(objects[position]))
            position += 1
            if position % _SCANNED_BETWEEN_YIELDS == 0:
                await asyncio.sleep(0)
        metadata = {"resourceVersion": str(version)}
        if position < len(objects):
            metadata["continue"] = f"{number}:{position}"
        else:
            self._open.pop(number, None)
        kind = f"{resource.kind}List"
        return encoded(
            {"apiVersion": resource.api_version, "kind": kind, "metadata": metadata, "items": items}
        )

    def _start(self, resource: Resource) -> str:
        number = str(next(self._numbers))
        self._open[number] = (self._store.version, self._store.snapshot(resource))
        if len(self._open) > MOST_OPEN_LISTS:
            del self._open[next(iter(self._open))]
        return f"{number}:0"


def _label_tests(text: str) -> list[_Test]:
    try:
        selector = Selector.parse(text)
    except ValueError as error:
        raise Refused(f"unable to parse requirement: {error}") from error
    return [lambda content: selector.matches(head_of(content).metadata.labels)] if text else []


def _field_test(resource: Resource, term: str) -> _Test:
    field, equals, wanted = term.replace("==", "=").partition("=")
    negated, field = field.endswith("!"), field.removesuffix("!")
    if not equals or field not in (
        "metadata.name",
        "metadata.namespace",
        *_SELECTABLE.get(resource.kind, ()),
    ):
        raise Refused(f"field label not supported: {field}")
    path = field.split(".")
    if field == "spec.unschedulable":
        return lambda content: (str(bool(dig(decoded(content), *path))).lower() == wanted) != negated
    # Most objects do not hold the text at all, which is far quicker to see than to decode them.
    text = encoded(wanted) if wanted else b""
    return lambda content: (text in content and (dig(decoded(content), *path) or "") == wanted) != negated
