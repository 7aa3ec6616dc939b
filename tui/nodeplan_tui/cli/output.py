"""Results go to stdout and all else to stderr. Only a terminal gets colour."""

import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TextIO

import click

from nodeplan.errors import NodeplanError
from nodeplan.text import printable

if TYPE_CHECKING:
    from nodeplan.cluster.backend.protocol import Target
    from nodeplan_tui.render.document import Document

DONE, CHANGES, ERROR = 0, 1, 2
"""A command returns its exit code, or raises a NodeplanError."""

_BAR_WIDTH = 36
_SECONDS_BETWEEN_REPAINTS = 0.05
_lost: list[OSError] = []


def is_output_lost() -> bool:
    """A closed pipe or a full disk stops no work. The command ends with an error instead."""
    return bool(_lost)


def take_output_error() -> OSError | None:
    error = _lost[0] if _lost else None
    _lost.clear()
    return error


def write(text: str) -> None:
    """To stdout, as it is."""
    if not _lost:
        try:
            click.echo(text, nl=False)
        except OSError as error:
            _lost.append(error)


def show(document: "Document", nodes: Collection[str] = ()) -> None:
    """On a terminal, these `nodes` go by their short names."""
    write(_as_text(document, sys.stdout, nodes))


def show_aside(document: "Document") -> None:
    _to_stderr(_as_text(document, sys.stderr, ()))


def terminal_width() -> int:
    """0 if the results do not go to a terminal."""
    return os.get_terminal_size(sys.stdout.fileno()).columns if sys.stdout and sys.stdout.isatty() else 0


def _as_text(document: "Document", stream: TextIO | None, nodes: Collection[str]) -> str:
    from nodeplan_tui.render.short_names import ShortNames
    from nodeplan_tui.render.text import terminal_text

    if not (stream and stream.isatty()):
        return terminal_text(document)
    has_colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    shown = ShortNames(nodes).in_document(document)
    return terminal_text(shown, os.get_terminal_size(stream.fileno()).columns, has_colour=has_colour)


def show_answer(
    output: str, title: str, target: "Target", document: "Document", nodes: Collection[str] = ()
) -> None:
    """A Document as text, markdown or html. It starts with its verdict; a page adds the cluster and time."""
    if output == "text":
        show(document, nodes)
    else:
        from nodeplan_tui.render.page import page_text

        write(page_text(output, title, target, document))


def json_text(content: Any) -> str:
    import msgspec

    # The standard encoder escapes every control character, but is slow when it also indents.
    text = json.dumps(content)
    try:
        return msgspec.json.format(text, indent=2)
    except msgspec.DecodeError:
        # Half a surrogate pair, as from a file name that is not UTF-8.
        return json.dumps(content, indent=2)


def show_json(content: Any) -> None:
    write(json_text(content) + "\n")


def say(message: str) -> None:
    _to_stderr(printable(message, keep_newlines=True) + "\n")


def _to_stderr(text: str) -> None:
    # There is nowhere left to report it.
    with suppress(OSError):
        click.echo(text, err=True, nl=False)


def _is_watched() -> bool:
    return bool(sys.stderr) and sys.stderr.isatty()


def warn(message: str) -> None:
    say(f"warning: {message}")


def complain(message: str) -> None:
    say(f"error: {message}")


def confirm(question: str) -> None:
    """Returns only if the write may go ahead."""
    if _lost:
        raise NodeplanError(
            "Nothing was changed: the plan could not be shown, so there is nothing to approve."
        )
    if not (sys.stdin and sys.stdin.isatty()):
        raise NodeplanError("Nothing was changed: without a terminal to ask on, a write needs --yes.")
    try:
        with _interruptible():
            is_approved = click.confirm(printable(question), default=False, err=True)
    except click.Abort:
        # The cursor is still behind the question.
        say("")
        raise
    if not is_approved:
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
    done, shown_at = 0, 0.0

    def advance() -> None:
        nonlocal done, shown_at
        done += 1
        if done == total or time.monotonic() - shown_at > _SECONDS_BETWEEN_REPAINTS:
            shown_at, filled = time.monotonic(), _BAR_WIDTH * min(done, total) // max(total, 1)
            _replace_line(f"{label}  [{'#' * filled:-<{_BAR_WIDTH}}]  {done}/{total}")

    try:
        yield advance
    finally:
        _replace_line("")


def interject(message: str) -> None:
    """`say`, in place of a progress bar's line. The bar comes back below with its next step."""
    _replace_line("")
    say(message)


def _replace_line(text: str) -> None:
    if _is_watched():
        _to_stderr(f"\r\x1b[K{printable(text)}")


@contextmanager
def activity(first: str) -> Iterator[Callable[[str], None]]:
    """A line on a terminal that says what work of unknown length is going on, and then goes."""
    from nodeplan_tui.cli.slow_reads import showing_slow_reads

    _replace_line(f"{first}…")
    try:
        with showing_slow_reads():
            yield lambda stage: _replace_line(f"{stage}…")
    finally:
        _replace_line("")
