"""From the PATH that a person gives to a cluster's file."""

import os
from pathlib import Path

from nodeplan.errors import InputError, Location, NodeplanError
from nodeplan.text import listed, suggestion

YAML_SUFFIXES = (".yaml", ".yml")


class NoInventory(NodeplanError):
    title = "No inventory"


class SeveralClusters(NoInventory):
    """A project's root, with no word on which of its clusters is meant."""


def find_cluster_file(path: Path, cluster: str | None = None) -> Path:
    """`path` is a cluster's file or folder, or a project's root."""
    try:
        path = Path(os.path.abspath(path))  # noqa: PTH100 - keeps symbolic links as the user sees them
    except FileNotFoundError as error:
        raise InputError.at(
            Location(path), "the working folder is gone. Change into one that exists."
        ) from error
    if not os.path.exists(path):  # noqa: PTH110 - never raises
        raise InputError.at(Location(path), "there is no such file or folder.")
    if path.stem == "kustodian" and path.is_file():
        path = path.parent
    if file := (_file_in(path, "cluster") if path.is_dir() else path):
        return file
    clusters = _clusters_in(path / "clusters")
    if cluster is None and len(clusters) == 1:
        [cluster] = clusters
    if cluster in clusters:
        return clusters[cluster]
    if not clusters:
        raise NoInventory(
            f"{path} holds no cluster.yaml. Give a cluster's folder, or make one: nodeplan import FOLDER"
        )
    names = listed(list(clusters), 20)
    if cluster is None:
        raise SeveralClusters(f"This project has several clusters. Choose one with --cluster: {names}.")
    message = f"has no cluster {cluster!r}, only {names}.{suggestion(cluster, clusters)}"
    raise InputError.at(Location(path), message)


def project_clusters(path: Path) -> dict[str, Path]:
    """The clusters beside a cluster's file, or those of a project's root, by folder name."""
    return _clusters_in(path / "clusters" if path.is_dir() else path.parent.parent)


def kustodian_root(folder: Path) -> Path | None:
    places = (folder, *folder.parents, *Path(os.path.realpath(folder)).parents)
    return next((place for place in places if _file_in(place, "kustodian")), None)


def _clusters_in(folder: Path) -> dict[str, Path]:
    files = [file for suffix in YAML_SUFFIXES for file in folder.glob(f"*/cluster{suffix}")]
    return {file.parent.name: file for file in sorted(files)}


def _file_in(folder: Path, stem: str) -> Path | None:
    found = [file for suffix in YAML_SUFFIXES if os.path.lexists(file := folder / f"{stem}{suffix}")]
    if len(found) > 1:
        raise InputError.at(Location(folder), f"holds both {stem}.yaml and {stem}.yml. Keep one.")
    if found and os.path.exists(found[0]) and not found[0].is_file():  # noqa: PTH110 - never raises
        raise InputError.at(Location(found[0]), "cannot be read: it is not a regular file.")
    return found[0] if found else None
