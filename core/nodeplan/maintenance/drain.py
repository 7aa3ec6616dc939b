"""What a drain would do with each pod, before anything is written."""

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from msgspec import Struct

from nodeplan.cluster.budgets import Budget, Budgets
from nodeplan.cluster.pods import NO_OWNER, Pod
from nodeplan.errors import NodeplanError
from nodeplan.text import counted, listed

FORCE = "--force"
DELETE_EMPTYDIR_DATA = "--delete-emptydir-data"
_LOSSES = {FORCE: NO_OWNER, DELETE_EMPTYDIR_DATA: "its emptyDir data is lost"}


class DrainRefused(NodeplanError):
    title = "Not drained"


class DrainOptions(Struct, frozen=True):
    force: bool = False
    """Evict pods that have no owner."""
    delete_emptydir_data: bool = False
    timeout: float = 300
    """Seconds for the whole drain; 0 waits for ever."""

    def allows(self, flag: str) -> bool:
        return self.force if flag == FORCE else self.delete_emptydir_data


class DrainAction(StrEnum):
    EVICT = "evict"
    BLOCKED = "blocked"
    """A budget stands in the way for now. The drain keeps trying."""
    REFUSED = "refused"
    """It needs a flag, without which the drain does not start."""
    SKIP = "skip"


class DrainedPod(Struct, frozen=True, omit_defaults=True):
    """A pod on a drained node, with all that decides its fate under any options."""

    namespace: str
    name: str
    uid: str
    node: str
    reason: str
    """Said when nothing stands in its way."""
    skipped: bool = False
    needs: tuple[str, ...] = ()
    """The flags without which it is not evicted."""
    obstacle: str = ""
    budgets: tuple[str, ...] = ()
    """Those that would block it, each `namespace/name`."""

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}"


class PodAction(NamedTuple):
    pod: DrainedPod
    action: DrainAction
    reason: str

    def __str__(self) -> str:
        return f"{self.pod.node}: {self.action} {self.pod.full_name}: {self.reason}"


class DrainStep(Struct, frozen=True):
    nodes: tuple[str, ...]
    pods: tuple[DrainedPod, ...]
    """In the order of the drain: node by node."""
    options: DrainOptions

    @property
    def evicted(self) -> list[DrainedPod]:
        return [pod for pod in self.pods if not pod.skipped]

    @property
    def actions(self) -> list[PodAction]:
        return [action_for(pod, self.options) for pod in self.pods]

    @property
    def missing_flags(self) -> tuple[str, ...]:
        needed = {flag for pod in self.pods for flag in pod.needs}
        return tuple(sorted(flag for flag in needed if not self.options.allows(flag)))

    @property
    def refusal(self) -> str:
        """Why the drain cannot start. Empty if it can."""
        refused = [each.pod.full_name for each in self.actions if each.action is DrainAction.REFUSED]
        if not refused:
            return ""
        return f"Evicting {listed(refused, 3)} needs {' and '.join(self.missing_flags)}. Nothing was changed."

    @property
    def summary(self) -> str:
        counts = Counter(each.action for each in self.actions)
        words = {
            DrainAction.EVICT: "to evict",
            DrainAction.BLOCKED: "blocked by a budget",
            DrainAction.REFUSED: f"needing {' or '.join(self.missing_flags)}",
            DrainAction.SKIP: "to skip",
        }
        parts = [f"{counted(counts[kind], 'pod')} {words[kind]}" for kind in DrainAction if counts[kind]]
        return f"Drain of {counted(len(self.nodes), 'node')}: {', '.join(parts) or 'no pods'}"

    def as_json(self) -> dict[str, Any]:
        return {
            "nodes": list(self.nodes),
            "preview": [
                {
                    "pod": pod.full_name,
                    "node": pod.node,
                    "verdict": action.value,
                    "reason": reason,
                    "budgets": list(pod.budgets),
                }
                for pod, action, reason in self.actions
            ],
            "missing_flags": list(self.missing_flags),
        }


def drain_step(
    nodes: Sequence[str], pods: Iterable[Pod], budgets: Budgets, options: DrainOptions
) -> DrainStep:
    """`pods` are those on the nodes, in the order of the drain."""
    spent: Counter[Budget] = Counter()
    return DrainStep(
        tuple(nodes), tuple(_drained(pod, budgets.covering(pod), spent) for pod in pods), options
    )


def action_for(pod: DrainedPod, options: DrainOptions) -> PodAction:
    if pod.skipped:
        return PodAction(pod, DrainAction.SKIP, pod.reason)
    missing = [flag for flag in pod.needs if not options.allows(flag)]
    reasons = [_LOSSES[flag] + (f" (needs {flag})" if flag in missing else "") for flag in pod.needs]
    action = DrainAction.REFUSED if missing else DrainAction.BLOCKED if pod.obstacle else DrainAction.EVICT
    return PodAction(pod, action, "; ".join(filter(None, [*reasons, pod.obstacle])) or pod.reason)


def why_skipped(pod: Pod) -> str:
    """Empty for a pod that a drain removes."""
    if pod.mirror:
        return "a mirror pod, which only its kubelet can stop"
    return f"{pod.workload} would put it back" if pod.is_daemon else ""


def _drained(pod: Pod, budgets: Sequence[Budget], spent: Counter[Budget]) -> DrainedPod:
    known = pod.namespace, pod.name, pod.uid, pod.node
    if skipped := why_skipped(pod):
        return DrainedPod(*known, skipped, skipped=True)
    if pod.finished or pod.terminating:
        return DrainedPod(*known, "it has finished" if pod.finished else "it is terminating")
    needs = {FORCE: not pod.controller_kind, DELETE_EMPTYDIR_DATA: pod.uses_empty_dir}
    obstacle = _obstacle(pod, budgets, spent)
    return DrainedPod(
        *known,
        f"it belongs to {pod.workload}",
        needs=tuple(flag for flag, applies in needs.items() if applies),
        obstacle=obstacle,
        budgets=tuple(budget.full_name for budget in budgets) if obstacle else (),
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
