"""`nodeplan history`."""

import sys
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING

import click

from nodeplan.errors import Problem
from nodeplan_tui.cli.options import node_option, offline, output_option
from nodeplan_tui.cli.output import DONE, ERROR, complain, json_text, say, show, write

if TYPE_CHECKING:
    from nodeplan_tui.render.document import Document
    from nodeplan_tui.render.history import Shown


@click.command()
@click.argument("entry_id", metavar="[ID]", required=False)
@node_option
@click.option("--key", default="", metavar="KEY", help="Only changes to this label, taint or annotation.")
@click.option("--cluster", default="", metavar="NAME", help="Only this inventory's or context's.")
@click.option("--limit", type=click.IntRange(1, sys.maxsize), metavar="N", help="Only the newest N.")
@output_option
@offline
def history(
    entry_id: str | None, node: tuple[str, ...], key: str, cluster: str, limit: int | None, output: str
) -> int:
    """List past applies, cordons and drains, the newest first.

    With an ID or its unique start, --node or --key, it also shows the changes.

    \b
    Example:
      nodeplan history --node gpu-01 --key example.com/tier
    """
    from nodeplan.plan.journal import Journal
    from nodeplan_tui.render.history import HistoryFilter, entry_item, history_table

    problems: list[Problem] = []
    journal = Journal()
    entries = journal.read(problems.append) if entry_id is None else [journal.find(entry_id)]
    chosen = islice(HistoryFilter(node, key, cluster).choose(entries), limit)
    if output == "json":
        _stream_json(chosen)
    else:
        if entry_id or node or key:
            blocks: Iterable[Document] = ([entry_item(*shown), ""] for shown in chosen)
        else:
            blocks = filter(None, [history_table(entry for entry, _ in chosen)])
        is_empty = True
        for block in blocks:
            is_empty = False
            show(block)
        if is_empty:
            is_narrowed = node or key or cluster
            say("Nothing in the journal matches." if is_narrowed else "The journal holds no apply yet.")
    for problem in problems:
        complain(str(problem))
    return ERROR if problems else DONE


def _stream_json(chosen: "Iterable[Shown]") -> None:
    """An entry at a time, as a journal can be larger than memory."""
    from nodeplan_tui.render.history import entry_json

    write('{\n  "version": 1,\n  "applies": [')
    for place, shown in enumerate(chosen):
        write(("," if place else "") + f"\n{json_text(entry_json(*shown))}".replace("\n", "\n    "))
    write("\n  ]\n}\n")
