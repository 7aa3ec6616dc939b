"""Applying the planned objects stage by stage.

An object that has to wait is left and tried again in the next round. Holding up the later stages
instead could deadlock, since one of them may hold what the awaited workload needs.
"""

import asyncio
import re
import time
from collections.abc import Callable, Mapping
from itertools import groupby

from nodeplan.backend.errors import BackendError, Conflict, Forbidden, NotFound, Unavailable
from nodeplan.backend.protocol import Backend
from nodeplan.backend.replies import server_warnings
from nodeplan.kube.kinds import CRD, custom_resources
from nodeplan.kube.resources import Resource
from nodeplan.manifests.comparing import field_conflicts, not_served, request_body
from nodeplan.manifests.discovery import Discovery
from nodeplan.manifests.graph import Group
from nodeplan.manifests.manifest import Manifest, ObjectKey
from nodeplan.manifests.masking import scrubbed
from nodeplan.manifests.ordering import OrderedObject, Ordering
from nodeplan.manifests.references import NAMESPACE
from nodeplan.manifests.waiting import SHORT_PAUSE, Dependencies, Obstacle, Severity
from nodeplan.steps import Operation, PartOptions, Step, StepResult, StepState
from nodeplan.tasks import concurrently
from nodeplan.text import listed

_LONGEST_PAUSE = 2.0
_WEBHOOK_IS_DOWN = re.compile(r"failed calling webhook|conversion webhook for .* failed")
_SCHEMA_LAG_SECONDS = 5
"""How long after a CRD was written a server may still go by the old one."""


class Run:
    """One apply or dry run. `steps` is by `Manifest.key`."""

    def __init__(
        self,
        backend: Backend,
        discovery: Discovery,
        ordering: Ordering,
        steps: Mapping[ObjectKey, Step],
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
        self._dependencies = Dependencies(backend, discovery, ordering, options, dry_run)
        self._resources: dict[tuple[str, str], Resource | BackendError] = {}
        self._written_at: dict[ObjectKey, float] = {}
        self._warnings: dict[ObjectKey, list[str]] = {}
        self._retried: set[ObjectKey] = set()
        self._announced: set[str] = set()

    async def finish(self) -> None:
        remaining, pause = self._needed(), SHORT_PAUSE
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
            if obstacle and obstacle.severity is Severity.WAITING:
                self._announce(obstacle.cause)
            elif entry.manifest.key not in self._steps:
                self._dependencies.ended[entry.manifest.key] = obstacle
            elif obstacle:
                stopped = obstacle.severity is Severity.STOPPED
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
                    return NotFound(not_served(manifest))
                await asyncio.sleep(SHORT_PAUSE)
        except BackendError as error:
            return error
        return resource

    async def _send(self, entry: OrderedObject) -> None:
        resource = self._resources[entry.manifest.api_version, entry.manifest.kind]
        if isinstance(resource, BackendError):
            self._after_error(entry, resource)
            return
        force = self._options.force_conflicts
        try:
            with server_warnings() as self._warnings[entry.key]:
                await self._backend.apply(resource, request_body(entry), dry_run=self._dry_run, force=force)
        except BackendError as error:
            self._after_error(entry, error)
        else:
            self._written_at[entry.manifest.key] = time.monotonic()
            self._end(entry, StepState.CHECKED if self._dry_run else StepState.APPLIED)

    def _after_error(self, entry: OrderedObject, error: BackendError) -> None:
        message = scrubbed(str(error), request_body(entry))
        if conflicts := field_conflicts(error):
            message = f"conflict over {listed(conflicts)}. Drop the field, or pass --force-conflicts."
            self._end(entry, StepState.FAILED, message)
        elif self._dry_run:
            if cause := self._unwritten_cause(entry, error):
                self._end(entry, StepState.UNCHECKED, f"{cause} has to be applied first ({message})")
            else:
                self._end(entry, StepState.FAILED, message)
        elif not self._will_pass(entry, error):
            unsure = " It may have been stored: plan again to see." if isinstance(error, Unavailable) else ""
            self._end(entry, StepState.FAILED, message + unsure)
        elif self._dependencies.has_timed_out(entry.key):
            self._end(entry, StepState.FAILED, f"still refused after {self._options.timeout:g} s: {message}")
        elif entry.key not in self._retried:
            self._retried.add(entry.key)
            self._announce(f"retrying {entry.key}: {message}")

    def _unwritten_cause(self, entry: OrderedObject, error: BackendError) -> Manifest | None:
        """The dependency that a dry run probably failed for, since it was only dry-run itself."""
        for other, step in self._planned_before(entry):
            if other is entry.provider and not isinstance(error, Forbidden | Conflict):
                return other
            is_named = other.name in re.split(r'[\s"/,]+', str(error))
            if step.operation is Operation.ADD and isinstance(error, Forbidden | NotFound) and is_named:
                return other
        return None

    def _will_pass(self, entry: OrderedObject, error: BackendError) -> bool:
        """A webhook can stay out of reach long after its pods are ready, until its CA is injected."""
        if _WEBHOOK_IS_DOWN.search(str(error)):
            return True
        written_at = self._written_at.get(entry.provider.key) if entry.provider else None
        is_fresh = written_at is not None and time.monotonic() - written_at < _SCHEMA_LAG_SECONDS
        is_unknown = isinstance(error, NotFound) and error.status.get("code") == 404
        return is_fresh and (is_unknown or "field not declared in schema" in str(error))

    def _end(self, entry: OrderedObject, state: StepState, message: str = "") -> None:
        cause = {StepState.FAILED: f"{entry.key} failed", StepState.SKIPPED: message}.get(state)
        self._dependencies.ended[entry.manifest.key] = Obstacle(Severity.STOPPED, cause) if cause else None
        warnings = (scrubbed(text, request_body(entry)) for text in self._warnings.pop(entry.key, ()))
        self._on_result(StepResult(self._steps[entry.manifest.key], state, message, tuple(warnings)))

    def _announce(self, sentence: str) -> None:
        if sentence and self._on_wait and sentence not in self._announced:
            self._announced.add(sentence)
            self._on_wait(sentence)
