"""What a drain reports as it runs, and what came of it."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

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
    """It has been terminating for so long that the drain was told not to wait."""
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
            return f"Drained: {parts}."
        names = listed([f"{it.pod} on {it.node}" for it in self.remaining], 3)
        still = f" Still there: {names}." if names else ""
        cordon = " The cordon stays." if self.cordoned else ""
        return f"Not drained: {parts}.{cordon} {self.stopped}".rstrip() + still

    def as_json(self) -> dict[str, Any]:
        return {
            "dry_run": self.dry_run,
            "drained": self.ok and not self.dry_run,
            "stopped": self.stopped or None,
            "pods": [pod._asdict() | {"state": pod.state.value} for pod in self.pods],
        }
