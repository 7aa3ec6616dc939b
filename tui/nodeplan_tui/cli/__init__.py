"""The command line, a file a command. A command's heavy imports stay inside its function."""

import gc
import os
import sys
from contextlib import suppress
from io import TextIOWrapper

import click

from nodeplan.cluster.backend.live.startup import skip_unused_client_modules
from nodeplan.errors import NodeplanError
from nodeplan_tui.cli.commands import nodeplan
from nodeplan_tui.cli.output import ERROR, complain, say, take_output_error
from nodeplan_tui.cli.signals import stop_alike


def main() -> None:
    # With the default threshold, collecting takes longer than reading a large inventory.
    gc.set_threshold(100_000, 20, 20)
    # A thread that reads the inventory would otherwise hold up each reply for 5 ms.
    sys.setswitchinterval(0.0005)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    stop_alike()
    skip_unused_client_modules()
    code = run(sys.argv[1:])
    try:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
    except OSError:
        # Python would try again on its way out, and then exit with 120.
        os._exit(ERROR)
    # Spares the last collection, which would walk all that was read.
    gc.freeze()
    sys.exit(code)


def run(arguments: list[str]) -> int:
    """The exit code: 1 is only ever an answer, such as that `plan` found changes."""
    # Even the report of an error can fail, on a closed pipe or by a second Ctrl-C.
    with suppress(OSError, KeyboardInterrupt):
        code = _run(arguments)
        if not (lost := take_output_error()):
            return code
        if not isinstance(lost, BrokenPipeError):
            complain(f"The output could not be written: {lost.strerror}.")
    return ERROR


def _run(arguments: list[str]) -> int:
    try:
        return int(nodeplan.main(arguments, standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
    except NodeplanError as error:
        complain(str(error))
    except (click.Abort, KeyboardInterrupt):
        say("Interrupted.")
    except SystemExit as stop:
        # Click exits by itself after shell completion, and with 1 when the reader of a pipe has gone.
        return ERROR if stop.code else 0
    except BaseException as error:  # noqa: BLE001 - a bug must exit with 2, not 1
        if os.environ.get("NODEPLAN_DEBUG"):
            sys.excepthook(*sys.exc_info())
        complain(f"unexpected {type(error).__name__}: {error}. NODEPLAN_DEBUG=1 shows where it came from.")
    return ERROR
