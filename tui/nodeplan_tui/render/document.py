"""The Document: an answer as lines, folds, tables and bars with tones, for every form of output."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

_MOST_LINES = 10
BUSY, FULL = 0.75, 0.9
"""Shares of a node's allocatable."""


class Tone(StrEnum):
    """Each value is a Textual style, so the colours follow the theme."""

    PLAIN = "$foreground"
    STRONG = "bold $foreground"
    MUTED = "$foreground 65%"
    FAINT = "$foreground 35%"
    HEADING = "bold $text-primary"
    KEY = "$text-primary"
    GOOD = "$text-success"
    CAUTION = "$text-warning"
    BAD = "$text-error"
    ALARM = "bold $text-error"
    FOUND = "bold reverse $text-warning"


Span = tuple[str, Tone]
Line = Sequence[Span]


@dataclass(slots=True)
class Item:
    """A line, or with children a fold."""

    line: Line
    key: Hashable = None
    """Unique among its siblings. By default its text."""
    aside: Line = ()
    """In the app: at the right edge, or below where there is no room."""
    children: Callable[[], "Document"] | None = None
    is_open: bool = False
    subject: object = None
    """What the app's keys act on while the cursor is here or below."""
    in_text: bool = True
    """False for a detail that only the forms with folds have room for."""


@dataclass(frozen=True, slots=True)
class Bar:
    """A share of a whole, drawn with its percentage."""

    share: float

    @property
    def tone(self) -> Tone:
        return load_tone(self.share)

    def __str__(self) -> str:
        return percent(self.share)


Cell = Span | Bar


@dataclass(frozen=True, slots=True)
class Table:
    titles: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    numbers: Collection[str] = ()
    """The titles of the columns that align to the right."""
    prose: int = 0
    """How many columns at the end hold sentences, which wrap."""
    groups: Sequence[str] = ()
    """For each row, the team that a page lists it under."""
    subjects: Sequence[object] = ()
    """For each row, what the app acts on."""
    has_details: bool = False
    """Whether the app can show all of a row's sentences apart from the table."""

    def by_group(self) -> dict[str, "Table"]:
        """A table for each group, in the order of their first rows."""
        rows = defaultdict(list)
        for group, row in zip(self.groups or [""] * len(self.rows), self.rows, strict=True):
            rows[group].append(row)
        return {group: replace(self, rows=own, groups=(), subjects=()) for group, own in rows.items()}


Block = Item | Table | str
Document = Iterable[Block]


def notes(text: str, tone: Tone = Tone.PLAIN) -> list[Item]:
    return [Item([(line, tone)]) for line in text.split("\n")]


def fold(
    title: str, children: Document, tone: Tone = Tone.PLAIN, *, is_open: bool = True, in_text: bool = True
) -> Item:
    blocks = list(children)
    return Item([(title, tone)], children=blocks.copy if blocks else None, is_open=is_open, in_text=in_text)


def branch(title: str, children: Document, *, is_open: bool = True, key: Hashable = None) -> list[Item]:
    """A heading over its children, or nothing if there are none."""
    blocks = list(children)
    return [Item([(title, Tone.HEADING)], key, children=blocks.copy, is_open=is_open)] if blocks else []


def capped(blocks: Sequence[Block]) -> Iterator[Block]:
    yield from blocks[:_MOST_LINES]
    if len(blocks) > _MOST_LINES:
        yield f"and {len(blocks) - _MOST_LINES:,} more (-o json lists all)"


def percent(share: float | None) -> str:
    """Rounded down, as `kubectl describe node` does."""
    return "?" if share is None else f"{math.floor(round(share * 100, 6))}%"


def load_tone(share: float | None) -> Tone:
    if share is None:
        return Tone.MUTED
    return Tone.BAD if share >= FULL else Tone.CAUTION if share >= BUSY else Tone.GOOD


def bar(share: float | None, width: int) -> list[Span]:
    """Any load at all shows, and only a whole one fills it."""
    if share is None:
        return [(" " * width, Tone.MUTED)]
    filled = width if share >= 1 else min(max(round(share * width), share > 0), width - 1)
    return [("■" * filled, load_tone(share)), ("·" * (width - filled), Tone.FAINT)]
