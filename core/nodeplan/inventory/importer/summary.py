"""What an import did, for people and as JSON."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from nodeplan.errors import Location
from nodeplan.inventory.importer.reasons import LeftOut
from nodeplan.text import counted

_WIDTH = 100


@dataclass(frozen=True, slots=True)
class ImportSummary:
    file: Path
    nodes: int
    profiles: int
    pools: int
    doubtful: tuple[str, ...]
    """The keys of annotations left out because they may be secret, or a program's state."""
    left_out: tuple[LeftOut, ...]
    label_prefix: str
    cluster_id: str
    """Empty if the file has none."""
    warnings: tuple[str, ...]

    def __str__(self) -> str:
        parts = f"{counted(self.profiles, 'profile')} and {counted(self.pools, 'pool')}"
        return f"Imported {counted(self.nodes, 'node')} into {Location(self.file)}, with {parts}."

    def lines(self) -> Iterator[str]:
        yield str(self)
        if self.left_out:
            yield from ("", "Left out. To manage one of these keys, add it to the file.")
        for reason, same_reason in groupby(self.left_out, lambda each: each.reason):
            yield f"  {reason}:"
            for field, same_field in groupby(same_reason, lambda each: each.field):
                yield from textwrap.wrap(
                    ", ".join(each.key for each in same_field),
                    _WIDTH,
                    initial_indent=f"    {field:12}",
                    subsequent_indent=" " * 16,
                    break_long_words=False,
                    break_on_hyphens=False,
                )

    def as_json(self) -> dict[str, Any]:
        return {
            "version": 1,
            "file": str(self.file),
            "nodes": self.nodes,
            "profiles": self.profiles,
            "pools": self.pools,
            "doubtful": list(self.doubtful),
            "left_out": [
                each._asdict() | {"reason": str(each.reason), "rule": each.reason.rule.name.lower()}
                for each in self.left_out
            ],
            "label_prefix": self.label_prefix,
            "cluster_id": self.cluster_id or None,
            "warnings": list(self.warnings),
        }
