"""One object's way to the server."""

from contextlib import suppress
from typing import Any

import msgspec

from nodeplan.addons.manifests.client_side import (
    client_side_managers,
    dry_run_as_ours,
    hand_over,
    other_conflicts,
)
from nodeplan.addons.manifests.lookup import read_object
from nodeplan.addons.manifests.manifest import ObjectKey
from nodeplan.addons.manifests.readiness import deletion_of
from nodeplan.addons.manifests.refusals import FieldConflict, field_conflicts
from nodeplan.cluster.backend.errors import BackendError, Conflict, Unsupported
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.backend.replies import decode
from nodeplan.kube.kinds import GroupKind
from nodeplan.kube.resources import Resource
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


class _Metadata(msgspec.Struct, rename="camel"):
    deletion_timestamp: str | None = None


class _Stored(msgspec.Struct):
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)


async def send(
    backend: Backend, resource: Resource, body: _Object, *, read_first: bool, dry_run: bool, force: bool
) -> None:
    """Raises BackendError."""
    if read_first and (live := await _read(backend, resource, body)) and client_side_managers(live):
        if not force and (conflicts := await other_conflicts(backend, resource, live, body)):
            raise FieldsOwned(conflicts)
        # With a backend that cannot patch it, the object stays shared with kubectl.
        with suppress(Unsupported):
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
    if decode(reply, _Stored).metadata.deletion_timestamp:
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
