"""Which nodes the list shows, and in what order. A changed node costs a search, not a sort."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any

from msgspec import Struct

from nodeplan.inventory.diff.node_diff import NodeDiff
from nodeplan.text import numeric_order, printable
from nodeplan_tui.app.panes.node_columns import NAME, USUAL, ListColumn, Room
from nodeplan_tui.app.panes.node_filter import Only, Test, searched_keys
from nodeplan_tui.app.state.readings import Entry, Readings

_MOST_PLACED_ONE_BY_ONE = 200
_place = attrgetter("rank", "order")


class Row(Struct, gc=False):
    """What it takes to sort, filter and lay out. Cells are worked out only for the rows in sight."""

    rank: Any
    order: str
    """Among equals."""
    name: str
    plan: NodeDiff
    rooms: tuple[Room, ...]
    cells: str
    keys: str
    is_overloaded: bool


class NodeRows:
    def __init__(self, plans: Mapping[str, NodeDiff], readings: Readings) -> None:
        self.columns: Sequence[ListColumn] = USUAL
        self.sorted_by = NAME
        self.is_descending = False
        self.only: Only | None = None
        self._plans, self._readings = plans, readings
        self._matches: Test | None = None
        self._rows: dict[str, Row] = {}
        self._sorted: list[Row] = []
        self._shown: list[Row] = []
        """The rows that pass the filter."""
        self._rooms = Counter[tuple[Room, ...]]()
        self._shared_rooms: dict[tuple[Room, ...], tuple[Room, ...]] = {}
        self._domains = Counter[tuple[str, int]]()
        """With the length of the name."""

    def __len__(self) -> int:
        return len(self._shown)

    def __getitem__(self, index: int) -> Row:
        return self._shown[-1 - index if self.is_descending else index]

    @property
    def names(self) -> list[str]:
        return [row.name for row in self._shown]

    @property
    def every(self) -> Collection[Row]:
        """With those that the filter hides."""
        return self._rows.values()

    @property
    def rooms(self) -> list[Room]:
        """Each column's widest cell. Hidden rows count, so that typing moves no column."""
        by_column = zip(*self._rooms, [(0, 0)] * len(self.columns), strict=True)
        return [(max(rooms)[0], max(brief for _, brief in rooms)) for rooms in by_column]

    @property
    def shared_suffix(self) -> str:
        """The domain, or the end of it, that all the names with a domain have in common."""
        shared = []
        for labels in zip(
            *(reversed(name.split(".")) for name in {domain for domain, _ in self._domains if domain}),
            strict=False,
        ):
            if len(set(labels)) > 1:
                break
            shared.append(f".{labels[0]}")
        return "".join(reversed(shared))

    @property
    def shortened_name_room(self) -> int:
        """The name, with an ellipsis in place of the shared suffix."""
        saved = max(len(self.shared_suffix) - 1, 0)
        return max((length - saved if domain else length for domain, length in self._domains), default=0)

    @property
    def is_filtered(self) -> bool:
        return self.only is not None or self._matches is not None

    def entry(self, plan: NodeDiff) -> Entry:
        return Entry(plan, self._readings)

    def index_of(self, name: str) -> int | None:
        row = self._rows.get(name)
        if row is None or not self._passes(row):
            return None
        index = _index_in(self._shown, row)
        return len(self._shown) - 1 - index if self.is_descending else index

    def update(self, names: Collection[str]) -> None:
        outdated = [self._rows[name] for name in names if name in self._rows]
        fresh = [self._row(self._plans[name]) for name in names if name in self._plans]
        self._rooms += Counter([row.rooms for row in fresh])
        self._rooms -= Counter([row.rooms for row in outdated])
        self._domains += Counter([_domain(row.name) for row in fresh])
        self._domains -= Counter([_domain(row.name) for row in outdated])
        for row in outdated:
            del self._rows[row.name]
        self._rows.update({row.name: row for row in fresh})
        if max(len(outdated), len(fresh)) > _MOST_PLACED_ONE_BY_ONE:
            self._sort()
            return
        for row in outdated:
            self._take_out(row)
        for row in fresh:
            self._put_in(row)

    def rank_again(self, names: Collection[str]) -> None:
        rows = [self._rows[name] for name in names if name in self._rows]
        if len(rows) > _MOST_PLACED_ONE_BY_ONE:
            self._rank(rows)
            self._sort()
            return
        for row in rows:
            self._take_out(row)
            self._rank([row])
            self._put_in(row)

    def set_columns(self, columns: Sequence[ListColumn]) -> None:
        self.columns = columns
        if self.sorted_by not in columns:
            self.sorted_by, self.is_descending = NAME, False
        self._rows, self._rooms, self._domains = {}, Counter(), Counter()
        self._sort()
        self.update(self._plans.keys())

    def sort_by(self, column: ListColumn) -> None:
        """Choosing the same column again reverses it."""
        if column is self.sorted_by:
            self.is_descending = not self.is_descending
        else:
            self.sorted_by, self.is_descending = column, column.largest_first
            self._rank(self._rows.values())
            self._sort()

    def set_filter(self, matches: Test | None, only: Only | None) -> None:
        self._matches, self.only = matches, only
        self._filter()

    def _rank(self, rows: Iterable[Row]) -> None:
        rank_of, readings = self.sorted_by.rank_of, self._readings
        for row in rows:
            row.rank = row.order if self.sorted_by is NAME else rank_of(Entry(row.plan, readings))

    def _take_out(self, row: Row) -> None:
        del self._sorted[_index_in(self._sorted, row)]
        if self._passes(row):
            del self._shown[_index_in(self._shown, row)]

    def _put_in(self, row: Row) -> None:
        insort(self._sorted, row, key=_place)
        if self._passes(row):
            insort(self._shown, row, key=_place)

    def _passes(self, row: Row) -> bool:
        return (not self.only or self.only.keeps(row)) and (not self._matches or self._matches(row))

    def _sort(self) -> None:
        # Two stable sorts are quicker than one by pairs.
        self._sorted = sorted(sorted(self._rows.values(), key=attrgetter("order")), key=attrgetter("rank"))
        self._filter()

    def _filter(self) -> None:
        self._shown = list(filter(self._passes, self._sorted) if self.is_filtered else self._sorted)

    def _row(self, plan: NodeDiff) -> Row:
        entry, words, rooms = self.entry(plan), [], []
        for column in self.columns:
            if not (plan.live or column.is_declared):
                rooms.append((0, 0))
            elif column.room:
                rooms.append(column.room(entry))
            else:
                words.append(text := printable(column.text(entry)))
                rooms.append((len(text), len(column.brief(entry) if column.brief else text)))
        shared = self._shared_rooms.setdefault(key := tuple(rooms), key)
        order = numeric_order(plan.name)
        rank = order if self.sorted_by is NAME else self.sorted_by.rank_of(entry)
        return Row(
            rank,
            order,
            plan.name,
            plan,
            shared,
            " ".join(words).lower(),
            searched_keys(plan),
            entry.is_overloaded,
        )


def _index_in(rows: Sequence[Row], row: Row) -> int:
    return bisect_left(rows, _place(row), key=_place)


def _domain(name: str) -> tuple[str, int]:
    """An IP address has none."""
    return "" if name.replace(".", "").isdigit() else name.partition(".")[2], len(name)
