"""Spelling new YAML the way that the file around it is written."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from nodeplan.files.yaml_writer import inline_scalar
from nodeplan.inventory.editor._spans import Shape, Span, column, newline_of

_MOST_SAMPLED = 200


@dataclass(frozen=True, slots=True)
class Style:
    newline: str
    map_indent: int
    list_indent: int
    """Of a dash, from its key."""
    quote: str
    is_json: bool

    @classmethod
    def of(cls, text: str, documents: Sequence[Span]) -> "Style":
        indents: dict[Shape, int] = {}
        waiting = deque(documents[:_MOST_SAMPLED])
        while waiting and len(indents) < 2:
            for item in waiting.popleft().items[:_MOST_SAMPLED]:
                if item.value.items and not item.value.is_flow:
                    waiting.append(item.value)
                    if item.key:
                        indent = column(text, item.value.items[0].start) - column(text, item.start)
                        indents.setdefault(item.value.shape, indent)
        map_indent = indents.get(Shape.MAP) or indents.get(Shape.LIST) or 2
        list_indent = indents.get(Shape.LIST, map_indent)
        is_json = bool(re.match(r'\s*\{\s*"', text))
        quote = "'" if text.count(": '") > text.count(': "') else '"'
        return cls(newline_of(text), map_indent, list_indent, quote, is_json)

    def inline(self, data: Any, *, in_flow: bool, quote: str = "") -> str:
        if isinstance(data, dict):
            return "{" + ", ".join(self.pair(key, value, in_flow=True) for key, value in data.items()) + "}"
        if isinstance(data, list):
            return f"[{', '.join(self.inline(item, in_flow=True) for item in data)}]"
        if quote or self.is_json or _needs_quotes(data, in_flow):
            return inline_scalar(data, quote or self.quote)
        return str(data)

    def pair(self, key: str, value: Any, *, in_flow: bool) -> str:
        return f"{self.inline(key, in_flow=in_flow)}: {self.inline(value, in_flow=in_flow)}"

    def block(self, data: Any) -> Iterator[str]:
        """The lines of a mapping or a list, not yet indented."""
        if isinstance(data, list):
            for item in data:
                yield from self.block_item(item, "- ")
            return
        for key, value in data.items():
            if isinstance(value, str) or not value:
                yield self.pair(key, value, in_flow=False)
            else:
                yield f"{self.inline(key, in_flow=False)}:"
                yield from self.nested(value)

    def block_item(self, item: Any, dash: str) -> list[str]:
        first, *rest = [self.inline(item, in_flow=False)] if isinstance(item, str) else self.block(item)
        return [dash + first, *(" " * len(dash) + line for line in rest)]

    def nested(self, data: Any) -> list[str]:
        """The lines of a collection under its key."""
        indent = " " * (self.list_indent if isinstance(data, list) else self.map_indent)
        return [indent + line for line in self.block(data)]


def _needs_quotes(text: str, in_flow: bool) -> bool:
    """Whether any YAML reader would take it for something other than this text."""
    return bool(in_flow and re.search(r"[][{},?]|^:", text)) or inline_scalar(text) != text
