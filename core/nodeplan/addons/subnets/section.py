"""Subnet tags as a section of a plan: with AWS for a live cluster, simulated for the mock."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from nodeplan.addons.simulated import simulation_of
from nodeplan.addons.subnets.ec2 import AwsError, Ec2, TagStore
from nodeplan.addons.subnets.tag_record import RecordedTag, TagFile, TagRecord
from nodeplan.addons.subnets.tags import TagChange, clusters_of, compare_tags, wanted_tags
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.diagnostics import Diagnostic
from nodeplan.inventory.model import Inventory
from nodeplan.steps import Section, as_details
from nodeplan.text import listed

_NO_AWS = "Subnet tags are simulated on the mock: AWS is not contacted."


class SubnetDetails(msgspec.Struct, frozen=True):
    cluster: str
    label_prefix: str
    """With `cluster`, it names the record."""
    cluster_name: str
    region: str
    changes: tuple[TagChange, ...]
    clusters: dict[str, list[str]]
    """For each subnet that was read, the clusters that it was tagged for."""


async def store_for(backend: Backend) -> TagStore:
    return await Ec2.connect() if backend.target.live else simulation_of(backend).tags


def record_for(backend: Backend, file: TagFile) -> TagRecord:
    return file if backend.target.live else simulation_of(backend).record


async def plan_subnets(inventory: Inventory, backend: Backend, state_folder: Path) -> Section:
    """Raises NodeplanError."""
    subnets, server = inventory.addons.subnets, backend.target.server
    file = TagFile(state_folder, inventory.cluster, inventory.label_prefix)
    recorded = record_for(backend, file).load()
    notices = [] if backend.target.live else [Diagnostic.warning("simulated", _NO_AWS)]
    if not wanted_tags(subnets) and all(tag.server != server for tag in recorded):
        return Section("subnets", (), (*notices, *_set_elsewhere(recorded)))
    try:
        store = await store_for(backend)
    except AwsError as error:
        if subnets:
            raise
        raise AwsError(f"Tags are left to withdraw; to keep them, remove {file.path}. {error}") from error
    here = [tag for tag in recorded if tag.place == (server, store.region)]
    notices += _set_elsewhere([tag for tag in recorded if tag.place != (server, store.region)])
    ids = [tag.subnet_id for tag in wanted_tags(subnets)] + [tag.subnet_id for tag in here]
    current = await store.read(list(dict.fromkeys(ids)))
    changes, warnings = compare_tags(subnets, here, current)
    # DescribeTags answers an unknown id as it does a subnet without tags.
    untagged = dict.fromkeys(change.subnet_id for change in changes if not current[change.subnet_id])
    for subnet in await store.absent(list(untagged)):
        text = f"{subnet} does not exist in {store.region}. Check the id, the region and the account."
        warnings.append(Diagnostic.warning("missing_subnet", text))
    details = SubnetDetails(
        inventory.cluster,
        inventory.label_prefix,
        subnets.cluster_name if subnets else "",
        store.region,
        tuple(changes),
        {subnet: clusters_of(tags) for subnet, tags in current.items()},
    )
    return Section(
        "subnets", tuple(change.step for change in changes), (*notices, *warnings), as_details(details)
    )


def _set_elsewhere(tags: Sequence[RecordedTag]) -> list[Diagnostic]:
    places = sorted({f"{tag.server} in {tag.region}" for tag in tags})
    text = f"Subnet tags that were set for {listed(places)} are not withdrawn from here."
    return [Diagnostic.warning("tags_set_elsewhere", text)] if places else []
