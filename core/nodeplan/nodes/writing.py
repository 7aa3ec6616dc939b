"""Writing one node: guarded by its resourceVersion, never beyond what was approved, and verified."""

from collections.abc import Callable, Iterator

from nodeplan.backend.errors import BackendError, Conflict, Forbidden, NotFound, Refused, Unavailable
from nodeplan.backend.protocol import Backend
from nodeplan.backend.replies import decode
from nodeplan.cluster.nodes import read_node
from nodeplan.errors import NodeplanError
from nodeplan.kube.node import Field, Node
from nodeplan.kube.resources import NODES
from nodeplan.nodes.diff import NodeDiff, SyncState
from nodeplan.nodes.ownership import format_record

_MOST_ATTEMPTS = 6


class ChangedSincePlan(NodeplanError):
    def __init__(self, how: str) -> None:
        super().__init__(f"changed since the plan: {how}. Plan again.")


class NotStoredAsAsked(NodeplanError):
    pass


class WriteRefused(NodeplanError):
    """In the server's words. Nothing was stored."""


async def write_node(
    backend: Backend, approved: NodeDiff, replan: Callable[[Node], NodeDiff], *, dry_run: bool, verify: bool
) -> None:
    """Raises a NodeplanError unless the node now has the approved changes, or would in a dry run."""
    current = approved
    for attempts_left in reversed(range(_MOST_ATTEMPTS)):
        try:
            reply = await backend.patch(NODES, approved.name, current.merge_patch(), dry_run=dry_run)
        except NotFound as error:
            raise ChangedSincePlan("the node was deleted") from error
        except (Forbidden, Refused) as error:
            raise WriteRefused(str(error)) from error
        except (Conflict, Unavailable) as error:
            # Either can follow a write that was stored but whose answer was lost, so look.
            current = _what_is_left(approved, await _read_back(backend, approved.name, dry_run), replan)
            if not current.writes:
                return
            if not attempts_left or isinstance(error, Unavailable):
                raise
        else:
            if verify and (faults := list(_faults(current, decode(reply, Node)))):
                stored = "would store" if dry_run else "stored"
                raise NotStoredAsAsked(
                    f"the server {stored} something else: {'; '.join(faults)}. "
                    "A mutating webhook or admission policy may be altering it."
                )
            return


async def _read_back(backend: Backend, name: str, dry_run: bool) -> Node:
    try:
        return await read_node(backend, name)
    except NotFound as error:
        raise ChangedSincePlan("the node was deleted") from error
    except BackendError as error:
        if dry_run:
            raise
        raise type(error)(f"it is not known whether the write was stored, so plan again. {error}") from error


def _what_is_left(approved: NodeDiff, node: Node, replan: Callable[[Node], NodeDiff]) -> NodeDiff:
    if approved.live and node.uid != approved.live.uid:
        raise ChangedSincePlan("it is another node of the same name")
    left = replan(node)
    if left.state is SyncState.INVALID:
        raise ChangedSincePlan(next(iter(left.problems), "it now has an unknown profile").rstrip("."))
    for change in left.changes:
        if change not in approved.changes:
            raise ChangedSincePlan(f"it would also need [{change.operation.sign}] {change.description}")
    for change in approved.changes:
        if change not in left.changes and change.found_on(node) != change.value:
            raise ChangedSincePlan(f"[{change.operation.sign}] {change.description} no longer fits")
    return left


def _faults(asked: NodeDiff, stored: Node) -> Iterator[str]:
    expected = {change.target: change.value for change in asked.changes}
    if any(field is Field.TAINT for field, _ in expected):
        expected |= {(Field.TAINT, key): value for key, value in asked.after().values(Field.TAINT).items()}
    if asked.record_key and asked.owned != asked.owned_after:
        expected[Field.ANNOTATION, asked.record_key] = format_record(asked.owned_after)
    for (field, key), value in expected.items():
        if (found := stored.values(field).get(key)) != value:
            yield f"the {field} {key} is {_shown(found)}, not {_shown(value)}"


def _shown(value: str | None) -> str:
    return "absent" if value is None else repr(value)
