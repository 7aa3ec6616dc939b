"""Which pods are on which nodes, in a form that is cheap to copy and to change."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from nodeplan.cluster.pods import Pod
from nodeplan.cluster.state import ClusterState
from nodeplan.cluster.storage import ATTACHMENT_KIND
from nodeplan.scheduling.snapshot.node_arrays import UNLISTED, NodeArrays, Numbers
from nodeplan.scheduling.snapshot.pod_info import PodInfo, PodInfos, Query, Tag

_Entry = tuple[PodInfo, Sequence[int], int]
"""Pods that came (1) or went (-1), with their nodes."""


class _History(NamedTuple):
    """A tag's entries, newest first. Forks of a simulation share what came before them."""

    entries: Sequence[_Entry]
    before: "_History | None"


class Occupancy:
    """The pods on each node. Only a fork may change, and it records only how it differs from its parent."""

    def __init__(self, state: ClusterState) -> None:
        self.nodes = nodes = NodeArrays(state)
        self.infos = PodInfos(state, nodes)
        self.free = nodes.allocatable.copy()
        """By row and node. Below zero on a node that is overfull."""
        self.scored = np.zeros((2, len(nodes)))
        """The cpu and memory in use, as scoring counts them."""
        self._parent: Occupancy | None = None
        self._pods: dict[int, dict[str, Pod]] = defaultdict(dict)
        self._history: dict[Tag, _History] = {}
        self._totals: dict[Query, tuple[Numbers, _History | None]] = {}
        """Counts over the history, each with the part that it covers."""
        self._log: dict[Tag, list[_Entry]] = defaultdict(list)
        """A fork's own entries."""
        self._counts: dict[Query, tuple[Numbers, int]] = {}
        """A fork's counts, each with how many entries of the log it covers."""
        self._rankings: dict[int, Numbers] = {}
        self._fill(state)

    def fork(self) -> "Occupancy":
        fork = copy(self)
        fork.free, fork.scored, fork._parent = self.free.copy(), self.scored.copy(), self
        fork._pods, fork._log, fork._counts, fork._rankings = {}, defaultdict(list), {}, {}
        return fork

    def settled(self, nodes: NodeArrays | None = None) -> "Occupancy":
        """A copy that needs no parent, so that forks of forks stay quick. `nodes` may add some."""
        if self._parent is None:
            settled = copy(self)
            settled._pods, settled._history = self._pods.copy(), self._history.copy()
            settled._totals, settled._rankings = self._totals.copy(), {}
        else:
            settled = self._parent.settled()
            settled._pods.update(self._pods)
            settled._remember(self._log)
        settled.nodes, known = nodes or self.nodes, len(self.nodes)
        settled.free = np.hstack((self.free, settled.nodes.allocatable[:, known:]))
        settled.scored = np.hstack((self.scored, np.zeros((2, len(settled.nodes) - known))))
        return settled

    def _remember(self, log: Mapping[Tag, Sequence[_Entry]]) -> None:
        self._history.update({tag: _History(log[tag], self._history.get(tag)) for tag in log})

    def pods_on(self, position: int) -> Mapping[str, Pod]:
        """By UID."""
        if self._parent is None or position in self._pods:
            return self._pods[position]
        return self._parent.pods_on(position)

    def ranking(self, position: int) -> Numbers:
        """A line a pod, the last to be preempted first: what it holds of each row, its priority and start."""
        if self._parent is not None and position not in self._pods:
            return self._parent.ranking(position)
        if position not in self._rankings:
            width, lines = len(self.free) + 2, []
            for pod in sorted(
                self._pods[position].values(), key=lambda pod: (-pod.needs.priority, pod.started)
            ):
                lines.append([0] * (width - 2) + [pod.needs.priority, pod.started])
                for row, amount in self.infos.of(pod).amounts:
                    lines[-1][row] = amount * (row != UNLISTED)
            self._rankings[position] = np.array(lines, np.int64).reshape(-1, width)
        return self._rankings[position]

    def count(self, query: Query) -> Numbers:
        """How many such pods each node has. Good until the next change."""
        if self._parent is None:
            return self._total(query)
        if not (entries := self._log.get(query.tag)):
            return self._parent.count(query)
        counts, done = self._counts.get(query) or (self._parent.count(query).copy(), 0)
        _count_in(counts, entries[done:], query)
        self._counts[query] = counts, len(entries)
        return counts

    def _total(self, query: Query) -> Numbers:
        history = self._history.get(query.tag)
        counts, covered = self._totals.get(query) or (np.zeros(0, np.int64), None)
        if covered is not history or len(counts) < len(self.nodes):
            counts = np.concatenate((counts, np.zeros(len(self.nodes) - len(counts), np.int64)))
            self._totals[query] = counts, history
            while history and history is not covered:
                _count_in(counts, history.entries, query)
                history = history.before
        return counts

    def add(self, pod: Pod, position: int) -> None:
        self._change(pod, position, 1)
        self._own_pods(position)[pod.uid] = pod

    def remove(self, pod: Pod, position: int) -> None:
        self._change(self._own_pods(position).pop(pod.uid), position, -1)

    def _own_pods(self, position: int) -> dict[str, Pod]:
        if position not in self._pods:
            self._pods[position] = dict(self.pods_on(position))
        return self._pods[position]

    def _change(self, pod: Pod, position: int, sign: int) -> None:
        """Call it while the pod is not among its node's pods."""
        info, free = self.infos.of(pod), self.free
        self._rankings.pop(position, None)
        for row, amount in info.amounts:
            if row != UNLISTED:
                free[row, position] -= sign * amount
        self.scored[0, position] += sign * info.scored[0]
        self.scored[1, position] += sign * info.scored[1]
        if info.volumes:
            others = self._volumes_of(self.pods_on(position).values())
            for volume in set(info.volumes) - others:
                free[volume.row, position] -= sign
        entry = info, (position,), sign
        for tag in info.tags:
            self._log[tag].append(entry)

    def _volumes_of(self, pods: Iterable[Pod]) -> set[Tag]:
        with_volumes = (pod for pod in pods if pod.claims or pod.needs.ephemeral or pod.needs.disks)
        return {volume for pod in with_volumes for volume in self.infos.of(pod).volumes}

    def _fill(self, state: ClusterState) -> None:
        alike: dict[PodInfo, list[int]] = defaultdict(list)
        positions, info_of = self.nodes.positions, self.infos.of
        for pod in state.pods:
            if pod.is_held and (position := positions.get(pod.node)) is not None:
                self._pods[position][pod.uid] = pod
                alike[info_of(pod)].append(position)
        attached = {
            (volume, positions[attachment.node])
            for attachment in state.of(ATTACHMENT_KIND).values()
            if attachment.node in positions and (volume := self.infos.attached(attachment.volume))
        }
        free, scored, log = self.free.tolist(), self.scored.tolist(), defaultdict(list)
        for info, where in alike.items():
            entry = info, where, 1
            for tag in info.tags:
                log[tag].append(entry)
            changes = [(free[row], -amount) for row, amount in info.amounts if row != UNLISTED]
            for line, amount in (*changes, *zip(scored, info.scored, strict=True)):
                for position in where:
                    line[position] += amount
            attached.update((volume, position) for volume in info.volumes for position in where)
        self._remember(log)
        for volume, position in attached:
            free[volume.row][position] -= 1
        self.free = np.array([[max(amount, -(2**62)) for amount in line] for line in free], np.int64)
        self.scored = np.array(scored, np.float64)


def _count_in(counts: Numbers, entries: Iterable[_Entry], query: Query) -> None:
    for info, positions, sign in entries:
        if query.test(info):
            if len(positions) == 1:
                counts[positions[0]] += sign
            else:
                np.add.at(counts, positions, sign)
