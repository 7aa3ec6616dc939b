"""Text with a meaning instead of a colour. It is never parsed as markup."""

import re
from collections.abc import Collection, Sequence
from enum import StrEnum

from rich.cells import cell_len, chop_cells, set_cell_size
from textual.content import Content

from nodeplan.text import printable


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

_WORD = re.compile(r"\S+\s*|\s+")


def content(line: Line) -> Content:
    return Content.assemble(*((printable(text, keep_newlines=True), tone.value) for text, tone in line))


def plain(text: str) -> Content:
    return Content(printable(text, keep_newlines=True))


def text_of(line: Line) -> str:
    return "".join([text for text, _ in line])


def width_of(line: Line) -> int:
    text = text_of(line)
    return len(text) if text.isascii() else cell_len(text)


def clipped(text: str, width: int) -> str:
    """At most that many cells wide."""
    if (len(text) if text.isascii() else cell_len(text)) <= width:
        return text
    return f"{set_cell_size(text, width - 1)}…"


def padded(text: str, width: int) -> str:
    return set_cell_size(clipped(text, width), width)


def spelled_out(line: Line) -> list[Span]:
    return [(printable(text), tone) for text, tone in line]


def highlighted(line: Line, pattern: re.Pattern[str]) -> list[Span]:
    """The pattern has one group, which is all of it."""
    return [
        (piece, Tone.FOUND if index % 2 else tone)
        for text, tone in line
        for index, piece in enumerate(pattern.split(text))
    ]


def wrap(line: Line, width: int, hanging: int) -> list[list[Span]]:
    """Lines after the first are indented by `hanging`."""
    if width_of(line) <= width:
        return [list(line)]
    later_width = max(width - hanging, 8)
    lines: list[list[Span]] = [[]]
    room = width
    for text, tone in line:
        for word in _WORD.findall(text):
            for piece in chop_cells(word, later_width) if cell_len(word) > later_width else [word]:
                if piece.strip() and cell_len(piece.rstrip()) > room:
                    lines.append([(" " * hanging, Tone.PLAIN)])
                    room = later_width
                lines[-1].append((piece, tone))
                room -= cell_len(piece)
    return lines


_GAP = 2
_KEPT_ENDING = 6
"""Of a name that is cut: replicas differ only there."""


def aligned(
    titles: Sequence[str], rows: Sequence[Sequence[Span]], *, numbers: Collection[str] = (), width: int = 0
) -> list[Line]:
    """The heading and then each row. With a `width`, the widest columns are cut until the lines fit it."""
    cells = [
        [(title, Tone.MUTED) for title in titles],
        *([(printable(a), b) for a, b in row] for row in rows),
    ]
    widths = [max(width_of([cell]) for cell in column) for column in zip(*cells, strict=True)]
    for _ in range(sum(widths) + _GAP * (len(widths) - 1) - width if width else 0):
        widths[widths.index(max(widths))] = max(max(widths) - 1, 1)

    def cell(index: int, text: str) -> str:
        if index == 0 and len(text) > widths[0] > 2 * _KEPT_ENDING:
            text = f"{text[: widths[0] - _KEPT_ENDING - 1]}…{text[-_KEPT_ENDING:]}"
        fitted = padded(text.rjust(widths[index]) if titles[index] in numbers else text, widths[index])
        return fitted.rstrip() if index == len(titles) - 1 else fitted + " " * _GAP

    return [[(cell(index, text), tone) for index, (text, tone) in enumerate(row)] for row in cells]
