"""Lines as Textual's content, which is never parsed as markup."""

from collections.abc import Iterable

from textual.content import Content

from nodeplan.text import printable
from nodeplan_tui.render.document import Line, Span, Tone
from nodeplan_tui.render.text import width_of


def content(line: Line) -> Content:
    return Content.assemble(*((printable(text, keep_newlines=True), tone.value) for text, tone in line))


def plain(text: str) -> Content:
    return Content(printable(text, keep_newlines=True))


def flowed(parts: Iterable[Line], width: int) -> list[Span]:
    """The parts side by side, with line breaks only between them."""
    spans: list[Span] = []
    used = 0
    for part in parts:
        is_too_long = used + 2 + width_of(part) > width
        spans += [("\n" if is_too_long else "  ", Tone.PLAIN), *part] if spans else part
        used = width_of(part) + (0 if is_too_long or not used else used + 2)
    return spans
