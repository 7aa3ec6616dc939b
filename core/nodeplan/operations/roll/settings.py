"""What an admin chooses for a roll. It is kept in the cluster, so the command is no part of it."""

import re
from collections.abc import Collection
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from nodeplan.kube.selectors import Selector
from nodeplan.nodes.drain.preview import DrainOptions
from nodeplan.plan.policy import Consent, Flag, with_flags
from nodeplan.scheduling.simulator.room import Verdict

_AMOUNT = re.compile(r"([0-9]{1,9})(%?)")
WAIT_CHOICES = (
    "reboot if the command restarts the machine, replaced if a new node takes its place, or ready if neither"
)
"""A command has no default: `ready` opens a node whose reboot is yet to begin, and goes on to the next."""


class Wait(StrEnum):
    READY = "ready"
    REBOOT = "reboot"
    REPLACED = "replaced"

    @property
    def words(self) -> str:
        return {
            Wait.READY: "is Ready",
            Wait.REBOOT: "is Ready with a new boot ID",
            Wait.REPLACED: "is replaced by a Ready node of its pool",
        }[self]


def most_unavailable(amount: str, nodes: int) -> int:
    """A percentage is rounded down, but never to 0. Raises ValueError."""
    found = _AMOUNT.fullmatch(amount.strip())
    if not found or not int(found[1]) or (found[2] and int(found[1]) > 100):
        raise ValueError(f"{amount!r} is not a count such as 3, or a percentage from 1% to 100%.")
    return max(int(found[1]) * nodes // 100, 1) if found[2] else int(found[1])


class RollSettings(Struct, frozen=True):
    """Times are in seconds, and 0 waits for ever."""

    max_unavailable: str = "1"
    wait: Wait = Wait.READY
    drain: DrainOptions = DrainOptions()
    accept_room: tuple[Verdict, ...] = ()
    run_timeout: float = 1800
    ready_timeout: float = 900
    pending_timeout: float = 30
    allow_disruption: bool = False
    """Lets workloads go down, and the inventory hurt pods."""
    reason: str = ""
    skip_blocked: bool = False
    require_room: bool = False

    def __post_init__(self) -> None:
        most_unavailable(self.max_unavailable, 1)
        Selector.parse(self.drain.pod_selector)
        if (
            min(
                self.run_timeout,
                self.ready_timeout,
                self.pending_timeout,
                self.drain.timeout,
                self.drain.wait_for_jobs,
            )
            < 0
        ):
            raise ValueError("a timeout is negative")

    @property
    def consent(self) -> Consent:
        return Consent(self.allow_disruption, self.require_room, self.accept_room)

    def with_flags(self, flags: Collection[Flag]) -> "RollSettings":
        return replace(with_flags(self, flags), drain=with_flags(self.drain, flags))
