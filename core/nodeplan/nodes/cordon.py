"""Closing a node to new pods or opening it again, and the note that says who closed it and why."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nodeplan.cluster.backend.errors import Conflict, Refused
from nodeplan.cluster.backend.protocol import FIELD_MANAGER, Backend
from nodeplan.cluster.backend.replies import decode
from nodeplan.cluster.nodes import read_node
from nodeplan.errors import NodeplanError
from nodeplan.kube.managers import writers_at
from nodeplan.kube.node import Node
from nodeplan.kube.resources import NODES
from nodeplan.nodes.hold import holding
from nodeplan.nodes.patch import NotStoredAsAsked

NOTE_KEY = "nodeplan-cordoned"
_NOTE_VERSION = 1
_CORDON_TAINT = "node.kubernetes.io/unschedulable"
_CLOCK_SLACK = timedelta(minutes=5)


class NodeReplaced(NodeplanError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} is now another node of the same name, so it was left alone.")


class CordonStep(Struct, frozen=True):
    name: str
    uid: str
    cordoned: bool
    was_cordoned: bool
    keeps_note: bool = False
    """A node that is closed already is not given the reason."""
    holds: tuple[str, ...] = ()
    """The annotations that keep autoscalers from the node, set in the same write."""

    @classmethod
    def of(cls, node: Node, cordoned: bool) -> "CordonStep":
        return cls(node.name, node.uid, cordoned, node.spec.unschedulable)

    @property
    def differs(self) -> bool:
        return self.cordoned != self.was_cordoned

    def applied_to(self, node: Node) -> Node:
        return replace(node, spec=replace(node.spec, unschedulable=self.cordoned))


class _Note(Struct, frozen=True):
    version: int
    by: str
    at: datetime
    reason: str = ""


class Closure(NamedTuple):
    """What is known of a cordon. Any part may be missing."""

    by: str = ""
    since: datetime | None = None
    reason: str = ""


def closure_of(node: Node, whole: Mapping[str, Any] | None = None) -> Closure | None:
    """None for an open node. With the `whole` object, managedFields tell of others' cordons."""
    if not node.spec.unschedulable:
        return None
    since = _time(next((taint.time_added for taint in node.taints if taint.key == _CORDON_TAINT), None))
    writer = next(iter(writers_at(whole, ["spec", "unschedulable"])), None) if whole else None
    note = _note_on(node)
    # `kubectl uncordon` leaves our note behind, and it says nothing of a later cordon.
    if note and not (since and since > note.at + _CLOCK_SLACK):
        written = _time(writer.time) if writer and writer.manager != FIELD_MANAGER else None
        if written is None or written < note.at:
            return Closure(note.by, min(since or note.at, note.at), note.reason)
    return Closure(writer.manager, since or _time(writer.time)) if writer else Closure(since=since)


def _note_on(node: Node) -> _Note | None:
    with suppress(KeyError, msgspec.DecodeError, RecursionError):
        note = msgspec.json.decode(node.annotations[NOTE_KEY], type=_Note)
        if note.version == _NOTE_VERSION and note.at.tzinfo:
            return note
    return None


def _time(text: str | None) -> datetime | None:
    try:
        return datetime.fromisoformat(text or "").astimezone(UTC)
    except ValueError:
        return None


async def set_cordon(
    backend: Backend, step: CordonStep, *, user: str = "", reason: str = "", dry_run: bool = False
) -> bool:
    """Whether that was a change. The node is read first, as someone may have changed it since the plan."""
    node = await _read_same_node(backend, step)
    changes = node.spec.unschedulable != step.cordoned
    annotations = holding(node, step.holds)
    if changes or (reason and not step.keeps_note if step.cordoned else NOTE_KEY in node.annotations):
        note = _Note(_NOTE_VERSION, user, datetime.now(UTC).replace(microsecond=0), reason)
        annotations[NOTE_KEY] = msgspec.json.encode(note).decode() if step.cordoned else None
    if not annotations:
        return False
    # The UID is the guard: unlike a resourceVersion, it does not go stale with each status report.
    patch = {
        "metadata": {"uid": step.uid, "annotations": annotations},
        "spec": {"unschedulable": step.cordoned or None},
    }
    try:
        reply = await backend.patch(NODES, step.name, patch, dry_run=dry_run)
    except (Conflict, Refused):
        await _read_same_node(backend, step)
        raise
    if decode(reply, Node).spec.unschedulable != step.cordoned:
        raise NotStoredAsAsked(
            f"The server took the request, but {step.name} is {'not' if step.cordoned else 'still'} "
            "cordoned. A mutating webhook or admission policy may be altering it."
        )
    return changes


async def _read_same_node(backend: Backend, step: CordonStep) -> Node:
    current = await read_node(backend, step.name)
    if current.uid != step.uid:
        raise NodeReplaced(step.name)
    return current
