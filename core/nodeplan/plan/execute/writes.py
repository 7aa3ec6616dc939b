"""The writes of a plan that the executor has approved, kind by kind, and what came of each."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from msgspec import structs

from nodeplan.cluster.backend.errors import BackendError
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.backend.replies import server_warnings
from nodeplan.errors import NodeplanError
from nodeplan.inventory.diff.step import NodeStep
from nodeplan.nodes.cordon import CordonStep, set_cordon
from nodeplan.nodes.drain.evictor import DrainEvent, DrainResult, DrainState, Evictor
from nodeplan.nodes.patch import NodeWrite
from nodeplan.plan.execute.batches import BatchRun, Rollout
from nodeplan.plan.journal import JournalEntry, JournalNode, JournalStep
from nodeplan.plan.model import Plan
from nodeplan.plan.results import ApplyResult, CordonResult, NodeResult, SyncResult
from nodeplan.steps import OnWait, Runner, StepResult, StepState
from nodeplan.tasks import concurrently
from nodeplan.text import listed

_CORDONS_AT_ONCE = 16

Progress = NodeResult | CordonResult | StepResult | DrainEvent


@dataclass(frozen=True, slots=True)
class Listener:
    on_progress: Callable[[Progress], None] = lambda progress: None
    on_wait: OnWait | None = None


class Writes:
    def __init__(
        self,
        plan: Plan,
        backend: Backend,
        *,
        dry_run: bool,
        verify: bool = True,
        listener: Listener | None = None,
    ) -> None:
        self.plan = plan
        self._backend, self._dry_run, self._verify = backend, dry_run, verify
        self._listener = listener or Listener()
        self._done = StepState.CHECKED if dry_run else StepState.APPLIED
        self._untried = "not approved"
        self._node_writes: dict[str, NodeWrite] = {}
        self._nodes: dict[str, NodeResult] = {}
        self._cordons: dict[str, CordonResult] = {}
        self._steps: dict[str, list[StepResult]] = {section.part: [] for section in plan.sections}
        self._evictor: Evictor | None = None

    async def nodes(self, batching: Rollout) -> None:
        async def write(step: NodeStep) -> StepState:
            writing = NodeWrite(self._backend, step, dry_run=self._dry_run, verify=self._verify)
            self._node_writes[step.name] = writing
            await writing.run()
            return self._done

        def keep(result: NodeResult) -> None:
            if (writing := self._node_writes.get(result.node)) and writing.warnings:
                result = replace(result, warnings=tuple(writing.warnings))
            self._nodes[result.node] = result
            self._listener.on_progress(result)

        self._untried = "cancelled"
        batching = batching.at(self._backend.round_trip)
        await BatchRun(replace(batching, pause=0) if self._dry_run else batching, write, keep).run(
            self.plan.nodes
        )

    async def cordons(self, user: str, reason: str, *, may_write: bool) -> None:
        async def write(step: CordonStep) -> None:
            if self.plan.drain and self._failed_cordon:
                return
            with server_warnings() as warnings:
                try:
                    changed = may_write and await set_cordon(
                        self._backend, step, user=user, reason=reason, dry_run=self._dry_run
                    )
                    result = CordonResult(step.name, self._done, changed)
                except NodeplanError as error:
                    unsure = isinstance(error, BackendError) and error.maybe_stored
                    result = CordonResult(step.name, StepState.FAILED, unsure and step.differs, str(error))
                except asyncio.CancelledError:
                    self._cordons[step.name] = CordonResult(
                        step.name, StepState.FAILED, step.differs, "cancelled"
                    )
                    raise
            self._cordons[step.name] = replace(result, warnings=tuple(warnings))
            self._listener.on_progress(self._cordons[step.name])

        # A drain stops at the first node that it cannot close.
        await concurrently(write, self.plan.cordons, 1 if self.plan.drain else _CORDONS_AT_ONCE)

    async def drain(self) -> None:
        if self.plan.drain and not self._failed_cordon:
            self._evictor = Evictor(
                self._backend, self.plan.drain, dry_run=self._dry_run, on_progress=self._listener.on_progress
            )
            await self._evictor.run()

    async def sections(self, runners: Mapping[str, Runner], batching: Rollout) -> None:
        if batching.batch and any(result.state is StepState.FAILED for result in self._nodes.values()):
            self._untried = "the batches of nodes stopped"
            return
        for part, runner in runners.items():

            def keep(result: StepResult, part: str = part) -> None:
                self._steps[part].append(result)
                self._listener.on_progress(result)

            if runner.steps:
                await runner.apply(dry_run=self._dry_run, on_result=keep, on_wait=self._listener.on_wait)

    def result(self, journal_id: str) -> ApplyResult:
        plan, skipped = self.plan, StepState.SKIPPED
        nodes = [
            self._nodes.get(step.name) or NodeResult(step.name, step.changes, skipped, self._untried)
            for step in plan.nodes
        ]
        sections = {}
        for section in plan.sections:
            ended = self._steps[section.part]
            tried = {(result.step.subject, result.step.summary) for result in ended}
            untried = (step for step in section.steps if (step.subject, step.summary) not in tried)
            sections[section.part] = [*ended, *(StepResult(step, skipped, self._untried) for step in untried)]
        return ApplyResult(
            SyncResult(nodes, self._dry_run, list(plan.missing), list(plan.invalid), journal_id),
            sections,
            [self._cordon_result(step) for step in plan.cordons],
            plan.cordon_verb,
            self._drain_result,
            problems=plan.problems,
        )

    def completed(self, entry: JournalEntry) -> JournalEntry:
        """The journal entry with the outcomes, and with only what really changed."""
        result = self.result(entry.id)
        written = {each.node: each for each in result.nodes.nodes}
        cordons = {step.name: step for step in self.plan.cordons}
        nodes = []
        for node in entry.nodes:
            if node.changes:
                writing = self._node_writes.get(node.name)
                nodes.append(node.written(written[node.name], writing.ours if writing else None))
            elif step := cordons.get(node.name):
                nodes.append(_drained(node.with_cordon(step, self._cordon_result(step)), result.drain))
            else:
                nodes.append(_drained(structs.replace(node, outcome=StepState.APPLIED), result.drain))
        steps = tuple(
            JournalStep(part, done.step.operation, done.step.subject, done.step.summary, done.state)
            for part, results in result.sections.items()
            for done in results
        )
        return structs.replace(entry, nodes=nodes, steps=steps)

    def _cordon_result(self, step: CordonStep) -> CordonResult:
        return self._cordons.get(step.name) or CordonResult(step.name, StepState.SKIPPED, cause=self._untried)

    @property
    def _failed_cordon(self) -> CordonResult | None:
        return next((cordon for cordon in self._cordons.values() if cordon.state is StepState.FAILED), None)

    @property
    def _drain_result(self) -> DrainResult | None:
        if self._evictor or not self.plan.drain:
            return self._evictor.result if self._evictor else None
        failed = self._failed_cordon
        cause = f"Cannot cordon {failed.node}, so no pod was evicted." if failed else "No pod was evicted."
        closed = [
            cordon.node
            for cordon in self._cordons.values()
            if cordon.changed and cordon.state is StepState.APPLIED
        ]
        cause += f" Cordoned so far: {listed(closed)}." if closed else ""
        return DrainResult((), self._dry_run, cause)


def _drained(node: JournalNode, drain: DrainResult | None) -> JournalNode:
    if drain is None or node.outcome is not StepState.APPLIED:
        return node
    gone = tuple(pod.pod for pod in drain.pods if pod.node == node.name and pod.state is DrainState.GONE)
    surged = tuple(str(surge.workload) for surge in drain.surged if surge.node == node.name)
    node = structs.replace(node, evicted=gone, surged=surged)
    if any(pod.node == node.name for pod in drain.remaining):
        return structs.replace(node, outcome=StepState.FAILED, cause=drain.stopped or "pods remain")
    return node
