"""YAML into a tree with line numbers, within limits.

The tree is built from libyaml's events, without recursion: its own composer recurses in C and crashes the
process on deep nesting, and PyYAML's loaders neither keep lines nor notice a repeated key.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from yaml import events

from nodeplan.errors import InputError, Location, Problem
from nodeplan.files.disk import read_bytes
from nodeplan.files.tree import Document, Plain, YamlList, YamlMap, is_null

MOST_DEPTH = 100
MOST_VALUES = 5_000_000
"""Keys and values in one file, counting all that its aliases stand for."""
MOST_ALIASED_CHARACTERS = 256_000_000

_STANDARD_TAG = "tag:yaml.org,2002:"
_TYPED_TAGS = {_STANDARD_TAG + name for name in ("int", "float", "bool", "null", "merge")}
_TEXT_TAGS = {"!", _STANDARD_TAG + "str", _STANDARD_TAG + "timestamp"}

_SYNTAX_HINTS = {
    "cannot start any token": "Indent with spaces, not tabs, and quote a value that starts with @, % or `.",
    "tab character": "Indent with spaces, not tabs.",
    "mapping values are not allowed": "Check the indentation, and quote a value that holds ': '.",
    "did not find expected key": "Check the indentation and the quotes.",
    "could not find expected ':'": "A key needs a colon and a space after it.",
}


def read_yaml(path: Path, problems: list[Problem] | None = None) -> list[Document]:
    return parse_yaml(read_bytes(path), path, problems)


def parse_yaml(content: bytes, file: Path, problems: list[Problem] | None = None) -> list[Document]:
    """The documents that are not empty, with aliases and merge keys resolved.

    Raises InputError. Faults that reading can go on after, such as a repeated key, are added to `problems`
    instead if it is given, so that the caller can report them together with its own.
    """
    builder = _TreeBuilder(file)
    try:
        builder.consume(yaml.CBaseLoader(content))
    except yaml.MarkedYAMLError as error:
        raise InputError([*builder.problems, _syntax_problem(error, file)]) from error
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        message = f"this is not UTF-8 text ({error.reason}). Remove the character, or save the file as UTF-8."
        raise InputError.at(Location(file, line), message) from error
    if problems is not None:
        problems.extend(builder.problems)
    elif builder.problems:
        raise InputError(builder.problems)
    return builder.documents


def peek_text(path: Path, key: str) -> str | None:
    """A top-level key's text, without building the tree. Empty if absent, None if only reading can tell."""
    depth, is_key, is_next = 0, True, False
    try:
        for event in iter(yaml.CBaseLoader(read_bytes(path)).get_event, None):
            kind = type(event)
            if kind is events.MappingStartEvent or kind is events.SequenceStartEvent:
                depth += 1
                if depth > MOST_DEPTH:
                    return None
            elif kind is events.MappingEndEvent or kind is events.SequenceEndEvent:
                depth -= 1
            if depth == 1 and kind is not events.MappingStartEvent:
                text = getattr(event, "value", None)
                if is_next or text == "<<":
                    return text if is_next and text and not is_null(Plain(text)) else None
                is_next, is_key = is_key and text == key, not is_key
    except yaml.YAMLError:
        return None
    return ""


def _syntax_problem(error: yaml.MarkedYAMLError, file: Path) -> Problem:
    # The offending line is not quoted, since it may hold a secret.
    message = f"broken YAML: {error.problem}"
    if error.context and error.context_mark:
        message += f" ({error.context} from line {error.context_mark.line + 1})"
    hint = next((hint for cause, hint in _SYNTAX_HINTS.items() if cause in message), "")
    line = error.problem_mark.line + 1 if error.problem_mark else 0
    return Problem(Location(file, line), f"{message}. {hint}".rstrip())


@dataclass(slots=True)
class _Anchored:
    value: Any
    values: int
    characters: int
    height: int


@dataclass(slots=True)
class _OpenCollection:
    value: YamlMap | YamlList
    anchor: str | None
    values_before: int
    characters_before: int
    height: int = 1
    key: str | None = None
    key_line: int = 0
    merged: list[YamlMap] = field(default_factory=list)


class _TreeBuilder:
    def __init__(self, file: Path) -> None:
        self.documents: list[Document] = []
        self.problems: list[Problem] = []
        self._file = file
        self._open: list[_OpenCollection] = []
        self._anchors: dict[str, _Anchored] = {}
        self._values = 0
        self._characters = 0

    def consume(self, parser: Any) -> None:
        for event in iter(parser.get_event, None):
            kind = type(event)
            if kind is events.ScalarEvent:
                self._scalar(event)
            elif kind is events.MappingStartEvent or kind is events.SequenceStartEvent:
                self._start(event)
            elif kind is events.MappingEndEvent or kind is events.SequenceEndEvent:
                self._end()
            elif kind is events.AliasEvent:
                self._alias(event)

    def _scalar(self, event: Any) -> None:
        line = event.start_mark.line + 1
        value = event.value
        if event.tag is None:
            value = value if event.style else Plain(value)
        elif event.tag in _TYPED_TAGS:
            value = Plain(value)
        elif event.tag not in _TEXT_TAGS:
            self._report(
                line, f"the YAML tag {event.tag} is not supported. Quote a value that starts with '!'."
            )
        self._values += 1
        self._characters += len(value)
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(value, 1, len(value), 0)
        self._place(value, line)

    def _start(self, event: Any) -> None:
        value: YamlMap | YamlList
        if type(event) is events.MappingStartEvent:
            value = YamlMap()
            value.lines = {}
        else:
            value = YamlList()
            value.lines = []
        value.line = event.start_mark.line + 1
        self._open.append(_OpenCollection(value, event.anchor, self._values, self._characters))
        self._values += 1
        self._check_depth(0, value.line)

    def _end(self) -> None:
        closed = self._open.pop()
        value = closed.value
        if isinstance(value, YamlMap):
            for source in closed.merged:
                for key, item in source.items():
                    if key not in value:
                        value[key], value.lines[key] = item, source.lines[key]
        if closed.anchor:
            self._anchors[closed.anchor] = _Anchored(
                value,
                self._values - closed.values_before,
                self._characters - closed.characters_before,
                closed.height,
            )
        self._grow_parent(closed.height)
        self._place(value, value.line)

    def _alias(self, event: Any) -> None:
        line = event.start_mark.line + 1
        anchored = self._anchors.get(event.anchor)
        if anchored is None:
            raise self._refusal(
                line,
                f"the alias *{event.anchor} has no finished anchor &{event.anchor} above it. "
                "Quote a value that starts with '*'.",
            )
        self._values += anchored.values
        self._characters += anchored.characters
        if self._characters > MOST_ALIASED_CHARACTERS:
            raise self._refusal(
                line, f"aliases expand past the limit of {MOST_ALIASED_CHARACTERS:,} characters."
            )
        self._check_depth(anchored.height, line)
        self._grow_parent(anchored.height)
        self._place(anchored.value, line)

    def _place(self, value: Any, line: int) -> None:
        if self._values > MOST_VALUES:
            raise self._refusal(
                line, f"holds more than the limit of {MOST_VALUES:,} values, aliases expanded. Split it up."
            )
        if not self._open:
            if not is_null(value):
                self.documents.append(Document(value, self._file, line))
            return
        parent = self._open[-1]
        collection = parent.value
        if isinstance(collection, YamlList):
            collection.append(value)
            collection.lines.append(line)
        elif parent.key is None:
            if not isinstance(value, str):
                raise self._refusal(line, "a key must be text. Quote a value that starts with '{' or '['.")
            parent.key, parent.key_line = value, line
        else:
            key, parent.key = parent.key, None
            if key == "<<" and type(key) is Plain:
                self._merge(parent, value)
            elif key in collection:
                first = collection.lines[key]
                self._report(parent.key_line, f"the key {key!r} is already set on line {first}. Keep one.")
            else:
                collection[key], collection.lines[key] = value, parent.key_line

    def _merge(self, parent: _OpenCollection, value: Any) -> None:
        sources = value if isinstance(value, list) else [value]
        if all(isinstance(source, YamlMap) for source in sources):
            parent.merged += sources
        else:
            self._report(parent.key_line, "'<<' takes a mapping or a list of mappings, as in '<<: *common'.")

    def _grow_parent(self, child_height: int) -> None:
        if self._open and self._open[-1].height <= child_height:
            self._open[-1].height = child_height + 1

    def _check_depth(self, added: int, line: int) -> None:
        if len(self._open) + added > MOST_DEPTH:
            raise self._refusal(line, f"is nested deeper than the limit of {MOST_DEPTH} levels.")

    def _report(self, line: int, message: str) -> None:
        self.problems.append(Problem(Location(self._file, line), message))

    def _refusal(self, line: int, message: str) -> InputError:
        return InputError([*self.problems, Problem(Location(self._file, line), message)])
