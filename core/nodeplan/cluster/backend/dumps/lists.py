"""Splitting a dump's file into its lists of objects."""

import codecs
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from nodeplan.cluster.backend.dumps.coverage import SNAPSHOT_VERSION, SnapshotHeader
from nodeplan.cluster.backend.dumps.files import DumpFile
from nodeplan.errors import InputError, Location, Problem
from nodeplan.files.disk import MEBIBYTE, MOST_FILE_BYTES
from nodeplan.files.json_reader import lines_of
from nodeplan.files.scalars import typed
from nodeplan.files.tree import Document, YamlMap
from nodeplan.kube.kinds import dig
from nodeplan.kube.object_files import objects_in, parse_documents
from nodeplan.kube.resources import Resource

DUMP_BYTES = 2 * MEBIBYTE
"""JSON from this size up was written by a program, so it skips the slower checks for typing slips."""

_LOG_START = re.compile(rb"^==== START logs for (.*) ====[ \t\r]*$", re.MULTILINE)
_LAST_WORDS = re.compile(rb"\nCluster info dumped to .*\s*\Z")
_NEXT_JSON = re.compile(rb"\}\s*\n(?=\{)")
_YAML_START = re.compile(rb"^(?:---|apiVersion:|items:|kind:|metadata:)", re.MULTILINE)
# Rancher's support bundles write a missing time as the text "null".
_NO_TIME = re.compile(rb'((?:Time|Timestamp|Added)": ?)"null"')
_SHORT_NAMES = {"pv": "persistentvolumes", "pvc": "persistentvolumeclaims", "pdb": "poddisruptionbudgets"}


class ObjectList(NamedTuple):
    objects: Sequence[bytes]
    """Each as compact JSON, with its apiVersion and kind."""
    locations: Callable[[], Sequence[Location]]
    """Slow to find in a large file, and needed only for a fault."""
    of: Resource | None
    """The one kind that it lists, if its own kind or its file's name says so."""
    is_cut: bool
    """It is a page that has a next one."""
    remaining: int | None
    """How many objects the later pages hold, if the server said."""
    header: SnapshotHeader | None


class _Paging(msgspec.Struct, rename="camel"):
    token: str | None = msgspec.field(default=None, name="continue")
    remaining_item_count: int | None = None


class _Outline(msgspec.Struct, rename="camel"):
    """A document, with any items left as they were written."""

    api_version: Any = None
    kind: Any = None
    metadata: _Paging | None = None
    items: list[msgspec.Raw] | msgspec.UnsetType | None = msgspec.UNSET
    snapshot: Any = None


class _Typed(msgspec.Struct, rename="camel"):
    api_version: Any = None
    kind: Any = None


class ListReader:
    """Finds the lists in files. Of a file that was found rather than named, it keeps the wanted kinds."""

    def __init__(self, wanted: Sequence[Resource]) -> None:
        self._by_kind = {resource.kind: resource for resource in wanted}
        # NodeMetrics are called `nodes` too, so the first of a name wins.
        self._by_plural = {resource.plural: resource for resource in reversed(wanted)}
        self._mentions = re.compile(rf"""kind["']?: *["']?({"|".join(self._by_kind)})(?:List)?\b""".encode())

    def kinds_in(self, file: DumpFile) -> set[Resource]:
        """The wanted kinds that a file's name or text speaks of, without parsing it."""
        mentioned = {self._by_kind[kind.decode()] for kind in self._mentions.findall(_as_utf8(file))}
        return set(self._names(file)) or mentioned

    def kind_of(self, content: bytes) -> list[Resource]:
        """The kind of one object, if it is wanted."""
        return list(filter(None, [self._by_kind.get(_with_type(content, {})[0])]))

    def lists(self, file: DumpFile) -> Iterator[ObjectList]:
        """Raises InputError."""
        text, named = _as_utf8(file), next(iter(self._names(file)), None)
        if file.within and not (named or self._mentions.search(text)):
            return
        if file.within and not text.strip():
            raise InputError.at(Location(file.path), "is empty.")
        for line, piece in _pieces(_without_logs(text, file.path)):
            if (file.within or len(piece) >= DUMP_BYTES) and (outline := _outline(piece, file)):
                yield self._as_stored(outline, piece, named, Location(file.path, line), file)
                continue
            try:
                for document in _documents(piece, file):
                    yield self._from_tree(document, named, line - 1, file)
            except InputError as error:
                raise InputError(_lower(problem, line - 1) for problem in error.problems) from None

    def _names(self, file: DumpFile) -> list[Resource]:
        """The kinds that a found file's folder and the file are called after, as in `pods/shop.json`."""
        names = (*file.within[-2:-1], file.path.name.partition(".")[0])
        words = (re.sub("-|.*_", "", name.lower()) for name in names)
        plurals = (_SHORT_NAMES.get(word.removesuffix("s"), word) for word in words)
        return [self._by_plural[plural] for plural in plurals if plural in self._by_plural]

    def _from_tree(
        self, document: Document, named: Resource | None, above: int, file: DumpFile
    ) -> ObjectList:
        tree, place = document.content, Location(file.path, document.line + above)
        if file.within:
            stored = _encode(typed(tree) if hasattr(tree, "lines") else tree)
            outline = _outline(stored, file) or _Outline()
            return self._as_stored(outline, stored, named, place, file)
        found = objects_in([document], file.path)
        head = {key: dig(tree, key) for key in ("kind", "metadata", "snapshot")}
        head = {key: typed(value) for key, value in head.items()} if isinstance(tree, YamlMap) else head
        try:
            outline = msgspec.json.decode(_encode(head), type=_Outline)
        except msgspec.ValidationError as error:
            raise InputError.at(
                document.location, f"is not a list as Kubernetes writes it: {error}."
            ) from None
        locations = [Location(file.path, each.location.line + above) for each in found]
        objects = [_encode(each.content) for each in found]
        return self._listed(outline, objects, lambda: locations, None if objects else named, place)

    def _as_stored(
        self, outline: _Outline, piece: bytes, named: Resource | None, place: Location, file: DumpFile
    ) -> ObjectList:
        is_list = outline.items is not msgspec.UNSET and str(outline.kind or "List").endswith("List")
        items = (outline.items or []) if is_list else [msgspec.Raw(piece.strip())]
        own = self._by_kind.get(str(outline.kind).removesuffix("List"))
        implied = {"apiVersion": outline.api_version, "kind": str(outline.kind).removesuffix("List")}
        if outline.kind in (None, "List") or not is_list:
            # Some bundles store the bare items of a list, in a file that is called after their kind.
            implied = {"apiVersion": named.api_version, "kind": named.kind} if named and is_list else {}
        elif own:
            implied["apiVersion"] = outline.api_version or own.api_version
        kept, objects = [], []
        for item in items:
            content = msgspec.json.format(item, indent=-1)
            if file.within or outline.kind != "List":
                kind, content = _with_type(content, implied)
                if file.within and kind not in self._by_kind:
                    continue
            kept.append(item)
            objects.append(_NO_TIME.sub(rb"\1null", content) if b'"null"' in content else content)
        locations = cache(lambda: [Location(file.path, line) for line in lines_of(kept, piece, place.line)])
        return self._listed(outline, objects, locations, named if is_list and not items else None, place)

    def _listed(
        self,
        outline: _Outline,
        objects: Sequence[bytes],
        locations: Callable[[], Sequence[Location]],
        if_empty: Resource | None,
        place: Location,
    ) -> ObjectList:
        kind, paging = str(outline.kind), outline.metadata or _Paging()
        own = self._by_kind.get(kind.removesuffix("List")) if kind.endswith("List") else None
        of = own or (if_empty if outline.kind in (None, "List") else None)
        if paging.token and objects and not of:
            of = next(iter(self.kind_of(objects[-1])), None)
        header = _header(outline.snapshot, place) if kind == "List" else None
        return ObjectList(objects, locations, of, bool(paging.token), paging.remaining_item_count, header)


_encode = msgspec.json.Encoder(enc_hook=str).encode


def _lower(problem: Problem, lines: int) -> Problem:
    file, line = problem.location
    return Problem(Location(file, line and line + lines), problem.message)


def _as_utf8(file: DumpFile) -> bytes:
    """PowerShell saves what is redirected as UTF-16."""
    if file.content.startswith((b"\x1f\x8b", b"PK\x03\x04")) and not file.within:
        raise InputError.at(Location(file.path), "is packed. Unpack it, or name it .gz, .tar.gz or .zip.")
    if (encoding := json.detect_encoding(file.content)).startswith("utf-8"):
        return file.content.removeprefix(codecs.BOM_UTF8)
    return file.content.decode(encoding, "replace").encode()


def _without_logs(text: bytes, path: Path) -> bytes:
    """The output of `kubectl cluster-info dump`, with blank lines in place of its logs."""
    parts, position = [], 0
    has_logs = b"==== START logs" in text
    while has_logs and (start := _LOG_START.search(text, position)):
        # A log need not end its last line.
        ending = b"==== END logs for %b ====" % start[1]
        if (end := text.find(ending, start.end())) < 0:
            line = text.count(b"\n", 0, start.start()) + 1
            raise InputError.at(Location(path, line), "is cut short in this log. Make the dump again.")
        parts += [text[position : start.start()], b"\n" * text.count(b"\n", start.start(), end)]
        position = end + len(ending)
    last_words = _LAST_WORDS.search(text, max(position, len(text) - 5000))
    return b"".join([*parts, text[position : last_words.start() if last_words else None]])


def _pieces(text: bytes) -> Iterator[tuple[int, bytes]]:
    """Each of the outputs that were appended to one file, with its first line."""
    starts, first = [0], b""
    if re.match(rb"\s*\{", text) and not re.search(rb"\n---", text):
        starts += (found.end() for found in _NEXT_JSON.finditer(text))
    else:
        # kubectl puts no `---` between them, so the key that began a document begins the next.
        for found in _YAML_START.finditer(text):
            if found[0] == first:
                starts.append(found.start())
            first = b"" if found[0] == b"---" else first or found[0]
    line = 1
    for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
        yield line, text[start:end]
        line += text.count(b"\n", start, end)


def _outline(piece: bytes, file: DumpFile) -> _Outline | None:
    """None leaves it to the general reader, which knows more forms and places a fault on its line."""
    try:
        found = msgspec.json.decode(piece, type=_Outline | list[msgspec.Raw] | None)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        if len(piece) > MOST_FILE_BYTES:
            cause = (
                f"is too large. Only JSON as kubectl writes it may have over {MOST_FILE_BYTES // MEBIBYTE} "
                f"MiB, which this is not ({error}). Use `-o json`, or `nodeplan snapshot`."
            )
            raise InputError.at(Location(file.path), cause) from None
        return None
    if isinstance(found, _Outline):
        return found
    return _Outline(items=found) if file.within else None


def _documents(piece: bytes, file: DumpFile) -> list[Document]:
    problems: list[Problem] = []
    documents = parse_documents(piece, file.path, problems)
    if problems:
        raise InputError(problems)
    return documents


def _with_type(content: bytes, implied: Mapping[str, Any]) -> tuple[str, bytes]:
    """An item's kind, and the item with the fields that its list lets it leave out."""
    try:
        own = msgspec.json.decode(content, type=_Typed)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return "", content
    if own.kind and own.api_version:
        return str(own.kind), content
    if not implied:
        return "", content
    fields = msgspec.json.decode(content, type=dict[str, msgspec.Raw])
    kind = str(own.kind or implied["kind"])
    return kind, _encode(fields | {"apiVersion": own.api_version or implied["apiVersion"], "kind": kind})


def _header(written: Any, place: Location) -> SnapshotHeader | None:
    version = dig(written, "version")
    if isinstance(version, int) and version > SNAPSHOT_VERSION:
        raise InputError.at(
            Location(place.file), f"is a snapshot of version {version}, which needs a newer nodeplan."
        )
    try:
        return None if written is None else msgspec.convert(written, SnapshotHeader)
    except msgspec.ValidationError as error:
        raise InputError.at(Location(place.file), f"its field `snapshot` cannot be read: {error}.") from None
