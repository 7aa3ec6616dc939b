"""The rendered control plane for the app's viewer, which only reads it."""

from pathlib import Path

from nodeplan.addons.eksa.control_plane import Options, load_control_plane
from nodeplan.addons.manifests.manifest import Manifest


def rendered_manifests(path: Path) -> list[Manifest]:
    """Masked, so it needs no credentials. Raises InputError, whose text says what to do."""
    control_plane = load_control_plane(path, Options())
    return [Manifest(content, control_plane.file.document.location) for content in control_plane.objects()]
