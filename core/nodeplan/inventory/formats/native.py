"""Reading `cluster.yaml` and the files that it includes."""

import os
from collections.abc import Sequence
from pathlib import Path

from nodeplan.errors import InputError, Location
from nodeplan.files.tree import Document, YamlMap
from nodeplan.files.validation import validated
from nodeplan.inventory.entries.nodes import NodeEntry, ProfileEntry
from nodeplan.inventory.entries.truncation import blank_fields
from nodeplan.inventory.formats.addons import read_addons
from nodeplan.inventory.formats.cluster_file import ClusterFile, IncludedFile
from nodeplan.inventory.formats.collecting import Collector, ssh_settings
from nodeplan.inventory.formats.file_set import FileSet
from nodeplan.inventory.model import DEFAULT_PREFIX, Inventory, Prune
from nodeplan.inventory.values import Layer

_MAIN_ONLY = ClusterFile.model_fields.keys() - IncludedFile.model_fields.keys()


def native_inventory(documents: Sequence[Document], files: FileSet) -> Inventory:
    file, problems = files.main, files.problems
    if not documents:
        raise InputError.at(
            Location(file), "is empty. Start it with 'cluster: NAME', or run nodeplan import."
        )
    root, *others = documents
    if root.at("apiVersion").content is not None:
        raise InputError.at(
            root.location, "this is a Kubernetes object, not an inventory. An inventory has 'cluster: NAME'."
        )
    settings = validated(ClusterFile, root, problems)
    problems += blank_fields(root, "context", "cluster_id", "prune")
    # The prefix as written, so that the other faults are still found when a setting is wrong.
    prefix = root.at("label_prefix").content
    collector = Collector(files, str(prefix) if isinstance(prefix, str) else DEFAULT_PREFIX)
    _collect(collector, root)
    for document in others:
        _collect_included(collector, document)
    for pattern in root.at("include").items():
        for document in collector.documents(_matches(collector, pattern)):
            _collect_included(collector, document)
    manifests = tuple(_manifest_path(collector, entry) for entry in root.at("manifests").items())
    addons = read_addons(root, collector.profiles, problems)
    collector.warnings += addons.warnings
    if settings is None:
        owned_only = root.at("prune").content == Prune.OWNED
        return collector.inventory(cluster="", prune=Prune.OWNED if owned_only else Prune.PREFIX)
    return collector.inventory(
        cluster=settings.cluster,
        context=settings.context,
        cluster_id=settings.cluster_id,
        prune=settings.prune,
        strict_ignore=frozenset(settings.strict_ignore),
        ssh=ssh_settings(settings.ssh, root, Layer.CLUSTER, settings.cluster),
        manifests=manifests,
        addons=addons,
    )


def _collect_included(collector: Collector, document: Document) -> None:
    content = document.content
    if isinstance(content, YamlMap) and (settings := [name for name in content if name in _MAIN_ONLY]):
        for name in settings:
            message = (
                f"{name} belongs in the first document of the cluster's file. Here only these are read: "
            )
            collector.report(document.at(name), f"{message}{', '.join(IncludedFile.model_fields)}.")
    else:
        validated(IncludedFile, document, collector.problems)
    _collect(collector, document)


def _collect(collector: Collector, document: Document) -> None:
    profiles = document.at("profiles")
    for name in map(str, profiles.content if isinstance(profiles.content, YamlMap) else ()):
        body = profiles.at(name)
        if profile := collector.checked(ProfileEntry, Layer.PROFILE, body._replace(content=name), body):
            collector.add_profile(name, profile, body, profile.display_name, profile.description)
    for body in document.at("nodes").items():
        if node := collector.checked(NodeEntry, Layer.NODE, body.at("name"), body):
            collector.add_node(node.name, node, body)
    for body in document.at("pools").items():
        collector.add_pool(body)
    if (defaults := document.at("defaults")).content is not None:
        collector.add_defaults(defaults)


def _matches(collector: Collector, pattern: Document) -> list[Path]:
    if not isinstance(pattern.content, str) or not pattern.content:
        return []
    folder = pattern.file.parent
    if not (paths := collector.files.find(folder, pattern.content)):
        message = f"include: {pattern.content!r} matches no file, looking from {folder}."
        collector.report_missing(pattern, message)
    return paths


def _manifest_path(collector: Collector, entry: Document) -> Path:
    path = entry.file.parent / str(entry.content)
    if isinstance(entry.content, str) and not os.path.exists(path):  # noqa: PTH110 - never raises
        collector.report(
            entry, f"manifests: {entry.content!r} is not there, looking from {entry.file.parent}."
        )
    return path
