"""Which Deployments need one more replica before their pods may go, and where that is unsafe."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from msgspec import Struct

from nodeplan.cluster.backend.errors import BackendError
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.budgets import Budget
from nodeplan.cluster.kind import Kind, Metadata
from nodeplan.cluster.pods import Pod, WorkloadKey
from nodeplan.cluster.reading import read_kind
from nodeplan.cluster.state import ClusterState
from nodeplan.kube.node import Wire
from nodeplan.kube.resources import CLAIMS, DEPLOYMENTS, Resource
from nodeplan.nodes.surge.mark import DEPLOYMENT_KIND, Deployment, digest_of, unknown_mark
from nodeplan.tasks import concurrently

AUTOSCALERS = Resource("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", True)


class SurgeStep(Struct, frozen=True, omit_defaults=True):
    namespace: str
    name: str
    node: str
    why: str
    ready: int = 0
    """Its pods wait until more than this many are ready."""
    refusal: str = ""

    @property
    def workload(self) -> WorkloadKey:
        return WorkloadKey("Deployment", self.namespace, self.name)

    def __str__(self) -> str:
        if self.refusal:
            return f"{self.workload} needs one more replica, as {self.why}, but {self.refusal}"
        return f"{self.workload} gets one more replica first, as {self.why}"

    def as_json(self) -> dict[str, Any]:
        return {"workload": str(self.workload), "reason": self.why, "refusal": self.refusal or None}


class _Target(Wire, frozen=True):
    kind: str = ""
    name: str = ""


class _Spec(Wire, frozen=True):
    scale_target_ref: _Target = _Target()
    access_modes: tuple[str, ...] = ()


class _Object(Wire, frozen=True):
    metadata: Metadata
    spec: _Spec = _Spec()


def _scaled(autoscaler: _Object) -> WorkloadKey:
    target = autoscaler.spec.scale_target_ref
    return WorkloadKey(target.kind, autoscaler.metadata.namespace, target.name)


_AUTOSCALER_KIND = Kind(AUTOSCALERS, _Object, _scaled)
_ACCESS_MODES_KIND: Kind[tuple[str, ...]] = Kind(CLAIMS, _Object, lambda claim: claim.spec.access_modes)


@dataclass(frozen=True)
class SurgeFacts:
    """What a surge depends on, beyond a ClusterState."""

    deployments: Mapping[WorkloadKey, Deployment]
    autoscalers: Mapping[WorkloadKey, str]
    """Each one's name, by the workload that it scales."""
    access_modes: Mapping[str, tuple[str, ...]]
    unread: Mapping[Resource, str]

    @cached_property
    def surged(self) -> Mapping[WorkloadKey, Deployment]:
        return {workload: it for workload, it in self.deployments.items() if it.is_surged}


async def read_surge_facts(backend: Backend) -> SurgeFacts:
    unread: dict[Resource, str] = {}

    async def read(kind: Kind[Any]) -> dict[str, Any]:
        try:
            return await read_kind(backend, kind)
        except BackendError as error:
            unread[kind.resource] = str(error)
            return {}

    kinds: list[Kind[Any]] = [DEPLOYMENT_KIND, _AUTOSCALER_KIND, _ACCESS_MODES_KIND]
    deployments, autoscalers, access_modes = await concurrently(read, kinds, len(kinds))
    return SurgeFacts(
        {deployment.key: deployment for deployment in deployments.values()},
        {workload: name for name, workload in autoscalers.items()},
        access_modes,
        unread,
    )


class Replicas:
    """The pods of each workload, and what each budget could allow if all of them were ready."""

    def __init__(self, state: ClusterState) -> None:
        self.state = state
        self.pods: dict[WorkloadKey, list[Pod]] = defaultdict(list)
        for pod in state.pods:
            if not (pod.finished or pod.terminating):
                self.pods[pod.workload].append(pod)
        self.ready = Counter(pod.workload for pods in self.pods.values() for pod in pods if pod.ready)

    def never_allows(self, budget: Budget, added: int = 0) -> bool:
        total = self._totals[budget] + added
        return budget.desired_of(total) >= total

    @cached_property
    def _totals(self) -> Counter[Budget]:
        """From the counts that are asked for: a budget's status also counts pods that are terminating."""
        totals: Counter[Budget] = Counter()
        guessed = set()
        for name, pods in self.pods.items():
            workload = self.state.workloads.get(name)
            covered = Counter(budget for pod in pods for budget in self.state.budgets.covering(pod))
            for budget, count in covered.items():
                if workload and count == len(pods) and workload.kind not in ("DaemonSet", "Job"):
                    totals[budget] += workload.replicas
                else:
                    totals[budget] += count
                    guessed.add(budget)
        for budget in guessed:
            totals[budget] = max(totals[budget], budget.expected)
        return totals


def plan_surges(
    nodes: Sequence[str], leaving: Iterable[Pod], replicas: Replicas, facts: SurgeFacts, but: Collection[str]
) -> Iterator[SurgeStep]:
    """`but` has the Deployments to leave alone, each `namespace/name`."""
    by_workload = defaultdict(list)
    for pod in leaving:
        if pod.ready and not pod.terminating and pod.workload.kind == "Deployment":
            by_workload[pod.workload].append(pod)
    for workload, pods in by_workload.items():
        if workload.full_name in but or workload in facts.surged:
            continue
        budgets = replicas.state.budgets.covering(pods[0])
        stuck = next(filter(replicas.never_allows, budgets), None)
        if why := _why(len(pods), replicas.ready[workload], budgets, stuck):
            refusal = _refusal(pods[0], stuck, replicas, facts)
            yield SurgeStep(
                workload.namespace, workload.name, pods[0].node, why, replicas.ready[workload], refusal
            )
    yield from _left_behind(nodes, by_workload, facts)


def _why(leaving: int, ready: int, budgets: Sequence[Budget], stuck: Budget | None) -> str:
    if ready <= 1:
        return "its only ready replica must move"
    # Under a budget they go one at a time.
    if leaving >= ready and not any(budget.desired for budget in budgets):
        return "all its ready replicas must move"
    return f"budget {stuck.full_name} can never allow an eviction" if stuck else ""


def _left_behind(
    nodes: Sequence[str], leaving: Mapping[WorkloadKey, Sequence[Pod]], facts: SurgeFacts
) -> Iterator[SurgeStep]:
    """A drain that was killed has added these replicas already. This one uses them, and takes them away."""
    ours = {digest_of(node): node for node in nodes}
    for workload, it in facts.surged.items():
        if it.mark:
            node = leaving[workload][0].node if workload in leaving else ours.get(it.mark.node_digest)
            if node:
                yield SurgeStep(it.metadata.namespace, it.metadata.name, node, "an earlier drain began that")


def _refusal(pod: Pod, stuck: Budget | None, replicas: Replicas, facts: SurgeFacts) -> str:
    for kind in (DEPLOYMENTS, AUTOSCALERS, *([CLAIMS] if pod.claims else [])):
        if kind in facts.unread:
            return f"that may be unsafe, and {kind.plural} cannot be read: {facts.unread[kind]}"
    if autoscaler := facts.autoscalers.get(pod.workload):
        return f"the autoscaler (HorizontalPodAutoscaler) {autoscaler} sets its replicas, and would undo that"
    for claim in pod.claims:
        modes = facts.access_modes.get(f"{pod.namespace}/{claim}", ())
        if not {"ReadWriteMany", "ReadOnlyMany"} & set(modes):
            found = " and ".join(modes) or "not found"
            return f"its volume claim {pod.namespace}/{claim} is {found}, so two nodes cannot share it"
    if (deployment := facts.deployments.get(pod.workload)) is None:
        return "the Deployment was not found"
    if deployment.is_marked and not deployment.mark:
        return unknown_mark(deployment).rstrip(".")
    if deployment.spec.strategy.type == "Recreate" and deployment.spec.replicas == 1:
        return "its strategy is Recreate, which says that two of its pods must not run at once"
    if len({each.controller_name for each in replicas.pods[pod.workload]}) > 1:
        return "it is in the middle of a rollout"
    if stuck and replicas.never_allows(stuck, added=1):
        return f"budget {stuck.full_name} would allow no eviction even then"
    return ""
