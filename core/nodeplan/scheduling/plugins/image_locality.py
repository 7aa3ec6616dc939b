"""ImageLocality: a node that has a pod's images already is preferred, by their size and spread."""

from collections.abc import Iterator

import numpy as np

from nodeplan.scheduling.framework.pod_to_place import PodOnNodes, PodToPlace, Score
from nodeplan.scheduling.snapshot.node_arrays import Numbers, Scores
from nodeplan.scheduling.snapshot.occupancy import Occupancy

_LEAST, _MOST_EACH = 23 * 2**20, 1000 * 2**20
"""In bytes: what gets no point, and what gets all 100 for one container."""


def scores(subject: PodOnNodes) -> Iterator[Score]:
    images, known = subject.pod.needs.images, subject.nodes.images()
    if not (cached := [known[name] for name in map(_tagged, images) if name in known]):
        return
    most = _MOST_EACH * len(images)

    def score(pod: PodToPlace, _: Occupancy, nodes: Numbers) -> Scores:
        total = np.zeros(len(nodes))
        for size, holders in cached:
            mask = subject.nodes.having(holders)
            total += mask[nodes] * (size * np.count_nonzero(mask & pod.out.present) / pod.out.node_count)
        points: Scores = 100 / (most - _LEAST) * np.clip(total, _LEAST, most)
        return points

    yield score


def _tagged(image: str) -> str:
    """The scheduler adds a missing tag, but no registry, so `nginx:1` is on no node that lists it in full."""
    return image if image.rfind(":") > image.rfind("/") else f"{image}:latest"
