"""Every set of Kubernetes objects that an inventory leads to, in order, for reading."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from nodeplan.addons.manifests.manifest import Manifest
from nodeplan.addons.manifests.ordering import Ordering, order_manifests
from nodeplan.addons.manifests.reading import read_manifests
from nodeplan.addons.manifests.section import ComparedManifests
from nodeplan.errors import NodeplanError
from nodeplan.inventory.model import Inventory
from nodeplan.plan.build.parts import Compared


@dataclass(frozen=True, slots=True)
class ObjectSet:
    title: str
    ordering: Ordering | None
    error: str = ""
    """Why there is no ordering."""
    compared: ComparedManifests | None = None

    @property
    def manifests(self) -> list[Manifest]:
        return [entry.manifest for entry in self.ordering.objects] if self.ordering else []


def object_sets(inventory: Inventory, compared: Iterable[Compared]) -> list[ObjectSet]:
    """Manifests that were not compared with a cluster are ordered offline."""
    parts = list(compared)
    sets = [
        ObjectSet("Manifests", part.manifests.ordering, compared=part.manifests)
        for part in parts
        if part.manifests
    ]
    if inventory.manifests and not sets:
        sets.append(_ordered("Manifests", partial(read_manifests, inventory.manifests)))
    for part in parts:
        sets += [
            _ordered(f"Release {name}", partial(list, objects)) for name, objects in part.rendered.items()
        ]
    if inventory.is_eksa:
        from nodeplan.addons.eksa.control_plane import rendered_manifests

        sets.append(
            _ordered("Cluster API objects (never applied)", partial(rendered_manifests, inventory.file))
        )
    return sets


def _ordered(title: str, read: Callable[[], Sequence[Manifest]]) -> ObjectSet:
    try:
        return ObjectSet(title, order_manifests(read()))
    except NodeplanError as error:
        return ObjectSet(title, None, str(error))
