"""Kubernetes objects from YAML or JSON, read as kubectl reads them."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from nodeplan.errors import InputError, Location, Problem
from nodeplan.files.json_reader import parse_json
from nodeplan.files.scalars import colliding_keys, is_beyond_json, typed, typed_key
from nodeplan.files.tree import Dialect, Document, YamlList, YamlMap, is_null
from nodeplan.files.yaml_reader import parse_yaml
from nodeplan.kube.kinds import dig, dig_text
from nodeplan.text import suggestion


class FileObject(NamedTuple):
    content: dict[str, Any]
    """Plain JSON values. `apiVersion`, `kind` and `metadata.name` are text, and not empty."""
    location: Location


def parse_objects(content: bytes, file: Path) -> list[FileObject]:
    """Every object of every document, with lists flattened. Raises InputError with all the problems."""
    problems: list[Problem] = []
    return objects_in(parse_documents(content, file, problems), file, problems)


def objects_in(
    documents: Iterable[Document], file: Path, earlier: Iterable[Problem] = ()
) -> list[FileObject]:
    problems, objects = list(earlier), []
    for document in documents:
        for item, implied in _flattened(document, {}):
            data = typed(item.content) if isinstance(item.content, YamlMap) else item.content
            if data is not item.content:
                problems += _not_json(item.content, file)
            if implied and isinstance(data, dict):
                data = implied | data
            problems += _faults(data, item)
            objects.append(FileObject(data, item.location))
    if problems:
        raise InputError(problems)
    return objects


def parse_documents(content: bytes, file: Path, problems: list[Problem]) -> list[Document]:
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        where = Location(file, content.count(b"\n", 0, error.start) + 1)
        raise InputError.at(where, "this is not UTF-8 text. Save the file as UTF-8.") from error
    try:
        return parse_json(text, file)
    except InputError as as_json:
        try:
            # kubectl ends the last line, which shows in a value written with | or >.
            return parse_yaml(text.removesuffix("\n").encode() + b"\n", file, problems, Dialect.KUBECTL)
        except InputError as as_yaml:
            raise (as_json if text.lstrip().startswith("{") else as_yaml) from None


def _flattened(document: Document, implied: dict[str, str]) -> Iterator[tuple[Document, dict[str, str]]]:
    """Each object, with the fields that its `<Kind>List` lets it leave out."""
    content = document.content
    kind = dig_text(content, "kind")
    # A custom kind's name may end in List too; such an object has a name and no items.
    if not kind.endswith("List") or ("items" not in content and dig(content, "metadata", "name")):
        yield document, implied
        return
    items = content.get("items")
    if not isinstance(items, list):
        if typed(items) is not None:
            yield document.at("items"), {}
        return
    api_version = dig_text(content, "apiVersion")
    implied = {} if kind == "List" else {"apiVersion": str(api_version), "kind": kind.removesuffix("List")}
    lines = getattr(items, "lines", None) or [document.line] * len(items)
    for item, line in zip(items, lines, strict=True):
        yield from _flattened(Document(item, document.file, line), implied)


def _not_finite(values: Iterable[tuple[Any, int]], file: Path) -> Iterator[Problem]:
    for value, line in values:
        if is_beyond_json(value):
            yield Problem(Location(file, line), f"{value} is a number that JSON lacks. Put it in quotes.")


def _not_json(tree: Any, file: Path) -> Iterator[Problem]:
    """What kubectl would refuse or lose when it converts the YAML."""
    pending = [tree]
    while pending:
        tree = pending.pop()
        if isinstance(tree, YamlList):
            pending += tree
            yield from _not_finite(zip(tree, tree.lines, strict=True), file)
        elif isinstance(tree, YamlMap):
            pending += tree.values()
            yield from _not_finite(((value, tree.lines[key]) for key, value in tree.items()), file)
            for key in filter(is_null, tree):
                yield Problem(
                    Location(file, tree.lines[key]), f"the key {key!r} means null. Put it in quotes."
                )
            for first, key in colliding_keys(tree):
                message = f"the keys {first!r} and {key!r} both mean {typed_key(key)}. Put them in quotes."
                yield Problem(Location(file, tree.lines[key]), message)


def _faults(data: Any, document: Document) -> Iterator[Problem]:
    if not isinstance(data, dict):
        found = "a list" if isinstance(data, list) else "a single value"
        yield Problem(
            document.location,
            f"expected a Kubernetes object, with apiVersion, kind and metadata, but found {found}. "
            "Separate objects with '---'.",
        )
        return
    kind = dig_text(data, "kind")
    if kind.lower().endswith("list") and "items" in data and not dig(data, "metadata", "name"):
        message = f"the kind {kind!r} has items, but is no list: kinds are case-sensitive. Write 'List'."
        yield Problem(document.at("kind").location, message)
        return
    for path in (("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace")):
        value, field = dig(data, *path), ".".join(path)
        if value is not None and not isinstance(value, str):
            yield Problem(document.at(*path).location, f"{field} must be text. Put it in quotes.")
        elif not value and path[-1] != "namespace":
            yield Problem(document.at(*path).location, f"{field} is missing.{_hint(data, path)}")


def _hint(data: dict[str, Any], path: tuple[str, ...]) -> str:
    if path[-1] == "name" and dig(data, "metadata", "generateName"):
        return " generateName cannot be applied: give the object a name."
    holder, wanted = (data[path[0]], path[-1]) if path[1:] and path[0] in data else (data, path[0])
    keys = holder if isinstance(holder, dict) and wanted not in holder else ()
    near = next((key for key in keys if key != "namespace" and suggestion(key, [wanted])), None)
    return f" Is {near!r} meant to be {wanted!r}?" if near else ""
