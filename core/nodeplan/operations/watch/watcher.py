"""Follows the nodes and the files, and starts a round of writes when a node is out of line."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
from contextlib import aclosing
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from nodeplan.cluster.backend.errors import BackendError, Forbidden, Unauthorized
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.identity import WrongCluster, read_cluster_id
from nodeplan.cluster.live_state import LiveState
from nodeplan.cluster.state import KINDS
from nodeplan.cluster.watch import Arrived, Interrupted, Listed, follow_nodes
from nodeplan.diagnostics import Diagnostic
from nodeplan.inventory.diff.change import Change
from nodeplan.inventory.diff.live_diffs import LiveDiffs
from nodeplan.inventory.diff.node_diff import NodeDiff, node_diagnostics, once_each
from nodeplan.inventory.diff.step import NodeStep
from nodeplan.inventory.model import Inventory
from nodeplan.kube.resources import NODES, PODS
from nodeplan.operations.watch.events import Applied, Report
from nodeplan.operations.watch.rounds import Round
from nodeplan.operations.watch.saved_files import saved_inventories
from nodeplan.plan.build.builder import PlanOptions
from nodeplan.plan.build.inputs import NodeListing, bind_inventory, checked_out_commit
from nodeplan.plan.build.node_steps import Planner
from nodeplan.plan.execute.executor import ApplyOptions
from nodeplan.plan.journal import Journal
from nodeplan.steps import StepState
from nodeplan.tasks import concurrently, wait_at_most
from nodeplan.text import counted

_SECONDS_REFUSED = 15.0
"""A server that has just started, or a token that is being replaced, is refused for less."""
_SECONDS_BETWEEN_CHECKS = 1.0


async def require_access(backend: Backend, trouble: asyncio.Event) -> None:
    """Tries the credentials after each `trouble`, and raises once they stay refused. It never returns."""
    while True:
        await trouble.wait()
        trouble.clear()
        deadline = time.monotonic() + _SECONDS_REFUSED
        while refusal := await _refusal(backend):
            if time.monotonic() >= deadline:
                raise type(refusal)(
                    f"The watch stops, after being refused for {_SECONDS_REFUSED:g} s. {refusal}"
                )
            await asyncio.sleep(_SECONDS_BETWEEN_CHECKS)


async def _refusal(backend: Backend) -> Unauthorized | Forbidden | None:
    try:
        await backend.list_page(NODES, limit=1)
    except (Unauthorized, Forbidden) as error:
        return error
    except BackendError:
        # The watch of the nodes reports an outage, and waits for its end.
        return None
    return None


_FREE_WRITES = 5
_FIRST_WAIT, _LONGEST_WAIT = 2.0, 300.0
_FORGOTTEN_AFTER = 60.0


class _Streak(NamedTuple):
    writes: int
    not_before: float


class Backoff:
    """Times are in seconds, on the caller's clock."""

    def __init__(self) -> None:
        self._streaks: dict[Hashable, _Streak] = {}

    def not_before(self, key: Hashable) -> float:
        return self._streaks[key].not_before if key in self._streaks else 0

    def note(self, key: Hashable, now: float, *, failed: bool = False) -> float:
        """After a write. Gives how long the next must wait."""
        writes = self._streaks[key].writes + 1 if key in self._streaks else 1
        writes = max(writes, _FREE_WRITES) if failed else writes
        doublings = min(writes - _FREE_WRITES, 16)
        wait = min(_FIRST_WAIT * 2.0**doublings, _LONGEST_WAIT) if doublings >= 0 else 0
        self._streaks[key] = _Streak(writes, now + wait)
        return wait

    def forget_quiet(self, now: float) -> None:
        self._streaks = {
            key: streak for key, streak in self._streaks.items() if now < streak.not_before + _FORGOTTEN_AFTER
        }


KEPT_ENTRIES = 50
_ORIGIN = "watch"
_SECONDS_HELD = 30
_SECONDS_TO_GATHER = 0.05
_SECONDS_BETWEEN_TRIES = 2


class Watcher:
    def __init__(
        self,
        backend: Backend,
        planning: PlanOptions,
        applying: ApplyOptions,
        journal: Journal,
        report: Report,
    ) -> None:
        self._backend, self._planning, self._journal, self._report = backend, planning, journal, report
        self._applying = replace(applying, allow_disruption=False, origin=_ORIGIN)
        self._fleet = LiveDiffs()
        self._live = LiveState(backend, relist_seconds=None)
        self._backoff = Backoff()
        self._changed = asyncio.Event()
        self._trouble = asyncio.Event()
        self._listed = asyncio.Event()
        self._cluster_id = self._commit = ""
        self._drifted: set[str] = set()
        self._held: dict[str, tuple[tuple[Change, ...], float]] = {}
        self._said: dict[str, object] = {}

    async def run(self, inventory: Inventory) -> None:
        """Until it is cancelled. Raises a NodeplanError for what no waiting cures."""
        self._backend.require_writable()
        self._cluster_id = await read_cluster_id(self._backend)
        inventory = await bind_inventory(inventory, self._backend, self._cluster_id)
        await self._use(inventory)
        jobs: list[Callable[[], Awaitable[None]]] = [
            self._follow_nodes,
            self._live.run,
            lambda: self._follow_files(inventory),
            self._keep_in_line,
            lambda: require_access(self._backend, self._trouble),
        ]
        await concurrently(lambda job: job(), jobs, len(jobs))

    async def _use(self, inventory: Inventory) -> None:
        self._commit = await checked_out_commit(inventory.file.parent)
        for problem in inventory.problems:
            self._report(Diagnostic.error("unknown_profile", problem))
        for warning in inventory.warnings:
            self._report(Diagnostic.warning("file_warning", warning))
        self._planner = Planner(inventory, self._planning.adopt, self._planning.prune_orphans)
        await self._fleet.use(self._planner)
        self._changed.set()

    async def _follow_files(self, inventory: Inventory) -> None:
        async for saved in saved_inventories(
            inventory, self._backend, self._cluster_id, self._report, self._removals
        ):
            await self._use(saved)

    async def _removals(self, saved: Inventory) -> int:
        """How many keys would go because `saved` lacks them. Half a file cannot list a key as absent."""
        await self._listed.wait()
        planner, nodes, before = (
            replace(self._planner, inventory=saved),
            dict(self._fleet.nodes),
            dict(self._fleet.plans),
        )
        scope = self._planning.scope.with_full_names(before)
        return sum(
            change.value is None
            and not (diff.resolved and diff.resolved.absence(*change.target))
            and change not in before[diff.name].changes
            for diff in await asyncio.to_thread(planner.diffs, nodes, nodes)
            if scope.includes(diff.name, diff.live)
            for change in diff.changes
        )

    async def _follow_nodes(self) -> None:
        while True:
            try:
                await self._absorb_nodes()
            except BackendError as error:
                if isinstance(error, WrongCluster) or not self._fleet.is_listed:
                    raise
                # A server that has just started refuses what it will allow in a moment.
                self._fleet.absorb(Interrupted(error))
                self._trouble.set()
                await asyncio.sleep(_SECONDS_BETWEEN_TRIES)

    async def _absorb_nodes(self) -> None:
        fleet = self._fleet
        async with aclosing(follow_nodes(self._backend)) as events:
            async for event in events:
                if isinstance(event, Interrupted) and not fleet.interruption:
                    self._report(Diagnostic.warning("interrupted", f"{event.error} Trying again."))
                elif isinstance(event, Listed):
                    await self._require_same_cluster()
                    self._listed.set()
                    self._report(
                        Diagnostic.note("watching", f"Watching {counted(len(event.names), 'node')}.")
                    )
                elif (
                    isinstance(event, Arrived) and fleet.is_listed and event.items.keys() - fleet.nodes.keys()
                ):
                    await self._read_machines()
                fleet.absorb(event)
                self._changed.set()

    async def _require_same_cluster(self) -> None:
        if self._fleet.is_listed and self._cluster_id and self._backend.target.live:
            if not (found := await read_cluster_id(self._backend)):
                raise BackendError("The cluster_id cannot be read.")
            if found != self._cluster_id:
                raise WrongCluster(
                    f"{self._backend.target.server} is now another cluster, so the watch stops."
                )

    async def _read_machines(self) -> None:
        """In EKS Anywhere, its Machine says which group a new node is in."""
        if (inventory := self._planner.inventory).is_eksa:
            self._planner = replace(
                self._planner, inventory=await bind_inventory(inventory, self._backend, self._cluster_id)
            )
            await self._fleet.use(self._planner)

    async def _keep_in_line(self) -> None:
        wait: float | None = None
        while True:
            await wait_at_most(self._changed, wait)
            await asyncio.sleep(_SECONDS_TO_GATHER)
            self._changed.clear()
            if self._fleet.is_current:
                self._notice(self._fleet.take_touched())
                if self._drifted:
                    await self._round()
            # What is still out of line is held or backed off, and its time will come with no event.
            wait = 1 if self._drifted else None

    def _notice(self, touched: set[str]) -> None:
        news, scope = [], self._planning.scope.with_full_names(self._fleet.plans)
        for name in sorted(touched):
            diff = self._fleet.plans.get(name)
            if diff is None or not scope.includes(name, diff.live):
                diff = None
            (self._drifted.add if diff and diff.writes else self._drifted.discard)(name)
            if name not in self._drifted:
                self._held.pop(name, None)
            said = self._said.pop(name, None)
            if diff and (diff.problems or diff.warnings):
                self._said[name] = diff.problems, diff.warnings
                news += [diff] if said != self._said[name] else []
        for diagnostic in node_diagnostics(news):
            self._report(diagnostic)

    async def _round(self) -> None:
        now = time.monotonic()
        self._backoff.forget_quiet(now)
        diffs = [diff for name in sorted(self._drifted) if self._is_due(diff := self._fleet.plans[name], now)]
        plan = self._planner.plan_of(diffs)
        steps = tuple(due for step in plan.nodes if (due := self._due_part(step, now)).writes)
        if not steps:
            return
        round_ = Round(self._listing, self._journal, self._applying, self._on_applied)
        await round_.run(
            structs.replace(plan, nodes=steps, sources=None, own_diagnostics=(), commit=self._commit)
        )
        if round_.held:
            # With refused credentials the impact is unknown, which needs consent.
            self._trouble.set()
        changes = {diff.name: diff.changes for diff in diffs}
        news = [
            (name, harm)
            for name, harm in round_.held.items()
            if self._held.get(name, [()])[0] != changes[name]
        ]
        for message in once_each((name, f"left alone, as it needs consent: {harm}") for name, harm in news):
            self._report(
                Diagnostic.warning("needs_consent", f"{message}. To go on: apply --allow-disruption")
            )
        self._held.update({name: (changes[name], time.monotonic() + _SECONDS_HELD) for name in round_.held})

    def _is_due(self, diff: NodeDiff, now: float) -> bool:
        changes, until = self._held.get(diff.name, ((), 0))
        return now >= until or changes != diff.changes

    def _due_part(self, step: NodeStep, now: float) -> NodeStep:
        waiting = {
            change.target for change in step.changes if self._backoff.not_before(_streak(step, change)) > now
        }
        if self._backoff.not_before(step.before.uid) > now or (waiting and len(waiting) == len(step.changes)):
            return NodeStep(step.before)
        return step.without(waiting)

    def _listing(self) -> NodeListing:
        live, nodes = self._live, dict(self._fleet.nodes)
        # What may be listed but not watched would age, so the builder then reads it for each round.
        is_current = live.is_listed(PODS) and all(
            live.is_listed(kind) != (kind in live.unread) for kind in KINDS
        )
        return NodeListing(
            self._backend, self._cluster_id, nodes, state=live.snapshot(nodes) if is_current else None
        )

    def _on_applied(self, applied: Applied) -> None:
        self._report(applied)
        now, contested = time.monotonic(), []
        for step, result in zip(applied.plan.nodes, applied.result.nodes.nodes, strict=True):
            if result.state is not StepState.APPLIED:
                self._backoff.note(step.before.uid, now, failed=True)
                # A watch that is open goes on after its credentials have ended.
                self._trouble.set()
                continue
            # Its own event is still on its way, and the next check must count this write.
            if self._fleet.nodes.get(step.name) == step.before:
                self._fleet.absorb(Arrived({step.name: step.as_stored()}))
                self._changed.set()
            for change in step.changes:
                if wait := self._backoff.note(_streak(step, change), now):
                    key = f"{change.field} {change.key}"
                    said = f"another writer keeps changing the {key}; backing off for {wait:g} s."
                    contested.append((step.name, said))
        for message in once_each(contested):
            self._report(Diagnostic.warning("backing_off", message))
        self._journal.keep_latest(_ORIGIN, KEPT_ENTRIES)


def _streak(step: NodeStep, change: Change) -> Hashable:
    """A new value in the files, or a new node of that name, starts afresh."""
    return step.before.uid, change.target, change.value
