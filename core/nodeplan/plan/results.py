"""What came of applying a plan."""

from collections.abc import Sequence
from dataclasses import dataclass

from nodeplan.nodes.change import Change
from nodeplan.steps import StepState
from nodeplan.text import counted


@dataclass(frozen=True, slots=True)
class NodeResult:
    node: str
    changes: tuple[Change, ...]
    state: StepState
    cause: str = ""
    """Why it failed or was skipped."""
    refused: bool = False
    """The server said no, so nothing was stored. After any other failure, something may have been."""


@dataclass(frozen=True, slots=True)
class SyncResult:
    """`applied`, `skipped` and `failed` count changes. A dry run skips every change that did not fail."""

    nodes: Sequence[NodeResult]
    dry_run: bool = False
    missing: Sequence[str] = ()
    """Declared nodes that the cluster lacks."""
    invalid: Sequence[str] = ()
    journal_id: str = ""

    @property
    def changes(self) -> list[Change]:
        return [change for node in self.nodes for change in node.changes]

    @property
    def failures(self) -> list[NodeResult]:
        return [node for node in self.nodes if node.state is StepState.FAILED]

    @property
    def applied(self) -> int:
        return self._count(StepState.APPLIED)

    @property
    def skipped(self) -> int:
        return self._count(StepState.SKIPPED, StepState.CHECKED)

    @property
    def failed(self) -> int:
        return self._count(StepState.FAILED)

    @property
    def summary(self) -> str:
        done = self._count(StepState.APPLIED, StepState.CHECKED)
        parts = [f"{counted(done, 'node change')} {'accepted' if self.dry_run else 'applied'}"]
        if self.failures:
            parts.append(f"{self.failed:,} failed on {counted(len(self.failures), 'node')}")
        if untried := self._count(StepState.SKIPPED):
            parts.append(f"{untried:,} not tried")
        return ", ".join(parts)

    def _count(self, *states: StepState) -> int:
        return sum(len(node.changes) for node in self.nodes if node.state in states)
