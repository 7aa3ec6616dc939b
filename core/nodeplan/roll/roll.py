"""A roll from its start, or from where it stopped, to its end."""

import asyncio
import secrets
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from nodeplan.backend.errors import BackendError
from nodeplan.cluster.budgets import BUDGET_KIND
from nodeplan.cluster.nodes import read_nodes
from nodeplan.cluster.pods import list_pods
from nodeplan.cluster.reading import read_kind
from nodeplan.cluster.state import ClusterState
from nodeplan.errors import NodeplanError
from nodeplan.kube.node import Field, Node
from nodeplan.maintenance.pacing import Pace, briefly_until
from nodeplan.maintenance.preview import Previewer
from nodeplan.maintenance.scaling import digest_of, list_marked, restore_count
from nodeplan.plan.model import Plan
from nodeplan.roll.context import Context, Equipment
from nodeplan.roll.emptying import build_wave, empty, look
from nodeplan.roll.events import Waiting, Warned, WaveBegan
from nodeplan.roll.lease import Lease, LeaseLost
from nodeplan.roll.limits import Limit, Obstacle, is_control_plane
from nodeplan.roll.preview import RollPreview, RollRefused, retired_by, why_blocked
from nodeplan.roll.record import RECORD_VERSION, NodeRecord, Record, RecordStore, Step
from nodeplan.roll.resuming import resumed_wave, why_gone
from nodeplan.roll.servicing import Servicing
from nodeplan.roll.settings import RollSettings
from nodeplan.roll.waiting import PodsPending, count_pending, wait_for_workloads
from nodeplan.roll.waves import Wave, WavePlanner
from nodeplan.tasks import started, uninterrupted

PAUSED = "Paused"
_SECONDS_TO_UNBLOCK = 10
"""After a wave, controllers may need a moment to catch up before the next one can go."""
_SECONDS_TO_LEAVE = 10
_LONGEST_CAUSE = 2000


class NoRoll(NodeplanError):
    def __init__(self) -> None:
        super().__init__("There is no unfinished roll in this cluster.")


class Roll:
    """`start` and `resume` raise a NodeplanError when it stops. `record` and `waves` tell how far it got."""

    def __init__(self, equipment: Equipment) -> None:
        self.record: Record | None = None
        """None until this process holds the roll."""
        self.waves: list[Wave] = []
        """Those that this process began."""
        self.is_finished = False
        self._equipment, self._backend, self._on_event = equipment, equipment.backend, equipment.on_event
        self._store, self._lease = RecordStore(equipment.backend), Lease(equipment.backend)
        self._unpaused = asyncio.Event()
        self._unpaused.set()
        self._only_control_plane = ""

    @property
    def is_paused(self) -> bool:
        """The wave that has begun still ends, and the Lease is kept."""
        return not self._unpaused.is_set()

    @is_paused.setter
    def is_paused(self, paused: bool) -> None:
        (self._unpaused.clear if paused else self._unpaused.set)()

    async def start(self, preview: RollPreview, *, has_command: bool) -> None:
        if preview.refusal:
            raise RollRefused(f"Nothing was changed. {preview.refusal}")
        now, inventory = datetime.now(UTC).replace(microsecond=0), self._equipment.inventory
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
        )
        # The record comes first, so that a roll killed after any write can be resumed.
        await self._store.create(record)
        try:
            await self._lease.acquire(lambda what: self._on_event(Waiting(what)))
        except (NodeplanError, asyncio.CancelledError):
            if await self._store.read() == record:
                await self._store.delete()
            raise
        await self._hold(record)

    async def resume(self, roll_id: str, settings: RollSettings) -> None:
        await self._lease.acquire(lambda what: self._on_event(Waiting(what)))
        try:
            # The last holder may have gone on since it was shown.
            if (record := await self._store.read()) is None or record.id != roll_id:
                raise NoRoll
            if record.stopped_at_pending:
                now = count_pending(await list_pods(self._backend))
                record.pending |= {name: count for name, count in now.items() if name not in record.displaced}
        except BaseException:
            await self._lease.release()
            raise
        record.settings, record.holder = settings, self._lease.holder
        record.stopped, record.stopped_at_pending = "", False
        await self._hold(record)

    async def _hold(self, record: Record) -> None:
        self.record = record
        it = self._equipment
        context = Context(
            it.backend,
            it.journal,
            it.service,
            it.inventory,
            it.on_event,
            record=record,
            store=self._store,
            lease=self._lease,
        )
        try:
            async with (
                started(self._lease.keep(self._may_lapse)) as keeping,
                started(self._run(context)) as running,
            ):
                await asyncio.wait([keeping, running], return_when=asyncio.FIRST_COMPLETED)
                (running if running.done() else keeping).result()
        except LeaseLost as error:
            record.stopped = str(error)
            raise
        except BaseException as error:
            record.stopped = (
                str(error)[:_LONGEST_CAUSE] if isinstance(error, NodeplanError) else "It was interrupted."
            )
            record.stopped_at_pending = isinstance(error, PodsPending)
            await uninterrupted(self._leave(record))
            raise
        await uninterrupted(self._finish())

    def _may_lapse(self) -> bool:
        """While it only waits; or while the API server's own node is serviced, when nobody can take over."""
        assert self.record, "it is held"
        busy = [it.name for it in self.record.in_progress if it.step in (Step.DRAINING, Step.RUNNING)]
        return not busy or self._only_control_plane in busy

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
            await wait_for_workloads(self._backend, record, context.on_wait)
        while record.at(Step.WAITING):
            record.displaced, record.known = {}, []
            if self.is_paused:
                await context.save()
                self._on_event(Waiting(PAUSED))
                await self._unpaused.wait()
            # A pause may come while the wave is planned. That plan is stale by the time it ends.
            if (found := await self._next_wave(context)) and not self.is_paused:
                record.wave += 1
                await self._run_wave(context, *found)
        await self._restore_counts(record)

    async def _next_wave(self, context: Context) -> tuple[Wave, Plan, Previewer] | None:
        """None if the nodes that were left have gone."""
        record, pace = context.record, Pace()
        while True:
            snapshot, previewer = await look(context)
            for node in record.at(Step.WAITING):
                if gone := why_gone(node, snapshot.nodes):
                    context.skip(node, gone)
            if not (names := [node.name for node in record.at(Step.WAITING)]):
                return None
            arguments = previewer, names, record.settings, len(record.nodes), retired_by(record)
            planner = await asyncio.to_thread(WavePlanner, *arguments)
            if wave := await asyncio.to_thread(planner.next_wave):
                plan = await build_wave(wave.nodes, snapshot, previewer)
                # The plan's own check has the last word, and its replays need not be the planner's.
                while len(wave.nodes) > 1 and not record.settings.accepts(plan.impact.room, len(wave.nodes)):
                    why = Obstacle(Limit.ROOM, f"with {wave.nodes[-1]}, {plan.impact.room.summary}")
                    wave = replace(wave, nodes=wave.nodes[:-1], why=why)
                    plan = await build_wave(wave.nodes, snapshot, previewer)
                return replace(wave, room=plan.impact.room, drain=plan.drain or wave.drain), plan, previewer
            if pace.idle > _SECONDS_TO_UNBLOCK:
                raise RollRefused(why_blocked(planner.blocked))
            await asyncio.sleep(1)

    async def _run_wave(self, context: Context, wave: Wave, plan: Plan | None, previewer: Previewer) -> None:
        record, state = context.record, previewer.state
        control_plane = [name for name, node in state.nodes.items() if is_control_plane(node)]
        self._only_control_plane = control_plane[0] if len(control_plane) == 1 else ""
        self.waves.append(wave)
        self._on_event(WaveBegan(record.wave, wave))
        nodes, before = [node for node in record.nodes if node.name in wave.nodes], state.nodes
        if plan:
            drained = {step.name for step in plan.cordons}
            before = {
                **before,
                **await empty(context, [it for it in nodes if it.name in drained], plan, previewer),
            }
        await Servicing(context, before).run(nodes)
        await wait_for_workloads(self._backend, record, context.on_wait)
        if record.at(Step.WAITING):
            await self._let_controllers_follow(wave, state)

    async def _let_controllers_follow(self, wave: Wave, before: ClusterState) -> None:
        """Else the next wave would be smaller than it may be, by a budget or a taint that is out of date."""
        budgets = {key: it.allowed for key, it in before.of(BUDGET_KIND).items() if it}

        def is_clear(node: Node) -> bool:
            old = before.nodes.get(node.name, node).values(Field.TAINT)
            new = node.values(Field.TAINT).keys() - old.keys()
            return node.spec.unschedulable or not any(key.startswith("node.kubernetes.io/") for key in new)

        async def have_followed() -> bool:
            now = await read_kind(self._backend, BUDGET_KIND) if budgets else {}
            if any(it and it.allowed < budgets.get(key, 0) for key, it in now.items()):
                return False
            nodes = await read_nodes(self._backend)
            return all(is_clear(nodes[name]) for name in wave.nodes if name in nodes)

        # The next look at the cluster reports any lasting fault.
        with suppress(BackendError):
            await briefly_until(have_followed)

    async def _restore_counts(self, record: Record) -> None:
        """A drain restores its own. These were left by one that was killed, and whose node has gone since."""
        ours = {digest_of(node.name) for node in record.nodes}
        for it in await list_marked(self._backend) if record.settings.drain.surge else ():
            if it.mark and it.mark.node_digest in ours:
                await restore_count(self._backend, it.metadata.namespace, it.metadata.name)
