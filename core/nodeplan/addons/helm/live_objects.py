"""What a release's upgrade would meet in the cluster, and Helm would not say beforehand."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from nodeplan.addons.manifests.discovery import Discovery
from nodeplan.addons.manifests.lookup import read_object
from nodeplan.addons.manifests.manifest import Manifest
from nodeplan.addons.manifests.refusals import field_conflicts
from nodeplan.cluster.backend.errors import BackendError, Conflict
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.kube.kinds import CRD, dig, dig_list, dig_text
from nodeplan.tasks import concurrently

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
    """Those that a server-side upgrade would change and that Helm does not own. Sends reads and dry runs."""
    discovery = Discovery(backend)

    async def conflicts(manifest: Manifest) -> list[str]:
        try:
            if not (resource := await discovery.find(manifest.api_version, manifest.kind)):
                return []
            key = manifest.key._replace(
                namespace=manifest.namespace or namespace if resource.namespaced else ""
            )
            entries = dig_list(await read_object(backend, resource, key), "metadata", "managedFields")
            writers = (dig_text(it, "manager") for it in entries if dig(it, "subresource") != "status")
            if not all(map(_is_helm, writers)):
                metadata = manifest.content["metadata"] | {"namespace": key.namespace}
                await backend.apply(resource, manifest.content | {"metadata": metadata}, dry_run=True)
        except Conflict as error:
            return [f"{manifest.kind} {it}" for it in field_conflicts(error) if not _is_helm(it.manager)]
        except BackendError:
            pass  # This is only a forecast. Helm itself reports what it runs into.
        return []

    return tuple(text for found in await concurrently(conflicts, objects, _READS_AT_ONCE) for text in found)


def _is_helm(manager: str) -> bool:
    """Its field manager is the name of its program file."""
    return manager.startswith("helm")
