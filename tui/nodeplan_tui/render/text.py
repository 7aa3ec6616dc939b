"""Lines measured, cut and wrapped in terminal cells, and a Document as text."""

import re
from collections.abc import Iterator

from rich.cells import cell_len, chop_cells, set_cell_size

from nodeplan.text import printable
from nodeplan_tui.render.document import Document, Line, Span, Table, Tone, capped

_GAP = 2
_KEPT_ENDING = 6
"""The characters kept at the end of a name that is cut: replicas differ only there."""
_WORD = re.compile(r"\S+\s*|\s+")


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


def table_lines(table: Table, width: int = 0) -> list[Line]:
    """The heading and then each row. With a `width`, the widest columns are cut to fit it."""
    cells = [[(title, Tone.MUTED) for title in table.titles], *map(spelled_out, table.rows)]
    widths = [max(width_of([cell]) for cell in column) for column in zip(*cells, strict=True)]
    for _ in range(sum(widths) + _GAP * (len(widths) - 1) - width if width else 0):
        widths[widths.index(max(widths))] = max(max(widths) - 1, 1)

    def cell(index: int, text: str) -> str:
        if index == 0 and len(text) > widths[0] > 2 * _KEPT_ENDING:
            text = f"{text[: widths[0] - _KEPT_ENDING - 1]}…{text[-_KEPT_ENDING:]}"
        size = widths[index]
        return padded(text.rjust(size) if table.titles[index] in table.numbers else text, size) + " " * _GAP

    return [_trimmed([(cell(index, text), tone) for index, (text, tone) in enumerate(row)]) for row in cells]


def _trimmed(line: list[Span]) -> Line:
    while line and not line[-1][0].strip():
        line.pop()
    return [*line[:-1], *((text.rstrip(), tone) for text, tone in line[-1:])]


def text_lines(document: Document, indent: str = "") -> Iterator[str]:
    """The Document as plain text, with control characters spelled out."""
    for block in document:
        if isinstance(block, Table):
            yield from (indent + text_of(line) for line in table_lines(block))
        elif isinstance(block, str):
            yield indent + printable(block)
        else:
            yield indent + printable(text_of(block.line))
            children = list(block.children()) if block.children else []
            yield from text_lines(children if block.is_open else capped(children), indent + "  ")
