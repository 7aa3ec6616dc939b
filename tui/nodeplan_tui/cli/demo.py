"""`nodeplan demo`."""

from pathlib import Path

import click

from nodeplan.errors import NodeplanError
from nodeplan.text import suggestion
from nodeplan_tui.cli.ui import open_app

TOURS = {
    "production": (
        ("F", "what could go down"),
        ("W", "what if this node goes"),
        ("T", "which nodes can go"),
        ("o", "the map"),
        ("ctrl+z", "trouble"),
        ("P", "why a pod waits"),
    ),
    "gpu-fleet": (
        ("3", "what the plan would do to pods"),
        ("4", "the order of the manifests"),
        ("a", "apply it"),
    ),
    "crowded": (("P", "why pods wait"), ("W", "what if this node goes"), ("F", "what could go down")),
}


@click.command()
@click.argument("sample", default="production")
@click.option("--read-only", is_flag=True, help="Refuse every write, dry runs included.")
def demo(sample: str, read_only: bool) -> int:
    """Open the app on a sample and a cluster in memory.

    SAMPLE is production (the default), gpu-fleet, crowded, kind, homelab, eks-addons or eks-anywhere.
    The sample's files and the journal are temporary copies, so try anything.

    \b
    Example:
      nodeplan demo crowded
    """
    import shutil
    import tempfile
    from importlib import resources

    from nodeplan.cluster.connect import Access
    from nodeplan.plan.journal import Journal
    from nodeplan_tui.app.state.launch import Launch

    shipped = Path(str(resources.files("nodeplan_samples").joinpath("README.md"))).parent
    names = sorted(state.parent.name for state in shipped.glob("*/state.yaml"))
    if sample not in names:
        raise NodeplanError(
            f"There is no sample {sample!r}, only {', '.join(names)}.{suggestion(sample, names)}"
        )
    with tempfile.TemporaryDirectory(prefix="nodeplan-demo-") as scratch:
        folder = shutil.copytree(shipped, Path(scratch, "samples"), copy_function=shutil.copyfile) / sample
        access = Access(mock=(folder / "state.yaml",), read_only=read_only)
        return open_app(Launch(folder, access, journal=Journal(Path(scratch)), tour=TOURS.get(sample, ())))
