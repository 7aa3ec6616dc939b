"""What a YAML file is read into: dicts, lists and text that remember their lines."""

from collections.abc import Iterable
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

from nodeplan.errors import Location


class Plain(str):
    """A scalar without quotes. It is text as typed until a reader gives it another meaning."""

    __slots__ = ()


class Dialect(Enum):
    """Whose rules apply, where YAML's readers disagree."""

    STANDARD = auto()
    """A mapping's own keys win over merged ones, and an anchor lasts to the end of the file."""
    KUBECTL = auto()
    """What comes later in a mapping wins, merged or not, and an anchor ends with its document."""


class YamlMap(dict[str, Any]):
    __slots__ = ("line", "lines")
    line: int
    lines: dict[str, int]
    """The line of each key."""


class YamlList(list[Any]):
    __slots__ = ("line", "lines")
    line: int
    lines: list[int]
    """The line of each item."""


class Document(NamedTuple):
    """A part of a file: a whole YAML document, or a value inside one."""

    content: Any
    file: Path
    line: int

    @property
    def location(self) -> Location:
        return Location(self.file, self.line)

    def at(self, *path: str | int) -> "Document":
        """The value at a path. Where the path leads nowhere: None, at the last line that it reached."""
        content, line = self.content, self.line
        for step in path:
            if isinstance(content, YamlMap) and step in content:
                content, line = content[str(step)], content.lines[str(step)]
            elif isinstance(content, YamlList) and isinstance(step, int) and step < len(content):
                content, line = content[step], content.lines[step]
            else:
                return Document(None, self.file, line)
        return Document(content, self.file, line)

    def items(self) -> Iterable["Document"]:
        """The items of a list; none for anything else."""
        if not isinstance(self.content, YamlList):
            return ()
        return (
            Document(item, self.file, line)
            for item, line in zip(self.content, self.content.lines, strict=True)
        )


_NULL_SPELLINGS = frozenset({"", "~", "null", "Null", "NULL"})


def is_null(value: object) -> bool:
    return value is None or (type(value) is Plain and value in _NULL_SPELLINGS)
