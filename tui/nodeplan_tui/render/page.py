"""An answer as a page to send to someone, with the cluster's name and the time."""

from datetime import UTC, datetime

from nodeplan.cluster.backend.protocol import Target
from nodeplan_tui.render.document import Document


def page_text(form: str, title: str, target: Target, document: Document) -> str:
    """`form` is `html` or `markdown`. The document starts with its verdict."""
    if form == "html":
        from nodeplan_tui.render.html import html_page as page
    else:
        from nodeplan_tui.render.markdown import markdown_page as page

    source = "the live cluster" if target.live else "a file, not from a live cluster"
    about = f"Made by nodeplan on {datetime.now(UTC):%Y-%m-%d at %H:%M} UTC, from {source}."
    return page(f"{title}: {target.context}", about, document)
