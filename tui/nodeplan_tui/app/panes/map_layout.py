"""The map as lines: zones across, pools down, and the largest tiles with which all nodes fit."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from nodeplan.cluster.health.load import gpus_in
from nodeplan.kube.scope import short_name
from nodeplan.kube.topology import instance_type_of, pool_of, zone_of
from nodeplan.text import counted, numeric_order, printable
from nodeplan_tui.app.panes.map_marks import Mark, Shown
from nodeplan_tui.render.document import Span, Tone, bar, load_tone, percent
from nodeplan_tui.render.text import clipped, padded

Styled = list[tuple[str, str]]
"""Spans whose styles may have a background."""
_RESOURCES = ("cpu", "memory")
_COLUMN_GAP, _NARROWEST_COLUMN, _WIDEST_TILE = 2, 10, 38
_TINTS = {
    Tone.GOOD: "$success",
    Tone.CAUTION: "$warning",
    Tone.BAD: "$error",
    Tone.ALARM: "$error",
    Tone.KEY: "$primary",
}
_CURSOR = "bold reverse $foreground"


class Tile(NamedTuple):
    """A node as it was at one moment, so that a thread can lay it out."""

    name: str
    zone: str
    pool: str
    mark: Mark
    requested: tuple[int, ...] | None
    allocatable: tuple[int, ...]
    fullest: float | None
    about: str
    counts: bool

    @classmethod
    def of(cls, shown: Shown) -> "Tile":
        node, fullness, mark, counts = shown
        whole, taken, _ = fullness
        facts = [counted(taken["pods"], "pod")] if taken and "pods" in taken else []
        facts += [f"{gpus_in(taken)}/{gpus} GPU"] if taken and (gpus := gpus_in(whole)) else []
        return cls(
            node.name,
            zone_of(node),
            pool_of(node),
            mark,
            None if taken is None else tuple(taken.get(each, 0) for each in _RESOURCES),
            tuple(whole.get(each, 0) for each in _RESOURCES),
            fullness.fullest_share,
            " · ".join(filter(None, [*facts, instance_type_of(node)])),
            counts,
        )


class _Size(NamedTuple):
    width: int
    """The least."""
    height: int
    across: int = 1
    """With the next, the gap to the following tile."""
    down: int = 0


def _shares_of(tiles: Collection[Tile]) -> list[float | None]:
    """Of cpu and of memory. Unknown if that of any tile is."""
    known = [tile.requested for tile in tiles if tile.requested is not None]
    wholes = [sum(tile.allocatable[at] for tile in tiles) for at in range(len(_RESOURCES))]
    return [
        sum(each[at] for each in known) / whole if whole and len(known) == len(tiles) else None
        for at, whole in enumerate(wholes)
    ]


def load_spans(tiles: Collection[Tile]) -> list[Span]:
    spans: list[Span] = []
    for name, share in zip(("cpu", "mem"), _shares_of(tiles), strict=True):
        spans += [] if share is None else [(f"  {name} ", Tone.MUTED), (percent(share), load_tone(share))]
    return spans


def _totals(title: str, tiles: Sequence[Tile], width: int) -> list[Span]:
    """As much as fits: the title, then the load, then the number of nodes."""
    load = load_spans([tile for tile in tiles if tile.counts])
    heading, nodes = (
        (clipped(printable(title), width), Tone.HEADING),
        (f"  {counted(len(tiles), 'node')}", Tone.MUTED),
    )
    forms = ([heading, nodes, *load], [heading, *load], [heading, *load[:2]], [heading])
    return next(form for form in forms if sum(len(text) for text, _ in form) <= width or len(form) == 1)


class MapLayout:
    def __init__(self, tiles: Iterable[Tile], width: int, height: int) -> None:
        """The `height` is what lies below the zones' heading."""
        self.tiles = sorted(tiles, key=lambda tile: numeric_order(tile.name))
        self.legend = sorted(Counter(tile.mark for tile in self.tiles).items())
        self._groups: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for index, tile in enumerate(self.tiles):
            self._groups[tile.pool][tile.zone].append(index)
        self._zones = sorted({tile.zone for tile in self.tiles}, key=_unnamed_last) or [""]
        self._column = max((width + _COLUMN_GAP) // len(self._zones) - _COLUMN_GAP, _NARROWEST_COLUMN)
        self.width = (self._column + _COLUMN_GAP) * len(self._zones) - _COLUMN_GAP
        self._choose_size(height)
        self.bands: list[list[int]] = []
        """The tiles that stand side by side, from the left."""
        self.places: dict[int, tuple[int, int]] = {}
        """Each tile's band, and its distance from the left."""
        self._tops: list[int] = []
        self._lines: list[list[Span] | tuple[int, int]] = []
        """A heading, or a band with one of its lines."""
        self._arrange()
        self.heading = self._zones_heading()

    @property
    def height(self) -> int:
        return len(self._lines)

    def lines_of(self, index: int) -> range:
        """With the line above, which may name the pool."""
        top = self._tops[self.places[index][0]]
        return range(max(top - 1, 0), top + self._size.height)

    def neighbour(self, index: int, right: int, down: int) -> int:
        band, x = self.places[index]
        if right:
            row = self.bands[band]
            return row[max(0, min(row.index(index) + right, len(row) - 1))]
        row = self.bands[max(0, min(band + down, len(self.bands) - 1))]
        return min(row, key=lambda other: abs(self.places[other][1] - x))

    def tile_at(self, x: int, y: int) -> int | None:
        line = self._lines[y] if 0 <= y < self.height else []
        row = self.bands[line[0]] if isinstance(line, tuple) else ()
        return next((index for index in row if 0 <= x - self.places[index][1] < self.tile_width), None)

    def line(self, y: int, cursor: int, marks: Collection[str]) -> Styled:
        if isinstance(line := self._lines[y], list):
            return list(line)
        spans: Styled = []
        end = 0
        for index in self.bands[line[0]]:
            x, tile = self.places[index][1], self.tiles[index]
            gap = [(" " * (x - end), Tone.PLAIN.value)] if x > end else []
            for text, style in (*gap, *self._drawn(tile, line[1], index == cursor, tile.name in marks)):
                # Thousands of cells paint in time only as runs.
                if spans and (
                    spans[-1][1] == style
                    or (self._size.width == 1 and text.isspace() and spans[-1][1] != _CURSOR)
                ):
                    spans[-1] = spans[-1][0] + text, spans[-1][1]
                else:
                    spans.append((text, style))
            end = x + self.tile_width
        return spans

    def _choose_size(self, height: int) -> None:
        name = min(max((len(short_name(tile.name)) for tile in self.tiles), default=0), 24)
        sizes = (
            _Size(max(name + 4, 20), 4, down=1),
            _Size(max(name + 4, 20), 3, down=1),
            _Size(name + 7, 1),
            _Size(5, 1),
            _Size(1, 1),
            _Size(1, 1, across=0),
        )
        forms = [(size, spacing) for size in sizes if size.width <= self._column for spacing in (1, 0)]
        self._size, self._spacing = next(
            (form for form in forms if self._height_of(*form) <= height), forms[-1]
        )
        self._across, self.tile_width = self._most_across(self._size), self._size.width
        if self._size.width > 5:
            most = max((len(each) for zones in self._groups.values() for each in zones.values()), default=1)
            room = (self._column + 1) // min(self._across, most) - 1
            self.tile_width = max(min(room, _WIDEST_TILE), self._size.width)

    def _most_across(self, size: _Size) -> int:
        return (self._column + size.across) // (size.width + size.across)

    def _height_of(self, size: _Size, spacing: int) -> int:
        across = self._most_across(size)
        bands = [math.ceil(max(map(len, zones.values())) / across) for zones in self._groups.values()]
        return sum(spacing + 1 + count * (size.height + size.down) - size.down for count in bands)

    def _arrange(self) -> None:
        size, across = self._size, self._across
        for pool in sorted(self._groups, key=_unnamed_last):
            zones = self._groups[pool]
            members = [self.tiles[index] for each in zones.values() for index in each]
            title = pool or ("no pool" if len(self._groups) > 1 else "all")
            self._lines += [*[list[Span]()] * self._spacing, _totals(title, members, self.width)]
            for start in range(0, max(map(len, zones.values())), across):
                self._lines += [list[Span]()] * (size.down if start else 0)
                band = len(self.bands)
                self.bands.append([])
                for column, zone in enumerate(self._zones):
                    for place, index in enumerate(zones.get(zone, [])[start : start + across]):
                        left = column * (self._column + _COLUMN_GAP) + place * (self.tile_width + size.across)
                        self.bands[band].append(index)
                        self.places[index] = band, left
                self._tops.append(len(self._lines))
                self._lines += [(band, line) for line in range(size.height)]

    def _zones_heading(self) -> Styled:
        line: Styled = []
        for zone in self._zones:
            spans = _totals(
                zone or "no zone", [tile for tile in self.tiles if tile.zone == zone], self._column
            )
            spans.append((" " * (self._column - sum(len(text) for text, _ in spans)), Tone.PLAIN))
            line += [
                *((text, f"{tone} on $primary 18%") for text, tone in spans),
                (" " * _COLUMN_GAP, Tone.PLAIN),
            ]
        return line

    def _drawn(self, tile: Tile, line: int, is_cursor: bool, is_marked: bool) -> Styled:
        width, mark = self.tile_width, tile.mark
        sign = "✓" if is_marked else mark.sign
        if width == 1:
            return [(sign, _CURSOR if is_cursor else Tone.STRONG if is_marked else mark.tone)]
        tint, sign = _TINTS.get(mark.tone, "$foreground"), sign if is_marked or not mark.is_load else " "
        if self._size.height == 1:
            share = "" if tile.fullest is None else percent(tile.fullest)
            text = f"{sign}{_fitted(tile.name, width - 6)} {share:>4}" if width > 5 else f"{sign}{share:>4}"
            filled = min(round((tile.fullest or 0) * width), width)
            gauge = [
                (text[:filled], f"$foreground on {tint} 40%"),
                (text[filled:], f"$foreground on {tint} 12%"),
            ]
            return [(text, _CURSOR)] if is_cursor else gauge
        if line == 0:
            return [
                (
                    f"{sign} {_fitted(tile.name, width - 2)}",
                    _CURSOR if is_cursor else f"bold $foreground on {tint} 30%",
                )
            ]
        return [(text, f"{tone} on {tint} 10%") for text, tone in self._body(tile, line)]

    def _body(self, tile: Tile, line: int) -> list[Span]:
        width, mark = self.tile_width, tile.mark
        if line == self._size.height - 1 and not mark.is_load:
            return [(padded(f"  {printable(mark.words)}", width), mark.tone)]
        if line > len(_RESOURCES):
            return [(padded(f"  {printable(tile.about)}", width), Tone.MUTED)]
        if (share := _shares_of([tile])[line - 1]) is None:
            return [(" " * width, Tone.MUTED)]
        title = ("  cpu ", "  mem ")[line - 1]
        return [
            (title, Tone.MUTED),
            *bar(share, width - len(title) - 6),
            (f" {percent(share):>4} ", Tone.PLAIN),
        ]


def _fitted(name: str, width: int) -> str:
    """Generated names differ at their ends."""
    short = printable(short_name(name))
    return padded(short if len(short) <= width else f"…{short[1 - width :]}", width)


def _unnamed_last(name: str) -> tuple[bool, str]:
    return not name, numeric_order(name)
