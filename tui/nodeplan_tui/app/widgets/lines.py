"""Lines as Textual's content, which is never parsed as markup."""

from textual.content import Content

from nodeplan.text import printable
from nodeplan_tui.render.document import Line


def content(line: Line) -> Content:
    return Content.assemble(*((printable(text, keep_newlines=True), tone.value) for text, tone in line))


def plain(text: str) -> Content:
    return Content(printable(text, keep_newlines=True))
