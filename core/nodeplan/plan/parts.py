"""Planning what comes after the nodes. Each part is imported only by an inventory that uses it."""

import asyncio
from collections.abc import Mapping
from enum import StrEnum

from nodeplan.backend.protocol import Backend
from nodeplan.inventory.model import Inventory
from nodeplan.kube.node import Node
from nodeplan.manifests.options import ManifestOptions
from nodeplan.plan.journal import Journal
from nodeplan.steps import Section


class Part(StrEnum):
    """In the order of an apply: manifests bring namespaces, and a release may look for tagged subnets."""

    NODES = "nodes"
    MANIFESTS = "manifests"
    SUBNETS = "subnets"
    RELEASES = "releases"


def sections_used(inventory: Inventory, journal: Journal) -> list[Part]:
    from nodeplan.addons.tag_record import has_subnet_work

    used = {
        Part.MANIFESTS: bool(inventory.manifests),
        Part.SUBNETS: has_subnet_work(inventory, journal.state_folder),
        Part.RELEASES: bool(inventory.addons.releases),
    }
    return [part for part, is_used in used.items() if is_used]


async def plan_section(
    part: Part,
    inventory: Inventory,
    backend: Backend,
    nodes_after: Mapping[str, Node],
    journal: Journal,
    options: ManifestOptions,
) -> Section:
    if part is Part.MANIFESTS:
        from nodeplan.manifests.reading import read_manifests
        from nodeplan.manifests.section import plan_manifests

        manifests = await asyncio.to_thread(read_manifests, inventory.manifests)
        return await plan_manifests(backend, manifests, options)
    from nodeplan.addons.planning import plan_releases, plan_subnets

    if part is Part.SUBNETS:
        return await plan_subnets(inventory, backend, journal.state_folder)
    return await plan_releases(inventory, backend, nodes_after)
