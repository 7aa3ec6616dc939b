"""What a drain would do with each pod, before anything is written."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from nodeplan.backend.errors import BackendError
from nodeplan.backend.protocol import Backend
from nodeplan.cluster.budgets import Budget, Budgets, list_budgets
from nodeplan.cluster.pods import NO_OWNER, Pod, list_pods
from nodeplan.kube.node import Node
from nodeplan.text import counted, listed

FORCE = "--force"
DELETE_EMPTYDIR_DATA = "--delete-emptydir-data"


@dataclass(frozen=True, slots=True)
class DrainOptions:
    force: bool = False
    """Evict pods that have no owner."""
    delete_emptydir_data: bool = False
    timeout: float = 300
    """Seconds for the whole drain; 0 waits for ever."""


class Verdict(StrEnum):
    EVICT = "evict"
    BLOCKED = "blocked"
    """A budget stands in the way for now. The drain keeps trying."""
    REFUSED = "refused"
    """It needs a flag, without which the drain does not start."""
    SKIP = "skip"


class PodVerdict(NamedTuple):
    pod: Pod
    verdict: Verdict
    reason: str
    budgets: tuple[str, ...] = ()
    """Those that would block it, each `namespace/name`."""
    missing_flags: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.pod.node}: {self.verdict} {self.pod.full_name}: {self.reason}"


@dataclass(frozen=True)
class DrainPreview:
    nodes: tuple[Node, ...]
    pods: tuple[Pod, ...]
    """In the order of the drain: node by node."""
    budgets: Budgets
    options: DrainOptions
    not_judged: tuple[str, ...] = ()

    def with_options(self, options: DrainOptions) -> "DrainPreview":
        """The same pods judged anew, without reading the cluster."""
        return replace(self, options=options)

    @cached_property
    def verdicts(self) -> tuple[PodVerdict, ...]:
        spent: Counter[Budget] = Counter()
        return tuple(_judged(pod, self.options, self.budgets.covering(pod), spent) for pod in self.pods)

    @property
    def missing_flags(self) -> tuple[str, ...]:
        return tuple(sorted({flag for verdict in self.verdicts for flag in verdict.missing_flags}))

    @property
    def refusal(self) -> str:
        """Why the drain cannot start. Empty if it can."""
        refused = [verdict.pod.full_name for verdict in self.verdicts if verdict.missing_flags]
        if not refused:
            return ""
        return f"Evicting {listed(refused, 3)} needs {' and '.join(self.missing_flags)}. Nothing was changed."

    @property
    def summary(self) -> str:
        counts = Counter(verdict.verdict for verdict in self.verdicts)
        words = {
            Verdict.EVICT: "to evict",
            Verdict.BLOCKED: "blocked by a budget",
            Verdict.REFUSED: f"needing {' or '.join(self.missing_flags)}",
            Verdict.SKIP: "to skip",
        }
        parts = [f"{counted(counts[kind], 'pod')} {words[kind]}" for kind in Verdict if counts[kind]]
        return f"Drain of {counted(len(self.nodes), 'node')}: {', '.join(parts) or 'no pods'}"

    def as_json(self) -> dict[str, Any]:
        return {
            "nodes": [node.name for node in self.nodes],
            "preview": [
                {
                    "pod": verdict.pod.full_name,
                    "node": verdict.pod.node,
                    "verdict": verdict.verdict.value,
                    "reason": verdict.reason,
                    "budgets": list(verdict.budgets),
                }
                for verdict in self.verdicts
            ],
            "missing_flags": list(self.missing_flags),
            "not_judged": list(self.not_judged),
        }


async def preview_drain(backend: Backend, nodes: Sequence[Node], options: DrainOptions) -> DrainPreview:
    """Only reads. Raises BackendError if pods cannot be read."""
    distinct = tuple({node.name: node for node in nodes}.values())
    pods = tuple([pod for node in distinct for pod in await list_pods(backend, node=node.name)])
    try:
        return DrainPreview(distinct, pods, await list_budgets(backend), options)
    except BackendError as error:
        note = f"Disruption budgets could not be read, but the server still enforces them: {error}"
        return DrainPreview(distinct, pods, Budgets(), options, (note,))


def why_skipped(pod: Pod) -> str:
    """Empty for a pod that a drain removes."""
    if pod.mirror:
        return "a mirror pod, which only its kubelet can stop"
    return f"{pod.workload} would put it back" if pod.is_daemon else ""


def _judged(pod: Pod, options: DrainOptions, budgets: Sequence[Budget], spent: Counter[Budget]) -> PodVerdict:
    if skipped := why_skipped(pod):
        return PodVerdict(pod, Verdict.SKIP, skipped)
    if pod.finished or pod.terminating:
        return PodVerdict(pod, Verdict.EVICT, "it has finished" if pod.finished else "it is terminating")
    reasons, missing = [], []
    for applies, allowed, flag, loss in (
        (not pod.controller_kind, options.force, FORCE, NO_OWNER),
        (pod.uses_empty_dir, options.delete_emptydir_data, DELETE_EMPTYDIR_DATA, "its emptyDir data is lost"),
    ):
        if applies:
            reasons.append(loss if allowed else f"{loss} (needs {flag})")
            missing += [] if allowed else [flag]
    if obstacle := _obstacle(pod, budgets, spent):
        reasons.append(obstacle)
    return PodVerdict(
        pod,
        Verdict.REFUSED if missing else Verdict.BLOCKED if obstacle else Verdict.EVICT,
        "; ".join(reasons) or f"it belongs to {pod.workload}",
        tuple(budget.full_name for budget in budgets) if obstacle else (),
        tuple(missing),
    )


def _obstacle(pod: Pod, budgets: Sequence[Budget], spent: Counter[Budget]) -> str:
    """What the Eviction API would hold against the pod, after the evictions counted in `spent`."""
    if not budgets or pod.phase == "Pending":
        return ""
    if len(budgets) > 1:
        names = listed([budget.full_name for budget in budgets])
        return f"the Eviction API refuses a pod under more than one budget ({names})"
    (budget,) = budgets
    if not pod.ready and budget.lets_unready_go:
        return ""
    spent[budget] += 1
    if spent[budget] <= budget.allowed:
        return ""
    if not budget.allowed:
        return f"budget {budget.full_name} allows no disruption"
    return f"budget {budget.full_name} allows {budget.allowed:,} at a time, so it waits for a replacement"
