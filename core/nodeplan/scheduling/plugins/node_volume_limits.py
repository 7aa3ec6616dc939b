"""NodeVolumeLimits: how many volumes of a CSI driver a node can attach."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nodeplan.scheduling.framework.filters import Filter, Rule, Step
from nodeplan.scheduling.framework.obstacles import Advice, Cause, Obstacle
from nodeplan.scheduling.framework.pod_to_place import PodOnNodes
from nodeplan.scheduling.snapshot.node_arrays import Mask
from nodeplan.scheduling.snapshot.occupancy import Occupancy
from nodeplan.scheduling.snapshot.pod_info import Attached


@dataclass(frozen=True, slots=True)
class VolumeLimit(Filter):
    driver: str
    volumes: tuple[Attached, ...]

    def refuses(self, occupancy: Occupancy) -> Mask:
        new = np.sum(
            [occupancy.count(occupancy.infos.holding(volume)) == 0 for volume in self.volumes], axis=0
        )
        refused: Mask = (new > 0) & (occupancy.free[self.volumes[0].row] < new)
        return refused

    def obstacles(self, occupancy: Occupancy, position: int) -> Iterator[Obstacle]:
        fix = Advice(f"move a pod with such a volume off {occupancy.nodes.nodes[position].name}")
        yield Obstacle(Cause.VOLUME, f"the node can attach no more volumes of {self.driver}", (fix,))


def rules(subject: PodOnNodes) -> Iterator[Rule]:
    for driver, row in subject.nodes.driver_rows.items():
        if volumes := tuple(volume for volume in subject.info.volumes if volume.row == row):
            yield VolumeLimit(Step.VOLUME_LIMITS, "node(s) exceed max volume count", driver, volumes)
