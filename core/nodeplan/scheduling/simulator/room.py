"""Whether the pods that must move find room: the answer of a simulation, as plain data."""

from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from itertools import groupby
from typing import Any

import msgspec
from msgspec import Struct

from nodeplan.kube.quantity import spell_amount
from nodeplan.scheduling.framework.obstacles import Amount
from nodeplan.text import counted


class Verdict(StrEnum):
    """Worst first."""

    NO_ROOM = "no_room"
    """Every replay leaves a pod Pending."""
    UNKNOWN = "unknown"
    TIGHT = "tight"
    """Some replays leave a pod Pending, or preempt one that has no owner."""
    FITS = "fits"

    @property
    def words(self) -> str:
        return self.replace("_", " ")

    @property
    def rank(self) -> int:
        """0 for the worst."""
        return _RANKS[self]


_RANKS = {verdict: rank for rank, verdict in enumerate(Verdict)}


class Shortage(Struct, frozen=True):
    """What a pod asks, and no node that suits it has free."""

    needs: tuple[Amount, ...]
    most_free: int | None = None
    """On any such node. None where each resource is free somewhere, but not all on one node."""

    def __str__(self) -> str:
        if self.most_free is None:
            wanted = (
                "a place for one more pod" if need.resource == "pods" else str(need) for need in self.needs
            )
            return f"needs {' and '.join(wanted)}; no node that suits it has all of that free"
        (need,) = self.needs
        if need.resource == "pods":
            return "every node that suits it is at its limit of pods"
        most = spell_amount(need.resource, self.most_free)
        return f"needs {need}; the most free on a node that suits it is {most}"


class WorkloadRoom(Struct, frozen=True):
    workload: str
    verdict: Verdict = msgspec.field(name="room")
    pods: tuple[str, ...]
    """The pods that must move, each `namespace/name`."""
    pending: int = 0
    """The most of them that one replay left without a node."""
    reasons: dict[str, int] = {}
    """The scheduler's words for the first such pod, each with a number of nodes."""
    short: tuple[Shortage | str, ...] = ()
    """What that pod lacks: resources, or in a sentence anything else."""
    unknown: tuple[str, ...] = ()

    @property
    def named_doubts(self) -> list[str]:
        """`unknown` as the whole has it: each with a pod's name."""
        return [f"{self.pods[0]}: {doubt}" for doubt in self.unknown]


class PodNote(Struct, frozen=True):
    pod: str
    """`namespace/name`."""
    node: str
    workload: str
    reason: str

    @property
    def has_no_owner(self) -> bool:
        return self.workload == f"Pod {self.pod}"

    def __str__(self) -> str:
        return f"{self.pod} on {self.node}: {self.reason}"


class Outlook(StrEnum):
    SHOULD_ADD = "should_add"
    CANNOT_HELP = "cannot_help"
    UNKNOWN = "unknown"


class Scaling(Struct, frozen=True):
    """What an autoscaler would do for one workload that is short of room."""

    workload: str
    answer: Outlook
    message: str
    nodes: int = 0
    """About how many its groups should add, for this workload and for the others that are short."""
    groups: tuple[str, ...] = ()
    """The NodePools or node groups that should grow."""
    coming: int = 0
    """The nodes that are on their way already, in groups that may suit it."""

    @property
    def should_add(self) -> bool:
        return self.answer is Outlook.SHOULD_ADD


class Requested(Struct, frozen=True):
    """What pods request of some schedulable nodes, as shares of their allocatable. None if they have none."""

    nodes: int
    cpu: float | None
    memory: float | None


class Load(Struct, frozen=True):
    name: str
    """The zone or pool. Empty for the nodes that are in none."""
    now: Requested
    after: Requested


Loads = Mapping[str, Sequence[Load]]
"""By `zone` and `pool`, where the nodes have them. A cluster with neither is one group, by `cluster`."""


class Room(Struct, frozen=True):
    """The verdict on a scenario, with its details. The default says that nothing moves."""

    verdict: Verdict = Verdict.FITS
    moving: int = 0
    """Pods whose replacements need a node."""
    pending: tuple[int, int] = (0, 0)
    """The fewest and the most pods that a replay left without a node."""
    replays: int = 0
    """None are run where there is so much room that no order can fail."""
    failed_replays: int = 0
    workloads: tuple[WorkloadRoom, ...] = ()
    """Worst first."""
    preempted: tuple[PodNote, ...] = ()
    """Pods on other nodes that at least one replay pushed out."""
    returning: tuple[PodNote, ...] = ()
    """Pods whose replacements may land on a node that is being emptied, or will evict them again."""
    lost: tuple[PodNote, ...] = ()
    """Pods that nothing replaces, or not by itself."""
    unknown: tuple[str, ...] = ()
    """What makes the verdict unknown, or would if it were not worse."""
    autoscaler: str = ""
    """`autoscaling` in a sentence or a few."""
    assumptions: tuple[str, ...] = ()
    autoscaling: tuple[Scaling, ...] = ()
    """Empty where nothing speaks of an autoscaler."""

    @property
    def preempted_for_good(self) -> list[str]:
        """The victims that have no owner to create them again."""
        return [victim.pod for victim in self.preempted if victim.has_no_owner]

    def in_doubt(self, doubts: Sequence[str]) -> "Room":
        """With these doubts, and a verdict that is no better than unknown if there is any."""
        verdict = Verdict.UNKNOWN if doubts and self.verdict is not Verdict.NO_ROOM else self.verdict
        return msgspec.structs.replace(self, verdict=verdict, unknown=(*self.unknown, *doubts))

    def with_autoscaling(self, autoscaling: Sequence[Scaling]) -> "Room":
        """With these answers. The verdict stays, as it is about the nodes that exist."""
        messages = list(dict.fromkeys(each.message for each in autoscaling))
        said = " ".join(f"{message}." for message in messages[:3])
        return msgspec.structs.replace(self, autoscaler=said, autoscaling=tuple(autoscaling))

    def then(self, later: "Room") -> "Room":
        """With the room of a second step, which starts where this one ends."""
        if not (self.moving or self.lost or self.unknown) and self.verdict is Verdict.FITS:
            return later
        worse = min(later, self, key=lambda room: room.verdict.rank)
        workloads = sorted(
            (*later.workloads, *self.workloads), key=lambda each: (each.verdict.rank, each.workload)
        )
        return msgspec.structs.replace(
            worse,
            moving=self.moving + later.moving,
            pending=(self.pending[0] + later.pending[0], self.pending[1] + later.pending[1]),
            workloads=tuple(next(alike) for _, alike in groupby(workloads, lambda each: each.workload)),
            preempted=self.preempted + later.preempted,
            returning=self.returning + later.returning,
            lost=self.lost + later.lost,
            unknown=tuple(dict.fromkeys(self.unknown + later.unknown)),
        ).with_autoscaling(self.autoscaling + later.autoscaling)

    def worse_than(self, reviewed: "Room") -> Iterator[str]:
        """A sentence for each way in which the answer has got worse since it was reviewed."""
        if self.verdict.rank < reviewed.verdict.rank:
            yield f"Room was {reviewed.verdict.words}, and is now {self.verdict.words}. {self.headline}"
        elif reviewed.workloads:
            was = {each.workload: each.verdict for each in reviewed.workloads}
            for each in self.workloads:
                if each.verdict.rank < (earlier := was.get(each.workload, Verdict.FITS)).rank:
                    yield f"Room for {each.workload} was {earlier.words}, and is now {each.verdict.words}"
        shown = {victim.pod for victim in reviewed.preempted}
        yield from (f"Preempted: {victim}" for victim in self.preempted if victim.pod not in shown)

    @property
    def summary(self) -> str:
        fewest, most = self.pending
        moving = counted(self.moving, "pod")
        match self.verdict:
            case Verdict.NO_ROOM if not fewest:
                return "does not fit: some pods would not be created, or stay Pending"
            case Verdict.NO_ROOM:
                left = counted(most, "pod") if fewest == most else f"{fewest:,} to {most:,} pods"
                return f"does not fit: {left} would stay Pending"
            case Verdict.TIGHT if not self.failed_replays:
                victims = counted(len(self.preempted_for_good), "pod")
                return f"tight: preemption may delete {victims} with no owner"
            case Verdict.TIGHT:
                return (
                    f"tight: a pod stays Pending in {self.failed_replays} of {self.replays} simulated orders"
                )
            case Verdict.UNKNOWN:
                return f"unknown whether there is room{f' for {moving}' if self.moving else ''}"
        pushed = f", but {counted(len(self.preempted), 'other')} may be preempted" if self.preempted else ""
        placed = f"there is room for {moving}" if self.moving else "no pod needs a new node"
        return f"fits: {placed}{pushed}"

    @property
    def headline(self) -> str:
        """The summary, to start a line with."""
        return self.summary[0].upper() + self.summary[1:]

    def as_json(self) -> dict[str, Any]:
        details = msgspec.json.decode(msgspec.json.encode(self))
        del details["verdict"]
        for written, workload in zip(details["workloads"], self.workloads, strict=True):
            written["short"] = list(map(str, workload.short))
        return {"room": self.verdict.value, "room_details": details}
