"""Which new node has taken the place of one that a roll replaces."""

import zlib
from collections.abc import Mapping

from nodeplan.inventory.model import Inventory
from nodeplan.kube.node import Field, Node
from nodeplan.kube.selectors import Selector
from nodeplan.kube.topology import is_control_plane, pool_labels
from nodeplan.operations.roll.node_health import lasting_taints
from nodeplan.operations.roll.record import NodeRecord, Pool, Record


def uid_digest(node: Node) -> str:
    return f"{zlib.crc32(node.uid.encode()):08x}"


def wanted_successor(node: Node, record: Record, inventory: Inventory | None) -> Pool:
    """What the node's replacement must be like: of its pool, or else matching the roll's selector."""
    node = _with_inventory(node, inventory)
    selector = next((f"{key}={node.labels[key]}" for key in pool_labels([node])), record.selector)
    return Pool(selector, _taints(node), is_control_plane(node))


def successor_of(
    old: NodeRecord, nodes: Mapping[str, Node], record: Record, inventory: Inventory | None
) -> Node | None:
    """A Ready node that has joined since the command began: of the same name, or else of the same pool."""
    known, names = set(record.known), {node.name for node in record.in_progress}
    new = [node for node in nodes.values() if uid_digest(node) not in known]
    like = nodes.get(old.name)
    pool = old.pool or (wanted_successor(like, record, inventory) if like else None)
    fitting = [node for node in new if node.name == old.name] or [
        node
        for node in new
        if node.name not in names and (pool is None or _is_in(pool, _with_inventory(node, inventory)))
    ]
    return next((node for node in fitting if node.readiness == "Ready"), None)


def _is_in(pool: Pool, node: Node) -> bool:
    # Where a label names the pool, a taint that only the old node had is taken for an admin's mark on it.
    taints_fit = set(_taints(node)) <= set(pool.taints) if pool.selector else _taints(node) == pool.taints
    is_selected = Selector.parse(pool.selector).matches(node.labels)
    return is_selected and taints_fit and is_control_plane(node) == pool.is_control_plane


def _taints(node: Node) -> tuple[str, ...]:
    return tuple(sorted(map(str, lasting_taints(node))))


def _with_inventory(node: Node, inventory: Inventory | None) -> Node:
    """A new node gets the inventory's labels and taints only after it is chosen."""
    if resolved := inventory and inventory.resolve(node.name, node):
        for field in (Field.LABEL, Field.TAINT):
            node = node.with_values(
                field, {key: wanted.value for key, wanted in resolved.values[field].items()}
            )
    return node
