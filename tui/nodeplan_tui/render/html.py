"""A Document as one HTML page that loads nothing. The template escapes every value."""

from importlib.resources import files

import jinja2

from nodeplan.text import printable
from nodeplan_tui.render.document import Bar, Document, Item, Table


def html_page(title: str, about: str, document: Document) -> str:
    """The Document's first line is its verdict."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["printable"] = printable
    for kind in (Bar, Item, Table):
        environment.tests[kind.__name__.lower()] = lambda value, kind=kind: isinstance(value, kind)
    template = environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    return template.render(title=title, about=about, blocks=list(document)) + "\n"
