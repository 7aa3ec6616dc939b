"""What an import would take from the nodes, and an inventory lacks. Pure."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import msgspec

from nodeplan.inventory.diff.ownership import Key
from nodeplan.inventory.importer._records import carried_on, records_of
from nodeplan.inventory.importer._sorting import SortedNode, sort_fleet
from nodeplan.inventory.importer.nodes import ImportNode
from nodeplan.inventory.model import Inventory, ResolvedNode
from nodeplan.kube.node import Field


class Undeclared(NamedTuple):
    node: str
    field: Field
    key: str
    """A taint's is `key:Effect`."""
    value: str


def undeclared(
    inventory: Inventory, whole_nodes: Iterable[Mapping[str, Any] | ImportNode]
) -> list[Undeclared]:
    """On the nodes that the inventory covers. Give every node of the cluster: some rules compare them."""
    fleet = [
        node if isinstance(node, ImportNode) else msgspec.convert(node, ImportNode) for node in whole_nodes
    ]
    # No inventory can declare a key that one of its pools selects on.
    selected = {
        (field, key) for pool in inventory.pools for field in Field for key in pool.selected_keys(field)
    }
    return sorted(
        Undeclared(name, field, key, each.node.values(field)[key])
        for name, each in sort_fleet(fleet, inventory.label_prefix, inventory.cluster).nodes.items()
        if (resolved := inventory.resolve(name, each.node))
        for field, key in _lacking(inventory, resolved, each)
        if (field, key) not in selected and not inventory.protects(each.node, field, key)
    )


def _lacking(inventory: Inventory, resolved: ResolvedNode, each: SortedNode) -> Iterator[Key]:
    """Without what the plan deals with: keys that are declared, owned, pruned or listed as absent."""
    owned = carried_on(records_of(each.node).get(inventory.label_prefix), inventory.cluster)
    for field, key in (*each.taken, *each.stray_taints()):
        spellings = {key, key.partition(":")[0]}
        is_pruned = field is Field.LABEL and key.startswith(inventory.pruned_prefix or ())
        is_known = key in resolved.values[field] or (field, key) in owned or resolved.absence(field, key)
        if not (is_pruned or is_known) and spellings.isdisjoint(inventory.strict_ignore):
            yield field, key
