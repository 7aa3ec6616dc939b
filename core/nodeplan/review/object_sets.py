"""Every set of Kubernetes objects that an inventory leads to, in order, for reading."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from nodeplan.addons.planning import ReleaseSection
from nodeplan.errors import NodeplanError
from nodeplan.inventory.model import Inventory
from nodeplan.manifests.manifest import Manifest
from nodeplan.manifests.ordering import Ordering, order_manifests
from nodeplan.manifests.reading import read_manifests
from nodeplan.manifests.section import ManifestSection
from nodeplan.steps import Section


@dataclass(frozen=True, slots=True)
class ObjectSet:
    title: str
    ordering: Ordering | None
    error: str = ""
    """Why there is no ordering."""
    compared: ManifestSection | None = None

    @property
    def manifests(self) -> list[Manifest]:
        return [entry.manifest for entry in self.ordering.objects] if self.ordering else []


def object_sets(inventory: Inventory, sections: Iterable[Section]) -> list[ObjectSet]:
    """Manifests that were not compared with a cluster are ordered offline."""
    by_name = {section.name: section for section in sections}
    sets = []
    if isinstance(compared := by_name.get("manifests"), ManifestSection):
        sets.append(ObjectSet("Manifests", compared.ordering, compared=compared))
    elif inventory.manifests:
        sets.append(_ordered("Manifests", partial(read_manifests, inventory.manifests)))
    if isinstance(releases := by_name.get("releases"), ReleaseSection):
        sets += [_ordered(f"Release {name}", partial(list, it)) for name, it in releases.rendered.items()]
    if inventory.is_eksa:
        from nodeplan.eksa.preview import rendered_manifests

        sets.append(
            _ordered("Cluster API objects (never applied)", partial(rendered_manifests, inventory.file))
        )
    return sets


def _ordered(title: str, read: Callable[[], Sequence[Manifest]]) -> ObjectSet:
    try:
        return ObjectSet(title, order_manifests(read()))
    except NodeplanError as error:
        return ObjectSet(title, None, str(error))
