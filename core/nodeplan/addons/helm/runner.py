"""Installing and upgrading the releases of a plan, after checking that the review still holds."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from nodeplan.addons.helm.namespaces import lacks_namespace
from nodeplan.addons.helm.protocol import FieldsOwned, Helm, HelmError, Installed, KindNotServed, Wanted
from nodeplan.addons.helm.releases import (
    RELEASES_AT_ONCE,
    UNINSTALLING,
    changed_objects,
    finish_uninstall,
    render,
    summary_of,
)
from nodeplan.addons.helm.rendered import parse_rendered
from nodeplan.addons.helm.section import PlannedRelease, ReleaseDetails, Revision, helm_for
from nodeplan.addons.helm.values import Secrets
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.backend.replies import server_warnings
from nodeplan.errors import NodeplanError
from nodeplan.files.scalars import typed
from nodeplan.files.yaml_reader import parse_yaml
from nodeplan.steps import (
    DamagedSection,
    NewObjects,
    OnWait,
    PartMoved,
    PartOptions,
    Section,
    Step,
    StepResult,
    StepState,
)
from nodeplan.tasks import concurrently
from nodeplan.text import counted

_FORCE = "Undo the other change, or pass --force-conflicts."


class _Upgrade(NamedTuple):
    step: Step
    wanted: Wanted
    planned: PlannedRelease

    def secrets(self, latest: Installed | None) -> Secrets:
        stored, _ = parse_rendered(latest.manifest if latest else b"", self.wanted)
        values = self.wanted.values, latest and latest.values
        return Secrets(*values, rendered=stored, paths=self.planned.secret_paths)


@dataclass(frozen=True, slots=True)
class ReleaseRunner:
    _upgrades: Sequence[_Upgrade]
    _backend: Backend
    _helm: Helm
    _force_conflicts: bool

    @property
    def steps(self) -> Sequence[Step]:
        return tuple(upgrade.step for upgrade in self._upgrades)

    async def new_objects(self) -> NewObjects:
        """Renders the releases again, as a saved plan holds none of their values."""
        return sum(await concurrently(self._rendered, self._upgrades, RELEASES_AT_ONCE), NewObjects())

    async def _rendered(self, upgrade: _Upgrade) -> NewObjects:
        wanted, latest = upgrade.wanted, None
        try:
            latest = await self._helm.installed(wanted)
            current = latest if latest and latest.status != "uninstalled" else None
            with server_warnings():
                output, _ = await render(self._helm, wanted, is_upgrade=current is not None)
        except HelmError as error:
            raise HelmError(f"{upgrade.step.subject}: {upgrade.secrets(latest).one_line(error)}") from None
        stored, _ = await asyncio.to_thread(parse_rendered, current.manifest if current else b"", wanted)
        objects, unread = await asyncio.to_thread(parse_rendered, output, wanted)
        return changed_objects(wanted, objects, stored, unread)

    async def apply(
        self, *, dry_run: bool, on_result: Callable[[StepResult], None], on_wait: OnWait | None = None
    ) -> None:
        """In the order listed, up to a failure: a release may need an earlier one."""
        if self._upgrades:
            self._backend.require_writable()
        failed = ""
        for upgrade in self._upgrades:
            if failed:
                on_result(StepResult(upgrade.step, StepState.SKIPPED, f"{failed} failed"))
                continue
            if on_wait:
                on_wait(f"waiting for helm: {upgrade.step.subject}")
            result = await self._result(upgrade, dry_run=dry_run)
            on_result(result)
            if result.state is StepState.FAILED and not dry_run:
                failed = upgrade.step.subject

    async def _result(self, upgrade: _Upgrade, *, dry_run: bool) -> StepResult:
        latest = None
        with server_warnings() as warnings:
            try:
                latest = await self._helm.installed(upgrade.wanted)
                state, message = await self._outcome(upgrade, latest, dry_run=dry_run)
            except NodeplanError as error:
                state = (
                    StepState.UNCHECKED if dry_run and isinstance(error, KindNotServed) else StepState.FAILED
                )
                message = (await asyncio.to_thread(upgrade.secrets, latest)).one_line(error)
                message += f". {_FORCE}" if isinstance(error, FieldsOwned) else ""
        if warnings:
            warnings = list(map((await asyncio.to_thread(upgrade.secrets, latest)).scrubbed, warnings))
        return StepResult(upgrade.step, state, message, tuple(warnings))

    async def _outcome(
        self, upgrade: _Upgrade, latest: Installed | None, *, dry_run: bool
    ) -> tuple[StepState, str]:
        _, wanted, planned = upgrade
        if Revision.of(latest) != planned.revision:
            return StepState.FAILED, "the release has changed since the plan. Plan again."
        if latest and latest.status == UNINSTALLING:
            return StepState.FAILED, f"its uninstall did not finish. {finish_uninstall(wanted)}"
        force = self._force_conflicts and (latest is None or latest.server_side)
        status = await self._helm.upgrade(wanted, dry_run=dry_run, force_conflicts=force)
        if not dry_run:
            return StepState.APPLIED, f"{status}, {wanted.release.chart} {wanted.release.version}"
        if planned.conflicts and not force:
            return StepState.FAILED, f"conflict over {counted(planned.conflicts, 'field')}. {_FORCE}"
        if await lacks_namespace(self._backend, wanted.namespace):
            return StepState.UNCHECKED, f"the namespace {wanted.namespace} does not exist yet"
        return StepState.CHECKED, ""


async def prepare_releases(
    section: Section,
    sources: Mapping[Path, bytes],
    backend: Backend,
    options: PartOptions,
    *,
    just_planned: bool,
) -> ReleaseRunner:
    """`sources` is the cluster file, if any release has values. Raises NodeplanError, such as PartMoved."""
    details, helm = section.details_as(ReleaseDetails), helm_for(backend)
    if len(details.releases) != len(section.steps):
        raise DamagedSection(section.part, "the steps and the releases differ in number")
    declared = _declared_values(sources)
    upgrades = []
    for step, planned in zip(section.steps, details.releases, strict=True):
        if planned.position not in declared:
            raise DamagedSection(section.part, f"no source file has the values of {step.subject}")
        values = planned.additions.added_to(declared[planned.position])
        upgrades.append(_Upgrade(step, Wanted(planned.release, values, planned.additions), planned))
    return ReleaseRunner(
        upgrades if just_planned else await _still_to_do(upgrades, helm),
        backend,
        helm,
        options.force_conflicts or details.force_conflicts,
    )


def _declared_values(sources: Mapping[Path, bytes]) -> dict[int | None, dict[str, Any]]:
    """By position. The rest of the inventory is not loaded, since its other files need not be there."""
    declared: dict[int | None, dict[str, Any]] = {None: {}}
    for file, content in sources.items():
        for root in parse_yaml(content, file, [])[:1]:
            for position, body in enumerate(root.at("releases").items()):
                declared[position] = typed(body.at("values").content) or {}
    return declared


async def _still_to_do(upgrades: Sequence[_Upgrade], helm: Helm) -> list[_Upgrade]:
    moved = {}

    async def is_left(upgrade: _Upgrade) -> bool:
        try:
            latest = await helm.installed(upgrade.wanted)
        except HelmError as error:
            raise HelmError(f"{upgrade.step.subject}: {upgrade.secrets(None).one_line(error)}") from None
        if not summary_of(upgrade.wanted, latest):
            return False
        if Revision.of(latest) != upgrade.planned.revision:
            now = f"is at revision {latest.revision}, {latest.status}" if latest else "is not installed"
            moved[upgrade.step] = f"{upgrade.step.subject} has changed since the plan: it {now}."
        return True

    left = await concurrently(is_left, upgrades, RELEASES_AT_ONCE)
    if moved:
        raise PartMoved(moved[upgrade.step] for upgrade in upgrades if upgrade.step in moved)
    return [upgrade for upgrade, is_needed in zip(upgrades, left, strict=True) if is_needed]
