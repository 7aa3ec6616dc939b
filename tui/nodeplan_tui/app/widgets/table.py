"""Rows of cells as lines whose columns align."""

from collections.abc import Collection, Sequence

from nodeplan.text import printable
from nodeplan_tui.app.widgets.lines import Line, Span, Tone, padded, width_of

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
