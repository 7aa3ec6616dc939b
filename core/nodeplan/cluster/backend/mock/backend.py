"""The mock behind the backend protocol, and the handles by which its user plays the rest of the world."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypeVar

from nodeplan.cluster.backend.errors import BackendError, Refused
from nodeplan.cluster.backend.mock import _discovery, _eviction, _writing
from nodeplan.cluster.backend.mock._controllers import Controllers
from nodeplan.cluster.backend.mock._objects import Key, decoded, encoded
from nodeplan.cluster.backend.mock._state_file import read_state
from nodeplan.cluster.backend.mock._store import Lister, Store, is_version
from nodeplan.cluster.backend.protocol import FIELD_MANAGER, Backend, Patch, Target, grace_option
from nodeplan.kube.kinds import dig_text
from nodeplan.kube.resources import PODS, Resource

Verb = Literal["list", "get", "watch", "discover", "openapi", "patch", "apply", "evict", "create", "delete"]


class Write(NamedTuple):
    """One write request, whether it was stored, refused or a dry run."""

    verb: Verb
    resource: Resource
    name: str
    namespace: str
    body: Mapping[str, Any]
    """A JSON patch is under `operations`."""
    dry_run: bool


@dataclass(slots=True)
class Fault:
    verb: Verb
    error: BackendError
    name: str | None
    resource: Resource | None
    times: int | None
    stored: bool


def raise_fault(
    faults: list[Fault], verb: Verb, resource: Resource | None, name: str, *, stored: bool
) -> None:
    for fault in faults:
        matches = fault.name in (None, name) and fault.resource in (None, resource)
        if matches and (fault.verb, fault.stored) == (verb, stored) and fault.times != 0:
            if fault.times is not None:
                fault.times -= 1
            fault.error.maybe_stored |= stored
            raise fault.error.with_traceback(None)


_OTHER_WRITER = "someone-else"
_EVENTS_BETWEEN_YIELDS = 200
_Result = TypeVar("_Result")


class MockBackend(Backend):
    """Holds the given objects as they are. It fills in missing UIDs, resourceVersions and Namespaces.

    With `controllers`, an evicted pod is replaced and a Deployment follows its replica count.
    """

    def __init__(
        self,
        objects: Iterable[Mapping[str, Any]] = (),
        *,
        name: str = "mock",
        read_only: bool = False,
        controllers: bool = True,
    ) -> None:
        super().__init__(Target(context=name, server=f"mock://{name}", live=False), read_only=read_only)
        self.writes: list[Write] = []
        self._faults: list[Fault] = []
        self._has_controllers = controllers
        self._load(map(encoded, objects))

    @classmethod
    def from_file(cls, path: Path | str, *, read_only: bool = False) -> Self:
        """From the output of `kubectl get nodes,pods,… -A -o yaml` or `json`. Raises InputError."""
        backend = cls(read_only=read_only)
        backend._load(read_state(Path(path)))
        return backend

    def _load(self, state: Iterable[bytes]) -> None:
        self._store = Store(state)
        self._lister = Lister(self._store)
        self._controllers = Controllers(self._store, is_on=self._has_controllers)

    def delay_pod_starts(self, seconds: float) -> None:
        """A pod that the mock places gets ready that much later. It needs a running event loop then."""
        self._controllers.start_delay = seconds

    # What other people and programs do. None of it is a request: it ignores read-only and faults.

    def read(self, resource: Resource, name: str, namespace: str = "") -> dict[str, Any]:
        """A copy of what is stored. Raises NotFound."""
        return decoded(self._store.get(Key.at(resource, name, namespace)))

    def put(self, content: Mapping[str, Any], *, manager: str = _OTHER_WRITER) -> None:
        """Create or replace an object, status included, unchecked. Another UID makes it another object."""
        _writing.put(self._store, content, manager)
        self._controllers.schedule()

    def edit(
        self,
        resource: Resource,
        name: str,
        patch: Mapping[str, Any],
        namespace: str = "",
        *,
        manager: str = _OTHER_WRITER,
    ) -> None:
        """A JSON merge patch, as `kubectl label` sends one."""
        key = Key.at(resource, name, namespace)
        with self._controllers.after_patch(key):
            _writing.patch(self._store, key, decoded(encoded(patch)), manager, dry_run=False)

    def delete(self, resource: Resource, name: str, namespace: str = "") -> None:
        self._store.remove(Key.at(resource, name, namespace))

    def fail(
        self,
        verb: Verb,
        error: BackendError,
        *,
        name: str | None = None,
        resource: Resource | None = None,
        times: int | None = None,
        stored: bool = False,
    ) -> None:
        """Make matching requests raise the error: that many times, or until `heal`. Open watches break too.

        With `stored`, a write takes effect and only its answer is lost.
        """
        self._faults.append(Fault(verb, error, name, resource, times, stored))
        self._store.wake_watchers()

    def heal(self) -> None:
        self._faults.clear()

    # The protocol.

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
        await self._receive("list", resource)
        _discovery.require_served(self._store, resource)
        return await self._lister.page(resource, limit, page_token, label_selector, field_selector)

    async def get(self, resource: Resource, name: str, namespace: str = "") -> bytes:
        await self._receive("get", resource, name)
        return self._store.get(Key.at(resource, name, namespace))

    async def watch(self, resource: Resource, resource_version: str) -> AsyncGenerator[bytes, None]:
        await self._receive("watch", resource)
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
                await self._receive("watch", resource)
                if woken not in self._store.watchers:
                    return
                changes = self._store.changes_after(resource, version)
                version = max(version, self._store.version)
        finally:
            self._store.watchers.discard(woken)

    async def discover(self, api_version: str) -> Sequence[Resource]:
        await self._receive("discover", None, api_version)
        return _discovery.served(self._store, api_version)

    async def openapi(self, api_version: str) -> bytes:
        await self._receive("openapi", None, api_version)
        return _discovery.openapi(self._store, api_version)

    async def api_versions(self) -> Sequence[str]:
        await self._receive("discover", None)
        return _discovery.api_versions(self._store)

    async def patch(
        self, resource: Resource, name: str, patch: Patch, namespace: str = "", *, dry_run: bool = False
    ) -> bytes:
        body = decoded(encoded({"operations": patch} if isinstance(patch, list) else patch))
        changes = body["operations"] if isinstance(patch, list) else body

        def perform(key: Key) -> bytes:
            with self._controllers.after_patch(key):
                return _writing.patch(self._store, key, changes, FIELD_MANAGER, dry_run=dry_run)

        key = Key.at(resource, name, namespace or self.target.namespace)
        return await self._write(Write("patch", resource, name, key.namespace, body, dry_run), perform)

    async def create(self, resource: Resource, manifest: Mapping[str, Any]) -> bytes:
        write = self._write_of("create", resource, manifest, dry_run=False)

        def perform(key: Key) -> bytes:
            _discovery.require_served(self._store, resource)
            return _writing.create(self._store, key, dict(write.body), FIELD_MANAGER)

        return await self._write(write, perform)

    async def _delete(self, resource: Resource, name: str, namespace: str, uid: str) -> None:
        write = Write("delete", resource, name, namespace or self.target.namespace, {"uid": uid}, False)
        await self._write(write, lambda key: _writing.delete(self._store, key, uid))

    async def apply(
        self, resource: Resource, manifest: Mapping[str, Any], *, dry_run: bool = False, force: bool = False
    ) -> bytes:
        write = self._write_of("apply", resource, manifest, dry_run)
        body = dict(write.body)

        def perform(key: Key) -> bytes:
            _discovery.require_served(self._store, resource)
            return _writing.apply(self._store, key, body, FIELD_MANAGER, dry_run=dry_run, force=force)

        return await self._write(write, perform)

    async def evict(
        self, namespace: str, name: str, uid: str, grace_period: int | None = None, *, dry_run: bool = False
    ) -> None:
        def perform(key: Key) -> None:
            with self._controllers.after_eviction(key):
                _eviction.evict(self._store, key, uid, dry_run=dry_run)

        options = {"uid": uid, **grace_option(grace_period)}
        await self._write(Write("evict", PODS, name, namespace, options, dry_run), perform)

    def _write_of(self, verb: Verb, resource: Resource, manifest: Mapping[str, Any], dry_run: bool) -> Write:
        body = decoded(encoded(manifest))
        namespace = dig_text(body, "metadata", "namespace") or self.target.namespace
        key = Key.at(resource, dig_text(body, "metadata", "name"), namespace)
        return Write(verb, resource, key.name, key.namespace, body, dry_run)

    async def _write(self, write: Write, perform: Callable[[Key], _Result]) -> _Result:
        self.require_writable()
        self.writes.append(write)
        await self._receive(write.verb, write.resource, write.name)
        result = perform(Key.at(write.resource, write.name, write.namespace))
        raise_fault(self._faults, write.verb, write.resource, write.name, stored=True)
        return result

    async def _receive(self, verb: Verb, resource: Resource | None, name: str = "") -> None:
        # As over a network, other tasks run while a request is under way.
        await asyncio.sleep(0)
        raise_fault(self._faults, verb, resource, name, stored=False)
