"""The objects of a dump, checked and each once, and what the dump covers."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import msgspec

from nodeplan.cluster.backend.dumps.coverage import Coverage, SnapshotHeader
from nodeplan.cluster.backend.dumps.files import DumpFile, dump_files, is_collection
from nodeplan.cluster.backend.dumps.gaps import Gaps
from nodeplan.cluster.backend.dumps.lists import ListReader, ObjectList
from nodeplan.cluster.backend.mock._eviction import Budget, Pod
from nodeplan.cluster.backend.mock._objects import Head, Key, encoded, head_of
from nodeplan.cluster.backend.mock._store import is_version
from nodeplan.cluster.backend.mock._validation import metadata_violations, node_violations
from nodeplan.errors import InputError, Location, Problem
from nodeplan.kube.kinds import BUILT_IN_KINDS, GroupKind, without_nulls
from nodeplan.kube.node import Node
from nodeplan.kube.resources import CONFIG_MAPS, CUSTOM_KINDS, NAMESPACES, NODES, PODS, Resource
from nodeplan.text import continued, printable, suggestion, words

_SHAPES = {("", "Pod"): Pod, ("policy", "PodDisruptionBudget"): Budget}
_NOT_FROM_BUNDLES = re.compile(
    r"secrets|configmaps|serviceaccounts|endpoint|controllerrevisions|.*\.(rbac|events|apiextensions)\."
)
"""Secret or bulky, and read by no analysis."""
_SCALER_STATUS = "cluster-autoscaler-status"
"""The one ConfigMap that an analysis reads."""
_BUILT_IN = tuple(BUILT_IN_KINDS.values())
FROM_BUNDLES = (*(each for each in _BUILT_IN if not _NOT_FROM_BUNDLES.match(each.name)), *CUSTOM_KINDS)
"""The kinds that are taken from a folder or an archive."""
_RESOURCES = {(each.group, each.kind): each for each in (*_BUILT_IN, *CUSTOM_KINDS)}


class _Entry(NamedTuple):
    content: bytes
    uid: str
    version: int
    """The resourceVersion, or 0."""
    is_found: bool
    source: ObjectList
    place: int

    @property
    def location(self) -> Location:
        return self.source.locations()[self.place]


def read_dump(paths: Sequence[Path]) -> tuple[list[bytes], Coverage]:
    """Raises InputError with all the problems."""
    dump = _Dump()
    for path, files in dump_files(paths):
        # A failed `kubectl get > FILE` leaves an empty file, which must not pass for an empty cluster.
        if not sum(map(dump.read, files)):
            where = "Kubernetes object in a .json or .yaml file" if is_collection(path) else "object"
            dump.problems.append(
                Problem(Location(path), f"holds no {where}. Save a cluster with `nodeplan snapshot FILE`.")
            )
    if dump.problems:
        raise InputError(dump.problems)
    objects = dump.objects()
    return list(objects.values()), dump.coverage(objects)


class _Dump:
    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self._reader = ListReader(FROM_BUNDLES)
        self._status_reader = ListReader((*FROM_BUNDLES, CONFIG_MAPS))
        self._entries: dict[Key, _Entry] = {}
        self._listed: set[Resource] = set()
        self._pages: list[ObjectList] = []
        self._damaged: dict[Resource, str] = {}
        self._headers: list[SnapshotHeader] = []
        self._pod_paths: list[tuple[str, ...]] = []

    def read(self, file: DumpFile) -> bool:
        """Takes in a file, and tells whether it holds any list or object."""
        reader = self._status_reader if _SCALER_STATUS.encode() in file.content else self._reader
        try:
            lists = [each for each in reader.lists(file) if each.objects or each.of or not file.within]
        except InputError as error:
            if not file.within:
                raise
            self._spoil(self._reader.kinds_in(file), error.problems[0])
            return False
        for found in lists:
            kinds = {self._take(found, place, bool(file.within)) for place in range(len(found.objects))}
            self._listed.update(filter(None, [found.of]))
            self._pages += [found] if found.is_cut else []
            self._headers += filter(None, [found.header])
            self._pod_paths += [file.within] if file.within and PODS in (found.of, *kinds) else []
        return bool(lists)

    def objects(self) -> dict[Key, bytes]:
        """The objects, without the manifests that a bundle holds beside what the server stored."""
        stored = {key[:2] for key, entry in self._entries.items() if entry.is_found and entry.uid}
        return {
            key: entry.content
            for key, entry in self._entries.items()
            if entry.uid or not (entry.is_found and key[:2] in stored)
        }

    def coverage(self, objects: dict[Key, bytes]) -> Coverage:
        by_kind: dict[Resource | None, list[bytes]] = defaultdict(list)
        for key, content in objects.items():
            by_kind[_RESOURCES.get(key[:2])].append(content)
        gaps = Gaps({resource.kind: contents for resource, contents in by_kind.items() if resource})
        faulty = dict(self._damaged)
        for page in self._pages:
            # The later pages may have been given too.
            whole = len(page.objects) + (page.remaining or 0)
            if page.of and (page.remaining is None or len(by_kind[page.of]) < whole):
                faulty[page.of] = f"The dump's list of {page.of.plural} is only one page of a longer list."
        header = self._headers[0] if self._headers else None
        partial = {} if header else dict(gaps.partial_kinds())
        warnings = [*faulty.values(), *(cause for kind, cause in partial.items() if kind not in faulty)]
        if NODES in faulty:
            # Room means nothing with some of the nodes, and without pods it is not worked out.
            faulty[PODS] = faulty[NODES]
        warnings += (warning for each in self._headers for warning in each.warnings)
        missing = [proof for each in self._headers for proof in each.missing_pods]
        if not header:
            apart = {part.partition(".")[0] for path in self._pod_paths for part in path}
            missing += gaps.missing_pods(apart if len(self._pod_paths) > 1 else None)
            warnings += (f"{proof} So it is unknown whether pods fit." for proof in missing)
            warnings += (f"{hint} So answers may show too much room." for hint in gaps.hints())
        # A List of mixed kinds does not say which were asked for, so only a kind that shows is known.
        known = {
            each.name
            for each in (*self._listed, *by_kind)
            if each and (each in self._listed or by_kind[each])
        }
        known.update(name for each in self._headers if each.kinds != "all" for name in each.kinds)
        causes = {
            name: why for each in self._headers for name, why in each.unread.items() if name not in known
        }
        causes |= {resource.name: cause for resource, cause in (partial | faulty).items()}
        is_whole = any(each.kinds == "all" for each in self._headers)
        sizes = len(by_kind[NODES]), len(gaps.pods), len(gaps.namespaces)
        kinds = None if is_whole else frozenset(known)
        return Coverage(*sizes, kinds, causes, tuple(dict.fromkeys(warnings)), header, tuple(missing))

    def _take(self, source: ObjectList, place: int, is_found: bool) -> Resource | None:
        try:
            content, head, faults = _checked(source.objects[place], is_found)
        except msgspec.ValidationError as error:
            problem = Problem(source.locations()[place], printable(_worded(error)))
            if is_found:
                self._spoil(self._reader.kind_of(source.objects[place]), problem)
            else:
                self.problems.append(problem)
            return None
        key, version = head.key, head.metadata.resource_version
        is_other_config = key.kind == CONFIG_MAPS.kind and key.name != _SCALER_STATUS
        if is_found and (is_other_config or key[:2] not in _RESOURCES):
            return None
        entry = _Entry(
            content, head.metadata.uid, int(version) if is_version(version) else 0, is_found, source, place
        )
        if (first := self._entries.setdefault(key, entry)) is not entry:
            if key == Key.at(NAMESPACES, "kube-system") and first.uid not in ("", entry.uid or first.uid):
                faults.append(f"has another UID in {first.location}, so these are two clusters. Give one.")
            elif not (is_found or entry.uid or entry.version or content == first.content):
                faults.append(f"is already in {first.location}, with other content. Keep one.")
            # A dump takes a while, and the same object may be in several of its lists.
            if (bool(entry.uid), entry.version) > (bool(first.uid), first.version):
                self._entries[key] = entry
        self.problems += (Problem(entry.location, printable(f"{key}: {fault}")) for fault in faults)
        return _RESOURCES.get(key[:2])

    def _spoil(self, kinds: Iterable[Resource], problem: Problem) -> None:
        """One damaged file does not close a whole bundle, but the kinds that it may hold are not known."""
        for resource in kinds:
            self._damaged.setdefault(
                resource, f"The dump's {resource.plural} are not all readable: {problem}"
            )


def _checked(content: bytes, is_found: bool) -> tuple[bytes, Head, list[str]]:
    try:
        content.decode()
        return content, *_faults(content, is_found)
    except UnicodeDecodeError as error:
        raise msgspec.ValidationError("this is not UTF-8 text") from error
    except msgspec.ValidationError:
        # Only now, since it is slow: the server takes a null, such as a bare `labels:`, for an absent field.
        content = encoded(without_nulls(msgspec.json.decode(content)))
        return content, *_faults(content, is_found)


def _faults(content: bytes, is_found: bool) -> tuple[Head, list[str]]:
    head = head_of(content)
    key = head.key
    node = msgspec.json.decode(content, type=Node) if key[:2] == ("", "Node") else None
    if shape := _SHAPES.get(key[:2]):
        msgspec.json.decode(content, type=shape)
    if is_found:
        return head, []
    # The server has checked what it stored. A tool may have put stars over a name or a label since.
    is_stored = head.metadata.uid and head.metadata.resource_version
    faults = [] if is_stored else [*metadata_violations(head), *(node_violations(node) if node else ())]
    for condition in node.status.conditions if node else ():
        if condition.type != "Ready" and words(normalize("NFKC", condition.type)) == "ready":
            faults.append(f"the condition {condition.type!r} means nothing to Kubernetes. Write 'Ready'.")
    if not key.group and GroupKind("", key.kind) not in BUILT_IN_KINDS:
        known = [kind for group, kind in BUILT_IN_KINDS if not group]
        faults.append(f"apiVersion {head.api_version} has no such kind.{suggestion(key.kind, known)}")
    return head, faults


def _worded(error: msgspec.ValidationError) -> str:
    fault, _, path = str(error).partition(" - at `$.")
    place = f"in this object's {path.removesuffix('`').removesuffix('[...]')}" if path else "in this object"
    hint = " Put the value in quotes." if fault.startswith("Expected `str`") else ""
    return f"{place}: {continued(fault)}.{hint}"
