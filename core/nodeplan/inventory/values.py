"""A declared value with its source, and how layers of them merge."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from nodeplan.errors import Location
from nodeplan.kube.node import Field


class Layer(StrEnum):
    CLUSTER = "cluster"
    POOL = "pool"
    PROFILE = "profile"
    NODE = "node"


class Source(NamedTuple):
    layer: Layer
    name: str
    """Of the cluster, pool, profile or node."""
    location: Location

    def __str__(self) -> str:
        return self.layer if self.layer in (Layer.CLUSTER, Layer.NODE) else f"{self.layer} {self.name}"


class Setting(NamedTuple):
    value: str
    source: Source
    overrode: tuple["Setting", ...] = ()
    """The nearest layer first."""


Settings = Mapping[str, Setting]
Values = Mapping[Field, Settings]
"""Holds every field. Label keys have their prefix, and a taint's key is `key:Effect`."""

NO_VALUES: Values = {field: {} for field in Field}


def merge(lower: Settings, upper: Settings) -> Settings:
    """The lower layer's survivors, then the upper layer."""
    if not lower or not upper:
        return lower or upper
    merged = dict(lower)
    for key, setting in upper.items():
        beaten = merged.pop(key, None)
        merged[key] = setting._replace(overrode=(beaten, *beaten.overrode)) if beaten else setting
    return merged


def merge_values(lower: Values, upper: Values) -> Values:
    if lower is NO_VALUES or upper is NO_VALUES:
        return upper if lower is NO_VALUES else lower
    return {field: merge(settings, upper[field]) for field, settings in lower.items()}


def full_label_key(key: str, prefix: str) -> str:
    if "/" in key:
        return key.removeprefix("/")
    return f"{prefix}/{key}" if prefix else key


def written_label_key(key: str, prefix: str) -> str:
    """The shortest spelling in a file of a live label's key."""
    if not prefix:
        return key
    return key.removeprefix(f"{prefix}/") if "/" in key else f"/{key}"
