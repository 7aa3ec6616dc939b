"""How a Job ended that has removed itself. `ttlSecondsAfterFinished` removes a failed one just the same."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any

import msgspec

from nodeplan.addons.manifests.manifest import ObjectKey
from nodeplan.addons.manifests.readiness import Unready, has_finished, unready
from nodeplan.cluster.backend.errors import BackendError, Unavailable
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.backend.replies import RawPage, decode
from nodeplan.kube.kinds import GroupKind, dig_text
from nodeplan.kube.resources import JOBS

_WATCH_LAG_SECONDS = 10
"""How long after a read has missed a Job the watch may still bring its deletion."""
_RECONNECT_SECONDS = 1


class _Event(msgspec.Struct):
    type: str
    object: dict[str, Any]


class RemovedJobs:
    """Polling can miss a Job's end, but the watch event of its deletion has its last status."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._last: dict[ObjectKey, asyncio.Future[dict[str, Any] | None]] = {}
        self._failure = ""

    @asynccontextmanager
    async def watching(self, keys: Collection[ObjectKey]) -> AsyncIterator[None]:
        """To be entered before those Jobs are sent."""
        self._last = {key: asyncio.get_running_loop().create_future() for key in keys}
        watch = None
        try:
            if keys:
                page = decode(await self._backend.list_page(JOBS, limit=1), RawPage)
                watch = asyncio.create_task(self._watch(page.metadata.resource_version))
        except BackendError as error:
            self._give_up(error)
        try:
            yield
        finally:
            if watch:
                watch.cancel()
                await asyncio.wait([watch])

    async def lack_of(self, key: ObjectKey) -> Unready | None:
        """For a Job that is gone."""
        last = None
        if key in self._last:
            with suppress(TimeoutError):
                last = await asyncio.wait_for(asyncio.shield(self._last[key]), _WATCH_LAG_SECONDS)
        if last is None:
            cause = f" ({self._failure})" if self._failure else ""
            fix = "Raise its ttlSecondsAfterFinished"
            return Unready(f"it has removed itself, and how it ended is unknown{cause}. {fix}.", final=True)
        if has_finished(last):
            return unready(key.group_kind, last)
        return Unready("it was deleted before it finished", final=True)

    async def _watch(self, version: str) -> None:
        while True:
            try:
                async with aclosing(self._backend.watch(JOBS, version)) as events:
                    async for line in events:
                        event = decode(line, _Event)
                        version = dig_text(event.object, "metadata", "resourceVersion") or version
                        if event.type == "DELETED":
                            self._keep(event.object)
            except Unavailable:
                await asyncio.sleep(_RECONNECT_SECONDS)
            except BackendError as error:
                return self._give_up(error)

    def _keep(self, job: dict[str, Any]) -> None:
        name = (dig_text(job, "metadata", field) for field in ("namespace", "name"))
        if (key := ObjectKey(GroupKind(JOBS.group, JOBS.kind), *name)) in self._last:
            # A later Job of the same name replaces an earlier one.
            if self._last[key].done():
                self._last[key] = asyncio.get_running_loop().create_future()
            self._last[key].set_result(job)

    def _give_up(self, error: BackendError) -> None:
        self._failure = str(error)
        for last in self._last.values():
            if not last.done():
                last.set_result(None)
