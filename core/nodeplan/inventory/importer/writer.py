"""Writing the imported inventory where there is none, and saying what was written."""

import os
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from nodeplan.cluster.backend.protocol import Target
from nodeplan.cluster.identity import CLUSTER_ID_RULE
from nodeplan.errors import InputError, Location, NodeplanError
from nodeplan.inventory.importer._drafting import Draft, cluster_name, draft_inventory
from nodeplan.inventory.importer._layout import lay_out
from nodeplan.inventory.importer.nodes import ImportNode
from nodeplan.inventory.importer.reasons import LeftOut
from nodeplan.inventory.locate import YAML_SUFFIXES, project_clusters
from nodeplan.kube.syntax import check_subdomain
from nodeplan.text import counted, listed

_WIDTH = 100


@dataclass(frozen=True, slots=True)
class ImportSummary:
    file: Path
    nodes: int
    profiles: int
    pools: int
    doubtful: tuple[str, ...]
    """The keys of annotations left out because they may be secret, or a program's state."""
    left_out: tuple[LeftOut, ...]
    label_prefix: str
    cluster_id: str
    """Empty if the file has none."""
    warnings: tuple[str, ...]

    def __str__(self) -> str:
        parts = f"{counted(self.profiles, 'profile')} and {counted(self.pools, 'pool')}"
        return f"Imported {counted(self.nodes, 'node')} into {Location(self.file)}, with {parts}."

    def lines(self) -> Iterator[str]:
        yield str(self)
        if self.left_out:
            yield from ("", "Left out. To manage one of these keys, add it to the file.")
        for reason, same_reason in groupby(self.left_out, lambda each: each.reason):
            yield f"  {reason}:"
            for field, same_field in groupby(same_reason, lambda each: each.field):
                yield from textwrap.wrap(
                    ", ".join(each.key for each in same_field),
                    _WIDTH,
                    initial_indent=f"    {field:12}",
                    subsequent_indent=" " * 16,
                    break_long_words=False,
                    break_on_hyphens=False,
                )

    def as_json(self) -> dict[str, Any]:
        return {
            "version": 1,
            "file": str(self.file),
            "nodes": self.nodes,
            "profiles": self.profiles,
            "pools": self.pools,
            "doubtful": list(self.doubtful),
            "left_out": [
                each._asdict() | {"reason": str(each.reason), "rule": each.reason.rule.name.lower()}
                for each in self.left_out
            ],
            "label_prefix": self.label_prefix,
            "cluster_id": self.cluster_id or None,
            "warnings": list(self.warnings),
        }


_NO_OVERWRITING = "is already there, and import overwrites nothing. Choose another folder."


def import_inventory(
    nodes: Sequence[ImportNode],
    folder: Path,
    target: Target,
    *,
    cluster: str | None = None,
    label_prefix: str | None = None,
    cluster_id: str = "",
) -> ImportSummary:
    file = vacant_file(folder)
    if label_prefix:
        try:
            check_subdomain(label_prefix, "label prefix")
        except ValueError as error:
            raise NodeplanError(str(error)) from error
    context = target.context if target.live else ""
    # A folder's name and an argument can hold bytes that are no text, and YAML cannot.
    name = (cluster or cluster_name(context) or file.parent.name or "cluster").encode(errors="replace")
    draft = draft_inventory(nodes, label_prefix, name.decode())
    _create(file, lay_out(draft, name.decode(), context, cluster_id).encode())
    return ImportSummary(
        file,
        len(nodes),
        len(draft.profiles),
        len(draft.pools),
        tuple(draft.doubtful),
        tuple(draft.left_out),
        draft.label_prefix,
        cluster_id,
        tuple(_warnings(draft, nodes, target, cluster_id)),
    )


def _warnings(draft: Draft, nodes: Sequence[ImportNode], target: Target, cluster_id: str) -> Iterator[str]:
    if not cluster_id and target.live:
        yield (
            "cluster_id is left out, since you may not read the namespace kube-system. Only the context's "
            f"name ties the file to this cluster. The RBAC rule to add is {CLUSTER_ID_RULE}."
        )
    elif not cluster_id:
        yield "cluster_id is left out, since the dump lacks the namespace kube-system with its UID."
    if nodes and not target.live and not any(node.metadata.managed_fields for node in nodes):
        yield (
            "the dump does not say who set each key, so names and values had to decide. "
            "For a better import, make it with `kubectl get --show-managed-fields`."
        )
    if draft.other_inventories:
        yield (
            f"left out the keys that other inventories set: {listed(draft.other_inventories)}. "
            "If this file replaces one of them, import again with --cluster and that name."
        )
    if draft.doubtful:
        yield f"left out annotations that may be secret or a program's state: {listed(draft.doubtful)}."
    if names := [node.name for node in draft.nodes if node.pool]:
        yield (
            f"these nodes of pools have values of their own, so they are listed by name: {listed(names)}. "
            "Delete such an entry when its node is replaced."
        )


def vacant_file(folder: Path) -> Path:
    """The file that an import would write. Raises InputError if that would replace or hide an inventory."""
    folder = folder.absolute()
    if os.path.isdir(folder):  # noqa: PTH112 - never raises
        if project_clusters(folder):
            raise InputError.at(Location(folder), "is a project's root. Import into clusters/NAME under it.")
    elif os.path.lexists(folder) or folder.suffix in YAML_SUFFIXES:
        raise InputError.at(Location(folder), "is not a folder. Give the folder to write cluster.yaml in.")
    for suffix in YAML_SUFFIXES:
        if os.path.lexists(taken := folder / f"cluster{suffix}"):
            raise InputError.at(Location(taken), _NO_OVERWRITING)
    return folder / "cluster.yaml"


def _create(file: Path, content: bytes) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        stream = file.open("xb")
        try:
            with stream:
                stream.write(content)
            if os.path.lexists(twin := file.with_suffix(".yml")):
                raise InputError.at(Location(twin), _NO_OVERWRITING)
        except BaseException:
            file.unlink()
            raise
    except FileExistsError as error:
        raise InputError.at(Location(Path(error.filename)), _NO_OVERWRITING) from error
    except OSError as error:
        raise InputError.at(Location(file), f"cannot be written: {error.strerror}.") from error
