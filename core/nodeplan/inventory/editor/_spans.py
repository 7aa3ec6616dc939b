"""Where each value stands in a YAML text, from the marks of libyaml's events."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

import yaml
from yaml import events

from nodeplan.files.tree import Plain, is_null

GAP = re.compile(r"(?:\s|#[^\r\n]*)*")
"""Whitespace and comments."""
_BEFORE_DASH = re.compile(r"(?:\s|#[^\r\n]*|[&!]\S*)*")
_REST_OF_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)?")
_COLON = re.compile(r"[ \t]*:")


class Shape(Enum):
    SCALAR = auto()
    ALIAS = auto()
    MAP = auto()
    LIST = auto()


class Item(NamedTuple):
    """A key with its value, or a list's item with its dash."""

    start: int
    end: int
    key: "Span | None"
    value: "Span"


@dataclass(slots=True)
class Span:
    shape: Shape
    start: int
    """Before any anchor or tag."""
    end: int
    """After its last character, and so before any comment or blank line that follows."""
    event: Any
    items: list[Item]

    @property
    def is_flow(self) -> bool:
        return self.shape in (Shape.MAP, Shape.LIST) and bool(self.event.flow_style)

    @property
    def is_null(self) -> bool:
        return self.shape is Shape.SCALAR and not self.event.style and is_null(Plain(self.event.value))

    @property
    def shares_values(self) -> bool:
        """Whether it holds an anchor or an alias."""
        return bool(self.event.anchor) or any(item.value.shares_values for item in self.items)

    def item(self, step: str | int) -> Item | None:
        if isinstance(step, int):
            return self.items[step] if step < len(self.items) else None
        keyed = (item for item in self.items if item.key and item.key.shape is Shape.SCALAR)
        return next((item for item in keyed if item.key and item.key.event.value == step), None)


def parse_spans(text: str) -> list[Span]:
    """The documents that are not empty, as `parse_yaml` counts them. `text` has no byte order mark."""
    children: list[Span] = []
    enclosing: list[tuple[Any, list[Span]]] = []
    parser: Any = yaml.CBaseLoader(text)
    for event in iter(parser.get_event, None):
        kind = type(event)
        if kind is events.ScalarEvent:
            children.append(Span(Shape.SCALAR, event.start_mark.index, _scalar_end(text, event), event, []))
        elif kind is events.AliasEvent:
            children.append(Span(Shape.ALIAS, event.start_mark.index, event.end_mark.index, event, []))
        elif kind is events.MappingStartEvent or kind is events.SequenceStartEvent:
            enclosing.append((event, children))
            children = []
        elif kind is events.MappingEndEvent or kind is events.SequenceEndEvent:
            opening, siblings = enclosing.pop()
            siblings.append(_collection(text, opening, children, event.end_mark.index))
            children = siblings
    return [document for document in children if not document.is_null]


def line_start(text: str, position: int) -> int:
    start = text.rfind("\n", 0, position) + 1
    return text.rfind("\r", start, position) + 1 or start


def line_end(text: str, position: int) -> int:
    """After the line break."""
    return skip(_REST_OF_LINE, text, position)


def newline_of(text: str) -> str:
    found = re.search(r"\r\n?|\n", text)
    return found.group() if found else "\n"


def column(text: str, position: int) -> int:
    return position - line_start(text, position)


def _scalar_end(text: str, event: Any) -> int:
    start, end = event.start_mark.index, event.end_mark.index
    if event.style not in ("|", ">"):
        return int(end)
    # A block scalar's marks take in the blank lines after it, which are its own only under `|+`.
    block = text[start:end]
    if event.value.endswith("\n\n"):
        return int(start + len(block.rstrip(" ").removesuffix("\n").removesuffix("\r")))
    return int(start + len(block.rstrip()))


def _collection(text: str, opening: Any, children: list[Span], closed_at: int) -> Span:
    start = opening.start_mark.index
    if type(opening) is events.MappingStartEvent:
        shape = Shape.MAP
        pairs = zip(children[::2], children[1::2], strict=True)
        items = [Item(key.start, _pair_end(text, key, value), key, value) for key, value in pairs]
    else:
        shape, items, position = Shape.LIST, [], start
        for child in children:
            begins = child.start if opening.flow_style else skip(_BEFORE_DASH, text, position)
            items.append(Item(begins, child.end, None, child))
            position = child.end
    return Span(shape, start, closed_at if opening.flow_style else items[-1].end, opening, items)


def _pair_end(text: str, key: Span, value: Span) -> int:
    return value.end if value.start < value.end else skip(_COLON, text, key.end)


def skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    """The position after the pattern, if it is there."""
    found = pattern.match(text, position)
    return found.end() if found else position
