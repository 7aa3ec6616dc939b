"""How a benchmark joins `make bench`: put a file in this folder, and decorate a function that returns rows.

    @group("whatif", On.BUSY)
    def measure(fleet, runs):
        ours, theirs = interleave((partial(fleet.home.nodeplan, ...), runs), (partial(get_pods, fleet), runs))
        return [Row("`whatif`", fleet.size, seconds(ours), "`kubectl get pods -A`", seconds(theirs), 3)]

Groups share their cluster, so each leaves it as it was: `fleet.reset()` puts the nodes back.
"""

import importlib
import pkgutil
from collections.abc import Callable
from enum import Enum
from pathlib import Path
from typing import NamedTuple


class On(Enum):
    """What a group gets, in the order of the tables. The values are their titles."""

    FAR = "1,000 nodes and 30,000 pods, behind a relay of 80 ms and 50 Mbit/s"
    LARGE = "5,000 nodes on loopback"
    LARGE_WITH_PODS = "5,000 nodes and 50,000 pods on loopback"
    BUSY = "1,000 nodes and 30,000 pods on loopback"
    SMALL = "500 nodes on loopback, and growth"
    NO_FLEET = "On inputs of their own"
    """The function gets a `Bench` in place of a `Fleet`."""


class Bench(NamedTuple):
    folder: Path
    """The group's own, and empty."""
    scale: float

    def scaled(self, count, least=50):
        return max(least, round(count * self.scale))


class Group(NamedTuple):
    name: str
    on: On
    measure: Callable


_GROUPS = []


def group(name, *settings):
    def register(measure):
        _GROUPS.extend(Group(name, on, measure) for on in settings)
        return measure

    return register


def all_groups():
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if module.name != "__main__":
            importlib.import_module(f"{__package__}.{module.name}")
    return list(_GROUPS)
