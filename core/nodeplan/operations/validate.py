"""Every check that needs no cluster."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nodeplan.errors import InputError, Problem
from nodeplan.inventory.diff.annotation_limit import excess_of_annotations
from nodeplan.inventory.diff.ownership import format_record, record_of
from nodeplan.inventory.load import load_inventory
from nodeplan.inventory.model import Inventory
from nodeplan.inventory.project import all_clusters, unpinned
from nodeplan.kube.node import Field
from nodeplan.text import counted


@dataclass(frozen=True, slots=True)
class Validation:
    inventory: Inventory | None
    problems: tuple[Problem, ...]
    warnings: tuple[str, ...] = ()
    manifests: int = 0

    @property
    def summary(self) -> str:
        assert self.inventory, "only a valid inventory has a summary"
        inventory = self.inventory
        parts = [counted(len(inventory.nodes), "node"), counted(len(inventory.profiles), "profile")]
        others = {"pool": len(inventory.pools), "manifest": self.manifests}
        others["release"] = len(inventory.addons.releases)
        parts += [counted(number, noun) for noun, number in others.items() if number]
        return f"{inventory.cluster} is valid: {', '.join(parts)}."

    def as_json(self) -> dict[str, Any]:
        return {
            "version": 1,
            "cluster": self.inventory and self.inventory.cluster,
            "valid": not self.problems,
            "errors": [
                {"file": str(where.file), "line": where.line or None, "message": message}
                for where, message in self.problems
            ],
            "warnings": list(self.warnings),
        }


def _oversized_nodes(inventory: Inventory) -> Iterator[Problem]:
    """A plan checks again, with the annotations that the live node has."""
    resolved = ((node, inventory.resolve(node.name)) for node in inventory.nodes.values())
    wanted = [(node.name, node.location, entry.values) for node, entry in resolved if entry]
    for pool in inventory.pools:
        values = inventory.inherited([pool], "")[0].values
        wanted.append((f"a node of the pool {pool.name}", pool.location, values))
    for subject, location, values in wanted:
        if annotations := {key: setting.value for key, setting in values[Field.ANNOTATION].items()}:
            owners = {(field, key): inventory.cluster for field in Field for key in values[field]}
            record = format_record(record_of(owners))
            if excess := excess_of_annotations(annotations, inventory.record_key, record):
                yield Problem(location, f"{subject}: {excess}")


def validate_all(root: Path) -> dict[str, Validation]:
    """Each cluster's result, by the name of its folder."""
    found = {name: validate_files(folder, None) for name, folder in all_clusters(root).items()}
    return {
        name: replace(entry, problems=(*entry.problems, *unpinned(entry.inventory)))
        if entry.inventory
        else entry
        for name, entry in found.items()
    }


def validate_files(path: Path, cluster: str | None) -> Validation:
    try:
        inventory = load_inventory(path, cluster)
    except InputError as error:
        return Validation(None, error.problems)
    warnings = tuple(map(str, inventory.warnings))
    problems = (*inventory.problems, *_oversized_nodes(inventory))
    if not inventory.manifests:
        return Validation(inventory, problems, warnings)

    from nodeplan.addons.manifests.ordering import order_manifests
    from nodeplan.addons.manifests.reading import read_manifests
    from nodeplan.addons.manifests.section import refuse_nodes

    try:
        manifests = read_manifests(inventory.manifests)
        refuse_nodes(manifests)
        ordering = order_manifests(manifests)
    except InputError as error:
        return Validation(inventory, (*problems, *error.problems), warnings)
    return Validation(inventory, problems, (*warnings, *ordering.order_warnings), len(manifests))
