"""A stream of JSON objects, with the line of each and of each element of its `items`.

libyaml reads most JSON too, but ten times slower, and neither a stream nor a pair of surrogate escapes.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from nodeplan.errors import InputError, Location
from nodeplan.files.limits import MOST_DEPTH, NO_MEMORY, TOO_DEEP
from nodeplan.files.tree import Document, YamlList

_NOT_SPACE = re.compile(r"[^ \t\r\n]")


class RawList(msgspec.Struct):
    """An object whose items are left as they were written."""

    items: list[msgspec.Raw]
    kind: Any = None


def parse_json(text: str, file: Path) -> list[Document]:
    """Raises InputError."""
    documents, start, end, line = [], 0, 0, 1
    try:
        while following := _NOT_SPACE.search(text, end):
            line += text.count("\n", start, following.start())
            start = following.start()
            content, end = _DECODER.raw_decode(text, start)
            _check(content)
            if isinstance(content.get("items"), list):
                written = text[start:end].encode()
                content["items"] = items = YamlList(content["items"])
                items.line = line
                items.lines = list(lines_of(msgspec.json.decode(written, type=RawList).items, written, line))
            documents.append(Document(content, file, line))
    except json.JSONDecodeError as error:
        message = f"broken JSON: {error.msg.removesuffix(' at')} at column {error.colno}."
        raise InputError.at(Location(file, error.lineno), message) from error
    except MemoryError as error:
        raise InputError.at(Location(file), NO_MEMORY) from error
    except RecursionError as error:
        raise InputError.at(Location(file, line), TOO_DEEP) from error
    except ValueError as error:
        raise InputError.at(Location(file, line), str(error)) from error
    return documents


def lines_of(items: Iterable[msgspec.Raw], written: bytes, line: int = 1) -> Iterator[int]:
    start = end = 0
    for item in items:
        previous, start = start, written.index(item, end)
        end, line = start + len(item), line + written.count(b"\n", previous, start)
        yield line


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


_DECODER = json.JSONDecoder(
    object_pairs_hook=_unique, parse_float=_finite, parse_constant=_finite, parse_int=_integer
)


def _check(content: Any) -> None:
    if not isinstance(content, dict):
        raise ValueError("broken JSON: expected an object.")
    level: list[Any] = [content]
    for _ in range(MOST_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            break
    else:
        raise ValueError(TOO_DEEP)
    try:
        msgspec.json.encode(content)
    except UnicodeEncodeError:
        raise ValueError("holds half of a \\u surrogate pair, which is no character.") from None
