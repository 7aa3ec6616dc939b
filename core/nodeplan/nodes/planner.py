"""How a live node differs from the inventory, under the rules of removal and ownership."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from nodeplan.inventory.model import Inventory, ResolvedNode
from nodeplan.inventory.settings import NO_VALUES, Values
from nodeplan.kube.node import Field, Node
from nodeplan.nodes.change import Change
from nodeplan.nodes.names import NearNames
from nodeplan.nodes.ownership import (
    Keys,
    UnreadableRecord,
    other_claims,
    other_inventories,
    parse_record,
    shared,
)
from nodeplan.nodes.plan import NodePlan, Plan, SyncState
from nodeplan.steps import Operation

_FIELDS = tuple(Field)


@dataclass(frozen=True, slots=True)
class Planner:
    inventory: Inventory
    adopt: bool = False
    """Take ownership of declared keys that already have the right value."""
    prune_orphans: bool = False
    """Remove what nodeplan set on nodes that the inventory no longer covers."""

    def plan(self, nodes: Mapping[str, Node], names: Iterable[str] | None = None) -> Plan:
        """`nodes` is the whole cluster. `names` narrows the plan to some live or declared nodes."""
        names = nodes.keys() | self.inventory.nodes.keys() if names is None else names
        near = NearNames(node for name, node in nodes.items() if name not in self.inventory.nodes)
        return self.plan_of(
            self.plan_node(nodes[name]) if name in nodes else self.plan_missing(name, near) for name in names
        )

    def plan_of(self, nodes: Iterable[NodePlan]) -> Plan:
        by_name = {node.name: node for node in sorted(nodes, key=lambda node: node.name)}
        return Plan(self.inventory.cluster, by_name, self.plan_node, self.inventory.notice)

    def plan_missing(self, name: str, near: NearNames) -> NodePlan:
        resolved = self.inventory.resolve(name)
        address = resolved.declared.address if resolved and resolved.declared else ""
        problem = f"declared, but not in the cluster.{near.hint(name, address)}"
        return NodePlan(name, SyncState.MISSING, None, resolved, problems=(problem,))

    def plan_node(self, node: Node) -> NodePlan:
        record_key = self.inventory.record_key
        record = node.annotations.get(record_key)
        resolved = self.inventory.resolve(node.name, node)
        if resolved is None and (record is None or not self.prune_orphans):
            return NodePlan(node.name, SyncState.UNMANAGED if record is None else SyncState.ORPHANED, node)
        try:
            owned = parse_record(record)
        except UnreadableRecord as error:
            return _invalid(node, resolved, [f"its annotation {record_key} {error}"])
        if resolved is None:
            changes = tuple(self._differences(node, NO_VALUES, owned, pruned_prefix=None))
            return NodePlan(node.name, SyncState.ORPHANED, node, None, changes, record_key, owned)
        if resolved.problems or resolved.unknown_profiles:
            return _invalid(node, resolved, resolved.problems)
        return self._plan_covered(node, resolved, owned)

    def _plan_covered(self, node: Node, resolved: ResolvedNode, owned: Keys) -> NodePlan:
        differences = list(self._differences(node, resolved.values, owned, self.inventory.pruned_prefix))
        changes = tuple(
            change for change in differences if self.adopt or change.operation is not Operation.ADOPT
        )
        if problems := list(self._unsettled_pools(node, changes)):
            return _invalid(node, resolved, problems)
        owned_after = owned
        if changes:
            still_declared = {(field, key) for field, key in owned if key in resolved.values[field]}
            taken = {change.target for change in changes if change.value is not None}
            owned_after = shared(frozenset(still_declared | taken))
        return NodePlan(
            node.name,
            SyncState.DRIFTED if changes else SyncState.IN_SYNC,
            node,
            resolved,
            changes,
            self.inventory.record_key,
            owned,
            owned_after,
            adoptable=len(differences) - len(changes),
            warnings=tuple(_shared_claims(node, resolved.values, changes, self.inventory.record_key)),
        )

    def _differences(
        self, node: Node, wanted: Values, owned: Keys, pruned_prefix: str | None
    ) -> Iterator[Change]:
        """Keys that could be adopted come as changes too."""
        inventory = self.inventory
        for field in _FIELDS:
            declared, live = wanted[field], node.values(field)
            prefix = pruned_prefix if pruned_prefix and field is Field.LABEL else ()
            unwanted = [
                key
                for key in live
                if key not in declared and (key.startswith(prefix) or (field, key) in owned)
            ]
            for key in (*declared, *sorted(unwanted)):
                old, value = live.get(key), declared[key].value if key in declared else None
                if (old != value or (field, key) not in owned) and not inventory.protects(node, field, key):
                    yield Change.between(node.name, field, key, old, value, inventory.record_key)

    def _unsettled_pools(self, node: Node, changes: Iterable[Change]) -> Iterator[str]:
        """Reading the file rules out declared keys. This finds one that an earlier version of it set."""
        for pool in self.inventory.pools:
            for change in changes:
                if change.key in pool.selected_keys(change.field):
                    yield (
                        f"the pool {pool.name!r} selects on {change.key}, which nodeplan set here and would "
                        "now remove. Select on a key that something else sets."
                    )


def _invalid(node: Node, resolved: ResolvedNode | None, problems: Iterable[str]) -> NodePlan:
    return NodePlan(node.name, SyncState.INVALID, node, resolved, problems=tuple(problems))


def _shared_claims(node: Node, wanted: Values, changes: Iterable[Change], record_key: str) -> Iterator[str]:
    claims = dict([*other_claims(node), *other_inventories(node, record_key)])
    if claims:
        ours = {(field, key) for field in _FIELDS for key in wanted[field]}
        for field, key in sorted(ours | {change.target for change in changes}):
            if tool := claims.get((field, key)) or claims.get((field, key.partition(":")[0])):
                yield f"{tool} also claims the {field} {key}, and may put its own value back."
