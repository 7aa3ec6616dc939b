"""The objects, their versions and their recent history. Kept as JSON, a fraction of the size of dicts."""

import asyncio
import uuid
from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import takewhile
from typing import Any

import msgspec

from nodeplan.cluster.backend.errors import Expired, NotFound, Refused
from nodeplan.cluster.backend.mock._objects import Key, Object, decoded, encoded, head_of, now
from nodeplan.kube.resources import NAMESPACES, Resource

HISTORY = 10_000
"""Changes of one kind that a watch can lag behind."""

_SYSTEM_NAMESPACES = ("default", "kube-node-lease", "kube-public")
_KUBE_SYSTEM = "kube-system"
"""Its UID tells one cluster from another, so the mock never makes one up."""
_fields_of = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class _Table:
    """One kind."""

    def __init__(self) -> None:
        self.objects: dict[tuple[str, str], bytes] = {}
        self.history: deque[tuple[int, bytes, bytes]] = deque(maxlen=HISTORY)
        self.forgotten_up_to = 0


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
