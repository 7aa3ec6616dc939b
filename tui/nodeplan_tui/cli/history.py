"""`nodeplan history`."""

import click

from nodeplan_tui.cli.options import offline, output_option
from nodeplan_tui.cli.output import DONE, ERROR, complain, say, show, show_json


@click.command()
@output_option
@offline
def history(output: str) -> int:
    """List past applies, the newest first."""
    import msgspec

    from nodeplan.plan.journal import Journal
    from nodeplan_tui.history_table import history_table

    entries, problems = Journal().entries()
    if output == "json":
        applies = [msgspec.to_builtins(entry) | {"outcome": entry.outcome} for entry in entries]
        show_json({"version": 1, "applies": applies})
    elif entries:
        show(history_table(entries))
    else:
        say("The journal holds no apply yet.")
    for problem in problems:
        complain(str(problem))
    return ERROR if problems else DONE
