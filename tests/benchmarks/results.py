"""Figures, their targets, and the Markdown table."""

import math
import statistics
from dataclasses import dataclass, replace

TARGET_NODES = 5000
HEADING = "| Work | Size | nodeplan | Beside | Its figure | Ratio | Target | Result |\n" + "|---" * 8 + "|"


@dataclass(frozen=True)
class Figure:
    samples: list[float]
    unit: str = "s"
    is_p95: bool = False

    @property
    def value(self):
        if self.is_p95:
            return sorted(self.samples)[math.ceil(0.95 * len(self.samples)) - 1]
        return statistics.median(self.samples)

    def __str__(self):
        value, count = f"{_rounded(self.value)} {self.unit}", len(self.samples)
        low, high = _rounded(min(self.samples)), _rounded(max(self.samples))
        if self.is_p95:
            return f"p95 {value} (median {_rounded(statistics.median(self.samples))}, max {high}, n={count})"
        return f"{value} ({low} to {high}, n={count})" if count > 1 else f"{value} (n=1)"


@dataclass(frozen=True)
class Row:
    work: str
    size: str
    ours: Figure
    peer: str = ""
    theirs: Figure | None = None
    most_ratio: float | None = None
    most: float | None = None
    """A limit on our own figure, in its unit."""
    shows_growth: bool = False

    def __str__(self):
        ratio = self.ours.value / self.theirs.value if self.theirs else None
        target, is_met = "", None
        if self.most_ratio:
            target, is_met = f"ratio ≤ {self.most_ratio:g}", ratio <= self.most_ratio
        elif self.most:
            target, is_met = f"≤ {self.most:g} {self.ours.unit}", self.ours.value <= self.most
        verdict = {None: "", True: "met", False: "**missed**"}[is_met]
        cells = [
            self.work,
            self.size,
            self.ours,
            self.peer,
            self.theirs or "",
            _ratio(ratio),
            target,
            verdict,
        ]
        return f"| {' | '.join(map(str, cells))} |"

    def without_target(self):
        return replace(self, most_ratio=None, most=None)


def seconds(runs):
    return Figure([run.seconds for run in runs])


def megabytes(runs):
    return Figure([run.megabytes for run in runs], "MB")


def growth(small_rows, large_rows, factor):
    """Linear at worst: `factor` times the input may cost `factor` times as much."""
    before = {row.work: row for row in small_rows if row.shows_growth}
    return [
        Row(f"Growth: {row.work}", row.size, row.ours, f"at {small.size}", small.ours, factor)
        for row in large_rows
        if row.shows_growth and (small := before.get(row.work))
    ]


def table(rows):
    return "\n".join([HEADING, *map(str, rows)])


def _ratio(ratio):
    if ratio is None:
        return ""
    return f"{ratio:.3f} (1/{_rounded(1 / ratio)})" if ratio < 0.6 else f"{ratio:.2f}"


def _rounded(number):
    return f"{number:,.{0 if number >= 100 else 1 if number >= 10 else 2}f}"
