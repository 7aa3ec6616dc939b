"""What the move from one state of the nodes to another does to each pod."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from nodeplan.kube.node import Effect, Node, Taint
from nodeplan.scheduling.constraints import ANY_NO_SCHEDULE, Constraints, Eviction
from nodeplan.scheduling.findings import Outcome
from nodeplan.scheduling.node_index import NodeIndex, NodeSet
from nodeplan.scheduling.pods import Pod
from nodeplan.scheduling.workloads import Volume, Workloads
from nodeplan.text import counted

_NOWHERE = "no node would accept its replacement"
_NO_OWNER = "it has no owner, so nothing creates it again"


class Verdict(NamedTuple):
    outcome: Outcome
    after_seconds: int | None
    reason: str


class _Room(NamedTuple):
    """The nodes that would take a pod's replacement."""

    before: NodeSet
    after: NodeSet


def _evicting_taints(node: Node) -> tuple[Taint, ...]:
    # Without `timeAdded`, nodes with the same taints are judged once.
    return tuple(
        Taint(taint.key, taint.effect, taint.value)
        for taint in node.taints
        if taint.effect == Effect.NO_EXECUTE
    )


def _is_sooner(after: Eviction, before: Eviction | None) -> bool:
    return before is None or after.after_seconds < before.after_seconds


class Judge:
    """Answers are remembered by constraints, which pods share, so a pod costs a few look-ups."""

    def __init__(self, nodes: Mapping[str, Node], changed: Mapping[str, Node], workloads: Workloads) -> None:
        self.before = NodeIndex(list(nodes.values()))
        self.after = NodeIndex([changed.get(name, node) for name, node in nodes.items()])
        self._changed = changed
        self._daemon_sets = workloads.daemon_sets
        self._volumes = {volume.claim: volume for volume in workloads.volumes if volume.claim}
        taints = {name: (_evicting_taints(nodes[name]), _evicting_taints(changed[name])) for name in changed}
        numbers: dict[tuple[tuple[Taint, ...], tuple[Taint, ...]], int] = {}
        self._taint_change_of = {
            name: numbers.setdefault((old, new), len(numbers))
            for name, (old, new) in taints.items()
            if not set(new) <= set(old)
        }
        self._taint_changes = list(numbers)
        self._eviction = cache(self._find_eviction)
        self._staying = cache(self._find_staying)
        self._why_no_room = cache(self._explain_no_room)

    def verdict(self, pod: Pod) -> Verdict | None:
        """None if the change does the pod no new harm."""
        change = self._taint_change_of.get(pod.node)
        evicted = None if change is None else self._eviction(pod.constraints, change)
        if pod.is_daemon:
            return self._daemon_verdict(pod, evicted) if pod.node in self._changed else None
        volumes = self._volumes_of(pod)
        room = self._room(pod.constraints, volumes)
        if evicted:
            notes = [evicted.reason]
            if not pod.controller_kind:
                notes.append(_NO_OWNER)
            if not room.after:
                notes.append(_NOWHERE)
            return Verdict(evicted.outcome, evicted.after_seconds, "; ".join(notes))
        if room.before and not room.after:
            return Verdict(Outcome.STRANDED, None, self._why_no_room(pod.constraints, volumes))
        if pod.node in self._changed:
            bit = self.before.bits[pod.node]
            if bit & self.before.selected(pod.constraints) and not bit & self.after.selected(pod.constraints):
                return Verdict(Outcome.MISPLACED, None, pod.constraints.mismatch(self._changed[pod.node]))
        return None

    def _daemon_verdict(self, pod: Pod, evicted: Verdict | None) -> Verdict | None:
        """Taints evict by the pod's own tolerations. The rest follows the template, on this node alone."""
        template = self._daemon_sets.get(pod.workload, pod.constraints)
        node, bit = self._changed[pod.node], self.before.bits[pod.node]
        staying = self._staying(template)
        removed = bit & self.before.accepting(staying) and not bit & self.after.accepting(staying)
        volumes = self._volumes_of(pod)
        room = self._room(template, volumes)
        if evicted and removed and evicted.after_seconds:
            reason = f"{evicted.reason}, but its DaemonSet removes it at once: {staying.refusal(node)}"
            return Verdict(Outcome.EVICTED, 0, f"{reason}; {_NOWHERE}")
        if evicted:
            reason = evicted.reason if bit & room.after else f"{evicted.reason}; {_NOWHERE}"
            return Verdict(Outcome.EVICTED, evicted.after_seconds, reason)
        if removed:
            return Verdict(Outcome.DAEMON_REMOVED, 0, staying.refusal(node))
        if bit & room.before and not bit & room.after:
            reason = f"its node would not accept its replacement: {_refusal(template, volumes, node)}"
            return Verdict(Outcome.STRANDED, None, reason)
        if bit & self.before.selected(pod.constraints) and not bit & self.after.selected(pod.constraints):
            return Verdict(Outcome.MISPLACED, None, pod.constraints.mismatch(node))
        return None

    def _volumes_of(self, pod: Pod) -> tuple[Volume, ...]:
        if not pod.claims:
            return ()
        return tuple(filter(None, (self._volumes.get(f"{pod.namespace}/{claim}") for claim in pod.claims)))

    def _room(self, constraints: Constraints, volumes: tuple[Volume, ...]) -> _Room:
        before, after = self.before.accepting(constraints), self.after.accepting(constraints)
        for volume in volumes:
            before &= self.before.matching(volume.affinity)
            after &= self.after.matching(volume.affinity)
        return _Room(before, after)

    def _find_eviction(self, constraints: Constraints, change: int) -> Verdict | None:
        old, new = self._taint_changes[change]
        eviction = constraints.eviction(new)
        if eviction is None or not _is_sooner(eviction, constraints.eviction(old)):
            return None
        return Verdict(Outcome.EVICTED, eviction.after_seconds, str(eviction))

    @staticmethod
    def _find_staying(template: Constraints) -> Constraints:
        """A DaemonSet leaves a running pod on a node that only NoSchedule taints bar."""
        return template.tolerating(ANY_NO_SCHEDULE)

    def _explain_no_room(self, constraints: Constraints, volumes: tuple[Volume, ...]) -> str:
        before = self._room(constraints, volumes).before
        node = next(self.after.members(before))
        count = before.bit_count()
        which = "the only node that did" if count == 1 else f"one of {counted(count, 'node')} that did"
        return f"{_NOWHERE}: on {node.name}, {which}, {_refusal(constraints, volumes, node)}"


def _refusal(constraints: Constraints, volumes: tuple[Volume, ...], node: Node) -> str:
    for volume in volumes:
        if not volume.affinity.matches(node):
            return f"node affinity {volume.affinity} of volume {volume.name} does not match"
    return constraints.refusal(node)
