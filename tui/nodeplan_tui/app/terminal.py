"""What the app needs of its terminal. Nothing here imports Textual."""

import codecs
import io
import os
import sys
from typing import TYPE_CHECKING

from nodeplan.errors import NodeplanError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class _Output(io.FileIO):
    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            return super().write(data)
        except OSError:
            return memoryview(data).nbytes


def is_terminal_gone() -> bool:
    """A terminal that has hung up no longer counts as one. By descriptor: Textual replaces the streams."""
    return not (os.isatty(0) and os.isatty(2))


def require_terminal() -> None:
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr and sys.stderr.isatty()):
        raise NodeplanError("The app needs a terminal. In a script, use nodeplan plan or nodeplan apply.")
    if codecs.lookup(sys.stderr.encoding).name != "utf-8":
        raise NodeplanError(
            f"The app needs a terminal that takes UTF-8, not {sys.stderr.encoding}. "
            "Set LC_ALL=C.UTF-8, and unset PYTHONIOENCODING."
        )


def outlive_the_terminal() -> None:
    """After a hang-up, Textual's writer would die, and the app would block on its queue in mid-apply."""
    output = io.BufferedWriter(_Output(sys.stderr.fileno(), "w", closefd=False))
    sys.__stderr__ = io.TextIOWrapper(output, "utf-8", "backslashreplace")  # type: ignore[misc]
