"""From a plan's manifests back to objects that can be applied, after checking that the review still holds."""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from nodeplan.addons.manifests.applying import Run
from nodeplan.addons.manifests.comparing import Comparer, Comparison
from nodeplan.addons.manifests.discovery import Discovery
from nodeplan.addons.manifests.manifest import Manifest, ObjectKey
from nodeplan.addons.manifests.masking import holds_secret
from nodeplan.addons.manifests.ordering import Ordering, order_manifests
from nodeplan.addons.manifests.reading import parse_manifests
from nodeplan.addons.manifests.section import ManifestDetails, Planned, new_objects_of, refuse_nodes
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.errors import Location
from nodeplan.kube.kinds import dig_text
from nodeplan.steps import (
    DamagedSection,
    NewObjects,
    OnWait,
    Operation,
    PartMoved,
    PartOptions,
    Section,
    Step,
    StepResult,
)


@dataclass(frozen=True, slots=True)
class ManifestRunner:
    _backend: Backend
    _discovery: Discovery
    _ordering: Ordering
    _steps: Mapping[ObjectKey, Step]
    _read_again: Collection[ObjectKey]
    _shown_warnings: Mapping[Step, Sequence[str]]
    _options: PartOptions

    @property
    def steps(self) -> Sequence[Step]:
        return tuple(self._steps.values())

    async def new_objects(self) -> NewObjects:
        return new_objects_of(self._ordering, self._steps)

    async def apply(
        self, *, dry_run: bool, on_result: Callable[[StepResult], None], on_wait: OnWait | None = None
    ) -> None:
        def report(result: StepResult) -> None:
            unseen = (text for text in result.warnings if text not in self._shown_warnings[result.step])
            on_result(msgspec.structs.replace(result, warnings=tuple(unseen)))

        if self._steps:
            self._backend.require_writable()
        await Run(
            self._backend,
            self._discovery,
            self._ordering,
            self._steps,
            self._read_again,
            self._options,
            dry_run=dry_run,
            on_result=report,
            on_wait=on_wait,
        ).finish()


async def prepare_manifests(
    section: Section,
    sources: Mapping[Path, bytes],
    backend: Backend,
    options: PartOptions,
    *,
    just_planned: bool,
) -> ManifestRunner:
    """`sources` is the content of the files with Secrets. Raises PartMoved, or another NodeplanError."""
    details = section.details_as(ManifestDetails)
    options = replace(options, force_conflicts=options.force_conflicts or details.force_conflicts)
    ordering, planned = await asyncio.to_thread(_restored, details, sources)
    if len(planned) != len(section.steps):
        raise DamagedSection(section.part, "the steps and the objects differ in number")
    steps = dict(zip(planned, section.steps, strict=True))
    shown = {step: planned[key].server_warnings for key, step in steps.items()}
    read_again = {key for key, known in planned.items() if known.read_again}
    discovery = Discovery(backend)
    if not just_planned:
        entries = [entry for entry in ordering.objects if entry.manifest.key in steps]
        compared = await Comparer(backend, discovery, options).compare(entries)
        now = {entry.manifest.key: compared[entry.key] for entry in entries}
        steps = {key: step for key, step in steps.items() if now[key].step}
        read_again |= {key for key, known in now.items() if known.read_again}
        causes = ((step, _what_moved(step, planned[key], now[key])) for key, step in steps.items())
        if moved := [f"{step.subject} {cause} since the plan." for step, cause in causes if cause]:
            raise PartMoved(moved)
    return ManifestRunner(backend, discovery, ordering, steps, read_again, shown, options)


def _restored(
    details: ManifestDetails, sources: Mapping[Path, bytes]
) -> tuple[Ordering, dict[ObjectKey, Planned]]:
    parsed = (manifest for file, content in sources.items() for manifest in parse_manifests(content, file))
    secrets = {manifest.key: manifest for manifest in parsed if holds_secret(manifest.content)}
    manifests, planned = [], {}
    for carried in details.objects:
        if not all(dig_text(carried.content, *at) for at in (["apiVersion"], ["kind"], ["metadata", "name"])):
            raise DamagedSection("manifests", "an object lacks its apiVersion, kind or name")
        manifest = Manifest(carried.content, Location(Path("the plan")))
        if carried.planned:
            planned[manifest.key] = carried.planned
            if carried.is_masked and manifest.key not in secrets:
                raise DamagedSection("manifests", f"no source file has {manifest}")
        manifests.append(secrets[manifest.key] if carried.planned and carried.is_masked else manifest)
    refuse_nodes(manifests)
    return order_manifests(manifests, kinds=dict(details.kinds), namespace=details.namespace), planned


def _what_moved(step: Step, planned: Planned, now: Comparison) -> str:
    """For an object that is not as planned. Empty if the reviewed step is still the one to take."""
    was = planned.baseline
    if was is None:
        # An update without a baseline was reviewed as one of an object whose state is unknown.
        return "was created with other content" if now.baseline and step.operation is Operation.ADD else ""
    if now.baseline is None:
        return "was deleted" if now.step and now.step.operation is Operation.ADD else "became unreadable"
    if now.baseline.uid != was.uid:
        return "was replaced"
    return "" if was.covers(now.baseline) else "has changed"
