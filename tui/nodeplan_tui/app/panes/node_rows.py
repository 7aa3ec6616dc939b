"""Which nodes the list shows, and in what order. A changed node costs a search, not a sort."""

import re
from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from nodeplan.kube.selectors import Selector
from nodeplan.nodes.diff import NodeDiff
from nodeplan.text import printable
from nodeplan_tui.app.panes.node_columns import NAME, USUAL, Column, needs_attention

_IS_SELECTOR = re.compile(r"^-l\b|[=<>]|\s(not)?in\s*\(")
_MOST_PLACED_ONE_BY_ONE = 100


class Row(NamedTuple):
    rank: Any
    name: str
    plan: NodeDiff
    cells: tuple[str, ...]
    searched: str


def parse_filter(text: str) -> Callable[[Row], bool]:
    """A label selector, or tests that must all hold: `word`, `this|that` or `!word`. Raises ValueError."""
    if _IS_SELECTOR.search(text := text.strip()):
        selector = Selector.parse(text.removeprefix("-l"))
        return lambda row: row.plan.live is not None and selector.matches(row.plan.live.labels)
    tests = [
        (re.compile("|".join(map(re.escape, choices))).search, word.startswith("!"))
        for word in text.lower().split()
        if (choices := list(filter(None, word.removeprefix("!").split("|"))))
    ]
    if len(tests) == 1:
        # The usual case, spared a generator for each row.
        search, is_negated = tests[0]
        return lambda row: (search(row.searched) is None) is is_negated
    return lambda row: all((search(row.searched) is None) is is_negated for search, is_negated in tests)


def filter_hint(text: str) -> str:
    """The likely reason that a filter keeps no node."""
    if _IS_SELECTOR.search(text):
        return "A selector is matched against live labels, and needs each key with its prefix."
    return "Words are matched as plain text, and this|that matches either."


class NodeRows:
    def __init__(self, plans: Mapping[str, NodeDiff]) -> None:
        self.columns: Sequence[Column] = USUAL
        self.sorted_by = NAME
        self.is_descending = False
        self.only_drift = False
        self._plans = plans
        self._matches: Callable[[Row], bool] | None = None
        self._rows: dict[str, Row] = {}
        self._shown: list[Row] = []
        self._cell_lengths = [Counter[int]() for _ in USUAL]

    def __len__(self) -> int:
        return len(self._shown)

    def __getitem__(self, index: int) -> Row:
        return self._shown[-1 - index if self.is_descending else index]

    @property
    def names(self) -> list[str]:
        return [row.name for row in self._shown]

    @property
    def widths(self) -> list[int]:
        """Of each column's longest cell. Rows that the filter hides count, so that typing moves no column."""
        return [max(lengths, default=0) for lengths in self._cell_lengths]

    @property
    def is_filtered(self) -> bool:
        return self.only_drift or self._matches is not None

    def index_of(self, name: str) -> int | None:
        row = self._rows.get(name)
        if row is None or not self._passes(row):
            return None
        index = bisect_left(self._shown, row[:2])
        return len(self._shown) - 1 - index if self.is_descending else index

    def update(self, names: Collection[str]) -> None:
        is_few = len(names) <= _MOST_PLACED_ONE_BY_ONE
        fresh = [self._row(self._plans[name]) for name in names if name in self._plans]
        outdated = [self._rows.pop(name) for name in names if name in self._rows]
        for old in outdated:
            if is_few and self._passes(old):
                del self._shown[bisect_left(self._shown, old[:2])]
        for row in fresh:
            self._rows[row.name] = row
            if is_few and self._passes(row):
                insort(self._shown, row)
        for index, lengths in enumerate(self._cell_lengths):
            lengths += Counter([len(row.cells[index]) for row in fresh])
            lengths -= Counter([len(row.cells[index]) for row in outdated])
        if not is_few:
            self._arrange()

    def set_columns(self, columns: Sequence[Column]) -> None:
        self.columns, self._cell_lengths = columns, [Counter() for _ in columns]
        if self.sorted_by not in columns:
            self.sorted_by, self.is_descending = NAME, False
        self._rows, self._shown = {}, []
        self.update(self._plans.keys())

    def sort_by(self, column: Column) -> None:
        """Choosing the same column again reverses it."""
        self.is_descending = column is self.sorted_by and not self.is_descending
        if column is not self.sorted_by:
            self.sorted_by = column
            index, rank = self.columns.index(column), column.rank
            self._rows = {
                name: Row(rank(plan) if rank else cells[index], name, plan, cells, searched)
                for _, name, plan, cells, searched in self._rows.values()
            }
            self._arrange()

    def set_filter(self, matches: Callable[[Row], bool] | None, *, only_drift: bool) -> None:
        self._matches, self.only_drift = matches, only_drift
        self._arrange()

    def _passes(self, row: Row) -> bool:
        return (not self.only_drift or needs_attention(row.plan)) and (
            not self._matches or self._matches(row)
        )

    def _arrange(self) -> None:
        rows = self._rows.values()
        self._shown = sorted(filter(self._passes, rows) if self.is_filtered else rows)

    def _row(self, plan: NodeDiff) -> Row:
        cells = tuple([printable(column.text(plan)) for column in self.columns])
        words = [cell for cell, column in zip(cells, self.columns, strict=True) if not column.is_number]
        rank = (self.sorted_by.rank or self.sorted_by.text)(plan)
        return Row(rank, plan.name, plan, cells, " ".join(words).lower())
