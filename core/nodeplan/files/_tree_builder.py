"""A tree with line numbers from libyaml's events, within limits.

It is built without recursion: libyaml's own composer recurses in C and crashes the process on deep nesting,
and PyYAML's loaders neither keep lines nor notice a repeated key. No message quotes a tag or an alias, since
an unquoted password that starts with '!' or '*' is read as one.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from yaml.events import (
    AliasEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
)

from nodeplan.errors import InputError, Location, Problem
from nodeplan.files.limits import (
    MOST_ALIASED_CHARACTERS,
    MOST_DEPTH,
    MOST_PROBLEMS,
    MOST_VALUES,
    TOO_DEEP,
    TOO_MANY,
)
from nodeplan.files.scalars import fits_tag, typed_key
from nodeplan.files.tree import Dialect, Document, Plain, YamlList, YamlMap, is_null

_STANDARD_TAG = "tag:yaml.org,2002:"
_TYPED_TAGS = {_STANDARD_TAG + name for name in ("int", "float", "bool", "null", "merge")}
_TEXT_TAGS = {_STANDARD_TAG + name for name in ("str", "timestamp")}
_COLLECTION_TAGS = {None, "!", _STANDARD_TAG + "map", _STANDARD_TAG + "seq"}
_UNKNOWN_TAG = "this YAML tag is not supported. Quote a value that starts with '!'."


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
    is_flow: bool
    height: int = 1
    key: str | None = None
    key_line: int = 0
    merged: list[YamlMap] = field(default_factory=list)
    borrowed: dict[str, str] | None = None
    """The keys that a merge has put into `value`, each as it was written."""
    spelled: dict[str, str] | None = None
    """Likewise, all the keys up to the last merge."""


class TreeBuilder:
    def __init__(self, file: Path, dialect: Dialect = Dialect.STANDARD) -> None:
        self.documents: list[Document] = []
        self.problems: list[Problem] = []
        self.has_empty_flow_value = False
        """Events do not tell `{a: }` from `{a}`, so the caller has to look again."""
        self._file = file
        self._dialect = dialect
        self._open: list[_OpenCollection] = []
        self._anchors: dict[str, _Anchored] = {}
        self._values = 0
        self._characters = 0

    @property
    def unfinished_root(self) -> YamlMap | YamlList | None:
        return self._open[0].value if self._open else None

    def consume(self, events: Iterable[Any]) -> None:
        for event in events:
            kind = type(event)
            if kind is ScalarEvent:
                # Inline, as nine events in ten are scalars.
                value = event.value
                if event.tag is not None:
                    value = self._tagged(event)
                elif not event.style:
                    value = Plain(value)
                    if not value and self._open and self._open[-1].is_flow:
                        self.has_empty_flow_value = True
                self._values += 1
                self._characters += len(value)
                if event.anchor:
                    self._anchors[event.anchor] = _Anchored(value, 1, len(value), 0)
                self._place(value, event.start_mark.line + 1)
            elif kind is MappingStartEvent or kind is SequenceStartEvent:
                self._start(event)
            elif kind is MappingEndEvent or kind is SequenceEndEvent:
                self._end()
            elif kind is AliasEvent:
                self._alias(event)

    def _tagged(self, event: Any) -> str:
        if event.tag in _TYPED_TAGS:
            if self._dialect is Dialect.KUBECTL and not fits_tag(event.value, event.tag):
                self._report(event.start_mark.line + 1, "this value is not of the type that its tag names.")
            return Plain(event.value)
        # YAML would drop the '!' of an unquoted `! spot`, and so turn a selector into its opposite.
        if event.tag not in _TEXT_TAGS and not (event.tag == "!" and event.style and event.value != "<<"):
            self._report(event.start_mark.line + 1, _UNKNOWN_TAG)
        return str(event.value)

    def _start(self, event: Any) -> None:
        value: YamlMap | YamlList
        if type(event) is MappingStartEvent:
            value = YamlMap()
            value.lines = {}
        else:
            value = YamlList()
            value.lines = []
        value.line = event.start_mark.line + 1
        if event.tag not in _COLLECTION_TAGS:
            self._report(value.line, _UNKNOWN_TAG)
        if event.anchor:
            # From here on the name no longer means an earlier anchor.
            self._anchors.pop(event.anchor, None)
        self._open.append(
            _OpenCollection(value, event.anchor, self._values, self._characters, event.flow_style)
        )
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
            where = "" if self._dialect is Dialect.STANDARD else " in its document"
            raise self._refusal(
                line,
                f"this alias has no finished anchor above it{where}. Quote a value that starts with '*'.",
            )
        self._values += anchored.values
        self._characters += anchored.characters
        if self._characters > MOST_ALIASED_CHARACTERS:
            raise self._refusal(
                line, f"aliases expand past the limit of {MOST_ALIASED_CHARACTERS:,} characters."
            )
        self._check_depth(anchored.height, line)
        self._grow_parent(anchored.height)
        # To kubectl, an alias is never a merge key.
        is_text = anchored.value == "<<" and self._dialect is Dialect.KUBECTL
        self._place("<<" if is_text else anchored.value, line)

    def _place(self, value: Any, line: int) -> None:
        if self._values > MOST_VALUES:
            raise self._refusal(line, TOO_MANY)
        if not self._open:
            if self._dialect is Dialect.KUBECTL:
                self._anchors.clear()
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
            elif key not in collection or self._gives_way(parent, key):
                collection[key], collection.lines[key] = value, parent.key_line
            else:
                first = collection.lines[key]
                self._report(parent.key_line, f"the key {key!r} is already set on line {first}. Keep one.")

    def _gives_way(self, parent: _OpenCollection, key: str) -> bool:
        """A merged key gives way to one of the mapping's own."""
        if parent.borrowed and key in parent.borrowed:
            self._check_meaning(parent, parent.borrowed.pop(key), key)
            return True
        return False

    def _merge(self, parent: _OpenCollection, value: Any) -> None:
        sources = value if isinstance(value, list) else [value]
        if not all(isinstance(source, YamlMap) for source in sources):
            self._report(parent.key_line, "'<<' takes a mapping or a list of mappings, as in '<<: *common'.")
        elif self._dialect is Dialect.STANDARD:
            parent.merged += sources
        else:
            self._merge_in_place(parent, sources)

    def _merge_in_place(self, parent: _OpenCollection, sources: list[YamlMap]) -> None:
        mapping = parent.value
        assert isinstance(mapping, YamlMap), "only a mapping has keys"
        borrowed = parent.borrowed = parent.borrowed or {}
        if parent.spelled is None:
            parent.spelled = {}
        # Keys keep their order, so only the last ones can be new since an earlier merge.
        new = islice(reversed(mapping), len(mapping) - len(parent.spelled))
        parent.spelled.update((key, key) for key in new)
        for source in reversed(sources):
            for key, item in source.items():
                if key not in mapping:
                    borrowed[key] = key
                self._check_meaning(parent, parent.spelled.setdefault(key, key), key)
                mapping[key], mapping.lines[key] = item, source.lines[key]

    def _check_meaning(self, parent: _OpenCollection, first: str, key: str) -> None:
        """`y` and `"y"` are one key here, but two to kubectl."""
        if typed_key(first) != typed_key(key):
            self._report(parent.key_line, f"the key {key!r} is merged with and without quotes. Quote both.")

    def _grow_parent(self, child_height: int) -> None:
        if self._open and self._open[-1].height <= child_height:
            self._open[-1].height = child_height + 1

    def _check_depth(self, added: int, line: int) -> None:
        if len(self._open) + added > MOST_DEPTH:
            raise self._refusal(line, TOO_DEEP)

    def _report(self, line: int, message: str) -> None:
        if len(self.problems) == MOST_PROBLEMS:
            raise self._refusal(line, f"reading stopped here, after {MOST_PROBLEMS:,} problems.")
        self.problems.append(Problem(Location(self._file, line), message))

    def _refusal(self, line: int, message: str) -> InputError:
        return InputError([*self.problems, Problem(Location(self._file, line), message)])
