"""Nodes by their short names, where a person reads an answer."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from nodeplan.kube.scope import short_names
from nodeplan_tui.render.document import Bar, Block, Cell, Document, Item, Line, Table

_HOST = re.compile(r"(?<![\w.=/'\"-])[a-z0-9-]+(?:\.[a-z0-9-]+)+")
"""After `=`, `/` or a quote, a name is a label's value or a part of something else."""


class ShortNames:
    def __init__(self, nodes: Collection[str] = ()) -> None:
        self._short = short_names(nodes)

    def in_text(self, text: str) -> str:
        return _HOST.sub(lambda name: self._short.get(name[0], name[0]), text) if self._short else text

    def in_line(self, line: Line) -> Line:
        return [(self.in_text(text), tone) for text, tone in line]

    def in_document(self, document: Document) -> Iterator[Block]:
        return map(self._in_block, document) if self._short else iter(document)

    def _in_block(self, block: Block) -> Block:
        if isinstance(block, str):
            return self.in_text(block)
        if isinstance(block, Table):
            return replace(block, rows=[[*map(self._in_cell, row)] for row in block.rows])
        return self._in_item(block)

    def _in_cell(self, cell: Cell) -> Cell:
        return cell if isinstance(cell, Bar) else (self.in_text(cell[0]), cell[1])

    def _in_item(self, item: Item) -> Item:
        children = item.children
        shortened = (lambda: self.in_document(children())) if children else None
        return replace(item, line=self.in_line(item.line), children=shortened)
