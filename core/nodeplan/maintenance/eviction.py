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
from nodeplan.errors import NodeplanError
from nodeplan.kube.kinds import dig_list, dig_text
from nodeplan.kube.node import Node
from nodeplan.maintenance.cordon import read_same_node, set_cordon
from nodeplan.maintenance.drain import DrainPreview, Verdict, why_skipped
from nodeplan.text import counted, listed

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 3.0


class DrainRefused(NodeplanError):
    title = "Not drained"


class DrainState(StrEnum):
    CORDONED = "cordoned"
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
    cordoned: tuple[str, ...]
    """The nodes that were not cordoned before."""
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
            "cordoned": list(self.cordoned),
            "pods": [pod._asdict() | {"state": pod.state.value} for pod in self.pods],
        }


async def drain(
    backend: Backend,
    preview: DrainPreview,
    *,
    dry_run: bool = False,
    on_progress: Callable[[DrainEvent], None],
) -> DrainResult:
    """Cordons every node, then empties one after another, as kubectl does.

    Raises a NodeplanError, having evicted nothing, if a flag is missing or a cordon fails. A pod's failure
    is part of the result. Cancel the task to stop: the nodes stay cordoned.
    """
    if preview.refusal:
        raise DrainRefused(preview.refusal)
    backend.require_writable()
    cordoned = await _cordon_all(backend, preview.nodes, dry_run, on_progress)
    evictor = _Evictor(backend, preview, dry_run, on_progress)
    timeout, stopped = preview.options.timeout, ""
    try:
        async with asyncio.timeout(timeout or None):
            for node in preview.nodes:
                await evictor.empty(node)
    except TimeoutError:
        stopped = f"The timeout of {timeout:g} s ran out."
        evictor.give_up(DrainState.TIMED_OUT)
    except BackendError as error:
        stopped = str(error)
        evictor.give_up(DrainState.FAILED)
    return DrainResult(cordoned, tuple(evictor.latest.values()), dry_run, stopped)


async def _cordon_all(
    backend: Backend, nodes: Iterable[Node], dry_run: bool, on_progress: Callable[[DrainEvent], None]
) -> tuple[str, ...]:
    cordoned: list[str] = []
    for node in nodes:
        try:
            # Someone may have uncordoned it while the preview was on screen.
            changed = await set_cordon(backend, await read_same_node(backend, node), True, dry_run=dry_run)
        except NodeplanError as error:
            done = f" Cordoned so far: {listed(cordoned)}." if cordoned and not dry_run else ""
            raise DrainRefused(f"Cannot cordon {node.name}, so no pod was evicted.{done}\n{error}") from error
        if changed:
            cordoned.append(node.name)
            on_progress(DrainEvent(node.name, "", DrainState.CORDONED, "dry run" if dry_run else ""))
    return tuple(cordoned)


def _may_pass(error: BackendError) -> bool:
    """A namespace that is being deleted takes no eviction, but loses its pods anyway."""
    causes = [dig_text(cause, "reason") for cause in dig_list(error.status, "details", "causes")]
    return isinstance(error, EvictionBlocked | Unavailable) or "NamespaceTerminating" in causes


class _Evictor:
    """Pods are known by UID throughout: a StatefulSet's replacement has the name of the pod it replaces."""

    def __init__(
        self,
        backend: Backend,
        preview: DrainPreview,
        dry_run: bool,
        on_progress: Callable[[DrainEvent], None],
    ) -> None:
        self._backend, self._dry_run, self._on_progress = backend, dry_run, on_progress
        self._shown = {pod.uid for pod in preview.pods}
        self._pending: dict[str, list[Pod]] = {node.name: [] for node in preview.nodes}
        for judged in preview.verdicts:
            if judged.verdict is not Verdict.SKIP:
                self._pending[judged.pod.node].append(judged.pod)
        self.latest: dict[str, DrainEvent] = {}

    async def empty(self, node: Node) -> None:
        pause = _FIRST_PAUSE
        while not await self._round(node.name):
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def give_up(self, state: DrainState) -> None:
        for pods in self._pending.values():
            for pod in filter(self._is_open, pods):
                last = self.latest.get(pod.uid)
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

    async def _advance(self, pod: Pod, now: Pod | None) -> None:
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

    def _is_open(self, pod: Pod) -> bool:
        last = self.latest.get(pod.uid)
        return last is None or last.state in (DrainState.BLOCKED, DrainState.TERMINATING)

    def _note(self, pod: Pod, state: DrainState, message: str = "") -> None:
        event = DrainEvent(pod.node, pod.full_name, state, message)
        if self.latest.get(pod.uid) != event:
            self.latest[pod.uid] = event
            self._on_progress(event)
