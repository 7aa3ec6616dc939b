"""`nodeplan schema`."""

import click

from nodeplan_tui.cli.options import offline
from nodeplan_tui.cli.output import DONE, show_json


@click.command()
@offline
def schema() -> int:
    """Print the JSON Schema of cluster.yaml, for editors.

    \b
    Example:
      nodeplan schema > cluster.schema.json
    """
    from nodeplan.inventory.formats.cluster_file import inventory_schema

    show_json(inventory_schema())
    return DONE
