"""The requests that the mock has had, and the faults that it plays on them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from nodeplan.cluster.backend.errors import BackendError
from nodeplan.kube.resources import Resource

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
