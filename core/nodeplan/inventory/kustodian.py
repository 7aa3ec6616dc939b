"""Reading a Kustodian project as it is."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import ConfigDict

from nodeplan.errors import InputError, Problem
from nodeplan.files.tree import Document
from nodeplan.files.validation import validated
from nodeplan.inventory.collecting import Collector
from nodeplan.inventory.entries import DEFAULT_PREFIX, Name, NodeName, NodeSpecEntry, Prefix, ValuesEntry
from nodeplan.inventory.entry import Entry
from nodeplan.inventory.file_set import FileSet
from nodeplan.inventory.finding import kustodian_root
from nodeplan.inventory.model import Inventory
from nodeplan.inventory.settings import Layer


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


class _ProfileSpec(ValuesEntry):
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
    cluster = validated(_Cluster, clusters[0], problems)
    if cluster is None:
        raise InputError(problems)
    collector = Collector(files, cluster.spec.node_defaults.label_prefix)

    root = kustodian_root(file.parent)
    for folder in [root / "profiles", root / "node-profiles"] if root else []:
        for document in _of_kind("NodeProfile", collector, folder) if folder.is_dir() else ():
            _add_profile(collector, document)

    default = ["nodes"] if (file.parent / "nodes").is_dir() else []
    for index, name in enumerate(default if cluster.spec.nodes is None else cluster.spec.nodes):
        path = Path(os.path.normpath(file.parent / name))
        if not os.path.exists(path):  # noqa: PTH110 - never raises
            where = clusters[0].at("spec", "nodes", index)
            collector.report(where, f"spec.nodes: {name!r} is not there, looking from {file.parent}.")
            continue
        for document in _of_kind("Node", collector, path):
            _add_node(collector, document, cluster.metadata.name)
    return collector.inventory(cluster=cluster.metadata.name)


def _of_kind(kind: str, collector: Collector, path: Path) -> Iterator[Document]:
    for document in collector.documents(path):
        if document.at("kind").content == kind:
            yield document
        else:
            collector.warnings.append(Problem(document.location, f"passed over: not 'kind: {kind}'."))


def _add_profile(collector: Collector, document: Document) -> None:
    body = document.at("spec")
    header = validated(_Profile, document, collector.problems)
    spec = collector.checked(_ProfileSpec, Layer.PROFILE, document.at("metadata", "name"), body)
    if header and spec:
        collector.add_profile(header.metadata.name, spec, body, spec.name, spec.description)


def _add_node(collector: Collector, document: Document, cluster: str) -> None:
    body = document.at("spec")
    header = validated(_Node, document, collector.problems)
    if header and header.metadata.cluster not in ("", cluster):
        message = f"passed over: this node belongs to {header.metadata.cluster!r}, not to {cluster!r}."
        collector.warnings.append(Problem(document.at("metadata", "cluster").location, message))
        return
    spec = collector.checked(NodeSpecEntry, Layer.NODE, document.at("metadata", "name"), body)
    if header and spec:
        collector.add_node(header.metadata.name, spec, body)
