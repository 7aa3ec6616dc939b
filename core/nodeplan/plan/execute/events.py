"""The Event that a write leaves on its node, so that colleagues see it in `kubectl describe node`."""

import asyncio
import secrets
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime

from nodeplan.cluster.backend.errors import BackendError
from nodeplan.cluster.backend.protocol import FIELD_MANAGER, Backend
from nodeplan.kube.node import Field
from nodeplan.kube.resources import EVENTS
from nodeplan.plan.journal import JournalEntry, JournalNode
from nodeplan.plan.model import Action
from nodeplan.steps import StepState
from nodeplan.tasks import concurrently
from nodeplan.text import listed

MOST_EVENTS = 200
_MOST_SECONDS = 3
_LONGEST_MESSAGE = 1000
_REASONS = {
    Action.APPLY: "NodeplanApplied",
    Action.CORDON: "NodeplanCordoned",
    Action.UNCORDON: "NodeplanUncordoned",
    Action.DRAIN: "NodeplanDrained",
}


async def leave_events(backend: Backend, entry: JournalEntry, at_once: int) -> None:
    """A courtesy: no role has to allow it, and it is cut short rather than slow a large apply."""
    written = [
        node
        for node in entry.nodes
        if node.evicted or (node.may_be_written and node.outcome is StepState.APPLIED)
    ]

    async def leave(node: JournalNode) -> None:
        await backend.create(EVENTS, _event(entry, node, len(written)))

    with suppress(BackendError, TimeoutError):
        async with asyncio.timeout(_MOST_SECONDS):
            # One first, so that a role without the right costs one refusal.
            await concurrently(leave, written[:1], 1)
            await concurrently(leave, written[1:MOST_EVENTS], at_once)


def _event(entry: JournalEntry, node: JournalNode, node_count: int) -> dict[str, object]:
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {
            "name": f"{node.name[:200].rstrip('.-')}.{secrets.token_hex(8)}",
            "namespace": "default",
        },
        "involvedObject": {"apiVersion": "v1", "kind": "Node", "name": node.name, "uid": node.uid},
        "type": "Normal",
        "reason": _REASONS[entry.kind],
        "message": "; ".join(filter(None, _facts(entry, node, node_count)))[:_LONGEST_MESSAGE],
        "source": {"component": FIELD_MANAGER},
        "reportingComponent": FIELD_MANAGER,
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }


def _facts(entry: JournalEntry, node: JournalNode, node_count: int) -> Iterable[str]:
    yield f"{'undo' if entry.undoes else entry.kind} {entry.id}{entry.user and f' by {entry.user}'}"
    yield entry.reason and f"reason: {entry.reason}"
    yield entry.commit and f"commit {entry.commit[:12]}"
    yield f"one of {node_count:,} nodes" if node_count > 1 else ""
    # More roles may read Events than Nodes, and an annotation can hold anything.
    changes = [
        f"{change.operation} "
        + (f"annotation {change.key}" if change.field is Field.ANNOTATION else change.description)
        for change in node.plan_changes
    ]
    yield listed(changes, 10)
    yield f"evicted {listed(node.evicted)}" if node.evicted else ""
