"""A cluster in memory, behind the backend protocol."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import msgspec

from nodeplan.cluster.backend.errors import Refused
from nodeplan.cluster.backend.mock import _discovery, _eviction, _writing
from nodeplan.cluster.backend.mock._controllers import Controllers
from nodeplan.cluster.backend.mock._dump import read_dump
from nodeplan.cluster.backend.mock._objects import Key, Object, decoded, encoded
from nodeplan.cluster.backend.mock._store import Lister, Store, is_version
from nodeplan.cluster.backend.protocol import FIELD_MANAGER, Backend, Patch, Target
from nodeplan.kube.kinds import dig_text
from nodeplan.kube.resources import PODS, Resource

_EVENTS_BETWEEN_YIELDS = 200


class MockBackend(Backend):
    """Holds the given objects as they are. It fills in missing UIDs, resourceVersions and Namespaces.

    An evicted pod is replaced and a Deployment follows its replica count.
    """

    def __init__(
        self, objects: Iterable[Mapping[str, Any]] = (), *, name: str = "mock", read_only: bool = False
    ) -> None:
        super().__init__(Target(context=name, server=f"mock://{name}", live=False), read_only=read_only)
        self._load(map(encoded, objects))

    @classmethod
    def from_file(cls, path: Path | str, *more: Path | str, read_only: bool = False) -> Self:
        """Opens a snapshot or a dump, in one or more files, folders or archives. Raises InputError."""
        backend = cls(read_only=read_only)
        objects, backend.coverage = read_dump([Path(each) for each in (path, *more)])
        backend._load(objects)
        return backend

    def _load(self, state: Iterable[bytes]) -> None:
        self._store = Store(state)
        self._lister = Lister(self._store)
        self._controllers = Controllers(self._store)

    async def close(self) -> None:
        """Ends the open watches. The cluster lives on and can be used again."""
        self._store.wake_watchers()
        self._store.watchers.clear()

    async def list_page(
        self,
        resource: Resource,
        *,
        limit: int,
        page_token: str = "",
        label_selector: str = "",
        field_selector: str = "",
    ) -> bytes:
        await _travel()
        _discovery.require_served(self._store, resource)
        return await self._lister.page(resource, limit, page_token, label_selector, field_selector)

    async def get(self, resource: Resource, name: str, namespace: str = "") -> bytes:
        await _travel()
        return self._store.get(Key.at(resource, name, namespace))

    async def watch(self, resource: Resource, resource_version: str) -> AsyncGenerator[bytes, None]:
        if resource_version in ("", "0"):
            version = self._store.version
            changes = [(version, b"ADDED", content) for content in self._store.snapshot(resource)]
        elif is_version(resource_version):
            version, changes = int(resource_version), []
        else:
            raise Refused(f"invalid resource version {resource_version!r}")
        woken = asyncio.Event()
        woken.set()
        self._store.watchers.add(woken)
        try:
            while True:
                for number, (_, change, content) in enumerate(changes, 1):
                    yield b'{"type":"%b","object":%b}' % (change, content)
                    if number % _EVENTS_BETWEEN_YIELDS == 0:
                        await asyncio.sleep(0)
                await woken.wait()
                woken.clear()
                changes = await self._changes(resource, version)
                if woken not in self._store.watchers:
                    return
                version = max(version, self._store.version)
        finally:
            self._store.watchers.discard(woken)

    async def _changes(self, resource: Resource, version: int) -> list[tuple[int, bytes, bytes]]:
        await _travel()
        return self._store.changes_after(resource, version)

    async def discover(self, api_version: str) -> Sequence[Resource]:
        await _travel()
        return _discovery.served(self._store, api_version)

    async def openapi(self, api_version: str) -> bytes:
        await _travel()
        return _discovery.openapi(self._store, api_version)

    async def server_version(self) -> str:
        return self.coverage.header.server_version if self.coverage and self.coverage.header else ""

    async def api_versions(self) -> Sequence[str]:
        await _travel()
        return _discovery.api_versions(self._store)

    async def patch(
        self, resource: Resource, name: str, patch: Patch, namespace: str = "", *, dry_run: bool = False
    ) -> bytes:
        key = await self._address(resource, name, namespace)
        changes = msgspec.json.decode(encoded(patch))
        with self._controllers.after_patch(key):
            return _writing.patch(self._store, key, changes, FIELD_MANAGER, dry_run=dry_run)

    async def create(self, resource: Resource, manifest: Mapping[str, Any]) -> bytes:
        key, body = await self._received(resource, manifest)
        return _writing.create(self._store, key, body, FIELD_MANAGER)

    async def _delete(self, resource: Resource, name: str, namespace: str, uid: str) -> None:
        key = await self._address(resource, name, namespace)
        self._store.require_uid(key, uid)
        self._store.remove(key)

    async def apply(
        self, resource: Resource, manifest: Mapping[str, Any], *, dry_run: bool = False, force: bool = False
    ) -> bytes:
        key, body = await self._received(resource, manifest)
        return _writing.apply(self._store, key, body, FIELD_MANAGER, dry_run=dry_run, force=force)

    async def evict(
        self, namespace: str, name: str, uid: str, grace_period: int | None = None, *, dry_run: bool = False
    ) -> None:
        key = await self._address(PODS, name, namespace)
        with self._controllers.after_eviction(key):
            _eviction.evict(self._store, key, uid, dry_run=dry_run)

    async def _received(self, resource: Resource, manifest: Mapping[str, Any]) -> tuple[Key, Object]:
        body = decoded(encoded(manifest))
        name, namespace = (dig_text(body, "metadata", field) for field in ("name", "namespace"))
        key = await self._address(resource, name, namespace)
        _discovery.require_served(self._store, resource)
        return key, body

    async def _address(self, resource: Resource, name: str, namespace: str) -> Key:
        """The key of the object that a write is for. Every write passes here."""
        self.require_writable()
        await _travel()
        return Key.at(resource, name, namespace or self.target.namespace)


async def _travel() -> None:
    """Lets other tasks run while a request is under way, as over a network."""
    await asyncio.sleep(0)
