"""The command line, a file a command. A command's heavy imports stay inside its function."""

import gc
import os
import sys
from contextlib import suppress
from io import TextIOWrapper

import click

from nodeplan.errors import NodeplanError
from nodeplan_tui.cli.commands import nodeplan
from nodeplan_tui.cli.output import ERROR, complain, say


def main() -> None:
    # With the default threshold, collecting takes longer than reading a large inventory.
    gc.set_threshold(100_000, 20, 20)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    code = run(sys.argv[1:])
    # Spares the last collection, which would walk all that was read.
    gc.freeze()
    sys.exit(code)


def run(arguments: list[str]) -> int:
    """The exit code: 1 only ever means that `plan` found changes."""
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
    except Exception as error:  # noqa: BLE001 - a bug must exit with 2, not 1
        if os.environ.get("NODEPLAN_DEBUG"):
            sys.excepthook(*sys.exc_info())
        with suppress(OSError):
            complain(
                f"unexpected {type(error).__name__}: {error}. NODEPLAN_DEBUG=1 shows where it came from."
            )
    return ERROR
