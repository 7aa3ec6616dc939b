"""The smallest change to a YAML text that performs an operation. The text ends with a line break."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from nodeplan.inventory.editor._operations import Drop, Extend, Operation, Put
from nodeplan.inventory.editor._spans import GAP, Item, Shape, Span, column, line_end, line_start, skip
from nodeplan.inventory.editor._style import Style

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
