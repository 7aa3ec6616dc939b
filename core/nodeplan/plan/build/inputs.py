"""What a plan is built from: a listing of the nodes and, read at the same time, an inventory."""

import asyncio
import subprocess
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import msgspec

from nodeplan.cluster.backend.live.startup import load_client
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.backend.replies import decode
from nodeplan.cluster.connect import Access
from nodeplan.cluster.identity import WrongCluster, read_cluster_id, require_cluster_id, require_context
from nodeplan.cluster.listing import list_all
from nodeplan.cluster.state import ClusterState
from nodeplan.errors import InputError, NodeplanError
from nodeplan.files.yaml_reader import peek_text
from nodeplan.inventory.load import load_inventory
from nodeplan.inventory.locate import NoInventory, SeveralClusters, find_cluster_file, project_clusters
from nodeplan.inventory.model import Inventory
from nodeplan.kube.node import Node
from nodeplan.kube.resources import NODES
from nodeplan.tasks import started

_Shape = TypeVar("_Shape")


@dataclass(frozen=True, slots=True)
class NodeListing:
    backend: Backend
    cluster_id: str
    """The UID of kube-system. Empty if it may not be read."""
    nodes: Mapping[str, Node]
    as_sent: Mapping[str, msgspec.Raw] = field(default_factory=dict)
    """Each node's JSON, unless the nodes come from a watch."""
    state: ClusterState | None = None
    """Pods and the rest, where a watch keeps them current. Otherwise the builder reads what it needs."""

    def decoded(self, name: str, shape: type[_Shape]) -> _Shape:
        """For the parts of a node that few plans need, such as its managedFields."""
        return decode(bytes(self.as_sent[name]), shape)


async def read_node_listing(backend: Backend) -> NodeListing:
    async with started(read_cluster_id(backend)) as cluster_id:
        as_sent = await list_all(backend, NODES, msgspec.Raw)
        nodes = [decode(each, Node) for each in as_sent]
        names = [node.name for node in nodes]
        return NodeListing(
            backend,
            await cluster_id,
            dict(zip(names, nodes, strict=True)),
            dict(zip(names, as_sent, strict=True)),
        )


def pinned_context(file: Path) -> str:
    """The inventory's `context`, found quickly so that listing need not wait for the rest."""
    context = peek_text(file, "context")
    return load_inventory(file).context if context is None else context


async def bind_inventory(inventory: Inventory, backend: Backend, cluster_id: str | None = None) -> Inventory:
    """The inventory as it applies to this cluster. Raises WrongCluster if it is for another."""
    require_context(inventory.context, backend.target)
    if inventory.cluster_id:
        cluster_id = await read_cluster_id(backend) if cluster_id is None else cluster_id
        require_cluster_id(inventory.cluster_id, backend.target, cluster_id)
    if not inventory.is_eksa:
        return inventory
    from nodeplan.addons.eksa.machines import with_machines

    return await with_machines(inventory, backend)


@asynccontextmanager
async def open_inventory(
    path: Path, cluster: str | None, access: Access
) -> AsyncIterator[tuple[Inventory, NodeListing]]:
    """A fault in the files is reported before any fault of the connection."""
    file = find_cluster_file(path, cluster)
    try:
        backend = access.open(pinned_context(file))
    except NodeplanError:
        load_inventory(file, cluster)
        raise
    async with backend, started(read_node_listing(backend)) as reading:
        if backend.target.live:
            await asyncio.to_thread(load_client)
        inventory = await asyncio.to_thread(load_inventory, file, cluster)
        yield inventory, await reading


async def inventory_here(
    backend: Backend,
    path: Path | None,
    cluster: str | None,
    warn: Callable[[str], None],
    *,
    passes_over: type[NodeplanError] = NodeplanError,
) -> Inventory | None:
    """The inventory at `path` or in the working folder. In a project, the one that names this cluster.

    One that was asked for must be usable. Otherwise a fault of the type `passes_over` is a warning.
    """
    try:
        try:
            inventory = await asyncio.to_thread(load_inventory, path or Path(), cluster)
        except SeveralClusters:
            found = _naming(path or Path(), backend.target.context, await read_cluster_id(backend))
            if len(naming := await asyncio.to_thread(list, found)) != 1:
                raise
            [inventory] = naming
        return await bind_inventory(inventory, backend)
    except (NoInventory, passes_over) as error:
        if path or cluster:
            raise
        if isinstance(error, WrongCluster):
            warn("The inventory in this folder is for another cluster, so it is not used.")
        elif not isinstance(error, NoInventory):
            warn(f"The inventory here cannot be read, so it is not used: {error}")
        return None


def _naming(project: Path, context: str, cluster_id: str) -> Iterator[Inventory]:
    for file in project_clusters(project).values():
        # Another cluster's broken file is no reason to stop.
        with suppress(InputError):
            found = load_inventory(file)
            if found.cluster_id == cluster_id if found.cluster_id else found.context == context:
                yield found


async def checked_out_commit(folder: Path) -> str:
    """The commit that git has checked out. Empty outside a checkout, or without git."""
    return await asyncio.to_thread(_ask_git, folder)


def _ask_git(folder: Path) -> str:
    command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
    try:
        answer = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=5)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return answer.stdout.decode().strip() if answer.returncode == 0 else ""
