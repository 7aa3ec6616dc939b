"""Writing one node: guarded by its UID and resourceVersion, never beyond what was approved, and verified."""

from collections.abc import Iterator

from nodeplan.cluster.backend.errors import (
    BackendError,
    Conflict,
    Forbidden,
    NotFound,
    Refused,
    Unauthorized,
    Unavailable,
)
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.backend.replies import decode, server_warnings
from nodeplan.cluster.nodes import read_node
from nodeplan.errors import NodeplanError
from nodeplan.inventory.diff.ownership import format_record
from nodeplan.inventory.diff.step import ChangedSincePlan, NodeStep, shown
from nodeplan.kube.node import Field, Node
from nodeplan.kube.resources import NODES

_MOST_ATTEMPTS = 6


class NotStoredAsAsked(NodeplanError):
    pass


class NodeWrite:
    def __init__(self, backend: Backend, step: NodeStep, *, dry_run: bool, verify: bool) -> None:
        self._backend, self._step, self._dry_run, self._verify = backend, step, dry_run, verify
        self.ours: NodeStep | None = None
        """What this write stored, or may have. Never what someone else wrote first."""
        self.warnings: list[str] = []
        """The server's."""

    async def run(self) -> None:
        """Raises a NodeplanError unless the node now has the step's changes, or would in a dry run."""
        with server_warnings() as self.warnings:
            await self._write()

    async def _write(self) -> None:
        step = self._step
        for attempts_left in reversed(range(_MOST_ATTEMPTS)):
            unanswered, self.ours = self.ours, step
            try:
                reply = await self._backend.patch(NODES, step.name, step.merge_patch(), dry_run=self._dry_run)
            except NotFound as error:
                self.ours = None
                raise ChangedSincePlan.of_lost_node(None) from error
            except (Forbidden, Refused, Unauthorized) as error:
                if not error.maybe_stored:
                    self.ours = unanswered
                raise
            except (Conflict, Unavailable) as error:
                if isinstance(error, Conflict) and not error.maybe_stored:
                    self.ours = unanswered
                step = _what_is_left(step, await self._read_back())
                if not step.writes:
                    return
                # The write is all or nothing, so it was not stored.
                if isinstance(error, Conflict):
                    self.ours = None
                if not attempts_left or isinstance(error, Unavailable):
                    raise
            else:
                if self._verify and (faults := list(_faults(step, decode(reply, Node)))):
                    stored = "would store" if self._dry_run else "stored"
                    raise NotStoredAsAsked(
                        f"the server {stored} something else: {'; '.join(faults)}. "
                        "A mutating webhook or admission policy may be altering it."
                    )
                return

    async def _read_back(self) -> Node | None:
        try:
            return await read_node(self._backend, self._step.name)
        except NotFound:
            return None
        except BackendError as error:
            if self._dry_run or self.ours is None:
                raise
            unknown = f"it is not known whether the write was stored, so plan again. {error}"
            raise type(error)(unknown) from error


def _what_is_left(step: NodeStep, node: Node | None) -> NodeStep:
    left = step.left_on(node)
    for need in step.further_needs(left.before):
        raise ChangedSincePlan(f"it would also need {need}")
    return left


def _faults(asked: NodeStep, stored: Node) -> Iterator[str]:
    expected = {change.target: change.value for change in asked.changes}
    if any(field is Field.TAINT for field, _ in expected):
        expected |= {(Field.TAINT, key): value for key, value in asked.after().values(Field.TAINT).items()}
    if asked.record_key and asked.owned != asked.owned_after:
        expected[Field.ANNOTATION, asked.record_key] = format_record(asked.owned_after)
    for (field, key), value in expected.items():
        if (found := stored.values(field).get(key)) != value:
            yield f"the {field} {key} is {shown(found)}, not {shown(value)}"
