"""Writing many nodes: a bounded number at once, a batch at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from nodeplan.cluster.backend.errors import Unauthorized, Unavailable
from nodeplan.errors import NodeplanError
from nodeplan.inventory.diff.step import NodeStep
from nodeplan.plan.results import NodeResult
from nodeplan.steps import StepState

DEFAULT_CONCURRENCY = 32
_MOST_UNANSWERED_IN_A_ROW = 8
_WRITES_A_SECOND, _MOST_EXTRA = 1000, 128


@dataclass(frozen=True, slots=True)
class Rollout:
    concurrency: int = DEFAULT_CONCURRENCY
    batch: int | None = None
    """Nodes in a batch. With batches, the first failure stops all that has not started."""
    pause: float = 0
    """Seconds between batches."""
    widens: bool = False
    """Whether a long round trip raises the concurrency."""

    def at(self, round_trip: float) -> "Rollout":
        """As many more in flight as keep the server about as busy as it is from nearby."""
        extra = min(int(round_trip * _WRITES_A_SECOND), _MOST_EXTRA) if self.widens else 0
        return replace(self, concurrency=max(self.concurrency, extra))

    def __post_init__(self) -> None:
        if self.concurrency < 1 or (self.batch is not None and self.batch < 1):
            raise NodeplanError("The concurrency and the batch size must be at least 1.")
        if not 0 <= self.pause < float("inf"):
            raise NodeplanError("The pause must be a number of seconds, 0 or more.")
        if self.pause and self.batch is None:
            raise NodeplanError("A pause comes between batches, so give a batch size too.")


class BatchRun:
    def __init__(
        self,
        batching: Rollout,
        write: Callable[[NodeStep], Awaitable[StepState]],
        on_result: Callable[[NodeResult], None],
    ) -> None:
        self._batching = batching
        self._write = write
        self._on_result = on_result
        self._stopped_because = ""
        self._unanswered = 0

    async def run(self, nodes: Sequence[NodeStep]) -> None:
        """Reports every node once, also when it is cancelled."""
        size = min(self._batching.batch or len(nodes), len(nodes)) or 1
        waiting = iter(nodes)
        try:
            for start in range(0, len(nodes), size):
                if self._stopped_because:
                    break
                if start:
                    await asyncio.sleep(self._batching.pause)
                batch = islice(waiting, size)
                async with asyncio.TaskGroup() as workers:
                    for _ in range(min(self._batching.concurrency, size)):
                        workers.create_task(self._work(batch))
        finally:
            for node in waiting:
                self._report(node, StepState.SKIPPED, self._stopped_because or "cancelled")

    async def _work(self, batch: Iterator[NodeStep]) -> None:
        while not self._stopped_because and (node := next(batch, None)):
            try:
                state = await self._write(node)
            except NodeplanError as error:
                self._note_failure(node, error)
                self._report(node, StepState.FAILED, str(error))
            except asyncio.CancelledError:
                self._report(node, StepState.FAILED, "cancelled; it is either wholly old or wholly new")
                raise
            else:
                self._unanswered = 0
                self._report(node, state)

    def _note_failure(self, node: NodeStep, error: NodeplanError) -> None:
        self._unanswered = self._unanswered + 1 if isinstance(error, Unavailable | Unauthorized) else 0
        if self._batching.batch:
            self._stopped_because = self._stopped_because or f"the batches stopped when {node.name} failed"
        elif self._unanswered >= _MOST_UNANSWERED_IN_A_ROW:
            # Each of thousands of nodes would otherwise sit out its own retries.
            self._stopped_because = "the cluster stopped answering"

    def _report(self, node: NodeStep, state: StepState, cause: str = "") -> None:
        self._on_result(NodeResult(node.name, node.changes, state, cause))
