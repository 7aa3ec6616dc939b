"""Helm releases as a section of a plan."""

import asyncio
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from nodeplan.addons.helm import Helm, HelmError, Installed, Wanted
from nodeplan.addons.namespaces import NamespaceLookupError, find_namespace
from nodeplan.addons.rendered import parse_rendered, release_warnings
from nodeplan.addons.secrets import Secrets
from nodeplan.addons.values import chart_values, same_values
from nodeplan.backend.errors import Forbidden, NotFound
from nodeplan.backend.protocol import Backend
from nodeplan.errors import InputError, NodeplanError, Problem
from nodeplan.inventory.model import Inventory
from nodeplan.inventory.releases import Release, declared_twice
from nodeplan.kube.node import Node
from nodeplan.kube.resources import NAMESPACES
from nodeplan.manifests.manifest import Manifest
from nodeplan.steps import OnWait, Operation, Step, StepResult, StepState
from nodeplan.tasks import concurrently
from nodeplan.text import listed

_RELEASES_AT_ONCE = 4
_LONGEST_MESSAGE = 1000
_DEPLOYED = "deployed"
_UNKNOWN_KIND = "ensure CRDs are installed first"


@dataclass(frozen=True, slots=True)
class PlannedRelease:
    wanted: Wanted
    revision: int | None
    """The one that the plan was computed from."""
    step: Step | None
    """None for a release that is unchanged."""
    objects: Sequence[Manifest]
    warnings: Sequence[str]
    secrets: Secrets


@dataclass(frozen=True, slots=True)
class ReleaseSection:
    releases: Sequence[PlannedRelease]
    _backend: Backend
    _helm: Helm
    _notices: Sequence[str] = ()

    @property
    def name(self) -> str:
        return "releases"

    @property
    def steps(self) -> Sequence[Step]:
        return tuple(planned.step for planned in self.releases if planned.step)

    @property
    def unchanged(self) -> Sequence[str]:
        """The subjects of the releases that have no step."""
        return tuple(f"release {planned.wanted}" for planned in self.releases if not planned.step)

    @property
    def warnings(self) -> Sequence[str]:
        own = (f"release {planned.wanted}: {text}" for planned in self.releases for text in planned.warnings)
        return (*self._notices, *own)

    @property
    def rendered(self) -> Mapping[str, Sequence[Manifest]]:
        """By release name, or by `namespace/name` where two share one. For showing: secrets are hidden."""
        uses = Counter(planned.wanted.release.release_name for planned in self.releases)
        return {
            name if uses[name] == 1 else str(planned.wanted): planned.objects
            for planned in self.releases
            for name in [planned.wanted.release.release_name]
        }

    async def apply(
        self, *, dry_run: bool, on_result: Callable[[StepResult], None], on_wait: OnWait | None = None
    ) -> None:
        """In the order listed, up to a failure: a release may need an earlier one. Raises ReadOnly."""
        if self.steps:
            self._backend.require_writable()
        failed = ""
        for planned in self.releases:
            if planned.step is None:
                continue
            if failed:
                on_result(StepResult(planned.step, StepState.SKIPPED, f"{failed} failed"))
                continue
            if on_wait:
                on_wait(f"waiting for helm: {planned.step.subject}")
            state, message = await self._outcome(planned, dry_run=dry_run)
            on_result(StepResult(planned.step, state, message))
            if state is StepState.FAILED and not dry_run:
                failed = planned.step.subject

    async def _outcome(self, planned: PlannedRelease, *, dry_run: bool) -> tuple[StepState, str]:
        wanted = planned.wanted
        try:
            latest = await self._helm.installed(wanted)
            if (latest.revision if latest else None) != planned.revision:
                return StepState.FAILED, "the release has changed since the plan. Plan again."
            status = await self._helm.upgrade(wanted, dry_run=dry_run)
            if dry_run and await _lacks_namespace(self._backend, wanted.namespace):
                return StepState.UNCHECKED, f"the namespace {wanted.namespace} does not exist yet"
        except NodeplanError as error:
            may_pass_later = dry_run and _UNKNOWN_KIND in str(error)
            return StepState.UNCHECKED if may_pass_later else StepState.FAILED, _shown(error, planned.secrets)
        if dry_run:
            return StepState.CHECKED, ""
        return StepState.APPLIED, f"{status}, {wanted.release.chart} {wanted.release.version}"


async def compare_releases(
    inventory: Inventory, backend: Backend, helm: Helm, nodes: Collection[Node]
) -> list[PlannedRelease]:
    """Raises InputError with each release that cannot be planned, or BackendError."""
    problems: list[Problem] = []

    async def plan(release: Release) -> PlannedRelease | None:
        wanted = Wanted(release, release.namespace, chart_values(release, inventory))
        try:
            return await _plan(wanted, inventory, backend, helm, nodes)
        except HelmError as error:
            cause = _shown(error, Secrets(wanted.values))
            problems.append(Problem(release.location, f"release {release.release_name}: {cause}"))
            return None

    releases = await _with_namespaces(inventory.addons.releases, backend)
    planned = await concurrently(plan, releases, _RELEASES_AT_ONCE)
    if problems:
        raise InputError(problems)
    return list(filter(None, planned))


async def _with_namespaces(releases: Sequence[Release], backend: Backend) -> list[Release]:
    found = []
    problems = []
    for release in releases:
        try:
            namespace = release.namespace or await find_namespace(backend, release.namespace_selector)
            found.append(replace(release, namespace=namespace, namespace_selector={}))
        except NamespaceLookupError as error:
            problems.append(Problem(release.location, f"release {release.release_name}: {error}"))
    if problems := [*problems, *declared_twice(found)]:
        raise InputError(problems)
    return found


async def _plan(
    wanted: Wanted, inventory: Inventory, backend: Backend, helm: Helm, nodes: Collection[Node]
) -> PlannedRelease:
    latest = await helm.installed(wanted)
    current = latest if latest and latest.status != "uninstalled" else None
    summary = _summary(wanted, current)
    # A large chart takes seconds to parse, and an app must keep drawing.
    stored, unread = await asyncio.to_thread(parse_rendered, current.manifest if current else b"", wanted)
    objects, objection = stored, None
    if summary:
        output, objection = await _render(helm, wanted, is_upgrade=current is not None)
        objects, unread = await asyncio.to_thread(parse_rendered, output, wanted)
    old_values = current.values if current else None
    secrets = Secrets(old_values, wanted.values, rendered=[*stored, *objects])
    warnings = [secrets.scrubbed(text) for text in release_warnings(wanted, objects, inventory, nodes)]
    if objection:
        warnings.append(f"it does not pass against the cluster as it is now: {_shown(objection, secrets)}")
    if unread:
        warnings.append(f"not shown or checked, since nodeplan cannot read them: {listed(unread)}.")
    if current and current.status.startswith("pending"):
        warnings.append(f"it is {current.status}. Helm refuses to go on until that ends or is rolled back.")
    if not latest and await _lacks_namespace(backend, wanted.namespace):
        warnings.append(f"the namespace {wanted.namespace} does not exist yet, and Helm does not create it.")
    step = _step(wanted, current, summary, secrets) if summary else None
    shown = await asyncio.to_thread(list, map(Secrets(wanted.values).concealed, objects))
    return PlannedRelease(wanted, latest.revision if latest else None, step, shown, warnings, secrets)


async def _render(helm: Helm, wanted: Wanted, *, is_upgrade: bool) -> tuple[bytes, HelmError | None]:
    """What the cluster objects to, such as an unknown kind, an earlier step of the apply may yet mend."""
    try:
        return await helm.render(wanted, against_cluster=True, is_upgrade=is_upgrade), None
    except HelmError as objection:
        return await helm.render(wanted, against_cluster=False, is_upgrade=is_upgrade), objection


def _summary(wanted: Wanted, current: Installed | None) -> str:
    """Empty for a release that is unchanged."""
    release = wanted.release
    if current is None:
        return f"install {release.chart} {release.version}"
    if current.chart != release.chart.rpartition("/")[2]:
        return f"replace the chart {current.chart} {current.version} with {release.chart} {release.version}"
    if not _is_version(current.version, release.version):
        return f"upgrade {current.version} to {release.version}"
    if not same_values(current.values, wanted.values):
        return f"upgrade the values of {release.chart} {release.version}"
    return "" if current.status == _DEPLOYED else f"upgrade again, since its status is {current.status}"


def _is_version(installed: str, asked: str) -> bool:
    """Helm finds `v1.2.3+build` when it is asked for `1.2.3`."""
    installed = installed.removeprefix("v")
    return asked.removeprefix("v") in (installed, installed.partition("+")[0])


def _step(wanted: Wanted, current: Installed | None, summary: str, secrets: Secrets) -> Step:
    release = wanted.release
    facts = {
        "release": release.release_name,
        "namespace": wanted.namespace,
        "chart": release.chart,
        "version": release.version,
        "old_version": current.version if current else None,
    }
    diff = secrets.diff(current.values if current else None, dict(wanted.values))
    return Step(Operation.UPDATE if current else Operation.ADD, f"release {wanted}", summary, diff, facts)


async def _lacks_namespace(backend: Backend, name: str) -> bool:
    try:
        await backend.get(NAMESPACES, name)
    except NotFound:
        return True
    except Forbidden:
        # Someone who may install into a namespace need not be allowed to read it.
        return False
    return False


def _shown(error: NodeplanError, secrets: Secrets) -> str:
    line = " ".join(secrets.scrubbed(str(error)).split())
    return line if len(line) <= _LONGEST_MESSAGE else f"{line[:_LONGEST_MESSAGE]}…"
