"""Helm releases as a section of a plan: with helm for a live cluster, simulated for the mock."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec

from nodeplan.addons.helm.protocol import Helm, Installed, Pinned
from nodeplan.addons.helm.releases import ComparedRelease, compare_releases
from nodeplan.addons.helm.values import Additions
from nodeplan.addons.manifests.manifest import Manifest
from nodeplan.addons.simulated import simulation_of
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.diagnostics import Diagnostic
from nodeplan.inventory.model import Inventory
from nodeplan.kube.node import Node
from nodeplan.sources import Source
from nodeplan.steps import NewObjects, PartOptions, Redacted, Section, as_details

_NO_HELM = "Releases are simulated on the mock: helm is not run, and one workload stands in for each chart."


class Revision(msgspec.Struct, frozen=True):
    number: int
    chart: str
    version: str

    @classmethod
    def of(cls, latest: Installed | None) -> "Revision | None":
        return cls(latest.revision, latest.chart, latest.version) if latest else None


class PlannedRelease(msgspec.Struct, frozen=True):
    """What stands behind one step."""

    release: Pinned
    additions: Additions
    revision: Revision | None
    """The one that the plan was computed from."""
    position: int | None
    """In the cluster file's `releases`, from which its values are read again. None if it declares none."""
    secret_paths: tuple[tuple[str | int, ...], ...]
    """The values that Helm's errors must not quote."""
    conflicts: int
    """The fields that others own. Helm's own dry run does not look for them."""


class ReleaseDetails(msgspec.Struct, frozen=True):
    releases: tuple[PlannedRelease, ...]
    force_conflicts: bool


class ComparedReleases(NamedTuple):
    section: Section
    rendered: Mapping[str, Sequence[Manifest]]
    """By release name, or by `namespace/name` where two share one. For showing: secrets are hidden."""


def helm_for(backend: Backend) -> Helm:
    if not backend.target.live:
        return simulation_of(backend).helm
    from nodeplan.addons.helm.program import HelmProgram
    from nodeplan.cluster.backend.live.backend import LiveBackend

    assert isinstance(backend, LiveBackend)
    return HelmProgram(backend)


async def plan_releases(
    inventory: Inventory, backend: Backend, nodes_after: Collection[Node], options: PartOptions
) -> ComparedReleases:
    """`nodes_after` are all the nodes as the plan would leave them. Raises NodeplanError."""
    compared = await compare_releases(inventory, backend, helm_for(backend), nodes_after, options)
    planned = tuple(
        PlannedRelease(
            release.wanted.release,
            release.wanted.additions,
            Revision.of(release.latest),
            position if declared.values else None,
            release.secrets.paths,
            len(release.conflicts),
        )
        for position, (declared, release) in enumerate(zip(inventory.addons.releases, compared, strict=True))
        if release.step
    )
    steps = tuple(release.step for release in compared if release.step)
    notices = () if backend.target.live else (Diagnostic.warning("simulated", _NO_HELM),)
    has_values = any(release.position is not None for release in planned)
    section = Section(
        "releases",
        steps,
        (*notices, *_diagnostics(compared, redacted=False)),
        as_details(ReleaseDetails(planned, options.force_conflicts)),
        (Source.of(inventory.file, inventory.digests[inventory.file], needed=True),) if has_values else (),
        redacted=Redacted(
            tuple(msgspec.structs.replace(step, diff=()) for step in steps),
            (*notices, *_diagnostics(compared, redacted=True)),
        ),
        new_objects=sum((each.new_objects for each in compared), NewObjects()),
    )
    uses = Counter(release.wanted.release.name for release in compared)
    rendered = {
        release.wanted.release.name
        if uses[release.wanted.release.name] == 1
        else str(release.wanted): release.objects
        for release in compared
    }
    return ComparedReleases(section, rendered)


def _diagnostics(compared: Sequence[ComparedRelease], *, redacted: bool) -> Iterator[Diagnostic]:
    for release in compared:
        if not release.step:
            yield Diagnostic.note("release_unchanged", f"release {release.wanted}: unchanged")
        for remark in release.remarks:
            text = remark.redacted if redacted and remark.redacted else remark.text
            yield Diagnostic.warning(remark.type, f"release {release.wanted}: {text}")
