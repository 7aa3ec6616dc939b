"""A stream of JSON objects, with the line of each and of each element of its `items`.

libyaml reads most JSON too, but ten times slower, and neither a stream nor a pair of surrogate escapes.
"""

import codecs
import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nodeplan.errors import InputError, Location
from nodeplan.files.limits import MOST_DEPTH, NO_MEMORY, TOO_DEEP
from nodeplan.files.tree import Document, YamlList

_SPACE = re.compile(r"[ \t\r\n]*")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def looks_like_json(content: bytes) -> bool:
    return content.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{")


def parse_json(content: bytes, file: Path) -> list[Document]:
    """Raises InputError."""
    try:
        scanner = _Scanner(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError.at(
            Location(file, line), "this is not UTF-8 text. Save the file as UTF-8."
        ) from error
    documents = []
    try:
        while scanner.peek():
            line = scanner.line()
            documents.append(Document(scanner.document(), file, line))
    except json.JSONDecodeError as error:
        message = f"broken JSON: {error.msg.removesuffix(' at')} at column {error.colno}."
        raise InputError.at(Location(file, error.lineno), message) from error
    except MemoryError as error:
        raise InputError.at(Location(file), NO_MEMORY) from error
    except RecursionError as error:
        raise InputError.at(Location(file, scanner.line()), TOO_DEEP) from error
    except ValueError as error:
        raise InputError.at(Location(file, scanner.line()), str(error)) from error
    return documents


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} is set twice in one object. Keep one.")
    return mapping


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("holds a number that is not finite.")
    return number


def _integer(text: str) -> float:
    return int(text) if len(text) <= 20 else _finite(text)


def _check_depth(value: Any) -> None:
    level = [value] if type(value) in (dict, list) else []
    for _ in range(MOST_DEPTH):
        if not level:
            return
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
    raise ValueError(TOO_DEEP)


class _Scanner:
    """Steps through the outermost object and its `items`, and leaves all else to the library."""

    _DECODER = json.JSONDecoder(
        object_pairs_hook=_unique, parse_float=_finite, parse_constant=_finite, parse_int=_integer
    )

    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0
        self._counted = 0
        self._line = 1

    def peek(self) -> str:
        space = _SPACE.match(self._text, self._position)
        self._position = space.end() if space else self._position
        return self._text[self._position : self._position + 1]

    def line(self) -> int:
        self.peek()
        self._line += self._text.count("\n", self._counted, self._position)
        self._counted = self._position
        return self._line

    def document(self) -> dict[str, Any]:
        pairs = []
        for _ in self._members("{", "}"):
            if self.peek() != '"':
                raise self._expected("a key in double quotes")
            key = self._value()
            self._take(":")
            pairs.append((key, self._items() if key == "items" and self.peek() == "[" else self._value()))
        return _unique(pairs)

    def _items(self) -> YamlList:
        items = YamlList()
        items.line, items.lines = self.line(), []
        for _ in self._members("[", "]"):
            items.lines.append(self.line())
            items.append(self._value())
        return items

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self.peek() != closing:
            yield
            while self.peek() == ",":
                self._take(",")
                yield
        self._take(closing)

    def _value(self) -> Any:
        self.peek()
        value, end = self._DECODER.raw_decode(self._text, self._position)
        _check_depth(value)
        if _SURROGATE_ESCAPE.search(self._text, self._position, end):
            try:
                json.dumps(value, ensure_ascii=False).encode()
            except UnicodeEncodeError:
                raise ValueError("holds half of a \\u surrogate pair, which is no character.") from None
        self._position = end
        return value

    def _take(self, character: str) -> None:
        if self.peek() != character:
            raise self._expected(repr(character))
        self._position += 1

    def _expected(self, what: str) -> json.JSONDecodeError:
        return json.JSONDecodeError(f"Expecting {what}", self._text, self._position)
