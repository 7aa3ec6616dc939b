"""A saved plan's digest of its inventory, so that an old plan cannot take back what was merged since."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from nodeplan.errors import InputError, Location, NodeplanError
from nodeplan.files.disk import digest
from nodeplan.inventory.load import load_inventory
from nodeplan.inventory.model import Inventory
from nodeplan.inventory.sources import Sources
from nodeplan.plan.execute.checks import StalePlan
from nodeplan.plan.model import Plan
from nodeplan.sources import Source, for_saving


class Fingerprint(Struct, frozen=True, omit_defaults=True):
    file: Source
    """The cluster's file, with one digest for all of the inventory's files. Salted: they may hold secrets."""
    manifests: dict[str, str] = {}
    """The SHA-256 of each file whose content the plan carries, by its path from the cluster's file."""

    @classmethod
    def of(cls, plan: Plan) -> "Fingerprint | None":
        if not (plan.sources and plan.sources.main in plan.sources.digests):
            return None
        main = Path(plan.sources.main)
        [file] = for_saving([Source.of(main, _digest_of_all(plan.sources), needed=True)])
        carried = (source for section in plan.sections if section.steps for source in section.sources)
        return cls(
            file,
            {os.path.relpath(each.path, main.parent): each.digest for each in carried if not each.needed},
        )

    def require_same(self, cluster: str, path: Path | None) -> None:
        """Raises StalePlan. Without a path, it passes where no inventory is found."""
        inventory = load_inventory(path, cluster) if path else self._inventory_here(cluster)
        if inventory is None:
            return
        moved = []
        if not self.file.matches(_digest_of_all(inventory.sources)):
            moved.append(f"{Location(inventory.file)} has changed, or a file that it includes")
        for name, was in self.manifests.items():
            from nodeplan.addons.manifests.reading import content_of

            file = Path(os.path.normpath(inventory.file.parent / name))
            try:
                if digest(content_of(file)).hex() != was:
                    moved.append(f"{Location(file)} has changed")
            except InputError as error:
                moved.append(str(error))
        if moved:
            raise StalePlan(moved)

    def _inventory_here(self, cluster: str) -> Inventory | None:
        """In the same place from the working folder, else the working folder's own, else where it was."""
        if os.path.isfile(self.file.relative):  # noqa: PTH113 - never raises
            return load_inventory(self.file.relative)
        # What is here may be for another cluster, or no inventory at all.
        with suppress(NodeplanError):
            return load_inventory(".", cluster)
        return load_inventory(self.file.path) if os.path.isfile(self.file.path) else None  # noqa: PTH113


def _digest_of_all(sources: Sources) -> bytes:
    """The same in every checkout of one commit."""
    folder = Path(sources.main).parent
    lines = sorted(f"{os.path.relpath(file, folder)} {sha256}" for file, sha256 in sources.digests.items())
    return digest(os.fsencode("\n".join(lines)))
