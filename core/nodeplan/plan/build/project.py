"""The plans of every cluster of a project. One that fails hides no other."""

import asyncio
from pathlib import Path

from nodeplan.cluster.connect import Access
from nodeplan.errors import InputError, NodeplanError
from nodeplan.inventory.load import load_inventory
from nodeplan.inventory.project import all_clusters, unpinned
from nodeplan.plan.build.builder import PlanOptions, build_apply
from nodeplan.plan.build.inputs import read_snapshot
from nodeplan.plan.model import Plan
from nodeplan.tasks import concurrently

_CLUSTERS_AT_ONCE = 8


async def build_all(
    root: Path, access: Access, options: PlanOptions, state_folder: Path
) -> dict[str, Plan | NodeplanError]:
    """By the name of each cluster's folder."""

    async def build_one(folder: Path) -> Plan | NodeplanError:
        try:
            inventory = await asyncio.to_thread(load_inventory, folder)
            if problems := unpinned(inventory):
                return InputError(problems)
            async with access.open(inventory.context) as backend:
                return await build_apply(inventory, await read_snapshot(backend), options, state_folder)
        except NodeplanError as error:
            return error

    clusters = all_clusters(root)
    return dict(
        zip(clusters, await concurrently(build_one, clusters.values(), _CLUSTERS_AT_ONCE), strict=True)
    )
