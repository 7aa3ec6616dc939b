"""What a plan carries of its manifests."""

from typing import Any

from msgspec import Struct

from nodeplan.addons.manifests.baseline import Baseline
from nodeplan.addons.manifests.tiers import KindFacts
from nodeplan.kube.kinds import GroupKind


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
