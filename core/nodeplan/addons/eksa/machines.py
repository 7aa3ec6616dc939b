"""Cluster API's Machines, which say best what group each node is in."""

from dataclasses import replace

from nodeplan.cluster.backend.errors import BackendError, NotFound
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.listing import list_all
from nodeplan.inventory.formats.eksa.inventory import CAPI, EksaInventory, Owner
from nodeplan.inventory.formats.eksa.objects import NAMESPACE
from nodeplan.inventory.model import Inventory
from nodeplan.kube.node import Wire
from nodeplan.kube.resources import Resource


async def with_machines(inventory: Inventory, backend: Backend) -> Inventory:
    """Lets the cluster's Machines say which group each node is in. Other inventories come back unchanged."""
    if not isinstance(inventory, EksaInventory):
        return inventory
    owners = await read_owners(backend, inventory.cluster)
    return (
        replace(inventory, membership=replace(inventory.membership, owners=owners)) if owners else inventory
    )


class _Metadata(Wire, frozen=True):
    name: str = ""
    namespace: str = ""
    labels: dict[str, str] = {}


class _Status(Wire, frozen=True):
    node_ref: _Metadata | None = None


class _Machine(Wire, frozen=True):
    metadata: _Metadata
    status: _Status = _Status()


async def read_owners(backend: Backend, cluster: str) -> dict[str, Owner]:
    """The Machines' owners, by node. Empty where Machines cannot be read, as in a managed cluster."""
    owners = {}
    for machine in await _machines(backend, cluster):
        metadata, node = machine.metadata, machine.status.node_ref
        deployment = metadata.labels.get(f"{CAPI}/deployment-name")
        if (
            node
            and metadata.namespace == NAMESPACE
            and (deployment or f"{CAPI}/control-plane" in metadata.labels)
        ):
            owners[node.name] = Owner(metadata.name, deployment)
    return owners


async def _machines(backend: Backend, cluster: str) -> list[_Machine]:
    for version in ("v1beta2", "v1beta1"):
        machines = Resource(f"{CAPI}/{version}", "Machine", "machines", namespaced=True)
        try:
            return await list_all(
                backend, machines, _Machine, label_selector=f"{CAPI}/cluster-name={cluster}"
            )
        except NotFound:
            continue
        except BackendError:
            # The annotations still place every node that is not ambiguous.
            break
    return []
