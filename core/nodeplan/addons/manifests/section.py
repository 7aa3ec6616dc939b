"""Manifests as a section of a plan, and what the plan carries of them."""

import asyncio
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

from msgspec import Struct

from nodeplan.addons.manifests.comparing import Comparer, Comparison
from nodeplan.addons.manifests.discovery import Discovery
from nodeplan.addons.manifests.fitting import unfit_workloads
from nodeplan.addons.manifests.manifest import Manifest, ObjectKey
from nodeplan.addons.manifests.masking import holds_secret, masked
from nodeplan.addons.manifests.ordering import Ordering, order_manifests
from nodeplan.addons.manifests.prediction import Baseline
from nodeplan.addons.manifests.proposing import bearing_on_pods
from nodeplan.addons.manifests.reading import read_manifest_files
from nodeplan.addons.manifests.tiers import KindFacts
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.diagnostics import Diagnostic
from nodeplan.errors import InputError, Problem
from nodeplan.kube.kinds import GroupKind
from nodeplan.kube.node import Node
from nodeplan.sources import Source
from nodeplan.steps import NewObjects, PartOptions, Section, Step, as_details
from nodeplan.tasks import concurrently


class Planned(Struct, frozen=True):
    """What stands behind one step."""

    baseline: Baseline | None
    server_warnings: tuple[str, ...]
    read_again: bool


class CarriedObject(Struct, frozen=True, omit_defaults=True):
    content: dict[str, Any]
    """With the values of Secrets masked."""
    is_masked: bool = False
    planned: Planned | None = None
    """None for an unchanged object, which is carried because others may wait for it."""


class ManifestDetails(Struct, frozen=True):
    objects: tuple[CarriedObject, ...]
    """In apply order, as the steps are."""
    kinds: tuple[tuple[GroupKind, KindFacts], ...]
    namespace: str
    """With `kinds`, it gives the same order and the same namespaces from any kubeconfig."""
    force_conflicts: bool


@dataclass(frozen=True, slots=True)
class ComparedManifests:
    section: Section
    ordering: Ordering
    _steps: Mapping[ObjectKey, Step]

    def step_for(self, manifest: Manifest) -> Step | None:
        """The step for an object. None if it is unchanged."""
        return self._steps.get(manifest.key)


async def compare_manifests(
    paths: Sequence[Path], backend: Backend, nodes: Collection[Node] | None, options: PartOptions
) -> ComparedManifests:
    """Compares the manifests with the cluster. With `nodes`, it warns of workloads that fit none."""
    files = await asyncio.to_thread(read_manifest_files, paths)
    manifests = [manifest for file in files for manifest in file.manifests]
    refuse_nodes(manifests)
    discovery, namespace = Discovery(backend), backend.target.namespace
    kinds = await discovery.kinds(manifests)
    ordering = order_manifests(manifests, kinds=kinds, namespace=namespace)
    comparer = Comparer(backend, discovery, options)
    compared = await comparer.compare(ordering.objects)
    outside = ordering.outside.items()
    missing = await concurrently(
        lambda need: comparer.is_missing(need[0], need[1][0]), outside, options.concurrency
    )
    ordering = replace(ordering, outside=dict(compress(outside, missing)), searched_cluster=True)

    steps = {entry.manifest.key: step for entry in ordering.objects if (step := compared[entry.key].step)}
    carried = {
        entry.manifest.key: _carried(entry.manifest, compared[entry.key])
        for entry in ordering.objects
        if steps
    }
    details = ManifestDetails(
        tuple(carried.values()), tuple(kinds.items()), namespace, options.force_conflicts
    )
    read_again = {key for key in steps if carried[key].is_masked}
    section = Section(
        "manifests",
        tuple(steps.values()),
        await asyncio.to_thread(tuple, _diagnostics(ordering, compared, nodes)),
        as_details(details),
        tuple(
            Source.of(
                file.path, file.digest, needed=any(manifest.key in read_again for manifest in file.manifests)
            )
            for file in files
        ),
        tuple(str(path.absolute()) for path in paths),
        new_objects=new_objects_of(ordering, steps),
    )
    return ComparedManifests(section, ordering, steps)


def new_objects_of(ordering: Ordering, changed: Collection[ObjectKey]) -> NewObjects:
    entries = (entry for entry in ordering.objects if entry.manifest.key in changed)
    return NewObjects(
        tuple(each for entry in entries for each in bearing_on_pods([entry.manifest], entry.key.namespace))
    )


def _carried(manifest: Manifest, comparison: Comparison) -> CarriedObject:
    content = masked(manifest.content) if holds_secret(manifest.content) else manifest.content
    planned = (
        Planned(comparison.baseline, comparison.server_warnings, comparison.read_again)
        if comparison.step
        else None
    )
    return CarriedObject(content, content != manifest.content, planned)


def _diagnostics(
    ordering: Ordering, compared: Mapping[ObjectKey, Comparison], nodes: Collection[Node] | None
) -> Iterator[Diagnostic]:
    yield from (Diagnostic.warning("manifest_order", text) for text in ordering.order_warnings)
    yield from (Diagnostic.warning("missing_reference", text) for text in ordering.missing_references)
    for key, comparison in compared.items():
        if comparison.warning:
            yield comparison.warning
        yield from (
            Diagnostic.warning("server_warning", f"{key}: {warning}")
            for warning in comparison.server_warnings
        )
    unfit = {} if nodes is None else unfit_workloads((entry.manifest for entry in ordering.objects), nodes)
    for entry in ordering.objects:
        if found := unfit.get(entry.manifest.key):
            yield Diagnostic.warning(found.type, f"{entry.key}, after this plan: {found.reason}")


def refuse_nodes(manifests: Iterable[Manifest]) -> None:
    """Raises InputError. A Node's taints are one atomic list, so applying it would wipe those of others."""
    problems = [
        Problem(
            manifest.location,
            f"{manifest} cannot be applied as a manifest: that could create it or wipe its taints. "
            "Declare it under `nodes` in the inventory.",
        )
        for manifest in manifests
        if manifest.group_kind == GroupKind("", "Node")
    ]
    if problems:
        raise InputError(problems)
