"""The one door to what comes after the nodes. Each part is imported only by a plan that has it."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

from nodeplan.cluster.backend.protocol import Backend
from nodeplan.errors import InputError, Location
from nodeplan.files.disk import digest
from nodeplan.kube.node import Node
from nodeplan.sources import Source
from nodeplan.steps import DamagedSection, NothingToDo, PartMoved, PartOptions, Runner, Section

if TYPE_CHECKING:
    from nodeplan.addons.manifests.manifest import Manifest
    from nodeplan.addons.manifests.section import ComparedManifests
    from nodeplan.inventory.model import Inventory


class Part(StrEnum):
    """In the order of an apply: manifests bring namespaces, and a release may look for tagged subnets."""

    NODES = "nodes"
    MANIFESTS = "manifests"
    SUBNETS = "subnets"
    RELEASES = "releases"


@dataclass(frozen=True, slots=True)
class Compared:
    """A section, with what `operations.object_sets` shows beside it."""

    section: Section
    manifests: "ComparedManifests | None" = None
    rendered: "Mapping[str, Sequence[Manifest]]" = field(default_factory=dict)


def parts_used(inventory: "Inventory", state_folder: Path) -> list[Part]:
    from nodeplan.addons.subnets.tag_record import has_subnet_work

    used = {
        Part.MANIFESTS: bool(inventory.manifests),
        Part.SUBNETS: has_subnet_work(inventory, state_folder),
        Part.RELEASES: bool(inventory.addons.releases),
    }
    return [part for part, is_used in used.items() if is_used]


async def compare_part(
    part: Part,
    inventory: "Inventory",
    backend: Backend,
    nodes_after: Mapping[str, Node],
    state_folder: Path,
    options: PartOptions,
) -> Compared:
    """Sends reads and dry runs only. Raises NodeplanError."""
    if part is Part.MANIFESTS:
        from nodeplan.addons.manifests.section import compare_manifests

        manifests = await compare_manifests(inventory.manifests, backend, nodes_after.values(), options)
        return Compared(manifests.section, manifests)
    if part is Part.SUBNETS:
        from nodeplan.addons.subnets.section import plan_subnets

        return Compared(await plan_subnets(inventory, backend, state_folder))
    from nodeplan.addons.helm.section import plan_releases

    section, rendered = await plan_releases(inventory, backend, nodes_after.values(), options)
    return Compared(section, rendered=rendered)


def changed_part_sources(section: Section) -> list[str]:
    """A sentence for each file that changed, appeared or vanished since the section was planned."""
    _, changes = _read_sources(section.sources)
    if section.searched:
        from nodeplan.addons.manifests.reading import find_files

        known = {os.path.realpath(source.path) for source in section.sources}
        found = find_files([Path(path) for path in section.searched], [])
        new = [file for file in found if os.path.realpath(file) not in known and os.path.lexists(file)]
        changes += [f"{Location(file)} has appeared since the plan." for file in new]
    return changes


async def prepare_part(
    section: Section, backend: Backend, state_folder: Path, options: PartOptions, *, just_planned: bool
) -> Runner:
    """Writes nothing. Raises PartMoved if the review no longer holds, or another NodeplanError.

    `just_planned` trusts the cluster to be as it was compared. Source files are checked in any case.
    """
    if not section.steps:
        return NothingToDo()
    sources, changes = await asyncio.to_thread(
        _read_sources, [source for source in section.sources if source.needed]
    )
    if changes:
        raise PartMoved(changes)
    if section.part == Part.MANIFESTS:
        from nodeplan.addons.manifests.runner import prepare_manifests

        return await prepare_manifests(section, sources, backend, options, just_planned=just_planned)
    if section.part == Part.SUBNETS:
        from nodeplan.addons.subnets.runner import prepare_subnets

        return await prepare_subnets(section, backend, state_folder, just_planned=just_planned)
    if section.part == Part.RELEASES:
        from nodeplan.addons.helm.runner import prepare_releases

        return await prepare_releases(section, sources, backend, options, just_planned=just_planned)
    raise DamagedSection("parts", f"there is none called {section.part!r}")


def _read_sources(sources: Sequence[Source]) -> tuple[dict[Path, bytes], list[str]]:
    """The content of those that are needed and unchanged, and a sentence for each that has changed."""
    contents, changes = {}, []
    for source in sources:
        from nodeplan.addons.manifests.reading import content_of

        file = source.file
        why = " The plan needs it as it was, since it carries no Secret's value and no Helm values."
        why = why if source.salt else ""
        try:
            content = content_of(file)
        except InputError as error:
            changes.append(f"{error}{why}")
            continue
        if not source.matches(digest(content)):
            changes.append(f"{Location(file)} has changed since the plan.{why}")
        elif source.needed:
            contents[file] = content
    return contents, changes
