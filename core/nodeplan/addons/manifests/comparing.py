"""Comparing manifests with a cluster. Sends reads and dry runs only."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from nodeplan.addons.manifests.client_side import (
    LAST_APPLIED,
    as_ours,
    client_side_managers,
    dry_run_as_ours,
    other_conflicts,
)
from nodeplan.addons.manifests.discovery import Discovery, read_at_once, read_object
from nodeplan.addons.manifests.manifest import Manifest, ObjectKey
from nodeplan.addons.manifests.masking import masked_diff, scrubbed
from nodeplan.addons.manifests.ordering import OrderedObject
from nodeplan.addons.manifests.prediction import Baseline, is_surely_unchanged, predicted, same
from nodeplan.addons.manifests.readiness import deletion_of
from nodeplan.addons.manifests.references import NAMESPACE
from nodeplan.addons.manifests.refusals import FieldConflict, KindNotServed, field_conflicts
from nodeplan.addons.manifests.request import placed, request_body, without_bookkeeping
from nodeplan.cluster.backend.errors import (
    BackendError,
    Conflict,
    Forbidden,
    NotFound,
    Refused,
    Unavailable,
)
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.backend.replies import decode, server_warnings
from nodeplan.diagnostics import Diagnostic
from nodeplan.kube.kinds import BUILT_IN_KINDS, dig
from nodeplan.kube.resources import Resource
from nodeplan.steps import Operation, PartOptions, Step
from nodeplan.tasks import concurrently
from nodeplan.text import listed

_Object = dict[str, Any]
_DRY_RUN_ATTEMPTS = 3


@dataclass(frozen=True, slots=True)
class Comparison:
    step: Step | None = None
    warning: Diagnostic | None = None
    baseline: Baseline | None = None
    """None for an object that is not there, or could not be read."""
    server_warnings: tuple[str, ...] = ()
    read_again: bool = False
    """It is being deleted or has to be handed over, so it cannot simply be sent."""


class Comparer:
    def __init__(self, backend: Backend, discovery: Discovery, options: PartOptions) -> None:
        self._backend = backend
        self._discovery = discovery
        self._options = options
        self._new_namespaces: set[str] = set()
        self._listed: dict[ObjectKey, _Object | None] = {}
        self._warnings_by_kind: dict[tuple[str, str], list[str]] = {}

    async def compare(self, entries: Sequence[OrderedObject]) -> dict[ObjectKey, Comparison]:
        """Namespaces go first, since nothing need be asked about the contents of a new one."""
        namespaces = [entry for entry in entries if entry.key.group_kind == NAMESPACE]
        others = [entry for entry in entries if entry.key.group_kind != NAMESPACE]
        results = await self._compare_all(namespaces) + await self._compare_all(others)
        return {entry.key: result for entry, result in zip([*namespaces, *others], results, strict=True)}

    async def is_missing(self, key: ObjectKey, needed_by: Manifest) -> bool:
        """Whether an object is known to be absent. A user need not be allowed to read what pods mount."""
        built_in = BUILT_IN_KINDS.get(key.group_kind)
        try:
            resource = built_in or await self._discovery.find(needed_by.api_version, key.group_kind.kind)
            live = resource and await self._read(resource, key)
            return not live or bool(deletion_of(live))
        except (Forbidden, Refused, Unavailable):
            return False

    async def _compare_all(self, entries: Sequence[OrderedObject]) -> list[Comparison]:
        by_kind = defaultdict(list)
        for entry in entries:
            if entry.key.namespace not in self._new_namespaces:
                by_kind[entry.manifest.api_version, entry.manifest.kind].append(entry.key)
        await concurrently(lambda kind: self._list(*kind, by_kind[kind]), by_kind, self._options.concurrency)
        return await concurrently(self._compare, entries, self._options.concurrency)

    async def _list(self, api_version: str, kind: str, keys: Sequence[ObjectKey]) -> None:
        # Each object meets a failed discovery again, and reports it.
        with suppress(BackendError), server_warnings() as self._warnings_by_kind[api_version, kind]:
            if resource := await self._discovery.find(api_version, kind):
                keys = [key for key in keys if bool(key.namespace) == resource.namespaced]
                self._listed.update(await read_at_once(self._backend, resource, keys))

    async def _compare(self, entry: OrderedObject) -> Comparison:
        manifest, body = entry.manifest, request_body(entry)
        of_list = self._warnings_by_kind.get((manifest.api_version, manifest.kind), [])
        with server_warnings() as warnings:
            comparison = await self._compare_object(entry, body)
        shown = (scrubbed(warning, body) for warning in dict.fromkeys(of_list + warnings))
        return replace(comparison, server_warnings=tuple(shown))

    async def _compare_object(self, entry: OrderedObject, body: _Object) -> Comparison:
        manifest = entry.manifest
        try:
            resource = await self._discovery.find(manifest.api_version, manifest.kind)
            if resource and (found := placed(entry, resource, self._backend.target.namespace)) is not entry:
                entry, body = found, request_body(found)
            live = resource and await self._read(resource, entry.key)
        except Unavailable as error:
            if manifest.group_kind in BUILT_IN_KINDS:
                raise
            # An aggregated API or a conversion webhook is down, and this very plan may be what fixes it.
            step = _step(entry, Operation.UPDATE, "apply (its present state is unknown)", ())
            return Comparison(
                step, Diagnostic.warning("not_compared", f"{entry.key} cannot be compared: {error}")
            )
        if live and (deletion := deletion_of(live)):
            step = _step(entry, Operation.ADD, "create again, once it is gone", masked_diff(None, body))
            return Comparison(
                step, Diagnostic.warning("being_deleted", f"{entry.key} {deletion}."), read_again=True
            )
        if resource and live:
            return await self._compare_existing(entry, resource, live, body)
        if manifest.group_kind == NAMESPACE:
            self._new_namespaces.add(manifest.name)
        step = _step(entry, Operation.ADD, "create", masked_diff(None, body))
        if resource or entry.provider:
            return Comparison(step)
        later = (
            f"the cluster does not serve {manifest.kind} at {manifest.api_version} yet. Apply waits for it."
        )
        cause = later if entry.may_get_its_kind_later else KindNotServed(manifest)
        return Comparison(step, Diagnostic.warning("kind_not_served", f"{entry.key}: {cause}"))

    async def _compare_existing(
        self, entry: OrderedObject, resource: Resource, live: _Object, body: _Object
    ) -> Comparison:
        if is_surely_unchanged(as_ours(live, declared_only=True), body):
            return Comparison()
        conflicts: list[FieldConflict] = []
        summary, warning, new = "update (compared locally)", None, None
        if not self._backend.read_only:
            try:
                live, new = await self._dry_run(resource, entry.key, live, body, conflicts)
                summary = "update"
            except (Refused, Conflict, NotFound) as error:
                summary = "update, which the server refuses as things stand"
                warning = Diagnostic.warning("refused", f"{entry.key}: {scrubbed(str(error), body, live)}")
            except (Forbidden, Unavailable) as error:
                summary = f"update (compared locally: {scrubbed(str(error), body, live)})"
        ours = as_ours(live, declared_only=True)
        new = new or predicted(ours, body)
        before, after = _shown(live, body), _shown(new, body)
        if same(before, after) and not warning:
            return Comparison()
        if hands_over := ours is not live:
            summary += "; takes it over from kubectl apply"
        named = [str(conflict) for conflict in dict.fromkeys(conflicts)]
        if named:
            forced = self._options.force_conflicts
            summary += f"; {'takes over' if forced else 'needs --force-conflicts for'} {listed(named)}"
        diff = await asyncio.to_thread(masked_diff, before, after)
        step = _step(entry, Operation.UPDATE, summary, diff, named)
        return Comparison(step, warning, Baseline.of(ours, body), read_again=hands_over)

    async def _dry_run(
        self, resource: Resource, key: ObjectKey, live: _Object, body: _Object, conflicts: list[FieldConflict]
    ) -> tuple[_Object, _Object]:
        """The object and what it would become, at one version of it. Adds to `conflicts`."""
        for _ in range(_DRY_RUN_ATTEMPTS):
            if client_side_managers(live):
                conflicts += await other_conflicts(self._backend, resource, live, body)
                reply = await dry_run_as_ours(self._backend, resource, live, body)
            else:
                try:
                    reply = await self._backend.apply(resource, body, dry_run=True, force=bool(conflicts))
                except Conflict as error:
                    conflicts += field_conflicts(error)
                    reply = await self._backend.apply(resource, body, dry_run=True, force=True)
            new = decode(reply, _Object)
            if dig(new, "metadata", "resourceVersion") == dig(live, "metadata", "resourceVersion"):
                break
            live = await self._read(resource, key) or live
        return live, new

    async def _read(self, resource: Resource, key: ObjectKey) -> _Object | None:
        if key.namespace in self._new_namespaces:
            return None
        if key in self._listed:
            return self._listed.pop(key)
        return await read_object(self._backend, resource, key)


def _step(
    entry: OrderedObject,
    operation: Operation,
    summary: str,
    diff: tuple[str, ...],
    conflicts: Sequence[str] = (),
) -> Step:
    facts = {"namespace": entry.key.namespace, "stage": entry.stage, "conflicts": list(conflicts)}
    return Step(operation, str(entry.key), summary, diff, entry.manifest.as_json() | facts)


def _shown(content: _Object, body: _Object) -> _Object:
    shown = without_bookkeeping(content)
    if "status" not in body:
        shown.pop("status", None)
    # kubectl's copy of the object goes when the object is handed over, which is no change to it.
    annotations = dict(shown["metadata"].pop("annotations", None) or {})
    annotations.pop(LAST_APPLIED, None)
    shown["metadata"] |= {"annotations": annotations} if annotations else {}
    return shown
