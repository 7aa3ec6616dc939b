"""A Document as Markdown.

Only plain words and numbers stand outside code, so that no text from a cluster is a mention, link or HTML.
"""

import html
import re
from collections.abc import Callable, Iterator

from nodeplan.text import printable
from nodeplan_tui.render.document import Bar, Cell, Document, Item, Table
from nodeplan_tui.render.text import cell_line, text_of

_WORD = re.compile(r"(\(?)(\S+?)([,.:;)]*)(?!\S)")
_PLAIN = re.compile(r"[A-Za-z]+(?:['-][A-Za-z]+)*(?:\(s)?|[0-9]+(?:[,.-][0-9]+)*%?|\d\d:\d\d|[→—?]")


def markdown_page(title: str, about: str, document: Document) -> str:
    """The Document's first line is its verdict."""
    first, *rest = document
    verdict = f"**{inert(text_of(first.line))}**" if isinstance(first, Item) else None
    blocks = markdown_blocks(rest if verdict else [first, *rest])
    return "\n\n".join(filter(None, [f"## {inert(title)}", inert(about), verdict, *blocks])) + "\n"


def markdown_blocks(document: Document, level: int = 3) -> Iterator[str]:
    """Paragraphs. An open fold over a table is a section, and a closed one is `<details>`."""
    for block in document:
        if isinstance(block, Table):
            yield markdown_table(block)
        elif isinstance(block, str) or not block.children:
            yield inert(_text(block))
        else:
            children = list(block.children())
            if any(isinstance(child, Table) for child in children):
                yield f"{'#' * level} {inert(_text(block))}"
                yield from markdown_blocks(children, level + 1)
            elif block.is_open:
                yield from (inert(_text(block)), "\n".join(_bullets(children)))
            else:
                summary = _with_code(_text(block), lambda word: f"<code>{html.escape(word)}</code>")
                yield from (
                    f"<details><summary>{summary}</summary>",
                    "\n".join(_bullets(children)),
                    "</details>",
                )


def _bullets(document: Document, indent: str = "") -> Iterator[str]:
    for block in document:
        if isinstance(block, Table):
            yield from ("", *(indent + line for line in markdown_table(block).split("\n")), "")
        elif text := _text(block):
            yield f"{indent}- {inert(text)}"
            if isinstance(block, Item) and block.children:
                yield from _bullets(block.children(), indent + "  ")


def _text(block: Item | str) -> str:
    return block if isinstance(block, str) else text_of(block.line)


def markdown_table(table: Table) -> str:
    def cell(content: Cell) -> str:
        return text_of(cell_line(content)) if isinstance(content, Bar) else inert(content[0])

    rule = ["--:" if title in table.numbers else "---" for title in table.titles]
    rows = [map(inert, table.titles), rule, *(map(cell, row) for row in table.rows)]
    return "\n".join("| " + " | ".join(text.replace("|", "\\|") for text in row) + " |" for row in rows)


def inert(text: str) -> str:
    """One line of Markdown that shows the text and does nothing else."""
    # `1. ` at the start would begin a list.
    return re.sub(r"^([0-9]+)([.)])(?!\S)", r"\1\\\2", _with_code(text, _code))


def _with_code(text: str, code: Callable[[str], str]) -> str:
    def word(found: re.Match[str]) -> str:
        return found[0] if _PLAIN.fullmatch(found[2]) else found[1] + code(found[2]) + found[3]

    return _WORD.sub(word, printable(text).strip())


def _code(word: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", word)), default=0) + 1)
    return f"{fence} {word} {fence}" if "`" in word else f"`{word}`"
