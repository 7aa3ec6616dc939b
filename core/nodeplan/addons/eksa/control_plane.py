"""From a cluster file to its values map and objects: what the commands and the app call."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from nodeplan.addons.eksa.rendering.credentials import require_credentials
from nodeplan.addons.eksa.rendering.formats import Data, Format, if_set
from nodeplan.addons.eksa.rendering.objects import render
from nodeplan.addons.eksa.rendering.values import values_map
from nodeplan.addons.eksa.rendering.warnings import warnings
from nodeplan.addons.manifests.manifest import Manifest
from nodeplan.errors import InputError, Location, Problem
from nodeplan.files.disk import write_atomically
from nodeplan.inventory.formats.eksa.cluster_file import ClusterFile, read_cluster_file
from nodeplan.inventory.formats.eksa.versions import read_versions, versions_beside


@dataclass(frozen=True, kw_only=True)
class Options:
    versions: Sequence[Path] = ()
    """With none, the `versions.yaml` beside the cluster file."""
    capi: Format = Format.V1BETA2
    control_plane_template: str = ""
    etcd_template: str = ""
    show_secrets: bool = False
    environment: Mapping[str, str] = field(default_factory=lambda: os.environ, repr=False)


@dataclass(frozen=True)
class ControlPlane:
    file: ClusterFile = field(repr=False)
    options: Options
    values: Data = field(repr=False)
    warnings: tuple[Problem, ...]

    @property
    def control_plane_template(self) -> str:
        return self.options.control_plane_template or f"{self.file.name}-control-plane-1"

    @property
    def etcd_template(self) -> str:
        return self.options.etcd_template or f"{self.file.name}-etcd-1"

    def objects(self) -> list[Data]:
        return list(render(self.values, self.options.capi, self.control_plane_template, self.etcd_template))

    def require_mirror_credentials(self) -> None:
        """EKS Anywhere cannot do without them, so a command says so even when it masks them."""
        require_credentials(self.file.spec, self.options.environment, for_prism=False)


def load_control_plane(path: Path, options: Options) -> ControlPlane:
    """Raises InputError, or with `show_secrets` also MissingCredentials."""
    file = read_cluster_file(path)
    options = replace(options, versions=options.versions or [versions_beside(path)])
    versions = read_versions(options.versions, file)
    values = values_map(file, versions, options.capi, options.environment, reveal=options.show_secrets)
    values |= if_set(
        controlPlaneTemplateName=options.control_plane_template, etcdTemplateName=options.etcd_template
    )
    return ControlPlane(
        file, options, values, warnings(file, versions, values, options.capi, options.environment)
    )


def save_privately(text: str, path: Path, inputs: Sequence[Path]) -> None:
    """Saves a file for its owner only, since it may hold credentials."""
    # Unlike Path's methods, these never raise, so a path that cannot be reached is reported by the write.
    if os.path.exists(path) and (not os.path.isfile(path) or any(map(path.samefile, inputs))):  # noqa: PTH110, PTH113
        raise InputError.at(Location(path), "is an input, or not a plain file. Write to another file.")
    write_atomically(path, text.encode(), mode=0o600)


def rendered_manifests(path: Path) -> list[Manifest]:
    """Masked, so it needs no credentials. Raises InputError, whose text says what to do."""
    control_plane = load_control_plane(path, Options())
    return [Manifest(content, control_plane.file.document.location) for content in control_plane.objects()]
