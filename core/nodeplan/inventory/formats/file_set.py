"""The files of one inventory, as they are read."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from nodeplan.errors import Problem
from nodeplan.files.disk import digest, read_bytes, read_file
from nodeplan.files.search import search
from nodeplan.files.tree import Document
from nodeplan.files.yaml_reader import parse_yaml
from nodeplan.inventory.entries.truncation import check_ending
from nodeplan.inventory.locate import YAML_SUFFIXES
from nodeplan.inventory.sources import Search, Sources


@dataclass(frozen=True, slots=True)
class FileSet:
    main: Path
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    _digests: dict[str, str] = field(default_factory=dict)
    _searches: list[Search] = field(default_factory=list)

    @property
    def sources(self) -> Sources:
        return Sources(dict(self._digests), tuple(self._searches), str(self.main))

    def find(self, folder: Path, pattern: str = "") -> list[Path]:
        files = search(folder, pattern, YAML_SUFFIXES).files
        self._searches.append(Search(str(folder), pattern, tuple(map(str, files))))
        return files

    def read(self, file: Path) -> list[Document]:
        if file == self.main and not os.path.isfile(file):  # noqa: PTH113 - never raises
            # A pipe given as the PATH can be read only once, so it has no digest to check later.
            content = read_bytes(file)
        else:
            content = read_file(file)
            self._digests[str(file)] = digest(content).hex()
        check_ending(content, file, self.problems, self.warnings)
        return parse_yaml(content, file, self.problems)
