"""Figures, their targets, and the Markdown table."""

import math
import statistics
from dataclasses import dataclass, replace

_HEADINGS = ["Work", "Size", "nodeplan", "Beside", "Its figure", "Ratio", "Target", "Result"]


@dataclass(frozen=True)
class Figure:
    samples: list[float]
    unit: str = "s"
    is_p95: bool = False
    other: "Figure | None" = None
    """The same of the command that `--against` names."""

    @classmethod
    def of(cls, runs, value, unit="s"):
        other = getattr(runs, "other", None)
        return cls([value(run) for run in runs], unit, other=other and cls.of(other, value, unit))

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
    least: float | None = None

    def cells(self):
        ratio = self.ours.value / self.theirs.value if self.theirs else None
        target, is_met = "", None
        if self.most_ratio:
            target, is_met = f"ratio ≤ {self.most_ratio:g}", ratio <= self.most_ratio
        elif self.most:
            target, is_met = f"≤ {self.most:g} {self.ours.unit}", self.ours.value <= self.most
        elif self.least:
            target, is_met = f"≥ {self.least:g} {self.ours.unit}", self.ours.value >= self.least
        verdict = {None: "", True: "met", False: "**missed**"}[is_met]
        return [
            self.work,
            self.size,
            self.ours,
            self.peer,
            self.theirs or "",
            _ratio(ratio),
            target,
            verdict,
        ]

    def cells_against_the_other(self):
        other = self.ours.other
        return [other, _ratio(self.ours.value / other.value)] if other else ["", ""]

    def without_target(self):
        return replace(self, most_ratio=None, most=None, least=None)


def seconds(runs):
    return Figure.of(runs, lambda run: run.seconds)


def megabytes(runs):
    return Figure.of(runs, lambda run: run.megabytes, "MB")


def growth(small_rows, large_rows, factor):
    """Linear at worst: `factor` times the input may cost `factor` times as much."""
    before = {row.work: row for row in small_rows if row.shows_growth}
    return [
        Row(f"Growth: {row.work}", row.size, row.ours, f"at {small.size}", small.ours, factor)
        for row in large_rows
        if row.shows_growth and (small := before.get(row.work))
    ]


def table(rows):
    lines = [_HEADINGS, *(row.cells() for row in rows)]
    if any(row.ours.other for row in rows):
        more = [["The other checkout", "Ratio to it"], *(row.cells_against_the_other() for row in rows)]
        lines = [line + added for line, added in zip(lines, more, strict=True)]
    lines.insert(1, ["---"] * len(lines[0]))
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _ratio(ratio):
    if ratio is None:
        return ""
    return f"{ratio:.3f}" if ratio < 0.2 else f"{ratio:.2f}"


def _rounded(number):
    return f"{number:,.{0 if number >= 100 else 1 if number >= 10 else 2}f}"
