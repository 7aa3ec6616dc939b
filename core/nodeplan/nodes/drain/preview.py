"""The step that drains some nodes of a cluster, from all that is known of it."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from msgspec.structs import replace

from nodeplan.cluster.pods import Pod
from nodeplan.cluster.state import ClusterState
from nodeplan.cluster.workloads import WORKLOAD_KINDS
from nodeplan.kube.constraints import CORDON
from nodeplan.kube.resources import DAEMON_SETS
from nodeplan.nodes.drain.step import DrainedPod, DrainOptions, DrainStep, drain_step, is_orphan, why_skipped
from nodeplan.nodes.surge.plan import Replicas, SurgeFacts, SurgeStep, plan_surges


class Previewer:
    def __init__(
        self,
        state: ClusterState,
        options: DrainOptions,
        facts: SurgeFacts | None = None,
        *,
        is_dump: bool = False,
    ) -> None:
        self.state, self.options, self._facts = state, options, facts
        daemon_sets = state.of(WORKLOAD_KINDS[DAEMON_SETS]).keys()
        # A dump without a single DaemonSet was most likely made without that kind.
        self._daemon_sets = daemon_sets if state.has(DAEMON_SETS) and (daemon_sets or not is_dump) else None

    @cached_property
    def replicas(self) -> Replicas:
        return Replicas(self.state)

    def evicts(self, pod: Pod) -> bool:
        """Whether a drain of its node takes the pod away."""
        return not why_skipped(
            pod, self.options, daemon_goes=is_orphan(pod, self._daemon_sets) or pod.finished
        )

    def step(self, nodes: Sequence[str], pods: Iterable[Pod] | None = None) -> DrainStep:
        """`pods` stand in for those that are on the nodes now."""
        pods = [pod for node in nodes for pod in self.state.pods_on(node)] if pods is None else list(pods)
        step = drain_step(nodes, pods, self.state.budgets, self.options, self._daemon_sets)
        surges: tuple[SurgeStep, ...] = ()
        if self._facts:
            leaving = (pod for pod, drained in zip(pods, step.pods, strict=True) if not drained.skipped)
            surges = tuple(plan_surges(nodes, leaving, self.replicas, self._facts, self.options.no_surge))
        by_workload = {surge.workload: surge for surge in surges}
        return replace(
            step,
            pods=tuple(
                self._completed(drained, pod, by_workload.get(pod.workload))
                for pod, drained in zip(pods, step.pods, strict=True)
            ),
            surges=surges,
            down=tuple(node for node in nodes if self.state.nodes[node].readiness == "NotReady"),
        )

    def _completed(self, drained: DrainedPod, pod: Pod, surge: SurgeStep | None) -> DrainedPod:
        if drained.skipped or pod.finished or pod.terminating:
            return drained
        if surge:
            drained = replace(drained, notes=(str(surge), *drained.notes), is_refused=bool(surge.refusal))
            if len(drained.budgets) == 1 and not surge.refusal:
                drained = replace(drained, obstacle="", budgets=())
        if why := self._why_it_may_return(pod):
            drained = replace(drained, notes=(*drained.notes, why), may_return=True)
        return drained

    def _why_it_may_return(self, pod: Pod) -> str:
        if pod.controller is None or pod.is_daemon:
            return ""
        workload = self.state.workloads.get(pod.workload)
        if workload and workload.constraints.node_name == pod.node:
            return "its template names this node, so its replacement will come back"
        if pod.constraints.tolerates(CORDON) or (workload and workload.constraints.tolerates(CORDON)):
            return "it tolerates the cordon, so its replacement may come back to this node"
        return ""
