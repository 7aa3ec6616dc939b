"""Comparing the declared Helm releases with those that are installed."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from nodeplan.addons.helm.namespaces import NamespaceLookupError, find_namespace, lacks_namespace
from nodeplan.addons.helm.protocol import Helm, HelmError, Installed, Pinned, Wanted
from nodeplan.addons.helm.rendered import Remark, parse_rendered, release_warnings
from nodeplan.addons.helm.values import Additions, Secrets, same_values
from nodeplan.addons.manifests.discovery import Discovery, read_object
from nodeplan.addons.manifests.manifest import Manifest
from nodeplan.addons.manifests.proposing import bearing_on_pods
from nodeplan.addons.manifests.refusals import field_conflicts
from nodeplan.cluster.backend.errors import BackendError, Conflict
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.backend.replies import server_warnings
from nodeplan.errors import InputError, Problem
from nodeplan.inventory.entries.releases import Release, declared_twice
from nodeplan.inventory.model import Inventory
from nodeplan.kube.kinds import CRD, dig, dig_list, dig_text
from nodeplan.kube.node import Node
from nodeplan.steps import NewObjects, Operation, PartOptions, Step
from nodeplan.tasks import concurrently
from nodeplan.text import counted, listed

_READS_AT_ONCE = 8


def is_from_crds_folder(manifest: Manifest) -> bool:
    """Of the chart or a subchart. What is under `templates/crds` is upgraded like any other object."""
    folders = manifest.location.file.parent.parts[1:] or manifest.location.file.parent.parts
    while folders[:1] == ("charts",):
        folders = folders[2:]
    return folders[:1] == ("crds",)


async def outdated_crds(backend: Backend, definitions: Sequence[Manifest]) -> tuple[list[str], list[str]]:
    """The names of those that the cluster lacks, and of those that differ. Unreadable ones are in neither."""
    discovery, absent, different = Discovery(backend), set(), set()

    async def compare(manifest: Manifest) -> None:
        with suppress(BackendError):
            resource = await discovery.find(manifest.api_version, manifest.kind)
            if (live := resource and await read_object(backend, resource, manifest.key)) is None:
                absent.add(manifest.name)
            elif _differs(live, manifest.content):
                different.add(manifest.name)

    await concurrently(compare, [each for each in definitions if each.group_kind == CRD], _READS_AT_ONCE)
    return sorted(absent), sorted(different)


def _differs(live: Any, wanted: Any) -> bool:
    """The server adds defaults to the rest of a CRD, but not to its versions."""
    live, wanted = _without_empties(live), _without_empties(wanted)
    parts = [("spec",), ("metadata", "annotations")]
    is_within = all(_is_within(dig(wanted, *path) or {}, dig(live, *path) or {}) for path in parts)
    return not is_within or dig(live, "spec", "versions") != dig(wanted, "spec", "versions")


def _is_within(part: Any, whole: Any) -> bool:
    if isinstance(part, dict):
        return all(_is_within(value, dig(whole, key)) for key, value in part.items())
    return bool(part == whole)


def _without_empties(value: Any) -> Any:
    """As the server leaves them out."""
    if isinstance(value, dict):
        return {
            key: kept
            for key, item in value.items()
            if (kept := _without_empties(item)) not in (None, False, "", [])
        }
    return list(map(_without_empties, value)) if isinstance(value, list) else value


async def foreign_fields(backend: Backend, objects: Sequence[Manifest], namespace: str) -> tuple[str, ...]:
    """The fields that an upgrade would change and that Helm does not own. Sends reads and dry runs."""
    discovery = Discovery(backend)

    async def conflicts(manifest: Manifest) -> list[str]:
        try:
            if not (resource := await discovery.find(manifest.api_version, manifest.kind)):
                return []
            key = manifest.key._replace(
                namespace=manifest.namespace or namespace if resource.namespaced else ""
            )
            entries = dig_list(await read_object(backend, resource, key), "metadata", "managedFields")
            writers = (
                dig_text(entry, "manager") for entry in entries if dig(entry, "subresource") != "status"
            )
            if not all(map(_is_helm, writers)):
                metadata = manifest.content["metadata"] | {"namespace": key.namespace}
                await backend.apply(resource, manifest.content | {"metadata": metadata}, dry_run=True)
        except Conflict as error:
            return [
                f"{manifest.kind} {conflict}"
                for conflict in field_conflicts(error)
                if not _is_helm(conflict.manager)
            ]
        except BackendError:
            pass  # This is only a forecast. Helm itself reports what it runs into.
        return []

    return tuple(text for found in await concurrently(conflicts, objects, _READS_AT_ONCE) for text in found)


def _is_helm(manager: str) -> bool:
    """Its field manager is the name of its program file."""
    return manager.startswith("helm")


RELEASES_AT_ONCE = 4
_DEPLOYED = "deployed"
UNINSTALLING = "uninstalling"


@dataclass(frozen=True, slots=True)
class ComparedRelease:
    wanted: Wanted
    latest: Installed | None
    step: Step | None
    """None for a release that is unchanged."""
    objects: Sequence[Manifest]
    """For showing: secrets are hidden."""
    remarks: Sequence[Remark]
    secrets: Secrets
    conflicts: tuple[str, ...]
    new_objects: NewObjects


async def compare_releases(
    inventory: Inventory, backend: Backend, helm: Helm, nodes: Collection[Node], options: PartOptions
) -> list[ComparedRelease]:
    """Raises InputError with each release that cannot be planned, or BackendError."""
    problems: list[Problem] = []

    async def plan(release: Release) -> ComparedRelease | None:
        additions = Additions.of(release, inventory)
        wanted = Wanted(Pinned.of(release), additions.added_to(release.values), additions)
        try:
            return await _plan(release, wanted, backend, helm, nodes, options)
        except HelmError as error:
            cause = Secrets(wanted.values).one_line(error)
            problems.append(Problem(release.location, f"release {release.release_name}: {cause}"))
            return None

    releases = await _with_namespaces(inventory.addons.releases, backend)
    planned = await concurrently(plan, releases, RELEASES_AT_ONCE)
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
    release: Release,
    wanted: Wanted,
    backend: Backend,
    helm: Helm,
    nodes: Collection[Node],
    options: PartOptions,
) -> ComparedRelease:
    latest = await helm.installed(wanted)
    current = latest if latest and latest.status != "uninstalled" else None
    summary = summary_of(wanted, current)
    # A large chart takes seconds to parse, and an app must keep drawing.
    stored, unread = await asyncio.to_thread(parse_rendered, current.manifest if current else b"", wanted)
    objects, objection, warnings = stored, None, list[str]()
    if summary:
        with server_warnings() as warnings:
            output, objection = await render(helm, wanted, is_upgrade=current is not None)
        objects, unread = await asyncio.to_thread(parse_rendered, output, wanted)
    definitions = list(filter(is_from_crds_folder, objects))
    if current:
        objects = [manifest for manifest in objects if not is_from_crds_folder(manifest)]
    old_values = current.values if current else None
    secrets = Secrets(old_values, wanted.values, rendered=[*stored, *objects])
    remarks = [
        remark._replace(text=secrets.scrubbed(remark.text))
        for remark in release_warnings(release, wanted, objects, nodes)
    ]
    remarks += (
        Remark("server_warning", secrets.scrubbed(text), "the server warns of it.") for text in warnings
    )
    if objection:
        text = "it does not pass against the cluster as it is now"
        remarks.append(Remark("refused", f"{text}: {secrets.one_line(objection)}", f"{text}."))
    if unread:
        text = f"not shown or checked, since nodeplan cannot read them: {listed(unread)}."
        remarks.append(Remark("unread_template", text))
    if current and current.status.startswith("pending"):
        text = f"it is {current.status}. Helm refuses to go on until that ends or is rolled back."
        remarks.append(Remark("release_busy", text))
    if current and current.status == UNINSTALLING:
        text = f"its uninstall did not finish, so Helm refuses to upgrade it. {finish_uninstall(wanted)}"
        remarks.append(Remark("release_uninstalling", text))
    # Helm 4 does write them at an install.
    if definitions and (current or await helm.major_version() < 4):
        remarks += await _crd_remarks(backend, definitions, is_upgrade=current is not None)
    conflicts: tuple[str, ...] = ()
    if summary and current and current.server_side and not backend.read_only:
        # A hook is not among the stored objects, and is made afresh.
        kept = {manifest.key for manifest in stored}
        conflicts = await foreign_fields(
            backend, [kept_object for kept_object in objects if kept_object.key in kept], wanted.namespace
        )
    if conflicts:
        verb = "takes over" if options.force_conflicts else "needs --force-conflicts for"
        remarks.append(
            Remark(
                "field_conflict",
                secrets.scrubbed(f"it {verb} {listed(conflicts)}."),
                f"it {verb} {counted(len(conflicts), 'field')}.",
            )
        )
    if not latest and await lacks_namespace(backend, wanted.namespace):
        text = f"the namespace {wanted.namespace} does not exist yet, and Helm does not create it."
        remarks.append(Remark("missing_namespace", text))
    step = _step(wanted, current, summary, secrets) if summary else None
    shown = await asyncio.to_thread(list, map(Secrets(wanted.values).concealed, objects))
    new = await asyncio.to_thread(changed_objects, wanted, objects, stored, unread) if step else NewObjects()
    return ComparedRelease(wanted, latest, step, shown, remarks, secrets, conflicts, new)


def changed_objects(
    wanted: Wanted, objects: Sequence[Manifest], stored: Sequence[Manifest], unread: Sequence[str]
) -> NewObjects:
    """Secrets are hidden in them, since an answer about room may quote a label or a name."""
    deployed = {manifest.key: manifest.content for manifest in stored}
    changed = (each for each in objects if each.content != deployed.get(each.key))
    found = bearing_on_pods(map(Secrets(wanted.values).concealed, changed), wanted.namespace)
    return NewObjects(found, (f"{wanted.namespace}/{wanted.release.name}",) if unread else ())


async def _crd_remarks(
    backend: Backend, definitions: Sequence[Manifest], *, is_upgrade: bool
) -> list[Remark]:
    absent, different = await outdated_crds(backend, definitions)
    facts = [f"the cluster lacks {listed(absent)}"] if absent and is_upgrade else []
    facts += [f"the cluster has another version of {listed(different)}"] if different else []
    fix = "Helm does not upgrade the CRDs in a chart's crds/ folder: list them under `manifests`."
    return [Remark("chart_crds", f"{', and '.join(facts)}. {fix}")] if facts else []


def finish_uninstall(wanted: Wanted) -> str:
    return f"Finish it with `helm uninstall {wanted.release.name} -n {wanted.namespace}`, and plan again."


async def render(helm: Helm, wanted: Wanted, *, is_upgrade: bool) -> tuple[bytes, HelmError | None]:
    """What the cluster objects to, such as an unknown kind, an earlier step of the apply may yet fix."""
    try:
        return await helm.render(wanted, against_cluster=True, is_upgrade=is_upgrade), None
    except HelmError as objection:
        return await helm.render(wanted, against_cluster=False, is_upgrade=is_upgrade), objection


def summary_of(wanted: Wanted, current: Installed | None) -> str:
    """What would happen to a release. Empty if it is unchanged."""
    release = wanted.release
    if current is None:
        return f"install {release.chart} {release.version}"
    if current.status == UNINSTALLING:
        return f"install {release.chart} {release.version}, once its uninstall is finished"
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
        "release": release.name,
        "namespace": wanted.namespace,
        "chart": release.chart,
        "version": release.version,
        "old_version": current.version if current else None,
    }
    diff = secrets.diff(current.values if current else None, dict(wanted.values))
    return Step(Operation.UPDATE if current else Operation.ADD, f"release {wanted}", summary, diff, facts)
