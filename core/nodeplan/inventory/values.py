"""A declared value with its source, and how layers of them merge."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from nodeplan.errors import Location
from nodeplan.kube.node import Field


class Layer(StrEnum):
    CLUSTER = "cluster"
    DEFAULTS = "defaults"
    POOL = "pool"
    PROFILE = "profile"
    NODE = "node"


class Source(NamedTuple):
    layer: Layer
    name: str
    """Of the cluster, pool, profile or node."""
    location: Location

    def __str__(self) -> str:
        return f"{self.layer} {self.name}" if self.layer in (Layer.POOL, Layer.PROFILE) else self.layer


class Setting(NamedTuple):
    value: str
    source: Source
    overrode: tuple["Setting", ...] = ()
    """The nearest layer first."""
    is_absent: bool = False
    """The key must not be there. The value is then empty."""


Settings = Mapping[str, Setting]
Values = Mapping[Field, Settings]
"""Holds every field. Label keys have their prefix, and a taint's key is `key:Effect`."""

NO_VALUES: Values = {field: {} for field in Field}


class Wanted(NamedTuple):
    """What a layer, or several merged, asks of a node. No key is in both parts."""

    values: Values = NO_VALUES
    absent: Values = NO_VALUES
    """A taint's key may come without its effect, and then stands for every effect that `values` lacks."""

    def setting(self, field: Field, key: str) -> Setting | None:
        """What decides about this key of a live node: its value, or its absence."""
        absent = self.absent[field]
        return self.values[field].get(key) or absent.get(key) or absent.get(key.partition(":")[0])


NOTHING = Wanted()


def merge(lower: Settings, upper: Settings) -> Settings:
    """The lower layer's survivors, then the upper layer."""
    if not lower or not upper:
        return lower or upper
    merged = dict(lower)
    for key, setting in upper.items():
        beaten = merged.pop(key, None)
        merged[key] = _over(beaten, setting) if beaten else setting
    return merged


def overlay(lower: Wanted, upper: Wanted) -> Wanted:
    """The upper layer wins, whether it sets a key or lists it as absent."""
    if lower.absent is NO_VALUES and upper.absent is NO_VALUES:
        return Wanted(_merge_values(lower.values, upper.values))
    values, absent = {}, {}
    for field in Field:
        gone = upper.absent[field]
        merged = dict(merge({**lower.absent[field], **lower.values[field]}, {**gone, **upper.values[field]}))
        for key in lower.values[field].keys() - upper.values[field].keys() - gone.keys():
            if (name := key.partition(":")[0]) in gone:
                merged[name] = _over(merged.pop(key), merged[name])
        values[field] = {key: setting for key, setting in merged.items() if not setting.is_absent}
        absent[field] = {key: setting for key, setting in merged.items() if setting.is_absent}
    return Wanted(values, absent)


def _over(beaten: Setting, setting: Setting) -> Setting:
    return setting._replace(overrode=(*setting.overrode, beaten, *beaten.overrode))


def _merge_values(lower: Values, upper: Values) -> Values:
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


class Role(StrEnum):
    CONTROLLER = "controller"
    WORKER = "worker"
    CONTROLLER_WORKER = "controller+worker"

    @property
    def is_controller(self) -> bool:
        return self is not Role.WORKER

    @property
    def is_worker(self) -> bool:
        return self is not Role.CONTROLLER
