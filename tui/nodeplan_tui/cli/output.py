"""Results go to stdout and all else to stderr, always as plain text."""

import json
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from nodeplan.errors import NodeplanError
from nodeplan.text import printable

DONE, CHANGES, ERROR = 0, 1, 2
"""A command returns its exit code, or raises a NodeplanError."""


def show(lines: Iterable[str]) -> None:
    if text := "\n".join(map(printable, lines)):
        click.echo(text)


def show_json(content: Any) -> None:
    import msgspec

    # The standard encoder escapes every control character, but is slow when it also indents.
    click.echo(msgspec.json.format(json.dumps(content), indent=2))


def say(message: str) -> None:
    click.echo(printable(message, keep_newlines=True), err=True)


def warn(message: str) -> None:
    say(f"warning: {message}")


def complain(message: str) -> None:
    say(f"error: {message}")


def confirm(question: str, *, yes: bool) -> None:
    """Returns only if the write may go ahead."""
    if yes:
        return
    if not (sys.stdin and sys.stdin.isatty()):
        raise NodeplanError("Nothing was changed: without a terminal to ask on, a write needs --yes.")
    with _interruptible():
        if not click.confirm(printable(question), default=False, err=True):
            raise NodeplanError("Nothing was changed.")


@contextmanager
def _interruptible() -> Iterator[None]:
    """Under asyncio, Ctrl+C only cancels a task, which a blocking prompt would never notice."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[], None]]:
    """Gives the function to call after each item. The bar shows only on a terminal."""
    hidden = not (total and sys.stderr.isatty())
    with click.progressbar(length=total, label=label, file=sys.stderr, hidden=hidden, show_pos=True) as bar:
        yield lambda: bar.update(1)


def interject(message: str) -> None:
    """`say`, in place of a progress bar's line. The bar comes back below with its next step."""
    _replace_line("")
    say(message)


def _replace_line(text: str) -> None:
    if sys.stderr.isatty():
        click.echo(f"\r\x1b[K{printable(text)}", err=True, nl=False)


@contextmanager
def activity(first: str) -> Iterator[Callable[[str], None]]:
    """For work of unknown length: one line on a terminal that says what is going on, and then goes."""
    _replace_line(f"{first}…")
    try:
        yield lambda stage: _replace_line(f"{stage}…")
    finally:
        _replace_line("")
