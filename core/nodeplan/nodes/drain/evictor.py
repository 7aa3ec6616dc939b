"""Emptying nodes through the Eviction API, so that disruption budgets hold. Never deletes a pod itself."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from nodeplan.cluster.backend.errors import BackendError, Conflict, EvictionBlocked, NotFound, Unavailable
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.kind import read_kind
from nodeplan.cluster.pods import POD_KIND, Pod, WorkloadKey, list_pods
from nodeplan.errors import NodeplanError
from nodeplan.kube.kinds import dig_list, dig_text
from nodeplan.nodes.drain.preview import FORCE, SKIP_WAIT, WAIT_FOR_JOBS, DrainedPod, DrainStep, why_skipped
from nodeplan.nodes.surge import Surge, SurgeStep
from nodeplan.tasks import Pace, briefly_until, concurrently, uninterrupted
from nodeplan.text import counted, listed


class DrainState(StrEnum):
    BLOCKED = "blocked"
    """By a budget, a webhook, a surge or a silent server. It is tried again, except in a dry run."""
    TERMINATING = "terminating"
    GONE = "gone"
    CHECKED = "checked"
    """A dry run that the server accepted."""
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    LEFT = "left"
    """It was not in the preview, so it was not evicted."""
    SKIPPED = "skipped"
    """It was left to finish and did, or has been terminating for longer than the drain waits."""
    EMPTY = "empty"
    """Only of a node."""
    SCALED = "scaled"
    """Only of a node: a surge has added a replica, or taken it away."""

    @property
    def words(self) -> str:
        return self.replace("_", " ")


class DrainEvent(NamedTuple):
    node: str
    pod: str
    """`namespace/name`, or empty for the node itself."""
    state: DrainState
    message: str = ""

    def __str__(self) -> str:
        head = " ".join(filter(None, (f"{self.node}:", self.pod, self.state.words)))
        return f"{head}: {self.message}" if self.message else head


@dataclass(frozen=True, slots=True)
class DrainResult:
    pods: tuple[DrainEvent, ...]
    """The last word on each pod that was not skipped."""
    dry_run: bool
    stopped: str = ""
    """Why it ended early, if it did."""
    cordoned: bool = False
    """Whether every node was cordoned for it."""
    surged: tuple[SurgeStep, ...] = ()
    """The surges that added a replica, or may have."""

    @property
    def remaining(self) -> tuple[DrainEvent, ...]:
        done = (DrainState.GONE, DrainState.CHECKED, DrainState.SKIPPED)
        return tuple(pod for pod in self.pods if pod.state not in done)

    @property
    def ok(self) -> bool:
        return not self.stopped and not self.remaining

    @property
    def summary(self) -> str:
        counts = Counter(pod.state for pod in self.pods)
        parts = ", ".join(f"{counted(counts[s], 'pod')} {s.words}" for s in DrainState if counts[s])
        parts = parts or "no pod to evict"
        if self.dry_run:
            return f"Dry run: {parts}. Nothing was changed. {self.stopped}".rstrip()
        if self.ok:
            return f"{'Drained' if self.cordoned else 'Evicted'}: {parts}."
        names = listed([f"{event.pod} on {event.node}" for event in self.remaining], 3)
        still = f" Still there: {names}." if names else ""
        cordon = " The cordon stays." if self.cordoned else ""
        return (
            f"Not {'drained' if self.cordoned else 'evicted'}: {parts}.{cordon} {self.stopped}".rstrip()
            + still
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "dry_run": self.dry_run,
            "drained": self.ok and not self.dry_run,
            "stopped": self.stopped or None,
            "pods": [pod._asdict() | {"state": pod.state.value} for pod in self.pods],
        }


_EVICTIONS_AT_ONCE = 16
_MOST_SEPARATE_LISTS = 8
_SECONDS_PAST_GRACE = 2
_RESTORE_SECONDS = 60
_KRUISE_BUDGET = "pub unavailable allowed"


async def pods_on(backend: Backend, nodes: Collection[str]) -> list[Pod]:
    if len(nodes) > _MOST_SEPARATE_LISTS:
        wanted = set(nodes)
        return [pod for pod in await list_pods(backend) if pod.node in wanted]
    lists = await concurrently(lambda node: list_pods(backend, node=node), nodes, _MOST_SEPARATE_LISTS)
    return [pod for pods in lists for pod in pods]


def _may_pass(error: NodeplanError) -> bool:
    """Whether a refused eviction is worth asking for again.

    Strimzi's webhook denies with 500 and then moves the pod itself, and OpenKruise's enforces a budget.
    A namespace that is being deleted takes no eviction, but loses its pods anyway.
    """
    status = error.status if isinstance(error, BackendError) else {}
    causes = [dig_text(cause, "reason") for cause in dig_list(status, "details", "causes")]
    message = dig_text(status, "message")
    is_put_off = "denied the request" in message and (status.get("code") == 500 or _KRUISE_BUDGET in message)
    return isinstance(error, EvictionBlocked | Unavailable) or is_put_off or "NamespaceTerminating" in causes


class Evictor:
    """Evicts a node's pods side by side. Nodes take turns, as with kubectl, unless the step says otherwise.

    Pods are known by UID throughout: a StatefulSet's replacement has the name of the pod it replaces.
    """

    def __init__(
        self, backend: Backend, step: DrainStep, *, dry_run: bool, on_progress: Callable[[DrainEvent], None]
    ) -> None:
        self._backend, self._step, self._dry_run, self._on_progress = backend, step, dry_run, on_progress
        self._shown = {pod.uid for pod in step.pods}
        self._evicted = step.evicted
        self._queue = list(step.nodes)
        self._begun: dict[str, list[DrainedPod]] = {}
        """The nodes that are being emptied, each with the pods that it had to lose."""
        self._overdue: set[str] = set()
        self._returning = {pod.workload for pod in self._evicted if pod.may_return}
        self._surges = {
            surge.workload: Surge(backend, surge, step.nodes, self._shown) for surge in step.surges
        }
        self._surged: dict[SurgeStep, None] = {}
        self._latest: dict[str, DrainEvent] = {}
        self._problems: list[str] = []
        self._pace = Pace()
        self._jobs_end = time.monotonic() + step.options.wait_for_jobs

    @property
    def result(self) -> DrainResult:
        pods, stopped = tuple(self._latest.values()), " ".join(self._problems)
        return DrainResult(pods, self._dry_run, stopped, self._step.cordons, tuple(self._surged))

    async def run(self) -> None:
        """A pod's failure is part of the result, which is also there after a cancellation."""
        options = self._step.options
        timeout = options.timeout and options.timeout + options.wait_for_jobs * any(
            pod.is_awaited for pod in self._evicted
        )
        try:
            async with asyncio.timeout(timeout or None):
                await (self._try_all() if self._dry_run else self._empty_all())
        except TimeoutError:
            self._give_up(DrainState.TIMED_OUT, f"The timeout of {timeout:g} s ran out.")
        except BackendError as error:
            self._give_up(DrainState.FAILED, str(error))
        except asyncio.CancelledError:
            self._give_up(DrainState.FAILED, "It was interrupted.")
            raise
        finally:
            await uninterrupted(self._restore(list(self._surges.values())))

    async def _try_all(self) -> None:
        """Nothing leaves in a dry run, so no node needs a turn or a second look."""

        async def try_one(pod: DrainedPod) -> None:
            if await self._evict(pod):
                self._note(pod, DrainState.CHECKED)

        held = await self._held_by_surges(self._evicted)
        for pod in (pod for pod in self._evicted if pod.is_awaited):
            self._note(pod, DrainState.CHECKED, "it would be left to finish")
            held.add(pod.uid)
        await concurrently(try_one, [pod for pod in self._evicted if pod.uid not in held], _EVICTIONS_AT_ONCE)

    async def _empty_all(self) -> None:
        while self._queue or self._begun:
            if self._is_next_turn:
                count = len(self._queue) if self._step.is_wave else 1
                turn, self._queue = self._queue[:count], self._queue[count:]
                self._begun |= {node: [pod for pod in self._evicted if pod.node == node] for node in turn}
            try:
                await self._round()
            except Unavailable as error:
                # Draining a control-plane node can itself take the API server away for a moment.
                self._on_progress(DrainEvent(next(iter(self._begun)), "", DrainState.BLOCKED, str(error)))
            if self._begun and not self._is_next_turn:
                await self._pace.rest()
        if self._returning:
            await self._look_for_returns()

    @property
    def _is_next_turn(self) -> bool:
        """Pods that are stuck are still waited for, but beside the next node."""
        return bool(self._queue) and all(
            node in self._step.down or self._overdue.issuperset(pod.uid for pod in pods if self._is_open(pod))
            for node, pods in self._begun.items()
        )

    async def _round(self) -> None:
        """Looks at the nodes, and asks for each pod that is still there."""
        present = {pod.uid: pod for pod in await pods_on(self._backend, self._begun)}
        pods = [pod for pods in self._begun.values() for pod in pods if self._is_open(pod)]
        running = [pod for pod in pods if pod.uid in present and not present[pod.uid].terminating]
        held = await self._held_by_surges(running)
        held |= await self._held_for_their_turn([pod for pod in running if pod.uid not in held])
        held |= {pod.uid for pod in running if pod.is_awaited and self._lets_finish(pod, present[pod.uid])}
        await concurrently(
            lambda pod: self._advance(pod, present.get(pod.uid)),
            [pod for pod in pods if pod.uid not in held],
            _EVICTIONS_AT_ONCE,
        )
        needed = {pod.workload for pod in self._evicted if self._is_running(pod)} if self._surges else set()
        await self._restore([surge for workload, surge in self._surges.items() if workload not in needed])
        for node in list(self._begun):
            if not any(map(self._is_open, self._begun[node])):
                del self._begun[node]
                self._note_arrivals(pod for pod in present.values() if pod.node == node)
                if not self._returning:
                    self._say_if_empty(node)

    async def _advance(self, pod: DrainedPod, now: Pod | None) -> None:
        if now is None:
            self._note(pod, DrainState.GONE)
        elif self._step.options.gave_up_on(now):
            self._note(pod, DrainState.SKIPPED, f"it is still terminating, past {SKIP_WAIT}")
        elif now.terminating or await self._evict(pod):
            self._note(pod, DrainState.TERMINATING, self._why_stuck(now))

    async def _evict(self, pod: DrainedPod) -> bool:
        """Whether the server accepted it. If not, the cause is noted."""
        if surge := self._surges.get(pod.workload):
            surge.has_evicted = True
        try:
            await self._backend.evict(
                pod.namespace, pod.name, pod.uid, self._step.options.grace_period, dry_run=self._dry_run
            )
        except (NotFound, Conflict):
            # It has probably gone or been replaced. In a real drain, the next list will tell.
            if self._dry_run:
                self._note(pod, DrainState.GONE)
            else:
                self._note(pod, DrainState.BLOCKED, "it changed while it was being evicted")
        except BackendError as error:
            self._note_error(pod, error)
        else:
            return True
        return False

    def _why_stuck(self, pod: Pod) -> str:
        if pod.node in self._step.down:
            return f"{pod.node} is not ready, so its kubelet may never finish the pod. See {SKIP_WAIT}."
        if pod.deleted_at is None or time.time() < pod.deleted_at + _SECONDS_PAST_GRACE:
            return ""
        self._overdue.add(pod.uid)
        return f"its grace period is over, so it waits for its kubelet or a finalizer. See {SKIP_WAIT}."

    def _lets_finish(self, pod: DrainedPod, now: Pod) -> bool:
        """Whether a pod that runs to an end is spared the eviction."""
        if now.finished:
            # Its owner may not have seen the result yet, so the pod stays.
            self._note(pod, DrainState.SKIPPED, "it has finished")
        elif time.monotonic() < self._jobs_end:
            self._overdue.add(pod.uid)
            self._note(pod, DrainState.BLOCKED, f"it is left to finish ({WAIT_FOR_JOBS})")
        elif self._step.options.force:
            return False
        else:
            self._note(
                pod, DrainState.TIMED_OUT, f"it did not finish within {WAIT_FOR_JOBS}. {FORCE} ends it."
            )
        return True

    async def _held_for_their_turn(self, running: Collection[DrainedPod]) -> set[str]:
        """The UIDs of the pods whose workload cannot spare them until an earlier one is replaced."""
        paced, ready, held = [pod for pod in running if pod.keeps_ready], dict[str, WorkloadKey](), set()
        for namespace in {pod.namespace for pod in paced}:
            pods = (await read_kind(self._backend, POD_KIND, f"metadata.namespace={namespace}")).values()
            ready |= {pod.uid: pod.workload for pod in pods if pod.is_available(0)}
        counts = Counter(ready.values())
        for pod in (pod for pod in paced if pod.uid in ready):
            if counts[pod.workload] > pod.keeps_ready:
                counts[pod.workload] -= 1
            else:
                self._note(pod, DrainState.BLOCKED, f"the pods of {pod.workload} move one at a time")
                held.add(pod.uid)
        return held

    async def _held_by_surges(self, running: Collection[DrainedPod]) -> set[str]:
        held: set[str] = set()

        async def ask(surge: Surge) -> None:
            pods = [pod for pod in running if pod.workload == surge.step.workload]
            self._surged[surge.step] = None
            try:
                if await surge.add(dry_run=self._dry_run) and not self._dry_run:
                    self._on_progress(DrainEvent(surge.step.node, "", DrainState.SCALED, str(surge.step)))
                waits_for = "once the added replica is ready" if self._dry_run else await surge.waits_for()
                for pod in pods if waits_for else ():
                    self._note(pod, DrainState.CHECKED if self._dry_run else DrainState.BLOCKED, waits_for)
                    held.add(pod.uid)
            except NodeplanError as error:
                for pod in pods:
                    self._note_error(pod, error)
                    held.add(pod.uid)

        due = self._surges.keys() & {pod.workload for pod in running}
        await concurrently(ask, [self._surges[workload] for workload in sorted(due)], _EVICTIONS_AT_ONCE)
        return held

    async def _restore(self, surges: Iterable[Surge]) -> None:
        async def restore(surge: Surge) -> None:
            step, pace = surge.step, Pace()
            while True:
                try:
                    if said := await surge.restore():
                        self._on_progress(DrainEvent(step.node, "", DrainState.SCALED, said))
                    break
                except NodeplanError as error:
                    if not isinstance(error, Unavailable) or pace.idle > _RESTORE_SECONDS:
                        fix = "To restore it: nodeplan roll --abort"
                        self._problems.append(f"{step.workload} may have a replica too many: {error} {fix}")
                        break
                await pace.rest()
            del self._surges[step.workload]

        await concurrently(restore, () if self._dry_run else surges, _EVICTIONS_AT_ONCE)

    async def _look_for_returns(self) -> None:
        """A pod can be gone before the scheduler has placed its replacement."""

        async def has_returned() -> bool:
            self._note_arrivals(await pods_on(self._backend, self._step.nodes))
            return any(event.state is DrainState.LEFT for event in self._latest.values())

        await briefly_until(has_returned, 2)
        for node in self._step.nodes:
            self._say_if_empty(node)

    def _note_arrivals(self, present: Iterable[Pod]) -> None:
        for pod in present:
            if pod.uid in self._shown or why_skipped(pod, self._step.options):
                continue
            message = "it came after the preview. Drain again to evict it."
            if pod.workload in self._returning:
                message = (
                    f"it came back: {pod.workload} tolerates the cordon, and its replacement is on "
                    f"{pod.node} again. Another drain may end the same way. Remove the toleration, or leave "
                    "the pod out with --pod-selector."
                )
            self._note(pod, DrainState.LEFT, message)

    def _say_if_empty(self, node: str) -> None:
        if all(pod.node != node for pod in self.result.remaining):
            self._on_progress(DrainEvent(node, "", DrainState.EMPTY))

    def _give_up(self, state: DrainState, cause: str) -> None:
        self._problems.append(cause)
        for pod in filter(self._is_open, self._evicted):
            last = self._latest.get(pod.uid)
            why = (last.message or "it is still terminating") if last else "no eviction was confirmed"
            self._note(pod, state, why)

    def _is_running(self, pod: DrainedPod) -> bool:
        return pod.uid not in self._latest or self._latest[pod.uid].state is DrainState.BLOCKED

    def _is_open(self, pod: DrainedPod) -> bool:
        return self._is_running(pod) or self._latest[pod.uid].state is DrainState.TERMINATING

    def _note_error(self, pod: DrainedPod, error: NodeplanError) -> None:
        self._note(pod, DrainState.BLOCKED if _may_pass(error) else DrainState.FAILED, str(error))

    def _note(self, pod: Pod | DrainedPod, state: DrainState, message: str = "") -> None:
        event, last = DrainEvent(pod.node, pod.full_name, state, message), self._latest.get(pod.uid)
        if last != event:
            self._latest[pod.uid] = event
            self._on_progress(event)
        if last is None or last.state is not state:
            self._pace.moved()
