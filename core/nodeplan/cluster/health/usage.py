"""What nodes use right now, from the metrics API."""

from contextlib import suppress

from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.listing import list_all
from nodeplan.kube.node import Quantities, Wire
from nodeplan.kube.quantity import in_units, thousandths
from nodeplan.kube.resources import NODE_METRICS

Amounts = dict[str, int]
"""By resource: cpu in millicores, all else in whole units."""


class _Name(Wire, frozen=True):
    name: str


class _NodeMetrics(Wire, frozen=True):
    metadata: _Name
    usage: Quantities = {}


async def read_usage(backend: Backend) -> dict[str, Amounts]:
    """By node. Raises NotFound where nothing serves the API."""
    usage = {}
    for metrics in await list_all(backend, NODE_METRICS, _NodeMetrics):
        # A node whose figures cannot be read shows none, as one that reports none.
        with suppress(ValueError):
            usage[metrics.metadata.name] = amounts(metrics.usage)
    return usage


def amounts(written: Quantities) -> Amounts:
    """Raises ValueError."""
    return {name: in_units(name, thousandths(str(amount))) for name, amount in written.items()}
