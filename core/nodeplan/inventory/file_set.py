"""The files of one inventory, as they are read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from nodeplan.errors import InputError, Problem
from nodeplan.files.disk import digest, read_bytes
from nodeplan.files.tree import Document
from nodeplan.files.yaml_reader import parse_yaml
from nodeplan.inventory.truncation import check_ending


@dataclass(frozen=True, slots=True)
class FileSet:
    main: Path
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    digests: dict[Path, bytes] = field(default_factory=dict)

    def read(self, file: Path) -> list[Document]:
        content = read_bytes(file)
        self.digests[file] = digest(content)
        check_ending(content, file, self.problems, self.warnings)
        return parse_yaml(content, file, self.problems)


def is_unchanged(digests: Mapping[Path, bytes]) -> bool:
    try:
        return all(digest(read_bytes(file)) == was for file, was in digests.items())
    except InputError:
        return False
