"""What stands between an object and its turn: a dependency that has failed, or is not there yet."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection, Hashable
from contextlib import aclosing, asynccontextmanager, suppress
from enum import IntEnum
from typing import Any, NamedTuple

from nodeplan.addons.manifests.discovery import Discovery, read_object
from nodeplan.addons.manifests.graph import Group, Wait
from nodeplan.addons.manifests.manifest import Manifest, ObjectKey
from nodeplan.addons.manifests.ordering import OrderedObject, Ordering
from nodeplan.addons.manifests.readiness import Unready, has_finished, has_readiness, removes_itself, unready
from nodeplan.addons.manifests.request import placed
from nodeplan.cluster.backend.errors import BackendError, Unavailable
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.backend.replies import RawPage, WatchEvent, decode
from nodeplan.kube.kinds import GroupKind, dig_text
from nodeplan.kube.resources import JOBS
from nodeplan.steps import PartOptions
from nodeplan.tasks import concurrently

# `ttlSecondsAfterFinished` removes a failed Job too, so only a watch tells how one ended.
_WATCH_LAG_SECONDS = 10
"""How long after a read has missed a Job the watch may still bring its deletion."""
_RECONNECT_SECONDS = 1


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
                async with asyncio.timeout(_WATCH_LAG_SECONDS):
                    last = await asyncio.shield(self._last[key])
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
                        event = decode(line, WatchEvent[dict[str, Any]])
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


SHORT_PAUSE = 0.05


class Blockage(IntEnum):
    WAITING = 1
    FAILED = 2
    """The wait itself failed."""
    STOPPED = 3
    """Something that comes before was not applied."""


class Obstacle(NamedTuple):
    blockage: Blockage
    cause: str


class Dependencies:
    """Checks each dependency at most once a round, however many objects wait for it."""

    def __init__(
        self,
        backend: Backend,
        discovery: Discovery,
        ordering: Ordering,
        options: PartOptions,
        dry_run: bool,
        removed_jobs: RemovedJobs,
    ) -> None:
        self.ended: dict[ObjectKey, Obstacle | None] = {}
        """By `Manifest.key`: None for an object that is in place, else what its dependants run into."""
        self._backend = backend
        self._discovery = discovery
        self._options = options
        self._removed_jobs = removed_jobs
        self._namespace = ordering.namespace
        self._entries = {entry.manifest.key: entry for entry in ordering.objects}
        self._skipped_waits = (
            set(Wait) if dry_run else {Wait.EXISTS} if options.wait else {Wait.EXISTS, Wait.READY}
        )
        self._checked: dict[tuple[Manifest | Group, Wait], Obstacle | None] = {}
        self._waiting_since: dict[Hashable, float] = {}

    def start_round(self) -> None:
        self._checked = {
            subject: obstacle
            for subject, obstacle in self._checked.items()
            if obstacle is None or obstacle.blockage is not Blockage.WAITING
        }

    def has_timed_out(self, subject: Hashable) -> bool:
        """The clock of each subject starts when it is first asked about."""
        now = time.monotonic()
        return 0 < self._options.timeout <= now - self._waiting_since.setdefault(subject, now)

    async def obstacles(self, stage: list[OrderedObject]) -> list[Obstacle | None]:
        """The worst obstacle of each object. Those of earlier stages must have had their turn."""
        subjects = dict.fromkeys((edge.other, edge.wait) for entry in stage for edge in entry.after)
        groups = [(other, wait) for other, wait in subjects if isinstance(other, Group)]
        groups = [subject for subject in groups if subject not in self._checked]
        singles = dict.fromkeys((other, wait) for other, wait in subjects if isinstance(other, Manifest))
        singles |= dict.fromkeys((member, wait) for group, wait in groups for member in group.members)
        unchecked = [subject for subject in singles if subject not in self._checked]
        obstacles = await concurrently(
            lambda subject: self._check(*subject), unchecked, self._options.concurrency
        )
        self._checked.update(zip(unchecked, obstacles, strict=True))
        for group, wait in groups:
            self._checked[group, wait] = _worst([self._checked[member, wait] for member in group.members])
        return [_worst([self._checked[edge.other, edge.wait] for edge in entry.after]) for entry in stage]

    async def _check(self, other: Manifest, wait: Wait) -> Obstacle | None:
        if other.key not in self.ended:
            return Obstacle(Blockage.WAITING, "")
        if self.ended[other.key] or wait in self._skipped_waits or not has_readiness(other.group_kind):
            return self.ended[other.key]
        entry = self._entries[other.key]
        while lack := await self._lack(entry):
            if lack.final:
                return Obstacle(Blockage.FAILED, f"it needs {entry.key}, but {lack.cause}")
            if self.has_timed_out((entry.key, wait)):
                fix = "`nodeplan apply --timeout` waits longer"
                fix += ", and --no-wait not at all" if wait is Wait.READY else ""
                waited = f"{self._options.timeout:g} s"
                return Obstacle(
                    Blockage.FAILED, f"{entry.key} was not {wait} in {waited}: {lack.cause}. {fix}."
                )
            # A CRD needs nothing that comes later, so it may hold up the stage and keep the order exact.
            if wait is not Wait.ESTABLISHED:
                return Obstacle(Blockage.WAITING, f"waiting for {entry.key}: {lack.cause}")
            await asyncio.sleep(SHORT_PAUSE)
        return None

    async def _lack(self, entry: OrderedObject) -> Unready | None:
        manifest, key = entry.manifest, entry.key
        try:
            resource = await self._discovery.find_afresh(manifest.api_version, manifest.kind)
            if resource is None:
                return Unready("its kind is no longer served", final=True)
            live = await read_object(self._backend, resource, placed(entry, resource, self._namespace).key)
        except BackendError as error:
            return Unready(f"it cannot be read ({error})", final=not isinstance(error, Unavailable))
        if live is not None:
            return unready(key.group_kind, live)
        if removes_itself(key.group_kind, manifest.content):
            return await self._removed_jobs.lack_of(key)
        return Unready("it has been deleted", final=True)


def _worst(obstacles: list[Obstacle | None]) -> Obstacle | None:
    return max(filter(None, obstacles), default=None)
