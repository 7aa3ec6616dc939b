"""The plan of nodes alone."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from nodeplan.kube.node import Node
from nodeplan.nodes.diff import NodeDiff, Plan
from nodeplan.nodes.differ import Differ
from nodeplan.nodes.scope import NearNames


@dataclass(frozen=True, slots=True)
class Planner(Differ):
    def plan(self, nodes: Mapping[str, Node], names: Iterable[str] | None = None) -> Plan:
        """`nodes` is the whole cluster. `names` narrows the plan to some live or declared nodes."""
        names = nodes.keys() | self.inventory.nodes.keys() if names is None else names
        near = NearNames(node for name, node in nodes.items() if name not in self.inventory.nodes)
        return self.plan_of(
            self.diff_node(nodes[name]) if name in nodes else self.diff_missing(name, near) for name in names
        )

    def plan_of(self, nodes: Iterable[NodeDiff]) -> Plan:
        by_name = {node.name: node for node in sorted(nodes, key=lambda node: node.name)}
        return Plan(self.inventory.cluster, by_name, self.diff_node, self.inventory.notice)
