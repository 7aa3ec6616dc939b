"""The controllers of Kubernetes' workloads, each played step by step as it scales and rolls out."""

import math
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from random import Random
from typing import NamedTuple, Protocol

from nodeplan.cluster.pods import Pod
from nodeplan.kube.node import Node
from nodeplan.scheduling.capacity.changes import Change


class Cluster(Protocol):
    """What a controller sees and does."""

    dice: Random

    def create(self, pod: Pod) -> bool:
        """False if the API server refuses it."""

    def delete(self, pod: Pod) -> None: ...

    def is_gone(self, pod: Pod) -> bool:
        """Whether a deleted pod has finished terminating."""

    def node_of(self, pod: Pod) -> int | None: ...

    def is_ready(self, pod: Pod) -> bool: ...


class Goal(NamedTuple):
    """The pods that a workload has once its controller is done. All replays share it."""

    kept: Mapping[object, Pod]
    """Those that it has now. Each is under its ordinal, its node's name or a number, as in the others."""
    new: Mapping[object, Pod]
    outdated: Mapping[object, Pod]
    """Those that it has now, and that new ones replace."""
    surplus: Sequence[Pod] = ()
    """Those that a StatefulSet or a DaemonSet no longer wants."""


class Controller(ABC):
    def __init__(self, change: Change, goal: Goal, cluster: Cluster) -> None:
        self.change, self._goal, self._cluster = change, goal, cluster
        self.waits_for: Pod | None = None
        """A pod that holds up the others by not being ready."""
        self._start()

    @abstractmethod
    def _start(self) -> None: ...

    @abstractmethod
    def sync(self) -> Iterator[None]:
        """Does what can be done now. It pauses after each step, so that other controllers can cut in."""


def goal_of(change: Change, nodes: Sequence[Node], daemon_pods: Sequence[Pod]) -> Goal:
    """`daemon_pods` are a DaemonSet's on those nodes, each with the name of the node that it is for."""
    workload = change.workload
    if workload.kind == "StatefulSet":
        ordinals = range(workload.first_ordinal, workload.first_ordinal + workload.replicas)
        present: dict[object, Pod] = {pod.ordinal: pod for pod in change.pods if pod.ordinal in ordinals}
        rolled = ordinals[workload.partition :] if change.rolls else ()
        kept = {at: pod for at, pod in present.items() if at not in rolled}
        new: dict[object, Pod] = {at: change.of_ordinal(at) for at in ordinals if at not in kept}
        surplus = [pod for pod in change.pods if pod.ordinal not in ordinals]
    elif workload.kind == "DaemonSet":
        constraints = change.new.pod.needs.spec.as_template(daemon=True)
        wanted = [node.name for node in nodes if not constraints.refusal(node)]
        barred = {
            node.name for node in nodes if constraints.mismatch(node) or constraints.eviction(node.taints)
        }
        on_node = {pod.node: pod for pod in daemon_pods}
        present = {name: on_node[name] for name in wanted if name in on_node}
        kept = {} if change.rolls else present
        new = {name: change.new.on(name) for name in wanted if name not in kept}
        surplus = [pod for pod in daemon_pods if pod.node in barred]
    else:
        present, surplus = dict(enumerate(change.pods)), []
        kept = {} if change.rolls else present
        new = {at: change.new.named(f"new-{at + 1}") for at in range(len(kept), workload.replicas)}
    return Goal(kept, new, {at: pod for at, pod in present.items() if at not in kept}, surplus)


class _ReplicaSet:
    def __init__(self, cluster: Cluster, pods: Sequence[Pod], make: Callable[[int], Pod]) -> None:
        self._cluster, self.pods, self._make, self._serial = cluster, list(pods), make, len(pods)
        self.desired = 0

    @property
    def available(self) -> int:
        return min(sum(map(self._cluster.is_ready, self.pods)), self.desired)

    def sync(self, related: Sequence[Pod] = ()) -> Iterator[None]:
        cluster = self._cluster
        if len(self.pods) > self.desired:
            crowding = Counter(map(cluster.node_of, (*self.pods, *related)))

            def worth(pod: Pod) -> tuple[bool, bool, int, float]:
                node = cluster.node_of(pod)
                return node is not None, cluster.is_ready(pod), -crowding[node], cluster.dice.random()

            self.pods.sort(key=worth, reverse=True)
            while len(self.pods) > self.desired:
                cluster.delete(self.pods.pop())
            yield
        while len(self.pods) < self.desired and cluster.create(pod := self._make(self._serial)):
            self.pods.append(pod)
            self._serial += 1
            yield


class _Scaling(Controller):
    """A workload that only keeps a number of pods."""

    def _start(self) -> None:
        self._set = _ReplicaSet(self._cluster, list(self._goal.kept.values()), self._goal.new.__getitem__)
        self._set.desired = self.change.workload.replicas

    def sync(self) -> Iterator[None]:
        return self._set.sync()


class _Deployment(Controller):
    def _start(self) -> None:
        workload, old = self.change.workload, self.change.old
        assert old, "only a Deployment with an old template rolls"
        self._new = _ReplicaSet(self._cluster, (), self._goal.new.__getitem__)
        self._old = _ReplicaSet(self._cluster, self.change.pods, partial(_old_pod, old.named))
        # A new count of replicas goes to the old ReplicaSet before the rollout begins.
        self._old.desired = workload.replicas if self.change.pods else 0

    def sync(self) -> Iterator[None]:
        old, new, workload = self._old, self._new, self.change.workload
        if workload.recreates:
            old.desired = 0
            yield from old.sync()
            new.desired = workload.replicas if all(map(self._cluster.is_gone, self.change.pods)) else 0
        else:
            self._scale()
        first, second = (old, new) if self._cluster.dice.random() < 0.5 else (new, old)
        yield from first.sync(second.pods)
        yield from second.sync(first.pods)

    def _scale(self) -> None:
        old, new, wanted = self._old, self._new, self.change.workload.replicas
        surge, unavailable = self.change.workload.rollout_steps
        least, before = wanted - min(unavailable, wanted), None
        while before != (before := (old.desired, new.desired)):
            new.desired = min(wanted, max(new.desired, wanted + surge - old.desired))
            if (spare := old.desired + new.available - least) > 0:
                ready = old.available
                old.desired -= min(spare, old.desired - ready)
                old.desired -= min(max(ready + new.available - least, 0), old.desired)


def _old_pod(named: Callable[[str], Pod], serial: int) -> Pod:
    return named(f"old-{serial + 1}")


class _StatefulSet(Controller):
    def _start(self) -> None:
        goal, workload = self._goal, self.change.workload
        self._ordinals = range(workload.first_ordinal, workload.first_ordinal + workload.replicas)
        self._pods = {**goal.kept, **goal.outdated}
        self._unsettled = deque(self._ordinals)
        """The ordinals that are not known to have a ready pod."""
        self._surplus = sorted(goal.surplus, key=lambda pod: pod.ordinal)
        self._next = len(self._ordinals) if self.change.rolls else 0
        """The update has reached this place among the ordinals, from the top."""

    def sync(self) -> Iterator[None]:
        cluster, goal, is_ordered = self._cluster, self._goal, self.change.workload.is_ordered
        self.waits_for = None
        waiting: list[int] = []
        while self._unsettled and not (waiting and is_ordered):
            at = self._unsettled.popleft()
            is_free = at not in goal.outdated or cluster.is_gone(goal.outdated[at])
            if at not in self._pods and is_free and cluster.create(goal.new[at]):
                self._pods[at] = goal.new[at]
                yield
            if not self._is_ready(at):
                waiting.append(at)
        self._unsettled.extendleft(reversed(waiting))
        if waiting and is_ordered:
            self.waits_for = self._pods.get(waiting[0])
            return
        while self._surplus:
            cluster.delete(self._surplus.pop())
        while self._next > self.change.workload.partition:
            at = self._ordinals[self._next - 1]
            if at in goal.outdated and self._pods.get(at) is goal.outdated[at]:
                cluster.delete(self._pods.pop(at))
                self._unsettled.extend({at}.difference(self._unsettled))
            if not self._is_ready(at):
                break
            self._next -= 1
        yield

    def _is_ready(self, ordinal: int) -> bool:
        return ordinal in self._pods and self._cluster.is_ready(self._pods[ordinal])


class _DaemonSet(Controller):
    def _start(self) -> None:
        cluster, goal = self._cluster, self._goal
        self._surplus = list(goal.surplus)
        self._queue = [name for name, pod in goal.outdated.items() if cluster.is_ready(pod)]
        cluster.dice.shuffle(self._queue)
        queued = set(self._queue)
        self._begun = [name for name in goal.new if name not in queued]
        """The nodes whose new pod is not ready yet, and does not wait for its turn."""
        self._created: set[object] = set()
        self._deleted: set[object] = set()
        workload = self.change.workload
        self._surge, unavailable = (
            amount if isinstance(amount, int) else math.ceil(_percent(amount) * len(goal.new) / 100)
            for amount in (workload.max_surge, workload.max_unavailable)
        )
        self._at_once = self._surge or unavailable or 1

    def sync(self) -> Iterator[None]:
        cluster, goal = self._cluster, self._goal
        while self._surplus:
            cluster.delete(self._surplus.pop())
        for name in self._begun:
            if name in self._created and cluster.is_ready(goal.new[name]):
                self._retire(name)
        self._begun = [name for name in self._begun if not cluster.is_ready(goal.new[name])]
        # A surge counts only the nodes that have two pods.
        busy = sum(name in goal.outdated for name in self._begun) if self._surge else len(self._begun)
        self._begun += (self._queue.pop() for _ in range(min(self._at_once - busy, len(self._queue))))
        for name in self._begun:
            old = goal.outdated.get(name)
            if old and not (self._surge and cluster.is_ready(old)):
                self._retire(name)
            is_free = old is None or self._surge or cluster.is_gone(old)
            if name not in self._created and is_free and cluster.create(goal.new[name]):
                self._created.add(name)
            yield

    def _retire(self, name: object) -> None:
        if name in self._goal.outdated and name not in self._deleted:
            self._deleted.add(name)
            self._cluster.delete(self._goal.outdated[name])


def _percent(amount: str) -> int:
    return int(amount[:-1]) if amount[:-1].isdecimal() else 0


def controller_of(change: Change, goal: Goal, cluster: Cluster) -> Controller:
    kinds: dict[str, type[Controller]] = {"StatefulSet": _StatefulSet, "DaemonSet": _DaemonSet}
    return kinds.get(change.workload.kind, _Deployment if change.rolls else _Scaling)(change, goal, cluster)
