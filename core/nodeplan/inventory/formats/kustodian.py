"""Reading a Kustodian project as it is."""

import difflib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pydantic import ConfigDict

from nodeplan.errors import InputError, Problem
from nodeplan.files.search import path_from
from nodeplan.files.tree import Document, YamlMap, is_null
from nodeplan.files.validation import validated
from nodeplan.inventory.entries.nodes import Entry, InheritingEntry, Name, NodeName, NodeSpecEntry, Prefix
from nodeplan.inventory.entries.truncation import is_blank
from nodeplan.inventory.formats.collecting import Collector
from nodeplan.inventory.formats.file_set import FileSet
from nodeplan.inventory.locate import kustodian_root
from nodeplan.inventory.model import DEFAULT_PREFIX, Inventory
from nodeplan.inventory.values import Layer

_Places = Mapping[str, tuple[str, ...]]
"""Where each field that is read belongs."""
_CLUSTER_FIELDS: _Places = {
    "spec": (),
    "nodes": ("spec",),
    "node_defaults": ("spec",),
    "label_prefix": ("spec", "node_defaults"),
}
_ENTRY_FIELDS: _Places = {"spec": (), **dict.fromkeys(NodeSpecEntry.model_fields, ("spec",))}
_HEADER_FIELDS = {"apiVersion", "kind", "metadata", "name", "cluster"}


class _Shared(Entry):
    """A part that also holds Kustodian's own fields."""

    model_config = ConfigDict(extra="ignore")


class _Metadata(_Shared):
    name: Name


class _NodeMetadata(_Shared):
    name: NodeName
    cluster: str = ""


class _NodeDefaults(_Shared):
    as_typed = frozenset({"label_prefix"})
    label_prefix: Prefix = DEFAULT_PREFIX


class _ClusterSpec(_Shared):
    node_defaults: _NodeDefaults = _NodeDefaults()
    nodes: list[Name] | None = None


class _Cluster(_Shared):
    metadata: _Metadata
    spec: _ClusterSpec = _ClusterSpec()


class _Node(_Shared):
    metadata: _NodeMetadata


class _Profile(_Shared):
    metadata: _Metadata


class _ProfileSpec(InheritingEntry):
    as_typed = frozenset()
    name: str = ""
    description: str = ""


def kustodian_inventory(documents: Sequence[Document], files: FileSet) -> Inventory:
    file, problems = files.main, files.problems
    clusters = [document for document in documents if document.at("kind").content == "Cluster"]
    if len(clusters) != 1:
        raise InputError.at(
            documents[0].location,
            f"expected one 'kind: Cluster', found {len(clusters)}. Open clusters/NAME/cluster.yaml.",
        )
    [main] = clusters
    validated(_Cluster, main, problems)
    for place in ((), ("metadata",), ("spec",), ("spec", "node_defaults")):
        problems += _misplaced(main, place, _CLUSTER_FIELDS)
    if main.at("context").content is not None:
        message = "a Kustodian cluster cannot be tied to a context. Remove this, and pass --context."
        problems.append(Problem(main.at("context").location, message))
    if main.at("cluster_id").content is not None:
        message = "a Kustodian cluster cannot be tied to a cluster_id. Remove this."
        problems.append(Problem(main.at("cluster_id").location, message))
    # These are taken as written, so that the other files' faults are still found when one is wrong.
    cluster = str(main.at("metadata", "name").content or "")
    prefix = main.at("spec", "node_defaults", "label_prefix").content
    collector = Collector(files, str(prefix) if isinstance(prefix, str) else DEFAULT_PREFIX)

    root = kustodian_root(file.parent)
    for folder in [root / "profiles", root / "node-profiles"] if root else []:
        for document in () if folder.is_file() else _of_kind("NodeProfile", collector, folder):
            _add_profile(collector, document)

    for path in _node_paths(collector, main.at("spec", "nodes")):
        for document in _of_kind("Node", collector, path):
            _add_node(collector, document, cluster)
    return collector.inventory(cluster=cluster)


def _node_paths(collector: Collector, listed: Document) -> Iterator[Path]:
    folder = listed.file.parent
    if is_null(listed.content) and not (folder / "nodes").is_file():
        yield folder / "nodes"
    for name in listed.items():
        if not isinstance(name.content, str) or not name.content:
            continue
        if os.path.exists(folder / name.content):  # noqa: PTH110 - never raises
            yield path_from(folder, name.content)
        else:
            collector.report(name, f"spec.nodes: {name.content!r} is not there, looking from {folder}.")


def _misplaced(document: Document, place: tuple[str, ...], homes: _Places) -> Iterator[Problem]:
    """Unknown fields are Kustodian's own, unless they are ours at the wrong depth or with a typo."""
    holder = document.at(*place)
    for name in holder.content if isinstance(holder.content, YamlMap) else ():
        # An object's own labels and annotations are not the node's.
        if name in _HEADER_FIELDS or (place == ("metadata",) and name in ("labels", "annotations")):
            continue
        near = [name] if name in homes else difflib.get_close_matches(name.lower(), homes, n=1, cutoff=0.85)
        if near and (near[0], homes[near[0]]) != (name, place):
            found, meant = ".".join((*place, name)), ".".join((*homes[near[0]], near[0]))
            message = f"{found} would not be read. Did you mean {meant}? Check the spelling and indentation."
            yield Problem(holder.at(name).location, message)


def _of_kind(kind: str, collector: Collector, path: Path) -> Iterator[Document]:
    for document in collector.documents(collector.files.find(path)):
        if document.at("kind").content == kind:
            collector.problems += _misplaced(document, (), _ENTRY_FIELDS)
            collector.problems += _misplaced(document, ("metadata",), _ENTRY_FIELDS)
            yield document
        else:
            collector.warnings.append(Problem(document.location, f"skipped: not 'kind: {kind}'."))


def _add_profile(collector: Collector, document: Document) -> None:
    body = document.at("spec")
    header = validated(_Profile, document, collector.problems)
    spec = collector.checked(_ProfileSpec, Layer.PROFILE, document.at("metadata", "name"), body)
    if header and spec:
        collector.add_profile(header.metadata.name, spec, body, spec.name, spec.description)


def _add_node(collector: Collector, document: Document, cluster: str) -> None:
    body = document.at("spec")
    header = validated(_Node, document, collector.problems)
    if header and cluster and header.metadata.cluster not in ("", cluster):
        message = f"skipped: this node belongs to {header.metadata.cluster!r}, not to {cluster!r}."
        collector.warnings.append(Problem(document.at("metadata", "cluster").location, message))
        return
    if is_blank(body.content) or body.content is None:
        message = "this node has no spec. Was it cut short? If not, write 'spec: {}'."
        collector.warnings.append(Problem(body.location, message))
    spec = collector.checked(NodeSpecEntry, Layer.NODE, document.at("metadata", "name"), body)
    if header and spec:
        collector.add_node(header.metadata.name, spec, body)
