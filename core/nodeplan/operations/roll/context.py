"""What the steps of a running roll share: its tools, its record, and the events that it reports."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from nodeplan.cluster.backend.protocol import Backend
from nodeplan.inventory.model import Inventory
from nodeplan.nodes.drain.evictor import DrainEvent
from nodeplan.operations.roll.command import Service, log_file
from nodeplan.operations.roll.lease import Lease
from nodeplan.operations.roll.preview import RollPreview
from nodeplan.operations.roll.record import NodeRecord, Record, RecordStore, Step
from nodeplan.operations.roll.settings import Wait
from nodeplan.operations.roll.waiting import until
from nodeplan.operations.roll.waves import Wave
from nodeplan.plan.execute.executor import ApplyOptions, Execution
from nodeplan.plan.execute.writes import Listener, Progress
from nodeplan.plan.journal import ROLL_ORIGIN, Journal
from nodeplan.plan.model import Plan
from nodeplan.plan.results import ApplyResult


@dataclass(frozen=True, slots=True)
class WaveBegan:
    number: int
    wave: Wave


@dataclass(frozen=True, slots=True)
class NodeMoved:
    node: str
    step: Step
    detail: str


@dataclass(frozen=True, slots=True)
class NodeFailed:
    node: str
    cause: str


@dataclass(frozen=True, slots=True)
class Waiting:
    """For something that concerns the whole roll."""

    message: str


@dataclass(frozen=True, slots=True)
class Warned:
    message: str


RollEvent = WaveBegan | NodeMoved | NodeFailed | Waiting | Warned | DrainEvent
OnEvent = Callable[[RollEvent], None]


@dataclass(frozen=True, slots=True)
class RollTools:
    """What the machine that runs a roll brings to it."""

    backend: Backend
    journal: Journal
    service: Service
    inventory: Inventory | None
    on_event: OnEvent = lambda event: None


@dataclass(frozen=True, slots=True, kw_only=True)
class Context(RollTools):
    record: Record
    store: RecordStore
    lease: Lease
    preview: RollPreview
    """What the admin agreed to, at the start or at the last resume."""
    _warned: set[str] = field(default_factory=set)

    @property
    def wait(self) -> Wait:
        """No machine reboots or joins in a mock cluster."""
        return self.record.settings.wait if self.backend.target.live else Wait.READY

    @property
    def reason(self) -> str:
        return ": ".join(filter(None, [f"roll {self.record.id}", self.record.settings.reason]))

    def log_of(self, node: str) -> Path:
        return log_file(self.journal.state_folder, self.record.id, node)

    def on_wait(self, what: str) -> None:
        self.on_event(Waiting(f"Waiting for {what}"))

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self.on_event(Warned(message))

    def move(self, node: NodeRecord, step: Step, detail: str) -> None:
        """Takes effect with the next `save`."""
        node.step, node.failure = step, ""
        if not step.is_in_progress:
            node.forget_details()
        self.on_event(NodeMoved(node.name, step, detail))

    def skip(self, node: NodeRecord, why: str) -> None:
        node.note = why
        self.move(node, Step.SKIPPED, why)

    async def save(self) -> None:
        """Raises LeaseLost, so that no step is taken without the Lease."""

        async def write() -> None:
            await self.lease.renew()
            await self.store.save(self.record)

        await until(write, self.record.settings.ready_timeout, self.on_wait)

    async def execute(self, plan: Plan) -> ApplyResult:
        def on_progress(progress: Progress) -> None:
            if isinstance(progress, DrainEvent):
                self.on_event(progress)

        options = ApplyOptions(
            allow_disruption=self.record.settings.allow_disruption, reason=self.reason, origin=ROLL_ORIGIN
        )
        execution = Execution(plan, self.backend, self.journal, options)
        await execution.approve(just_planned=True)
        result = await execution.run(Listener(on_progress))
        for warning in result.warnings:
            self.on_event(Warned(warning))
        return result
