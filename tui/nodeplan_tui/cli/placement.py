"""`nodeplan placement`."""

from pathlib import Path

import click

from nodeplan_tui.cli.options import cluster_option, offline, output_option, path_argument
from nodeplan_tui.cli.output import DONE, show, show_json


@click.command()
@click.argument("name", metavar="control-plane|bootstrap|PROFILE")
@path_argument
@click.option("--under", metavar="KEY.KEY", help="Where in the values the chart reads them, as in operator.")
@cluster_option
@output_option
@offline
def placement(name: str, path: Path, under: str | None, cluster: str | None, output: str) -> int:
    """Print nodeSelector and tolerations as Helm values. Only a profile needs an inventory.

    \b
    Example:
      nodeplan placement gpu clusters/prod --under operator
    """
    from nodeplan.addons.helm.placement import placement_for
    from nodeplan.files.yaml_writer import dump_yaml
    from nodeplan.inventory.entries.releases import BUILT_IN_PLACEMENTS, keys_of
    from nodeplan.inventory.load import load_inventory

    try:
        keys = keys_of(under)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--under") from error
    values = placement_for(name, None if name in BUILT_IN_PLACEMENTS else load_inventory(path, cluster))
    for key in reversed(keys):
        values = {key: values}
    if output == "json":
        show_json(values)
    else:
        show(dump_yaml(values).splitlines())
    return DONE
