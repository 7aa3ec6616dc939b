"""Splicing changes into a YAML text, in the style of the text around them."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from nodeplan.files.tree import is_null
from nodeplan.files.yaml_writer import inline_scalar
from nodeplan.inventory.editor._spans import (
    GAP,
    Item,
    Shape,
    Span,
    column,
    line_end,
    line_start,
    newline_of,
    skip,
)

# Changes to YAML data, apart from how the text is laid out. They give what the edited text must parse to.


Route = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""


@dataclass(frozen=True, slots=True)
class Put:
    """Sets the value at the route. The collection that holds it may be missing."""

    route: Route
    value: Any


@dataclass(frozen=True, slots=True)
class Extend:
    """Adds to the end of the list at the route, which may be missing."""

    route: Route
    items: list[Any]


@dataclass(frozen=True, slots=True)
class Drop:
    route: Route


Operation = Put | Extend | Drop


def performed(data: Any, operation: Operation, depth: int = 0) -> Any:
    """A copy along the route, so that what shares a value through an alias keeps the old one."""
    route = operation.route
    if depth == len(route):
        if isinstance(operation, Put):
            return operation.value
        assert isinstance(operation, Extend)
        return [*(() if is_null(data) else data), *operation.items]
    step = route[depth]
    copy: Any = {} if is_null(data) else data.copy()
    if isinstance(operation, Drop) and depth == len(route) - 1:
        del copy[step]
    else:
        copy[step] = performed(copy[step] if isinstance(step, int) else copy.get(step), operation, depth + 1)
    return copy


def means_the_same(expected: Any, found: Any) -> bool:
    """A collection that lost its last item may read as nothing, or be left where it was."""
    if expected == found or (expected in ({}, []) and is_null(found)):
        return True
    if isinstance(expected, dict) and isinstance(found, dict) and expected.keys() <= found.keys():
        return all(
            means_the_same(expected[key], value) if key in expected else value in ({}, [])
            for key, value in found.items()
        )
    if isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        return all(map(means_the_same, expected, found))
    return False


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


# The smallest change to a YAML text that performs an operation. The text ends with a line break.


_ENDS_LINE = re.compile(r"[ \t]*,?[ \t]*(?:#[^\r\n]*)?(?:\r\n?|\n)")
_SPACES = re.compile(r"[ \t]*")
_WHITESPACE = re.compile(r"\s*")


class Splice(NamedTuple):
    start: int
    end: int
    text: str = ""


class NotWrittenHere(Exception):
    """The route goes through an alias or a merge key."""


def spliced(text: str, splices: Iterable[Splice]) -> str:
    """Insertions at one position keep their order."""
    pieces, position = [], 0
    for splice in sorted(splices, key=lambda splice: splice[:2]):
        pieces += [text[position : splice.start], splice.text]
        position = splice.end
    return "".join([*pieces, text[position:]])


@dataclass(frozen=True, slots=True)
class Splicer:
    text: str
    style: Style

    def perform(self, root: Span, operation: Operation) -> list[Splice]:
        parent, route = root, operation.route
        for depth, step in enumerate(route):
            item, rest = parent.item(step), route[depth + 1 :]
            if isinstance(operation, Drop):
                if item and not rest:
                    return self._drop(parent, item)
            elif item is None and isinstance(step, str):
                return self._add(parent, _nested((step, *rest), operation))
            elif item and self._gives_way(item.value, data := _nested(rest, operation)):
                return self._replace(parent, item, data)
            if item is None or item.value.shape not in (Shape.MAP, Shape.LIST):
                raise NotWrittenHere
            parent = item.value
        # The only collection that is put over another is an empty one, and that is there already.
        return self._add(parent, operation.items) if isinstance(operation, Extend) else []

    def _gives_way(self, old: Span, data: Any) -> bool:
        """`labels: {}` is filled in where it stands, but `nodes: []` would become one endless line."""
        if isinstance(data, str) or old.is_null:
            return True
        return self.text[old.start : old.end] in ("{}", "[]") and not _is_flat(data)

    def _replace(self, parent: Span, item: Item, data: Any) -> list[Splice]:
        old = item.value
        anchor = f" &{old.event.anchor}" if old.shape is Shape.SCALAR and old.event.anchor else ""
        is_blank = old.start == old.end
        start = item.end if is_blank else old.start
        if data and not isinstance(data, str) and not parent.is_flow:
            start = len(self.text[:start].rstrip(" \t"))
            return [Splice(start, item.end, anchor), self._lines_after(item, self.style.nested(data))]
        quote = old.event.style if old.shape is Shape.SCALAR and old.event.style in ("'", '"') else ""
        new = f"{anchor} {self.style.inline(data, in_flow=parent.is_flow, quote=quote)}"
        if is_blank:
            return [Splice(start, start, new if self.text[start - 1] == ":" else f":{new}")]
        return [Splice(start, item.end, new[1:])]

    def _add(self, parent: Span, data: Any) -> list[Splice]:
        """`data` is a mapping of one key, or a list of items."""
        style = self.style
        if isinstance(data, list):
            after = parent.items[-1] if parent.items else None
            if parent.is_flow or after is None:
                return self._add_in_flow(parent, after, [style.inline(item, in_flow=True) for item in data])
            return [self._lines_after(after, [line for item in data for line in self._like(after, item)])]
        [(key, value)] = data.items()
        # A node's profile goes with its name and address, above its labels.
        simple = [item for item in parent.items if isinstance(value, str) and _is_simple(item.value)]
        after = (simple or parent.items)[-1] if parent.items else None
        if parent.is_flow or after is None:
            return self._add_in_flow(parent, after, [style.pair(key, value, in_flow=True)])
        # Sections follow their neighbours' style, but a list of nodes on one line would be unreadable.
        if _is_flat(value) and any(item.value.is_flow for item in parent.items):
            return [self._lines_after(after, [style.pair(key, value, in_flow=False)])]
        return [self._lines_after(after, style.block(data))]

    def _like(self, model: Item, data: Any) -> list[str]:
        """A block list's item, in the style of another."""
        dash = self.text[model.start : model.value.start]
        dash = dash if re.fullmatch("- +", dash) else "- "
        if model.value.is_flow:
            return [dash + self.style.inline(data, in_flow=False)]
        return self.style.block_item(data, dash)

    def _add_in_flow(self, parent: Span, after: Item | None, items: list[str]) -> list[Splice]:
        if after is None:
            inside = parent.event.end_mark.index
            return [Splice(inside, inside, ", ".join(items))]
        if not self._has_own_lines(after):
            return [Splice(after.end, after.end, "".join(f", {item}" for item in items))]
        lines = [f"{item}," for item in items]
        if self.text.startswith(",", skip(_SPACES, self.text, after.end)):
            return [self._lines_after(after, lines)]
        return [Splice(after.end, after.end, ","), self._lines_after(after, [*lines[:-1], items[-1]])]

    def _drop(self, parent: Span, item: Item) -> list[Splice]:
        if item.value.is_flow and not item.value.items and "#" in self.text[item.start : item.end]:
            return []  # An emptied section stays for the comments between its brackets.
        if parent.is_flow:
            return self._drop_in_flow(parent, item)
        text = self.text
        after = skip(_SPACES, text, item.end)
        if item.value.is_null and text.startswith("#", after):
            # The comment on an emptied section's line may be about more than what went.
            return [Splice(item.start, after)]
        end = line_end(text, item.end)
        if self._starts_line(item):
            return [Splice(line_start(text, item.start), end)]
        return [Splice(item.start, skip(_WHITESPACE, text, end))]

    def _drop_in_flow(self, parent: Span, item: Item) -> list[Splice]:
        text = self.text
        index = next(index for index, other in enumerate(parent.items) if other is item)
        has_own_lines = self._has_own_lines(item)
        comma = skip(GAP, text, item.end)
        if text[comma] != "," or (index and item is parent.items[-1] and not has_own_lines):
            comma = skip(GAP, text, parent.items[index - 1].end) if index else item.start
        if has_own_lines:
            cut = Splice(line_start(text, item.start), line_end(text, item.end))
        elif comma < item.start and not text[comma + 1 : item.start].strip():
            cut = Splice(comma, item.end)
        elif comma == item.end and not _ENDS_LINE.match(text, comma):
            cut = Splice(item.start, skip(_SPACES, text, comma + 1))
        else:
            spaces = 0 if self._starts_line(item) else item.start - len(text[: item.start].rstrip(" "))
            cut = Splice(item.start - spaces, item.end)
        return [cut] if cut.start <= comma < cut.end else [cut, Splice(comma, comma + 1)]

    def _lines_after(self, item: Item, lines: Iterable[str]) -> Splice:
        indent = " " * column(self.text, item.start)
        end = line_end(self.text, item.end)
        return Splice(end, end, "".join(f"{indent}{line}{self.style.newline}" for line in lines))

    def _starts_line(self, item: Item) -> bool:
        return skip(_SPACES, self.text, line_start(self.text, item.start)) == item.start

    def _has_own_lines(self, item: Item) -> bool:
        return self._starts_line(item) and bool(_ENDS_LINE.match(self.text, item.end))


def _is_flat(data: Any) -> bool:
    return all(isinstance(part, str) for part in (data.values() if isinstance(data, dict) else data))


def _is_simple(value: Span) -> bool:
    return value.shape in (Shape.SCALAR, Shape.ALIAS)


def _nested(keys: Iterable[str | int], operation: Put | Extend) -> Any:
    data = operation.value if isinstance(operation, Put) else operation.items
    for key in reversed(list(keys)):
        data = {key: data}
    return data
