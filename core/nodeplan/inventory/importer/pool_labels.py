"""Which label says what node pool a node is in."""

from collections.abc import Sequence

from nodeplan.inventory.importer._groups import pool_keys
from nodeplan.kube.node import Field, Node


def pool_labels(nodes: Sequence[Node]) -> list[str]:
    """Those that some of the nodes have, the best first."""
    keys = (key for field, key in pool_keys(nodes) if field is Field.LABEL)
    return [key for key in keys if any(key in node.labels for node in nodes)]
