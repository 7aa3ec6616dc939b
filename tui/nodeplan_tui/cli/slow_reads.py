"""A line on the terminal for as long as a read from the cluster takes more than a second."""

import shutil
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress

import click

from nodeplan.cluster.backend.progress import Read, slow_reads
from nodeplan.text import printable


def showing_slow_reads() -> AbstractContextManager[None]:
    return slow_reads(_show) if sys.stderr and sys.stderr.isatty() else nullcontext()


def _show(reads: Sequence[Read]) -> None:
    line = ""
    if reads:
        actions = ", ".join(dict.fromkeys(read.action for read in reads))
        megabytes, seconds = sum(read.size for read in reads) / 1e6, max(read.seconds for read in reads)
        line = printable(f"Reading the cluster: {megabytes:,.0f} MB in {seconds:.0f} s ({actions})")
    # A line that wraps could not be taken back, and a terminal that has gone must not stop the read.
    with suppress(OSError):
        click.echo(f"\r\x1b[K{line[: shutil.get_terminal_size().columns - 1]}", err=True, nl=False)
