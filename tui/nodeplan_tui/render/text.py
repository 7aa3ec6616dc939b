"""Lines measured, cut and wrapped in terminal cells, and a Document as text."""

import re
from collections.abc import Iterator, Sequence
from itertools import starmap, zip_longest

from nodeplan.text import printable
from nodeplan_tui.render.document import Bar, Cell, Document, Line, Span, Table, Tone, bar

_GAP, _BAR_WIDTH, _NARROWEST_BAR, _NARROWEST_PROSE = 2, 10, 4, 26
_NARROWEST_CUT_PROSE = 18
_KEPT_ENDING = 6
"""The characters kept at the end of a name that is cut: replicas differ only there."""
_ANSI = {
    Tone.STRONG: "1",
    Tone.HEADING: "1",
    Tone.MUTED: "2",
    Tone.FAINT: "2",
    Tone.KEY: "36",
    Tone.GOOD: "32",
    Tone.CAUTION: "33",
    Tone.BAD: "31",
    Tone.ALARM: "1;31",
}
"""The terminal's own colours, so that they suit its background."""
_WORD = re.compile(r"\S+\s*|\s+")


def text_of(line: Line) -> str:
    return "".join([text for text, _ in line])


def cell_len(text: str) -> int:
    if text.isascii():
        return len(text)
    # Rich is imported only for text that needs it, so that a command starts without it.
    from rich import cells

    return cells.cell_len(text)


def _chopped(text: str, width: int) -> list[str]:
    if cell_len(text) <= width:
        return [text]
    from rich.cells import chop_cells

    return chop_cells(text, width)


def width_of(line: Line) -> int:
    return cell_len(text_of(line))


def clipped(text: str, width: int) -> str:
    """The text, at most that many cells wide."""
    if cell_len(text) <= width:
        return text
    from rich.cells import set_cell_size

    return f"{set_cell_size(text, width - 1)}…"


def padded(text: str, width: int) -> str:
    shown = clipped(text, width) if width else ""
    return shown + " " * (width - cell_len(shown))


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
            for piece in _chopped(word, later_width):
                if piece.strip() and cell_len(piece.rstrip()) > room:
                    lines.append([(" " * hanging, Tone.PLAIN)])
                    room = later_width
                lines[-1].append((piece, tone))
                room -= cell_len(piece)
    return lines


def cell_line(cell: Cell, bar_width: int = _BAR_WIDTH) -> list[Span]:
    if isinstance(cell, Bar):
        return [*bar(cell.share, bar_width), (f" {cell!s:>4}", Tone.PLAIN)]
    return spelled_out([cell])


def table_rows(
    table: Table, width: int = 0, *, may_cut: bool = True, cuts_prose: bool = False
) -> list[list[Line]]:
    """The lines of the heading and of each row. For a `width`, bars shrink, prose wraps or cells are cut."""
    heading: list[Cell] = [(title, Tone.MUTED) for title in table.titles]
    has_bars = any(isinstance(cell, Bar) for row in table.rows for cell in row)
    for bar_width in range(_BAR_WIDTH, _NARROWEST_BAR - 1, -1) if has_bars else [0]:
        rows = [[cell_line(cell, bar_width) for cell in row] for row in (heading, *table.rows)]
        widths = [max(map(width_of, column)) for column in zip(*rows, strict=True)]
        if (excess := sum(widths) + _GAP * (len(widths) - 1) - width if width else 0) <= 0:
            break
    if excess > 0 and table.prose and cuts_prose and not _keeps_columns(widths, table.prose, width):
        widths = _with_cut_prose(widths[: -table.prose], widths[-table.prose :], width)
        return [[_joined(table, row, widths)] for row in rows]
    if excess > 0 and table.prose:
        return _with_wrapped_prose(table, rows, widths, max(width, _NARROWEST_PROSE))
    _narrow(widths, excess if may_cut else 0)
    return [[_joined(table, row, widths)] for row in rows]


def table_lines(table: Table, width: int = 0, *, may_cut: bool = True) -> list[Line]:
    return [line for row in table_rows(table, width, may_cut=may_cut) for line in row]


def _narrow(widths: list[int], excess: int) -> None:
    for _ in range(excess):
        widths[widths.index(max(widths))] = max(max(widths) - 1, 1)


def _keeps_columns(widths: list[int], prose: int, width: int) -> bool:
    """Whether there is room to wrap each of the last `prose` columns by itself."""
    least = [*widths[:-prose], *(min(wanted, _NARROWEST_PROSE) for wanted in widths[-prose:])]
    return sum(least) + _GAP * (len(least) - 1) <= width


def _with_cut_prose(fixed: list[int], prose: list[int], width: int) -> list[int]:
    """The widths for rows of one line. Names come first, and the last sentences are left out first."""
    room = width - sum(fixed) - _GAP * (len(fixed) - 1)
    while prose and room < sum(
        min(each, _NARROWEST_PROSE if len(prose) > 1 else _NARROWEST_CUT_PROSE) + _GAP for each in prose
    ):
        prose.pop()
    _narrow(prose or fixed, sum(prose) + _GAP * len(prose) - room)
    return fixed + prose


def _with_wrapped_prose(
    table: Table, rows: list[list[list[Span]]], widths: list[int], width: int
) -> list[list[Line]]:
    """Sentences keep their columns if each has room, else share one, else go below the rest of the row."""
    first = len(widths) - table.prose
    fixed, prose = widths[:first], widths[first:]
    start = sum(fixed) + _GAP * first
    room = width - start - _GAP * (table.prose - 1)
    if _keeps_columns(widths, table.prose, width):
        _narrow(prose, sum(prose) - room)
        wrapped = ([*([cell] for cell in row[:first]), *map(_filled, row[first:], prose)] for row in rows)
        return [_side_by_side(table, cells, fixed + prose) for cells in wrapped]
    if width - start >= _NARROWEST_PROSE:
        sizes = [*fixed, width - start]
        titles = [(", ".join(table.titles[first:]), Tone.MUTED)]
        shared = [[titles], *(_stacked(table, row[first:], sizes[-1]) for row in rows[1:])]
        return [
            _side_by_side(table, [*([cell] for cell in row[:first]), sentences], sizes)
            for row, sentences in zip(rows, shared, strict=True)
        ]
    _narrow(fixed, start - _GAP - width)
    below = [[], *(_stacked(table, row[first:], width - _GAP) for row in rows[1:])]
    return [
        [_joined(table, row[:first], fixed), *([(" " * _GAP, Tone.PLAIN), *line] for line in sentences)]
        for row, sentences in zip(rows, below, strict=True)
    ]


def _filled(cell: Line, width: int, hanging: int = 0) -> list[list[Span]]:
    return [_trimmed(line) for line in wrap(cell, width, hanging)]


def _stacked(table: Table, cells: list[list[Span]], width: int) -> list[list[Span]]:
    """The sentences of a row, one below the other. All but the first are named."""
    lines = _filled(cells[0], width)
    for title, cell in zip(table.titles[-table.prose :][1:], cells[1:], strict=True):
        lines += _filled([(f"{title.capitalize()}: ", Tone.MUTED), *cell], width) if text_of(cell) else []
    return lines


def _side_by_side(table: Table, cells: list[list[list[Span]]], widths: list[int]) -> list[Line]:
    nothing: list[Span] = []
    return [_joined(table, parts, widths) for parts in zip_longest(*cells, fillvalue=nothing)]


def _joined(table: Table, cells: Sequence[list[Span]], widths: list[int]) -> Line:
    line: list[Span] = []
    for title, cell, size in zip(table.titles, cells, widths, strict=False):
        if width_of(cell) > size:
            cell = [(_cut(text_of(cell), size, keeps_ending=not line), cell[0][1])]
        blank = (" " * (size - width_of(cell)), Tone.PLAIN)
        line += [*([blank, *cell] if title in table.numbers else [*cell, blank]), (" " * _GAP, Tone.PLAIN)]
    return _trimmed(line)


def _cut(text: str, width: int, *, keeps_ending: bool) -> str:
    kept = _KEPT_ENDING if keeps_ending and width > 2 * _KEPT_ENDING else 0
    ending = text[len(text) - kept :]
    return clipped(text, width - cell_len(ending)) + ending


def _trimmed(line: list[Span]) -> list[Span]:
    while line and not line[-1][0].strip():
        line.pop()
    return [*line[:-1], *((text.rstrip(), tone) for text, tone in line[-1:])]


def toned_lines(document: Document, width: int = 0, indent: str = "") -> Iterator[Line]:
    """The Document as lines, with control characters spelled out. A `width` of 0 wraps nothing."""
    margin = (indent, Tone.PLAIN)
    for block in document:
        if isinstance(block, Table):
            room = max(width - len(indent), 1) if width else 0
            yield from ([margin, *line] for line in table_lines(block, room, may_cut=False))
        elif isinstance(block, str):
            # At the margin it may be YAML or a command to copy, which a line break would spoil.
            line = [(indent + printable(block), Tone.PLAIN)] if block else []
            yield from _filled(line, width, len(indent) + 2) if width and indent else [line]
        elif block.in_text:
            line = [margin, *spelled_out(block.line)]
            yield from _filled(line, width, len(indent) + 2) if width else [line]
            yield from toned_lines(block.children() if block.children else (), width, indent + "  ")


def text_lines(document: Document) -> Iterator[str]:
    return map(text_of, toned_lines(document))


def terminal_text(document: Document, width: int = 0, *, has_colour: bool = False) -> str:
    def painted(text: str, tone: Tone) -> str:
        return f"\x1b[{_ANSI[tone]}m{text}\x1b[0m" if has_colour and tone in _ANSI and text else text

    return "".join("".join(starmap(painted, line)) + "\n" for line in toned_lines(document, width))
