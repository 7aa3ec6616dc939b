"""The objects that a chart renders, and whether what nodeplan put into the values reached them."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from nodeplan.addons.config_hash import config_hash
from nodeplan.addons.helm.placement import why_nowhere
from nodeplan.addons.helm.protocol import Wanted
from nodeplan.addons.helm.values import fargate_requirement
from nodeplan.addons.manifests.fitting import unfit_workloads
from nodeplan.addons.manifests.manifest import Manifest, ObjectKey
from nodeplan.addons.manifests.reading import parse_manifests
from nodeplan.errors import InputError, Location
from nodeplan.inventory.entries.releases import Release
from nodeplan.kube.kinds import BUILT_IN_KINDS, POD_SPEC_PATHS, dig, dig_list
from nodeplan.kube.node import Node
from nodeplan.scheduling.analysis.fit import fit

_SOURCE = re.compile(rb"^# Source: (.+)$", re.MULTILINE)
_TERMS = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")


class Remark(NamedTuple):
    """A warning about one release."""

    type: str
    text: str
    redacted: str = ""
    """For a saved plan, where `text` may quote the values, even in the name of an object."""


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
    release: Release, wanted: Wanted, objects: Sequence[Manifest], nodes: Collection[Node]
) -> Iterator[Remark]:
    if release.placement:
        for text in _placement_warnings(release.placement, wanted, objects, nodes):
            yield Remark("placement", text)
    for unfitting, unfit in unfit_workloads(objects, nodes).items():
        if unfit.malformed:
            yield Remark(unfit.type, f"{unfitting}: {unfit.reason}", "a pod's spec is malformed.")
        else:
            yield Remark(
                unfit.type, f"{unfitting} {unfit.reason}.", f"a {unfitting.group_kind.kind} fits no node."
            )
    key = wanted.additions.hash_key
    if release.restart_path and config_hash(release.values) not in _pod_annotations(objects, key):
        yield Remark(
            "hash_unused",
            f"the hash under {'.'.join(release.restart_path)} reaches no pod template, so a change restarts "
            "nothing. Set restart_path to where the chart reads its pods' annotations.",
        )
    for manifest in objects:
        if release.affinity_path and manifest.kind == "DaemonSet" and not _avoids_fargate(manifest):
            text = (
                f"is not kept off Fargate: it does not read {'.'.join(release.affinity_path)}. "
                "Set affinity_path to where the chart reads its affinity."
            )
            yield Remark("affinity_unused", f"{manifest} {text}", f"a DaemonSet {text}")


def _in_namespace(manifest: Manifest, namespace: str) -> dict[str, Any]:
    resource = BUILT_IN_KINDS.get(manifest.group_kind)
    if manifest.namespace or not (resource and resource.namespaced):
        return manifest.content
    return manifest.content | {"metadata": manifest.content["metadata"] | {"namespace": namespace}}


def _placement_warnings(
    name: str, wanted: Wanted, objects: Sequence[Manifest], nodes: Collection[Node]
) -> Iterator[str]:
    placement, path = wanted.additions.placement, wanted.additions.placement_path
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


def _pod_annotations(objects: Sequence[Manifest], key: str) -> list[Any]:
    return [
        dig(manifest.content, *path[:-1], "metadata", "annotations", key)
        for manifest in objects
        if (path := POD_SPEC_PATHS.get(manifest.group_kind))
    ]


def _avoids_fargate(manifest: Manifest) -> bool:
    terms = dig_list(manifest.pod_spec, *_TERMS)
    return bool(terms) and all(fargate_requirement() in dig_list(term, "matchExpressions") for term in terms)
