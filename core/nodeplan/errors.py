"""The errors that a person is meant to read. Anything else that is raised is a bug."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from nodeplan.text import counted


class NodeplanError(Exception):
    """The root of every expected failure. Its text gives the cause and, where there is one, the fix."""

    title = "Error"


class Location(NamedTuple):
    file: Path
    line: int = 0
    """Counted from 1; 0 stands for the file as a whole."""

    def __str__(self) -> str:
        try:
            shown = self.file.relative_to(Path.cwd())
        except (ValueError, OSError):
            # It lies elsewhere, or the working folder is gone.
            shown = self.file
        return f"{shown}:{self.line}" if self.line else str(shown)


class Problem(NamedTuple):
    """Something wrong at one place in a file."""

    location: Location
    message: str

    def __str__(self) -> str:
        return f"{self.location}: {self.message}"


class InputError(NodeplanError):
    """Every problem found in the files that were read, in file order."""

    title = "Problem in the files"
    _MOST_SHOWN = 100

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(sorted(dict.fromkeys(problems), key=lambda problem: problem.location))
        lines = [str(problem) for problem in self.problems[: self._MOST_SHOWN]]
        if hidden := len(self.problems) - len(lines):
            lines.append(f"… and {counted(hidden, 'more problem')}")
        super().__init__("\n".join(lines))

    @classmethod
    def at(cls, location: Location, message: str) -> "InputError":
        return cls([Problem(location, message)])
