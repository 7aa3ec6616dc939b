"""Planning the add-ons of an inventory: with helm and AWS for a live cluster, simulated for the mock."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from nodeplan.addons.ec2 import AwsError, Ec2
from nodeplan.addons.helm import Helm
from nodeplan.addons.helm_program import HelmProgram
from nodeplan.addons.releases import ReleaseSection, compare_releases
from nodeplan.addons.simulated import simulation_of
from nodeplan.addons.subnets import SubnetSection, Tagger
from nodeplan.addons.tag_record import RecordedTag, TagFile, has_subnet_work
from nodeplan.addons.tags import wanted_tags
from nodeplan.backend.protocol import Backend
from nodeplan.inventory.model import Inventory
from nodeplan.kube.node import Node
from nodeplan.text import listed

__all__ = ["ReleaseSection", "SubnetSection", "has_subnet_work", "plan_releases", "plan_subnets"]

_NO_HELM = "Releases are simulated on the mock: helm is not run, and one workload stands in for each chart."
_NO_AWS = "Subnet tags are simulated on the mock: AWS is not contacted."


async def plan_releases(
    inventory: Inventory, backend: Backend, nodes_after: Mapping[str, Node]
) -> ReleaseSection:
    """`nodes_after` are all the nodes as the plan would leave them. Raises NodeplanError."""
    helm: Helm
    if backend.target.live and inventory.addons.releases:
        from nodeplan.backend.live.backend import LiveBackend

        assert isinstance(backend, LiveBackend)
        helm, notices = HelmProgram(backend.connection), []
    else:
        helm, notices = simulation_of(backend).helm, [_NO_HELM] if inventory.addons.releases else []
    releases = await compare_releases(inventory, backend, helm, nodes_after.values())
    return ReleaseSection(releases, backend, helm, notices)


async def plan_subnets(inventory: Inventory, backend: Backend, state_folder: Path) -> SubnetSection:
    """Raises NodeplanError."""
    subnets, server = inventory.addons.subnets, backend.target.server
    if backend.target.live:
        record = TagFile(state_folder, inventory)
        recorded = record.load()
        if not wanted_tags(subnets) and all(tag.server != server for tag in recorded):
            return SubnetSection(_set_elsewhere(recorded), (), backend, None)
        try:
            tagger = Tagger(subnets, server, await Ec2.connect(), record)
        except AwsError as error:
            if subnets:
                raise
            raise AwsError(
                f"Tags are left to withdraw; to keep them, remove {record.path}. {error}"
            ) from error
        notices = _set_elsewhere([tag for tag in recorded if not tagger.is_here(tag)])
    else:
        simulation = simulation_of(backend)
        tagger, notices = Tagger(subnets, server, simulation.tags, simulation.record), [_NO_AWS]
    changes, warnings, _ = await tagger.compare()
    return SubnetSection([*notices, *warnings], changes, backend, tagger)


def _set_elsewhere(tags: Sequence[RecordedTag]) -> list[str]:
    places = sorted({f"{tag.server} in {tag.region}" for tag in tags})
    return [f"Subnet tags that were set for {listed(places)} are not withdrawn from here."] if places else []
