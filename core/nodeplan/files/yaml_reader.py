"""YAML into a tree with line numbers, within limits."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import yaml
from yaml.events import (
    AliasEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
)

from nodeplan.errors import InputError, Location, Problem
from nodeplan.files._tree_builder import TreeBuilder
from nodeplan.files.disk import read_bytes
from nodeplan.files.limits import MOST_DEPTH, MOST_PROBLEMS, MOST_VALUES, NO_MEMORY, TOO_DEEP, TOO_MANY
from nodeplan.files.tree import Dialect, Document, YamlMap, is_null

_NO_COLON = (
    "an entry between { and } has no ': '. Quote a value that holds a comma, as in {ports: \"80,443\"}, "
    "and put a space after a key's colon."
)


def check_count(events: Iterable[Any], file: Path) -> None:
    """Refuses too many values before any memory is spent on them."""
    depth = values = 0
    for event in events:
        kind = type(event)
        if kind is ScalarEvent or kind is AliasEvent:
            values += 1
        elif kind is MappingStartEvent or kind is SequenceStartEvent:
            values += 1
            depth += 1
        elif kind is MappingEndEvent or kind is SequenceEndEvent:
            depth -= 1
        if values > MOST_VALUES or depth > MOST_DEPTH:
            where = Location(file, event.start_mark.line + 1)
            raise InputError.at(where, TOO_DEEP if depth > MOST_DEPTH else TOO_MANY)


def keys_without_colons(content: bytes, file: Path) -> Iterator[Problem]:
    """In `{ports: 80,443}`, YAML takes 443 for a key with no value."""
    opened: list[type] = []
    expects_key = False
    for token in iter(yaml.CBaseLoader(content).get_token, None):
        kind = type(token)
        if expects_key and kind not in (yaml.KeyToken, yaml.FlowMappingEndToken):
            yield Problem(Location(file, token.start_mark.line + 1), _NO_COLON)
        if kind in (yaml.FlowMappingStartToken, yaml.FlowSequenceStartToken):
            opened.append(kind)
        elif kind in (yaml.FlowMappingEndToken, yaml.FlowSequenceEndToken):
            opened.pop()
        starts_entry = kind in (yaml.FlowMappingStartToken, yaml.FlowEntryToken)
        expects_key = starts_entry and opened[-1] is yaml.FlowMappingStartToken


_SYNTAX_HINTS = {
    "cannot start any token": "Indent with spaces, not tabs, and quote a value that starts with @, % or `.",
    "nesting depth": f"It {TOO_DEEP}",
    "tab character": "Indent with spaces, not tabs.",
    "mapping values are not allowed": "Check the indentation, and quote a value that holds ': '.",
    "did not find expected key": "Check the indentation and the quotes.",
    "did not find expected '-'": "Check the indentation.",
    "unexpected end of stream": "Close the quote. Is the file cut short?",
    "while parsing a flow": "Close the bracket, and quote a value that holds one of ,[]{}.",
    "could not find expected ':'": "A key needs a colon and a space after it.",
}


def read_yaml(path: Path, problems: list[Problem] | None = None) -> list[Document]:
    return parse_yaml(read_bytes(path), path, problems)


def parse_yaml(
    content: bytes, file: Path, problems: list[Problem] | None = None, dialect: Dialect = Dialect.STANDARD
) -> list[Document]:
    """The documents that are not empty, with aliases and merge keys resolved.

    Raises InputError. Faults that reading can go on after, such as a repeated key, are added to `problems`
    instead if it is given, so that the caller can report them together with its own.
    """
    builder = None
    # Raised only after this block, which lets go of the half-built tree.
    with suppress(MemoryError):
        builder = _built(content, file, dialect)
    if builder is None:
        raise InputError.at(Location(file), NO_MEMORY)
    if problems is not None:
        problems.extend(builder.problems)
    elif builder.problems:
        raise InputError(builder.problems)
    return builder.documents


def peek_text(path: Path, key: str) -> str | None:
    """The text of a top-level key of the first document, reading no further than that key.

    Empty if it is absent, and None if it is not text or the file is faulty. A fault may also go unseen.
    """
    if not path.is_file():
        # A pipe would then have nothing left for the real reading.
        return ""
    content = read_bytes(path)
    text = content.decode(json.detect_encoding(content), "replace")
    # This spares a pass through the whole file. Only an escape can spell the key in another way.
    if key not in text and "\\" not in text:
        return ""
    builder = TreeBuilder(path)

    def is_unknown(_: object) -> bool:
        root = builder.unfinished_root
        return not builder.documents and not (type(root) is YamlMap and key in root)

    try:
        builder.consume(takewhile(is_unknown, _events(content)))
    except (yaml.YAMLError, UnicodeDecodeError, InputError, MemoryError):
        return None
    root = builder.documents[0].content if builder.documents else builder.unfinished_root
    if not isinstance(root, YamlMap) or key not in root:
        return ""
    return str(root[key]) if isinstance(root[key], str) and not is_null(root[key]) else None


def _events(content: bytes) -> Iterator[Any]:
    return iter(yaml.CBaseLoader(content).get_event, None)


def _built(content: bytes, file: Path, dialect: Dialect) -> TreeBuilder:
    builder = TreeBuilder(file, dialect)
    try:
        # Each of these signs brings at most two values, so a file with few of them needs no count.
        if 2 * sum(map(content.count, b",:-?[{")) > MOST_VALUES:
            check_count(_events(content), file)
        builder.consume(_events(content))
        if builder.has_empty_flow_value:
            builder.problems += islice(keys_without_colons(content, file), MOST_PROBLEMS)
    except yaml.MarkedYAMLError as error:
        raise InputError([*builder.problems, _syntax_problem(error, content, file)]) from error
    except yaml.reader.ReaderError as error:
        message = f"this is not UTF-8 text ({error.reason}). Remove the character, or save the file as UTF-8."
        raise InputError.at(Location(file, _line_at(content, error.position)), message) from error
    except UnicodeDecodeError:
        message = "broken YAML: a tag's %-escapes are not UTF-8. Quote a value that starts with '!'."
        raise InputError.at(Location(file), message) from None
    return builder


def _line_at(content: bytes, offset: int) -> int:
    return content.count(b"\n", 0, offset) + 1


def _syntax_problem(error: yaml.MarkedYAMLError, content: bytes, file: Path) -> Problem:
    # The offending line is not quoted, since it may hold a secret.
    message = f"broken YAML: {error.problem}"
    if error.context and error.context_mark:
        message += f" ({error.context} from line {error.context_mark.line + 1})"
    hint = next((hint for cause, hint in _SYNTAX_HINTS.items() if cause in message), "")
    line = error.problem_mark.line + 1 if error.problem_mark else 0
    # Text pasted from a web page has these, and they look like any space.
    if (at := content.find("\N{NO-BREAK SPACE}".encode())) >= 0:
        hint = f"{hint} Line {_line_at(content, at)} holds a no-break space: type a plain one.".lstrip()
    return Problem(Location(file, line), f"{message}. {hint}".rstrip())
