"""What a chart is given: the declared values, with placement, the hash and the Fargate exclusion."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import msgspec

from nodeplan.addons.config_hash import config_hash, hash_key
from nodeplan.addons.helm.placement import placement_for
from nodeplan.inventory.entries.releases import KeyPath, Release
from nodeplan.inventory.model import Inventory


def fargate_requirement() -> dict[str, Any]:
    return {"key": "eks.amazonaws.com/compute-type", "operator": "NotIn", "values": ["fargate"]}


class Additions(msgspec.Struct, frozen=True):
    """What nodeplan adds to a release's declared values, and where."""

    placement: dict[str, Any]
    placement_path: KeyPath
    hash_key: str
    restart_path: KeyPath
    affinity_path: KeyPath

    @classmethod
    def of(cls, release: Release, inventory: Inventory) -> "Additions":
        return cls(
            placement_for(release.placement, inventory) if release.placement else {},
            release.placement_path,
            hash_key(inventory.label_prefix),
            release.restart_path,
            release.affinity_path,
        )

    def added_to(self, declared: Mapping[str, Any]) -> dict[str, Any]:
        """A copy. Reading the inventory has made sure that nothing declared is in the way."""
        values = deepcopy(dict(declared))
        if self.placement:
            _place(_mapping_at(values, self.placement_path), self.placement)
        if self.restart_path:
            _mapping_at(values, self.restart_path)[self.hash_key] = config_hash(declared)
        if self.affinity_path:
            required = (*self.affinity_path, "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
            _mapping_at(values, required)["nodeSelectorTerms"] = [
                {"matchExpressions": [fargate_requirement()]}
            ]
        return values


def chart_values(release: Release, inventory: Inventory) -> dict[str, Any]:
    return Additions.of(release, inventory).added_to(release.values)


def same_values(one: Any, other: Any) -> bool:
    """Helm keeps every number as a float, and to Python alone is `true` the same as 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same_values(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same_values, one, other))
    if {type(one), type(other)} <= {int, float}:
        return float(one) == float(other)
    return type(one) is type(other) and one == other


def _place(target: dict[str, Any], placement: dict[str, Any]) -> None:
    # An empty list is left out, since it would replace the chart's own tolerations.
    if selector := placement["nodeSelector"]:
        target["nodeSelector"] = selector | (target.get("nodeSelector") or {})
    if tolerations := placement["tolerations"]:
        declared = target.get("tolerations") or []
        target["tolerations"] = declared + [item for item in tolerations if item not in declared]


def _mapping_at(values: dict[str, Any], path: KeyPath) -> dict[str, Any]:
    for key in path:
        values[key] = values.get(key) or {}
        values = values[key]
    return values
