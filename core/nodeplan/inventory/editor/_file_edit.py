"""One file on its way from what is on disk to what will replace it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from nodeplan.errors import InputError, Location
from nodeplan.files.tree import Document
from nodeplan.files.yaml_reader import parse_yaml
from nodeplan.inventory.editor._spans import (
    Shape,
    Span,
    column,
    line_end,
    line_start,
    newline_of,
    parse_spans,
)
from nodeplan.inventory.editor._splicing import (
    NotWrittenHere,
    Operation,
    Route,
    Splice,
    Splicer,
    Style,
    means_the_same,
    performed,
    spliced,
)

_BOM = "\ufeff"
_SHARED = (
    "this is shared through a YAML alias or merge key, so the edit would change other entries or not take "
    "effect. Edit the file by hand, or move the shared values into a profile."
)
_UNUSUAL = "nodeplan cannot make this edit without changing what is around it. Edit the file by hand."


class FileEdit:
    def __init__(self, path: Path, content: bytes) -> None:
        self.path = path
        self.documents = parse_yaml(content, path)
        try:
            whole = content.decode()
        except UnicodeDecodeError as error:
            raise InputError.at(Location(path), "is not UTF-8. Save it as UTF-8 to edit it here.") from error
        self._bom = _BOM if whole.startswith(_BOM) else ""
        self._text = whole.removeprefix(_BOM)
        self._style = Style.of(self._text, self._spans)
        self._expected = [document.content for document in self.documents]
        self._splices: list[Splice] = []
        self._entries: list[tuple[Location, Span]] = []

    def edit(self, document: int, mapping: Route, operations: Sequence[Operation]) -> None:
        """The operations' routes start at the mapping, which no other call may touch."""
        where = self.documents[document].at(*mapping, operations[0].route[0])
        try:
            span = self._span_at(document, mapping)
            self._splices.append(self._rewritten(span, operations))
        except NotWrittenHere:
            raise InputError.at(where.location, _SHARED) from None
        except yaml.YAMLError as error:
            raise InputError.at(where.location, _UNUSUAL) from error
        self._entries.append((where.location, span))
        for operation in operations:
            self._expect(document, replace(operation, route=(*mapping, *operation.route)))

    def edit_root(self, operation: Operation) -> None:
        """One operation on the first document, around the mappings that `edit` has been given."""
        try:
            self._splices += Splicer(self._lines, self._style).perform(self._spans[0], operation)
        except NotWrittenHere:
            raise InputError.at(self.documents[0].at(*operation.route).location, _SHARED) from None
        self._expect(0, operation)

    def add_document(self, data: dict[str, Any]) -> None:
        lines = [*(["---"] if self._expected else []), *self._style.block(data), ""]
        self._splices.append(Splice(len(self._lines), len(self._lines), self._style.newline.join(lines)))
        self._expected.append(data)

    def result(self) -> tuple[bytes, list[Document]]:
        """Raises InputError unless the new text parses to the old data with exactly the operations made."""
        text = spliced(self._lines, self._splices)
        # A file that ends in the middle of a line, at a colon, would look cut short.
        if self._lines != self._text and not text.rstrip().endswith(":"):
            text = text.removesuffix(self._style.newline)
        content = (self._bom + text).encode()
        try:
            documents = parse_yaml(content, self.path)
        except InputError as error:
            raise self._refusal() from error
        if not means_the_same(self._expected, [document.content for document in documents]):
            raise self._refusal()
        return content, documents

    @cached_property
    def _lines(self) -> str:
        """The text with a final line break, which `result` takes off again."""
        if not self._text or self._text.endswith(("\n", "\r")):
            return self._text
        return self._text + newline_of(self._text)

    @cached_property
    def _spans(self) -> list[Span]:
        return parse_spans(self._lines)

    def _span_at(self, document: int, route: Route) -> Span:
        span = self._spans[document]
        for step in route:
            if (item := span.item(step)) is None:
                raise NotWrittenHere
            span = item.value
        if span.shape is not Shape.MAP:
            raise NotWrittenHere
        return span

    def _rewritten(self, mapping: Span, operations: Sequence[Operation]) -> Splice:
        """Only the mapping's own text is parsed again after each operation, so many entries stay quick."""
        if mapping.is_flow:
            start, end, lead = mapping.start, mapping.end, 0
        else:
            first = mapping.items[0].start
            start, lead = line_start(self._lines, first), column(self._lines, first)
            end = line_end(self._lines, mapping.end)
        text = self._lines[start:end]
        for operation in operations:
            # Spaces take the place of a list's dash.
            [root] = parse_spans(" " * lead + text[lead:] if "-" in text[:lead] else text)
            text = spliced(text, Splicer(text, self._style).perform(root, operation))
        return Splice(start, end, text)

    def _expect(self, document: int, operation: Operation) -> None:
        self._expected[document] = performed(self._expected[document], operation)

    def _refusal(self) -> InputError:
        for location, span in self._entries:
            if span.shares_values:
                return InputError.at(location, _SHARED)
        if any(document.shares_values for document in self._spans):
            return InputError.at(Location(self.path), _SHARED)
        return InputError.at(Location(self.path), _UNUSUAL)
