"""The output of `kubectl get … -o yaml` or `-o json`, checked and split into one JSON text an object."""

import codecs
import os
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

import msgspec

from nodeplan.cluster.backend.mock._eviction import Budget, Pod
from nodeplan.cluster.backend.mock._objects import Key, encoded, head_of
from nodeplan.cluster.backend.mock._validation import metadata_violations, node_violations
from nodeplan.errors import InputError, Location, Problem
from nodeplan.files.disk import MEBIBYTE, MOST_FILE_BYTES, read_stream
from nodeplan.files.json_reader import RawList, lines_of
from nodeplan.files.limits import NO_MEMORY
from nodeplan.kube.kinds import BUILT_IN_KINDS, GroupKind, without_nulls
from nodeplan.kube.node import Node
from nodeplan.kube.object_files import parse_documents, parse_objects
from nodeplan.text import printable, suggestion

MOST_JSON_BYTES = 1536 * MEBIBYTE
"""kubectl indents 50,000 nodes, with their lists of images, to about 700 MiB; the rest is for pods."""

DUMP_BYTES = 2 * MEBIBYTE
"""A JSON List from this size up was written by a program, so it skips the slower checks for typing slips."""

_SHAPES = {("", "Pod"): Pod, ("policy", "PodDisruptionBudget"): Budget}


def read_state(path: Path) -> list[bytes]:
    """Raises InputError with all the problems."""
    text = _read(path)
    contents, lines = _split(text, path)
    state: list[bytes] = []
    first_seen: dict[Key, int] = {}
    faults: list[tuple[int, str]] = []
    for index, content in enumerate(contents):
        try:
            content, key, messages = _checked(content)
        except msgspec.ValidationError as error:
            faults.append((index, _worded(error)))
            continue
        if (first := first_seen.setdefault(key, index)) != index:
            messages.append(f"is already on line {lines()[first]}. Keep one.")
        faults += ((index, f"{key}: {message}") for message in messages)
        state.append(content)
    if faults:
        raise InputError(Problem(Location(path, lines()[index]), printable(fault)) for index, fault in faults)
    # A failed `kubectl get > FILE` leaves an empty file, which must not pass for an empty cluster.
    if not state and not parse_documents(text, path, []):
        raise InputError.at(
            Location(path), "holds no object. Fill it from `kubectl get nodes,pods -A -o json`."
        )
    return state


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            if os.fstat(stream.fileno()).st_size > MOST_JSON_BYTES:
                raise _too_large(path)
            return read_stream(stream, path, MOST_JSON_BYTES).removeprefix(codecs.BOM_UTF8)
    except MemoryError:
        raise InputError.at(Location(path), NO_MEMORY) from None
    except OSError as error:
        raise InputError.at(Location(path), f"cannot be read: {error.strerror}.") from error


def _too_large(path: Path, why: str = "") -> InputError:
    return InputError.at(
        Location(path),
        f"is too large. The limit is {MOST_JSON_BYTES // MEBIBYTE:,} MiB for one List as "
        f"`kubectl get -o json` writes it{why}, and {MOST_FILE_BYTES // MEBIBYTE} MiB for anything else.",
    )


def _split(text: bytes, path: Path) -> tuple[Iterable[bytes], Callable[[], Sequence[int]]]:
    """The objects, and a way to their lines, which are slow to find in a dump and needed only for a fault."""
    if len(text) >= DUMP_BYTES and (items := _dumped_items(text, path)):
        compact = (msgspec.json.format(item, indent=-1) for item in items)
        return compact, cache(lambda: list(lines_of(items, text)))
    objects = parse_objects(text, path)
    lines = [found.location.line for found in objects]
    return (encoded(found.content) for found in objects), lambda: lines


def _dumped_items(content: bytes, path: Path) -> list[msgspec.Raw] | None:
    """None leaves the file to the general reader, which knows more forms and places a fault on its line."""
    try:
        dump = msgspec.json.decode(content, type=RawList)
        if dump.kind == "List":
            return dump.items
        fault = f"its kind is {dump.kind}"
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        fault = str(error)
    if len(content) > MOST_FILE_BYTES:
        raise _too_large(path, f", which this is not ({fault})")
    return None


def _checked(content: bytes) -> tuple[bytes, Key, list[str]]:
    try:
        content.decode()
        return content, *_faults(content)
    except UnicodeDecodeError as error:
        raise msgspec.ValidationError("this is not UTF-8 text") from error
    except msgspec.ValidationError:
        # Only now, since it is slow: the server takes a null, such as a bare `labels:`, for an absent field.
        content = encoded(without_nulls(msgspec.json.decode(content)))
        return content, *_faults(content)


def _faults(content: bytes) -> tuple[Key, list[str]]:
    head = head_of(content)
    key = head.key
    faults = list(metadata_violations(head))
    if key[:2] == ("", "Node"):
        faults += node_violations(msgspec.json.decode(content, type=Node))
    elif shape := _SHAPES.get(key[:2]):
        msgspec.json.decode(content, type=shape)
    elif not key.group and GroupKind("", key.kind) not in BUILT_IN_KINDS:
        known = [kind for group, kind in BUILT_IN_KINDS if not group]
        faults.append(f"apiVersion {head.api_version} has no such kind.{suggestion(key.kind, known)}")
    return key, faults


def _worded(error: msgspec.ValidationError) -> str:
    fault, _, path = str(error).partition(" - at `$.")
    place = f"in this object's {path.removesuffix('`').removesuffix('[...]')}" if path else "in this object"
    hint = " Put the value in quotes." if fault.startswith("Expected `str`") else ""
    return f"{place}: {fault[0].lower()}{fault[1:]}.{hint}"
