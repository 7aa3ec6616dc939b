"""`nodeplan validate`."""

from pathlib import Path

import click

from nodeplan.errors import InputError
from nodeplan_tui.cli.options import cluster_option, offline, output_option, path_argument
from nodeplan_tui.cli.output import DONE, ERROR, complain, show, show_json, warn


@click.command()
@path_argument
@cluster_option
@output_option
@offline
def validate(path: Path, cluster: str | None, output: str) -> int:
    """Check the inventory and its manifests, offline."""
    from nodeplan.review.validation import validate_files

    found = validate_files(path, cluster)
    if output == "json":
        show_json(found.as_json())
    elif not found.problems:
        show([found.summary])
    for warning in found.warnings:
        warn(warning)
    if found.problems:
        complain(str(InputError(found.problems)))
    return ERROR if found.problems else DONE
