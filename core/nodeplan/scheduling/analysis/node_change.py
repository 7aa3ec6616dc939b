"""What the move from one state of the nodes to another does to each pod."""

from collections.abc import Mapping
from functools import cache

from msgspec import Struct

from nodeplan.cluster.pods import NO_OWNER, Pod
from nodeplan.cluster.state import ClusterState
from nodeplan.cluster.storage import VOLUME_KIND
from nodeplan.cluster.workloads import Workload
from nodeplan.kube.constraints import (
    ANY_NO_SCHEDULE,
    DAEMON_TOLERATIONS,
    PASSING_TOLERATIONS,
    Affinity,
    Constraints,
    Term,
    Toleration,
)
from nodeplan.kube.needs import Needs
from nodeplan.kube.node import Effect, Node, Taint
from nodeplan.kube.requests import Amounts
from nodeplan.kube.selectors import Requirement
from nodeplan.scheduling.analysis.impact import PodOutcome
from nodeplan.scheduling.snapshot.node_index import NodeIndex, NodeSet, NodeSizes
from nodeplan.text import counted

_NOWHERE = "it cannot start again"
_KUBELET = "it runs there until its kubelet restarts"


class Harm(Struct, frozen=True, gc=False, cache_hash=True):
    outcome: PodOutcome
    after_seconds: int | None
    reason: str


class _Tie(Struct, frozen=True, cache_hash=True):
    """Something besides a pod's own selectors that keeps it to some nodes."""

    nodes: Affinity
    refusal: str


class _TaintChange(Struct, frozen=True, cache_hash=True):
    """A node's NoExecute taints."""

    before: tuple[Taint, ...]
    after: tuple[Taint, ...]


class _Prospects(Struct, frozen=True, gc=False):
    """What the change means for all pods with the same constraints and ties, wherever they run."""

    feasible_nodes: NodeSet
    """The nodes that would accept a replacement afterwards, full or not."""
    closed: NodeSet
    """Those that would have accepted one before, and no longer do."""
    deselected: NodeSet
    last_refusal: str
    """Why the last of them refuses. Empty unless there was a node before, and is none afterwards."""


def _evicting_taints(node: Node) -> tuple[Taint, ...]:
    # Without `timeAdded`, nodes with the same taints are checked once.
    taints = (taint for taint in node.taints if taint.effect == Effect.NO_EXECUTE)
    return tuple(Taint(taint.key, taint.effect, taint.value) for taint in taints)


def _new_eviction(tolerations: tuple[Toleration, ...], change: _TaintChange) -> Harm | None:
    constraints = Constraints(tolerations=tolerations)
    before, after = constraints.eviction(change.before), constraints.eviction(change.after)
    if after is None or (before is not None and before.after_seconds <= after.after_seconds):
        return None
    return Harm(PodOutcome.EVICTED, after.after_seconds, str(after))


def _staying(template: Constraints) -> Constraints:
    """A DaemonSet leaves a running pod on a node that only NoSchedule taints bar."""
    return template.tolerating(ANY_NO_SCHEDULE)


def _adding(harm: Harm, note: str) -> Harm:
    return Harm(harm.outcome, harm.after_seconds, f"{harm.reason}; {note}")


def _stranded(refusal: str) -> Harm:
    return Harm(PodOutcome.STRANDED, None, f"{_NOWHERE}: {refusal}")


def _topology_ties(needs: Needs) -> tuple[_Tie, ...]:
    return tuple(
        _Tie(Affinity((Term((Requirement(key, "Exists"),)),)), f"the topology key {key} is missing")
        for key in needs.topology_keys
    )


def _refusal(constraints: Constraints, ties: tuple[_Tie, ...], node: Node) -> str:
    return next((tie.refusal for tie in ties if not tie.nodes.matches(node)), "") or constraints.refusal(node)


class NodeChange:
    """The nodes before and after a plan. Answers are remembered by constraints, which pods share."""

    def __init__(self, state: ClusterState, changed: Mapping[str, Node]) -> None:
        nodes = state.nodes
        self.before = NodeIndex(list(nodes.values()))
        self.after = NodeIndex([changed.get(name, node) for name, node in nodes.items()])
        self.daemon_sets = {
            name: workload.constraints
            for name, workload in state.workloads.items()
            if workload.kind == "DaemonSet" and not workload.needs.unreadable
        }
        self._changed = changed
        self._large_enough = cache(NodeSizes(nodes.values()).holding)
        self._volumes = {
            volume.claim: _Tie(
                volume.affinity, f"node affinity {volume.affinity} of volume {volume.name} does not match"
            )
            for volume in state.of(VOLUME_KIND).values()
            if volume.claim and volume.affinity
        }
        self._taint_changes: dict[str, _TaintChange] = {}
        distinct: dict[_TaintChange, _TaintChange] = {}
        for name, node in changed.items():
            change = _TaintChange(_evicting_taints(nodes[name]), _evicting_taints(node))
            if change.before != change.after:
                self._taint_changes[name] = distinct.setdefault(change, change)
        self._new_eviction = cache(_new_eviction)
        self._staying = cache(_staying)
        self._adding = cache(_adding)
        self._stranded = cache(_stranded)
        self._topology_ties = cache(_topology_ties)
        self._prospects = cache(self._find_prospects)

    def harm_to(self, pod: Pod) -> Harm | None:
        """None if the change does the pod no new harm."""
        constraints = pod.needs.constraints
        change = self._taint_changes.get(pod.node)
        evicted = None if change is None else self._new_eviction(constraints.tolerations, change)
        ties = self._topology_ties(pod.needs)
        if pod.claims:
            ties += self._volume_ties(pod.namespace, pod.claims)
        if pod.is_daemon:
            return self._harm_to_daemon(pod, ties, evicted) if pod.node in self._changed else None
        prospects = self._prospects(constraints, ties, pod.needs.requests)
        if evicted is not None:
            if pod.controller is None:
                evicted = self._adding(evicted, NO_OWNER)
            return evicted if prospects.feasible_nodes else self._adding(evicted, _NOWHERE)
        if prospects.last_refusal:
            stranded = self._stranded(prospects.last_refusal)
            return self._adding(stranded, _KUBELET) if self._is_deselected(pod, prospects) else stranded
        return self._misplaced(pod, prospects)

    def has_node_for(self, pod: Pod) -> bool:
        return bool(self.after.accepting(pod.needs.constraints))

    def stranding_of(self, workload: Workload) -> str:
        """Why no node would accept its next pod. Empty if one would, or if none does now."""
        first_claims = (f"{template}-{workload.name}-0" for template in workload.claim_templates)
        ties = self._volume_ties(workload.namespace, (*workload.claims, *first_claims))
        refusal = self._prospects(
            workload.constraints, self._topology_ties(workload.needs) + ties, workload.needs.requests
        ).last_refusal
        return refusal and f"its next pod cannot start: {refusal}"

    def _harm_to_daemon(self, pod: Pod, ties: tuple[_Tie, ...], evicted: Harm | None) -> Harm | None:
        """Taints evict by the pod's own tolerations. The rest follows the template, on this node alone."""
        template = self.daemon_sets.get(pod.workload) or pod.constraints.tolerating(*DAEMON_TOLERATIONS)
        node, bit = self._changed[pod.node], self.before.bits[pod.node]
        staying, prospects = self._staying(template), self._prospects(template, ties)
        removed = bit & self._prospects(staying, ()).closed
        if evicted is not None:
            if removed and evicted.after_seconds:
                reason = f"{evicted.reason}, but its DaemonSet removes it at once: {staying.refusal(node)}"
                evicted = Harm(PodOutcome.EVICTED, 0, reason)
            return evicted if bit & prospects.feasible_nodes else self._adding(evicted, _NOWHERE)
        if removed:
            return Harm(PodOutcome.DAEMON_REMOVED, 0, staying.refusal(node))
        if bit & prospects.closed:
            refusal = _refusal(template.tolerating(*PASSING_TOLERATIONS), ties, node)
            reason = f"it cannot start again on its node: {refusal or _refusal(template, ties, node)}"
            return Harm(PodOutcome.STRANDED, None, reason)
        return self._misplaced(pod, self._prospects(pod.constraints, ()))

    def _is_deselected(self, pod: Pod, prospects: _Prospects) -> bool:
        return bool(prospects.deselected and prospects.deselected & self.before.bits.get(pod.node, 0))

    def _misplaced(self, pod: Pod, prospects: _Prospects) -> Harm | None:
        if not self._is_deselected(pod, prospects):
            return None
        # A kubelet that restarts admits its pods again, and fails those that do not select its node.
        return Harm(
            PodOutcome.MISPLACED, None, f"{pod.constraints.mismatch(self._changed[pod.node])}; {_KUBELET}"
        )

    def _volume_ties(self, namespace: str, claims: tuple[str, ...]) -> tuple[_Tie, ...]:
        return tuple(filter(None, (self._volumes.get(f"{namespace}/{claim}") for claim in claims)))

    def _find_prospects(
        self, constraints: Constraints, ties: tuple[_Tie, ...], requests: Amounts = ()
    ) -> _Prospects:
        """A node that is cordoned or down will be back, so it hides no harm."""
        now = self._prospects_as_is(constraints, ties, requests)
        later = self._prospects_as_is(constraints.tolerating(*PASSING_TOLERATIONS), ties, requests)
        last_refusal = "" if now.feasible_nodes else now.last_refusal or later.last_refusal
        return _Prospects(now.feasible_nodes, now.closed | later.closed, now.deselected, last_refusal)

    def _prospects_as_is(
        self, constraints: Constraints, ties: tuple[_Tie, ...], requests: Amounts
    ) -> _Prospects:
        before, after = self.before.accepting(constraints), self.after.accepting(constraints)
        for tie in ties:
            before &= self.before.matching(tie.nodes)
            after &= self.after.matching(tie.nodes)
        # If no node is large enough even now, as while a device plugin is down, size is left out.
        if before & ~after and before & (large := self._large_enough(requests)):
            before, after = before & large, after & large
        last_refusal = ""
        if before and not after:
            node, count = next(self.after.members(before)), before.bit_count()
            others = f", and {counted(count - 1, 'other node')} shut it out too" if count > 1 else ""
            last_refusal = f"{_refusal(constraints, ties, node)} on {node.name}{others}"
        deselected = self.before.selected(constraints) & ~self.after.selected(constraints)
        return _Prospects(after, before & ~after, deselected, last_refusal)
