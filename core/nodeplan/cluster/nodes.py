"""Reading nodes once."""

from typing import Any

from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.backend.replies import decode
from nodeplan.cluster.kind import Kind
from nodeplan.cluster.listing import list_all
from nodeplan.kube.node import Node
from nodeplan.kube.resources import NODES

NODE_KIND: Kind[Node] = Kind(NODES, Node, lambda node: node)


async def read_nodes(backend: Backend) -> dict[str, Node]:
    return {node.name: node for node in await list_all(backend, NODES, Node)}


async def read_node(backend: Backend, name: str) -> Node:
    return decode(await backend.get(NODES, name), Node)


async def read_whole_node(backend: Backend, name: str) -> dict[str, Any]:
    return decode(await backend.get(NODES, name), dict[str, Any])
