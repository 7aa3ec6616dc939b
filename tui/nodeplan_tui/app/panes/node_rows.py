"""Which nodes the list shows, and in what order. A changed node costs a search, not a sort."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from nodeplan.nodes.diff import NodeDiff
from nodeplan.text import printable
from nodeplan_tui.app.panes.node_columns import NAME, USUAL, ListColumn, Room
from nodeplan_tui.app.panes.node_filter import Only, Test, searched_keys
from nodeplan_tui.app.state.readings import Entry, Readings

_MOST_PLACED_ONE_BY_ONE = 200


class Row(NamedTuple):
    """What it takes to sort, filter and lay out. Cells are worked out only for the rows in sight."""

    rank: Any
    name: str
    plan: NodeDiff
    rooms: tuple[Room, ...]
    cells: str
    keys: str


class NodeRows:
    def __init__(self, plans: Mapping[str, NodeDiff], readings: Readings) -> None:
        self.columns: Sequence[ListColumn] = USUAL
        self.sorted_by = NAME
        self.is_descending = False
        self.only: Only | None = None
        self._plans, self._readings = plans, readings
        self._matches: Test | None = None
        self._rows: dict[str, Row] = {}
        self._shown: list[Row] = []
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
    def rooms(self) -> list[Room]:
        """Of each column's widest cell. Rows that the filter hides count, so that typing moves no column."""
        by_column = zip(*self._rooms, [(0, 0)] * len(self.columns), strict=True)
        return [(max(rooms)[0], max(brief for _, brief in rooms)) for rooms in by_column]

    @property
    def shared_suffix(self) -> str:
        """The domain, or the end of it, that all the names with a domain have in common."""
        shared = []
        for labels in zip(
            *(reversed(it.split(".")) for it in {domain for domain, _ in self._domains if domain}),
            strict=False,
        ):
            if len(set(labels)) > 1:
                break
            shared.append(f".{labels[0]}")
        return "".join(reversed(shared))

    @property
    def shortened_name_room(self) -> int:
        """With an ellipsis in place of the shared suffix."""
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
        index = bisect_left(self._shown, row[:2])
        return len(self._shown) - 1 - index if self.is_descending else index

    def update(self, names: Collection[str]) -> None:
        outdated = [self._rows[name] for name in names if name in self._rows]
        fresh = [self._row(self._plans[name]) for name in names if name in self._plans]
        self._rooms += Counter([row.rooms for row in fresh])
        self._rooms -= Counter([row.rooms for row in outdated])
        self._domains += Counter([_domain(row.name) for row in fresh])
        self._domains -= Counter([_domain(row.name) for row in outdated])
        self._replace(outdated, fresh)

    def rank_again(self, names: Iterable[str]) -> None:
        outdated = [self._rows[name] for name in names if name in self._rows]
        rank_of, readings = self.sorted_by.rank_of, self._readings
        self._replace(outdated, [Row(rank_of(Entry(row.plan, readings)), *row[1:]) for row in outdated])

    def set_columns(self, columns: Sequence[ListColumn]) -> None:
        self.columns = columns
        if self.sorted_by not in columns:
            self.sorted_by, self.is_descending = NAME, False
        self._rows, self._shown, self._rooms, self._domains = {}, [], Counter(), Counter()
        self.update(self._plans.keys())

    def sort_by(self, column: ListColumn) -> None:
        """Choosing the same column again reverses it."""
        if column is self.sorted_by:
            self.is_descending = not self.is_descending
        else:
            self.sorted_by, self.is_descending = column, column.largest_first
            # Ranks of two columns cannot be compared with each other.
            self._shown = []
            self.rank_again(self._rows)

    def set_filter(self, matches: Test | None, only: Only | None) -> None:
        self._matches, self.only = matches, only
        self._arrange()

    def _replace(self, outdated: Sequence[Row], fresh: Sequence[Row]) -> None:
        for row in outdated:
            del self._rows[row.name]
        self._rows.update({row.name: row for row in fresh})
        if not self._shown or len(outdated) + len(fresh) > 2 * _MOST_PLACED_ONE_BY_ONE:
            self._arrange()
            return
        for row in filter(self._passes, outdated):
            del self._shown[bisect_left(self._shown, row[:2])]
        for row in filter(self._passes, fresh):
            insort(self._shown, row)

    def _passes(self, row: Row) -> bool:
        return (not self.only or self.only.keeps(row.plan)) and (not self._matches or self._matches(row))

    def _arrange(self) -> None:
        rows = self._rows.values()
        self._shown = sorted(filter(self._passes, rows) if self.is_filtered else rows)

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
        rank = self.sorted_by.rank_of(entry)
        return Row(rank, plan.name, plan, shared, " ".join(words).lower(), searched_keys(plan))


def _domain(name: str) -> tuple[str, int]:
    """An IP address has none."""
    return "" if name.replace(".", "").isdigit() else name.partition(".")[2], len(name)
