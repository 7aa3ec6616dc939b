"""The mock with the handles by which a test plays the rest of the world: other writers, and faults.

conftest.py puts it in the place of `MockBackend`, so that the mocks which the product opens have them too.
"""

import asyncio
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from nodeplan.cluster.backend.mock import _managed_fields, _writing
from nodeplan.cluster.backend.mock._controllers import Controllers
from nodeplan.cluster.backend.mock._objects import Key, decoded, encoded, head_of
from nodeplan.cluster.backend.mock.backend import MockBackend
from nodeplan.cluster.backend.protocol import grace_option
from nodeplan.kube.resources import PODS

_OTHER_WRITER = "someone-else"


class Write(NamedTuple):
    """One write request, whether it was stored, refused or a dry run."""

    verb: str
    resource: object
    name: str
    namespace: str
    body: dict
    """A JSON patch is under `operations`."""
    dry_run: bool


@dataclass
class _Fault:
    verb: str
    error: Exception
    name: str | None
    resource: object
    times: int | None
    stored: bool


class PlayedMock(MockBackend):
    def __init__(self, *arguments, controllers=True, **options):
        super().__init__(*arguments, **options)
        self.writes, self._faults = [], []
        if not controllers:
            self._controllers.after_eviction = self._controllers.after_patch = lambda key: nullcontext()

    def delay_pod_starts(self, seconds):
        """A pod that the mock places gets ready that much later. It needs a running event loop then."""
        start = partial(Controllers.start, self._controllers)

        def later(*pod):
            asyncio.get_running_loop().call_later(seconds, start, *pod)

        self._controllers.start = later if seconds else start

    # What other people and programs do. None of it is a request: it ignores read-only and faults.

    def read(self, resource, name, namespace=""):
        return decoded(self._store.get(Key.at(resource, name, namespace)))

    def put(self, content, *, manager=_OTHER_WRITER):
        """Creates or replaces an object, status included, unchecked. Another UID makes it another object."""
        store, new = self._store, decoded(encoded(content))
        key = head_of(encoded(new)).key
        old = decoded(store.find(key) or b"{}")
        if old and new["metadata"].get("uid") not in (None, old["metadata"]["uid"]):
            store.remove(key)
            old = {}
        if old:
            kept = ("uid", "creationTimestamp", "managedFields")
            inherited = {field: old["metadata"][field] for field in kept if field in old["metadata"]}
            version = {"resourceVersion": old["metadata"]["resourceVersion"]}
            new["metadata"] = inherited | new["metadata"] | version
        store.save(key, _managed_fields.updated(old, new, manager))
        self._controllers.schedule()

    def edit(self, resource, name, patch, namespace="", *, manager=_OTHER_WRITER):
        """Sends a JSON merge patch, as `kubectl label` does."""
        key = Key.at(resource, name, namespace)
        with self._controllers.after_patch(key):
            _writing.patch(self._store, key, decoded(encoded(patch)), manager, dry_run=False)

    def delete(self, resource, name, namespace=""):
        self._store.remove(Key.at(resource, name, namespace))

    def fail(self, verb, error, *, name=None, resource=None, times=None, stored=False):
        """Makes matching requests raise the error: that many times, or until `heal`. Open watches break too.

        With `stored`, a write takes effect and only its answer is lost.
        """
        self._faults.append(_Fault(verb, error, name, resource, times, stored))
        self._store.wake_watchers()

    def heal(self):
        self._faults.clear()

    # The protocol, with the faults and the record of writes.

    async def list_page(self, resource, **options):
        await self._check("list", resource)
        return await super().list_page(resource, **options)

    async def get(self, resource, name, namespace=""):
        await self._check("get", resource, name)
        return await super().get(resource, name, namespace)

    async def _changes(self, resource, version):
        await self._check("watch", resource)
        return await super()._changes(resource, version)

    async def discover(self, api_version):
        await self._check("discover", None, api_version)
        return await super().discover(api_version)

    async def openapi(self, api_version):
        await self._check("openapi", None, api_version)
        return await super().openapi(api_version)

    async def api_versions(self):
        await self._check("discover", None)
        return await super().api_versions()

    async def patch(self, resource, name, patch, namespace="", *, dry_run=False):
        body = {"operations": patch} if isinstance(patch, list) else patch
        async with self._noting("patch", resource, name, namespace, body, dry_run):
            return await super().patch(resource, name, patch, namespace, dry_run=dry_run)

    async def create(self, resource, manifest):
        async with self._noting("create", resource, *_address(manifest), manifest, False):
            return await super().create(resource, manifest)

    async def apply(self, resource, manifest, *, dry_run=False, force=False):
        async with self._noting("apply", resource, *_address(manifest), manifest, dry_run):
            return await super().apply(resource, manifest, dry_run=dry_run, force=force)

    async def evict(self, namespace, name, uid, grace_period=None, *, dry_run=False):
        async with self._noting(
            "evict", PODS, name, namespace, {"uid": uid, **grace_option(grace_period)}, dry_run
        ):
            await super().evict(namespace, name, uid, grace_period, dry_run=dry_run)

    async def _delete(self, resource, name, namespace, uid):
        async with self._noting("delete", resource, name, namespace, {"uid": uid}, False):
            await super()._delete(resource, name, namespace, uid)

    @asynccontextmanager
    async def _noting(self, verb, resource, name, namespace, body, dry_run):
        self.require_writable()
        key = Key.at(resource, name, namespace or self.target.namespace)
        self.writes.append(Write(verb, resource, name, key.namespace, decoded(encoded(body)), dry_run))
        await self._check(verb, resource, name)
        yield
        await self._check(verb, resource, name, stored=True)

    async def _check(self, verb, resource, name="", *, stored=False):
        for fault in self._faults:
            matches = fault.name in (None, name) and fault.resource in (None, resource)
            if matches and (fault.verb, fault.stored) == (verb, stored) and fault.times != 0:
                if fault.times is not None:
                    fault.times -= 1
                fault.error.maybe_stored |= stored
                await asyncio.sleep(0)
                raise fault.error.with_traceback(None)


def _address(manifest):
    metadata = manifest.get("metadata") or {}
    return metadata.get("name") or "", metadata.get("namespace") or ""
