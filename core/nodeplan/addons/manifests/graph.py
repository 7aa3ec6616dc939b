"""A dependency graph over manifests: breaking or reporting its cycles, and cutting it into stages."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from nodeplan.addons.manifests.manifest import Manifest
from nodeplan.errors import InputError
from nodeplan.text import counted


class Wait(StrEnum):
    """What a dependant needs of the other object, from the least to the most."""

    EXISTS = "exists"
    READY = "ready"
    """Rolled out or completed. `--no-wait` skips this one."""
    AVAILABLE = "available"
    ESTABLISHED = "established"


_STRENGTH = {wait: strength for strength, wait in enumerate(Wait)}


@dataclass(frozen=True, slots=True, eq=False)
class Group:
    """Objects that are waited for together, such as a sync wave: one edge then does the work of many."""

    name: str
    members: tuple[Manifest, ...] = field(repr=False)

    def __str__(self) -> str:
        return f"{self.name} ({counted(len(self.members), 'object')})"


class Link(NamedTuple):
    reason: str
    wait: Wait
    firm: bool
    """A link that is not firm is dropped where it would close a cycle."""


class Graph:
    """Nodes are numbers: the manifests by their position, then the groups. Ties go by that number."""

    def __init__(self, manifests: Sequence[Manifest]) -> None:
        self.manifests = manifests
        self.nodes: list[Manifest | Group] = list(manifests)
        self.links: list[dict[int, Link]] = [{} for _ in manifests]
        """For each node, the nodes that it comes after."""
        self.declared: set[int] = set()
        """The nodes that come after another because an annotation says so."""
        self.warnings: list[str] = []

    def link(self, node: int, after: int, link: Link) -> None:
        if known := self.links[node].get(after):
            strongest = max(known, link, key=lambda each: (_STRENGTH[each.wait], each.firm))
            link = strongest._replace(firm=known.firm or link.firm)
        self.links[node][after] = link

    def group(self, name: str, members: Sequence[int]) -> int:
        """The node that stands for all the members."""
        if len(members) == 1:
            return members[0]
        self.nodes.append(Group(name, tuple(self.manifests[member] for member in members)))
        self.links.append(dict.fromkeys(members, Link("includes it", Wait.EXISTS, firm=True)))
        return len(self.nodes) - 1

    def drop(self, node: int, after: int) -> None:
        link = self.links[node].pop(after)
        self.warnings.append(
            f"{self.nodes[node]} does not wait for {self.nodes[after]} ({link.reason}), "
            "because the declared order says otherwise."
        )

    def break_cycles(self) -> None:
        """Raises InputError for a cycle of firm links. A depth-first search that can take steps back."""
        unexplored = [list(links) for links in self.links]
        finished = [False] * len(self.nodes)
        for start in range(len(self.nodes)):
            path, depth_of = [start], {start: 0}
            while path:
                node = path[-1]
                if not unexplored[node]:
                    finished[node] = True
                    del depth_of[path.pop()]
                elif finished[target := unexplored[node][-1]]:
                    unexplored[node].pop()
                elif target not in depth_of:
                    depth_of[target] = len(path)
                    path.append(target)
                else:
                    depth = depth_of[target] + self._break(path[depth_of[target] :])
                    unexplored[path[depth]].pop()
                    while len(path) > depth + 1:
                        del depth_of[path.pop()]

    def _break(self, cycle: list[int]) -> int:
        """Drops the cycle's last link that is not firm, and gives the position of the node that had it."""
        steps = list(zip(cycle, [*cycle[1:], cycle[0]], strict=True))
        for position, (node, after) in reversed(list(enumerate(steps))):
            if not self.links[node][after].firm:
                self.drop(node, after)
                return position
        first = cycle.index(min(cycle))
        steps = steps[first:] + steps[:first]
        path = " → ".join(str(self.nodes[node]) for node, _ in [*steps, steps[0]])
        causes = "".join(
            f"\n  {source.location}: {source} after {self.nodes[after]} ({self.links[node][after].reason})"
            for node, after in steps
            if isinstance(source := self.nodes[node], Manifest)
        )
        location = self.manifests[steps[0][0]].location
        raise InputError.at(location, f"the declared order has a cycle: {path}. Remove one link.{causes}")

    def stages(self, tiers: Sequence[int]) -> list[list[int]]:
        """Each stage is all the manifests of the lowest tier that wait for nothing more. Needs no cycles."""
        waiting_for = [len(links) for links in self.links]
        dependants: list[list[int]] = [[] for _ in self.nodes]
        free: dict[int, list[int]] = defaultdict(list)
        for node, links in enumerate(self.links):
            for after in links:
                dependants[after].append(node)
            if not links:
                free[tiers[node]].append(node)
        stages = []
        while free:
            stages.append(sorted(free.pop(min(free))))
            done = list(stages[-1])
            while done:
                for node in dependants[done.pop()]:
                    waiting_for[node] -= 1
                    if not waiting_for[node]:
                        (free[tiers[node]] if node < len(tiers) else done).append(node)
        return stages
