"""What a drain would do with each pod, before anything is written."""

import copy
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from nodeplan.cluster.budgets import Budget
from nodeplan.cluster.operators import Release, operator_of
from nodeplan.cluster.pods import NO_OWNER, Pod, WorkloadKey
from nodeplan.cluster.state import ClusterState
from nodeplan.cluster.workloads import WORKLOAD_KINDS
from nodeplan.kube.resources import DAEMON_SETS
from nodeplan.kube.selectors import Selector
from nodeplan.nodes.surge import Deployment, SurgePlanner, SurgeStep
from nodeplan.scheduling.findings.model import Finding, FindingCause, Findings, Handling, Harm
from nodeplan.scheduling.framework.obstacles import Advice
from nodeplan.scheduling.simulator.room import Room, Verdict
from nodeplan.scheduling.simulator.scenario import Scenario
from nodeplan.text import counted, listed

if TYPE_CHECKING:
    from nodeplan.scheduling.simulator.simulation import Simulation

FORCE = "--force"
DELETE_EMPTYDIR_DATA = "--delete-emptydir-data"
SKIP_WAIT = "--skip-wait-for-delete-timeout"
WAIT_FOR_JOBS = "--wait-for-jobs"
_ENDS_WORK = (FindingCause.JOB_FAILS, FindingCause.WORK_ENDS)
_STATELESS = ("Deployment", "ReplicaSet", "ReplicationController", "Job")
_selector = lru_cache(maxsize=8)(Selector.parse)


class DrainOptions(Struct, frozen=True):
    force: bool = False
    """Evict pods whose work is lost for good, such as those with no owner."""
    delete_emptydir_data: bool = False
    timeout: float = 300
    """Seconds for the whole drain; 0 waits for ever."""
    grace_period: int = -1
    """Seconds that each pod gets to stop. A negative number means its own."""
    pod_selector: str = ""
    """Pods that do not match are left on the node."""
    skip_wait_for_delete_timeout: float = 0
    """A pod whose grace period ended more than this many seconds ago is not waited for; 0 waits."""
    surge: bool = False
    no_surge: tuple[str, ...] = ()
    """The Deployments whose pods go without a surge, each `namespace/name`."""
    accept: tuple[str, ...] = ()
    """The workloads that may go down, or are tried although they are blocked, each `namespace/name`."""
    wait_for_jobs: float = 0
    """Seconds for which work that an eviction would lose may run to its end."""

    def allows(self, flag: str) -> bool:
        return self.force if flag == FORCE else self.delete_emptydir_data

    def selects(self, pod: Pod) -> bool:
        return not self.pod_selector or _selector(self.pod_selector).matches(dict(pod.labels))

    def gave_up_on(self, pod: Pod) -> bool:
        seconds = self.skip_wait_for_delete_timeout
        return seconds > 0 and pod.deleted_at is not None and time.time() - pod.deleted_at > seconds


class DrainAction(StrEnum):
    EVICT = "evict"
    BLOCKED = "blocked"
    """A budget stands in the way for now. The drain keeps trying."""
    REFUSED = "refused"
    """It needs a flag, or its surge is unsafe, so the drain does not start."""
    SKIP = "skip"


class DrainedPod(Struct, frozen=True, omit_defaults=True):
    """A pod on a drained node, with all that decides its fate under any options."""

    namespace: str
    name: str
    uid: str
    node: str
    reason: str
    """What the preview says when nothing stands in the pod's way."""
    skipped: bool = False
    needs: tuple[str, ...] = ()
    """The flags without which it is not evicted."""
    obstacle: str = ""
    budgets: tuple[str, ...] = ()
    """The budgets that would block it, each `namespace/name`."""
    workload: WorkloadKey = WorkloadKey()
    is_orphan: bool = False
    """Its DaemonSet is gone."""
    may_return: bool = False
    is_refused: bool = False
    """Whether its surge is refused. Its notes say why."""
    notes: tuple[str, ...] = ()
    grace_period: int = 0
    """The seconds that it gets to stop, unless --grace-period says otherwise."""
    runs_to_an_end: bool = False
    majority: int = 0
    """How many members its StatefulSet needs, if that has three or more."""
    is_awaited: bool = False
    """Whether the drain lets it finish."""
    keeps_ready: int = 0
    """If set, the pod is evicted only while more than this many pods of its workload are ready."""
    is_paced: bool = False
    """Whether its budget lets it go once earlier pods are replaced."""

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}"


class PodAction(NamedTuple):
    pod: DrainedPod
    action: DrainAction
    reason: str

    @property
    def verb(self) -> str:
        """The action, with `waits` for a pod whose budget only paces the drain."""
        return "waits" if self.action is DrainAction.BLOCKED and self.pod.is_paced else self.action

    def __str__(self) -> str:
        return f"{self.pod.node}: {self.verb} {self.pod.full_name}: {self.reason}"


class DrainStep(Struct, frozen=True):
    nodes: tuple[str, ...]
    pods: tuple[DrainedPod, ...]
    """In the order of the drain: node by node."""
    options: DrainOptions
    surges: tuple[SurgeStep, ...] = ()
    down: tuple[str, ...] = ()
    """The nodes that are not ready. The others do not wait for them."""
    is_wave: bool = False
    """In a roll's wave the nodes are emptied at once and not in turn, and they may then restart."""
    cordons: bool = True
    """False where a taint keeps the replacements away, and the nodes stay open."""
    unasked_surges: tuple[SurgeStep, ...] = ()
    """What --surge would do, if it was not given."""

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
    def handling(self) -> Handling:
        surged = frozenset(surge.workload for surge in self.surges if not surge.refusal)
        waits = not self.options.skip_wait_for_delete_timeout
        return Handling(surged=surged, waits_for_dead_nodes=waits, restarts_nodes=self.is_wave)

    def surge_would_avoid(self, finding: Finding) -> bool:
        is_own_webhook = finding.cause is FindingCause.WEBHOOK and bool(finding.needed_as)
        may_help = (
            is_own_webhook or finding.cause is FindingCause.BUDGET or finding.effect is Harm.INTERRUPTED
        )
        works = (surge.workload for surge in self.unasked_surges if not surge.refusal)
        return may_help and finding.workload in works

    def waiting_would_avoid(self, finding: Finding) -> bool:
        ending = (pod.workload for pod in self.pods if pod.runs_to_an_end)
        return finding.cause in _ENDS_WORK and finding.workload in ending

    def sparing(self, findings: Findings, unshown: Collection[Finding] = ()) -> "DrainStep":
        """The step that avoids what harm it can: it lets work finish, and moves some pods in turn.

        A wave moves in turn the members of a StatefulSet, and the pods of the `unshown` findings.
        """
        changes: dict[WorkloadKey, dict[str, Any]] = {}
        for each in findings:
            if self.options.wait_for_jobs and self.waiting_would_avoid(each):
                # Without --force it is never evicted.
                changes[each.workload] = {"is_awaited": True, **({} if self.options.force else {"needs": ()})}
            elif self.is_wave and each.effect is Harm.INTERRUPTED and each.ready_after == each.ready:
                needed = next((pod.majority for pod in self.pods if pod.workload == each.workload), 0)
                if (needed or each in unshown) and each.ready > max(needed, 1):
                    changes[each.workload] = {"keeps_ready": each.ready - 1}
        pods = (
            replace(pod, **changes[pod.workload]) if pod.workload in changes else pod for pod in self.pods
        )
        return replace(self, pods=tuple(pods)) if changes else self

    def left_of(self, findings: Findings) -> Findings:
        """The findings without the harm that this step avoids, and with --surge as the fix where it works."""
        awaited = {pod.workload for pod in self.pods if pod.is_awaited and not self.options.force}
        in_turn = {pod.workload for pod in self.pods if pod.keeps_ready}
        left = tuple(
            replace(each, fix=Advice("Add --surge")) if self.surge_would_avoid(each) else each
            for each in findings
            if not (each.workload in awaited and each.cause in _ENDS_WORK)
            and not (each.workload in in_turn and each.effect is Harm.INTERRUPTED)
        )
        return replace(findings, found=left, unaffected=findings.unaffected + len(findings.found) - len(left))

    @property
    def summary(self) -> str:
        counts = Counter(each.verb for each in self.actions if self.cordons or not each.pod.skipped)
        words = {
            DrainAction.EVICT: "to evict",
            "waits": "to evict in turn",
            DrainAction.BLOCKED: "blocked by a budget",
            DrainAction.REFUSED: f"needing {flags}"
            if (flags := " or ".join(self.missing_flags))
            else "refused",
            DrainAction.SKIP: "to skip",
        }
        parts = [f"{counted(counts[kind], 'pod')} {words[kind]}" for kind in words if counts[kind]]
        what = "Drain of" if self.cordons else "Eviction from"
        return f"{what} {counted(len(self.nodes), 'node')}: {', '.join(parts) or 'no pods'}"

    def with_returning(self, room: Room) -> "DrainStep":
        """The step with the pods marked whose replacements, in the simulation, may come back."""
        reasons = {note.pod: note.reason for note in room.returning}
        pods = (
            replace(pod, notes=(*pod.notes, reasons[pod.full_name]), may_return=True)
            if pod.full_name in reasons
            else pod
            for pod in self.pods
        )
        return replace(self, pods=tuple(pods))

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
            "surges": [surge.as_json() for surge in self.surges],
        }


def action_for(pod: DrainedPod, options: DrainOptions) -> PodAction:
    if pod.skipped:
        return PodAction(pod, DrainAction.SKIP, pod.reason)
    if pod.is_awaited:
        then = "and is then evicted" if options.force else "or the drain stops"
        return PodAction(pod, DrainAction.EVICT, f"it has {options.wait_for_jobs:g} s to finish, {then}")
    losses = {
        FORCE: f"its {pod.workload} is gone, so nothing creates it again" if pod.is_orphan else NO_OWNER,
        DELETE_EMPTYDIR_DATA: "its emptyDir data is lost",
    }
    missing = [flag for flag in pod.needs if not options.allows(flag)]
    reasons = [losses[flag] + (f" (needs {flag})" if flag in missing else "") for flag in pod.needs]
    action = DrainAction.BLOCKED if pod.obstacle else DrainAction.EVICT
    reason = "; ".join(filter(None, [*reasons, pod.obstacle])) or pod.reason
    return PodAction(
        pod, DrainAction.REFUSED if missing or pod.is_refused else action, "; ".join([reason, *pod.notes])
    )


def why_skipped(pod: Pod, options: DrainOptions, *, daemon_goes: bool = False) -> str:
    """Why a drain leaves the pod on its node. Empty for one that it evicts."""
    if pod.mirror:
        return "a mirror pod, which only its kubelet can stop"
    if not options.selects(pod):
        return "it does not match --pod-selector"
    if options.gave_up_on(pod):
        return f"it is still terminating, past {SKIP_WAIT}"
    return f"{pod.workload} would put it back" if not (pod.leaves_in_a_drain or daemon_goes) else ""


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


class Previewer:
    def __init__(
        self,
        state: ClusterState,
        options: DrainOptions,
        marked: Sequence[Deployment] = (),
        *,
        is_for_roll: bool = False,
    ) -> None:
        """`marked` are the Deployments that have the label of a surge."""
        self.state, self.options, self.marked, self._is_for_roll = state, options, marked, is_for_roll
        self._surges = SurgePlanner(state, marked)
        daemon_sets = state.of(WORKLOAD_KINDS[DAEMON_SETS]).keys()
        self._daemon_sets = daemon_sets if state.has(DAEMON_SETS) else None

    def with_options(self, options: DrainOptions) -> "Previewer":
        other = copy.copy(self)
        other.options = options
        return other

    @cached_property
    def simulation(self) -> "Simulation":
        # Here, so that `roll --status` does not pay for numpy.
        from nodeplan.scheduling.simulator.simulation import Simulation

        return Simulation.of(self.state)

    def majority_of(self, key: WorkloadKey) -> int:
        """How many pods must stay ready of a workload whose pods may vote. 0 with fewer than three."""
        owner = self.state.workloads.get(key)
        members = owner.replicas if owner else len(self.state.replicas.pods.get(key, ()))
        return members // 2 + 1 if members >= 3 and key.kind not in _STATELESS else 0

    def evicts(self, pod: Pod) -> bool:
        """Whether a drain of its node takes the pod away."""
        return not self._why_skipped(pod)

    def step(
        self, nodes: Sequence[str], later: "Simulation | None" = None, only: Collection[str] | None = None
    ) -> DrainStep:
        """The drain of these nodes, or of `only` the pods with these names, which needs no cordon.

        `later` is the cluster after a roll's earlier waves.
        """
        on_node = later.pods_on if later else self.state.pods_on
        pods = [
            pod if pod.node == name else replace(pod, node=name) for name in nodes for pod in on_node(name)
        ]
        leaving = [pod for pod in pods if self.evicts(pod) and (only is None or pod.full_name in only)]
        options, spent = self.options, Counter[Budget]()

        def has_node_beside(old: Pod) -> bool:
            simulation = later or self.simulation
            added = replace(simulation.replacements.of(old).pods[-1], node="")
            scenario = Scenario.draining(nodes, pods, ()) | Scenario(proposed=(added,))
            return simulation.run(scenario).verdict is not Verdict.NO_ROOM

        surgeable = (pod for pod in leaving if pod.workload.full_name not in options.no_surge)
        needed = tuple(self._surges.needed(surgeable, has_node_beside))
        surges = (*needed, *self._surges.left_behind(nodes, leaving)) if options.surge else ()
        by_workload = {surge.workload: surge for surge in surges}
        return DrainStep(
            tuple(nodes),
            tuple(self._drained(pod, only, spent, by_workload.get(pod.workload)) for pod in pods),
            options,
            surges,
            down=tuple(node for node in nodes if self.state.nodes[node].readiness == "NotReady"),
            is_wave=self._is_for_roll,
            cordons=only is None,
            unasked_surges=() if options.surge else needed,
        )

    def actions(self, pods: Iterable[Pod]) -> Iterator[PodAction]:
        """What a drain without a surge would do with each of these pods, taken in this order."""
        spent = Counter[Budget]()
        return (action_for(self._drained(pod, None, spent, None), self.options) for pod in pods)

    def _why_skipped(self, pod: Pod) -> str:
        daemon_goes = pod.is_daemon and (pod.finished or self._is_orphan(pod))
        return why_skipped(pod, self.options, daemon_goes=daemon_goes)

    def _is_orphan(self, pod: Pod) -> bool:
        if self._daemon_sets is None or pod.controller is None or not pod.is_daemon:
            return False
        # Other projects have a kind of that name too, and those were not listed.
        is_built_in = pod.controller.api_version in ("apps/v1", "")
        return is_built_in and f"{pod.namespace}/{pod.controller.name}" not in self._daemon_sets

    def _drained(
        self, pod: Pod, only: Collection[str] | None, spent: Counter[Budget], surge: SurgeStep | None
    ) -> DrainedPod:
        known, is_chosen = (pod.namespace, pod.name, pod.uid, pod.node), only is None or pod.full_name in only
        if skipped := self._why_skipped(pod) if is_chosen else "it was not chosen":
            return DrainedPod(*known, skipped, skipped=True)
        if pod.finished or pod.terminating:
            return DrainedPod(*known, "it has finished" if pod.finished else "it is terminating")
        budgets, is_orphan = self.state.budgets.covering(pod), self._is_orphan(pod)
        needs = {FORCE: is_orphan or not pod.controller_kind, DELETE_EMPTYDIR_DATA: pod.uses_empty_dir}
        obstacle = _obstacle(pod, budgets, spent)
        if surge and not surge.refusal and len(budgets) == 1:
            obstacle = ""
        marked = pod.do_not_evict and f"it is marked {pod.do_not_evict}, which only autoscalers obey"
        operator = operator_of(pod)
        return DrainedPod(
            *known,
            f"it belongs to {pod.workload}",
            needs=tuple(flag for flag, applies in needs.items() if applies),
            obstacle=obstacle,
            budgets=tuple(budget.full_name for budget in budgets) if obstacle else (),
            workload=pod.workload,
            is_orphan=is_orphan,
            is_refused=bool(surge and surge.refusal),
            notes=tuple(str(note) for note in (surge, marked) if note),
            grace_period=pod.grace_period,
            runs_to_an_end=operator.release is Release.END_OF_WORK
            if operator
            else pod.controller_kind == "Job",
            majority=self.majority_of(pod.workload) if pod.controller_kind == "StatefulSet" else 0,
            is_paced=bool(obstacle) and len(budgets) == 1 and budgets[0].allowed > 0,
        )
