"""Manifests as a section of a plan."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

from nodeplan.backend.protocol import Backend
from nodeplan.errors import InputError, Problem
from nodeplan.kube.kinds import GroupKind
from nodeplan.manifests.applying import Run
from nodeplan.manifests.comparing import Comparer
from nodeplan.manifests.discovery import Discovery
from nodeplan.manifests.manifest import Manifest, ObjectKey
from nodeplan.manifests.options import ManifestOptions
from nodeplan.manifests.ordering import Ordering, order_manifests
from nodeplan.steps import Step, StepResult
from nodeplan.tasks import concurrently

__all__ = ["ManifestOptions", "ManifestSection", "plan_manifests", "refuse_nodes"]


@dataclass(frozen=True, slots=True)
class ManifestSection:
    ordering: Ordering
    warnings: Sequence[str]
    _steps: Mapping[ObjectKey, Step]
    _backend: Backend
    _discovery: Discovery
    _options: ManifestOptions

    @property
    def name(self) -> str:
        return "manifests"

    @property
    def steps(self) -> Sequence[Step]:
        """In apply order."""
        return tuple(self._steps.values())

    def step_for(self, manifest: Manifest) -> Step | None:
        """None for an object that is unchanged."""
        return self._steps.get(manifest.key)

    async def apply(
        self,
        *,
        dry_run: bool,
        on_result: Callable[[StepResult], None],
        on_wait: Callable[[str], None] | None = None,
    ) -> None:
        """`on_wait` gets a sentence whenever there is something new to wait for. Raises ReadOnly."""
        if self._steps:
            self._backend.require_writable()
        await Run(
            self._backend,
            self._discovery,
            self.ordering,
            self._steps,
            self._options,
            dry_run=dry_run,
            on_result=on_result,
            on_wait=on_wait,
        ).finish()


async def plan_manifests(
    backend: Backend, manifests: Sequence[Manifest], options: ManifestOptions
) -> ManifestSection:
    """Raises InputError, or BackendError if the objects cannot be read."""
    refuse_nodes(manifests)
    discovery = Discovery(backend)
    ordering = order_manifests(
        manifests, kinds=await discovery.kinds(manifests), namespace=backend.target.namespace
    )
    comparer = Comparer(backend, discovery, options)
    compared = await comparer.compare(ordering.objects)
    outside = ordering.outside.items()
    missing = await concurrently(
        lambda need: comparer.is_missing(need[0], need[1][0]), outside, options.concurrency
    )
    ordering = replace(ordering, outside=dict(compress(outside, missing)), searched_cluster=True)
    steps = {entry.manifest.key: step for entry in ordering.objects if (step := compared[entry.key].step)}
    warnings = (*ordering.warnings, *(each.warning for each in compared.values() if each.warning))
    return ManifestSection(ordering, warnings, steps, backend, discovery, options)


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
