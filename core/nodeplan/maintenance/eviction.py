"""Emptying nodes through the Eviction API, so that disruption budgets hold. Never deletes a pod itself."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from nodeplan.backend.errors import BackendError, Conflict, EvictionBlocked, NotFound, Unavailable
from nodeplan.backend.protocol import Backend
from nodeplan.cluster.pods import Pod, list_pods
from nodeplan.kube.kinds import dig_list, dig_text
from nodeplan.maintenance.drain import DrainedPod, DrainStep, why_skipped
from nodeplan.text import counted

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 3.0


class DrainState(StrEnum):
    BLOCKED = "blocked"
    """By a budget, or by a server that does not answer. It is tried again, except in a dry run."""
    TERMINATING = "terminating"
    GONE = "gone"
    CHECKED = "checked"
    """A dry run that the server accepted."""
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    LEFT = "left"
    """It was not in the preview, so it was not evicted."""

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

    @property
    def remaining(self) -> tuple[DrainEvent, ...]:
        return tuple(pod for pod in self.pods if pod.state not in (DrainState.GONE, DrainState.CHECKED))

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
            return f"Drained: {parts}."
        return f"Not drained: {parts}. The cordon stays. {self.stopped}".rstrip()

    def as_json(self) -> dict[str, Any]:
        return {
            "dry_run": self.dry_run,
            "drained": self.ok and not self.dry_run,
            "stopped": self.stopped or None,
            "pods": [pod._asdict() | {"state": pod.state.value} for pod in self.pods],
        }


def _may_pass(error: BackendError) -> bool:
    """A namespace that is being deleted takes no eviction, but loses its pods anyway."""
    causes = [dig_text(cause, "reason") for cause in dig_list(error.status, "details", "causes")]
    return isinstance(error, EvictionBlocked | Unavailable) or "NamespaceTerminating" in causes


class Evictor:
    """Empties cordoned nodes one after another, as kubectl does.

    Pods are known by UID throughout: a StatefulSet's replacement has the name of the pod it replaces.
    """

    def __init__(
        self, backend: Backend, step: DrainStep, *, dry_run: bool, on_progress: Callable[[DrainEvent], None]
    ) -> None:
        self._backend, self._step, self._dry_run, self._on_progress = backend, step, dry_run, on_progress
        self._shown = {pod.uid for pod in step.pods}
        self._pending: dict[str, list[DrainedPod]] = {node: [] for node in step.nodes}
        for pod in step.evicted:
            self._pending[pod.node].append(pod)
        self._latest: dict[str, DrainEvent] = {}
        self._stopped = ""

    @property
    def result(self) -> DrainResult:
        return DrainResult(tuple(self._latest.values()), self._dry_run, self._stopped)

    async def run(self) -> None:
        """A pod's failure is part of the result, which is also there after a cancellation."""
        timeout = self._step.options.timeout
        try:
            async with asyncio.timeout(timeout or None):
                for node in self._step.nodes:
                    await self._empty(node)
        except TimeoutError:
            self._give_up(DrainState.TIMED_OUT, f"The timeout of {timeout:g} s ran out.")
        except BackendError as error:
            self._give_up(DrainState.FAILED, str(error))
        except asyncio.CancelledError:
            self._give_up(DrainState.FAILED, "It was interrupted.")
            raise

    async def _empty(self, node: str) -> None:
        pause = _FIRST_PAUSE
        while not await self._round(node):
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _give_up(self, state: DrainState, cause: str) -> None:
        self._stopped = cause
        for pods in self._pending.values():
            for pod in filter(self._is_open, pods):
                last = self._latest.get(pod.uid)
                why = (last.message or "it is still terminating") if last else "no eviction was confirmed"
                self._note(pod, state, why)

    async def _round(self, node: str) -> bool:
        """Looks at the node, and asks for each pod that is still there. True once nothing is left to do."""
        pods = self._pending[node] = list(filter(self._is_open, self._pending[node]))
        try:
            present = {pod.uid: pod for pod in await list_pods(self._backend, node=node)}
        except Unavailable as error:
            if self._dry_run:
                raise
            # Draining a control-plane node can itself take the API server away for a moment.
            self._on_progress(DrainEvent(node, "", DrainState.BLOCKED, str(error)))
            return False
        for pod in pods:
            await self._advance(pod, present.get(pod.uid))
        if not self._dry_run and any(map(self._is_open, pods)):
            return False
        self._note_arrivals(present.values())
        return True

    async def _advance(self, pod: DrainedPod, now: Pod | None) -> None:
        if now is None:
            return self._note(pod, DrainState.GONE)
        accepted = DrainState.CHECKED if self._dry_run else DrainState.TERMINATING
        try:
            if not now.terminating:
                await self._backend.evict(pod.namespace, pod.name, pod.uid, dry_run=self._dry_run)
        except (NotFound, Conflict):
            # It has probably gone or been replaced since the list. The next list will tell.
            return self._note(pod, DrainState.BLOCKED, "it changed while it was being evicted")
        except BackendError as error:
            return self._note(pod, DrainState.BLOCKED if _may_pass(error) else DrainState.FAILED, str(error))
        return self._note(pod, accepted)

    def _note_arrivals(self, present: Iterable[Pod]) -> None:
        for pod in present:
            if pod.uid not in self._shown and not why_skipped(pod):
                self._note(pod, DrainState.LEFT, "it came after the preview. Drain again to evict it.")

    def _is_open(self, pod: DrainedPod) -> bool:
        last = self._latest.get(pod.uid)
        return last is None or last.state in (DrainState.BLOCKED, DrainState.TERMINATING)

    def _note(self, pod: Pod | DrainedPod, state: DrainState, message: str = "") -> None:
        event = DrainEvent(pod.node, pod.full_name, state, message)
        if self._latest.get(pod.uid) != event:
            self._latest[pod.uid] = event
            self._on_progress(event)
