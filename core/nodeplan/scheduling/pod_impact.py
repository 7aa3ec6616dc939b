"""What the move from one state of the nodes to another does to each pod."""

from collections.abc import Mapping
from functools import cache

from msgspec import Struct

from nodeplan.cluster.pods import NO_OWNER, Pod
from nodeplan.cluster.state import Volume, Workloads
from nodeplan.kube.constraints import ANY_NO_SCHEDULE, Constraints, Toleration
from nodeplan.kube.node import Effect, Node, Taint
from nodeplan.scheduling.harm import Outcome
from nodeplan.scheduling.node_index import NodeIndex, NodeSet
from nodeplan.text import counted

_NOWHERE = "no node would accept its replacement"


class Verdict(Struct, frozen=True, gc=False):
    outcome: Outcome
    after_seconds: int | None
    reason: str


class _TaintChange(Struct, frozen=True, cache_hash=True):
    """A node's NoExecute taints."""

    before: tuple[Taint, ...]
    after: tuple[Taint, ...]


class _Prospects(Struct, frozen=True, gc=False):
    """What the change means for all pods with the same constraints and volumes, wherever they run."""

    room: NodeSet
    """The nodes that would take a replacement afterwards."""
    closed: NodeSet
    """Those that would have taken one before, and no longer do."""
    deselected: NodeSet
    stranded: Verdict | None


def _evicting_taints(node: Node) -> tuple[Taint, ...]:
    # Without `timeAdded`, nodes with the same taints are judged once.
    taints = (taint for taint in node.taints if taint.effect == Effect.NO_EXECUTE)
    return tuple(Taint(taint.key, taint.effect, taint.value) for taint in taints)


def _new_eviction(tolerations: tuple[Toleration, ...], change: _TaintChange) -> Verdict | None:
    constraints = Constraints(tolerations=tolerations)
    before, after = constraints.eviction(change.before), constraints.eviction(change.after)
    if after is None or (before is not None and before.after_seconds <= after.after_seconds):
        return None
    return Verdict(Outcome.EVICTED, after.after_seconds, str(after))


def _staying(template: Constraints) -> Constraints:
    """A DaemonSet leaves a running pod on a node that only NoSchedule taints bar."""
    return template.tolerating(ANY_NO_SCHEDULE)


def _adding(verdict: Verdict, note: str) -> Verdict:
    return Verdict(verdict.outcome, verdict.after_seconds, f"{verdict.reason}; {note}")


def _refusal(constraints: Constraints, volumes: tuple[Volume, ...], node: Node) -> str:
    for volume in volumes:
        if not volume.affinity.matches(node):
            return f"node affinity {volume.affinity} of volume {volume.name} does not match"
    return constraints.refusal(node)


class Judge:
    """Answers are remembered by constraints, which pods share, so a pod costs a few look-ups."""

    def __init__(self, nodes: Mapping[str, Node], changed: Mapping[str, Node], workloads: Workloads) -> None:
        self.before = NodeIndex(list(nodes.values()))
        self.after = NodeIndex([changed.get(name, node) for name, node in nodes.items()])
        self._changed = changed
        self._daemon_sets = workloads.daemon_sets
        self._volumes = {volume.claim: volume for volume in workloads.volumes if volume.claim}
        self._taint_changes: dict[str, _TaintChange] = {}
        distinct: dict[_TaintChange, _TaintChange] = {}
        for name, node in changed.items():
            change = _TaintChange(_evicting_taints(nodes[name]), _evicting_taints(node))
            if change.before != change.after:
                self._taint_changes[name] = distinct.setdefault(change, change)
        self._new_eviction = cache(_new_eviction)
        self._staying = cache(_staying)
        self._adding = cache(_adding)
        self._prospects = cache(self._find_prospects)

    def verdict(self, pod: Pod) -> Verdict | None:
        """None if the change does the pod no new harm."""
        change = self._taint_changes.get(pod.node)
        evicted = None if change is None else self._new_eviction(pod.constraints.tolerations, change)
        volumes = self._volumes_of(pod) if pod.claims else ()
        if pod.is_daemon:
            return self._daemon_verdict(pod, volumes, evicted) if pod.node in self._changed else None
        prospects = self._prospects(pod.constraints, volumes)
        if evicted is None:
            return prospects.stranded or self._misplaced(pod, prospects)
        if not pod.controller_kind:
            evicted = self._adding(evicted, NO_OWNER)
        return evicted if prospects.room else self._adding(evicted, _NOWHERE)

    def _daemon_verdict(
        self, pod: Pod, volumes: tuple[Volume, ...], evicted: Verdict | None
    ) -> Verdict | None:
        """Taints evict by the pod's own tolerations. The rest follows the template, on this node alone."""
        template = self._daemon_sets.get(pod.workload, pod.constraints)
        node, bit = self._changed[pod.node], self.before.bits[pod.node]
        staying, prospects = self._staying(template), self._prospects(template, volumes)
        removed = bit & self._prospects(staying, ()).closed
        if evicted is not None:
            if removed and evicted.after_seconds:
                reason = f"{evicted.reason}, but its DaemonSet removes it at once: {staying.refusal(node)}"
                evicted = Verdict(Outcome.EVICTED, 0, reason)
            return evicted if bit & prospects.room else self._adding(evicted, _NOWHERE)
        if removed:
            return Verdict(Outcome.DAEMON_REMOVED, 0, staying.refusal(node))
        if bit & prospects.closed:
            reason = f"its node would not accept its replacement: {_refusal(template, volumes, node)}"
            return Verdict(Outcome.STRANDED, None, reason)
        return self._misplaced(pod, self._prospects(pod.constraints, ()))

    def _misplaced(self, pod: Pod, prospects: _Prospects) -> Verdict | None:
        if prospects.deselected and prospects.deselected & self.before.bits.get(pod.node, 0):
            return Verdict(Outcome.MISPLACED, None, pod.constraints.mismatch(self._changed[pod.node]))
        return None

    def _volumes_of(self, pod: Pod) -> tuple[Volume, ...]:
        return tuple(filter(None, (self._volumes.get(f"{pod.namespace}/{claim}") for claim in pod.claims)))

    def _find_prospects(self, constraints: Constraints, volumes: tuple[Volume, ...]) -> _Prospects:
        before, after = self.before.accepting(constraints), self.after.accepting(constraints)
        for volume in volumes:
            before &= self.before.matching(volume.affinity)
            after &= self.after.matching(volume.affinity)
        stranded = None
        if before and not after:
            node, count = next(self.after.members(before)), before.bit_count()
            which = "the only node that did" if count == 1 else f"one of {counted(count, 'node')} that did"
            reason = f"{_NOWHERE}: on {node.name}, {which}, {_refusal(constraints, volumes, node)}"
            stranded = Verdict(Outcome.STRANDED, None, reason)
        deselected = self.before.selected(constraints) & ~self.after.selected(constraints)
        return _Prospects(after, before & ~after, deselected, stranded)
