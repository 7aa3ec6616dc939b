"""The one executor: it checks cluster, freshness and consent, writes the journal, and then writes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from msgspec import structs

from nodeplan.cluster.backend.protocol import Backend
from nodeplan.diagnostics import Diagnostic
from nodeplan.errors import InputError, NodeplanError
from nodeplan.plan.build.undo import earlier_runs
from nodeplan.plan.execute.batches import Rollout
from nodeplan.plan.execute.checks import Remaining, StalePlan, require_allowed, what_remains
from nodeplan.plan.execute.events import leave_events
from nodeplan.plan.execute.writes import Listener, Writes
from nodeplan.plan.journal import Journal, JournalEntry
from nodeplan.plan.model import Action, Plan
from nodeplan.plan.policy import Consent
from nodeplan.plan.results import ApplyResult
from nodeplan.steps import PartOptions


@dataclass(frozen=True, slots=True)
class ApplyOptions:
    dry_run: bool = False
    allow_disruption: bool = False
    """Consent to the harm that the plan names, and to no other."""
    require_room: bool = False
    batching: Rollout = field(default_factory=lambda: Rollout(widens=True))
    parts: PartOptions = field(default_factory=PartOptions)
    reason: str = ""
    origin: str = ""
    """Ends the id of its journal entry, for runs that nobody typed."""
    verify: bool = True
    """Whether each node that the server stored is compared with what was asked."""


class Execution:
    """One run of a plan. `result` also tells how far it got after a refusal or a cancellation."""

    def __init__(self, plan: Plan, backend: Backend, journal: Journal, options: ApplyOptions) -> None:
        self._reviewed, self._backend, self._journal, self._options = plan, backend, journal, options
        self._remaining: Remaining | None = None
        self._writes = Writes(plan, backend, dry_run=options.dry_run)
        self._journal_id = ""
        self._may_write = True
        self._said: list[Diagnostic] = []
        self.plan = plan
        """The reviewed plan, with the impact that the last check found."""
        self.has_begun = False
        """Whether anything may have been written."""

    @property
    def remaining(self) -> Plan:
        """What is still to do, as of the last check."""
        return self._remaining.plan if self._remaining else self._reviewed

    @property
    def result(self) -> ApplyResult:
        return replace(
            self._writes.result(self._journal_id),
            already_done=_change_count(self._reviewed) - _change_count(self._writes.plan),
            own_diagnostics=tuple(self._said),
        )

    async def approve(self, *, just_planned: bool = False, ask: Callable[[], None] | None = None) -> None:
        """Writes nothing, and raises a NodeplanError unless the plan may run. So does `ask`, for a no."""
        self._remaining = None
        remaining = await self._check(just_planned)
        self._backend.require_writable()
        # With nothing to ask about, nothing is written, whatever the nodes are like a moment later.
        self._may_write = ask is None or self._writes_something(remaining.plan)
        if ask and self._may_write and not self._options.dry_run:
            ask()
            remaining = await self._check(just_planned=False)
        self._remaining = remaining

    async def run(self, listener: Listener | None = None) -> ApplyResult:
        """Approves it first, unless that was done. From then on, a step's failure is part of the result."""
        if self._remaining is None:
            await self.approve()
        assert self._remaining, "approve sets it"
        (plan, runners), options = self._remaining, self._options
        # A second run must check again.
        self._remaining = None
        writes = self._writes = Writes(
            plan, self._backend, dry_run=options.dry_run, verify=options.verify, listener=listener
        )
        entry = await self._begin(plan)
        self.has_begun = True
        try:
            await writes.nodes(options.batching)
            await writes.cordons(entry.user if entry else "", options.reason, may_write=self._may_write)
            await writes.drain()
            await writes.sections(runners, options.batching)
        finally:
            entry = entry and self._finish(writes.completed(entry))
        if entry and self._backend.target.live:
            await leave_events(
                self._backend, entry, options.batching.at(self._backend.round_trip).concurrency
            )
        return self.result

    async def _check(self, just_planned: bool) -> Remaining:
        options = self._options
        try:
            remaining = await what_remains(
                self._reviewed,
                self._backend,
                self._journal.state_folder,
                options.parts,
                just_planned=just_planned,
            )
        except StalePlan as stale:
            self.plan = structs.replace(self.plan, impact=stale.impact or self.plan.impact)
            raise
        self.plan = structs.replace(self.plan, impact=remaining.plan.impact)
        # An apply's dry run has the server check what the plan names. A drain's shows what it would need.
        allows = options.allow_disruption or (options.dry_run and not self.plan.drain)
        require_allowed(remaining.plan, Consent(allows, options.require_room))
        return remaining

    def _writes_something(self, plan: Plan) -> bool:
        """A reason is also written to a node that is closed already."""
        return plan.has_changes or bool(self._options.reason and any(step.cordoned for step in plan.cordons))

    async def _begin(self, plan: Plan) -> JournalEntry | None:
        if self._options.dry_run or not (
            _change_count(plan) or ((plan.cordons or plan.drain) and self._writes_something(plan))
        ):
            return None
        entry = JournalEntry.of(
            plan, self._backend.target, await self._backend.whoami(), self._options.reason
        )
        if self._options.origin:
            entry = structs.replace(entry, id=f"{entry.id}-{self._options.origin}")
        try:
            _begin_entry(self._journal, entry)
            self._journal_id = entry.id
        except JournalUnwritable as error:
            if plan.action is Action.APPLY:
                raise
            # An emergency must not wait for a full disk, and `uncordon` needs no journal.
            self._said.append(Diagnostic.warning("journal", f"This is not in the history: {error.__cause__}"))
        return entry

    def _finish(self, entry: JournalEntry) -> JournalEntry:
        if self._journal_id:
            self._said += _finish_entry(self._journal, entry)
            self._said += () if self._options.origin else earlier_runs(self._journal, entry)
        return entry


class JournalUnwritable(NodeplanError):
    pass


def _begin_entry(journal: Journal, entry: JournalEntry) -> None:
    try:
        journal.save(entry)
    except InputError as error:
        raise JournalUnwritable(
            f"Nothing was applied, because the journal {error} Make room, or set XDG_STATE_HOME."
        ) from error


def _finish_entry(journal: Journal, entry: JournalEntry) -> list[Diagnostic]:
    try:
        journal.save(entry)
    except InputError as error:
        return [
            Diagnostic.warning(
                "journal", f"The outcomes were not saved: the journal {error} Undo still works."
            )
        ]
    return []


def _change_count(plan: Plan) -> int:
    return len(plan.changes) + sum(len(section.steps) for section in plan.sections)
