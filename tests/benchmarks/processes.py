"""Running nodeplan and its peers as whole processes, away from the developer's own settings."""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from tests.support.commands import NODEPLAN
from tests.support.programs import find_program

_HERE = Path(__file__).parent
SENDER = [sys.executable, "-P", _HERE / "sender.py"]
RELAY = [sys.executable, "-P", _HERE / "relay.py"]


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str


class Runs(list):
    other = None
    """The runs of another checkout's command, if they took turns with these."""


class Nodeplan:
    """The command under test, and the one that `--against` names."""

    command = NODEPLAN
    other = None


class Home:
    """A private HOME, which is also the working folder."""

    def __init__(self, folder, kubeconfig=None):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.environment = {
            "HOME": str(folder),
            "TMPDIR": str(folder),
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "KUBECONFIG": str(kubeconfig or folder / "no-kubeconfig"),
        }

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def run(self, *command, exit_code=0):
        report, output, errors = (self.folder / name for name in ("stopwatch", "stdout", "stderr"))
        with output.open("wb") as stdout, errors.open("wb") as stderr:
            subprocess.run(
                [sys.executable, "-IS", _HERE / "stopwatch.py", report, *command],
                env=self.environment,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                check=True,
            )
        elapsed, peak, code = map(float, report.read_text().split())
        assert code == exit_code, f"{command} exited with {code:g}:\n{errors.read_text()[-2000:]}"
        return Run(elapsed, to_megabytes(peak), output.read_text())

    def nodeplan(self, *arguments, exit_code=0):
        return self.run(Nodeplan.command, *arguments, exit_code=exit_code)

    def kubectl(self, *arguments, exit_code=0):
        return self.run(find_program("kubectl"), *arguments, exit_code=exit_code)


def to_megabytes(kibibytes):
    return kibibytes * 1024 / 1e6


def find_k9s():
    installed_by_make = _HERE.parents[1] / ".tools" / "k9s" / "bin" / "k9s"
    return installed_by_make if installed_by_make.exists() else find_program("k9s")


class _Ours(NamedTuple):
    measure: Callable
    runs: int


def ours(measure, runs):
    """A contender that `--against` also runs with the other command, so its checks must hold for both."""
    return _Ours(measure, runs)


def _with_the_other(measure):
    with mock.patch.object(Nodeplan, "command", Nodeplan.other):
        return measure()


def interleave(*contenders):
    """Each is (function, runs). They take turns, and the order flips each round. Gives a list for each."""
    results, turns = [Runs() for _ in contenders], []
    for contender, found in zip(contenders, results, strict=True):
        measure, runs = contender
        turns.append((measure, runs, found))
        if isinstance(contender, _Ours) and Nodeplan.other:
            found.other = Runs()
            turns.append((partial(_with_the_other, measure), runs, found.other))
    for round_number in range(max(runs for _, runs in contenders)):
        for measure, runs, found in reversed(turns) if round_number % 2 else turns:
            if round_number < runs:
                found.append(measure())
    return results
