"""What came of applying a plan."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from nodeplan.diagnostics import Diagnostic
from nodeplan.inventory.diff.change import Change
from nodeplan.inventory.diff.node_diff import once_each
from nodeplan.nodes.drain.evictor import DrainResult
from nodeplan.steps import StepResult, StepState
from nodeplan.text import counted


@dataclass(frozen=True, slots=True)
class NodeResult:
    node: str
    changes: tuple[Change, ...]
    state: StepState
    cause: str = ""
    """Why it failed or was skipped."""
    warnings: tuple[str, ...] = ()
    """The server's warnings."""


@dataclass(frozen=True, slots=True)
class CordonResult:
    node: str
    state: StepState
    changed: bool = False
    """False if it was that way already."""
    cause: str = ""
    warnings: tuple[str, ...] = ()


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
        if failures := [node for node in self.nodes if node.state is StepState.FAILED]:
            parts.append(f"{self._count(StepState.FAILED):,} failed on {counted(len(failures), 'node')}")
        if untried := self._count(StepState.SKIPPED):
            parts.append(f"{untried:,} not tried")
        return ", ".join(parts)

    def _count(self, *states: StepState) -> int:
        return sum(len(node.changes) for node in self.nodes if node.state in states)


@dataclass(frozen=True, slots=True)
class Failure:
    subject: str
    """A node's name, or an object as in `Deployment shop/web`."""
    cause: str

    def __str__(self) -> str:
        return f"{self.subject}: {self.cause}"


@dataclass(frozen=True, slots=True)
class ApplyResult:
    """The result of a whole plan. Its counts take each manifest, release and tag as one change."""

    nodes: SyncResult
    sections: Mapping[str, Sequence[StepResult]] = field(default_factory=dict)
    cordons: Sequence[CordonResult] = ()
    cordon_verb: str = "cordon"
    drain: DrainResult | None = None
    already_done: int = 0
    """Changes of the plan that the cluster had by the time of the apply. They count as skipped."""
    problems: Sequence[str] = ()
    """The plan's errors."""
    own_diagnostics: Sequence[Diagnostic] = ()

    @property
    def dry_run(self) -> bool:
        return self.nodes.dry_run

    @property
    def journal_id(self) -> str:
        return self.nodes.journal_id

    @property
    def changes(self) -> list[Change]:
        return self.nodes.changes

    @property
    def steps(self) -> list[StepResult]:
        return [result for results in self.sections.values() for result in results]

    @property
    def applied(self) -> int:
        return self.nodes.applied + self._count(StepState.APPLIED)

    @property
    def failed(self) -> int:
        return self.nodes.failed + self._count(StepState.FAILED)

    @property
    def skipped(self) -> int:
        untried = self._count(StepState.SKIPPED, StepState.CHECKED, StepState.UNCHECKED)
        return self.nodes.skipped + untried + self.already_done

    @property
    def failures(self) -> list[Failure]:
        return [
            *(Failure(result.node, result.cause) for result in self.nodes.failures),
            *(
                Failure(result.node, result.cause)
                for result in self.cordons
                if result.state is StepState.FAILED
            ),
            *(
                Failure(result.step.subject, result.message)
                for result in self.steps
                if result.state is StepState.FAILED
            ),
        ]

    @property
    def ok(self) -> bool:
        return not (self.failures or self.problems) and (self.drain is None or self.drain.ok)

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """What came up while it ran, the server's warnings among them."""
        written: list[NodeResult | CordonResult] = [*self.nodes.nodes, *self.cordons]
        said = once_each((result.node, warning) for result in written for warning in result.warnings)
        said += [f"{result.step.subject}: {warning}" for result in self.steps for warning in result.warnings]
        return [*(Diagnostic.warning("server_warning", each) for each in said), *self.own_diagnostics]

    @property
    def warnings(self) -> list[str]:
        return [diagnostic.message for diagnostic in self.diagnostics]

    @property
    def summary(self) -> str:
        if self.drain:
            return self.drain.summary
        parts = [self.nodes.summary] if self.nodes.nodes else []
        if self.cordons:
            changed = counted(sum(result.changed for result in self.cordons), "node")
            failed = f", {len(self.failures):,} failed" if self.failures else ""
            parts.append(f"{changed} {'would be ' if self.dry_run else ''}{self.cordon_verb}ed{failed}")
        for name, results in self.sections.items():
            if totals := Counter(result.state for result in results):
                parts.append(f"{name}: {', '.join(f'{totals[s]:,} {s}' for s in StepState if totals[s])}")
        if self.already_done:
            parts.append(f"{counted(self.already_done, 'change')} already in the cluster")
        summary = "; ".join(parts) or "nothing to do"
        if self.problems:
            summary += f"; the plan has {counted(len(self.problems), 'error')}"
        return f"Dry run: {summary}. Nothing was changed." if self.dry_run else f"Result: {summary}."

    def _count(self, *states: StepState) -> int:
        return sum(result.state in states for result in self.steps)
