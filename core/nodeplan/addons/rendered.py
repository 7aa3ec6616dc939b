"""The objects that a chart renders, and whether what nodeplan put into the values reached them."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from nodeplan.addons.config_hash import config_hash, hash_key
from nodeplan.addons.helm import Wanted
from nodeplan.addons.placement import placement_for, why_nowhere
from nodeplan.addons.values import fargate_requirement
from nodeplan.errors import InputError, Location
from nodeplan.inventory.model import Inventory
from nodeplan.kube.kinds import BUILT_IN_KINDS, POD_SPEC_PATHS, dig, dig_list
from nodeplan.kube.node import Node
from nodeplan.manifests.manifest import Manifest, ObjectKey
from nodeplan.manifests.reading import parse_manifests
from nodeplan.scheduling.fit import MalformedPodSpec, fit

_SOURCE = re.compile(rb"^# Source: (.+)$", re.MULTILINE)
_TERMS = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")


def parse_rendered(output: bytes, wanted: Wanted) -> tuple[list[Manifest], list[str]]:
    """The objects, and the templates that could not be read: Helm forgives more, such as a repeated key."""
    objects: dict[ObjectKey, Manifest] = {}
    unread = []
    _, *parts = _SOURCE.split(output)
    for source, documents in zip(parts[::2], parts[1::2], strict=True):
        template = Path(source.decode(errors="replace"))
        try:
            manifests = parse_manifests(documents, template)
        except InputError:
            unread.append(str(template))
            continue
        for manifest in manifests:
            placed = Manifest(_in_namespace(manifest, wanted.namespace), Location(template))
            objects.setdefault(placed.key, placed)  # A hook may share its name with a lasting object.
    return list(objects.values()), unread


def release_warnings(
    wanted: Wanted, objects: Sequence[Manifest], inventory: Inventory, nodes: Collection[Node]
) -> Iterator[str]:
    release = wanted.release
    if release.placement:
        yield from _placement_warnings(wanted, objects, placement_for(release.placement, inventory), nodes)
    for manifest in objects:
        yield from _fit_warnings(manifest, nodes)
    key = hash_key(inventory.label_prefix)
    if release.restart_path and config_hash(release.values) not in _pod_annotations(objects, key):
        yield (
            f"the hash under {'.'.join(release.restart_path)} reaches no pod template, so a change restarts "
            "nothing. Set restart_path to where the chart reads its pods' annotations."
        )
    for manifest in objects:
        if release.affinity_path and manifest.kind == "DaemonSet" and not _avoids_fargate(manifest):
            yield (
                f"{manifest} is not kept off Fargate: it does not read {'.'.join(release.affinity_path)}. "
                "Set affinity_path to where the chart reads its affinity."
            )


def _in_namespace(manifest: Manifest, namespace: str) -> dict[str, Any]:
    resource = BUILT_IN_KINDS.get(manifest.group_kind)
    if manifest.namespace or not (resource and resource.namespaced):
        return manifest.content
    return manifest.content | {"metadata": manifest.content["metadata"] | {"namespace": namespace}}


def _placement_warnings(
    wanted: Wanted, objects: Sequence[Manifest], placement: dict[str, Any], nodes: Collection[Node]
) -> Iterator[str]:
    name, path = wanted.release.placement, wanted.release.placement_path
    if not (fitting := fit(placement, nodes)).accepted:
        yield f"placement {name} {fitting}.{why_nowhere(name, nodes)}"
    if not placement["nodeSelector"]:
        yield f"the profile {name} has no label, so nothing keeps the pods on its nodes."
    given = dig(wanted.values, *path, "nodeSelector")
    if overridden := [key for key, value in placement["nodeSelector"].items() if given[key] != value]:
        yield f"the nodeSelector in its values overrides placement {name} on {', '.join(overridden)}."
    elif not any(_carries(spec, placement) for manifest in objects for spec in manifest.pod_specs):
        yield (
            f"placement {name} reaches no pod. Set placement_path to where the chart reads nodeSelector "
            "and tolerations."
        )


def _carries(spec: dict[str, Any], placement: dict[str, Any]) -> bool:
    selects = all(dig(spec, "nodeSelector", key) == value for key, value in placement["nodeSelector"].items())
    return selects and all(item in dig_list(spec, "tolerations") for item in placement["tolerations"])


def _fit_warnings(manifest: Manifest, nodes: Collection[Node]) -> Iterator[str]:
    for spec in manifest.pod_specs:
        try:
            fitting = fit(spec, nodes, daemon=manifest.kind == "DaemonSet")
        except MalformedPodSpec as error:
            yield f"{manifest}: {error}"
        else:
            if not fitting.accepted:
                yield f"{manifest} {fitting}."


def _pod_annotations(objects: Sequence[Manifest], key: str) -> list[Any]:
    return [
        dig(manifest.content, *path[:-1], "metadata", "annotations", key)
        for manifest in objects
        if (path := POD_SPEC_PATHS.get(manifest.group_kind))
    ]


def _avoids_fargate(manifest: Manifest) -> bool:
    terms = dig_list(manifest.pod_spec, *_TERMS)
    return bool(terms) and all(fargate_requirement() in dig_list(term, "matchExpressions") for term in terms)
