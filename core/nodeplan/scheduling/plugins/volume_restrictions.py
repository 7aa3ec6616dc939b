"""VolumeRestrictions: inline disks and ReadWriteOncePod claims that another pod is using."""

from collections.abc import Iterator

from nodeplan.scheduling.framework.filters import ExclusiveUse, Rule, Step
from nodeplan.scheduling.framework.pod_to_place import PodOnNodes
from nodeplan.scheduling.snapshot.pod_info import InUse, claims_of

_IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by "
    "another pod"
)


def rules(subject: PodOnNodes) -> Iterator[Rule]:
    holding = subject.infos.holding
    for disk in subject.pod.needs.exclusives:
        for mark in () if disk.is_port else disk.clashes:
            yield ExclusiveUse(
                Step.DISKS, "node(s) had no available disk", f"the disk {disk.name}", holding(mark)
            )
    for claim in claims_of(subject.pod):
        if InUse(claim) in subject.info.tags:
            what = f"the ReadWriteOncePod claim {claim}"
            yield ExclusiveUse(Step.CLAIM_IN_USE, _IN_USE, what, holding(InUse(claim)), anywhere=True)
