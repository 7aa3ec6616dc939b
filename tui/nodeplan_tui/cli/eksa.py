"""`nodeplan eksa values` and `nodeplan eksa render`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nodeplan_tui.cli.options import FILE, bundle, offline, output_option
from nodeplan_tui.cli.output import DONE, say, show, warn

if TYPE_CHECKING:
    from nodeplan.addons.eksa.control_plane import ControlPlane


def _control_plane(
    file: Path,
    versions: Sequence[Path],
    capi: str,
    control_plane_template: str,
    etcd_template: str,
    show_secrets: bool,
) -> "ControlPlane":
    from nodeplan.addons.eksa.control_plane import Options, load_control_plane
    from nodeplan.addons.eksa.rendering.formats import Format
    from nodeplan.inventory.locate import find_cluster_file

    options = Options(
        versions=versions,
        capi=Format(capi),
        control_plane_template=control_plane_template,
        etcd_template=etcd_template,
        show_secrets=show_secrets,
    )
    control_plane = load_control_plane(find_cluster_file(file), options)
    control_plane.require_mirror_credentials()
    return control_plane


_input_options = bundle(
    "control_plane",
    _control_plane,
    [
        click.argument("file", type=FILE),
        click.option(
            "--versions",
            type=FILE,
            multiple=True,
            help="A table of versions, or given twice the Bundles and Release manifests. "
            "By default, the versions.yaml beside FILE.",
        ),
        click.option(
            "--capi",
            type=click.Choice(["v1beta1", "v1beta2"]),
            default="v1beta2",
            show_default=True,
            help="The format of EKS Anywhere 0.22, or of 0.26.",
        ),
        click.option(
            "--control-plane-template", metavar="NAME", default="", help="Instead of CLUSTER-control-plane-1."
        ),
        click.option("--etcd-template", metavar="NAME", default="", help="Instead of CLUSTER-etcd-1."),
        click.option("--show-secrets", is_flag=True, help="Fill in the credentials from the environment."),
    ],
)
_save_option = click.option(
    "--save", type=FILE, help="Write to this file, with mode 0600, and not to stdout."
)


@click.group()
def eksa() -> None:
    """Render the control plane of an EKS Anywhere cluster on Nutanix, offline.

    \b
    Example:
      nodeplan eksa render cluster.yaml
    """


@eksa.command()
@_input_options
@_save_option
@output_option
@offline
def values(control_plane: "ControlPlane", save: Path | None, output: str) -> int:
    """Print the values that the control plane's objects are made from.

    \b
    Example:
      nodeplan eksa values cluster.yaml --versions versions.yaml
    """
    from nodeplan.files.yaml_writer import dump_yaml

    content = control_plane.values
    return _deliver(_as_json(content) if output == "json" else dump_yaml(content), save, control_plane)


@eksa.command()
@_input_options
@click.option(
    "--against",
    metavar="OLD_FILE",
    type=FILE,
    help="Show what changed since, and which machines it replaces.",
)
@_save_option
@output_option
@offline
def render(control_plane: "ControlPlane", against: Path | None, save: Path | None, output: str) -> int:
    """Print the control plane's Cluster API objects. Nothing is applied.

    \b
    Example:
      nodeplan eksa render cluster.yaml --against old/cluster.yaml
    """
    from nodeplan.addons.eksa.comparison import compare
    from nodeplan.addons.eksa.control_plane import load_control_plane
    from nodeplan.files.yaml_writer import dump_yaml_documents
    from nodeplan.inventory.locate import find_cluster_file

    if against:
        old = load_control_plane(find_cluster_file(against), control_plane.options)
        comparison = compare(old, control_plane)
        text = _as_json(comparison.as_json()) if output == "json" else "\n".join([*comparison.lines(), ""])
        return _deliver(text, save, control_plane, old)
    objects = control_plane.objects()
    as_list = {"apiVersion": "v1", "kind": "List", "items": objects}
    code = _deliver(
        _as_json(as_list) if output == "json" else dump_yaml_documents(objects), save, control_plane
    )
    if not control_plane.options.show_secrets:
        say("Credentials are masked. --show-secrets fills them in.")
    return code


def _as_json(content: Any) -> str:
    return json.dumps(content, indent=2) + "\n"


def _deliver(text: str, save: Path | None, control_plane: "ControlPlane", *others: "ControlPlane") -> int:
    from nodeplan.addons.eksa.control_plane import save_privately

    if save:
        files = [each.file.document.file for each in (control_plane, *others)]
        save_privately(text, save, [*files, *control_plane.options.versions])
    else:
        show(text.removesuffix("\n").split("\n"))
    for warning in control_plane.warnings:
        warn(str(warning))
    return DONE
