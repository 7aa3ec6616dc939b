"""`nodeplan validate`."""

from pathlib import Path

import click

from nodeplan.errors import InputError
from nodeplan_tui.cli.options import all_option, cluster_option, offline, output_option, path_argument
from nodeplan_tui.cli.output import DONE, ERROR, complain, show, show_json, warn


@click.command()
@path_argument
@cluster_option
@all_option
@output_option
@offline
def validate(path: Path, cluster: str | None, every_cluster: bool, output: str) -> int:
    """Check the inventory and its manifests, offline.

    \b
    Example:
      nodeplan validate --all
    """
    from nodeplan.operations.validate import validate_all, validate_files

    if every_cluster and cluster:
        raise click.UsageError("--cluster is for one cluster: leave out --all.")
    found = validate_all(path) if every_cluster else {"": validate_files(path, cluster)}
    if output == "json" and every_cluster:
        clusters = [
            each.as_json() | {"folder": name} | ({} if each.inventory else {"cluster": name})
            for name, each in found.items()
        ]
        show_json({"version": 1, "valid": all(each["valid"] for each in clusters), "clusters": clusters})
    elif output == "json":
        show_json(found[""].as_json())
    for each in found.values():
        if output == "text" and not each.problems:
            show([each.summary])
        for warning in each.warnings:
            warn(warning)
        if each.problems:
            complain(str(InputError(each.problems)))
    return ERROR if any(each.problems for each in found.values()) else DONE
