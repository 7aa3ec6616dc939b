"""An inventory with the nodes of its cluster, the two read at the same time."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from nodeplan.backend.protocol import Backend
from nodeplan.cluster.connect import Access
from nodeplan.cluster.nodes import read_nodes
from nodeplan.errors import NodeplanError
from nodeplan.files.yaml_reader import peek_text
from nodeplan.inventory.load import load_inventory
from nodeplan.inventory.locate import find_cluster_file
from nodeplan.inventory.model import Inventory
from nodeplan.kube.node import Node
from nodeplan.plan.labeler import require_context


@dataclass(frozen=True, slots=True)
class Snapshot:
    inventory: Inventory
    backend: Backend
    nodes: Mapping[str, Node]


def pinned_context(file: Path) -> str:
    """The inventory's `context`, found quickly so that listing need not wait for the rest."""
    context = peek_text(file, "context")
    return load_inventory(file).context if context is None else context


async def settle(inventory: Inventory, backend: Backend) -> Inventory:
    """The inventory as it applies to this cluster. Raises ConfigError if it is for another."""
    require_context(inventory, backend.target)
    if not inventory.is_eksa:
        return inventory
    from nodeplan.eksa.inventory import with_machines

    return await with_machines(inventory, backend)


@asynccontextmanager
async def open_snapshot(path: Path, cluster: str | None, access: Access) -> AsyncIterator[Snapshot]:
    """A fault in the files is reported before any fault of the connection."""
    file = find_cluster_file(path, cluster)
    try:
        backend = access.open(pinned_context(file))
    except NodeplanError:
        load_inventory(file, cluster)
        raise
    async with backend:
        listing = asyncio.create_task(read_nodes(backend))
        try:
            inventory = await settle(await asyncio.to_thread(load_inventory, file, cluster), backend)
            nodes = await listing
        finally:
            listing.cancel()
            await asyncio.gather(listing, return_exceptions=True)
        yield Snapshot(inventory, backend, nodes)
