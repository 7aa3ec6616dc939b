"""Applying the planned objects stage by stage.

An object that has to wait is left and tried again in the next round. Holding up the later stages
instead could deadlock, since one of them may hold what the awaited workload needs.
"""

import asyncio
import time
from collections.abc import Callable, Collection, Mapping
from itertools import groupby
from typing import Any

from nodeplan.addons.manifests.client_side import (
    client_side_managers,
    dry_run_as_ours,
    hand_over,
    other_conflicts,
)
from nodeplan.addons.manifests.discovery import Discovery, read_object
from nodeplan.addons.manifests.graph import Group
from nodeplan.addons.manifests.manifest import Manifest, ObjectKey
from nodeplan.addons.manifests.masking import scrubbed
from nodeplan.addons.manifests.ordering import OrderedObject, Ordering
from nodeplan.addons.manifests.readiness import deletion_of, removes_itself
from nodeplan.addons.manifests.references import NAMESPACE
from nodeplan.addons.manifests.refusals import (
    FieldConflict,
    KindNotServed,
    Refusal,
    field_conflicts,
    names_in,
)
from nodeplan.addons.manifests.request import placed, request_body
from nodeplan.addons.manifests.waiting import SHORT_PAUSE, Blockage, Dependencies, Obstacle, RemovedJobs
from nodeplan.cluster.backend.errors import (
    BackendError,
    Conflict,
    Forbidden,
    NotFound,
    Unavailable,
)
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.backend.replies import Named, decode, server_warnings
from nodeplan.kube.kinds import CRD, GroupKind, custom_resources
from nodeplan.kube.resources import Resource
from nodeplan.steps import Operation, PartOptions, Step, StepResult, StepState
from nodeplan.tasks import concurrently
from nodeplan.text import listed

_Object = dict[str, Any]
_HAND_OVER_ATTEMPTS = 5


class BeingDeleted(BackendError):
    def __init__(self, deletion: str) -> None:
        super().__init__(f"it {deletion}. Apply again once it is gone.")


class FieldsOwned(Conflict):
    def __init__(self, conflicts: list[FieldConflict]) -> None:
        named = listed(list(map(str, conflicts)))
        super().__init__(f"conflict over {named}. Drop the field, or pass --force-conflicts.")


async def send(
    backend: Backend, resource: Resource, body: _Object, *, read_first: bool, dry_run: bool, force: bool
) -> None:
    """Raises BackendError."""
    if read_first and (live := await _read(backend, resource, body)) and client_side_managers(live):
        if not force and (conflicts := await other_conflicts(backend, resource, live, body)):
            raise FieldsOwned(conflicts)
        if dry_run:
            await dry_run_as_ours(backend, resource, live, body)
            return
        await _hand_over(backend, resource, live)
    try:
        reply = await backend.apply(resource, body, dry_run=dry_run, force=force)
    except Conflict as error:
        if conflicts := field_conflicts(error):
            raise FieldsOwned(conflicts) from error
        raise
    # The server accepts a write to an object on its way out.
    if decode(reply, Named).metadata.deletion_timestamp:
        raise BeingDeleted(deletion_of(decode(reply, _Object)))


async def _read(backend: Backend, resource: Resource, named: _Object) -> _Object | None:
    metadata = named["metadata"]
    key = ObjectKey(GroupKind(resource.group, resource.kind), metadata.get("namespace", ""), metadata["name"])
    live = await read_object(backend, resource, key)
    if live and (deletion := deletion_of(live)):
        raise BeingDeleted(deletion)
    return live


async def _hand_over(backend: Backend, resource: Resource, live: _Object) -> None:
    """Its controller may be writing its status all the while."""
    for attempts_left in reversed(range(_HAND_OVER_ATTEMPTS)):
        try:
            await hand_over(backend, resource, live)
            break
        except Conflict:
            if not attempts_left:
                raise
        latest = await _read(backend, resource, live)
        if latest is None or not client_side_managers(latest):
            break
        live = latest


_LONGEST_PAUSE = 2.0
_SCHEMA_LAG_SECONDS = 5
"""How long after a CRD was written a server may still go by the old one."""


class Run:
    """One apply or dry run. `steps` and `read_again` are by `Manifest.key`."""

    def __init__(
        self,
        backend: Backend,
        discovery: Discovery,
        ordering: Ordering,
        steps: Mapping[ObjectKey, Step],
        read_again: Collection[ObjectKey],
        options: PartOptions,
        *,
        dry_run: bool,
        on_result: Callable[[StepResult], None],
        on_wait: Callable[[str], None] | None,
    ) -> None:
        self._backend = backend
        self._discovery = discovery
        self._ordering = ordering
        self._steps = steps
        self._options = options
        self._dry_run = dry_run
        self._on_result = on_result
        self._on_wait = on_wait
        self._read_again = read_again
        self._removed_jobs = RemovedJobs(backend)
        self._dependencies = Dependencies(backend, discovery, ordering, options, dry_run, self._removed_jobs)
        self._resources: dict[tuple[str, str], Resource | BackendError] = {}
        self._written_at: dict[ObjectKey, float] = {}
        self._kind_missed_at: dict[ObjectKey, float] = {}
        self._warnings: dict[ObjectKey, list[str]] = {}
        self._retried: set[ObjectKey] = set()
        self._announced: set[str] = set()

    async def finish(self) -> None:
        needed = self._needed()
        awaited = [entry for entry in needed if self._options.wait and not self._dry_run and entry.dependants]
        jobs = {
            entry.key for entry in awaited if removes_itself(entry.key.group_kind, entry.manifest.content)
        }
        async with self._removed_jobs.watching(jobs):
            await self._run_rounds(needed)

    async def _run_rounds(self, remaining: list[OrderedObject]) -> None:
        pause = SHORT_PAUSE
        while True:
            for _, stage in groupby(remaining, key=lambda entry: entry.stage):
                await self._advance(list(stage))
            remaining = [entry for entry in remaining if entry.manifest.key not in self._dependencies.ended]
            if not any(entry.manifest.key in self._steps for entry in remaining):
                return
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE)
            self._dependencies.start_round()

    def _needed(self) -> list[OrderedObject]:
        """The objects with a step, and the unchanged ones through which those depend on something."""
        needed = set(self._steps)
        groups: set[Group] = set()
        for entry in reversed(self._ordering.objects):
            for other, *_ in entry.after if entry.manifest.key in needed else ():
                if isinstance(other, Manifest):
                    needed.add(other.key)
                elif other not in groups:
                    groups.add(other)
                    needed.update(member.key for member in other.members)
        return [entry for entry in self._ordering.objects if entry.manifest.key in needed]

    async def _advance(self, stage: list[OrderedObject]) -> None:
        free = []
        for entry, obstacle in zip(stage, await self._dependencies.obstacles(stage), strict=True):
            if obstacle and obstacle.blockage is Blockage.WAITING:
                self._announce(obstacle.cause)
            elif entry.manifest.key not in self._steps:
                self._dependencies.ended[entry.manifest.key] = obstacle
            elif obstacle:
                stopped = obstacle.blockage is Blockage.STOPPED
                self._end(entry, StepState.SKIPPED if stopped else StepState.FAILED, obstacle.cause)
            elif self._dry_run and (absent := self._absent_foundation(entry)):
                self._end(entry, StepState.UNCHECKED, f"{absent} does not exist yet")
            else:
                free.append(entry)
        one_of_each = {(entry.manifest.api_version, entry.manifest.kind): entry for entry in free}
        resources = await concurrently(self._resource, one_of_each.values(), self._options.concurrency)
        self._resources = dict(zip(one_of_each, resources, strict=True))
        await concurrently(self._send, free, self._options.concurrency)

    def _absent_foundation(self, entry: OrderedObject) -> Manifest | None:
        """A new Namespace or CRD, without which the server cannot check the object at all."""
        for other, step in self._planned_before(entry):
            if step.operation is Operation.ADD and (other.group_kind == NAMESPACE or other is entry.provider):
                return other
        return None

    def _planned_before(self, entry: OrderedObject) -> list[tuple[Manifest, Step]]:
        others = (edge.other for edge in entry.after if isinstance(edge.other, Manifest))
        return [(other, self._steps[other.key]) for other in others if other.key in self._steps]

    async def _resource(self, entry: OrderedObject) -> Resource | BackendError:
        manifest, provider = entry.manifest, entry.provider
        defined = custom_resources(provider.content) if provider and provider.group_kind == CRD else []
        is_coming = not self._dry_run and any(each.api_version == manifest.api_version for each in defined)
        try:
            # Discovery lists a kind a moment after its CRD is established.
            while not (resource := await self._discovery.find_afresh(manifest.api_version, manifest.kind)):
                if not is_coming or self._dependencies.has_timed_out((manifest.api_version, manifest.kind)):
                    return KindNotServed(manifest)
                await asyncio.sleep(SHORT_PAUSE)
        except BackendError as error:
            return error
        return resource

    async def _send(self, entry: OrderedObject) -> None:
        resource = self._resources[entry.manifest.api_version, entry.manifest.kind]
        if isinstance(resource, BackendError):
            self._after_error(entry, resource)
            return
        body = request_body(placed(entry, resource, self._ordering.namespace))
        try:
            with server_warnings() as self._warnings[entry.key]:
                await send(
                    self._backend,
                    resource,
                    body,
                    read_first=entry.manifest.key in self._read_again,
                    dry_run=self._dry_run,
                    force=self._options.force_conflicts,
                )
        except BackendError as error:
            self._after_error(entry, error)
        else:
            self._written_at[entry.manifest.key] = time.monotonic()
            self._end(entry, StepState.CHECKED if self._dry_run else StepState.APPLIED)

    def _after_error(self, entry: OrderedObject, error: BackendError) -> None:
        message = scrubbed(str(error), request_body(entry))
        awaits_kind = isinstance(error, KindNotServed) and entry.may_get_its_kind_later and not entry.provider
        if self._dry_run:
            if awaits_kind:
                self._end(entry, StepState.UNCHECKED, "its kind is not served yet")
            elif cause := self._unwritten_cause(entry, error):
                self._end(entry, StepState.UNCHECKED, f"{cause} has to be applied first ({message})")
            else:
                self._end(entry, StepState.FAILED, message)
        elif not (awaits_kind or self._will_pass(entry, error)):
            unsure = " It may have been stored: plan again to see." if isinstance(error, Unavailable) else ""
            self._end(entry, StepState.FAILED, message + unsure)
        elif self._dependencies.has_timed_out(entry.key):
            self._end(entry, StepState.FAILED, f"still refused after {self._options.timeout:g} s: {message}")
        elif awaits_kind:
            self._kind_missed_at[entry.key] = time.monotonic()
            self._announce(f"waiting for the kind {entry.manifest.kind} at {entry.manifest.api_version}")
        elif entry.key not in self._retried:
            self._retried.add(entry.key)
            self._announce(f"retrying {entry.key}: {message}")

    def _unwritten_cause(self, entry: OrderedObject, error: BackendError) -> Manifest | None:
        """The dependency that a dry run probably failed for, since it was only dry-run itself."""
        for other, step in self._planned_before(entry):
            if other is entry.provider and not isinstance(error, Forbidden | Conflict):
                return other
            is_named = other.name in names_in(error)
            if step.operation is Operation.ADD and isinstance(error, Forbidden | NotFound) and is_named:
                return other
        return None

    def _will_pass(self, entry: OrderedObject, error: BackendError) -> bool:
        """A webhook can stay out of reach long after its pods are ready, until its CA is injected."""
        if (refusal := Refusal.of(error)) is not Refusal.UNKNOWN_TO_SERVER:
            return refusal is Refusal.WEBHOOK_IS_DOWN
        since = (
            self._written_at.get(entry.provider.key)
            if entry.provider
            else self._kind_missed_at.get(entry.key)
        )
        return since is not None and time.monotonic() - since < _SCHEMA_LAG_SECONDS

    def _end(self, entry: OrderedObject, state: StepState, message: str = "") -> None:
        cause = {StepState.FAILED: f"{entry.key} failed", StepState.SKIPPED: message}.get(state)
        self._dependencies.ended[entry.manifest.key] = Obstacle(Blockage.STOPPED, cause) if cause else None
        warnings = (scrubbed(text, request_body(entry)) for text in self._warnings.pop(entry.key, ()))
        self._on_result(StepResult(self._steps[entry.manifest.key], state, message, tuple(warnings)))

    def _announce(self, sentence: str) -> None:
        if sentence and self._on_wait and sentence not in self._announced:
            self._announced.add(sentence)
            self._on_wait(sentence)
