"""A roll from its start, or from where it stopped, to its end."""

import asyncio
import math
import secrets
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from datetime import UTC, datetime

from nodeplan.cluster.backend.errors import BackendError
from nodeplan.cluster.budgets import BUDGET_KIND
from nodeplan.cluster.kind import read_kind
from nodeplan.cluster.nodes import read_nodes
from nodeplan.cluster.pods import list_pods
from nodeplan.cluster.state import ClusterState
from nodeplan.errors import NodeplanError
from nodeplan.kube.node import Field, Node
from nodeplan.nodes.drain.preview import Previewer
from nodeplan.nodes.hold import is_being_removed, release_holds
from nodeplan.nodes.surge import digest_of, list_marked, restore_count
from nodeplan.operations.roll.context import Context, RollTools, Waiting, Warned, WaveBegan
from nodeplan.operations.roll.draining import build_wave, drain_wave, read_cluster
from nodeplan.operations.roll.lease import Lease, LeaseLost, LeaseTaken, read_lease
from nodeplan.operations.roll.limits import Limit, control_plane_nodes
from nodeplan.operations.roll.preview import RollPreview, RollStopped, retired_by
from nodeplan.operations.roll.record import RECORD_VERSION, NodeRecord, Record, RecordStore, Step
from nodeplan.operations.roll.resuming import (
    BEING_REMOVED,
    require_commands_ended,
    require_same_work,
    resumed_wave,
    why_gone,
)
from nodeplan.operations.roll.servicing import Servicing
from nodeplan.operations.roll.settings import Wait
from nodeplan.operations.roll.waiting import PodsPending, TimedOut, count_pending, until, wait_for_workloads
from nodeplan.operations.roll.waves import Blocked, Wave, WavePlanner, objections_of
from nodeplan.plan.model import Plan
from nodeplan.plan.policy import Decision
from nodeplan.scheduling.findings.model import FindingCause, Harm
from nodeplan.tasks import Pace, briefly_until, started, uninterrupted
from nodeplan.text import listed

PAUSED = "Paused"
_SECONDS_TO_UNBLOCK = 10
"""After a wave, controllers may need a moment to catch up before the next one can go."""
_SECONDS_TO_LEAVE = 10
_LONGEST_CAUSE = 2000
_LONGEST_NOTE = 200
_PASSING = (FindingCause.BUDGET_UNHEALTHY, FindingCause.OPERATOR, FindingCause.QUORUM)


class NoRoll(NodeplanError):
    def __init__(self) -> None:
        super().__init__("There is no unfinished roll in this cluster.")


def _may_heal(blocked: Sequence[Blocked]) -> str:
    """What holds nodes back and may pass by itself, as when a control plane's other members restart."""
    for each in blocked:
        if each.why.limit is Limit.CONTROL_PLANE:
            return f"the control plane: {each.why.objections[0].message}"
        for finding in each.why.findings:
            if finding.cause in _PASSING and finding.effect is not Harm.UNKNOWN:
                return f"{finding.workload}: {finding.message}"
    return ""


def _skip_or_stop(context: Context, blocked: Sequence[Blocked], new: Sequence[Blocked]) -> None:
    """Even --skip-blocked stops for a node that has failed since the preview. `new` were not blocked then."""
    of_pods = all(each.why.limit in (Limit.DRAIN, Limit.ROOM) for each in new)
    if not (context.record.settings.skip_blocked and of_pods):
        raise RollStopped(Decision.against(objections_of(blocked)))
    reasons = {each.node: each.why.reason for each in blocked}
    for node in context.record.at(Step.WAITING):
        context.skip(node, f"it is blocked: {reasons[node.name]}"[:_LONGEST_NOTE])


class Roll:
    """`start` and `resume` raise a NodeplanError when it stops. `record` and `waves` tell how far it got."""

    def __init__(self, tools: RollTools) -> None:
        self.record: Record | None = None
        """None until this process holds the roll."""
        self.waves: list[Wave] = []
        """The waves that this process began."""
        self.is_finished = False
        self.is_taken_over = False
        """Someone else has gone on with it or cleared it, so `record` is out of date."""
        self._tools, self._backend, self._on_event = tools, tools.backend, tools.on_event
        self._store, self._lease = RecordStore(tools.backend), Lease(tools.backend)
        self._unpaused = asyncio.Event()
        self._unpaused.set()
        self._vital_nodes: set[str] = set()
        """The nodes without which the control plane may stop."""

    @property
    def is_paused(self) -> bool:
        """The wave that has begun still ends, and the Lease is kept."""
        return not self._unpaused.is_set()

    @is_paused.setter
    def is_paused(self, paused: bool) -> None:
        (self._unpaused.clear if paused else self._unpaused.set)()

    async def start(self, preview: RollPreview, *, has_command: bool) -> None:
        preview.require_allowed()
        now, inventory = datetime.now(UTC).replace(microsecond=0), self._tools.inventory
        record = Record(
            RECORD_VERSION,
            f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}",
            now,
            await self._backend.whoami(),
            preview.settings,
            [NodeRecord(node.name, node.uid) for node in preview.nodes],
            has_command,
            inventory.cluster if inventory else "",
            self._lease.holder,
            pending=preview.pending,
            selector=preview.selector,
        )
        # The record comes first, so that a roll killed after any write can be resumed.
        await self._store.create(record)
        try:
            await self._lease.acquire(lambda what: self._on_event(Waiting(what)))
        except (NodeplanError, asyncio.CancelledError):
            if await self._store.read() == record:
                await self._store.delete()
            raise
        await self._hold(record, preview)

    async def resume(
        self,
        shown: Record,
        preview: RollPreview,
        *,
        has_command: bool,
        drops_inventory: bool = False,
        ended: Collection[str] = (),
    ) -> None:
        """`ended` has the nodes whose earlier command the admin has seen to be over."""
        inventory = self._tools.inventory
        require_same_work(shown, inventory, has_command=has_command, drops_inventory=drops_inventory)
        preview.require_allowed()
        # Before the Lease is taken, which would make a roll that only sleeps kill its command.
        held = await read_lease(self._backend)
        require_commands_ended(shown, ended, held.spec.holder_identity if held and held.seconds_left else "")
        await self._lease.acquire(lambda what: self._on_event(Waiting(what)))
        try:
            # The last holder may have gone on since it was shown.
            if (record := await self._store.read()) is None or record.id != shown.id:
                raise NoRoll
            require_commands_ended(record, ended if record.holder == shown.holder else ())
            if record.stopped_at_pending:
                now = count_pending(await list_pods(self._backend))
                record.pending |= {name: count for name, count in now.items() if name not in record.displaced}
        except BaseException:
            await self._lease.release()
            raise
        record.settings, record.holder = preview.settings, self._lease.holder
        record.has_command, record.inventory = has_command, inventory.cluster if inventory else ""
        for node in record.nodes:
            node.command = None
        record.stopped, record.stopped_at_pending = "", False
        await self._hold(record, preview)

    async def _hold(self, record: Record, preview: RollPreview) -> None:
        self.record = record
        tools = {field.name: getattr(self._tools, field.name) for field in fields(RollTools)}
        context = Context(**tools, record=record, store=self._store, lease=self._lease, preview=preview)
        try:
            async with (
                started(self._lease.keep(self._on_lapse)) as keeping,
                started(self._run(context)) as running,
            ):
                await asyncio.wait([keeping, running], return_when=asyncio.FIRST_COMPLETED)
                (running if running.done() else keeping).result()
        except LeaseLost as error:
            record.stopped, self.is_taken_over = str(error), isinstance(error, LeaseTaken)
            raise
        except BaseException as error:
            record.stopped = (
                str(error)[:_LONGEST_CAUSE] if isinstance(error, NodeplanError) else "It was interrupted."
            )
            record.stopped_at_pending = isinstance(error, PodsPending)
            await uninterrupted(self._leave(record))
            raise
        await uninterrupted(self._finish())

    def _on_lapse(self, cause: str) -> None:
        """A drain stops at once. A command may end first: cutting it off can leave a machine half patched."""
        assert self.record, "it is held"
        if any(node.name in self._vital_nodes for node in self.record.in_progress):
            # The server is away because of the roll, and nobody else can take over either.
            return
        if self.record.at(Step.RUNNING):
            if not self._lease.lapse:
                self._on_event(Warned(f"{cause} The roll stops once its commands have ended."))
            self._lease.lapse = cause
        elif self.record.at(Step.DRAINING):
            raise LeaseLost(cause)

    async def _leave(self, record: Record) -> None:
        try:
            async with asyncio.timeout(_SECONDS_TO_LEAVE):
                await self._store.save(record)
                await self._lease.release()
        except (NodeplanError, TimeoutError) as error:
            self._on_event(
                Warned(f"The cluster was not told that the roll stopped, but it can be resumed. {error}")
            )

    async def _finish(self) -> None:
        # In this order, whatever a kill leaves behind is found by --resume.
        await self._lease.release()
        await self._store.delete()
        self.is_finished = True

    async def _run(self, context: Context) -> None:
        record = context.record
        await context.save()
        if resumed := record.in_progress and await resumed_wave(context):
            await self._run_wave(context, *resumed)
        elif record.displaced:
            await wait_for_workloads(self._backend, record, context.on_wait, context.warn_once)
        while record.at(Step.WAITING):
            record.displaced, record.pod_counts, record.min_ready = {}, {}, {}
            record.known, record.operated = [], []
            if self.is_paused:
                await context.save()
                self._on_event(Waiting(PAUSED))
                await self._unpaused.wait()
            # A pause may come while the wave is planned. That plan is stale by the time it ends.
            if (found := await self._next_wave(context)) and not self.is_paused:
                record.wave += 1
                await self._run_wave(context, *found)
        await self._restore_counts(record)
        await until(lambda: self._release_nodes(context), record.settings.ready_timeout, context.on_wait)

    async def _next_wave(self, context: Context) -> tuple[Wave, Plan, Previewer] | None:
        """The next wave, planned from the cluster as it is now. None if the nodes left have gone."""
        record, pace, said = context.record, Pace(), ""
        while True:
            listing, previewer = await read_cluster(context)
            for node in record.at(Step.WAITING):
                if gone := why_gone(node, listing.nodes):
                    context.skip(node, gone)
                elif is_being_removed(listing.nodes[node.name]):
                    context.skip(node, BEING_REMOVED)
            if not (names := [node.name for node in record.at(Step.WAITING)]):
                return None
            arguments = previewer, names, record.settings, len(record.nodes), retired_by(record)
            planner = await asyncio.to_thread(WavePlanner, *arguments)
            wave, patience = (
                await asyncio.to_thread(planner.next_wave),
                record.settings.ready_timeout or math.inf,
            )
            # A budget is waited for with the nodes open, but only after a wave: --resume tries at once.
            if wave and not (wave.waits_for and self.waves):
                plan = await build_wave(context, wave.nodes, listing, previewer)
                assert plan.drain, "it is a drain"
                wave = replace(wave, room=plan.impact.room, drain=plan.drain, findings=plan.impact.findings)
                return wave, plan, previewer
            if wave and wave.waits_for:
                awaited = f"budget {wave.waits_for.full_name} to allow an eviction"
                if pace.idle > patience:
                    raise TimedOut(f"--ready-timeout, {patience:g} s, ran out while waiting for {awaited}.")
            else:
                shown = (
                    {each.node for each in context.preview.blocked} if record.settings.skip_blocked else set()
                )
                new = [each for each in planner.blocked if each.node not in shown]
                awaited = _may_heal(new)
                if not new or pace.idle > (patience if awaited else _SECONDS_TO_UNBLOCK):
                    _skip_or_stop(context, planner.blocked, new)
                    return None
            if awaited and awaited != said:
                context.on_wait(said := awaited)
            await asyncio.sleep(1)

    async def _run_wave(self, context: Context, wave: Wave, plan: Plan | None, previewer: Previewer) -> None:
        record, state = context.record, previewer.state
        control_plane = control_plane_nodes(state)
        self._vital_nodes = control_plane if len(control_plane) <= 2 else set()
        self.waves.append(wave)
        self._on_event(WaveBegan(record.wave, wave))
        nodes, before = [node for node in record.nodes if node.name in wave.nodes], state.nodes
        if plan:
            drained = {step.name for step in plan.cordons}
            before = {
                **before,
                **await drain_wave(
                    context, [node for node in nodes if node.name in drained], plan, previewer
                ),
            }
        await Servicing(context, before).run(nodes)
        await wait_for_workloads(self._backend, record, context.on_wait, context.warn_once)
        if record.at(Step.WAITING):
            await self._let_controllers_follow(wave, state)

    async def _let_controllers_follow(self, wave: Wave, before: ClusterState) -> None:
        """Else the next wave would be smaller than it may be, by a budget or a taint that is out of date."""
        budgets = {key: budget.allowed for key, budget in before.of(BUDGET_KIND).items() if budget}

        def is_clear(node: Node) -> bool:
            old = before.nodes.get(node.name, node).values(Field.TAINT)
            new = node.values(Field.TAINT).keys() - old.keys()
            return node.spec.unschedulable or not any(key.startswith("node.kubernetes.io/") for key in new)

        async def have_followed() -> bool:
            now = await read_kind(self._backend, BUDGET_KIND) if budgets else {}
            if any(budget and budget.allowed < budgets.get(key, 0) for key, budget in now.items()):
                return False
            nodes = await read_nodes(self._backend)
            return all(is_clear(nodes[name]) for name in wave.nodes if name in nodes)

        # The next look at the cluster reports any lasting fault.
        with suppress(BackendError):
            await briefly_until(have_followed)

    async def _release_nodes(self, context: Context) -> None:
        """Only at the end, as an autoscaler would remove each serviced node before a later wave fills it."""
        record, nodes = context.record, (await read_nodes(self._backend)).values()
        await release_holds(self._backend, nodes)
        ours = {node.name for node in record.nodes}
        joined = [
            node.name
            for node in nodes
            if node.name not in ours and (node.metadata.creation_timestamp or record.started) > record.started
        ]
        if joined and record.settings.wait is not Wait.REPLACED:
            context.warn_once(f"Joined during the roll, and not serviced: {listed(joined)}.")

    async def _restore_counts(self, record: Record) -> None:
        """A drain restores its own. These were left by one that was killed, and whose node has gone since."""
        ours = {digest_of(node.name) for node in record.nodes}
        for deployment in await list_marked(self._backend) if record.settings.drain.surge else ():
            if deployment.mark and deployment.mark.node_digest in ours:
                await restore_count(self._backend, deployment.metadata.namespace, deployment.metadata.name)
