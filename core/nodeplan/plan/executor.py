"""Carrying out a whole plan, part by part."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nodeplan.backend.protocol import Backend
from nodeplan.errors import NodeplanError
from nodeplan.plan.batches import Rollout
from nodeplan.plan.builder import ClusterPlan
from nodeplan.plan.journal import Journal
from nodeplan.plan.labeler import Labeler
from nodeplan.plan.parts import prepare_part
from nodeplan.plan.results import NodeResult, SyncResult
from nodeplan.scheduling.impact import Impact
from nodeplan.steps import OnWait, Runner, StepResult, StepState

OnResult = Callable[[NodeResult | StepResult], None]


class ConsentNeeded(NodeplanError):
    def __init__(self, impact: Impact) -> None:
        super().__init__(
            f"Nothing was applied. {impact.summary.rstrip('.')}. To go on anyway, add --allow-disruption."
        )


@dataclass(frozen=True, slots=True)
class ApplyOptions:
    dry_run: bool = False
    allow_disruption: bool = False
    rollout: Rollout = field(default_factory=Rollout)

    def require_consent(self, plan: ClusterPlan) -> None:
        if plan.impact.needs_consent and not (self.dry_run or self.allow_disruption):
            raise ConsentNeeded(plan.impact)


@dataclass(frozen=True, slots=True)
class ClusterResult:
    nodes: SyncResult
    sections: Mapping[str, Sequence[StepResult]]

    @classmethod
    def untried(cls, plan: ClusterPlan, cause: str) -> "ClusterResult":
        skipped = StepState.SKIPPED
        nodes = [NodeResult(node.name, node.changes, skipped, cause) for node in plan.nodes.pending]
        steps = {it.part: [StepResult(step, skipped, cause) for step in it.steps] for it in plan.sections}
        return cls(SyncResult(nodes), steps)

    @property
    def failures(self) -> list[tuple[str, str]]:
        """Each with what failed and the cause."""
        steps = [result for result in self._steps if result.state is StepState.FAILED]
        of_nodes = [(failure.node, failure.cause) for failure in self.nodes.failures]
        return [*of_nodes, *((result.step.subject, result.message) for result in steps)]

    @property
    def summary(self) -> str:
        parts = [self.nodes.summary] if self.nodes.nodes else []
        for name, results in self.sections.items():
            if totals := Counter(result.state for result in results):
                parts.append(f"{name}: {', '.join(f'{totals[s]:,} {s}' for s in StepState if totals[s])}")
        summary = "; ".join(parts) or "nothing to do"
        return f"Dry run: {summary}. Nothing was changed." if self.nodes.dry_run else f"Result: {summary}."

    def as_json(self) -> dict[str, Any]:
        """The counts take each manifest, release and tag as one change."""
        totals = Counter(result.state for result in self._steps)
        applied, failed = totals[StepState.APPLIED], totals[StepState.FAILED]
        return {
            "dry_run": self.nodes.dry_run,
            "applied": self.nodes.applied + applied,
            "skipped": self.nodes.skipped + totals.total() - applied - failed,
            "failed": self.nodes.failed + failed,
            "journal_id": self.nodes.journal_id or None,
            "results": [
                *({"node": it.node, "state": it.state, "cause": it.cause} for it in self.nodes.nodes),
                *({"subject": it.step.subject, "state": it.state, "cause": it.message} for it in self._steps),
            ],
        }

    @property
    def _steps(self) -> list[StepResult]:
        return [result for results in self.sections.values() for result in results]


async def apply_cluster(
    plan: ClusterPlan,
    backend: Backend,
    journal: Journal,
    options: ApplyOptions,
    on_result: OnResult,
    *,
    on_wait: OnWait | None = None,
) -> ClusterResult:
    """Raises ReadOnly or ConsentNeeded before any write. Other failures are results."""
    options.require_consent(plan)
    runners = {
        it.part: await prepare_part(it, backend, journal.state_folder, plan.part_options, just_planned=True)
        for it in plan.sections
    }
    nodes = await Labeler(backend, journal=journal).apply_plan(
        plan.nodes, dry_run=options.dry_run, rollout=options.rollout, on_result=on_result
    )
    stopped = "the rollout of the nodes stopped" if options.rollout.batch and nodes.failures else ""
    results = {
        part: await _apply_section(runner, options.dry_run, stopped, on_result, on_wait)
        for part, runner in runners.items()
    }
    return ClusterResult(nodes, results)


async def _apply_section(
    section: Runner, dry_run: bool, stopped: str, on_result: OnResult, on_wait: OnWait | None
) -> list[StepResult]:
    results = []

    def keep(result: StepResult) -> None:
        results.append(result)
        on_result(result)

    if stopped:
        for step in section.steps:
            keep(StepResult(step, StepState.SKIPPED, stopped))
    elif section.steps:
        await section.apply(dry_run=dry_run, on_result=keep, on_wait=on_wait)
    return results
