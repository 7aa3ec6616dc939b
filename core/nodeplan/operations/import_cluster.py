"""An import: reading a cluster's nodes, and writing a first inventory from them."""

import asyncio
import re
from pathlib import Path

from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.identity import read_cluster_id
from nodeplan.cluster.listing import list_all
from nodeplan.inventory.importer.nodes import ImportNode
from nodeplan.inventory.importer.writer import ImportSummary, import_inventory
from nodeplan.kube.resources import NODES

_MADE_UP_UID = re.compile(r"\w{8}-\w{4}-5\w{3}-\w{4}-\w{12}")
"""The mock fills in UUIDs of version 5, which no API server gives out."""


async def import_cluster(
    backend: Backend, folder: Path, *, cluster: str | None = None, label_prefix: str | None = None
) -> ImportSummary:
    """Writes `folder/cluster.yaml`, whose plan changes no key of a node. Raises NodeplanError."""
    nodes = await read_import_nodes(backend)
    cluster_id = await read_cluster_id(backend)
    if not backend.target.live and _MADE_UP_UID.fullmatch(cluster_id):
        cluster_id = ""
    return await asyncio.to_thread(
        import_inventory,
        nodes,
        folder,
        backend.target,
        cluster=cluster,
        label_prefix=label_prefix,
        cluster_id=cluster_id,
    )


async def read_import_nodes(backend: Backend) -> list[ImportNode]:
    return await list_all(backend, NODES, ImportNode)
