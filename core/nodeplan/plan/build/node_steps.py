"""The node steps that an inventory asks for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from nodeplan.cluster.identity import ClusterIdentity
from nodeplan.diagnostics import Diagnostic
from nodeplan.inventory.diff.differ import Differ
from nodeplan.inventory.diff.node_diff import NodeDiff, SyncState, node_diagnostics
from nodeplan.inventory.diff.ownership import Keys, shared
from nodeplan.inventory.diff.step import NodeStep, PlanBasis
from nodeplan.inventory.model import Inventory
from nodeplan.kube.node import Field, Node
from nodeplan.kube.scope import NearNames
from nodeplan.plan.model import Plan


@dataclass(frozen=True, slots=True)
class Planner(Differ):
    def plan(self, nodes: Mapping[str, Node], names: Iterable[str] | None = None) -> Plan:
        """`nodes` is the whole cluster. `names` narrows the plan to some live or declared nodes."""
        return self.plan_of(self.diffs(nodes, names))

    def diffs(self, nodes: Mapping[str, Node], names: Iterable[str] | None = None) -> list[NodeDiff]:
        names = nodes.keys() | self.inventory.nodes.keys() if names is None else set(names)
        near = NearNames(node for name, node in nodes.items() if name not in self.inventory.nodes)
        return [
            self.diff_node(nodes[name]) if name in nodes else self.diff_missing(name, near)
            for name in sorted(names)
        ]

    def plan_of(self, diffs: Sequence[NodeDiff]) -> Plan:
        inventory = self.inventory
        steps = tuple(_steps(inventory, diffs))
        notice = (
            [Diagnostic.warning("inventory_notice", inventory.notice)] if inventory.notice and steps else []
        )

        def named(state: SyncState) -> tuple[str, ...]:
            return tuple(diff.name for diff in diffs if diff.state is state)

        return Plan(
            inventory.cluster,
            ClusterIdentity(pinned_context=inventory.context, pinned_id=inventory.cluster_id),
            nodes=steps,
            own_diagnostics=(*node_diagnostics(diffs), *notice),
            sources=inventory.sources,
            missing=named(SyncState.MISSING),
            invalid=named(SyncState.INVALID),
            orphaned=named(SyncState.ORPHANED),
            adoptable=sum(diff.adoptable for diff in diffs),
        )


def _steps(inventory: Inventory, diffs: Iterable[NodeDiff]) -> Iterator[NodeStep]:
    pool_keys: Keys = frozenset(
        (field, key) for pool in inventory.pools for field in Field for key in pool.selected_keys(field)
    )
    for diff in diffs:
        if diff.writes:
            values = diff.resolved.values if diff.resolved else {}
            declared = shared(frozenset((field, key) for field, keys in values.items() for key in keys))
            yield diff.step(
                PlanBasis(pool_keys, declared, inventory.pruned_prefix if diff.resolved else None)
            )
