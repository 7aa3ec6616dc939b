"""The Document: an answer as lines, folds and tables with tones. Text, Markdown and the app render it."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

_MOST_LINES = 10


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
    """Text prints all of an open fold, and the first lines of a closed one."""
    subject: object = None
    """What the app's keys act on while the cursor is here or below."""


@dataclass(frozen=True, slots=True)
class Table:
    titles: Sequence[str]
    rows: Sequence[Sequence[Span]]
    numbers: Collection[str] = ()
    """The titles of the columns that align to the right."""


Block = Item | Table | str
Document = Iterable[Block]


def notes(text: str, tone: Tone = Tone.PLAIN) -> list[Item]:
    return [Item([(line, tone)]) for line in text.split("\n")]


def fold(title: str, children: Document, tone: Tone = Tone.PLAIN, *, is_open: bool = True) -> Item:
    blocks = list(children)
    return Item([(title, tone)], children=blocks.copy if blocks else None, is_open=is_open)


def branch(title: str, children: Document, *, is_open: bool = True, key: Hashable = None) -> list[Item]:
    """A heading over its children, or nothing if there are none."""
    blocks = list(children)
    return [Item([(title, Tone.HEADING)], key, children=blocks.copy, is_open=is_open)] if blocks else []


def capped(blocks: Sequence[Block]) -> Iterator[Block]:
    yield from blocks[:_MOST_LINES]
    if len(blocks) > _MOST_LINES:
        yield f"and {len(blocks) - _MOST_LINES:,} more (-o json lists all)"
