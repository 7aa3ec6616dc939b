"""Writing the imported inventory where there is none yet."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from nodeplan.backend.protocol import Target
from nodeplan.errors import InputError, Location, NodeplanError
from nodeplan.importing._drafting import draft_inventory
from nodeplan.importing._layout import lay_out
from nodeplan.importing._naming import cluster_name
from nodeplan.inventory.locate import YAML_SUFFIXES, project_clusters
from nodeplan.kube.node import Node
from nodeplan.kube.syntax import check_subdomain
from nodeplan.text import counted

_NO_OVERWRITING = "is already there, and import overwrites nothing. Choose another folder."


@dataclass(frozen=True, slots=True)
class ImportSummary:
    file: Path
    nodes: int
    profiles: int
    pools: int
    doubtful: tuple[str, ...]
    """The keys of annotations left out because they may be secret, or a program's state."""

    def __str__(self) -> str:
        parts = f"{counted(self.profiles, 'profile')} and {counted(self.pools, 'pool')}"
        return f"Imported {counted(self.nodes, 'node')} into {Location(self.file)}, with {parts}."

    def as_json(self) -> dict[str, Any]:
        return {"version": 1, **asdict(self), "file": str(self.file)}


def import_inventory(
    nodes: Mapping[str, Node],
    folder: Path,
    target: Target,
    *,
    cluster: str | None = None,
    label_prefix: str | None = None,
) -> ImportSummary:
    """Writes `folder/cluster.yaml`, whose plan for these nodes is empty. Raises NodeplanError."""
    file = vacant_file(folder)
    if label_prefix:
        try:
            check_subdomain(label_prefix, "label prefix")
        except ValueError as error:
            raise NodeplanError(str(error)) from error
    context = target.context if target.live else ""
    draft = draft_inventory(nodes.values(), label_prefix)
    name = cluster or cluster_name(context) or file.parent.name or "cluster"
    _create(file, lay_out(draft, name, context).encode())
    return ImportSummary(file, len(nodes), len(draft.profiles), len(draft.pools), tuple(draft.doubtful))


def vacant_file(folder: Path) -> Path:
    """The file that an import would write. Raises InputError if that would replace or hide an inventory."""
    folder = folder.absolute()
    if os.path.isdir(folder):  # noqa: PTH112 - never raises
        if project_clusters(folder):
            raise InputError.at(Location(folder), "is a project's root. Import into clusters/NAME under it.")
    elif os.path.lexists(folder) or folder.suffix in YAML_SUFFIXES:
        raise InputError.at(Location(folder), "is not a folder. Give the folder to write cluster.yaml in.")
    for suffix in YAML_SUFFIXES:
        if os.path.lexists(taken := folder / f"cluster{suffix}"):
            raise InputError.at(Location(taken), _NO_OVERWRITING)
    return folder / "cluster.yaml"


def _create(file: Path, content: bytes) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        stream = file.open("xb")
        try:
            with stream:
                stream.write(content)
            if os.path.lexists(twin := file.with_suffix(".yml")):
                raise InputError.at(Location(twin), _NO_OVERWRITING)
        except BaseException:
            file.unlink()
            raise
    except FileExistsError as error:
        raise InputError.at(Location(Path(error.filename)), _NO_OVERWRITING) from error
    except OSError as error:
        raise InputError.at(Location(file), f"cannot be written: {error.strerror}.") from error
