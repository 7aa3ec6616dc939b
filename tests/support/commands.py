"""Running the command line, in this process or as a real one."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from io import BytesIO, StringIO, TextIOWrapper
from pathlib import Path
from unittest import mock

from nodeplan_tui.cli import run

SAMPLES = Path(__file__).parents[2] / "sample-clusters"
NODEPLAN = str(Path(sys.executable).with_name("nodeplan"))


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def nodeplan(*arguments, stdin=b""):
    """No stream is a terminal. It runs in a thread, so that async tests can call it too."""
    out, err = StringIO(), StringIO()
    with (
        redirect_stdout(out),
        redirect_stderr(err),
        mock.patch("sys.stdin", TextIOWrapper(BytesIO(stdin))),
        ThreadPoolExecutor(1) as thread,
    ):
        code = thread.submit(run, list(map(str, arguments))).result()
    assert "NODEPLAN_DEBUG" not in err.getvalue(), err.getvalue()
    return Ran(code, out.getvalue(), err.getvalue())


def installed(*arguments, stdin="", env=None, cwd=None):
    """The installed command as a process of its own, to its end. `env` is added to this process's."""
    ran = subprocess.run(
        [NODEPLAN, *map(str, arguments)],
        input=stdin,
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        cwd=cwd,
        capture_output=True,
        text=True,
    )
    assert "NODEPLAN_DEBUG" not in ran.stderr, ran.stderr
    return Ran(ran.returncode, ran.stdout, ran.stderr)


def start_nodeplan(*arguments, **options):
    """A real process, for signals and for what gets imported."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([NODEPLAN, *map(str, arguments)], text=True, **streams | options)
