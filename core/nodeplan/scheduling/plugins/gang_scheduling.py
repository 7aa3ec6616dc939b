"""GangScheduling: the pods of a group are placed as a whole, which is not simulated."""

from collections.abc import Iterator

from nodeplan.scheduling.framework.filters import Rule, SkippedRule
from nodeplan.scheduling.framework.pod_to_place import PodOnNodes


def rules(subject: PodOnNodes) -> Iterator[Rule]:
    if subject.pod.needs.is_in_group:
        yield SkippedRule("It is in a PodGroup, which is placed as a whole and may be tied to one domain.")
